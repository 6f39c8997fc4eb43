"""The one iteration behind every fit of a likelihood: iteratively reweighted least squares.

Each step solves a least-squares problem that has the objective's gradient, with the penalty kept
whole. A step that raises the objective is halved.
"""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import advance

PASSES = 200
_ROUNDING = 1e-6  # a step below this that has stopped shrinking is rounding error

State = TypeVar("State")


class Step(NamedTuple, Generic[State]):
    """From one point to the solution of its least-squares problem."""

    target: Array
    move: Array  # of η, scaled so that its length is the root mean square
    state: State  # whatever the caller needs of the last step


def minimize(
    expand: Callable[[Array], tuple[float, Callable[[], Step[State]]]],
    start: Array,
    tolerance: float,
    passes: int = PASSES,
    memory: int = 0,
) -> tuple[Step[State], bool]:
    """The last step, and whether it moved η by less than ``tolerance``.

    ``expand`` gives the objective at a point, and the step from there. If the problem's curvature
    is inexact, steps shrink only by a constant factor each. ``memory`` then mixes so many earlier
    steps into each, so that their moves cancel best (Anderson 1965).
    """
    trial, best, least, size = start, start, np.inf, np.inf
    steps: list[Step[State]] = []
    for _ in range(passes):
        advance(0)
        objective, step = expand(trial)
        if steps and size > _ROUNDING and not objective <= least + 1e-9 * (abs(least) + 1):
            trial = steps[-1].target if len(steps) > 1 else (best + trial) / 2
            steps = steps[-1:]
            continue
        best, least, steps = trial, objective, [*steps, step()][-1 - memory :]
        last, size = size, float(np.linalg.norm(steps[-1].move))
        if size < tolerance or _ROUNDING > size > last:
            return steps[-1], True
        trial = steps[-1].target
        if len(steps) > 1:
            targets, moves = (np.diff([each[i] for each in steps], axis=0) for i in (0, 1))
            trial = trial - np.linalg.lstsq(moves.T, steps[-1].move, rcond=1e-10)[0] @ targets
    return steps[-1]._replace(target=best), False
