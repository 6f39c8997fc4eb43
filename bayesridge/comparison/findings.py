"""What an analysis must warn of."""

import re

import numpy as np
import pandas as pd

from bayesridge.bayesian.samplers.diagnostics import LEAST_ESS, MOST_R_HAT
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.confounding import well_predicted
from bayesridge.comparison.smooth_tables import small_bases
from bayesridge.ground.messages import listed


def overfits(analysis: Analysis) -> bool:
    """Whether the posterior mean fits y more closely than a sparse mode does."""
    if not analysis.penalty.sparse:
        return False
    problem = analysis.fitted.local
    residual = problem.y - problem.design.A @ analysis.posterior.draws.theta.mean(axis=1)
    return bool(residual @ residual < analysis.solution.rss)


def alarms(analysis: Analysis) -> list[str]:
    """Why some intervals mislead. The report puts these ahead of its verdict."""
    checks = posterior_alarms, _poorly_approximated, _confounded
    return _once([text for own in analysis.members for check in checks for text in check(own)])


def _once(texts: list[str]) -> list[str]:
    """Completed tables give the same warning with other figures."""
    return list({re.sub(r"(?<![\w'])-?\d[\d.,e+-]*", "", text): text for text in texts}.values())


def _poorly_approximated(analysis: Analysis) -> list[str]:
    """Under separation the likelihood levels off on one side, as no quadratic does."""
    if not analysis.skewed:
        return []
    cause = analysis.fitter.unpenalized.maximum.cause
    return [
        f"The credible intervals of {listed(analysis.skewed)} are withheld: "
        f"{cause}, so the posterior is skewed, and on Dask it rests on a quadratic "
        "approximation that misses the skew. Call .compute() on the data for the exact posterior."
    ]


def posterior_alarms(analysis: Analysis) -> list[str]:
    """A prior that is too narrow shows in up to three ways, and the gravest speaks for all."""
    if found := _two_modes(analysis):
        return found
    return [*(_signal_as_noise(analysis) or _conflict(analysis)), *_poor_draws(analysis)]


def is_unreliable(analysis: Analysis) -> bool:
    """Whether the draws or the mode check failed."""
    split = analysis.sampled.every_chain is not None and analysis.sampled.sigma_modes
    return bool(split or _poor_draws(analysis) or failure(analysis))


def _remedy(analysis: Analysis) -> str:
    if analysis.learns_tau:
        return "Pass sigma, or a fixed tau."
    if conflict := analysis.conflict:
        return f'The data support τ = {conflict.tau:.3g}: pass that, or tau="infer".'
    return 'Pass a larger tau, tau="infer", or sigma.'


def _conflict(analysis: Analysis) -> list[str]:
    if not analysis.conflict:
        return []
    return [
        f"The data reject the prior: the slopes are far larger than τ = {analysis.tau:.3g} allows, "
        f"so the estimate and the credible intervals are shrunk too far. {_remedy(analysis)}"
    ]


def _two_modes(analysis: Analysis) -> list[str]:
    if not (modes := analysis.sampled.sigma_modes):
        return []
    low, high, remedy = modes[0], modes[-1], _remedy(analysis)
    cause = "the prior conflicts with the data"
    if analysis.learns_tau:
        cause = "the data cannot tell signal from noise"
    if analysis.sampled.every_chain is None:
        return [
            f"The posterior of σ has two modes, near {low:.3g} and {high:.3g}: {cause}. "
            f"The intervals cover both, but no one σ represents them. {remedy}"
        ]
    return [
        f"The chains disagree on σ ({low:.3g} against {high:.3g}): it has two modes, because "
        f"{cause}. The draws do not weigh the two rightly, so do not trust σ "
        f"or the credible intervals. {remedy}"
    ]


def _signal_as_noise(analysis: Analysis) -> list[str]:
    """A τ that matches a good λ can be so small that a large σ explains the data better."""
    median, sigma = analysis.posterior.sigma_median, analysis.sigma
    if median < 2 * sigma or overfits(analysis):
        return []
    if analysis.learns_tau or not analysis.request.pair.is_tied:
        return []
    remedy = _remedy(analysis) if analysis.conflict else f'Pass tau="infer", or sigma={sigma:.3g}.'
    return [
        f"The prior that matches this λ (τ = {analysis.tau:.3g}) is too narrow for the largest "
        f"effects, so the posterior takes them for noise: its σ is {median:.3g}, against the "
        f"estimate's {sigma:.3g}. The credible intervals will miss those effects. {remedy}"
    ]


def _poor_draws(analysis: Analysis) -> list[str]:
    if (worst := analysis.diagnostics) is None:
        return []
    faults = []
    if worst.r_hat > MOST_R_HAT:
        faults.append(f"R-hat is {worst.r_hat:.3f} for {worst.r_hat_of!r}")
    if worst.ess < LEAST_ESS:
        faults.append(f"the effective sample size is {worst.ess:.0f} for {worst.ess_of!r}")
    if worst.divergences:
        faults.append(f"{worst.divergences} transitions diverged")
    if not faults:
        return []
    remedy = 'Use sampler="auto".' if worst.divergences else "Raise draws."
    if worst.divergences and analysis.data.terms.bounds:  # for which NUTS is the default
        remedy = "A few do little harm: see whether another random_seed gives the same intervals."
    if set(worst.split) & set(analysis.data.terms.names) and not analysis.request.pair.is_tied:
        remedy = (
            "The chains disagree, as they do when correlated columns take turns at one effect and "
            f"give this prior's posterior several modes. {remedy}"
        )
    return [f"The draws may not represent the posterior: {'; '.join(faults)}. {remedy}"]


def confounded_columns(analysis: Analysis) -> str:
    """The sentence that points to ``effect``; empty where no unpenalized column calls for it."""
    if not (names := analysis.data.unstacked.terms.named(well_predicted(analysis.data))):
        return ""
    return (
        f"The penalized columns predict the unpenalized {listed(names)} well, and shrinking them "
        "leaves part of their effect in its slope. If that slope is the effect you want, use "
        f"effect(X, y, of={names[0]!r})."
    )


def _confounded(analysis: Analysis) -> list[str]:
    """It is an alarm where the shrinkage is strong enough to matter, and otherwise a note."""
    data = analysis.data
    if not len(columns := well_predicted(data)):
        return []
    free = analysis.fitter.unpenalized
    if not data.design.is_wide and (method := free.method("auto")) in ("ols", "ml", "mixed"):
        slopes = data.coefficients[
            1 + np.intersect1d(data.stacked_columns(columns), data.design.free)
        ]
        mean, sd = analysis.posterior.moments(slopes)
        unshrunk = free.confidence(method, None).at(slopes, 0.5)
        if not (np.abs(mean - unshrunk["confidence_estimate"]) > sd).any():
            return []
    return [confounded_columns(analysis)]


def estimate_cautions(analysis: Analysis) -> list[str]:
    """About the choice of λ and the solver."""
    choice = analysis.choice
    return list(dict.fromkeys([*(choice.warnings if choice else []), *analysis.fitted.warnings]))


def cautions(analysis: Analysis) -> list[str]:
    """All warnings apart from the alarms and a failed check."""
    if analysis.members[1:]:
        return _once([text for own in analysis.members for text in cautions(own)])
    found = [*analysis.data.warnings, *estimate_cautions(analysis)]
    found += [
        *_beyond_bounds(analysis),
        *small_bases(analysis),
        *analysis.sampling.warnings,
        *analysis.confidence.warnings,
    ]
    return list(dict.fromkeys(found))


def _beyond_bounds(analysis: Analysis) -> list[str]:
    terms = analysis.data.terms
    if not terms.bounds:
        return []
    names, (low, high) = np.array(list(terms.bounds)), np.transpose(list(terms.bounds.values()))
    rows = 1 + pd.Index(terms.names).get_indexer(names)
    found = analysis.confidence.at(analysis.coding.targets[rows], analysis.request.level)
    if not (beyond := (found["confidence_high"] < low) | (found["confidence_low"] > high)).any():
        return []
    return [
        f"The data speak against the bounds of {listed(names[beyond].tolist())}: the confidence "
        "interval, which ignores them, lies wholly outside. Check the bounds and the model."
    ]


def failure(analysis: Analysis) -> list[str]:
    check = analysis.check
    return [] if check is None or check else [f"The mode check failed. {check.reason}"]


def selection_caveat(analysis: Analysis) -> list[str]:
    """Selective intervals are exact only for a λ and a σ that the data did not choose."""
    request, chosen, found = analysis.request, [], []
    if analysis.errors:
        found.append(
            f"Selective intervals assume rows of equal variance, but {analysis.variance.reason}. "
            "Read the confidence intervals, which allow for that."
        )
    if request.lam is None and (request.criterion or not request.sigma):
        chosen.append("λ")
    if request.sigma is None:
        chosen.append("σ")
    if not chosen:
        return found
    return [
        *found,
        "Selective intervals are exact only for a λ and a σ that the data did not choose. Here "
        f"{' and '.join(chosen)} came from the data, so they are approximate. Pass lam and sigma.",
    ]
