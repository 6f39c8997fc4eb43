"""H, the negative Hessian of the smooth part of the log-density, and solving with it.

H is kept as RᵀR + diag(d). In a regression R is X with its rows weighted, and d comes from the
priors. R tells apart columns that differ in their eighth digit, which H written out cannot.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular
from scipy.sparse.linalg import LinearOperator, cg

from bayesridge.ground.arrays import DEPENDENT, EPS, Array, column_squares
from bayesridge.ground.factors import cholesky, triangle_of
from bayesridge.ground.parallel import advance

Solver = Callable[[Array], Array]

_WELL_APART = 1e-4  # cross-products serve for columns this far from the span of the others


class NotConcaveError(ArithmeticError):
    """A direction was found in which the density does not curve down."""


class Curvature:
    """H = rowsᵀ·rows + diag(diagonal)."""

    def __init__(self, rows: Array, diagonal: Array) -> None:
        self.norms = np.sqrt(column_squares(rows) + diagonal)  # the roots of H's diagonal
        if not np.isfinite(self.norms).all():
            raise NotConcaveError
        if len(rows) > 2 * len(diagonal):
            rows = _triangle(rows, np.zeros(len(diagonal)))
        self.rows, self.diagonal = rows, diagonal
        self._solver: tuple[bytes, Solver] | None = None

    @classmethod
    def of_matrix(cls, matrix: Array) -> "Curvature":
        """From H written out, which may prove not to be positive semidefinite."""
        if not (np.isfinite(matrix).all() and (np.diag(matrix) >= 0).all()):
            raise NotConcaveError
        norms = np.sqrt(np.diag(matrix))
        norms[norms == 0] = 1
        values, vectors = np.linalg.eigh((matrix + matrix.T) / 2 / np.outer(norms, norms))
        if values[0] < -1e-6:
            raise NotConcaveError
        return cls((vectors * np.sqrt(np.abs(values))).T * norms, np.zeros(len(matrix)))

    def times(self, step: Array) -> Array:
        return (self.rows @ step) @ self.rows + self.diagonal * step

    def length(self, step: Array) -> float:
        """√(stepᵀ·H·step): the step's length in posterior sds."""
        return float(np.sqrt(np.square(self.rows @ step).sum() + (self.diagonal * step) @ step))

    def solve(self, moving: Array, gradient: Array) -> Array:
        """Newton's step for the coordinates where ``moving`` is true. The others stay."""
        step = np.zeros(len(moving))
        if not moving.any():
            return step
        if not self.norms[moving].all():
            raise NotConcaveError
        if self._solver is None or self._solver[0] != moving.tobytes():
            self._solver = moving.tobytes(), _solver(self.rows[:, moving], self.diagonal[moving])
        step[moving] = self._solver[1](gradient[moving])
        return step


class SparseCurvature(Curvature):
    """With sparse rows. It solves by conjugate gradients, whose error the next step removes."""

    def __init__(self, rows: Any, diagonal: Array) -> None:
        self.rows, self.diagonal = rows, diagonal
        self.norms = np.sqrt(np.bincount(rows.indices, rows.data**2, len(diagonal)) + diagonal)
        if not np.isfinite(self.norms).all():
            raise NotConcaveError

    def solve(self, moving: Array, gradient: Array) -> Array:
        if not self.norms[moving].all():
            raise NotConcaveError
        scale = moving / np.where(moving, self.norms, 1)

        def times(x: Array) -> Array:
            advance(0)
            return scale * self.times(scale * x) + 1e-10 * x  # a trace, as in _triangle

        H = LinearOperator((len(scale), len(scale)), times, dtype=float)
        return scale * cg(H, scale * gradient, rtol=1e-8, maxiter=3000)[0]


def _solver(rows: Array, diagonal: Array) -> Solver:
    flat = diagonal == 0
    if flat.sum() < len(rows) < (~flat).sum():
        return _wide_solver(rows, diagonal)
    triangle = _triangle(rows, diagonal)
    return lambda gradient: cho_solve((triangle, False), gradient, check_finite=False)


def _triangle(rows: Array, diagonal: Array) -> Array:
    """An upper triangle T with TᵀT = rowsᵀ·rows + diag(diagonal).

    A column that depends on the others is given a trace of curvature of its own. That shortens
    Newton's step along a flat direction, and does not move the point at which the steps end.
    """
    squares = column_squares(rows) + diagonal
    triangle = cholesky(rows.T @ rows + np.diag(diagonal))
    if triangle is not None and (np.diag(triangle) ** 2 > _WELL_APART**2 * squares).all():
        return triangle
    own = np.sqrt(np.maximum(diagonal, DEPENDENT**2 * squares))
    return triangle_of(np.vstack([rows, np.diag(own)]))


class _Reflections:
    """matrix = Q·triangle for a tall matrix, with the square Q never written out."""

    def __init__(self, matrix: Array) -> None:
        packed, sizes = np.linalg.qr(matrix, mode="raw")
        self._raw = np.asfortranarray(packed.T), sizes
        self.triangle = np.triu(packed.T[: matrix.shape[1]])

    def apply(self, other: Array, transposed: bool = False) -> Array:
        columns = other.reshape(len(other), -1)
        work = 64 * columns.shape[1]
        product = lapack.dormqr("L", "T" if transposed else "N", *self._raw, columns, work)[0]
        return product.reshape(other.shape)


def _wide_solver(rows: Array, diagonal: Array) -> Solver:
    """For more coordinates than rows, at a cost that grows only in proportion to their number."""
    flat = diagonal == 0
    count = int(flat.sum())
    if count:
        # Rotate the rows so that only the first few involve the coordinates with flat priors.
        rotation, least = _Reflections(rows[:, flat]), DEPENDENT * np.sqrt(column_squares(rows))
        if (np.abs(np.diag(rotation.triangle)) < least[flat]).any():  # as in _triangle
            trace = np.zeros((count, len(flat)))
            trace[:, flat] = np.diag(least[flat])
            rows = np.vstack([rows, trace])
            rotation = _Reflections(rows[:, flat])
        coupling, rest = np.split(rotation.apply(rows[:, ~flat], transposed=True), [count])
        triangle, inner = rotation.triangle, _wide_solver(rest, diagonal[~flat])

        def solve_both(gradient: Array) -> Array:
            half = solve_triangular(triangle, gradient[flat], trans="T", check_finite=False)
            step = np.empty(len(gradient))
            step[~flat] = others = inner(gradient[~flat] - half @ coupling)
            step[flat] = solve_triangular(triangle, half - coupling @ others, check_finite=False)
            return step

        return solve_both

    # In units of the prior sds H is the identity, except in the span of the rows.
    sd, seen = diagonal**-0.5, len(rows)
    order = np.argsort(-column_squares(rows) / diagonal)  # QR is accurate with large entries first
    span = _Reflections((rows * sd).T[order])
    within = _triangle(span.triangle.T, np.ones(seen))

    def solve(gradient: Array) -> Array:
        rotated = span.apply((gradient * sd)[order], transposed=True)
        if np.linalg.norm(rotated[seen:]) < 16 * EPS * np.linalg.norm(rotated):
            rotated[seen:] = 0  # rounding error, which a weak prior would turn into a long step
        rotated[:seen] = cho_solve((within, False), rotated[:seen], check_finite=False)
        step = np.empty(len(gradient))
        step[order] = span.apply(rotated)
        return step * sd

    return solve
