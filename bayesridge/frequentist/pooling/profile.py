"""A family's log marginal likelihood along one slope, with the intercept refitted."""

from dataclasses import replace

import numpy as np
import scipy

from bayesridge.frequentist.families.problem import with_offset
from bayesridge.frequentist.pooling.estimate import Mixed
from bayesridge.frequentist.pooling.marginal import Marginal
from bayesridge.frequentist.pooling.problem import Joint
from bayesridge.frequentist.pooling.scoring import maximize
from bayesridge.ground.arrays import Array
from bayesridge.linear.absorbed import Absorbed

_KNOTS = 25


def slope_profile(mixed: Mixed, fit: Joint, j: int, moves: Array) -> Array:
    """At these rising changes in slope j. It is interpolated between exact values and slopes."""
    problem, columns = mixed.problem, mixed.columns(mixed.problem.rows.X)
    fixed, x = columns @ fit.coefficients, columns[:, 1 + j]
    ones = columns[:, : int(problem.reference.design.terms.fit_intercept)]

    def lift(absorbed: Absorbed) -> Array:
        return np.linalg.lstsq(absorbed.matrix[:, :-1], absorbed.matrix[:, -1])[0]

    def at(move: float) -> tuple[float, float]:
        rows = replace(problem.rows, offset=with_offset(problem.rows, fixed + move * x))
        moved = replace(problem, rows=rows)
        best = maximize(moved, ones, mixed.ratios, lift, lambda _: 0.0, tolerance=1e-6)
        found = Marginal(moved, mixed.ratios, ones @ best.coefficients, best.z)
        return -found.deviance / 2, float(found.scores() @ x)

    knots = np.unique(np.r_[moves[np.linspace(0, len(moves) - 1, _KNOTS).astype(int)], 0])
    values, slopes = np.array([at(move) for move in knots]).T
    return scipy.interpolate.CubicHermiteSpline(knots, values, slopes)(moves)
