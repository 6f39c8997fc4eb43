"""A penalty written out for one design, from which its value and optimality conditions follow.

The *score* on θⱼ is the rate at which the loss falls as θⱼ rises: aⱼᵀ(y − Aθ) for least squares.
θ is optimal where the score equals λ times a subgradient of the penalty.
"""

from dataclasses import dataclass
from typing import Any, Protocol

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
    """penalty(θ) = Σ absoluteⱼ·|θⱼ| + ½·Σ squareⱼ·θⱼ², within any bounds."""

    absolute: Any  # one number, or one for each θⱼ
    square: Array
    bounds: Array | None = None

    @property
    def is_plain(self) -> bool:
        return self.bounds is None and np.ndim(self.absolute) == 0

    @property
    def limits(self) -> tuple[Any, Any]:
        return (-np.inf, np.inf) if self.bounds is None else (self.bounds[0], self.bounds[1])

    def is_smooth_at(self, theta: Array) -> Array:
        """Which θⱼ are at no kink and no bound."""
        low, high = self.limits
        return (low < theta) & (theta < high) & ((theta != 0) | (self.absolute == 0))

    def value(self, theta: Array) -> Array:
        """The penalty of each θ along the last axis."""
        value = (self.absolute * np.abs(theta)).sum(axis=-1) + theta**2 @ self.square / 2
        if self.bounds is None:
            return value
        is_inside = np.isclose(np.clip(theta, *self.limits), theta, 1e-9, 1e-300).all(axis=-1)
        return np.where(is_inside, value, np.inf)

    def gap(self, score: Array, theta: Array, lam: float) -> Array:
        """By how much each score misses what would make θ optimal."""
        bound, rest = lam * self.absolute, score - lam * self.square * theta
        can_fall, can_rise = (~np.isclose(theta, end, 1e-9, 0) for end in self.limits)
        up, down = (
            rest - np.where(theta < 0, -bound, bound),
            np.where(theta > 0, bound, -bound) - rest,
        )
        return np.maximum(np.maximum(up * can_rise, down * can_fall), 0)

    def shrink(self, z: Array, steps: Array) -> Array:
        """The θ that minimizes penalty(θ) + ½·Σ (θⱼ − zⱼ)²/stepⱼ."""
        theta = z - np.clip(z, -self.absolute * steps, self.absolute * steps)
        return theta / (1 + self.square * steps) if self.square.any() else theta

    def largest_lam(self, score: Array) -> float:
        """The smallest λ that holds every θⱼ at 0, given the scores there. It may be infinite."""
        return (
            float((np.abs(score) / self.absolute).max(initial=0))
            if np.all(self.absolute)
            else np.inf
        )
