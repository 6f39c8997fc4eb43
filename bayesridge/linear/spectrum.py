"""The singular value decomposition that every λ, σ and ridge interval reuses."""

from dataclasses import dataclass
from functools import partial, reduce
from operator import iadd
from typing import NamedTuple

import numpy as np

from bayesridge.ground.arrays import (
    EPS,
    GRAM_CONDITION,
    Array,
    column_squares,
    even_slices,
    factoring,
    slices,
)
from bayesridge.ground.factors import jacobi_svd
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import phase, run

_GRADED = 1e3  # a wider spread of column lengths costs the usual SVD its small values
LARGE = 200  # columns; with fewer, an SVD takes too little time to matter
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
    if not norms.any():
        return Spectrum(A, np.zeros((m, 0)), np.zeros(0), np.zeros((p, 0)))
    if p > 2 * m or LARGE < p <= m:
        operations = 2 * factoring(m, p) + 16 * min(m, p) ** 3
        if spectrum := phase(
            "Factoring the cross-products", partial(_from_products, A), operations
        ):
            return spectrum
    if norms.max() > _GRADED * norms[norms > 0].min():
        found = phase(
            "Factoring uneven columns",
            partial(jacobi_svd, A if m >= p else A.T),
            120 * factoring(m, p),
        )
        U, s, V = found if m >= p else found[::-1]
        # Each value is judged against the rounding error of its own direction.
        noise = np.sqrt(column_squares(V * norms[:, None]))
    else:
        U, s, Vt = phase(
            "Factoring the columns",
            partial(np.linalg.svd, A, full_matrices=False),
            30 * factoring(m, p),
        )
        V, noise = Vt.T, s[0]
    seen = s > tolerance * noise
    return Spectrum(A, U[:, seen], s[seen], V[:, seen])


def _from_products(A: Array) -> Spectrum | None:
    """Several times faster than an SVD. None if it would be rough."""
    is_wide = A.shape[1] > len(A)
    long = A.T if is_wide else A
    parts = even_slices(len(long), 2 * _STRIP)
    d, vectors = np.linalg.eigh(reduce(iadd, run(lambda part: long[part].T @ long[part], parts)))
    if not d[0] > d[-1] / GRAM_CONDITION:
        return None
    s, vectors = np.sqrt(d[::-1]), np.ascontiguousarray(vectors[:, ::-1])
    return Spectrum(A, vectors, s, None) if is_wide else Spectrum(A, A @ vectors / s, s, vectors)
