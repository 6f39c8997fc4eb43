"""The orthogonal Q of Z = QR, applied without ever being formed."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from bayesridge.ground.arrays import Array


@dataclass(frozen=True)
class Rotation:
    """Q = (I − Y·T·Yᵀ)·diag(signs), a product of Householder reflections."""

    Y: Array
    T: Array
    signs: Array

    def forward(self, matrix: Array) -> Array:
        """Qᵀ·matrix."""
        result = np.dot(self.Y, self.T.T @ (self.Y.T @ matrix))
        np.subtract(matrix, result, out=result)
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
