"""Limits and likelihood ratios from the profile of Firth's objective (Heinze and Schemper 2002).

The objective need not be convex. So a profile may pass below the minimum that it set out from, and
then all profiles start again from the better minimum.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.families.jeffreys import Height, Jeffreys, Search
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.parallel import run
from bayesridge.linear.rows import Rows

# Tolerances, in standard errors. The objective is then right to their squares.
_ROUGH, _FINE = 0.1, 1e-4
_LEAP = 3.0  # standard errors by which a profile moves its target at a time
_BETTER = 1e-6  # a smaller fall in the objective may be rounding


class Profiled(NamedTuple):
    """For one target. The limits are distances from its estimate."""

    low: float
    high: float
    root: float  # of the likelihood ratio statistic for a target of 0
    converged: bool


@dataclass(frozen=True)
class Profile:
    """A target is fixed + weights·x."""

    objective: Jeffreys
    best: Height
    _known: dict[tuple[bytes, float, float], Profiled] = field(default_factory=dict, init=False)

    def of(self, weights: Array, fixed: Array, z: float) -> tuple["Profile", list[Profiled]]:
        """Each target's profile out to a root of z, around a minimum that none of them beats."""
        keys = [(row.tobytes(), float(at), z) for row, at in zip(weights, fixed, strict=True)]
        new = [key for key in dict.fromkeys(keys) if key not in self._known]
        # Rows in memory take small batches, for the threads. Other rows take few passes.
        in_memory = isinstance(self.objective.rows, Rows)
        size = 16 if in_memory else min(max(1e6 / len(self.best.x) ** 2, 1), 200)
        batches = [new[part] for part in slices(len(new), size)]
        done = run(self._batch, batches, "Profiling") if in_memory else [*map(self._batch, batches)]
        lowest = min([self.best, *(seen for _, seen in done)], key=_value)
        if lowest.value < self.best.value - _BETTER:
            return self._from(lowest.x).of(weights, fixed, z)
        self._known.update(zip(new, (one for found, _ in done for one in found), strict=True))
        return self, [self._known[key] for key in keys]

    def _from(self, x: Array) -> "Profile":
        return Profile(self.objective, self.objective.minimum(x))

    def _batch(self, keys: list[tuple[bytes, float, float]]) -> tuple[list[Profiled], Height]:
        """The profiles, and the lowest point on them."""
        searches, walks = [], []
        for row, fixed, z in keys:
            weights = np.frombuffer(row)
            low, high, null = (_Walk(self, weights) for _ in range(3))
            searches += [
                low.reach(-z),
                high.reach(z),
                null.root_at(float(-fixed - weights @ self.best.x)),
            ]
            walks += [low, high, null]
        found = np.reshape(self.objective.together(searches), (-1, 3))
        converged = np.reshape([walk.here.converged for walk in walks], (-1, 3)).all(axis=1)
        converged &= ~np.isnan(found).any(axis=1)
        lowest = min((walk.lowest for walk in walks), key=_value)
        return list(map(Profiled, *found.T, converged)), lowest

    def ratio(self, held: Array, at_zero: Array) -> float:
        """The likelihood ratio statistic for held·x = −at_zero. ``held`` has orthonormal rows."""
        if len(held) == 1:  # by the route of a term's own p-value
            return self.of(held, at_zero, 1.0)[1][0].root ** 2
        starts = np.array([self.objective.start(), self.best.x])
        starts -= (starts @ held.T + at_zero) @ held
        descend = partial(self.objective.descend, tolerance=_FINE**2, held=held)
        ends = self.objective.together(list(map(descend, self.objective.heights(starts))))
        null = min(ends, key=_value)
        best = self._from(null.x).best if null.value < self.best.value else self.best
        return 2 * max(null.value - best.value, 0)


def _value(height: Height) -> float:
    return height.value


class _Walk:
    """The lowest objective as one target moves away from its estimate."""

    def __init__(self, profile: Profile, weights: Array) -> None:
        self.objective, self.weights = profile.objective, weights
        self.best = self.here = self.lowest = profile.best
        self.se, self.distance = float(np.linalg.norm(weights @ self.best.root)), 0.0

    @property
    def root(self) -> float:
        """Of twice the objective's rise."""
        return (2 * max(self.here.value - self.best.value, 0)) ** 0.5

    @property
    def _direction(self) -> Array:
        """The cheapest change in x, by the information here, that raises the target by 1."""
        along = self.here.root @ (self.weights @ self.here.root)
        return along / (along @ self.weights)

    def _move(self, distance: float, tolerance: float) -> Search[None]:
        """Towards this distance, by no more than a leap that grows with the way already gone."""
        leap, whole = _LEAP * self.se + abs(self.distance) / 2, distance - self.distance
        step, direction = min(max(whole, -leap), leap), self._direction
        while not np.isfinite((new := (yield self.here.x + step * direction)).value):
            step /= 2
        held = self.weights[None] / np.linalg.norm(self.weights)
        tolerance = tolerance if step == whole else _ROUGH
        self.here = yield from self.objective.descend(new, tolerance, held)
        self.distance = distance if step == whole else self.distance + step
        self.lowest = min(self.lowest, self.here, key=_value)

    def root_at(self, distance: float) -> Search[float]:
        """The root there, or as soon as it is so large that its p-value underflows."""
        for _ in range(100):
            if self.distance == distance or self.root > 39:
                return self.root
            yield from self._move(distance, _FINE * min(abs(distance) / self.se, 1) + 1e-9)
        return np.nan

    def reach(self, z: float) -> Search[float]:
        """The distance, of z's sign, at which the root is |z|: Newton's method within a bracket."""
        sign, inside, outside, aim = np.sign(z), 0.0, np.inf, abs(z) * self.se
        for turn in range(100):
            rough = turn < 2  # these find the neighbourhood, and are no evidence for the bracket
            yield from self._move(sign * aim, _ROUGH if rough else _FINE)
            distance, root = abs(self.distance), self.root
            is_exact = not rough and distance == aim
            if root < abs(z):
                inside = distance
            elif is_exact:
                outside = distance
            rise = -sign * (self._direction @ self.here.score)
            aim = distance + (abs(z) - root) * root / rise if rise > 0 and root else np.inf
            if is_exact and min(abs(aim - distance), 1e4 * (outside - inside)) < _FINE * self.se:
                return float(sign * min(aim, outside))
            if not inside <= aim < outside:
                aim = min((inside + (outside if root < abs(z) else distance)) / 2, 2 * distance)
        return np.nan
