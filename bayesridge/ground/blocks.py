"""Passes over a large matrix, in blocks of rows on all cores. One core cannot keep memory busy."""

import numpy as np

from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.parallel import run

_NUMBERS = 1.3e6  # in a block


def row_blocks(matrix: Array) -> list[slice]:
    return slices(len(matrix), _NUMBERS / (matrix.shape[1] + 1))


def weighted_sums(weights: Array, matrix: Array) -> Array:
    """weights @ matrix."""
    if matrix.size <= _NUMBERS:
        return weights @ matrix
    return np.sum(run(lambda rows: weights[..., rows] @ matrix[rows], row_blocks(matrix)), axis=0)
