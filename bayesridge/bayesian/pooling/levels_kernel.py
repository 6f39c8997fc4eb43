"""The algebra of one small matrix for each level of a factor, compiled.

Such matrices are held as (row, column, level), and may be padded. A vector holds its first entry
for all the levels, then its second, as a factor's effects do. The innermost loops run over levels.
"""

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner

# Numba would compile a function afresh for each of Python's True and False.
AS_IS, TRANSPOSED = np.bool_(False), np.bool_(True)


@inner
def times(matrices: Array, width: int, vector: Array, transposed: np.bool_) -> Array:
    """Each level's matrix times its part of the vector."""
    out, size = np.zeros(len(vector)), len(vector) // max(width, 1)
    for a in range(width):
        for b in range(width):
            i, j = (b, a) if transposed else (a, b)
            for g in range(size):
                out[a * size + g] += matrices[i, j, g] * vector[b * size + g]
    return out


@inner
def mix(matrix: Array, vector: Array, transposed: np.bool_) -> Array:
    """The same, with one matrix for all the levels."""
    out, size = np.zeros(len(vector)), len(vector) // max(len(matrix), 1)
    for a in range(len(matrix)):
        for b in range(len(matrix)):
            entry = matrix[b, a] if transposed else matrix[a, b]
            for g in range(size):
                out[a * size + g] += entry * vector[b * size + g]
    return out


@inner
def whiteners(R: Array, root: Array, size: int, noise: float, transposed: np.bool_) -> Array:
    """The inverse of the Cholesky factor of noise²·I + AAᵀ, where A is R·root or its transpose."""
    d = len(root)
    A, T, W = np.zeros((d, d, size)), np.zeros((d, d, size)), np.zeros((d, d, size))
    for a in range(d):
        for b in range(d):
            i, j = (b, a) if transposed else (a, b)
            for c in range(max(a, b), d):  # R is an upper triangle, and the root a lower one
                for g in range(size):
                    A[i, j, g] += R[a, c, g] * root[c, b]
    for a in range(d):
        for b in range(a + 1):
            for c in range(d):
                for g in range(size):
                    T[a, b, g] += A[a, c, g] * A[b, c, g] - T[a, c, g] * T[b, c, g] * (c < b)
            for g in range(size):
                if b < a:
                    T[a, b, g] *= W[b, b, g]
                else:
                    W[a, a, g] = 1 / np.sqrt(noise**2 + max(T[a, a, g], 0.0))
        for b in range(a):
            for c in range(b, a):
                for g in range(size):
                    W[a, b, g] -= W[a, a, g] * T[a, c, g] * W[c, b, g]
    return W
