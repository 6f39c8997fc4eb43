"""What an analysis must warn of."""

from bayesridge.bayesian.samplers.diagnostics import LEAST_ESS, MOST_R_HAT
from bayesridge.bayesian.samplers.exact import Exact
from bayesridge.comparison.analysis import Analysis
from bayesridge.frequentist.intervals.base import LassoSampling, LeastSquares
from bayesridge.frequentist.intervals.debiased import Debiased
from bayesridge.frequentist.penalties import lasso

_REMEDY = 'Pass a larger tau, tau="infer", or sigma.'


def overfits(analysis: Analysis) -> bool:
    """Whether the lasso's posterior mean fits y more closely than its sparse mode does."""
    problem, matched = analysis.data.problem, analysis.matched
    if analysis.data.terms.penalty != "lasso":
        return False
    residual = problem.y - problem.design.A @ matched.posterior.draws.theta.mean(axis=1)
    return bool(residual @ residual < matched.solution.rss)


def alarms(analysis: Analysis) -> list[str]:
    """Doubts about the posterior itself. The report puts them ahead of its verdict."""
    return _two_modes(analysis) or [*_signal_as_noise(analysis), *_poor_draws(analysis)]


def _two_modes(analysis: Analysis) -> list[str]:
    posterior, d = analysis.matched.posterior, analysis.diagnostics
    if isinstance(posterior, Exact) and len(modes := posterior.scales.sigma_modes) > 1:
        return [
            f"The posterior of σ has two modes, near {modes[0]:.3g} and {modes[-1]:.3g}: the prior "
            "conflicts with the data. The intervals cover both, but no one σ represents them. "
            + _REMEDY
        ]
    if d is None or not d.sigma_modes:
        return []
    low, high = d.sigma_modes
    return [
        f"The chains disagree on σ ({low:.3g} against {high:.3g}): it has two modes, because the "
        "prior conflicts with the data. The draws do not weigh the two rightly, so do not trust σ "
        f"or the credible intervals. {_REMEDY}"
    ]


def _signal_as_noise(analysis: Analysis) -> list[str]:
    """A τ that matches a good λ can be so small that a large σ explains the data better."""
    matched = analysis.matched
    median = matched.posterior.sigma_median
    if median < 2 * matched.sigma or overfits(analysis):
        return []
    return [
        f"The prior that matches this λ (τ = {matched.tau:.3g}) is too narrow for the largest "
        f"effects, so the posterior takes them for noise: its σ is {median:.3g}, against the "
        f"estimate's {matched.sigma:.3g}. The credible intervals will miss those effects. Pass "
        f'tau="infer", or sigma={matched.sigma:.3g}.'
    ]


def _poor_draws(analysis: Analysis) -> list[str]:
    if (d := analysis.diagnostics) is None:
        return []
    faults = [f"R-hat is {d.r_hat:.3f} for {d.r_hat_of!r}"] * (d.r_hat > MOST_R_HAT)
    faults += [f"the effective sample size is {d.ess:.0f} for {d.ess_of!r}"] * (d.ess < LEAST_ESS)
    faults += [f"{d.divergences} transitions diverged"] * bool(d.divergences)
    remedy = 'Use sampler="auto".' if d.divergences else "Raise draws."
    return [f"The draws may not represent the posterior: {'; '.join(faults)}. {remedy}"] * bool(
        faults
    )


def cautions(analysis: Analysis) -> list[str]:
    """The other warnings, apart from a failed check."""
    matched, confidence, sampling = analysis.matched, analysis.confidence, analysis.sampling
    found = [*analysis.data.warnings, *(matched.choice.warnings if matched.choice else [])]
    found += matched.solution.warnings
    if isinstance(sampling, LassoSampling) and not sampling.converged:
        found.append(lasso.STALLED)
    if isinstance(confidence, Debiased):
        if not confidence.nodewise.own[1]:
            found.append(lasso.STALLED)
        if doubt := confidence.doubt():
            found.append(
                f"The debiased intervals assume few nonzero coefficients, and the data speak "
                f"against that: {doubt}. They may cover less often than stated."
            )
    if (
        isinstance(confidence, LeastSquares)
        and not confidence.known_sigma
        and confidence.is_exact_fit
    ):
        found.append("OLS fits y exactly, so its confidence intervals have no width.")
    return list(dict.fromkeys(found))


def failure(analysis: Analysis) -> list[str]:
    return [] if analysis.check else [f"The mode check failed. {analysis.check.reason}"]


def selection_caveat(analysis: Analysis) -> list[str]:
    """Selective intervals are exact only for a λ and a σ that the data did not choose."""
    request = analysis.request
    fixed_lam = request.lam is not None or (request.tau and request.sigma and not request.criterion)
    chosen = ["λ"] * (not fixed_lam) + ["σ"] * (request.sigma is None)
    message = (
        f"Selective intervals are exact only for a λ and a σ that the data did not choose. Here "
        f"{' and '.join(chosen)} came from the data, so they are approximate. Pass lam and sigma."
    )
    return [message] * bool(chosen)
