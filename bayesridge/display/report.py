"""The full report of a comparison."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.summaries import reference_names, with_adjusted
from bayesridge.display.document import Document, interval, number, p_value, percent
from bayesridge.display.naming import response_words
from bayesridge.display.notes import notes
from bayesridge.display.verdict import verdict
from bayesridge.ground.messages import counted
from bayesridge.inputs.weights import rows_in_words


def report(
    analysis: Analysis,
    table: pd.DataFrame,
    shown: list[str],
    alarms: list[str],
    cautions: list[str],
) -> Document:
    """``table`` is the summary, and ``shown`` the terms of it that there is room for."""
    data, family, leads = analysis.data.unstacked, analysis.family, analysis.data.terms.layout.leads
    pooling, lines = analysis.pooling, len(data.terms.layout.lines)
    model = analysis.penalty.name + family.words.suffix.removeprefix(",")
    prior = f"{'its' if analysis.request.pair.is_tied else 'a'} {analysis.prior.words.name} prior"
    model = f"{model} regression and {prior}"
    if not analysis.is_penalized:
        kind = "additive " * bool(lines) + "mixed " * bool(pooling and pooling.factors) + "model"
        model = f"{family.words.model} {kind} and its Bayesian twin"
    sizes = [rows_in_words(data), counted(len(data.terms.names) - lines, "column")]
    sizes = sizes[: 1 if lines == len(data.terms.names) > 0 else 2]
    sizes += [counted(lines, "smooth")] * bool(lines)
    title = f"{model[0].upper()}{model[1:]}: {', '.join(sizes)}"
    units = family.words.units("unit of a column")
    caption = f"{percent(analysis.request.level)} intervals, {units}."
    if hidden := len(table) - len(shown):
        table = with_adjusted(table, leads)
        caption += " These are the strongest terms by either view; "
        caption += f"summary() has the other {hidden:,} too."
        if analysis.confidence_method:
            caption += " p is adjusted for the false discovery rate among all the slopes."
            caption += " The intercept is no discovery, so its p is not." * ("intercept" in shown)
            table["p_adjusted"] = table["p_adjusted"].fillna(table["p_value"])
    found = [note for note in notes(analysis, table) if note not in alarms]
    found += [f"Warning: {caution}" for caution in cautions]
    references = reference_names(analysis, analysis.coding)
    rows = _marked(_rows(analysis, table.loc[shown]), references)
    document = Document(
        title,
        alarms,
        [f"Response: {response_words(analysis)}", *verdict(analysis)],
        rows,
        caption,
        found,
    )
    slopes = table.loc[shown].drop(["intercept", *leads], errors="ignore")
    if not family.words.ratio or slopes.empty:
        return document
    ratios = _ratios(slopes, family.words.ratio, bool(analysis.confidence_method))
    caption = f"The slopes as {family.words.ratio}s, as summary(exponentiate=True) gives them."
    return replace(document, second_table=_marked(ratios, references), second_caption=caption)


def _marked(rows: list[list[str]], references: list[str]) -> list[list[str]]:
    head, *body = rows
    blank = ["reference", *[""] * (len(head) - 2)]
    return [head, *([row[0], *blank] if row[0] in references else row for row in body)]


def _rows(analysis: Analysis, table: pd.DataFrame) -> list[list[str]]:
    passed = analysis.check is None or analysis.check
    points = ["estimate", "mean"] if passed else ["estimate", "mode", "mean"]
    shares = {"prob_positive": "P(>0)"} | ({"shrinkage": "shrink"} if "shrinkage" in table else {})
    method, p = analysis.confidence_method, "p_adjusted" if "p_adjusted" in table else "p_value"
    third = "confidence (approx.)" if analysis.confidence.approximate else "confidence"
    head = ["term", *points, "credible", *shares.values(), "sampling"]
    rows = [head + ([third, "p" if p == "p_value" else "adj. p"] if method else [])]
    for name, row in table.iterrows():
        sd, own = row["sd"], estimate_precision(row)
        cells = [str(name), *(number(row[c], sd if c == "mean" else own) for c in points)]
        cells.append(interval(row["credible_low"], row["credible_high"], sd))
        cells += ["NaN" if np.isnan(row[column]) else f"{row[column]:.2f}" for column in shares]
        cells.append(interval(row["sampling_low"], row["sampling_high"], own))
        if method:
            cells.append(
                interval(row["confidence_low"], row["confidence_high"], row["confidence_se"])
            )
            cells.append(p_value(row[p]))
        rows.append(cells)
    return rows


def estimate_precision(row: pd.Series) -> float:
    """The posterior's sd, unless that would make a small and steady estimate look like a zero."""
    sampling_sd = (row["sampling_high"] - row["sampling_low"]) / 4  # roughly
    looks_zero = row["estimate"] != 0 and float(number(row["estimate"], row["sd"])) == 0
    return float(sampling_sd if looks_zero and sampling_sd < row["sd"] / 10 else row["sd"])


def _ratios(table: pd.DataFrame, heading: str, with_confidence: bool) -> list[list[str]]:
    kinds = ["credible", "confidence"] if with_confidence else ["credible"]
    rows = [["term", heading, *kinds]]
    for name, row in table.iterrows():
        low, high = (
            [ratio(row[f"{k}_{end}"], row["sd"]) for k in kinds] for end in ("low", "high")
        )
        limits = ["NaN" if a == "NaN" else f"[{a}, {b}]" for a, b in zip(low, high, strict=True)]
        rows.append([str(name), ratio(row["estimate"], row["sd"]), *limits])
    return rows


def ratio(slope: float, sd: float) -> str:
    with np.errstate(over="ignore"):
        value = float(np.exp(slope))
    if 0.1 <= value < 100:  # so that a row's numbers have the same decimals
        return number(value, min(3 * sd, 0.5))
    if 1e5 <= value < 1e7:  # whose last digits would be noise
        return f"{value:.1e}".replace("e+0", "e")
    return number(value, value * min(sd, 0.5))
