"""Proximal Newton steps on a few columns along λ, compiled once for every likelihood.

x holds the columns' coefficients. Each step minimizes the penalty plus a quadratic approximation of
the loss, by the active-set method. The Hessian H costs as much as many gradients when the columns
are long, so it is then carried from step to step by the BFGS formula, and computed afresh only when
a step gains too little.

``loss``, ``derivatives`` and ``coupling`` are a likelihood's, as ``loss_kernel.py`` describes them.
"""

from typing import Any, NamedTuple

import numpy as np

from bayesridge.frequentist.penalties.active_set_kernel import (
    Objective,
    active_set,
    minimize,
    violation,
)
from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.compiled import inner, kernel
from bayesridge.ground.vector_kernel import copy, dot, subtract

_CHEAP = 1e6  # multiplications; a Hessian that takes fewer is computed at every step
_GAIN, _OLD_GAIN = 0.2, 0.02  # a step should leave at most this share of the gap
_LONGEST = 20.0  # no step changes any η by much more
_SHORT = 0.1  # over such a change in η, the trapezoid rule gives the change in the loss
_MARGIN = 1e-11  # keeps a difference of two matrices from rounding to below 0
_STRIP = 512  # rows, which stay in the processor's cache between their two uses


class Problem(NamedTuple):
    """The data, and penalty(x) = Σ absoluteⱼ·|xⱼ| + ½·Σ squareⱼ·xⱼ²."""

    columns: Array  # a row for each, in order of the block of η that it adds to
    bounds: Array  # where each block's columns start, and where the last end
    norms: Array  # weighted by w
    absolute: Array
    square: Array
    table: Array
    nuisance: float
    couplings: int


class Iterate(NamedTuple):
    x: Array
    score: Array  # minus the loss's gradient in x
    eta: Array
    row_scores: Array  # weighted, like the next
    row_information: Array


@inner
def _iterate(x: Array, eta: Array) -> Iterate:
    return Iterate(x, np.zeros(len(x)), eta, np.zeros(len(eta)), np.zeros(len(eta)))


@inner
def _differentiate(derivatives: Any, problem: Problem, at: Iterate) -> float:
    """Fill ``at`` from its η. Returns the size to which the scores' rounding is proportional."""
    eta, scores, information, w = at.eta, at.row_scores, at.row_information, problem.table[0]
    derivatives(problem.table, problem.nuisance, eta, scores, information)
    squares, n = 0.0, problem.columns.shape[1]
    for i in range(len(eta)):
        squares += ((abs(scores[i]) + 2 * information[i]) * (1 + abs(eta[i]))) ** 2 / w[i]
    for b in range(len(problem.bounds) - 1):
        low, high = problem.bounds[b], problem.bounds[b + 1]
        if low < high:
            np.dot(problem.columns[low:high], scores[b * n : (b + 1) * n], at.score[low:high])
    return np.sqrt(squares)


@inner
def _move(problem: Problem, old: Iterate, new: Iterate) -> float:
    """Give ``new`` the η of its x, and return the largest change in η."""
    step, longest, n = np.zeros(len(old.x)), 0.0, problem.columns.shape[1]
    for j in range(len(step)):
        step[j] = new.x[j] - old.x[j]
    for b in range(len(problem.bounds) - 1):
        low, high, own = problem.bounds[b], problem.bounds[b + 1], new.eta[b * n : (b + 1) * n]
        own.fill(0.0)
        if low < high:
            np.dot(step[low:high], problem.columns[low:high], own)
    for i in range(len(new.eta)):
        longest = max(longest, abs(new.eta[i]))
        new.eta[i] += old.eta[i]
    return longest


@inner
def _rise(
    loss: Any, problem: Problem, lam: float, old: Iterate, new: Iterate, longest: float
) -> float:
    """Of the objective. It is summed from differences, since the totals would cancel."""
    rise, losses = 0.0, np.empty((2, len(old.eta)))
    if longest >= _SHORT:
        loss(problem.table, problem.nuisance, old.eta, losses[0])
        loss(problem.table, problem.nuisance, new.eta, losses[1])
    for i in range(len(old.eta)):
        change = new.eta[i] - old.eta[i]
        if (longest if problem.couplings else abs(change)) < _SHORT:
            rise -= change * (old.row_scores[i] + new.row_scores[i]) / 2
        else:
            rise += losses[1, i] - losses[0, i]
    for j in range(len(old.x)):
        before, after = old.x[j], new.x[j]
        rise += lam * problem.absolute[j] * (abs(after) - abs(before))
        rise += lam * problem.square[j] * (after - before) * (after + before) / 2
    return rise


@inner
def _hessian(coupling: Any, problem: Problem, at: Iterate, H: Array) -> None:
    k, n = problem.columns.shape
    H.fill(0.0)
    if problem.couplings:
        M = np.empty((k, problem.couplings))
        coupling(problem.table, at.eta, at.row_information, problem.columns, problem.bounds, M)
        np.dot(M, M.T, H)
        for j in range(k):
            subtract(H[j], 2.0, H[j])
            H[j, j] *= 1 - _MARGIN
    for b in range(len(problem.bounds) - 1):
        low, high = problem.bounds[b], problem.bounds[b + 1]
        if low < high:
            _add_products(problem.columns[low:high], at.row_information[b * n :], H, low)


@inner
def _add_products(columns: Array, weights: Array, H: Array, first: int) -> None:
    """To the block of H that starts at [first, first]."""
    k, n = columns.shape
    product = np.empty((k, k))
    for start in range(0, n, _STRIP):
        size = min(_STRIP, n - start)
        strip, roots = np.empty((k, size)), np.zeros(size)
        for i in range(size):
            roots[i] = np.sqrt(weights[start + i])
        for j in range(k):
            column = columns[j][start:]
            for i in range(size):
                strip[j, i] = column[i] * roots[i]
        np.dot(strip, strip.T, product)
        for j in range(k):
            subtract(H[first + j][first:], -1.0, product[j])


@inner
def _bfgs(H: Array, old: Iterate, new: Iterate) -> None:
    """Update H so that it takes the last move to the change of the gradient."""
    k = len(H)
    move, change, expected = np.zeros(k), np.zeros(k), np.zeros(k)
    for j in range(k):
        move[j], change[j] = new.x[j] - old.x[j], old.score[j] - new.score[j]
    np.dot(H, move, expected)
    seen, thought = dot(change, move), dot(expected, move)
    if 0.1 * thought < seen < 10 * thought:
        for j in range(k):
            subtract(H[j], -change[j] / seen, change)
            subtract(H[j], expected[j] / thought, expected)


@kernel
def descend(
    loss: Any,
    derivatives: Any,
    coupling: Any,
    problem: Problem,
    x: Array,
    eta: Array,
    H: Array,
    age: float,
    lams: Array,
    tolerance: float,
    steps: int,
    xs: Array,
    etas: Array,
) -> tuple[int, int, float]:
    """Move x and η to each λ's solution in turn, and copy them to the rows of ``xs`` and ``etas``.

    A solution's gaps are below ``tolerance``·λ, or else as small as rounding allows. ``age`` counts
    the steps since H was computed, and is infinite if it has to be. Returns how many λs are solved
    within ``steps`` steps, the steps taken, and the new age.
    """
    k, n = problem.columns.shape
    now, new = _iterate(x, eta), _iterate(np.zeros(k), np.zeros(len(eta)))
    objective, slack = Objective(H, np.zeros(k), np.zeros(k)), np.zeros(k)
    scale = _differentiate(derivatives, problem, now)
    solved, taken, last, stuck = 0, 0, np.inf, False
    while solved < len(lams):
        lam, worst = lams[solved], 0.0
        for j in range(k):
            bound, ridge = lam * problem.absolute[j], lam * problem.square[j]
            objective.bound[j], objective.ridge[j], size = bound, ridge, problem.norms[j] * scale
            slack[j] = max(tolerance * min(lam, size), 2 * EPS * size + 1e-300) / 2
            worst = max(worst, violation(now.score[j], x[j], bound, ridge) / (2 * slack[j]))
        if worst <= 1 or stuck:
            copy(xs[solved], x)
            copy(etas[solved], eta)
            solved, last, stuck = solved + 1, np.inf, False
            continue
        # An H that has served for longer than it takes to compute is held to a higher standard.
        if worst > (_OLD_GAIN if age > k / 2 else _GAIN) * last or n * k * k < _CHEAP:
            age = np.inf
        if taken >= steps:
            break
        fresh = age == np.inf
        if fresh:
            _hessian(coupling, problem, now, H)
        age = 0.0 if fresh else age + 1
        copy(new.x, x)
        copy(new.score, now.score)
        minimize(objective, active_set(objective, new.x, np.True_), new.score, slack, new.x)
        for _ in range(200):
            longest = _move(problem, now, new)
            scale = _differentiate(derivatives, problem, new)
            if longest < 1e-6 or (
                longest < 2 * _LONGEST and _rise(loss, problem, lam, now, new, longest) <= 0
            ):
                break
            for j in range(k):
                new.x[j] = x[j] + (new.x[j] - x[j]) * min(0.5, _LONGEST / longest)
        else:
            return solved, steps, age
        # A tiny exact Newton step that gains nothing has met the rounding of x itself.
        stuck = fresh and longest < 1e-13 and worst > _GAIN * last and worst < 1e4
        if n * k * k >= _CHEAP and longest > 1e-11:
            _bfgs(H, now, new)
        for field in range(len(now)):
            copy(now[field], new[field])
        taken, last = taken + 1, worst
    return solved, taken, age
