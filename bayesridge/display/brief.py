"""The brief report of a comparison: one table, and only what is particular to this fit."""

import numpy as np
import pandas as pd

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.findings import confounded_columns
from bayesridge.comparison.pooled_tables import scales_table, singular_factors
from bayesridge.comparison.smooth_tables import smooths_table
from bayesridge.comparison.summaries import reference_names
from bayesridge.display import verdict
from bayesridge.display.agreement import agreement, moved, outside
from bayesridge.display.document import BRIEF, Document, interval, number, percent
from bayesridge.display.imputation import imputation_lines
from bayesridge.display.naming import events_in_words, model_words, response_words
from bayesridge.display.notes import unknown_confidence
from bayesridge.display.report import estimate_precision, ratio
from bayesridge.ground.messages import listed, p_in_words
from bayesridge.inputs.weights import rows_in_words

_EXTREME, _INVISIBLE = np.log(100), np.log(1.01)  # of a ratio
_METHODS = {
    "firth": "Confidence intervals are Firth's, because events are few for these columns.",
    "weak_ridge": "The likelihood has no maximum, so confidence intervals use a weak penalty.",
    "debiased": "Confidence intervals are debiased: they assume that few slopes are nonzero.",
}
_CRITERIA = {"loo": "cross-validated", "cv": "cross-validated", "log_evidence": "best evidence"}


def brief(
    analysis: Analysis,
    table: pd.DataFrame,
    shown: list[str],
    alarms: list[str],
    cautions: list[str],
) -> Document:
    """``table`` is the summary, and ``shown`` the terms of it that there is room for."""
    layout, has_ratios = analysis.data.terms.layout, bool(analysis.family.words.ratio)
    slopes = table.drop(["intercept", *layout.leads], errors="ignore")
    if has_ratios and len(slopes):
        table, shown = slopes, [name for name in shown if name in slopes.index]
    has_ratios &= len(slopes) > 0
    model = model_words(analysis)
    size = rows_in_words(analysis.data.unstacked)
    if analysis.data.observations.response == "survival":
        size += f", {events_in_words(analysis)}"
        if strata := analysis.data.observations.strata:
            size += f", {len(strata.values):,} strata" * (len(strata.values) > 1)
    title = f"{model[0].upper()}{model[1:]} of {response_words(analysis)}: {size}"
    rows = _rows(analysis, table.loc[shown], has_ratios)
    caption = _caption(analysis, has_ratios, "per" in rows[0])
    if hidden := len(table) - len(shown):
        caption = f"The strongest terms are shown; summary() has {hidden:,} more. {caption}"
    notes = [f"Warning: {text}" for text in (*alarms, *cautions)]
    notes += [agreement(analysis, slopes[slopes["sd"] > 0], int(has_ratios))]
    notes += [outside(analysis, slopes) or moved(analysis, slopes)]
    notes += [note for note in _particulars(analysis, table, cautions) if note not in alarms]
    notes = [note if note.endswith(".") else f"{note}." for note in notes if note]
    return Document(
        title, [], [_check(analysis), _scales(analysis)], rows, caption, notes, width=BRIEF
    )


def _check(analysis: Analysis) -> str:
    if (check := analysis.check) is None:
        return f"No mode check: no penalty matches the {analysis.prior.words.name} prior."
    if not check:
        return f"Mode check FAILED. {check.reason}"
    if analysis.request.pair.plug_in:
        return "Mode check PASSED: with the pilot's weights, the mode is the estimate."
    if analysis.fitted.model.is_marginal:
        return "Mode check PASSED: the two views have the same joint mode."
    if analysis.learns_tau and analysis.is_penalized:
        return "Mode check PASSED: with τ matched to λ, the posterior mode is the estimate."
    return "Mode check PASSED: the posterior mode is the penalized estimate."


def _scales(analysis: Analysis) -> str:
    if not analysis.is_penalized:
        return "No slope is penalized, and their priors are flat."
    request, name = analysis.request, analysis.prior.words.name
    tau = f"τ = {analysis.tau:.3g}" + " (given)" * bool(request.tau)
    if analysis.learns_tau:
        tau = f"τ = {analysis.posterior.tau_median:.3g} (learned)"
    lam = f"λ = {analysis.solution.lam:.3g}" + " (given)" * bool(request.lam)
    if choice := analysis.choice:
        lam += f" ({_CRITERIA.get(choice.criterion, f'by {choice.criterion}')})"
    return f"{name[0].upper()}{name[1:]} prior, {tau}; penalty {lam}."


def _steps(analysis: Analysis, table: pd.DataFrame) -> pd.Series:
    """A power of 10 near a column's sd, where the ratio for one unit would be unreadable."""
    data = analysis.data
    plain, names = data.unstacked.design, data.terms.names
    is_binary = plain.terms.indicator | np.isclose(plain.sd**2, plain.shift * (1 - plain.shift))
    steps = 10 ** np.floor(np.log10(np.where(is_binary | (plain.sd == 0), 1, 2 * plain.sd)))
    steps = pd.Series(data.stacking.spread(steps, 1) if data.stacking else steps, names)
    steps = steps[table.index]
    size = table[["estimate", "credible_low", "credible_high"]].abs().max(axis=1)
    return steps.where(((steps < 1) & (size > _EXTREME)) | ((steps > 10) & (size < _INVISIBLE)), 1)


def _rows(analysis: Analysis, table: pd.DataFrame, has_ratios: bool) -> list[list[str]]:
    level, references = percent(analysis.request.level), reference_names(analysis, analysis.coding)
    kinds = ["credible", "confidence"] if analysis.confidence.label else ["credible"]
    steps = _steps(analysis, table) if has_ratios else pd.Series(1, table.index)
    first = analysis.family.words.ratio if has_ratios else "estimate"
    rows = [["term", "per", first, *(f"{level} {kind}" for kind in kinds)]]
    for (name, row), step in zip(table.iterrows(), steps, strict=True):
        spreads = {"credible": row["sd"], "confidence": row["confidence_se"]}
        if name in references:
            cells = ["reference"]
        elif has_ratios:
            cells = [ratio(step * row["estimate"], step * row["sd"])]
            for kind in kinds:
                low, high = (
                    ratio(step * row[f"{kind}_{end}"], step * row["sd"]) for end in ("low", "high")
                )
                cells.append(low if low == "NaN" else f"[{low}, {high}]")
        else:
            cells = [number(row["estimate"], estimate_precision(row))]
            cells += [interval(row[f"{k}_low"], row[f"{k}_high"], spreads[k]) for k in kinds]
        rows.append([str(name), f"{step:g}" * (step != 1), *cells])
    rows += [[name, "", *cells] for name, *cells in _random_rows(analysis)]
    rows = [(row + [""] * 3)[: len(rows[0])] for row in rows]
    return rows if (steps != 1).any() else [[name, *cells] for name, _, *cells in rows]


def _random_rows(analysis: Analysis) -> list[list[str]]:
    pooling, rows = analysis.pooling, []
    for name, row in scales_table(analysis).iterrows() if pooling and pooling.factors else ():
        low, high = row["credible_low"], row["credible_high"]
        kind = "cor" if pooling and name in pooling.pair_names else "sd"
        sd = (high - low) / 4
        rows.append([f"{kind}({name})", number(row["reml"], sd), interval(low, high, sd)])
    for name, row in smooths_table(analysis).iterrows() if pooling and pooling.smooths else ():
        rows.append([str(name), "a curve", f"df = {row['df']:.1f}", p_in_words(row["p_value"])])
    return rows


def _caption(analysis: Analysis, has_ratios: bool, has_steps: bool) -> str:
    observations, words = analysis.data.observations, analysis.family.words
    pooling = analysis.pooling
    per = "per unit or the stated step" if has_steps else "per unit"
    caption = (
        f"{words.ratio.capitalize()}s {per}" if has_ratios else f"Slopes are {per} of each variable"
    )
    if not len(analysis.data.design.fitted):
        caption = "The model has no slopes"
    elif observations.response == "ordered":
        caption = f"Odds ratios of a higher class ({' < '.join(map(str, observations.classes))})"
    elif observations.classes:
        caption += f", against {observations.classes[0]!r}"
    if words.ratio and (not has_ratios or (pooling and pooling.factors)):
        caption = f"{caption}; sds are" if has_ratios else "Numbers are"
        caption += f" on the scale of the {words.link}"
    if pooling and pooling.smooths:
        caption += ". plot_curve() draws a curve"
    return f'{caption}. report(detail="full") has more.'


def _particulars(analysis: Analysis, table: pd.DataFrame, cautions: list[str]) -> list[str]:
    """The gravest first."""
    design, pooling = analysis.data.design.unstacked, analysis.pooling
    found = [confounded_columns(analysis)]
    found += verdict.proportionality_line(analysis, only_doubts=True)
    for lines in verdict.related_rows, verdict.left_out, imputation_lines, verdict.few_values:
        found += lines(analysis)
    if analysis.errors:
        kind = "clustering" if analysis.errors.clustered else "unequal variance"
        found.append(
            f"The slopes' intervals allow for {kind} ({analysis.errors.kind}), "
            f"because {analysis.variance.reason}"
        )
    if analysis.request.confidence == "auto" and not any(
        "confidence intervals" in each for each in cautions
    ):
        found.append(_METHODS.get(analysis.confidence_method or "", ""))
    if design.is_wide and analysis.request.pair.is_tied:
        found.append(
            "With more columns than rows, credible intervals can miss large effects. "
            'For those, use prior="horseshoe".'
        )
    found += unknown_confidence(analysis, table)
    if analysis.is_approximate:
        found.append("On Dask, the posterior is a quadratic approximation.")
    if pooling and pooling.factors and (singular := singular_factors(analysis)):
        found.append(
            f"The fit is singular for {listed(singular)}: an sd is 0 or a correlation ±1. "
            "The credible intervals allow for that doubt."
        )
    if bounds := design.terms.bounds:
        found.append(f"Only the estimate and the posterior obey the bounds on {listed(bounds, 3)}.")
    free = [n for n in design.terms.named(design.free) if n not in design.terms.layout.lines]
    if analysis.is_penalized and free:
        found.append(f"Unpenalized: {listed(free)}.")
    return found
