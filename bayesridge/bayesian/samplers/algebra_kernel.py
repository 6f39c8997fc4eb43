"""The linear algebra of the compiled samplers. Small matrices do not repay a call to LAPACK."""

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import cell, inner, lapack, lean_kernel, routine, status

_HANDWRITTEN = 128  # above this order LAPACK factors faster
_STRIP = 256  # columns of A that are scaled and multiplied while in cache
_UPPER, _PLAIN = ord("U"), ord("N")  # Fortran's upper triangle is our lower one
_DPOTRF, _DSYRK = lapack("dpotrf", 5), lapack("dsyrk", 10, "blas")
_DSYTRD = lapack("dsytrd", 10)


@inner
def dot(a: Array, b: Array, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


@lean_kernel
def cholesky(L: Array) -> bool:
    """Factor the lower triangle in place, four rows at a time. False if it is not definite."""
    size = len(L)
    if size > _HANDWRITTEN:
        order, failed = cell(np.int32(size)), cell(np.int32(0))
        _DPOTRF(cell(np.uint8(_UPPER)), order, L.ctypes, order, failed)
        return status(failed) == 0
    for j in range(size):
        pivot = L[j, j] - dot(L[j], L[j], j)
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
            L[i, j] = (L[i, j] - dot(L[i], row, j)) * scale
    return True


@inner
def forward(L: Array, x: Array) -> None:
    """Replace x by L⁻¹x."""
    for i in range(len(x)):
        x[i] = (x[i] - dot(L[i], x, i)) / L[i, i]


@inner
def backward(L: Array, x: Array) -> None:
    """Replace x by L⁻ᵀx."""
    for i in range(len(x) - 1, -1, -1):
        value = x[i] = x[i] / L[i, i]
        for k in range(i):
            x[k] -= value * L[i, k]


@routine
def weighted_products(columns: Array, v: Array, out: Array) -> None:
    """The lower triangle of A·diag(v)·Aᵀ. Numba's ``dot`` would compute both triangles."""
    p, m = columns.shape
    strip, order = np.empty((_STRIP, m)), cell(np.int32(m))
    upper, plain = cell(np.uint8(_UPPER)), cell(np.uint8(_PLAIN))
    for start in range(0, p, _STRIP):
        count = min(_STRIP, p - start)
        for j in range(count):
            scale = np.sqrt(v[start + j])
            for i in range(m):
                strip[j, i] = scale * columns[start + j, i]
        depth, one, keep = cell(np.int32(count)), cell(np.float64(1)), cell(np.float64(start > 0))
        _DSYRK(upper, plain, order, depth, one, strip.ctypes, order, keep, out.ctypes, order)


@inner
def tridiagonalize(K: Array, y: Array, bordered: Array, bands: Array) -> None:
    """Turn the axes until K is tridiagonal and y lies along the last of them.

    ``bands`` gets the diagonal, then the band beside it, which ends with ±‖y‖. Its other rows are
    scratch. ``bordered`` is one larger than K, and only K's lower triangle is read.
    """
    m = len(y)
    for i in range(m):
        for j in range(i + 1):
            bordered[i, j] = K[i, j]
        bordered[m, i] = y[i]
    bordered[m, m] = 0
    upper, order, room = cell(np.uint8(_UPPER)), cell(np.int32(m + 1)), bands[3:].size
    _DSYTRD(
        upper,
        order,
        bordered.ctypes,
        order,
        bands[0].ctypes,
        bands[1].ctypes,
        bands[2].ctypes,
        bands[3].ctypes,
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
