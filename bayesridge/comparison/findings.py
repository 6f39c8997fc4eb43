"""What an analysis must warn of."""

from bayesridge.bayesian.samplers.diagnostics import LEAST_ESS, MOST_R_HAT
from bayesridge.comparison.analysis import Analysis
from bayesridge.frequentist.solution import stalls

_REMEDY = 'Pass a larger tau, tau="infer", or sigma.'


def overfits(analysis: Analysis) -> bool:
    """Whether the posterior mean fits y more closely than a sparse mode does."""
    if not analysis.penalty.sparse:
        return False
    problem = analysis.data.problem
    residual = problem.y - problem.design.A @ analysis.posterior.draws.theta.mean(axis=1)
    return bool(residual @ residual < analysis.solution.rss)


def alarms(analysis: Analysis) -> list[str]:
    """Doubts about the posterior itself. The report puts them ahead of its verdict."""
    return _two_modes(analysis) or [*_signal_as_noise(analysis), *_poor_draws(analysis)]


def _two_modes(analysis: Analysis) -> list[str]:
    if not (modes := analysis.sampled.sigma_modes):
        return []
    low, high = modes[0], modes[-1]
    if analysis.sampled.every_chain is None:
        return [
            f"The posterior of σ has two modes, near {low:.3g} and {high:.3g}: the prior conflicts "
            f"with the data. The intervals cover both, but no one σ represents them. {_REMEDY}"
        ]
    return [
        f"The chains disagree on σ ({low:.3g} against {high:.3g}): it has two modes, because the "
        "prior conflicts with the data. The draws do not weigh the two rightly, so do not trust σ "
        f"or the credible intervals. {_REMEDY}"
    ]


def _signal_as_noise(analysis: Analysis) -> list[str]:
    """A τ that matches a good λ can be so small that a large σ explains the data better."""
    median, sigma = analysis.posterior.sigma_median, analysis.sigma
    if median < 2 * sigma or overfits(analysis):
        return []
    return [
        f"The prior that matches this λ (τ = {analysis.tau:.3g}) is too narrow for the largest "
        f"effects, so the posterior takes them for noise: its σ is {median:.3g}, against the "
        f"estimate's {sigma:.3g}. The credible intervals will miss those effects. Pass "
        f'tau="infer", or sigma={sigma:.3g}.'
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
    return [f"The draws may not represent the posterior: {'; '.join(faults)}. {remedy}"]


def estimate_cautions(analysis: Analysis) -> list[str]:
    """About the choice of λ and the solver."""
    choice = analysis.choice
    found = [*(choice.warnings if choice else []), *stalls(analysis.solution.converged)]
    return list(dict.fromkeys(found))


def cautions(analysis: Analysis) -> list[str]:
    """All warnings apart from the alarms and a failed check."""
    found = [*analysis.data.warnings, *estimate_cautions(analysis)]
    found += [*analysis.sampling.warnings, *analysis.confidence.warnings]
    return list(dict.fromkeys(found))


def failure(analysis: Analysis) -> list[str]:
    return [] if analysis.check else [f"The mode check failed. {analysis.check.reason}"]


def selection_caveat(analysis: Analysis) -> list[str]:
    """Selective intervals are exact only for a λ and a σ that the data did not choose."""
    request, chosen = analysis.request, []
    if request.lam is None and (request.criterion or not request.sigma):
        chosen.append("λ")
    if request.sigma is None:
        chosen.append("σ")
    if not chosen:
        return []
    return [
        "Selective intervals are exact only for a λ and a σ that the data did not choose. Here "
        f"{' and '.join(chosen)} came from the data, so they are approximate. Pass lam and sigma."
    ]
