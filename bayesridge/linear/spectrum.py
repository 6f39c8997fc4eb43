"""The singular value decomposition that every λ, σ and ridge interval reuses."""

from collections.abc import Callable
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
_MANY = 50  # points on a curve; fewer are hardly more than its directions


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
        weights = ((self.U / self.s) @ coordinates).T
        return self._by_strips(lambda strip: (weights @ strip).T, coordinates.shape[1:])

    def expand_curve(self, points: Array) -> Array:
        """V·points, for points along a smooth curve. To rounding, they span few directions."""
        scales = np.abs(points).max(axis=0, initial=0)
        if self.right is not None or len(scales) < _MANY or not scales.all():
            return self.expand(points)
        directions, sizes, mixes = np.linalg.svd(points / scales, full_matrices=False)
        kept = sizes > 4 * EPS * sizes[0]
        weights = ((self.U / self.s) @ (directions * sizes)[:, kept]).T
        mixes = mixes[kept] * scales
        return self._by_strips(lambda strip: (weights @ strip).T @ mixes, scales.shape)

    def _by_strips(self, product: Callable[[Array], Array], shape: tuple[int, ...]) -> Array:
        """A row for each column of A. BLAS is a third faster with that long side last."""
        out = np.empty((self.A.shape[1], *shape))
        parts = slices(len(out), _STRIP // 4)
        run(lambda part: np.copyto(out[part], product(self.A[:, part])), parts)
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
