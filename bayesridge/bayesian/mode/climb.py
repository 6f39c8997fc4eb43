"""Maximizing a concave quadratic, less L1 terms, from products with its curvature alone."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular

from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.parallel import advance


class NotConcaveError(ArithmeticError):
    """A direction was found in which the density does not curve down."""


class Curvature:
    """H, the negative Hessian of the smooth part. Its columns are found as they are needed."""

    def __init__(self, times: Callable[[Array], Array], size: int) -> None:
        self.times, self.size = times, size
        self.known: dict[int, Array] = {}
        self.directions = self.products = np.zeros((0, size))

    def column(self, j: int) -> Array:
        if j not in self.known:
            self.known[j] = self.times(np.eye(1, self.size, j)[0])
            if not (np.isfinite(self.known[j]).all() and self.known[j][j] >= 0):
                raise NotConcaveError
            advance(0)
        return self.known[j]

    def columns(self, which: list[int]) -> Array:
        """As rows."""
        return np.array([self.column(j) for j in which]).reshape(len(which), self.size)


def conjugate_step(curvature: Curvature, gradient: Array, variance: Array) -> Array:
    """Solve H·step = gradient by conjugate directions, never forming H.

    With the prior variances as preconditioner, H is the identity plus a term of the data's rank,
    so about that many directions suffice. They are kept, and serve the next restart too.
    """
    D, HD = curvature.directions, curvature.products
    weights = D @ gradient
    step, residual = weights @ D, gradient - weights @ HD
    goal = 1e-20 * (gradient**2 @ variance)
    while len(D) < curvature.size and residual**2 @ variance > goal:
        direction = residual * variance
        before = direction**2 @ (1 / variance)
        for _ in range(2):
            direction = direction - (HD @ direction) @ D
        if direction**2 @ (1 / variance) < 1e-24 * before:
            break
        product = curvature.times(direction)
        if not (length := direction @ product) > 0:
            raise NotConcaveError
        D = np.vstack([D, direction / np.sqrt(length)])
        HD = np.vstack([HD, product / np.sqrt(length)])
        weight = D[-1] @ residual
        step, residual = step + weight * D[-1], residual - weight * HD[-1]
        advance(0)
    curvature.directions, curvature.products = D, HD
    return step


def active_set_step(curvature: Curvature, gradient: Array, z: Array, slope: Array) -> Array:
    """The z′ that maximizes g·(z′ − z) − ½(z′ − z)ᵀH(z′ − z) − Σ slope·|z′|, with exact zeros."""
    z, gradient = z.copy(), gradient.copy()
    signs = np.sign(z)
    moving = np.flatnonzero((slope == 0) | (z != 0)).tolist()
    passed_over = np.zeros(len(z), dtype=bool)
    rows = curvature.columns(moving)
    factor = _cholesky(rows[:, moving])

    def move(direction: Array, limit: float) -> float:
        """Go along ``direction`` until ``limit``, or until a coordinate meets its kink."""
        nonlocal rows, factor, gradient
        shrinking = (slope[moving] > 0) & (signs[moving] * direction < 0)
        reach = np.full(len(moving), np.inf)
        reach[shrinking] = np.abs(z[moving][shrinking] / direction[shrinking])
        distance = float(min(limit, reach.min(initial=np.inf)))
        if np.isinf(distance):
            raise NotConcaveError
        z[moving] += distance * direction
        gradient = gradient - distance * (direction @ rows)
        if distance < limit:
            first = int(reach.argmin())
            z[moving.pop(first)] = 0
            rows = np.delete(rows, first, axis=0)
            factor = _cholesky(rows[:, moving])
        return distance

    for _ in range(1000 + 50 * len(z)):
        while moving and move(_solve(factor, (gradient - slope * signs)[moving]), 1.0) < 1:
            pass
        excess = np.abs(gradient) - slope * (1 + 1e-12)
        excess[moving], excess[passed_over] = 0, 0
        j = int(np.argmax(excess / np.where(slope > 0, slope, 1)))
        if excess[j] <= 0:
            return z
        column, signs[j] = curvature.column(j), np.sign(gradient[j])
        # Raise |z_j| while the others follow at their optimum. One may reach its kink first.
        while True:
            follow = _solve(factor, column[moving])
            room = column[j] - column[moving] @ follow
            gain = signs[j] * gradient[j] - slope[j]
            flat = room <= 1e3 * EPS * (column[j] + np.abs(column[moving]) @ np.abs(follow))
            relief = signs[j] * follow @ (slope * signs)[moving]  # in the others' L1 terms
            if flat and z[j] == 0 and relief <= slope[j] * (1 + 1e-9):
                passed_over[j] = True  # a tie, such as a duplicated column
                break
            limit = np.inf if flat else max(gain, 0) / room
            distance = move(-signs[j] * follow, limit)
            z[j] += signs[j] * distance
            gradient = gradient - signs[j] * distance * column
            if distance == limit:
                below = solve_triangular(factor, column[moving], lower=True) if moving else follow
                factor = np.block([[factor, np.zeros((len(below), 1))], [below, np.sqrt(room)]])
                moving.append(j)
                rows = np.vstack([rows, column])
                break
    raise NotConcaveError


def _cholesky(matrix: Array) -> Array:
    """Rounding can make a definite matrix look singular. A nudge only slows the restarts."""
    for nudge in (0, 1e-14, 1e-10):
        try:
            return np.linalg.cholesky((matrix + matrix.T) / 2 + nudge * np.diag(np.diag(matrix)))
        except np.linalg.LinAlgError:
            continue
    raise NotConcaveError


def _solve(factor: Array, vector: Array) -> Array:
    if not len(vector):
        return vector
    half = solve_triangular(factor, vector, lower=True, check_finite=False)
    return solve_triangular(factor, half, lower=True, trans="T", check_finite=False)
