"""Observed against predicted responses, for rows that were held out."""

import numpy as np
import pandas as pd

from bayesridge.comparison.analysis import Analysis
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.problem import with_offset
from bayesridge.frequentist.intervals.base import quantile
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows
from bayesridge.studies.held_out import held_out


def calibration(analysis: Analysis, bins: int) -> pd.DataFrame:
    """By bin: the mean ``predicted`` and ``observed`` response, and the latter's interval."""
    rows, family = analysis.data.observations.in_memory("plot_calibration"), analysis.fitted.family
    if bins > len(rows) / 2:
        raise ValueError(f"bins={bins:,} leaves under 2 of {len(rows):,} rows in each. Use fewer.")
    # A row that repeated folds test several times counts once, at its average prediction.
    folds = [pd.Series(fold.eta, fold.positions) for fold in held_out(analysis)]
    eta = pd.concat(folds).groupby(level=0).mean()
    rows = rows[eta.index.to_numpy()]
    if bins > len(rows) / 2:
        raise ValueError(f"bins={bins:,} is too many for the {len(rows):,} rows that cv tests.")
    linear = with_offset(rows, eta.to_numpy())
    predicted = family.mean(linear) if family else linear
    parts = np.array_split(np.argsort(predicted, kind="stable"), bins)
    found = [_bin(rows[part], predicted[part], family, analysis.request.level) for part in parts]
    return pd.DataFrame(found, columns=["predicted", "observed", "low", "high"])


def _bin(rows: Rows, predicted: Array, family: Family | None, level: float) -> list[float]:
    y, share = rows.y if family else with_offset(rows, rows.y), rows.w / rows.w.sum()
    mean, observed = float(share @ predicted), float(share @ y)
    scores = share * (y - predicted - (observed - mean))
    labels = [np.arange(len(rows))] if rows.clusters is None else rows.clusters.T
    half = max(half_width(scores, column, level) for column in labels)
    if family is None or family.largest > 1:
        low = max(observed - half, 0) if family else observed - half
        return [mean, observed, low, observed + half]
    # Wilson's interval stays between 0 and 1. Its n is that of equal, independent trials with the
    # same variance, so the weights' scale does not matter.
    z = quantile(level, np.inf)
    ratio = z**2 * (share**2 / (1 if rows.trials is None else rows.trials)).sum()  # z²/n
    variance = observed * max(1 - observed, 0)
    if rows.clusters is not None and variance and np.isfinite(half):
        ratio = max(ratio, half**2 / variance)
    centre = (observed + ratio / 2) / (1 + ratio)
    half = np.sqrt(ratio * variance + ratio**2 / 4) / (1 + ratio)
    return [mean, observed, centre - half, centre + half]


def half_width(scores: Array, labels: Array, level: float) -> float:
    """Of the t interval for a mean, from each row's share of it. NaN if all have one label."""
    totals = np.bincount(pd.factorize(labels)[0], scores)
    if (dof := len(totals) - 1) < 1:
        return np.nan
    return quantile(level, dof) * float(np.sqrt(totals @ totals * (dof + 1) / dof))
