"""An exact active-set solver on cross-products, compiled. ``active_kernel.py`` defines its terms.

It minimizes ½‖y − Aθ‖² + bound·Σ|θⱼ| + ½·Σ ridgeⱼ·θⱼ². With the active columns and their signs s
fixed, the objective falls along θⱼ at the rate

    slopeⱼ = aⱼᵀr − ridgeⱼ·θⱼ − bound·sⱼ,

and Newton's step is (RᵀR)⁻¹·slope. The solver takes that step, drops a column whose coefficient
reaches zero on the way, and adds several columns whose pulls exceed the bound, until none does.
Slopes always come from the residual itself, so rounding in R costs steps and not accuracy.

It can begin at any θ, which makes it the way to finish an approximate solution.
"""

from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.penalties.active_kernel import (
    ACTIVE,
    BARRED,
    FULL,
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
from bayesridge.frequentist.penalties.gram_kernel import Gram, empty_gram, extend, factor, full_gram
from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.compiled import inner, kernel
from bayesridge.ground.parallel import advance
from bayesridge.ground.vector_kernel import NONE, copy, dot, subtract

_STRONG = 0.3  # columns enter together if they have this share of the largest excess
_TOGETHER = 64  # and at most this many, so that a step stays short


class Objective(NamedTuple):
    columns: Array  # Aᵀ
    norms: Array  # the lengths of A's columns
    bound: float
    ridge: Array


class State(NamedTuple):
    """What one solution leaves for the next."""

    active: ActiveSet
    gram: Gram
    slope: Array  # of each active column, as a matrix of one column


class Fits(NamedTuple):
    """A row for each response."""

    thetas: Array
    residuals: Array
    outcomes: Array  # SOLVED, STALLED or FULL
    # The least share of an active column's squared length that the ones before it leave.
    independence: Array


def new_state(p: int, most: int, products: Array | None = None) -> State:
    """For p columns, at most ``most`` of them active. ``products`` is AᵀA, if that is at hand."""
    gram = empty_gram(p, min(p, 2 * most)) if products is None else full_gram(products)
    return State(empty_set(p, most), gram, np.zeros((most + 1, 1)))


def solve(
    objective: Objective, ys: Array, guesses: Array, state: State, skips: Array | None = None
) -> Fits:
    """Solve for each row of ``ys``, from its guess, and without its column in ``skips``."""
    count = len(ys)
    ys = np.require(ys, float, ["C", "W"])  # another layout would be compiled anew
    thetas = np.empty((count, len(objective.norms)))
    thetas[:] = guesses
    fits = Fits(thetas, np.empty_like(ys), np.empty(count, np.int64), np.ones(count))
    state.active.finished[0] = 0
    while state.active.finished[0] < count:
        _solve_rows(objective, ys, np.full(count, -1) if skips is None else skips, state, fits)
        advance(0)
    return fits


@inner
def _measure(
    objective: Objective, y: Array, state: State, residual: Array, slack: float
) -> tuple[bool, float]:
    """Write the residual and the slopes. Returns whether all are 0, and a pull's rounding error."""
    active, stage = state.active, state.active.stage[0]
    copy(residual, y)
    squares = dot(y, y)
    for i in range(active.size[0]):
        subtract(residual, active.theta[i], objective.columns[active.column[i]])
        size = active.theta[i] * objective.norms[active.column[i]]
        squares += size * size
    settled, rounding = True, slack * 4 * EPS * np.sqrt(squares)
    for i in range(active.size[0]):
        j = active.column[i]
        held = objective.ridge[j] * active.theta[i] + stage * active.sign[i]
        state.slope[i, 0] = dot(objective.columns[j], residual) - held
        settled &= abs(state.slope[i, 0]) <= KKT * abs(held) + rounding * objective.norms[j]
    return settled, rounding


@inner
def _newton(state: State, new: int) -> tuple[int, float]:
    """Reach the best θ on the active columns with their signs.

    Returns how many of the last ``new`` columns have stayed, and the work done.
    """
    active, step, rotated = state.active, state.active.step, state.slope[:, 0]
    k, work = active.size[0], 0.0
    for i in range(k):
        step[i] = rotated[i]
    forward_substitute(active.R, k, step)
    for i in range(k):
        rotated[i] = step[i]  # R⁻ᵀ·slope, which the removal of a column only rotates
    while True:
        k = active.size[0]
        for i in range(k):
            step[i] = rotated[i]
        back_substitute(active.R, k, step)
        first, t = first_zero(active, 1.0)
        subtract(active.theta, -t, step[:k])
        work += k * k
        if first < 0:
            return new, work
        for i in range(k):
            rotated[i] *= 1 - t
        new -= first >= k - new
        remove(active, first, state.slope)


@inner
def _choose(
    objective: Objective, state: State, residual: Array, listed: int, rounding: float
) -> int:
    """Activate some shortlisted columns whose pulls most exceed the stage, if there is room.

    Returns the column of largest excess, or −1 if none has any.
    """
    active, stage = state.active, state.active.stage[0]
    best, best_score = NONE, 0.0
    for i in range(listed):
        j = active.shortlist[i]
        if active.status[j] == OPEN:
            active.pull[j] = abs(dot(objective.columns[j], residual))
            excess = active.pull[j] - stage * (1 + KKT) - rounding * objective.norms[j]
            if excess > best_score * objective.norms[j]:
                best, best_score = j, excess / objective.norms[j]
    if best < 0:
        return best
    share = 2 + active.size[0] // 4
    most = active.size[0] + (share if share < _TOGETHER else _TOGETHER)
    for i in range(-1, listed):
        j, k = best if i < 0 else active.shortlist[i], active.size[0]
        strong = active.pull[j] - stage > (rounding + _STRONG * best_score) * objective.norms[j]
        if active.status[j] == OPEN and strong and k < most and k < len(active.column) - 1:
            gradient = dot(objective.columns[j], residual)
            active.column[k], active.sign[k], active.theta[k] = (
                j,
                1.0 if gradient > 0 else -1.0,
                0.0,
            )
            state.slope[k, 0] = gradient - stage * active.sign[k]
            active.size[0], active.status[j] = k + 1, ACTIVE
    return best


@inner
def _descend(
    objective: Objective, y: Array, state: State, residual: Array, work: float
) -> tuple[int, float]:
    """Move toward the solution for y. Returns the outcome, and ``work`` plus what that took."""
    active, columns = state.active, objective.columns
    listed, slack = make_shortlist(active, 40 + active.size[0]), 1.0
    while True:
        settled, rounding = _measure(objective, y, state, residual, slack)
        # Rounding errors of many like columns add up. Slopes that will not vanish show that.
        slack = 1.0 if settled else slack + (slack < active.size[0])
        active.steps[0] += 1
        if active.steps[0] > 2000 + 20 * len(active.theta):
            return STALLED, work
        if work > PAUSE:
            return PAUSED, work
        best, before = NONE, active.size[0]
        if settled:
            best = _choose(objective, state, residual, listed, rounding)
            if best < 0:
                work += columns.size
                if check_all(active, columns, objective.norms, residual, objective.bound, rounding):
                    return SOLVED, work
                listed = make_shortlist(active, 40 + active.size[0])
                continue
            if active.size[0] == before:
                return FULL, work
        extend(active, state.gram, columns, objective.ridge, before)
        entered = active.size[0] - before
        stayed, effort = _newton(state, entered)
        work += len(y) * (listed + (2 + entered) * before) + effort
        if stayed:
            reopen(active.status)
        elif entered:
            active.status[best] = BARRED


@inner
def _begin(active: ActiveSet, theta: Array, skip: int, bound: float) -> bool:
    """Activate the columns where θ is not 0. False if there is no room for them."""
    k = 0
    for j in range(len(theta)):
        active.status[j] = SKIPPED if j == skip else OPEN
        if theta[j] != 0 and j != skip:
            if k == len(active.column) - 1:
                return False
            active.column[k], active.theta[k], active.status[j] = j, theta[j], ACTIVE
            active.sign[k] = 1.0 if theta[j] > 0 else -1.0
            k += 1
    active.size[0], active.stage[0] = k, bound if k else np.inf
    return True


@kernel
def _solve_rows(objective: Objective, ys: Array, skips: Array, state: State, fits: Fits) -> None:
    """Go on with the unfinished rows of ``ys`` until a pause is due."""
    active, work = state.active, 0.0
    while active.finished[0] < len(ys) and work < PAUSE:
        row = active.finished[0]
        theta = fits.thetas[row]
        if active.steps[0] == 0:
            if not _begin(active, theta, skips[row], objective.bound):
                fits.outcomes[row], active.finished[0] = FULL, row + 1
                continue
            k = active.size[0]
            known = factor(active, state.gram, objective.columns, objective.ridge)
            extend(active, state.gram, objective.columns, objective.ridge, known)
            work += k * k * k / 20
        outcome, work = _descend(objective, ys[row], state, fits.residuals[row], work)
        if outcome == PAUSED:
            return
        for j in range(len(theta)):
            theta[j] = 0.0
        for i in range(active.size[0]):
            theta[active.column[i]] = active.theta[i]
            share = active.R[i, i] / objective.norms[active.column[i]]
            if share * share < fits.independence[row]:
                fits.independence[row] = share * share
        fits.outcomes[row], active.finished[0], active.steps[0] = outcome, row + 1, 0
