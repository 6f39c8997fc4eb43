"""What an analysis must warn of."""

from bayesridge.bayesian.diagnostics import LEAST_ESS, MOST_R_HAT
from bayesridge.bayesian.exact import Exact
from bayesridge.comparison.analysis import Analysis
from bayesridge.frequentist import lasso
from bayesridge.frequentist.debiased import Debiased
from bayesridge.frequentist.intervals import LassoSampling, LeastSquares


def alarms(analysis: Analysis) -> list[str]:
    """Doubts about the posterior itself. The report puts them ahead of its verdict."""
    posterior, d = analysis.settled.posterior, analysis.diagnostics
    if d is None:
        assert isinstance(posterior, Exact)
        if len(modes := posterior.scales.sigma_modes) < 2:
            return []
        return [
            f"The posterior of σ has two modes, near {modes[0]:.3g} and {modes[-1]:.3g}: the prior "
            "conflicts with the data. The intervals cover both, but no one σ represents them. "
            "Raise tau, or pass sigma."
        ]
    if d.sigma_modes:
        low, high = d.sigma_modes
        return [
            f"The chains disagree on σ ({low:.3g} against {high:.3g}): it has two modes, "
            "because the prior conflicts with the data. The draws do not weigh the two rightly, so "
            "do not trust σ or the credible intervals. Raise tau, or pass sigma."
        ]
    faults = [f"R-hat is {d.r_hat:.3f} for {d.r_hat_of!r}"] * (d.r_hat > MOST_R_HAT)
    faults += [f"the effective sample size is {d.ess:.0f} for {d.ess_of!r}"] * (d.ess < LEAST_ESS)
    faults += [f"{d.divergences} transitions diverged"] * bool(d.divergences)
    remedy = 'Use sampler="auto".' if d.divergences else "Raise draws."
    return [f"The draws may not represent the posterior: {'; '.join(faults)}. {remedy}"] * bool(
        faults
    )


def cautions(analysis: Analysis) -> list[str]:
    """The other warnings, apart from a failed check."""
    settled, confidence, sampling = analysis.settled, analysis.confidence, analysis.sampling
    found = [*analysis.data.warnings, *(settled.choice.warnings if settled.choice else [])]
    found += settled.solution.warnings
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
