"""The linear algebra of the compiled samplers, for matrices too small to repay a call to LAPACK."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import kernel

_HANDWRITTEN = 96  # above this order LAPACK factors faster
_STRIP = 256  # columns of A that are scaled and multiplied while in cache


@cache
def syrk() -> Any:
    """BLAS's symmetric product. Passing it as an argument keeps a kernel cacheable."""
    address = get_cython_function_address("scipy.linalg.cython_blas", "dsyrk")
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 10)(address)


@kernel
def inner(a: Array, b: Array, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


@kernel
def cholesky(L: Array) -> bool:
    """Factor the lower triangle in place, four rows at a time. False if it is not definite."""
    size = len(L)
    if size > _HANDWRITTEN:
        try:
            factor = np.linalg.cholesky(L)
        except Exception:
            return False
        for i in range(size):
            for j in range(i + 1):
                L[i, j] = factor[i, j]
        return True
    for j in range(size):
        pivot = L[j, j] - inner(L[j], L[j], j)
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
            L[i, j] = (L[i, j] - inner(L[i], row, j)) * scale
    return True


@kernel
def forward(L: Array, x: Array) -> None:
    """Replace x by L⁻¹x."""
    for i in range(len(x)):
        x[i] = (x[i] - inner(L[i], x, i)) / L[i, i]


@kernel
def backward(L: Array, x: Array) -> None:
    """Replace x by L⁻ᵀx."""
    for i in range(len(x) - 1, -1, -1):
        value = x[i] = x[i] / L[i, i]
        for k in range(i):
            x[k] -= value * L[i, k]


@kernel
def weighted_products(columns: Array, v: Array, out: Array, syrk: Any) -> None:
    """The lower triangle of A·diag(v)·Aᵀ. Numba's ``dot`` would compute both triangles."""
    p, m = columns.shape
    strip = np.empty((_STRIP, m))
    letters, sizes, factors = np.array([85, 78], np.uint8), np.array([m, 0], np.int32), np.ones(2)
    for start in range(0, p, _STRIP):
        sizes[1], factors[1] = min(_STRIP, p - start), start > 0
        for j in range(sizes[1]):
            scale = np.sqrt(v[start + j])
            for i in range(m):
                strip[j, i] = scale * columns[start + j, i]
        upper, plain, order, depth = (
            letters.ctypes,
            letters[1:].ctypes,
            sizes.ctypes,
            sizes[1:].ctypes,
        )
        syrk(
            upper,
            plain,
            order,
            depth,
            factors.ctypes,
            strip.ctypes,
            order,
            factors[1:].ctypes,
            out.ctypes,
            order,
        )
