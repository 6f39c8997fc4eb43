"""Each pooled level's line along one of its slopes, before and after pooling."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesridge.comparison.analysis import Analysis
from bayesridge.ground.arrays import Array
from bayesridge.inputs.slopes import INTERCEPT


@dataclass(frozen=True)
class LevelLines:
    """Each array has a row for each level, with the two ends of its line."""

    factor: str
    slope: str
    x: Array
    before: Array  # NaN for a level whose own rows determine no line
    after: Array
    average: Array
    is_whole: bool  # False if the lines are departures, since the slope is no term of the model


def level_lines(
    analysis: Analysis, f: int, name: str, levels: pd.DataFrame, estimates: pd.Series
) -> LevelLines:
    """For the sd called ``name``, or else the first slope. All other columns are at their means."""
    assert analysis.pooling
    factor, term = analysis.pooling.factors[f], analysis.pooling.Z.terms[f]
    names, values = factor.slopes.names, term.values + factor.slopes.centres
    j = next(
        j
        for j, each in enumerate(names)
        if each != INTERCEPT and name in (factor.name, factor.sd_names[j])
    )
    x = pd.Series(values[:, j]).groupby(term.codes).agg(["min", "max"]).to_numpy()
    means, is_whole = values.mean(axis=0), names[j] in estimates.index
    average = 0 * x
    if is_whole:
        design = analysis.data.design
        average = analysis.line.level + estimates[names[j]] * (
            x - design.shift[design.terms.names.index(names[j])]
        )

    def lines(column: str) -> Array:
        effects = np.array([levels.loc[each, column].to_numpy() for each in factor.sd_names])
        return average + (means @ effects)[:, None] + effects[j][:, None] * (x - means[j])

    return LevelLines(
        factor.name, names[j], x, lines("unpooled"), lines("estimate"), average, is_whole
    )
