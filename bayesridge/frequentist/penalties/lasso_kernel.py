"""An exact active-set lasso solver, compiled. ``active_kernel.py`` defines its terms.

With the active columns A_S and their signs s fixed, the lasso's stationary point solves

    A_SᵀA_S θ = A_Sᵀy − λs,   that is   Rθ = Qᵀy − λR⁻ᵀs   where A_S = QR.

The solver walks toward that point, drops a column whose coefficient reaches zero on the way,
and adds the column whose pull most exceeds λ, until none does. Each step lowers the objective,
so it ends. Q and R are updated, never recomputed. No cross-products are formed, so columns may
be nearly or exactly dependent.

``columns`` is Aᵀ, ``norms`` holds the columns' lengths, and ``basis`` is Qᵀ.
"""

from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.penalties.active_kernel import (
    ACTIVE,
    BARRED,
    KKT,
    OPEN,
    PAUSE,
    PAUSED,
    SKIPPED,
    SOLVED,
    STALLED,
    ActiveSet,
    back_substitute,
    check_all,
    empty_set,
    first_zero,
    forward_substitute,
    make_shortlist,
    remove,
    reopen,
)
from bayesridge.ground.arrays import DEPENDENT, EPS, Array
from bayesridge.ground.compiled import inner, kernel
from bayesridge.ground.parallel import advance
from bayesridge.ground.vector_kernel import NONE, copy, dot, subtract

_LEVEL = 1e-11  # a slope of Σ|θⱼ| that is no steeper than this counts as level


class State(NamedTuple):
    """A solution, and all that the next one can reuse."""

    active: ActiveSet
    basis: Array
    fit: Array  # Rθ, the fitted values' coordinates in the basis
    residual: Array

    @property
    def rank(self) -> int:
        return int(self.active.size[0])


def new_state(p: int, m: int, skip: int = -1) -> State:
    """θ = 0, for p columns of m rows. Column ``skip`` will never enter."""
    most = min(p, m)
    state = State(empty_set(p, most), np.empty((most + 1, m)), np.empty(most + 1), np.empty(m))
    if skip >= 0:
        state.active.status[skip] = SKIPPED
    return state


def solve(
    columns: Array, norms: Array, ys: Array, lam: float, state: State, start: State | None = None
) -> tuple[Array, bool]:
    """One θ for each row of ``ys``, and whether all converged. ``state`` moves to the last.

    Each begins at ``start``, or else where ``state`` stands.
    """
    thetas, converged = np.zeros((len(ys), len(norms))), True
    ys = np.require(ys, float, ["C", "W"])  # another layout would be compiled anew
    state.active.finished[0] = 0
    while state.active.finished[0] < len(ys):
        restart = start is not None
        converged &= _solve_rows(
            columns, norms, ys, float(lam), state, start or state, restart, thetas
        )
        advance(0)
    return thetas, converged


@inner
def _append(state: State, column: Array, norm: float) -> bool:
    """Extend Q and R by Gram-Schmidt. False if the column lies in the active ones' span."""
    R, k = state.active.R, state.active.size[0]
    new, length = state.basis[k], norm
    copy(new, column)
    for i in range(k):
        R[i, k] = 0.0
    for _ in range(2):
        for i in range(k):
            overlap = dot(state.basis[i], new)
            subtract(new, overlap, state.basis[i])
            R[i, k] += overlap
        before, length = length, np.sqrt(dot(new, new))
        if length > 0.3 * before or k == len(column):  # little cancelled, or nothing is left
            break
    if length <= DEPENDENT * norm or k == len(column):
        return False
    R[k, k] = length
    for i in range(len(column)):
        new[i] /= length
    return True


@inner
def _settle(state: State, y: Array, lam: float) -> None:
    """Reach the best θ on the active columns with their signs, and write its residual."""
    active, step = state.active, state.active.step
    while True:
        k = active.size[0]
        copy(step, active.sign[:k])
        forward_substitute(active.R, k, step)
        for i in range(k):
            state.fit[i] = step[i] = dot(state.basis[i], y) - lam * step[i]
        back_substitute(active.R, k, step)
        subtract(step, 1.0, active.theta[:k])
        first, t = first_zero(active, 1.0)
        subtract(active.theta, -t, step[:k])
        if first < 0:
            break
        remove(active, first, state.basis)
    copy(state.residual, y)
    for i in range(k):
        subtract(state.residual, state.fit[i], state.basis[i])


@inner
def _enter(state: State, column: Array, norm: float, j: int, sign: float) -> None:
    """Activate column j. One that the active columns span takes the place of one of them."""
    active, value = state.active, 0.0
    while not _append(state, column, norm):
        k = active.size[0]
        step = active.step[:k]
        for i in range(k):
            step[i] = -sign * active.R[i, k]
        back_substitute(active.R, k, step)
        # Along this step the fit stands still, and Σ|θⱼ| has the slope 1 + signs·step.
        first, t = first_zero(active, np.inf)
        if first < 0 or (value == 0 and 1 + dot(step, active.sign) > -_LEVEL):
            return
        subtract(active.theta, -t, step)
        value += sign * t
        remove(active, first, state.basis)
    k = active.size[0]
    active.column[k], active.sign[k], active.theta[k] = j, sign, value
    active.size[0], active.status[j] = k + 1, ACTIVE


@inner
def _restart(state: State, start: State) -> None:
    active, source, k = state.active, start.active, start.active.size[0]
    active.size[0] = k
    copy(active.column, source.column)
    copy(active.sign, source.sign)
    copy(active.theta, source.theta)
    copy(active.pull, source.pull)
    copy(active.status, source.status)
    copy(state.basis, start.basis[:k])
    copy(active.R, source.R[:k])


@inner
def _descend(
    columns: Array, norms: Array, y: Array, lam: float, state: State, work: float
) -> tuple[int, float]:
    """Move toward the solution for y. Returns the outcome, and ``work`` plus what that took."""
    active, status = state.active, state.active.status
    rounding = 4 * EPS * np.sqrt(dot(y, y))
    listed, best = make_shortlist(active, 40 + 2 * active.size[0]), NONE
    while True:
        _settle(state, y, active.stage[0])
        if best >= 0 and status[best] == ACTIVE:
            reopen(status)
        elif best >= 0:
            status[best] = BARRED
        work += len(y) * (listed + 4 * active.size[0])
        active.steps[0] += 1
        if active.steps[0] > 2000 + 200 * len(active.theta):
            return STALLED, work
        if work > PAUSE:
            return PAUSED, work
        best, best_score, best_sign = NONE, 0.0, 0.0
        for i in range(listed):
            j = active.shortlist[i]
            if status[j] == OPEN:
                gradient = dot(columns[j], state.residual)
                excess = abs(gradient) - active.stage[0] * (1 + KKT) - rounding * norms[j]
                if excess > best_score * norms[j]:
                    best, best_score = j, excess / norms[j]
                    best_sign = 1.0 if gradient > 0 else -1.0
        if best >= 0:
            _enter(state, columns[best], norms[best], best, best_sign)
        else:
            work += columns.size
            if check_all(active, columns, norms, state.residual, lam, rounding):
                return SOLVED, work
            listed = make_shortlist(active, 40 + 2 * active.size[0])


@kernel
def _solve_rows(
    columns: Array,
    norms: Array,
    ys: Array,
    lam: float,
    state: State,
    start: State,
    restart: bool,
    thetas: Array,
) -> bool:
    """Go on with the unfinished rows of ``ys`` until a pause is due. False if one stalls."""
    active, work, outcome = state.active, 0.0, SOLVED
    while active.finished[0] < len(ys) and outcome == SOLVED and work < PAUSE:
        row = active.finished[0]
        if active.steps[0] == 0:
            if restart:
                _restart(state, start)
            reopen(active.status)
            active.stage[0] = lam if active.size[0] else np.inf
        outcome, work = _descend(columns, norms, ys[row], lam, state, work)
        if outcome != PAUSED:
            for i in range(active.size[0]):
                thetas[row, active.column[i]] = active.theta[i]
            active.finished[0], active.steps[0] = row + 1, 0
    return outcome != STALLED
