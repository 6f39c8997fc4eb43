"""The linear algebra of the compiled samplers. Small matrices do not repay a call to LAPACK."""

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import cell, inner, lapack, pointer, status
from bayesridge.ground.vector_kernel import (
    PLAIN,
    UPPER,
    add_first,
    copy,
    dot_first,
    mirror,
    products,
)

_HANDWRITTEN = 128  # above this order LAPACK factors faster
STRIP = 256  # columns of A that are scaled and multiplied while in cache
_DPOTRF, _DPOTRI, _DSYTRD = lapack("dpotrf", 5), lapack("dpotri", 5), lapack("dsytrd", 10)


@inner
def cholesky(L: Array) -> bool:
    """Factor the lower triangle in place, four rows at a time. False if it is not definite."""
    size = len(L)
    if size > _HANDWRITTEN:
        order, failed = cell(np.int32(size)), cell(np.int32(0))
        _DPOTRF(cell(np.uint8(UPPER)), order, pointer(L), order, failed)
        return status(failed) == 0
    for j in range(size):
        pivot = L[j, j] - dot_first(L[j], L[j], j)
        if not pivot > 1e-15 * L[j, j]:
            return False
        L[j, j] = np.sqrt(pivot)
        scale, row = 1 / L[j, j], L[j]
        for i in range(j + 1, size - 3, 4):
            a = b = c = d = 0.0
            for k in range(j):
                a += L[i, k] * row[k]
                b += L[i + 1, k] * row[k]
                c += L[i + 2, k] * row[k]
                d += L[i + 3, k] * row[k]
            L[i, j], L[i + 1, j] = (L[i, j] - a) * scale, (L[i + 1, j] - b) * scale
            L[i + 2, j], L[i + 3, j] = (L[i + 2, j] - c) * scale, (L[i + 3, j] - d) * scale
        for i in range(size - (size - j - 1) % 4, size):
            L[i, j] = (L[i, j] - dot_first(L[i], row, j)) * scale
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
    copy(inverse, L)
    order = cell(np.int32(len(L)))
    _DPOTRI(cell(np.uint8(UPPER)), order, pointer(inverse), order, cell(np.int32(0)))
    mirror(inverse)


@inner
def weighted_products(columns: Array, v: Array, strip: Array, out: Array) -> None:
    """The lower triangle of A·diag(v)·Aᵀ. ``strip`` is room for some rows of ``columns``."""
    filled = 0
    for j in range(len(v)):
        scale = np.sqrt(v[j])
        for i in range(len(out)):
            strip[filled, i] = scale * columns[j, i]
        filled += 1
        if filled == len(strip) or j == len(v) - 1:
            products(strip, PLAIN, filled, j >= filled, out)
            filled = 0


@inner
def tridiagonalize(K: Array, y: Array, bordered: Array, bands: Array) -> None:
    """Turn the axes until K is tridiagonal and y lies along the last of them.

    ``bands`` gets the diagonal, then the band beside it, which ends with ±‖y‖. Its other rows are
    scratch. ``bordered`` is one larger than K, and only K's lower triangle is read.
    """
    m = len(y)
    for i in range(m):
        copy(bordered[i], K[i])
    copy(bordered[m], y)
    bordered[m, m] = 0
    upper, order, room = cell(np.uint8(UPPER)), cell(np.int32(m + 1)), bands[3:].size
    _DSYTRD(
        upper,
        order,
        pointer(bordered),
        order,
        pointer(bands[0]),
        pointer(bands[1]),
        pointer(bands[2]),
        pointer(bands[3]),
        cell(np.int32(room)),
        cell(np.int32(0)),
    )


@inner
def log_normal(bands: Array, weight: float, shift: float) -> float:
    """log N(y; 0, weight·K + shift·I) up to a constant, from K's bands, in a time of order m."""
    m, pivot, total, product = bands.shape[1] - 1, 1.0, 0.0, 1.0
    for i in range(m):  # the pivots are in units of the shift
        beside = weight * bands[1, i - 1] / shift if i else 0.0
        pivot = weight * bands[0, i] / shift + 1 - beside * (beside / pivot)
        if not pivot > 0:
            return -np.inf
        product *= pivot
        if product > 1e100:
            total, product = total + np.log(product), 1.0
    squares = (bands[1, m - 1] / np.sqrt(shift)) ** 2 / pivot
    return -(total + np.log(product) + m * np.log(shift) + squares) / 2
