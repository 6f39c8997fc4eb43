"""The operations on vectors that all kernels use. Numba compiles NumPy's own far more slowly."""

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner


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
def combine(weights: Array, rows: Array, out: Array) -> None:
    """out = weights·rows. The vectors may be longer than they need be."""
    np.dot(weights[: len(rows)], rows, out[: rows.shape[1]])


@inner
def project(rows: Array, vector: Array, out: Array) -> None:
    """out = rows·vector, likewise."""
    np.dot(rows, vector[: rows.shape[1]], out[: len(rows)])
