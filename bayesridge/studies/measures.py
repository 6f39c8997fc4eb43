"""The measures of prediction that suit each kind of response.

Each comes with every row's *influence*, its share of the measure's error, from which an interval
follows. Discrimination is judged by pairs of rows of one fold: across folds, a fold with more
events was predicted from rows with fewer, which would put pure noise below 0.5.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.cox import Cox
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows
from bayesridge.studies.concordance import pair_totals
from bayesridge.studies.fit_statistics import deviances, linked


class Tested(NamedTuple):
    """Rows with their predictions. A row of trials stands as its failures and its successes."""

    family: Family
    rows: Rows
    predicted: Array
    log_hazard: Array
    folds: Array


class Measure(NamedTuple):
    value: float
    influence: Array
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def limits(self, half: float) -> tuple[float, float]:
        """Symmetric on the scale that has no bounds: a logarithm's, or the log-odds'."""
        (low, high), value, sides = self.bounds, self.value, np.array([-half, half])
        if not low < value < high:
            return np.nan, np.nan
        if np.isfinite([low, high]).all():
            found = special.expit(special.logit(value) + sides / value / (1 - value))
        elif np.isfinite(bound := low if np.isfinite(low) else high):
            found = bound + (value - bound) * np.exp(np.clip(sides / (value - bound), -50, 50))
        else:
            found = value + sides
        return found[0], found[1]


def measures(tested: Tested, response: str) -> dict[str, Measure]:
    return {name: each for group in _MEASURES[response] for name, each in group(tested).items()}


def _mean(tested: Tested, value: float, losses: Array, high: float = np.inf) -> Measure:
    w = tested.rows.w
    return Measure(value, w / w.sum() * (losses - np.average(losses, weights=w)), (0, high))


def _errors(tested: Tested) -> dict[str, Measure]:
    from sklearn import metrics

    y, w, error = tested.rows.y, tested.rows.w, tested.rows.y - tested.predicted
    rmse, mae, r2 = (
        float(measure(y, tested.predicted, sample_weight=w))
        for measure in (
            metrics.root_mean_squared_error,
            metrics.mean_absolute_error,
            metrics.r2_score,
        )
    )
    spread = (y - np.average(y, weights=w)) ** 2
    explained = ((1 - r2) * spread - error**2) / np.average(spread, weights=w)
    return {
        "rmse": _mean(tested, rmse, error**2 / (2 * rmse or 1)),
        "mae": _mean(tested, mae, np.abs(error)),
        "r2": _mean(tested, r2, explained)._replace(bounds=(-np.inf, 1)),
    }


def _deviance(tested: Tested) -> dict[str, Measure]:
    each = deviances(tested.family, tested.rows.y, tested.predicted)
    return {"deviance": _mean(tested, float(np.average(each, weights=tested.rows.w)), each)}


def _probabilities(tested: Tested) -> dict[str, Measure]:
    """Brier's score of several classes adds up their squared errors, so it can reach 2."""
    from sklearn import metrics

    y, w, p = tested.rows.y, tested.rows.w, tested.predicted
    columns, classes = p.reshape(len(y), -1), np.arange(p.shape[1] if p.ndim > 1 else 2)
    hits = 1.0 * (y[:, None] == classes[-columns.shape[1] :])
    squares = metrics.mean_squared_error(hits, columns, sample_weight=w, multioutput="raw_values")
    log_loss = metrics.log_loss(y, p, sample_weight=w, labels=classes)
    return {
        "brier": _mean(tested, squares.sum(), ((hits - columns) ** 2).sum(axis=1)),
        "log_loss": _mean(tested, log_loss, deviances(tested.family, y, p) / 2),
    }


def _accuracy(tested: Tested) -> dict[str, Measure]:
    from sklearn.metrics import accuracy_score

    y, likeliest = tested.rows.y, tested.predicted.argmax(axis=1)
    value = accuracy_score(y, likeliest, sample_weight=tested.rows.w)
    return {"accuracy": _mean(tested, value, 1.0 * (y == likeliest), 1)}


def _concordance(tested: Tested) -> dict[str, Measure]:
    rows, score = tested.rows, tested.predicted
    if rows.times is not None:
        tested = tested._replace(folds=0 * tested.folds)  # a log hazard has no intercept to differ
        return {"concordance": _pairs(tested, rows.times, rows.y, tested.log_hazard)}
    score = score @ np.arange(score.shape[1]) if score.ndim > 1 else score
    return {"concordance": _ranking(tested, rows.y, score)}


def _auc(tested: Tested) -> dict[str, Measure]:
    """Of several classes, the mean of each one's against the rest."""
    columns = tested.predicted.reshape(len(tested.rows), -1).T
    classes = range(len(columns)) if len(columns) > 1 else [1]
    each = [
        _ranking(tested, 1.0 * (tested.rows.y == k), p)
        for k, p in zip(classes, columns, strict=True)
    ]
    values, influences, _ = zip(*each, strict=True)
    return {"auc": Measure(float(np.mean(values)), np.mean(influences, axis=0), (0, 1))}


def _ranking(tested: Tested, y: Array, score: Array) -> Measure:
    """A larger y is like an earlier event."""
    times = np.column_stack([np.full(len(y), -np.inf), -y, np.zeros(len(y))])
    return _pairs(tested, times, np.ones(len(y)), score)


def _pairs(tested: Tested, times: Array, event: Array, score: Array) -> Measure:
    """Across the folds only if none has a pair of its own, as when one row is left out."""
    for folds in (tested.folds, 0 * tested.folds):
        totals = np.zeros((2, len(event)))
        for own in pd.Series(event).groupby([folds, times[:, 2]]).indices.values():
            if len(own) > 1:
                totals[:, own] = pair_totals(
                    times[own, 0], times[own, 1], event[own], score[own], tested.rows.w[own]
                )
        agreeing, every = totals
        if every.sum() > 1e-9 * tested.rows.w.min() ** 2:
            value = float(np.clip(agreeing.sum() / every.sum(), 0, 1))
            return Measure(value, 2 * (agreeing - value * every) / every.sum(), (0, 1))
    return Measure(np.nan, np.zeros(len(event)))


def _calibration(tested: Tested) -> dict[str, Measure]:
    """y on the predicted η, on the link's scale. The intercept is with a slope of 1."""
    family, y, w = tested.family, tested.rows.y, tested.rows.w
    eta, ones = linked(family, tested.predicted), np.ones((len(y), 1))

    def equations(X: Array, offset: Array) -> Callable[[Array], tuple[Array, Array]]:
        def at(b: Array) -> tuple[Array, Array]:
            fit = offset + X @ b
            return X.T @ (X * (w * family.curvature(y, fit))[:, None]), X * (
                w * family.score(y, fit)
            )[:, None]

        return at

    unit, level = (
        y.std() if family.is_quadratic else 1.0,
        linked(family, np.average(y, weights=w) * ones[:, 0]),
    )
    slope = _slope(eta, unit, lambda x: equations(np.c_[unit * ones, x], level), 2)
    intercept, influence = _root(equations(unit * ones, eta), 1)
    return {
        "calibration_slope": slope,
        "calibration_intercept": Measure(unit * intercept, unit * influence),
    }


def _hazard_calibration(tested: Tested) -> dict[str, Measure]:
    """The slope of a Cox model on the predicted log hazard."""
    family = tested.family.on(rows := replace(tested.rows, X=tested.log_hazard[:, None]))
    assert isinstance(family, Cox) and rows.times is not None
    ones = np.ones((1, family.couplings))
    slope = _slope(
        tested.log_hazard, 1.0, lambda x: lambda b: family.varying(x * b, x[:, None], ones), 1
    )
    return {"calibration_slope": slope}


def _slope(
    eta: Array,
    unit: float,
    equations: Callable[[Array], Callable[[Array], tuple[Array, Array]]],
    size: int,
) -> Measure:
    """NaN if the predictions do not vary."""
    if (sd := eta.std()) <= 1e-12 * np.abs(eta).max():
        return Measure(np.nan, np.zeros(len(eta)))
    slope, influence = _root(equations(unit * (eta - eta.mean()) / sd), size)
    return Measure(slope * unit / sd, influence * unit / sd)


def _root(equations: Callable[[Array], tuple[Array, Array]], size: int) -> tuple[float, Array]:
    """The last unknown and its influence, by Newton's method; NaN under separation.

    ``equations`` gives the information and each row's scores.
    """
    b = np.zeros(size)
    for _ in range(60):
        information, scores = equations(b)
        influence = scores @ np.linalg.pinv(information)
        if (length := np.abs(step := influence.sum(axis=0)).max()) < 1e-9:
            return (b[-1] if np.linalg.det(information) > 1e-20 else np.nan), influence[:, -1]
        b += step / max(length, 1)
    return np.nan, influence[:, -1]


_MEASURES = {
    "numbers": (_errors, _concordance, _calibration),
    "labels": (_auc, _probabilities, _calibration),
    "counts": (_deviance, _errors, _concordance, _calibration),
    "amounts": (_deviance, _errors, _concordance, _calibration),
    "ordered": (_concordance, _accuracy, _probabilities),
    "classes": (_auc, _accuracy, _probabilities),
    "survival": (_concordance, _hazard_calibration),
}
