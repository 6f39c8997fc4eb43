"""Least squares on a sparse design that is one large factor and few other columns.

The factor's levels share no row, so their block of the cross-products is diagonal. Taking it out
leaves a small dense system, in the symbols of ``linear/sparse.py``.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayesridge.frequentist.intervals.base import ConfidenceIntervals, NoConfidence
from bayesridge.frequentist.intervals.joint import JointTest
from bayesridge.frequentist.intervals.least_squares import LeastSquares, LeastSquaresFit
from bayesridge.ground.arrays import Array, row_squares
from bayesridge.ground.lazy import lazy
from bayesridge.linear.sparse import Projected, column_totals
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import NEEDS_DENSE, WorkingProblem

_MOST_OTHERS = 1000


class _System(NamedTuple):
    roots: Array  # the lengths of the levels' columns
    means: Array  # (level, other): each other column's fit by the levels
    inverse: Array  # times its transpose, the pseudo-inverse of what the levels leave of the others
    null: Array  # the directions that the data do not identify


@dataclass(frozen=True)
class Absorbing(LeastSquares):
    is_level: Array

    @lazy
    def _columns(self) -> tuple[sparse.csc_array, sparse.csc_array]:
        """The levels, and the others with the free ones first."""
        A = Projected.of(self.problem.design.A)
        return A.S[:, self.is_level], sparse.hstack([A.Q, A.S[:, ~self.is_level]], format="csc")

    @lazy
    def _system(self) -> _System:
        levels, others = self._columns
        squares, gram = column_totals(levels, levels.data**2), (others.T @ others).toarray()
        cross, lengths = (levels.T @ others).toarray(), np.sqrt(np.diag(gram))
        means = cross / squares[:, None]
        values, vectors = np.linalg.eigh((gram - cross.T @ means) / np.outer(lengths, lengths))
        seen, vectors = values > 1e-10, vectors / lengths[:, None]
        return _System(
            np.sqrt(squares), means, vectors[:, seen] / np.sqrt(values[seen]), vectors[:, ~seen]
        )

    @lazy
    def _fit(self) -> LeastSquaresFit:
        (levels, others), (roots, means, inverse, _), y = (
            self._columns,
            self._system,
            self.problem.y,
        )
        rest = inverse @ ((y @ others - (totals := y @ levels) @ means) @ inverse)
        theta = np.empty(len(self.is_level))
        theta[self.is_level], theta[~self.is_level] = (
            totals / roots**2 - means @ rest,
            rest[len(self.problem.free_y) :],
        )
        return LeastSquaresFit(theta, float(np.square(y - self.problem.design.A @ theta).sum()))

    @property
    def dof(self) -> float:
        roots, _, inverse, _ = self._system
        return np.inf if self.known_sigma else self.problem.design.n - len(roots) - inverse.shape[1]

    def variance(self, targets: Targets) -> Array:
        (roots, means, inverse, null), loading = self._system, sparse.csc_array(targets.loading)
        on_levels, others = loading[:, self.is_level], loading[:, ~self.is_level].toarray()
        rest = np.pad(others, ((0, 0), (len(self.problem.free_y), 0))) - on_levels @ means
        own = on_levels**2 @ roots**-2
        variance = own + row_squares(rest @ inverse) + targets.free_variance
        return np.where(row_squares(rest @ null) > 1e-10 * variance, np.nan, variance)

    def test(self, columns: Array) -> JointTest:
        raise ValueError(f"A joint test {NEEDS_DENSE}")


def sparse_least_squares(problem: WorkingProblem, sigma: float | None) -> ConfidenceIntervals:
    design = problem.design
    largest = max(design.terms.layout.factors, key=len, default=[])
    is_level = np.isin(design.penalized, largest)
    if (~is_level).sum() <= _MOST_OTHERS and (found := Absorbing(problem, sigma, is_level)).dof > 0:
        return found
    return NoConfidence(
        'this sparse design is too large to factor. confidence="debiased" makes it dense, if '
        "memory allows, and confidence=None skips them"
    )
