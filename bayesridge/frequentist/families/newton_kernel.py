"""Penalized Newton steps on a few columns along λ, compiled once for every family.

x holds the columns' coefficients. The Hessian H of the loss costs as much as many gradients when
the columns are long, so it is then carried from step to step by the BFGS formula, and computed
afresh only when a step gains too little.
"""

from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.families.base import LARGEST_ETA, Form
from bayesridge.frequentist.families.quadratic_kernel import add, dot, minimize
from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.compiled import kernel

_STRIP = 512  # rows, which stay in the processor's cache between their two uses
_CHEAP = 1e6  # multiplications; a Hessian that takes fewer is computed at every step
_GAIN = 0.2  # a step should leave at most this share of the gap
_SHORT = 0.1  # over such a change in η, the trapezoid rule gives the change in the loss
_LONGEST = 20.0  # no step changes any η by much more


class Columns(NamedTuple):
    """The loss, and penalty(x) = Σ absoluteⱼ|xⱼ| + ½Σ squareⱼxⱼ²."""

    values: Array  # a row for each column
    norms: Array  # weighted by w
    absolute: Array
    square: Array
    y: Array
    w: Array
    form: Form


class State(NamedTuple):
    x: Array
    eta: Array
    score: Array  # weighted, of each row
    pull: Array  # minus the loss's gradient in x
    H: Array  # its first entry is negative when it must be computed afresh


@kernel
def _hessian(columns: Columns, eta: Array, H: Array) -> None:
    (k, n), (saturation, bounded) = columns.values.shape, columns.form
    for start in range(0, n, _STRIP):
        size = min(_STRIP, n - start)
        roots, strip = np.empty(size), np.empty((k, size))
        for i in range(size):
            e = np.exp(min(eta[start + i], LARGEST_ETA))
            trials = 1 + (saturation - bounded) * columns.y[start + i]
            roots[i] = np.sqrt(columns.w[start + i] * trials * e) / (1 + saturation * e)
        for j in range(k):
            column = columns.values[j, start:]
            for i in range(size):
                strip[j, i] = column[i] * roots[i]
        product = np.dot(strip, strip.T)
        for j in range(k):
            for i in range(k):
                H[j, i] = product[j, i] + (H[j, i] if start else 0.0)


@kernel
def _try(columns: Columns, old: State, new: State) -> tuple[float, float, float]:
    """Fill ``new`` from its x: the loss's rise, η's largest move, and the scores' rounding scale."""
    (k, n), (saturation, bounded) = columns.values.shape, columns.form
    rise, longest, scale, moves = 0.0, 0.0, 0.0, np.empty(_STRIP)
    for j in range(k):
        new.pull[j] = 0.0
    for start in range(0, n, _STRIP):
        size = min(_STRIP, n - start)
        for i in range(size):
            moves[i] = 0.0
        for j in range(k):
            if new.x[j] != old.x[j]:
                add(moves, new.x[j] - old.x[j], columns.values[j, start:], size)
        for i in range(start, start + size):
            move, y, w = moves[i - start], columns.y[i], columns.w[i]
            eta = new.eta[i] = old.eta[i] + move
            e = np.exp(min(eta, LARGEST_ETA))
            failures, damp = 1 - bounded * y, 1 / (1 + saturation * e)
            new.score[i] = w * (y - failures * e) * damp
            scale += w * ((y + failures * e) * damp * (1 + abs(eta))) ** 2
            longest = max(longest, abs(move))
            if abs(move) < _SHORT:
                rise -= move * (old.score[i] + new.score[i]) / 2
            else:
                before = np.exp(min(old.eta[i], LARGEST_ETA))
                grown = e - before
                if saturation > 0:
                    grown = (np.log1p(saturation * e) - np.log1p(saturation * before)) / saturation
                capped = min(eta, LARGEST_ETA) - min(old.eta[i], LARGEST_ETA)
                rise += w * ((failures + saturation * y) * grown - y * capped)
                rise += w * failures * (move - capped)
        for j in range(k):
            new.pull[j] += dot(columns.values[j, start:], new.score[start:], size)
    return rise, longest, np.sqrt(scale)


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
    (k, n), x, H = columns.values.shape, state.x, state.H
    new = State(np.empty(k), np.empty(n), np.empty(n), np.empty(k), H)
    bound, ridge, slack = np.empty(k), np.empty(k), np.empty(k)
    scale = _try(columns, state, state)[2]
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
        if fresh := H[0, 0] < 0 or worst > _GAIN * last or n * k * k < _CHEAP:
            H[0, 0] = -1.0
        if taken >= steps:
            break
        if fresh:
            _hessian(columns, state.eta, H)
        for j in range(k):
            new.x[j] = x[j]
            slack[j] *= max(1.0, 1e-4 * worst)  # a tie with an active column must not enter
        minimize(H, state.pull, bound, ridge, slack, new.x)
        for _ in range(200):
            rise, longest, scale = _try(columns, state, new)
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
