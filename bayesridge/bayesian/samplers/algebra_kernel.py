"""The linear algebra of the compiled samplers. Each function writes to an array that it is given.

L is a lower triangle. Numba has no triangular solver, so ``forward`` and ``backward`` are loops.
"""

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner
from bayesridge.ground.vector_kernel import add_first, dot_first

_STRIP = 96  # rows that are scaled and multiplied while they are in the processor's cache


@inner
def cholesky(L: Array) -> bool:
    """Factor the lower triangle in place. False if, to rounding, it is not positive definite."""
    try:
        root = np.linalg.cholesky(L)
    except Exception:  # Numba can catch no narrower class
        return False
    for i in range(len(L)):
        if not root[i, i] * root[i, i] > 1e-15 * L[i, i]:
            return False
        for j in range(i + 1):
            L[i, j] = root[i, j]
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
