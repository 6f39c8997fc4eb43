"""Observed against predicted responses, for rows that were held out."""

import numpy as np
import pandas as pd

from bayesridge.comparison.analysis import Analysis
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.problem import with_offset
from bayesridge.frequentist.intervals.base import quantile
from bayesridge.ground.arrays import Array
from bayesridge.inputs.folds import passes
from bayesridge.linear.rows import Copies, Rows
from bayesridge.studies.held_out import held_out


def calibration(analysis: Analysis, bins: int) -> pd.DataFrame:
    """By bin: the mean ``predicted`` and ``observed`` response, and the latter's interval."""
    rows, family = analysis.data.observations.in_memory("plot_calibration"), analysis.family
    if bins > rows.n / 2:
        raise ValueError(f"bins={bins:,} leaves under 2 of {rows.n:,} rows in each. Use fewer.")
    rows, eta = _predicted(analysis, rows)
    if bins > rows.n / 2:
        raise ValueError(f"bins={bins:,} is too many for the {rows.n:,} rows that cv tests.")
    linear = with_offset(rows, eta)
    predicted = family.mean(linear)
    parts = binned(predicted, rows.copies, bins)
    found = [_bin(rows[part], predicted[part], family, analysis.request.level) for part in parts]
    return pd.DataFrame(found, columns=["predicted", "observed", "low", "high"])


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


def _predicted(analysis: Analysis, rows: Rows) -> tuple[Rows, Array]:
    """The tested observations, in order, and their held-out η.

    A row that repeated folds test several times counts once, at its average prediction.
    """
    folds, request = held_out(analysis), analysis.request
    positions = np.concatenate([fold.positions for fold in folds])
    counts = np.concatenate([fold.rows.copies for fold in folds])
    eta = np.concatenate([fold.eta for fold in folds])
    is_repeated = passes(analysis.data, request.cv, request.chains.seed + 1) > 1
    if rows.counts is not None and not (is_repeated or rows.by_trial):
        order = np.argsort(positions, kind="stable")
        return rows[Copies(positions, counts)[order]], eta[order]
    tested, which = np.unique(positions, return_inverse=True)
    return rows[tested], np.bincount(which, counts * eta) / np.bincount(which, counts)


def _bin(rows: Rows, predicted: Array, family: Family, level: float) -> list[float]:
    y, share = with_offset(rows, rows.y) if family.is_quadratic else rows.y, rows.w / rows.w.sum()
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
