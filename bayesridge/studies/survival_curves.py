"""The survival curves that a plot shows."""

from typing import Any

import numpy as np
import pandas as pd

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.forecast import forecast
from bayesridge.comparison.survival_prediction import read_strata, survival_family, survival_table
from bayesridge.inputs.levels import as_typed
from bayesridge.studies.curve import MOST_CURVES, typical_rows

_MOST_TIMES = 200


def survival_curves(analysis: Analysis, X: Any, by: Any, strata: Any) -> dict[str, pd.DataFrame]:
    """Of the rows of X; or else of typical rows, for each value of ``by`` and each stratum."""
    observations, rows = analysis.data.observations, survival_family(analysis, "plot_survival").rows
    if X is not None:
        if by is not None:
            raise ValueError("X gives a curve for each of its rows, so leave by out.")
        new, codes = forecast(analysis, X, None, "raise"), read_strata(analysis, X, strata)
        names = [str(label) for label in new.rows.index]
        names = names if len(set(names)) == len(names) else list(map(str, range(len(names))))
    else:
        if strata is not None:
            raise ValueError("strata are those of the rows of X. Pass X, or leave strata out.")
        levels = observations.strata.values if observations.strata else [None]
        is_strata = by is not None and by == observations.extras.get("strata")
        new, labels = typical_rows(analysis, None if is_strata else by, len(levels))
        codes = np.tile(range(len(levels)), len(labels))
        names = [
            ", ".join(filter(None, [label, f"stratum {as_typed(level)}" * (level is not None)]))
            or "typical row"
            for label in labels
            for level in levels
        ]
    if len(names) > MOST_CURVES:
        raise ValueError(
            f"plot_survival draws at most {MOST_CURVES} curves, and these are {len(names):,}. "
            "Pass the rows to draw as X."
        )
    _, stop, stratum = rows.times.T
    events = np.unique(stop[rows.y > 0])
    ends = [stop[stratum == code].max() for code in codes]
    times = np.unique(np.r_[0, events[:: len(events) // _MOST_TIMES + 1], ends])
    table = survival_table(new, codes, times).droplevel(0)
    return {name: table.iloc[k * len(times) :].iloc[: len(times)] for k, name in enumerate(names)}
