"""The orthogonal Q of Z = QR, applied without ever being formed."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.parallel import run


@dataclass(frozen=True)
class Rotation:
    """Q = (I − Y·T·Yᵀ)·diag(signs), a product of Householder reflections.

    This is LAPACK's compact form: Y holds the reflections' vectors, and T is a small triangle.
    """

    Y: Array
    T: Array
    signs: Array

    def forward(self, matrix: Array, scale: Array | float = 1.0) -> Array:
        """Qᵀ·matrix·diag(scale), in strips that stay in the processor's cache."""
        result, weights = np.empty(matrix.shape), self.T.T @ (self.Y.T @ matrix)

        def fill(block: slice) -> None:
            for part in slices(block.stop - block.start, 5e4 / (matrix.shape[1] + 1)):
                strip = result[block][part]
                np.subtract(matrix[block][part], np.dot(self.Y[block][part], weights), out=strip)
                strip *= scale

        run(fill, slices(len(matrix), 1.3e6 / (matrix.shape[1] + 1)))
        result[: len(self.signs)] *= self.signs[:, None]
        return result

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
