"""Is the estimate optimal on the user's own rows?

Both wings work from the same reduction of the rows, so a fault there would escape the mode check.
This is one gradient pass over the rows. It takes nothing from the reduction but a point to measure
from, so the means and sds are found afresh.
"""

from functools import partial

import numpy as np

from bayesridge.comparison.fitting import Fitted
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.problem import with_offset
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.ground.arrays import EPS, Array
from bayesridge.linear.rows import Rows, add_up


def distance_on_rows(fitted: Fitted, penalty: Penalty, estimate: Array) -> tuple[float, float]:
    """How far any one slope (times its sd), and the intercept, are from their optimum."""
    data, lam, beta = fitted.data, fitted.solution.lam, estimate[1:]
    terms, design = data.terms, data.design
    sums = partial(_sums, fitted.family, design.shift, estimate[0] + design.shift @ beta, beta)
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
    family: Family | None, origin: Array, level: float, beta: Array, block: Rows
) -> tuple[Array, ...]:
    """Σw and Σwr; Σwx, Σwx² and Σwxr for each column x; then Σwh and Σwhx².

    r is a row's score and h its curvature: for least squares, the residual and 1.
    """
    parts: list[tuple[Array, ...]] = []
    for strip in block.strips():
        X, w = strip.X - origin, strip.w
        if family is None:
            weighted, firm = w * (strip.y - level - X @ beta), w
        else:
            eta = with_offset(strip, level + X @ beta)
            weighted, firm = w * family.score(strip.y, eta), w * family.curvature(strip.y, eta)
        totals, pull = w @ X, weighted @ X
        squares = w @ np.square(X, out=X)
        curvature = squares if family is None else firm @ X
        parts.append((w.sum(), weighted.sum(), totals, squares, pull, firm.sum(), curvature))
    return add_up(parts)
