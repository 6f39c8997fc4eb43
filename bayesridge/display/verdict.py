"""The lines above a report's table: the verdict, the scales, and how the posterior was found."""

from bayesridge.comparison.analysis import Analysis
from bayesridge.display.document import percent
from bayesridge.frequentist.tuning.choice import Choice
from bayesridge.ground.messages import counted

_CRITERIA = {
    "loo": "leave-one-out cross-validation",
    "gcv": "generalized cross-validation",
    "cp": "Mallows' Cp",
    "aic": "AIC",
    "bic": "BIC",
    "log_evidence": "the marginal likelihood",
    "cv": "{}-fold cross-validation",
    "cv_1se": "{}-fold cross-validation and the one-standard-error rule",
}


def verdict(analysis: Analysis) -> list[str]:
    return [
        _check(analysis),
        *_scales(analysis),
        f"df = {analysis.solution.df:.4g}; {_in_scikit_learn(analysis)}",
        *_inferred_lam(analysis),
        *_left_out(analysis),
        _sampler(analysis),
    ]


def _named(choice: Choice) -> str:
    return _CRITERIA[choice.criterion].format(choice.folds)


def _check(analysis: Analysis) -> str:
    check = analysis.check
    given = f"σ = {check.sigma:.4g}"
    if analysis.request.infer:
        given += f" and τ = {analysis.tau:.4g}"
    size = f"distance {check.error:.1e}, tolerance {check.tolerance:.0e}"
    if check:
        return f"PASSED: given {given}, the mode is the estimate ({size}). {check.reason}"
    return f"FAILED: the mode check, given {given} ({size}). {check.reason}"


def _scales(analysis: Analysis) -> list[str]:
    """Each of λ, τ and σ, and where it came from."""
    request, words, lam = analysis.request, analysis.prior.words, analysis.solution.lam
    drawn = analysis.diagnostics is not None
    median = "the posterior median of the draws" if drawn else "the posterior median"
    if request.from_lam:
        lam_from = f"chosen by {_named(analysis.choice)}" if analysis.choice else "given"
        tau_from, sigma_from = f"from {words.tau}", "from √(RSS/(n − k))"
    else:
        lam_from, tau_from, sigma_from = f"from {words.lam}", median, median
        if drawn and request.unknown:
            lam_from += f"; lam={lam!r} reproduces this estimate"
    units = "per sd of a column" if analysis.data.terms.standardize else "per unit of a column"
    weights = ", for a row of weight 1" if analysis.data.observations.weighted else ""
    return [
        f"λ = {lam:.4g}, {lam_from}",
        f"τ = {analysis.tau:.4g}, {'given' if request.tau else tau_from}; the prior's "
        f"{words.spread}, in units of y {units}",
        f"σ = {analysis.sigma:.4g}, {'given' if request.sigma else sigma_from}{weights}",
    ]


def _in_scikit_learn(analysis: Analysis) -> str:
    """A call that reproduces the estimate, and what it must be given."""
    data, terms, equivalent = analysis.data, analysis.data.terms, analysis.penalty.equivalent
    if (terms.penalty_factor != 1).any() or terms.prior_mean.any():
        return "scikit-learn has no equivalent with unpenalized, penalty_factor or prior_mean"
    alpha = f"{analysis.solution.lam / (data.design.weight if equivalent.per_row else 1):.6g}"
    call = equivalent.call.format(alpha if terms.fit_intercept else f"{alpha}, fit_intercept=False")
    weighted, columns = data.observations.weighted, []
    if terms.standardize and not terms.indicator.all():
        kind = "numeric columns" if terms.indicator.any() else "columns"
        spread = "sd" if terms.fit_intercept else "root mean square"
        if weighted or not terms.fit_intercept:
            columns.append(f"{kind} divided by their {'weighted ' if weighted else ''}{spread}")
        else:
            columns.append(f"standardized {kind}")
    if terms.indicator.any():
        columns.append("an unscaled 0/1 column for each level in the table")
    if columns:
        call += f" on {' and '.join(columns)}"
    return f"in scikit-learn this is {call}{', with sample_weight' if weighted else ''}"


def _inferred_lam(analysis: Analysis) -> list[str]:
    if not analysis.request.infer:
        return []
    (low, high), level = analysis.lam_interval(), percent(analysis.request.level)
    line = f"The posterior puts λ between {low:.3g} and {high:.3g} ({level})"
    if analysis.rival:
        line += f"; {_named(analysis.rival)} picks {analysis.rival.lam:.3g}"
    return [line]


def _left_out(analysis: Analysis) -> list[str]:
    observations, parts = analysis.data.observations, []
    if observations.incomplete:
        parts.append(counted(observations.incomplete, "incomplete row"))
    if observations.weightless:
        parts.append(f"{counted(observations.weightless, 'row')} of zero weight")
    return [f"Left out: {' and '.join(parts)}"] if parts else []


def _sampler(analysis: Analysis) -> str:
    if (worst := analysis.diagnostics) is None:
        return "Posterior: exact, with no Monte Carlo error"
    settings = analysis.request.chains
    run = (
        f"{settings.chains} × {settings.draws:,} draws; worst R-hat {worst.r_hat:.3f}, "
        f"least ESS {worst.ess:,.0f}"
    )
    if worst.divergences is None:
        return f"Posterior: Gibbs, {run}"
    return f"Posterior: NUTS, {run}, {worst.divergences} divergences"
