"""The rows in an orthonormal basis, where every sandwich is computed.

Z has a row for each observation and k orthonormal columns: first a basis of the free columns, then
one of A's (``linear/working.py`` has these symbols). Three things are written in it.

- An estimate that is linear in y is wᵀZᵀy plus a constant. w holds its k *weights*.
- A fit takes y to Z·D·diag(shares)·Dᵀ·Zᵀy, where D has orthonormal columns. Least squares has
  shares of 1, and ridge has d/(d + λ).
- The fit's residuals are e = [Z, leftover]·residual, with ``leftover`` those of least squares.

The rows are whitened by their weights, so all that follows is unweighted. A cluster enters only
through its cross-products, which a row with a count shares with its copies.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingProblem


@dataclass(frozen=True)
class RowBasis:
    """Small enough to send to each Dask partition."""

    shift: Array
    mapping: Array

    def __call__(self, rows: Rows) -> Array:
        """[Z, leftover] for these rows."""
        return rows.whitened(self.shift) @ self.mapping


def row_basis(problem: WorkingProblem) -> RowBasis:
    design, q = problem.design, len(problem.design.R)
    spectrum = design.balanced
    free = np.r_[np.zeros(int(design.terms.fit_intercept), int), 1 + design.free]
    mapping = np.zeros((len(design.sd) + 2, q + spectrum.rank + 1))
    if q:
        mapping[free, :q] = solve_triangular(design.R, np.eye(q))
    thetas = spectrum.V / spectrum.s / design.lengths[:, None]  # A·thetas is A's basis
    mapping[:, q:-1] = -mapping[:, :q] @ (design.C @ thetas)
    mapping[1 + design.penalized, q:-1] = design.unit[:, None] * thetas
    mapping[:, -1] = -mapping[:, :-1] @ np.r_[problem.free_y, problem.y @ spectrum.U]
    mapping[1 + design.penalized, -1] -= design.terms.prior_mean[design.penalized]
    mapping[-1, -1] = 1
    return RowBasis(np.r_[design.shift, problem.y_shift], mapping)


@dataclass(frozen=True)
class LinearFit:
    """The fit whose residuals stand in for the noise."""

    directions: Array  # D
    shares: Array
    residual: Array

    @property
    def df(self) -> float:
        """The sum of the leverages."""
        return float(self.shares.sum())

    @property
    def root(self) -> Array:
        """The hat matrix is LLᵀ, with L = Z·root."""
        return self.directions * np.sqrt(self.shares)


def linear_fit(problem: WorkingProblem, theta: Array, basis: Array, shares: Array) -> LinearFit:
    """The fit θ, which follows these ``shares`` of y along orthonormal columns in A's span."""
    design, q = problem.design, len(problem.design.R)
    U = design.balanced.U
    return LinearFit(
        directions=block_diag(np.eye(q), U.T @ basis),
        shares=np.r_[np.ones(q), shares],
        residual=np.r_[np.zeros(q), (problem.y - design.A @ theta) @ U, 1],
    )
