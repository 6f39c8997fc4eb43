"""The group lasso's solver, compiled. Within a group the columns are orthogonal.

Block descent minimizes exactly over one group at a time, which finds the groups that are 0. It is
slow to finish on correlated columns, so once its sweeps have cost as much as a step of Newton's
method on the nonzero groups, such steps are taken.

With d the squared lengths of a group's columns, c = d·θ_g + score and b = λ√|g|, the group's best
θ_g is 0 if ‖c‖ ≤ b. Otherwise it is c·t/(d·t + b), where its norm t solves ‖c/(d·t + b)‖ = 1.
"""

from typing import NamedTuple

import numpy as np

from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.compiled import inner, kernel
from bayesridge.ground.vector_kernel import copy, dot, subtract

_ROUNDS = 2000


class Blocks(NamedTuple):
    columns: Array  # Aᵀ
    d: Array
    starts: Array  # group g has the columns from starts[g] up to starts[g + 1]
    weights: Array


@inner
def _norm(blocks: Blocks, g: int, values: Array) -> float:
    part = values[blocks.starts[g] : blocks.starts[g + 1]]
    return np.sqrt(dot(part, part))


@inner
def _gap(blocks: Blocks, g: int, lam: float, theta: Array, residual: Array, score: Array) -> float:
    """Write the group's score, and return how far that is from optimal."""
    bound, norm, squares = lam * blocks.weights[g], _norm(blocks, g, theta), 0.0
    for j in range(blocks.starts[g], blocks.starts[g + 1]):
        score[j] = dot(blocks.columns[j], residual)
        squares += (score[j] - (bound * theta[j] / norm if norm else 0.0)) ** 2
    return np.sqrt(squares) - (0.0 if norm else bound)


@inner
def _minimize(blocks: Blocks, g: int, lam: float, theta: Array, residual: Array, c: Array) -> None:
    """Over one group. ``c`` holds its score on entry."""
    d, bound, members = blocks.d, lam * blocks.weights[g], blocks.starts[g : g + 2]
    for j in range(members[0], members[1]):
        c[j] += d[j] * theta[j]
    t = 0.0
    # 1/‖c/(d·t + b)‖ is concave and nearly linear in t, so Newton's steps rise to its root.
    for _ in range(100 if _norm(blocks, g, c) > bound else 0):
        squares = slope = 0.0
        for j in range(members[0], members[1]):
            inverse = 1 / (d[j] * t + bound)
            squares += (c[j] * inverse) ** 2
            slope += (c[j] * inverse) ** 2 * d[j] * inverse
        step = squares * (np.sqrt(squares) - 1) / slope
        t = max(t + step, 0.0)
        if step <= 1e-9 * t:
            break
    for j in range(members[0], members[1]):
        new = c[j] * t / (d[j] * t + bound)
        if new != theta[j]:
            subtract(residual, new - theta[j], blocks.columns[j])
            theta[j] = new


@inner
def _change(blocks: Blocks, groups: Array, theta: Array, step: Array, t: float) -> float:
    """Of the penalty, from θ to θ + t·step, in a form that does not cancel."""
    total = 0.0
    for g in groups:
        grown = squares = 0.0
        for j in range(blocks.starts[g], blocks.starts[g + 1]):
            grown += t * step[j] * (2 * theta[j] + t * step[j])
            squares += (theta[j] + t * step[j]) ** 2
        total += blocks.weights[g] * grown / (np.sqrt(squares) + _norm(blocks, g, theta))
    return total


@inner
def _solve_definite(matrix: Array, values: Array) -> bool:
    """In place, from the lower triangle. False if it is not definite."""
    try:
        L = np.linalg.cholesky(matrix)
    except Exception:  # Numba cannot catch a narrower class
        return False
    for i in range(len(values)):
        values[i] = (values[i] - dot(L[i][:i], values)) / L[i, i]
    for i in range(len(values) - 1, -1, -1):
        values[i] /= L[i, i]
        subtract(values, values[i], L[i][:i])
    return True


@inner
def _newton(blocks: Blocks, groups: Array, lam: float, theta: Array, residual: Array) -> None:
    """One step on these nonzero groups. It stops where the first of them turns back through 0."""
    columns, starts, k = blocks.columns, blocks.starts, 0
    at = np.empty(len(theta), np.int64)
    for g in groups:
        for j in range(starts[g], starts[g + 1]):
            at[k], k = j, k + 1
    hessian, solved, held = np.empty((k, k)), np.empty(k), np.empty((k, len(residual)))
    for i in range(k):
        copy(held[i], columns[at[i]])
    np.dot(held, held.T, hessian)
    i = 0
    for g in groups:
        norm = _norm(blocks, g, theta)
        bend, first = lam * blocks.weights[g] / norm, i
        for j in range(starts[g], starts[g + 1]):
            solved[i] = dot(columns[j], residual) - bend * theta[j]
            for other in range(first, i + 1):
                hessian[i, other] = bend * ((other == i) - theta[j] * theta[at[other]] / norm**2)
            # The nudge makes a step along a dependency long, so that it removes a group.
            hessian[i, i] += blocks.d[j] + 1e-13 * (blocks.d[j] + bend)
            i += 1
    if not _solve_definite(hessian, solved):
        return
    step, moved, t, leaving = np.zeros(len(theta)), np.zeros(len(residual)), 1.0, -1
    for i in range(k):
        step[at[i]] = solved[i]
        subtract(moved, -solved[i], columns[at[i]])
    for g in groups:
        inward = -dot(theta[starts[g] : starts[g + 1]], step[starts[g] : starts[g + 1]])
        if inward * t > _norm(blocks, g, theta) ** 2:
            t, leaving = _norm(blocks, g, theta) ** 2 / inward, g
    gain, curvature = dot(moved, residual), dot(moved, moved)
    for _ in range(30):
        if t * (t * curvature / 2 - gain) + lam * _change(blocks, groups, theta, step, t) <= 0:
            subtract(theta, -t, step)
            subtract(residual, t, moved)
            if leaving >= 0 and starts[leaving + 1] - starts[leaving] == 1:
                theta[starts[leaving]] = 0  # it is, but for rounding
            return
        t, leaving = t / 2, -1


@kernel
def solve(blocks: Blocks, y: Array, lam: float, tolerance: float, theta: Array) -> bool:
    """Move θ until no score is ``tolerance``·λ from optimal. False if it stalls."""
    count, starts = len(blocks.weights), blocks.starts
    residual, score = np.empty(len(y)), np.empty(len(theta))
    allowed, working = np.empty(count), np.empty(count, np.int64)
    nonzero = np.empty(count, np.int64)
    for _ in range(_ROUNDS):
        size = np.sqrt(dot(y, y))
        copy(residual, y)
        for j in range(len(theta)):
            if theta[j]:
                subtract(residual, theta[j], blocks.columns[j])
                size += abs(theta[j]) * np.sqrt(blocks.d[j])
        chosen, width, violated = 0, 0, False
        for g in range(count):
            allowed[g] = tolerance * lam + 4 * EPS * size * np.sqrt(blocks.d[starts[g]])
            wrong = _gap(blocks, g, lam, theta, residual, score) > allowed[g]
            violated |= wrong
            if wrong or _norm(blocks, g, theta):
                working[chosen], chosen = g, chosen + 1
        if not violated:
            return True
        for _ in range(20):
            for sweep in range(1_000_000):
                violated, alive, width = False, 0, 0
                for g in working[:chosen]:
                    if _gap(blocks, g, lam, theta, residual, score) > allowed[g] / 2:
                        violated = True
                        _minimize(blocks, g, lam, theta, residual, score)
                    if _norm(blocks, g, theta):
                        nonzero[alive], alive = g, alive + 1
                        width += starts[g + 1] - starts[g]
                if not violated or sweep >= width * (1 + width / len(y)) / 40:
                    break
            if not violated:
                break
            if alive:
                _newton(blocks, nonzero[:alive], lam, theta, residual)
    return False
