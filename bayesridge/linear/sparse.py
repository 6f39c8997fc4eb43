"""The working problem of ``working.py`` for a sparse X, which centring would fill.

The free columns are projected out, not rotated out, so A keeps all n rows:

    A = S − QK,    K = QᵀS.

S holds the weighted and scaled penalized columns and is as sparse as X. Q is an orthonormal basis
of the free columns, and with an intercept it does the centring.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from bayesridge.ground.arrays import DEPENDENT, Array, column_squares
from bayesridge.ground.lazy import lazy


class Projected(LinearOperator):
    """A, by its products."""

    def __init__(self, S: Any, Q: Array) -> None:
        super().__init__(float, S.shape)
        self.S, self.Q, self.K = S, Q, (S.T @ Q).T

    @classmethod
    def of(cls, A: Any) -> "Projected":
        """A dense A has nothing left to project out."""
        return A if isinstance(A, cls) else cls(sparse.csc_array(A), np.empty((len(A), 0)))

    def _matmat(self, theta: Array) -> Array:
        return self.S @ theta - self.Q @ (self.K @ theta)

    def _rmatmat(self, values: Array) -> Array:
        return self.S.T @ values - self.K.T @ (self.Q.T @ values)

    _matvec, _rmatvec = _matmat, _rmatmat

    def __getitem__(self, which: tuple[slice, Array]) -> "Projected":
        return Projected(self.S[which], self.Q)

    def __len__(self) -> int:
        return int(self.shape[0])

    @lazy
    def squares(self) -> Array:
        """Of each column. What is left of one that the free columns explain is rounding error."""
        whole = column_totals(self.S, self.S.data**2)
        rest = whole - column_squares(self.K)
        return np.where(rest > DEPENDENT * whole, rest, 0)

    @lazy
    def compiled(self) -> tuple[Array, ...]:
        """For the kernels: S's starts, rows and values; Kᵀ; and the squares."""
        S, by_column = self.S, np.ascontiguousarray(self.K.T)
        return (
            S.indptr.astype(np.uint64),
            S.indices.astype(np.uint32),
            S.data,
            by_column,
            self.squares,
        )

    def solve(self, diagonal: Array, right: Array, rtol: float) -> Array:
        """(AᵀA + diag(diagonal))⁻¹·right, by conjugate gradients."""
        shape, scale = (len(right), len(right)), 1 / (self.squares + diagonal)
        H = LinearOperator(
            shape, lambda x: self._rmatmat(self._matmat(x)) + diagonal * x, dtype=float
        )
        return cg(H, right, rtol=rtol, maxiter=2000, M=sparse.diags_array(scale))[0]


@dataclass(frozen=True)
class Projector:
    """It stands in for a ``Rotation``."""

    Q: Array

    def forward(self, matrix: Array) -> Array:
        along = self.Q.T @ matrix
        return np.vstack([along, matrix - self.Q @ along])


def column_totals(matrix: Any, entries: Array) -> Array:
    """Of a number for each of a CSC matrix's stored entries."""
    return np.add.reduceat(np.r_[entries, 0], matrix.indptr[:-1]) * (np.diff(matrix.indptr) > 0)


def partly_centred(X: Any, shift: Array) -> tuple[Any, Array]:
    """X by columns, with those that have no zeros centred; and the shift that the others await."""
    X = sparse.csc_array(X, copy=True)
    is_full = (counts := np.diff(X.indptr)) == X.shape[0]
    X.data -= (shift * is_full).repeat(counts)
    return X, shift * ~is_full


def projected(
    scaled: Any, shift: Array, roots: Array, free: Array
) -> tuple[Projected, Array, Array, Projector]:
    """A, C, R and Q, for the columns ``scaled`` − ``shift`` and the weighted ``free`` ones."""
    Q, R = np.linalg.qr(free)
    Q, R = Q * np.sign(np.diag(R)), R * np.sign(np.diag(R))[:, None]
    S = sparse.csc_array(
        (scaled.data * roots[scaled.indices], scaled.indices, scaled.indptr), scaled.shape
    )
    A = Projected(S, Q)
    return A, A.K - np.outer(roots @ Q, shift), R, Projector(Q)
