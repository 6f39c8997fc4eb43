"""A penalty written out for one design, from which its value and optimality conditions follow.

The *score* on θⱼ is the rate at which the loss falls as θⱼ rises: aⱼᵀ(y − Aθ) for least squares.
θ is optimal where the score equals λ times a subgradient of the penalty.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayesridge.ground.arrays import Array


class AnyShape(Protocol):
    """What :class:`Shape` offers, for a penalty that need not be a sum over the slopes."""

    @property
    def square(self) -> Array: ...

    def value(self, theta: Array) -> Array: ...

    def gap(self, score: Array, theta: Array, lam: float) -> Array: ...

    def largest_lam(self, score: Array) -> float: ...


@dataclass(frozen=True)
class Shape:
    """penalty(θ) = absolute·Σ|θⱼ| + ½·Σ squareⱼ·θⱼ²."""

    absolute: float
    square: Array

    def value(self, theta: Array) -> Array:
        """The penalty of each θ along the last axis."""
        return self.absolute * np.abs(theta).sum(axis=-1) + theta**2 @ self.square / 2

    def gap(self, score: Array, theta: Array, lam: float) -> Array:
        """By how much each score misses what would make θ optimal."""
        bound, rest = lam * self.absolute, score - lam * self.square * theta
        at_zero = np.maximum(np.abs(rest) - bound, 0)
        return np.where(theta == 0, at_zero, np.abs(rest - bound * np.sign(theta)))

    def shrink(self, z: Array, steps: Array) -> Array:
        """The θ that minimizes penalty(θ) + ½·Σ (θⱼ − zⱼ)²/stepⱼ."""
        theta = z - np.clip(z, -self.absolute * steps, self.absolute * steps)
        return theta / (1 + self.square * steps) if self.square.any() else theta

    def largest_lam(self, score: Array) -> float:
        """The smallest λ that holds every θⱼ at 0, given the scores there. It may be infinite."""
        return float(np.abs(score).max(initial=0)) / self.absolute if self.absolute else np.inf
