"""Is the estimate optimal on the user's own rows?

Both wings work from the same reduction of the rows, so a fault there would escape the mode check.
This is one gradient pass over the rows. It takes nothing from the reduction but a point to measure
from, so the means and sds are found afresh.
"""

from functools import partial

import numpy as np

from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.ground.arrays import EPS, Array
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.rows import Rows, add_up


def distance_on_rows(
    data: Dataset, penalty: Penalty, lam: float, estimate: Array
) -> tuple[float, float]:
    """How far any one slope (times its sd), and the intercept, are from their optimum."""
    terms, design, beta = data.terms, data.design, estimate[1:]
    sums = partial(_sums, design.shift, estimate[0] + design.shift @ beta, beta)
    weight, residual, totals, squares, pull = data.observations.rows.reduce(sums, add_up)
    if terms.fit_intercept:
        squares, pull = squares - totals**2 / weight, pull - totals * residual / weight
    sd = np.sqrt(np.maximum(squares, 0) / weight)

    held, shape = design.penalized, penalty.shape(design)
    per_theta = (terms.scales(sd) * terms.penalty_factor ** (1 / terms.degree))[held]
    theta = (beta - terms.prior_mean)[held] * per_theta
    gap, curvature = np.abs(pull), squares.copy()
    gap[held] = shape.gap(pull[held] / per_theta, theta, lam) * per_theta
    curvature[held] += lam * shape.square * per_theta**2

    varies = sd > 8 * EPS * np.abs(design.shift)
    distance = np.max(gap[varies] / curvature[varies] * sd[varies], initial=0)
    return float(distance), float(abs(residual / weight)) if terms.fit_intercept else 0.0


def _sums(origin: Array, level: float, beta: Array, block: Rows) -> tuple[Array, ...]:
    """Σw and Σwr, then Σwx, Σwx² and Σwxr for each column x, where r is the residual."""
    parts: list[tuple[Array, ...]] = []
    for strip in block.strips():
        X, w = strip.X - origin, strip.w
        weighted = w * (strip.y - level - X @ beta)
        totals, pull = w @ X, weighted @ X
        parts.append((w.sum(), weighted.sum(), totals, w @ np.square(X, out=X), pull))
    return add_up(parts)
