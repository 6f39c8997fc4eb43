"""The linear algebra of the compiled samplers. Each function writes to an array that it is given.

L is a lower triangle. Numba has no triangular solver, so ``forward`` and ``backward`` are loops.
"""

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner
from bayesridge.ground.vector_kernel import add_first, copy, dot_first

_SMALL = 100  # above this order LAPACK factors faster
_STRIP = 96  # rows that are scaled and multiplied while they are in the processor's cache


@inner
def cholesky(L: Array) -> bool:
    """Factor the lower triangle in place. False if, to rounding, it is not positive definite.

    A small matrix does not repay the call to LAPACK, which takes 1.6 to 2.6 times as long as the
    loop at orders from 64 down to 10. Factoring is most of a draw on the diabetes benchmarks.
    """
    if len(L) > _SMALL:
        try:
            copy(L, np.linalg.cholesky(L))
        except Exception:  # Numba can catch no narrower class
            return False
        return True
    for j in range(len(L)):
        row = L[j]
        pivot = row[j] - dot_first(row, row, j)
        if not pivot > 1e-15 * row[j]:
            return False
        row[j] = np.sqrt(pivot)
        inverse = 1 / row[j]
        for i in range(j + 1, len(L)):
            L[i, j] = (L[i, j] - dot_first(L[i], row, j)) * inverse
    return True


@inner
def forward(L: Array, x: Array) -> None:
    """Replace x by L⁻¹x."""
    for i in range(len(x)):
        x[i] = (x[i] - dot_first(L[i], x, i)) / L[i, i]


@inner
def backward(L: Array, x: Array) -> None:
    """Replace x by L⁻ᵀx."""
    for i in range(len(x) - 1, -1, -1):
        x[i] /= L[i, i]
        add_first(x, -x[i], L[i], i)


@inner
def invert(L: Array, inverse: Array) -> None:
    """Write (LLᵀ)⁻¹."""
    for i in range(len(L)):
        for j in range(len(L)):
            inverse[i, j] = i == j
        forward(L, inverse[i])
        backward(L, inverse[i])


@inner
def weighted_products(rows: Array, weights: Array, out: Array) -> None:
    """Write rowsᵀ·diag(weights)·rows."""
    size = len(out)
    weighted, part = np.empty((_STRIP, size)), np.empty((size, size))
    for start in range(0, len(rows), _STRIP):
        strip = rows[start : start + _STRIP]
        for i in range(len(strip)):
            for j in range(size):
                weighted[i, j] = weights[start + i] * strip[i, j]
        np.dot(weighted[: len(strip)].T, strip, part if start else out)
        for i in range(size if start else 0):
            for j in range(size):
                out[i, j] += part[i, j]


@inner
def _norm(x: Array) -> float:
    """In units of the largest entry, whose own square might overflow or vanish."""
    largest, total = 1e-300, 0.0
    for i in range(len(x)):
        largest = max(largest, abs(x[i]))
    for i in range(len(x)):
        total += (x[i] / largest) ** 2
    return largest * np.sqrt(total)


@inner
def tridiagonalize(K: Array, y: Array, work: Array, w: Array, bands: Array) -> None:
    """Turn the axes by Householder's reflections, until K is tridiagonal and y is along the last.

    ``bands`` gets the diagonal, then the band beside it, which ends with ‖y‖. ``work`` and ``w``
    are scratch. Eigenvalues would serve as well, but take six times as long.
    """
    copy(work, K)
    u = np.empty(len(y))
    for k in range(len(y), 0, -1):
        copy(u, y if k == len(y) else work[k])
        norm = bands[1, k - 1] = _norm(u[:k])
        if norm > 0:
            for i in range(k):
                u[i] /= norm
            u[k - 1] += 1.0 if u[k - 1] > 0 else -1.0
            h = abs(u[k - 1])  # the reflection is I − uuᵀ/h
            for i in range(k):
                w[i] = dot_first(work[i], u, k) / h
            add_first(w, -dot_first(u, w, k) / (2 * h), u, k)
            for i in range(k):
                u_i, w_i = u[i], w[i]
                for j in range(k):
                    work[i, j] -= u_i * w[j] + w_i * u[j]
        bands[0, k - 1] = work[k - 1, k - 1]


@inner
def log_normal(bands: Array, weight: float, shift: float) -> float:
    """log N(y; 0, weight·K + shift·I) up to a constant, from K's bands, in a time of order m."""
    m, pivot, total = bands.shape[1], 1.0, 0.0
    for i in range(m):  # the pivots are in units of the shift
        beside = weight * bands[1, i - 1] / shift if i else 0.0
        pivot = weight * bands[0, i] / shift + 1 - beside * (beside / pivot)
        if not pivot > 0:
            return -np.inf
        total += np.log(pivot)
    squares = (bands[1, m - 1] / np.sqrt(shift)) ** 2 / pivot
    return -(total + m * np.log(shift) + squares) / 2
