"""The operations on vectors that all kernels use. Numba compiles NumPy's own far more slowly."""

from typing import Any

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import cell, inner, lapack, pointer

UPPER = ord("U")  # Fortran's upper triangle is our lower one
# Numba would compile a function anew for each plain constant that it receives.
PLAIN: Any = np.int64(ord("N"))
TURNED: Any = np.int64(ord("T"))
NONE: Any = np.int64(-1)  # as a position
AFRESH: Any = np.False_
_DGEMV, _DSYRK = lapack("dgemv", 11, "blas"), lapack("dsyrk", 10, "blas")
_SGEMV, _SSYRK = lapack("sgemv", 11, "blas"), lapack("ssyrk", 10, "blas")


@inner
def dot_first(a: Array, b: Array, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


@inner
def dot(a: Array, b: Array) -> float:
    return dot_first(a, b, len(a))


@inner
def add_first(target: Array, factor: float, source: Array, count: int) -> None:
    for i in range(count):
        target[i] += factor * source[i]


@inner
def subtract(target: Array, factor: float, source: Array) -> None:
    add_first(target, -factor, source, len(source))


@inner
def copy(target: Array, source: Array) -> None:
    """Write all of ``source`` to the start of ``target``. Both are contiguous."""
    for i in range(source.size):
        target.flat[i] = source.flat[i]


@inner
def multiply(
    rows: Array, how: int, start: int, length: int, vector: Array, keep: bool, out: Array
) -> None:
    """With M = rows[:, start : start + length], write vector·M, or M·vector if ``how`` is TURNED.

    It is added to ``out`` if ``keep``. There must be a row, and all arrays must be contiguous
    and of one precision.
    """
    way, step, width = cell(np.uint8(how)), cell(np.int32(1)), cell(np.int32(rows.shape[1]))
    shape, M = (cell(np.int32(length)), cell(np.int32(len(rows)))), pointer(rows[0][start:])
    one, kept = cell(rows.dtype.type(1)), cell(rows.dtype.type(keep))
    arguments = (way, *shape, one, M, width, pointer(vector), step, kept, pointer(out), step)
    _DGEMV(*arguments) if rows.itemsize == 8 else _SGEMV(*arguments)


@inner
def products(rows: Array, how: int, count: int, keep: bool, out: Array) -> None:
    """The lower triangle of MᵀM for M = rows[:count], or rows[:, :count]ᵀ if ``how`` is TURNED.

    It is added to ``out`` if ``keep``.
    """
    upper, way = cell(np.uint8(UPPER)), cell(np.uint8(how))
    order, width = cell(np.int32(len(out))), cell(np.int32(rows.shape[1]))
    depth, one, kept = cell(np.int32(count)), cell(rows.dtype.type(1)), cell(rows.dtype.type(keep))
    arguments = upper, way, order, depth, one, pointer(rows), width, kept, pointer(out), order
    _DSYRK(*arguments) if rows.itemsize == 8 else _SSYRK(*arguments)


@inner
def mirror(matrix: Array) -> None:
    """Copy the lower triangle to the upper."""
    for i in range(len(matrix)):
        for j in range(i):
            matrix[j, i] = matrix[i, j]


@inner
def combine(weights: Array, rows: Array, out: Array) -> None:
    """out = weights·rows. The vectors may be longer than they need be."""
    np.dot(weights[: len(rows)], rows, out[: rows.shape[1]])


@inner
def project(rows: Array, vector: Array, out: Array) -> None:
    """out = rows·vector, likewise."""
    np.dot(rows, vector[: rows.shape[1]], out[: len(rows)])
