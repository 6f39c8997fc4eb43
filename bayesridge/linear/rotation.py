"""The orthogonal Q of Z = QR, applied without ever being formed."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from bayesridge.ground.arrays import Array, column_squares, slices
from bayesridge.ground.blocks import row_blocks, weighted_sums
from bayesridge.ground.parallel import run


@dataclass(frozen=True)
class Rotation:
    """Q = (I − Y·T·Yᵀ)·diag(signs), a product of Householder reflections.

    This is LAPACK's compact form: Y holds the reflections' vectors, and T is a small triangle.
    """

    Y: Array
    T: Array
    signs: Array

    def forward(self, matrix: Array) -> Array:
        """Qᵀ·matrix."""
        result = np.array(matrix, float, order="C")
        self.turn(result)
        return result

    def turn(self, matrix: Array, scale: Array | None = None) -> Array:
        """Replace a C-contiguous matrix by Qᵀ·matrix·diag(scale). Returns its columns' squares.

        Those leave out the first rows, which belong to Z. Strips stay in the processor's cache.
        """
        q, width = len(self.signs), matrix.shape[1] + 1
        weights = -self.T.T @ weighted_sums(self.Y.T, matrix)

        def fill(block: slice) -> Array:
            squares = np.zeros(width - 1)
            for part in slices(block.stop - block.start, 8e4 / width):
                strip = matrix[block][part]
                strip += np.dot(self.Y[block][part], weights)
                if scale is not None:
                    strip *= scale
                squares += column_squares(strip[max(q - block.start - part.start, 0) :])
            return squares

        squares = np.sum(run(fill, row_blocks(matrix)), axis=0)
        matrix[:q] *= self.signs[:, None]
        return squares

    def back(self, lower: Array) -> Array:
        """Q·[0; lower]."""
        matrix = np.pad(lower, ((len(self.signs), 0), (0, 0)))
        return matrix - self.Y @ (self.T @ (self.Y.T @ matrix))


def factor(Z: Array) -> tuple[Rotation, Array]:
    """R gets a positive diagonal, so that it is the same however the rows were split."""
    q = Z.shape[1]
    packed, T = lapack.dgeqrt(q, Z)[:2] if q else (Z, np.zeros((0, 0)))
    R = np.triu(packed[:q])
    signs = np.sign(np.diag(R))
    return Rotation(np.tril(packed, -1) + np.eye(*Z.shape), np.triu(T), signs), R * signs[:, None]
