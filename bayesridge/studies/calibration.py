"""Observed against predicted responses, for rows that were held out."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from bayesridge.comparison.analysis import Analysis
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.intervals.base import quantile
from bayesridge.ground.arrays import Array
from bayesridge.linear.risk_sets import kaplan_meier, risk_sets
from bayesridge.linear.rows import Copies, Rows
from bayesridge.studies.fold_fit import horizon
from bayesridge.studies.held_out import CrossValidated


def calibration(analysis: Analysis, held: CrossValidated, bins: int) -> dict[str, pd.DataFrame]:
    """By bin: the mean ``predicted`` and ``observed`` response, and the latter's interval.

    Each class has a table under its name. Any other response has one, with no name.
    """
    observations, level = analysis.data.unstacked.observations, analysis.request.level
    if bins > (n := held.rows.n) / 2:
        raise ValueError(f"bins={bins:,} leaves under 2 of {n:,} rows in each. Use fewer.")
    rows, predicted = _predicted(held)
    if bins > rows.n / 2:
        raise ValueError(f"bins={bins:,} is too many for the {rows.n:,} rows that cv tests.")
    of_bin = partial(_bin, family=analysis.family, level=level)
    if rows.times is not None:
        of_bin = partial(_survival_bin, time=horizon(held.rows), level=level)

    def table(rows: Rows, predicted: Array) -> pd.DataFrame:
        found = [
            of_bin(rows[part], predicted[part]) for part in binned(predicted, rows.copies, bins)
        ]
        return pd.DataFrame(found, columns=["predicted", "observed", "low", "high"])

    if not observations.classes:
        return {"": table(rows, predicted)}
    return {
        str(name): table(replace(rows, y=1.0 * (rows.y == k)), predicted[:, k])
        for k, name in enumerate(observations.classes)
    }


def _survival_bin(rows: Rows, predicted: Array, time: float, level: float) -> list[float]:
    """Kaplan and Meier's risk by that time, with Greenwood's interval on the log-log scale.

    A risk of 0 or 1 has Clopper and Pearson's, from the rows whose outcome is known.
    """
    assert rows.times is not None
    mean, is_early = float(np.average(predicted, weights=rows.w)), rows.times[:, 1] <= time
    if not (rows.y * is_early).any():
        return [mean, 0, 0, 1 - ((1 - level) / 2) ** (1 / max(int(rows.copies @ ~is_early), 1))]
    weights = rows.w * (rows.n / rows.w.sum() if rows.sampled else 1)
    early = replace(rows, y=rows.y * is_early, weights=weights, times=rows.times * [1, 1, 0])
    survival, variance = (each[-1] for each in kaplan_meier(risk_sets(early)))
    if not survival:
        return [mean, 1, ((1 - level) / 2) ** (1 / (rows.copies @ rows.y)), 1]
    half = quantile(level, np.inf) * np.sqrt(variance) / -np.log(survival)
    return [mean, *(1 - survival ** np.exp([0, -half, half]))]


def binned(values: Array, counts: Array, bins: int) -> list[Array]:
    """The positions in each of up to so many bins of rising values, with about equal counts.

    Equal values share a bin. Otherwise a table sorted by y would fill bins with one outcome each.
    """
    which = np.unique(values, return_inverse=True)[1]
    totals = np.bincount(which, counts)
    size, larger = divmod(int(counts.sum()), bins)
    ends = np.cumsum(size + (np.arange(bins) < larger))
    numbers = np.searchsorted(ends, np.cumsum(totals) - totals / 2)[which]
    return [np.flatnonzero(numbers == number) for number in np.unique(numbers)]


def _predicted(held: CrossValidated) -> tuple[Rows, Array]:
    """The tested observations, in order, and their held-out predictions.

    A row that repeated folds test several times counts once, at its average prediction.
    """
    rows, folds = held.rows, held.folds
    positions = np.concatenate([np.asarray(fold.which) for fold in folds])
    counts = np.concatenate([rows[fold.which].copies for fold in folds])
    predicted = np.concatenate([fold.predicted for fold in folds])
    if rows.counts is not None and not (held.repeats > 1 or rows.by_trial):
        order = np.argsort(positions, kind="stable")
        return rows[Copies(positions, counts)[order]], predicted[order]
    tested, which = np.unique(positions, return_inverse=True)
    shares = sparse.csr_array(
        (counts / np.bincount(which, counts)[which], (which, range(len(which))))
    )
    return rows[tested], shares @ predicted


def _bin(rows: Rows, predicted: Array, family: Family, level: float) -> list[float]:
    y, share = rows.y, rows.w / rows.w.sum()
    mean, observed = float(share @ predicted), float(share @ y)
    scores = share * (y - predicted - (observed - mean))
    half = half_width(scores, rows, level)
    if family.largest > 1:
        low = observed - half if family.is_quadratic else max(observed - half, 0)
        return [mean, observed, low, observed + half]
    # Wilson's interval stays between 0 and 1. Its n is that of equal, independent trials with the
    # same variance, so the weights' scale does not matter.
    z = quantile(level, np.inf)
    ratio = (
        z**2 * (share**2 / rows.copies / (1 if rows.trials is None else rows.trials)).sum()
    )  # z²/n
    variance = observed * max(1 - observed, 0)
    if rows.clusters is not None and variance and np.isfinite(half):
        ratio = max(ratio, half**2 / variance)
    centre = (observed + ratio / 2) / (1 + ratio)
    half = np.sqrt(ratio * variance + ratio**2 / 4) / (1 + ratio)
    return [mean, observed, centre - half, centre + half]


def half_width(scores: Array, rows: Rows, level: float) -> float:
    """Of the t interval for a mean, from each row's share of it. NaN from one row or cluster."""

    def of(squares: float, units: int) -> float:
        dof = units - 1
        return quantile(level, dof) * float(np.sqrt(squares * units / dof)) if dof else np.nan

    if rows.clusters is None:
        return of(float(scores @ (scores / rows.copies)), int(rows.copies.sum()))
    ways = [np.bincount(pd.factorize(labels)[0], scores) for labels in rows.clusters.T]
    return max(of(float(totals @ totals), len(totals)) for totals in ways)
