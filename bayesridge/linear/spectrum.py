"""The singular value decomposition that every λ, σ and ridge interval reuses."""

from dataclasses import dataclass
from functools import partial, reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from bayesridge.ground.arrays import EPS, GRAM_CONDITION, Array, column_squares, even_slices, slices
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import phase, run

_GRADED = 1e3  # a wider spread of column lengths costs the usual SVD its small values
_LABEL = "Factoring"
_STRIP = 2048  # columns


class Projection(NamedTuple):
    """A response, split into the part that the columns can fit and the part that they cannot."""

    inside: Array  # Uᵀy
    outside: float  # the squared length of the rest


@dataclass(frozen=True)
class Spectrum:
    """A = U·diag(s)·Vᵀ, without the directions that A does not see.

    U and V have orthonormal columns, and the singular values s fall from first to last.
    A is the matrix of ``working.py``, with m rows and p columns.
    """

    A: Array
    U: Array
    s: Array
    right: Array | None  # V, unless it is cheaper to apply it as AᵀU/s

    @property
    def rank(self) -> int:
        return len(self.s)

    @lazy
    def d(self) -> Array:
        """The eigenvalues of AᵀA."""
        return self.s**2

    @lazy
    def V(self) -> Array:
        return self.expand(np.eye(self.rank)) if self.right is None else self.right

    def expand(self, coordinates: Array) -> Array:
        """V·coordinates."""
        if self.right is not None:
            return self.right @ coordinates
        weights = (self.U / self.s) @ coordinates
        out = np.empty((self.A.shape[1], *weights.shape[1:]))
        # BLAS is a third faster with the long side of A last.
        parts = slices(len(out), _STRIP // 4)
        run(lambda part: np.copyto(out[part], (weights.T @ self.A[:, part]).T), parts)
        return out

    def split(self, y: Array) -> Projection:
        """y inside and outside the span of A's columns."""
        inside = self.U.T @ y
        outside = y - self.U @ inside
        return Projection(inside, float(outside @ outside) if self.rank < len(y) else 0.0)


def decompose(A: Array, norms: Array, tolerance: float = 64 * EPS) -> Spectrum:
    """The spectrum of A, whose columns have these ``norms``."""
    m, p = A.shape
    large = min(m, p) * A.size > 1e8
    if not norms.any():
        return Spectrum(A, np.zeros((m, 0)), np.zeros(0), np.zeros((p, 0)))
    if p > 2 * m:
        parts = even_slices(p, 2 * _STRIP)
        gram = reduce(iadd, run(lambda part: A[:, part] @ A[:, part].T, parts))
        d, U = phase(_LABEL, partial(np.linalg.eigh, gram), large)
        if d[0] > d[-1] / GRAM_CONDITION:
            return Spectrum(A, np.ascontiguousarray(U[:, ::-1]), np.sqrt(d[::-1]), None)
    if norms.max() > _GRADED * norms[norms > 0].min():
        U, s, V = _jacobi(A) if m >= p else _jacobi(A.T)[::-1]
        # Each value is judged against the rounding error of its own direction.
        noise = np.sqrt(column_squares(V * norms[:, None]))
    else:
        U, s, Vt = phase(_LABEL, partial(np.linalg.svd, A, full_matrices=False), large)
        V, noise = Vt.T, s[0]
    seen = s > tolerance * noise
    return Spectrum(A, U[:, seen], s[seen], V[:, seen])


def _jacobi(A: Array) -> tuple[Array, Array, Array]:
    """LAPACK's Jacobi SVD, which is accurate whatever the scales of rows and columns."""
    s, U, V, work, _, failed = lapack.dgejsv(A, joba=2, jobp=0)
    if failed:
        raise np.linalg.LinAlgError("The SVD did not converge. Pass standardize=True.")
    return U, s * (work[0] / work[1]), V
