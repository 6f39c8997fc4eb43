"""An exact active-set lasso solver, compiled.

With the active columns S and their signs s fixed, the lasso's stationary point solves

    A_SᵀA_S θ = A_Sᵀy − λs,   that is   Rθ = Qᵀy − λR⁻ᵀs   where A_S = QR.

The solver walks toward that point, drops a column whose coefficient reaches zero on the way,
and adds the column that most violates |a_jᵀr| ≤ λ, until none does. Each step lowers the
objective, so it ends. Q and R are updated, never recomputed. Only a small working set is
searched between checks of all the columns.

``columns`` is Aᵀ. A ``state`` is (Qᵀ, R, active columns, signs, their θ, [count], |Aᵀr|).
"""

from typing import Any

import numpy as np

from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.compiled import kernel

State = tuple[Array, Array, Array, Array, Array, Array, Array]

_KKT = 1e-12  # of λ
_DEPENDENT = 1e-11
_STRIDE = 0.4  # a cold start lowers λ by this factor at a time


@kernel
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def subtract(target: Array, factor: float, source: Array) -> None:
    for i in range(len(source)):
        target[i] -= factor * source[i]


@kernel
def new_state(p: int, m: int) -> State:
    most = min(p, m) + 1
    Q, R = np.empty((most, m)), np.empty((most, most))
    active, count = np.zeros(most, np.int64), np.zeros(1, np.int64)
    return Q, R, active, np.zeros(most), np.zeros(most), count, np.zeros(p)


@kernel
def _back_substitute(R: Array, k: int, values: Array) -> None:
    for i in range(k - 1, -1, -1):
        values[i] = (values[i] - dot(R[i, i + 1 : k], values[i + 1 : k])) / R[i, i]


@kernel
def _append(state: State, column: Array, norm: float) -> bool:
    """Extend Q and R by Gram-Schmidt. False if the column lies in the active ones' span."""
    Q, R, k = state[0], state[1], state[5][0]
    for i in range(len(column)):
        Q[k, i] = column[i]
    for i in range(k):
        R[i, k] = 0.0
    length = norm
    for _ in range(2):
        for i in range(k):
            overlap = dot(Q[i], Q[k])
            subtract(Q[k], overlap, Q[i])
            R[i, k] += overlap
        before, length = length, np.sqrt(dot(Q[k], Q[k]))
        if length > 0.3 * before:  # little cancelled, so once is enough
            break
    if length <= _DEPENDENT * norm or k == len(column):
        return False
    R[k, k] = length
    for i in range(len(column)):
        Q[k, i] /= length
    return True


@kernel
def _turn(upper: Array, lower: Array, cosine: float, sine: float) -> None:
    for i in range(len(upper)):
        a, b = upper[i], lower[i]
        upper[i], lower[i] = cosine * a + sine * b, cosine * b - sine * a


@kernel
def _remove(state: State, position: int) -> None:
    """Delete an active column, and make R triangular again by Givens rotations."""
    Q, R, active, signs, theta, count, _ = state
    k = count[0] = count[0] - 1
    for i in range(k + 1):
        for j in range(max(position, i - 1), k):
            R[i, j] = R[i, j + 1]
    for i in range(position, k):
        active[i], signs[i], theta[i] = active[i + 1], signs[i + 1], theta[i + 1]
        length = np.hypot(R[i, i], R[i + 1, i])
        cosine, sine = R[i, i] / length, R[i + 1, i] / length
        _turn(R[i, i:k], R[i + 1, i:k], cosine, sine)
        _turn(Q[i], Q[i + 1], cosine, sine)


@kernel
def _first_zero(state: State, direction: Array, limit: float) -> tuple[int, float]:
    """Which coefficient first reaches zero along θ + t·direction, for t up to ``limit``."""
    signs, theta, first = state[3], state[4], -1
    for i in range(state[5][0]):
        if signs[i] * direction[i] < 0 and -theta[i] / direction[i] <= limit:
            first, limit = i, -theta[i] / direction[i]
    return first, limit if limit > 0 else 0.0


@kernel
def _settle(state: State, y: Array, lam: float, residual: Array) -> None:
    """Reach the best θ on the active columns with their signs, and write its residual."""
    Q, R, _, signs, theta, count, _ = state
    fit, step = np.empty(len(theta)), np.empty(len(theta))
    while True:
        k = count[0]
        for i in range(k):
            step[i] = signs[i]
        for i in range(k):
            step[i] /= R[i, i]
            subtract(step[i + 1 : k], step[i], R[i, i + 1 : k])
            fit[i] = step[i] = dot(Q[i], y) - lam * step[i]
        _back_substitute(R, k, step)
        subtract(step, 1.0, theta[:k])
        first, t = _first_zero(state, step, 1.0)
        subtract(theta, -t, step[:k])
        if first < 0:
            break
        _remove(state, first)
    for i in range(len(y)):
        residual[i] = y[i]
    for i in range(k):
        subtract(residual, fit[i], Q[i])


@kernel
def _enter(state: State, column: Array, norm: float, j: int, sign: float) -> bool:
    """Activate column j. One that the active columns span takes the place of one of them."""
    _, R, active, signs, theta, count, _ = state
    value = 0.0
    while not _append(state, column, norm):
        k = count[0]
        step = np.empty(k)
        for i in range(k):
            step[i] = -sign * R[i, k]
        _back_substitute(R, k, step)
        # Along this step the fit stands still, and the L1 norm changes by 1 + signs·step.
        first, t = _first_zero(state, step, np.inf)
        if first < 0 or (value == 0 and 1 + dot(step, signs) > -1e-11):
            return False
        subtract(theta, -t, step)
        value += sign * t
        _remove(state, first)
    k = count[0]
    active[k], signs[k], theta[k] = j, sign, value
    count[0] = k + 1
    return True


@kernel
def _shortlist(state: State, closed: Array, size: int) -> Array:
    """The active columns, and about ``size`` others with the largest |a_jᵀr| when last seen."""
    active, k, pull = state[2], state[5][0], state[6]
    top = 0.0
    for j in range(len(pull)):
        if not closed[j]:
            top = max(top, pull[j])
    bins = 512
    tally, scale = np.zeros(bins + 1, np.int64), bins / top if top > 0 else 0.0
    for j in range(len(pull)):
        if not closed[j]:
            tally[int(pull[j] * scale)] += 1
    lowest, total = bins, tally[bins]
    while lowest > 0 and total < size:
        lowest -= 1
        total += tally[lowest]
    chosen = np.empty(total + k, np.int64)
    for i in range(k):
        chosen[i] = active[i]
    for j in range(len(pull)):
        if not closed[j] and int(pull[j] * scale) >= lowest:
            chosen[k] = j
            k += 1
    return chosen


@kernel
def _mark(state: State, closed: Array, value: bool) -> None:
    for i in range(state[5][0]):
        closed[state[2][i]] = value


@kernel
def solve(
    columns: Array, norms: Array, y: Array, lam: float, state: State, skip: int, residual: Array
) -> bool:
    """Move ``state`` to the solution at λ, without column ``skip``. False if it stalls."""
    p, pull = len(norms), state[6]
    slack, rounding = lam * (1 + _KKT), 4 * EPS * np.sqrt(dot(y, y))
    closed, barred = np.zeros(p, np.bool_), np.zeros(p, np.bool_)
    if skip >= 0:
        closed[skip] = barred[skip] = True
    _settle(state, y, lam, residual)
    _mark(state, closed, True)
    steps, stale = 0, state[5][0] > 0
    stage = lam if stale else np.inf
    while True:
        if not stale:
            largest, violated = 0.0, False
            for j in range(p):
                pull[j] = lam if closed[j] else abs(dot(columns[j], residual))
                if not (closed[j] or barred[j]):
                    largest = max(largest, pull[j])
                    violated |= pull[j] > slack + rounding * norms[j]
            if not violated and (stage == lam or stage == np.inf):
                return True
            # Following λ down keeps the active set small, which is faster than one leap.
            stage = max(lam, min(stage, _STRIDE * largest))
            _mark(state, closed, False)
            _settle(state, y, stage, residual)
            _mark(state, closed, True)
        stale = False
        shortlist = _shortlist(state, closed, 40 + 2 * state[5][0])
        while True:
            best, best_score, best_sign = -1, 0.0, 0.0
            for j in shortlist:
                if not (closed[j] or barred[j]):
                    gradient = dot(columns[j], residual)
                    excess = abs(gradient) - stage * (1 + _KKT) - rounding * norms[j]
                    if excess > best_score * norms[j]:
                        best, best_score, best_sign = j, excess / norms[j], np.sign(gradient)
            if best < 0:
                break
            _mark(state, closed, False)
            entered = _enter(state, columns[best], norms[best], best, best_sign)
            _settle(state, y, stage, residual)
            _mark(state, closed, True)
            if entered and closed[best]:
                for j in shortlist:
                    barred[j] = j == skip
            else:
                barred[best] = True  # its violation is rounding error: entering gains nothing
            steps += 1
            if steps > 2000 + 200 * len(state[4]):
                return False


@kernel
def scatter(state: State, theta: Array) -> None:
    for i in range(state[5][0]):
        theta[state[2][i]] = state[4][i]


@kernel
def _copy(source: State, target: State) -> None:
    k = target[5][0] = source[5][0]
    for i in range(k):
        target[2][i], target[3][i], target[4][i] = source[2][i], source[3][i], source[4][i]
        for j in range(source[0].shape[1]):
            target[0][i, j] = source[0][i, j]
        for j in range(i, k):
            target[1][i, j] = source[1][i, j]
    for j in range(len(source[6])):
        target[6][j] = source[6][j]


@kernel
def refit(columns: Array, norms: Array, ys: Array, lam: float, start: State) -> tuple[Array, Any]:
    """One solution per row of ``ys``, each from ``start``, and whether all converged."""
    state, residual = new_state(len(norms), ys.shape[1]), np.empty(ys.shape[1])
    thetas, converged = np.zeros((len(ys), len(norms))), True
    for b in range(len(ys)):
        _copy(start, state)
        converged &= solve(columns, norms, ys[b], lam, state, -1, residual)
        scatter(state, thetas[b])
    return thetas, converged
