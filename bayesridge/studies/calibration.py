"""Observed against predicted responses, for rows that were held out."""

import numpy as np
import pandas as pd

from bayesridge.comparison.analysis import Analysis
from bayesridge.frequentist.families.problem import with_offset
from bayesridge.frequentist.intervals.base import quantile
from bayesridge.studies.held_out import held_out


def calibration(analysis: Analysis, bins: int) -> pd.DataFrame:
    """By bin: the mean ``predicted`` and ``observed`` response, and the latter's interval."""
    family, parts = analysis.fitted.family, []
    for test, eta in held_out(analysis):
        eta, y = with_offset(test, eta), test.y if family else with_offset(test, test.y)
        parts.append(
            pd.DataFrame({"mean": family.mean(eta) if family else eta, "y": y, "w": test.w})
        )
    rows = pd.concat(parts).sort_values("mean", kind="stable")
    if bins > len(rows) / 2:
        raise ValueError(f"bins={bins:,} leaves under 2 of {len(rows):,} rows in each. Use fewer.")
    found, z = [], quantile(analysis.request.level, np.inf)
    for mean, y, w in (part.T for part in np.array_split(rows.to_numpy(), bins)):
        observed = np.average(y, weights=w)
        centre, half = observed, z * np.linalg.norm(w * (y - observed)) / w.sum()
        if family and family.largest == 1:  # Wilson's interval, which stays between 0 and 1
            share = z**2 / w.sum()
            centre = (observed + share / 2) / (1 + share)
            half = np.sqrt(share * observed * (1 - observed) + share**2 / 4) / (1 + share)
        found.append([np.average(mean, weights=w), observed, centre - half, centre + half])
    return pd.DataFrame(found, columns=["predicted", "observed", "low", "high"])
