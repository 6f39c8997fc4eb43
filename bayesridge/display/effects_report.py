"""The report of marginal effects, and what their plot and their LaTeX call them."""

from typing import NamedTuple

import pandas as pd

from bayesridge.comparison.analysis import Analysis
from bayesridge.display.document import BRIEF, Document, interval, number, p_value, percent
from bayesridge.display.naming import response_words
from bayesridge.ground.messages import listed
from bayesridge.studies.marginal_effects import Effects


class Captions(NamedTuple):
    what: str  # such as "difference in probability"
    response: str
    is_ratio: bool
    level: float
    method: str  # of the confidence intervals
    notes: list[str]


def captions(analysis: Analysis, found: Effects, at: dict[str, object]) -> Captions:
    observations, pooling = analysis.data.observations, analysis.pooling
    mean = "mean" if analysis.family.is_quadratic else analysis.family.words.mean
    mean = "count" if observations.response == "counts" else mean
    mean = mean if found.time is None else f"risk by time {found.time:.4g}"
    notes = []
    if slopes := [each.name for each in found.changes if not each.ends]:
        notes.append(f"Per unit, as an average derivative: {listed(slopes)}.")
    if len(slopes) < len(found.changes):
        notes.append("A contrast predicts every row at two values, such as a level and the first.")
    if analysis.is_penalized and analysis.confidence.label:
        notes.append("The estimate is penalized, and the confidence interval is not.")
    if at:
        notes.append(f"Every row is given {', '.join(f'{k} = {v}' for k, v in at.items())}.")
    if pooling and pooling.factors:
        notes.append(
            f"These average over the distribution of the levels of {listed(pooling.names)}."
        )
    what = f"ratio of {mean}" if found.is_ratio else f"difference in {mean}"
    return Captions(
        what,
        response_words(analysis),
        found.is_ratio,
        analysis.request.level,
        analysis.confidence.label,
        notes,
    )


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """With one label for each row."""
    if table.index.nlevels == 1:
        return table
    names = table.index.names[1:]
    labels = [", ".join([key[0], *map("{} = {}".format, names, key[1:])]) for key in table.index]
    return table.set_axis(labels)


def report(table: pd.DataFrame, words: Captions) -> Document:
    rows = [["term", "estimate", "credible", *(["confidence", "p"] if words.method else [])]]
    for name, row in flat(table).iterrows():
        sd = min(row["sd"], row["credible_low"] / 2) if words.is_ratio else row["sd"]
        cells = [
            str(name),
            number(row["estimate"], sd),
            interval(row["credible_low"], row["credible_high"], sd),
        ]
        cells += [
            interval(row["confidence_low"], row["confidence_high"], sd),
            p_value(row["p_value"]),
        ]
        rows.append(cells[: len(rows[0])])
    title = f"Average marginal effects on {words.response}: {words.what}"
    return Document(
        title,
        table=rows,
        caption=f"{percent(words.level)} intervals.",
        notes=words.notes,
        width=BRIEF,
    )
