"""The part of the log-density that is not smooth, which puts the exact zeros in a mode."""

from dataclasses import dataclass

import numpy as np

from bayesridge.ground.arrays import Array


@dataclass(frozen=True)
class Kinks:
    """The term −Σ_g √(Σ_{j in g} (slopeⱼ·zⱼ)²) of the log-density, where z = x − centre.

    A coordinate with a Laplace prior is a group of its own, whose term is −slopeⱼ·|zⱼ|. So is a
    coordinate without a kink, whose slope is 0.
    """

    centre: Array
    slope: Array
    group: Array  # of each coordinate: the position of its group's first member

    @classmethod
    def none(cls, size: int) -> "Kinks":
        return cls(np.zeros(size), np.zeros(size), np.arange(size))

    @property
    def has_groups(self) -> bool:
        return bool((self.group != np.arange(len(self.group))).any())

    def totals(self, entries: Array) -> Array:
        """For each coordinate, the sum of the entries over its group."""
        return np.bincount(self.group, entries, len(entries))[self.group]

    def value(self, x: Array) -> float:
        squares = np.bincount(self.group, (self.slope * (x - self.centre)) ** 2)
        return -float(np.sqrt(squares).sum())
