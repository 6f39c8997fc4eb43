"""K-fold cross-validation along λ."""

from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.ground.arrays import Array, column_squares
from bayesridge.ground.parallel import run
from bayesridge.inputs.folds import Fold
from bayesridge.linear.targets import combinations


class Score(NamedTuple):
    """One fold's."""

    error: Array  # the mean over its test rows, at each λ
    size: int
    converged: bool


class Validation(NamedTuple):
    error: Array
    se: Array
    folds: int
    converged: bool
    notes: tuple[str, ...] = ()  # warnings about single folds


def cross_validate(
    penalty: Penalty, folds: list[Fold], lams: Array, weight: float, passes: float
) -> Validation:
    """The mean squared error. Each fold keeps λ/Σw, where ``weight`` is Σw of all the rows."""

    def score(fold: Fold) -> Score:
        train, test = fold()
        design = train.design
        fits = penalty.path(train, lams * design.weight / weight)
        # The test rows' reduction has their cross-products, so it gives their squared error.
        rows = test.shifted(np.r_[design.shift, train.y_shift])
        targets = combinations(design, rows[:, 0], rows[:, 1:-1])
        left = rows[:, -1] - targets.fixed - targets.free @ train.free_y
        residuals = left[:, None] - targets.loading @ fits.thetas
        return Score(column_squares(residuals) / test.n, test.n, fits.converged)

    return pooled(run(score, folds, "Cross-validating"), passes)


def pooled(scores: list[Score], passes: float) -> Validation:
    """``passes`` is how often each row is tested. Testing a row again adds no precision."""
    errors, sizes, converged = zip(*scores, strict=True)
    mean = np.average(errors, axis=0, weights=sizes)
    unit = np.where(mean > 0, mean, 1)  # the errors are squares, and theirs could overflow
    spread = np.average(((np.array(errors) - mean) / unit) ** 2, axis=0, weights=sizes)
    se = unit * np.sqrt(spread / max(len(scores) / passes - 1, 1))
    return Validation(mean, se, len(scores), all(converged))
