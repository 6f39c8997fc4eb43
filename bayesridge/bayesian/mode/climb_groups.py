"""Maximizing a concave quadratic less a sum of group norms, with whole groups exactly 0.

The function is g·(z − z₀) − ½(z − z₀)ᵀH(z − z₀) − Σ ν, where a group's ν is the length of its
slopeⱼ·zⱼ. It is smooth in the groups that are not 0, so Newton's method serves for those. A step
stretches each of them and turns it. A group leaves when it is shrunk to nothing.
"""

from dataclasses import dataclass

import numpy as np

from bayesridge.bayesian.mode.curvature import Curvature, NotConcaveError
from bayesridge.bayesian.mode.graph import NoModeError
from bayesridge.bayesian.mode.kinks import Kinks
from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.parallel import advance

_FIRST_BATCH = 8
_MOST_STEPS = 2000
_MOST_HALVINGS = 40
_ROUGHLY = 1e-2  # the share of its size by which z may still move when more groups are released
_SETTLED = 1e-9  # after a Newton step this small, the next would be rounding error


@dataclass(frozen=True)
class _Step:
    """Newton's step from z is stretch·z + turn. The coordinates of a group share one stretch."""

    z: Array
    stretch: Array
    turn: Array

    @property
    def reach(self) -> Array:
        """The share of the step at which each coordinate's group is 0."""
        return np.where(self.stretch < 0, -1 / self.stretch, np.inf)

    def straight(self, share: float) -> Array:
        """The move along Newton's line, which may follow a valley that the data leave flat."""
        return share * (self.stretch * self.z + self.turn)

    def curved(self, share: float) -> Array:
        """A move that starts alike, but passes through each shrinking group's 0 and stops there."""
        stretch = np.where(self.reach <= share, -1, share * self.stretch)
        return stretch * self.z + (1 + stretch) * share * self.turn


def climb_groups(curvature: Curvature, gradient: Array, z: Array, kinks: Kinks) -> Array:
    """The maximum, from z₀ = ``z``."""
    was_settled = False
    for _ in range(_MOST_STEPS):
        advance(0)
        step = _newton_step(curvature, gradient, z, kinks)
        move = _best_move(curvature, gradient, step, kinks)
        z, gradient = z + move, gradient - curvature.times(move)
        size, scale = (np.abs(v * curvature.norms).max() for v in (step.straight(1), z))
        if move.any() and (size > _ROUGHLY * scale or step.reach.min() <= 1):
            was_settled = False
            continue
        release = _release(curvature, gradient, z, kinks)
        z, gradient = z + release, gradient - curvature.times(release)
        # A release may be rounding error. Only the Newton step that follows it can tell.
        is_settled = size <= _SETTLED * scale or not move.any()
        if is_settled and (was_settled or not release.any()):
            return z
        was_settled = is_settled
    raise NoModeError("the search did not settle on which groups are zero")


def _newton_step(curvature: Curvature, gradient: Array, z: Array, kinks: Kinks) -> _Step:
    """A norm is straight along z, and bends across it by slope²/ν.

    So each group's stretch is one more coordinate, with no curvature but that of the smooth part.
    """
    lengths = kinks.lengths(z)
    active = lengths > 0
    bend = np.where(active, kinks.slope**2 / lengths, 0)
    score = gradient - bend * z
    grouped = kinks.totals(np.ones(len(z))) > 1
    moving = np.flatnonzero(active | (kinks.slope == 0))
    members = np.flatnonzero(active & grouped)
    leaders, which = np.unique(kinks.group[members], return_inverse=True)

    # A group's own diagonal bends its stretch too, so it has to stand among the rows.
    rows, own = curvature.rows[:, moving], curvature.diagonal[moving]
    inside = grouped[moving]
    bent = np.flatnonzero(inside * own)
    rows = np.vstack([rows, (bent[:, None] == np.arange(len(own))) * np.sqrt(own)])
    along = np.zeros((len(leaders), len(rows)))
    np.add.at(along, which, (rows[:, inside] * z[members]).T)
    diagonal = np.r_[np.where(inside, bend[moving], own), np.zeros(len(leaders))]
    scores = np.r_[score[moving], np.bincount(which, (score * z)[members])]
    solved = Curvature(np.c_[rows, along.T], diagonal).solve(np.ones(len(scores), bool), scores)

    stretch, turn = np.zeros(len(z)), np.zeros(len(z))
    turn[moving], stretch[members] = solved[: len(moving)], solved[len(moving) :][which]
    alone = active & ~grouped
    stretch[alone], turn[alone] = turn[alone] / z[alone], 0
    return _Step(z, stretch, turn)


def _best_move(curvature: Curvature, gradient: Array, step: _Step, kinks: Kinks) -> Array:
    """The whole step, or up to where some groups leave, or less: whichever gains most."""

    def gain(move: Array) -> float:
        return gradient @ move - curvature.length(move) ** 2 / 2 - kinks.rise(step.z, move)

    shares = np.ones(1)
    if len(exits := np.unique(step.reach[step.reach < 1])):
        shares = np.r_[1, exits[np.unique(np.geomspace(1, len(exits), 5).astype(int)) - 1]]
    for _ in range(_MOST_HALVINGS):
        best = max((path(s) for path in (step.curved, step.straight) for s in shares), key=gain)
        if gain(best) > 0:
            return best
        shares = shares.min(keepdims=True) / 2
    return np.zeros(len(gradient))


def _release(curvature: Curvature, gradient: Array, z: Array, kinks: Kinks) -> Array:
    """Move the zero groups with the largest scores, one by one, to the top along their score."""
    held = (kinks.slope > 0) & (kinks.lengths(z) == 0)
    scores = np.sqrt(kinks.totals(np.where(held, gradient / kinks.slope, 0) ** 2))
    entering = np.unique(kinks.group[scores > 1 + 16 * EPS])
    count = max(_FIRST_BATCH, len(np.unique(kinks.group[~held])) // 2)
    move = np.zeros(len(z))
    for leader in entering[np.argsort(-scores[entering], kind="stable")][:count]:
        score = np.where(kinks.group == leader, gradient / kinks.slope, 0)
        if (strength := np.linalg.norm(score)) > 1 + 16 * EPS:
            direction = np.where(score == 0, 0, score / strength / kinks.slope)  # its ν is 1
            if not (length := curvature.length(direction)):
                raise NotConcaveError
            added = direction * ((strength - 1) / length**2)
            move, gradient = move + added, gradient - curvature.times(added)
    return move
