"""What refits can share: the cross-products, swept on the estimate's active columns.

The objective is ½‖y − Aθ‖² + Σ boundⱼ·|θⱼ| + ½·Σ ridgeⱼ·θⱼ². Let G = AᵀA + diag(ridge), and call
g = Aᵀy − Gθ the pulls. Given its sign, a column has one *known* number and one *unknown*:

    active:    gⱼ = boundⱼ·sign is known, and θⱼ is unknown;
    inactive:  θⱼ = 0 is known, and gⱼ is unknown.

Sweeping G on the active columns (Goodnight 1979) gives the matrix M for which
unknowns = base − M·knowns, where ``base`` is linear in y.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.frequentist.solution import Solution
from bayesridge.ground.arrays import EPS, GRAM_CONDITION, Array, row_squares
from bayesridge.linear.working import WorkingDesign

_ROUNDING = EPS * GRAM_CONDITION / 10  # of a pull, as a share of y's length


class Tableau(NamedTuple):
    M: Array
    to_base: Array  # base = y·to_base


@dataclass(frozen=True)
class Scaled:
    """The objective and the estimate where G has a unit diagonal, so that units cost no digits."""

    A: Array
    bound: Array
    ridge: Array
    theta: Array
    lengths: Array  # θ is this many times the design's own

    def among(self, some: Array) -> "Scaled":
        """With only these columns."""
        rest = (values[some] for values in (self.bound, self.ridge, self.theta, self.lengths))
        return Scaled(self.A[:, some], *rest)

    def gram(self) -> Array:
        return self.A.T @ self.A + np.diag(self.ridge)

    def has_condition(self, most: float) -> bool:
        """Whether G's condition number on the active columns is at most this."""
        d = np.linalg.eigvalsh(self.among(self.theta != 0).gram())
        return bool(d[0] >= d[-1] / most)

    def swept(self, gram: Array) -> Tableau:
        A, on, off = self.A, np.flatnonzero(self.theta), np.flatnonzero(self.theta == 0)
        # Through the factor, since products with the inverse itself lose digits to its condition.
        root = np.linalg.inv(np.linalg.cholesky(gram[np.ix_(on, on)]))
        inverse, shares, basis = root.T @ root, root @ gram[np.ix_(on, off)], A[:, on] @ root.T
        slopes = root.T @ shares  # of the inactive columns on the active ones
        M, to_base = np.empty_like(gram), np.empty(A.shape)
        M[np.ix_(on, on)], M[np.ix_(on, off)], M[np.ix_(off, on)] = inverse, slopes, -slopes.T
        M[np.ix_(off, off)] = gram[np.ix_(off, off)] - shares.T @ shares
        to_base[:, on], to_base[:, off] = basis @ root, A[:, off] - basis @ shares
        return Tableau(M, to_base)

    def is_optimal(self, ys: Array, thetas: Array, pulls: Array) -> Array:
        """Of each row. The pulls must not come from M, which dependent columns spoil."""
        gaps = np.abs(pulls - self.bound * np.sign(thetas)) - self.bound * (thetas == 0)
        return gaps.max(axis=1) <= _ROUNDING * np.sqrt(row_squares(ys))


def scaled(design: WorkingDesign, shape: Shape, solution: Solution) -> Scaled:
    ridge = solution.lam * shape.square
    lengths = np.sqrt(design.lengths**2 + ridge)
    bound, theta = solution.lam * shape.absolute / lengths, solution.theta * lengths
    return Scaled(design.A / lengths, bound, ridge / lengths**2, theta, lengths)
