"""K-fold cross-validation along λ."""

import numpy as np

from bayesridge.frequentist.solution import solve_path
from bayesridge.ground.arrays import Array, column_squares
from bayesridge.ground.parallel import run
from bayesridge.inputs.folds import Fold
from bayesridge.linear.targets import combinations


def cross_validate(folds: list[Fold], lams: Array, weight: float) -> tuple[Array, Array, list[str]]:
    """The mean squared error, its standard error and any warnings. Each fold keeps λ/Σw."""

    def errors(fold: Fold) -> tuple[Array, int, list[str]]:
        train, test = fold()
        design = train.design
        fits = solve_path(train, lams * design.weight / weight)
        # The test rows' reduction has their cross-products, so it gives their squared error.
        rows = test.shifted(np.r_[design.shift, train.y_shift])
        targets = combinations(design, rows[:, 0], rows[:, 1:-1])
        left = rows[:, -1] - targets.fixed - targets.free @ train.free_y
        residuals = left[:, None] - targets.loading @ fits.thetas
        return column_squares(residuals) / test.n, test.n, fits.warnings

    scores, sizes, warnings = zip(*run(errors, folds, "Cross-validating"), strict=True)
    mean = np.average(scores, axis=0, weights=sizes)
    spread = np.average((np.array(scores) - mean) ** 2, axis=0, weights=sizes)
    return mean, np.sqrt(spread / (len(folds) - 1)), max(warnings)
