"""Penalized Newton steps on a few columns along λ, compiled once for every family.

x holds the columns' coefficients. The Hessian H of the loss costs as much as many gradients when
the columns are long, so it is then carried from step to step by the BFGS formula, and computed
afresh only when a step gains too little.
"""

import numpy as np

from bayesridge.frequentist.families.loss_kernel import Columns, State, evaluate, hessian
from bayesridge.frequentist.families.quadratic_kernel import add, dot, minimize
from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.compiled import kernel

_CHEAP = 1e6  # multiplications; a Hessian that takes fewer is computed at every step
_GAIN, _OLD_GAIN = 0.2, 0.02  # a step should leave at most this share of the gap
_LONGEST = 20.0  # no step changes any η by much more


@kernel
def _update(old: State, new: State) -> None:
    """The BFGS formula, after which H takes the last move to the change of the gradient."""
    k, H = len(old.x), old.H
    move, change, expected = np.empty(k), np.empty(k), np.empty(k)
    for j in range(k):
        move[j], change[j] = new.x[j] - old.x[j], old.pull[j] - new.pull[j]
    for j in range(k):
        expected[j] = dot(H[j], move, k)
    seen, thought = dot(change, move, k), dot(expected, move, k)
    if 0.1 * thought < seen < 10 * thought:
        for j in range(k):
            add(H[j], change[j] / seen, change, k)
            add(H[j], -expected[j] / thought, expected, k)


@kernel
def descend(
    columns: Columns,
    state: State,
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
    new = State(np.empty(k), np.empty(n), np.empty(n), np.empty(k), H, age)
    bound, ridge, slack = np.empty(k), np.empty(k), np.empty(k)
    scale = evaluate(columns, state, state)[2]
    solved, taken, last, stuck = 0, 0, np.inf, False
    while solved < len(lams):
        lam, worst = lams[solved], 0.0
        for j in range(k):
            bound[j], ridge[j] = lam * columns.absolute[j], lam * columns.square[j]
            size = columns.norms[j] * scale
            slack[j] = max(tolerance * min(lam, size), 2 * EPS * size, 1e-300) / 2
            rest = state.pull[j] - ridge[j] * x[j]
            gap = abs(rest) - bound[j] if x[j] == 0 else abs(rest - bound[j] * np.sign(x[j]))
            worst = max(worst, gap / (2 * slack[j]))
        if worst <= 1 or stuck:
            for j in range(k):
                xs[solved, j] = x[j]
            for i in range(n):
                etas[solved, i] = state.eta[i]
            solved, last, stuck = solved + 1, np.inf, False
            continue
        # An H that has served for longer than it takes to compute is held to a higher standard.
        if worst > (_OLD_GAIN if age[0] > k / 2 else _GAIN) * last or n * k * k < _CHEAP:
            age[0] = np.inf
        if taken >= steps:
            break
        fresh = age[0] == np.inf
        if fresh:
            hessian(columns, state.eta, H)
        age[0] = 0.0 if fresh else age[0] + 1
        for j in range(k):
            new.x[j] = x[j]
            slack[j] *= max(1.0, 1e-4 * worst)  # a tie with an active column must not enter
        minimize(H, state.pull, bound, ridge, slack, new.x)
        for _ in range(200):
            rise, longest, scale = evaluate(columns, state, new)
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
            _update(state, new)
        for j in range(k):
            x[j], state.pull[j] = new.x[j], new.pull[j]
        for i in range(n):
            state.eta[i], state.score[i] = new.eta[i], new.score[i]
        taken, last = taken + 1, worst
    return solved, taken
