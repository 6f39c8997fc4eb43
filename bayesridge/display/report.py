"""The report of a comparison: the verdict and the table."""

import numpy as np
import pandas as pd

from bayesridge.comparison.analysis import Analysis
from bayesridge.display.document import Document, interval, number, p_value, percent
from bayesridge.display.notes import notes
from bayesridge.display.verdict import verdict
from bayesridge.ground.messages import counted


def report(
    analysis: Analysis,
    table: pd.DataFrame,
    shown: list[str],
    alarms: list[str],
    cautions: list[str],
) -> Document:
    """``table`` is the summary, and ``shown`` the terms of it that there is room for."""
    data, request = analysis.data, analysis.request
    penalty, prior = analysis.penalty.name, analysis.prior.words.name
    title = (
        f"{penalty.capitalize()} regression and its {prior} prior: "
        f"{counted(data.design.n, 'row')}, {counted(len(data.terms.names), 'column')}"
    )
    caption = f"{percent(request.level)} intervals, in the data's own units."
    if hidden := len(table) - len(shown):
        caption += f" These are the strongest terms per sd; summary() has the other {hidden:,} too."
    return Document(
        title,
        alarms,
        verdict(analysis),
        _rows(analysis, table.loc[shown]),
        caption,
        notes(analysis, table) + [f"Warning: {caution}" for caution in cautions],
    )


def _rows(analysis: Analysis, table: pd.DataFrame) -> list[list[str]]:
    points = ["estimate", "mean"] if analysis.check else ["estimate", "mode", "mean"]
    method = analysis.confidence_method
    third = "confidence (approx.)" if analysis.confidence.approximate else "confidence"
    head = ["term", *points, "credible", "P(>0)", "sampling"]
    rows = [head + ([third, "p"] if method else [])]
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
