"""The array type and the few helpers that all numerical code shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

Columns = dict[str, Array]  # the columns of a table, by name

EPS = float(np.finfo(float).eps)

# A column this close to the span of others, relative to its length, counts as inside it.
DEPENDENT = 1e-11

# Cross-products lose their condition number in precision. Up to this one they keep 11 digits.
GRAM_CONDITION = 1e5


def slices(length: int, step: float) -> list[slice]:
    """Cut ``range(length)`` into runs of ``step``, at least one item each."""
    size = max(int(step), 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def column_squares(matrix: Array) -> Array:
    """Sum of squares down each column, without a temporary."""
    return np.einsum("ij,ij->j", matrix, matrix)


def row_squares(matrix: Array) -> Array:
    """Sum of squares along each row, without a temporary."""
    return np.einsum("ij,ij->i", matrix, matrix)


def even_slices(length: int, most: int) -> list[slice]:
    """An even number of equal runs of at most ``most``, to share among cores; or just one."""
    count = 2 * -(-length // (2 * most)) if length > most else 1
    return slices(length, -(-length // count))


def factoring(rows: float, columns: float) -> float:
    """The order of the operations that it takes to factor such a matrix."""
    return float(rows) * columns * min(rows, columns)


def sorted_quantiles(rows: Array, probabilities: list[float]) -> Array:
    """``np.quantile`` along rows that are sorted, which it would partition all the same."""
    places = np.array(probabilities) * (rows.shape[1] - 1)
    below, above = rows[:, np.floor(places).astype(int)], rows[:, np.ceil(places).astype(int)]
    return (below + (above - below) * (places % 1)).T
