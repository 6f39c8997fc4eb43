"""The log-likelihood of one slope, with the other slopes held and the intercept refitted.

A *move* is a change in the slope of x, the centred column, and a *lift* is a change in the fit at
the columns' means. Least squares needs no lift. Other families do: without one, a column that
separates the classes would seem to have a likelihood with a peak.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesridge.comparison.analysis import Analysis
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.problem import with_offset
from bayesridge.ground.arrays import Array, slices
from bayesridge.linear.predictor import Line
from bayesridge.linear.rows import Rows, RowSource, add_up

OfRow = Callable[[Array, Array], Array]  # a function of y and η

_EVERY = 6  # the lift is solved at every sixth move; an error in it costs only its square
_STEPS = 100


def slope_likelihood(analysis: Analysis, j: int) -> tuple[Callable[[Array], Array], float, float]:
    """The log-likelihood of rising moves of slope j, Newton's step to its peak, and its width."""
    rows, family, fit = analysis.fitted.conditional.rows, analysis.family, analysis.fitted.line
    if analysis.data.observations.classes:
        raise ValueError(
            "plot_update refits one intercept, and a model of classes has several. Use "
            "plot_posterior() and sensitivity()."
        )
    if family.is_quadratic:
        product, squares = rows.reduce(partial(_products, fit, j), add_up)
        step, se = float(product / squares), float(analysis.sigma / np.sqrt(squares))
        return lambda moves: -(((moves - step) / se) ** 2) / 2, step, se

    moved = _Moved(fit, j, family, analysis.data.terms.fit_intercept)
    score, total, cross, information = rows.reduce(moved.at_estimate, add_up)
    information -= cross**2 / total if moved.has_intercept else 0
    return partial(moved.log_likelihood, rows), float(score / information), float(information**-0.5)


def _products(fit: Line, j: int, rows: Rows) -> tuple[Array, ...]:
    """Σ w·x·residual and Σ w·x²."""
    x = rows.X[:, j] - fit.shift[j]
    return rows.w * x @ (rows.y - with_offset(rows, fit.at(rows.X))), rows.w * x @ x


@dataclass(frozen=True)
class _Moved:
    fit: Line
    j: int
    family: Family
    has_intercept: bool

    def log_likelihood(self, rows: RowSource, moves: Array) -> Array:
        lifts = np.zeros(len(moves))
        if self.has_intercept:
            knots = np.unique(np.r_[moves[::_EVERY], moves[-1], 0])
            lifts = np.interp(moves, knots, self._lifts(rows, knots))
        return -rows.reduce(partial(self._totals, [self.family.loss], moves, lifts), add_up)[0]

    def at_estimate(self, rows: Rows) -> tuple[Array, ...]:
        """Σ w·score·x, and Σ w·curvature times 1, x and x²."""
        x, eta = self._x(rows), with_offset(rows, self.fit.at(rows.X))
        bend = rows.w * self.family.curvature(rows.y, eta)
        return rows.w * self.family.score(rows.y, eta) @ x, bend.sum(), bend @ x, bend @ x**2

    def _lifts(self, rows: RowSource, moves: Array) -> Array:
        """Where the scores sum to 0: Newton's method, with bisection where that is slow."""
        reach: float = rows.reduce(lambda block: np.abs(self._x(block)).max(initial=0), max)
        low, high = -reach * np.abs(moves), reach * np.abs(moves)
        lifts, last = np.zeros(len(moves)), high - low
        todo, functions = np.flatnonzero(moves), [self.family.score, self.family.curvature]
        for _ in range(_STEPS):
            at = lifts[todo]
            score, bend = rows.reduce(partial(self._totals, functions, moves[todo], at), add_up)
            low[todo[score > 0]], high[todo[score < 0]] = at[score > 0], at[score < 0]
            step = score / np.maximum(bend, 1e-100)
            middle = (low[todo] + high[todo]) / 2
            is_good = (low[todo] <= at + step) & (at + step <= high[todo])
            step = np.where(is_good & (np.abs(step) < last[todo] / 2), step, middle - at)
            lifts[todo], last[todo] = at + step, np.abs(step)
            if not len(todo := todo[np.abs(step) > 1e-6]):
                break
        return lifts

    def _x(self, rows: Rows) -> Array:
        return rows.X[:, self.j] - self.fit.shift[self.j]

    def _totals(
        self, functions: Sequence[OfRow], moves: Array, lifts: Array, rows: Rows
    ) -> tuple[Array, ...]:
        """Σ w·function(y, η) for each function, at each move with its lift."""
        x, eta = self._x(rows), with_offset(rows, self.fit.at(rows.X))
        sums = np.empty((len(functions), len(moves)))
        for part in slices(len(moves), 1e5 / len(rows)):
            etas = eta + lifts[part, None] + moves[part, None] * x
            sums[:, part] = [function(rows.y, etas) @ rows.w for function in functions]
        return tuple(sums)
