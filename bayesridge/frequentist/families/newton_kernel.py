"""Penalized Newton steps on a few columns along λ, compiled once for every family.

x holds the columns' coefficients. The Hessian H of the loss costs as much as many gradients when
the columns are long, so it is then carried from step to step by the BFGS formula, and computed
afresh only when a step gains too little.
"""

from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.families.loss_kernel import STRIP, Columns, State, evaluate, hessian
from bayesridge.frequentist.families.quadratic_kernel import Room, minimize
from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.compiled import inner, kernel
from bayesridge.ground.vector_kernel import add_first, copy, dot, project

_CHEAP = 1e6  # multiplications; a Hessian that takes fewer is computed at every step
_GAIN, _OLD_GAIN = 0.2, 0.02  # a step should leave at most this share of the gap
_LONGEST = 20.0  # no step changes any η by much more


class Space(NamedTuple):
    """Scratch."""

    trial: State
    vectors: Array
    strip: Array
    room: Room


def space_for(state: State) -> Space:
    k, n = len(state.x), len(state.eta)
    trial = State(np.empty(k), np.empty(n), np.empty(n), np.empty(k), state.H, state.age)
    room = Room(np.empty((k, k)), np.empty(k, np.int64), np.empty((3, k)))
    return Space(trial, np.empty((3, k)), np.empty((k + 1, min(STRIP, n))), room)


@inner
def _update(old: State, new: State, vectors: Array) -> None:
    """The BFGS formula, after which H takes the last move to the change of the gradient."""
    k, H = len(old.x), old.H
    move, change, expected = vectors[0], vectors[1], vectors[2]
    for j in range(k):
        move[j], change[j] = new.x[j] - old.x[j], old.pull[j] - new.pull[j]
    project(H, move, expected)
    seen, thought = dot(change, move), dot(expected, move)
    if 0.1 * thought < seen < 10 * thought:
        for j in range(k):
            add_first(H[j], change[j] / seen, change, k)
            add_first(H[j], -expected[j] / thought, expected, k)


@kernel
def descend(
    columns: Columns,
    state: State,
    space: Space,
    lams: Array,
    tolerance: float,
    steps: int,
    xs: Array,
    etas: Array,
) -> tuple[int, int]:
    """Solve at each λ in turn, into the rows of ``xs`` and ``etas``, in at most ``steps`` steps.

    Returns how many are solved, and the steps taken. A solution's gaps are below ``tolerance``·λ,
    or else as small as rounding allows.
    """
    (k, n), x, H, age = columns.values.shape, state.x, state.H, state.age
    new, room, strip = space.trial, space.room, space.strip
    bound, ridge, slack = space.vectors[0], space.vectors[1], space.vectors[2]
    scale = evaluate(columns, state, state, room.vectors[0], strip[0])[2]
    solved, taken, last, stuck = 0, 0, np.inf, False
    while solved < len(lams):
        lam, worst = lams[solved], 0.0
        for j in range(k):
            bound[j], ridge[j] = lam * columns.absolute[j], lam * columns.square[j]
            size = columns.norms[j] * scale
            slack[j] = max(tolerance * min(lam, size), 2 * EPS * size + 1e-300) / 2
            rest = state.pull[j] - ridge[j] * x[j]
            gap = abs(rest) - bound[j] if x[j] == 0 else abs(rest - bound[j] * np.sign(x[j]))
            worst = max(worst, gap / (2 * slack[j]))
        if worst <= 1 or stuck:
            copy(xs[solved], x)
            copy(etas[solved], state.eta)
            solved, last, stuck = solved + 1, np.inf, False
            continue
        # An H that has served for longer than it takes to compute is held to a higher standard.
        if worst > (_OLD_GAIN if age[0] > k / 2 else _GAIN) * last or n * k * k < _CHEAP:
            age[0] = np.inf
        if taken >= steps:
            break
        fresh = age[0] == np.inf
        if fresh:
            hessian(columns, state.eta, strip, H)
        age[0] = 0.0 if fresh else age[0] + 1
        for j in range(k):
            new.x[j] = x[j]
            slack[j] *= max(1.0, 1e-4 * worst)  # a tie with an active column must not enter
        minimize(H, state.pull, bound, ridge, slack, new.x, room)
        for _ in range(200):
            rise, longest, scale = evaluate(columns, state, new, room.vectors[0], strip[0])
            for j in range(k):
                rise += bound[j] * (abs(new.x[j]) - abs(x[j]))
                rise += ridge[j] * (new.x[j] - x[j]) * (new.x[j] + x[j]) / 2
            if longest < 1e-6 or (rise <= 0 and longest < 2 * _LONGEST):
                break
            for j in range(k):
                new.x[j] = x[j] + (new.x[j] - x[j]) * min(0.5, _LONGEST / longest)
        else:
            return solved, steps
        # A tiny exact Newton step that gains nothing has met the rounding of x itself.
        stuck = fresh and longest < 1e-13 and worst > _GAIN * last and worst < 1e4
        if n * k * k >= _CHEAP and longest > 1e-11:
            _update(state, new, room.vectors)
        copy(x, new.x)
        copy(state.pull, new.pull)
        copy(state.eta, new.eta)
        copy(state.score, new.score)
        taken, last = taken + 1, worst
    return solved, taken
