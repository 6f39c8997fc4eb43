"""Is the estimate optimal on the user's own rows?

Both wings work from the same reduction of the rows, so a fault there would escape the mode check.
This is one gradient pass over the rows. It takes nothing from the reduction but a point to measure
from, so the means and sds are found afresh.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from bayesridge.comparison.fitting import Fitted
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.problem import with_offset
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.ground.arrays import EPS, Array
from bayesridge.linear.predictor import Line, line
from bayesridge.linear.rows import Rows, add_up


class RowScores(NamedTuple):
    """For each row, w·score and w·curvature. For least squares they are w·residual and w."""

    score: Array
    information: Array


def intercept_rounding(fitted: Fitted, estimate: Array) -> float:
    """Far from the origin the intercept is a difference of large numbers, and is only so exact."""
    return 8 * EPS * (abs(estimate[0]) + np.abs(estimate[1:]) @ np.abs(fitted.data.design.shift))


def centred_level(fitted: Fitted, estimate: Array) -> float:
    """η at the columns' means, less ``y_shift``.

    Where the intercept agrees with the solver's own level, that supplies the digits it has lost.
    """
    problem, design, solution = fitted.data.problem, fitted.data.design, fitted.solution
    level = estimate[0] - problem.y_shift + design.shift @ estimate[1:]
    phi = problem.free_y + (0 if solution.phi is None else solution.phi)
    own = line(design, phi, solution.theta).level
    return own if abs(own - level) <= intercept_rounding(fitted, estimate) else float(level)


def row_scores(family: Family | None, rows: Rows, eta: Array, y_shift: float) -> RowScores:
    """η is without the offset, and less ``y_shift``."""
    if family is None:
        return RowScores(rows.w * (rows.y - y_shift - eta), rows.w)
    eta = with_offset(rows, eta)
    return RowScores(rows.w * family.score(rows.y, eta), rows.w * family.curvature(rows.y, eta))


def distance_on_rows(
    fitted: Fitted, penalty: Penalty, estimate: Array, scores: RowScores | None = None
) -> tuple[float, float]:
    """How far any one slope (times its sd), and the intercept, are from their optimum.

    ``scores`` are for a model whose rows have more in their η than the columns.
    """
    data, lam, beta = fitted.data, fitted.solution.lam, estimate[1:]
    terms, design = data.terms, data.design
    fit = Line(design.shift, centred_level(fitted, estimate), beta)
    sums = partial(_sums, fitted.family, fit, data.problem.y_shift, scores)
    found = data.observations.rows.reduce(sums, add_up)
    weight, residual, totals, squares, pull, firmness, curvature = found
    if terms.fit_intercept:
        squares, pull = squares - totals**2 / weight, pull - totals * residual / weight
    sd = np.sqrt(np.maximum(squares, 0) / weight)

    held, shape = design.penalized, penalty.shape(design)
    per_theta = (terms.scales(sd) * terms.penalty_factor ** (1 / terms.degree))[held]
    theta = (beta - terms.prior_mean)[held] * per_theta
    gap = np.abs(pull)
    gap[held] = shape.gap(pull[held] / per_theta, theta, lam) * per_theta
    curvature[held] += lam * shape.square * per_theta**2

    varies = sd > 8 * EPS * np.abs(design.shift)
    distance = np.max(gap[varies] / curvature[varies] * sd[varies], initial=0)
    return float(distance), float(abs(residual / firmness)) if terms.fit_intercept else 0.0


def _sums(
    family: Family | None, fit: Line, y_shift: float, scores: RowScores | None, block: Rows
) -> tuple[Array, ...]:
    """Σw and Σwr; Σwx, Σwx² and Σwxr for each column x; then Σwh and Σwhx².

    r is a row's score and h its curvature: for least squares, the residual and 1.
    """
    parts: list[tuple[Array, ...]] = []
    for strip in block.strips():
        X, w = strip.X - fit.shift, strip.w
        if scores is None:
            weighted, firm = row_scores(family, strip, fit.level + X @ fit.slopes, y_shift)
        else:
            weighted, firm = (values[strip.start :][: len(strip)] for values in scores)
        totals, pull = w @ X, weighted @ X
        squares = w @ np.square(X, out=X)
        curvature = squares if family is None else firm @ X
        parts.append((w.sum(), weighted.sum(), totals, squares, pull, firm.sum(), curvature))
    return add_up(parts)
