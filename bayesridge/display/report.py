"""The report of a comparison: the verdict and the table."""

import numpy as np
import pandas as pd

from bayesridge.comparison.analysis import Analysis
from bayesridge.display.document import Document, interval, number, p_value, percent
from bayesridge.display.notes import notes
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


def report(
    analysis: Analysis,
    table: pd.DataFrame,
    shown: list[str],
    alarms: list[str],
    cautions: list[str],
) -> Document:
    """``table`` is the summary, and ``shown`` the terms of it that there is room for."""
    data, request = analysis.data, analysis.request
    prior = "Gaussian" if data.terms.penalty == "ridge" else "Laplace"
    title = (
        f"{data.terms.penalty.capitalize()} regression and its {prior} prior: "
        f"{counted(data.design.n, 'row')}, {counted(len(data.terms.names), 'column')}"
    )
    caption = f"{percent(request.level)} intervals, in the data's own units."
    if hidden := len(table) - len(shown):
        caption += f" These are the strongest terms per sd; summary() has the other {hidden:,} too."
    return Document(
        title,
        alarms,
        [_check_line(analysis), *_scale_lines(analysis), *_other_lines(analysis)],
        _rows(analysis, table.loc[shown]),
        caption,
        notes(analysis, table) + [f"Warning: {caution}" for caution in cautions],
    )


def _named(choice: Choice) -> str:
    return _CRITERIA[choice.criterion].format(choice.folds)


def _check_line(analysis: Analysis) -> str:
    check = analysis.check
    given = (
        f"σ = {check.sigma:.4g}" + f" and τ = {analysis.matched.tau:.4g}" * analysis.request.infer
    )
    size = f"distance {check.error:.1e}, tolerance {check.tolerance:.0e}"
    if check:
        return f"PASSED: given {given}, the mode is the estimate ({size}). {check.reason}"
    return f"FAILED: the mode check, given {given} ({size}). {check.reason}"


def _scale_lines(analysis: Analysis) -> list[str]:
    request, matched, terms = analysis.request, analysis.matched, analysis.data.terms
    ridge, exact = terms.penalty == "ridge", analysis.diagnostics is None
    median = "the posterior median" + ("" if exact else " of the draws")
    from_lam = matched.choice is not None or request.lam is not None
    if matched.choice:
        lam = f"chosen by {_named(matched.choice)}"
    else:
        lam = "given" if from_lam else "from σ²/τ²" if ridge else "from σ²/τ"
    if not (from_lam or exact) and request.unknown:
        lam += f"; lam={matched.lam!r} reproduces this estimate"
    tau = (
        median
        if request.infer
        else "given"
        if request.tau
        else "from σ/√λ"
        if ridge
        else "from σ²/λ"
    )
    sigma = "given" if request.sigma else "from √(RSS/(n − k))" if from_lam else median
    spread = "sd" if ridge else "scale"
    units = "per sd of a column" if terms.standardize else "per unit of a column"
    weights = ", for a row of weight 1" * analysis.data.observations.weighted
    return [
        f"λ = {matched.lam:.4g}, {lam}",
        f"τ = {matched.tau:.4g}, {tau}; the prior's {spread}, in units of y {units}",
        f"σ = {matched.sigma:.4g}, {sigma}{weights}",
    ]


def _other_lines(analysis: Analysis) -> list[str]:
    data, matched, terms = analysis.data, analysis.matched, analysis.data.terms
    alpha = matched.lam / (1 if terms.penalty == "ridge" else data.design.weight)
    option = "" if terms.fit_intercept else ", fit_intercept=False"
    call = f"{terms.penalty.capitalize()}(alpha={alpha:.6g}{option})"
    call += (
        " on standardized columns" * terms.standardize
        + ", with sample_weight" * data.observations.weighted
    )
    if (terms.penalty_factor != 1).any() or terms.prior_mean.any():
        call += "; it has no unpenalized, penalty_factor or prior_mean"
    lines = [f"df = {matched.solution.df:.4g}; in scikit-learn this is {call}"]
    if analysis.cross_validated:
        level, quantile = analysis.request.level, matched.posterior.lam_quantile
        lines.append(
            f"The posterior puts λ between {quantile((1 - level) / 2):.3g} and "
            f"{quantile((1 + level) / 2):.3g} ({percent(level)}); "
            f"{_named(analysis.cross_validated)} picks "
            f"{analysis.cross_validated.lam:.3g}"
        )
    source = data.observations
    left_out = [f"{counted(source.incomplete, 'incomplete row')}"] * bool(source.incomplete)
    left_out += [f"{counted(source.weightless, 'row')} of zero weight"] * bool(source.weightless)
    lines += [f"Left out: {' and '.join(left_out)}"] * bool(left_out)
    if (d := analysis.diagnostics) is None:
        return [*lines, "Posterior: exact, with no Monte Carlo error"]
    sampling = analysis.request.chains
    sampler = "Gibbs" if d.divergences is None else "NUTS"
    return [
        *lines,
        f"Posterior: {sampler}, {sampling.chains} × {sampling.draws:,} draws; worst R-hat "
        f"{d.r_hat:.3f}, least ESS {d.ess:,.0f}"
        + f", {d.divergences} divergences"
        * (sampler == "NUTS"),
    ]


def _rows(analysis: Analysis, table: pd.DataFrame) -> list[list[str]]:
    points = ["estimate", "mean"] if analysis.check else ["estimate", "mode", "mean"]
    method = analysis.confidence_method
    head = ["term", *points, "credible", "P(>0)", "sampling"]
    rows = [head + (["confidence" + " (approx.)" * (method == "debiased"), "p"] if method else [])]
    for name, row in table.iterrows():
        sd = row["sd"]
        cells = [str(name), *(number(row[column], sd) for column in points)]
        cells.append(interval(row["credible_low"], row["credible_high"], sd))
        cells.append("NaN" if np.isnan(sd) else f"{row['prob_positive']:.2f}")
        cells.append(interval(row["sampling_low"], row["sampling_high"], sd))
        if method:
            cells.append(
                interval(row["confidence_low"], row["confidence_high"], row["confidence_se"])
            )
            cells.append(p_value(row["p_value"]))
        rows.append(cells)
    return rows
