"""The active-set method that solves the lasso and the elastic net in every family, compiled.

It minimizes a quadratic with Hessian H, plus Σ boundⱼ·|xⱼ| + ½·Σ ridgeⱼ·xⱼ². The *score* is minus
the quadratic's gradient. A coefficient is *active* while it may be nonzero, with a fixed sign sⱼ.
On the active ones the objective is smooth, and Newton's step solves

    (H + diag(ridge))·step = score − ridge·x − bound·s.

The method takes that step, and drops any coefficient that reaches 0 on the way. Then it adds those
whose scores most exceed their bounds, until none does. The Cholesky factor R of the system is
updated at each change.

Loops stand where NumPy would use whole arrays, because Numba compiles them many times faster.
"""

from typing import Any, NamedTuple

import numpy as np

from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.compiled import inner, kernel
from bayesridge.ground.vector_kernel import copy, dot, subtract

_GAP = 1e-12  # of λ: how far a solution's scores may be from their optimal values

_COLLINEAR = 1e-9  # a column is collinear with the active ones if 1 − R² is below this
_STRONG = 0.3  # coefficients enter together if they have this share of the largest violation
_REFINEMENTS = 20
_NONE: Any = np.int64(-1)  # as a position

Flag = bool | np.bool  # Numba would compile a function anew for a plain True or False


class Objective(NamedTuple):
    hessian: Array
    bound: Array
    ridge: Array


class Design(NamedTuple):
    """Of least squares with the penalty λ·(absolute·Σ|θⱼ| + ½·Σ squareⱼ·θⱼ²)."""

    columns: Array  # Aᵀ
    norms: Array  # their lengths
    gram: Array  # AᵀA, or else empty
    absolute: float
    square: Array


class ActiveSet(NamedTuple):
    size: Array  # k, as an array of one entry, since a kernel cannot assign to a field
    members: Array  # the first k entries are the active positions, in order of entry
    signs: Array  # of every coefficient, and 0 for an inactive one
    R: Array


@inner
def _forward_substitute(R: Array, k: int, values: Array) -> None:
    for i in range(k):
        values[i] /= R[i, i]
        subtract(values[i + 1 : k], values[i], R[i][i + 1 : k])


@inner
def _back_substitute(R: Array, k: int, values: Array) -> None:
    for i in range(k - 1, -1, -1):
        values[i] = (values[i] - dot(R[i][i + 1 : k], values[i + 1 : k])) / R[i, i]


@inner
def _nudge(diagonal: float, k: int) -> float:
    """Keeps R regular. It shortens a step a little, but does not move the minimum."""
    return (k + 8) * EPS * diagonal + 1e-200


@inner
def _add(objective: Objective, active: ActiveSet, j: int, sign: float, forced: Flag) -> None:
    """Activate coefficient j. Without a ridge, a collinear one stays out unless it is forced."""
    H, R, k = objective.hessian, active.R, active.size[0]
    new = R[len(R) - 1]
    for i in range(k):
        new[i] = H[j, active.members[i]]
    _forward_substitute(R, k, new)
    unexplained = H[j, j] - dot(new[:k], new)
    if unexplained <= _COLLINEAR * H[j, j] and objective.ridge[j] == 0 and not forced:
        return
    for i in range(k):
        R[i, k] = new[i]
    R[k, k] = np.sqrt(abs(unexplained + objective.ridge[j]) + _nudge(H[j, j], k))
    active.members[k], active.signs[j], active.size[0] = j, sign, k + 1


@inner
def _drop(active: ActiveSet, position: int, values: Array) -> None:
    """Givens rotations make R triangular again, and turn ``values`` like one of its columns."""
    R, k = active.R, active.size[0] - 1
    active.size[0], active.signs[active.members[position]] = k, 0.0
    for i in range(k + 1):
        row = R[i][position if i <= position else i - 1 : k + 1]
        for column in range(len(row) - 1):
            row[column] = row[column + 1]
    for i in range(position, k):
        active.members[i] = active.members[i + 1]
        length = np.hypot(R[i, i], R[i + 1, i])
        cos, sin, upper, lower = R[i, i] / length, R[i + 1, i] / length, R[i][i:k], R[i + 1][i:k]
        for column in range(len(upper)):
            a, b = upper[column], lower[column]
            upper[column], lower[column] = cos * a + sin * b, cos * b - sin * a
        a, b = values[i], values[i + 1]
        values[i], values[i + 1] = cos * a + sin * b, cos * b - sin * a


@inner
def _newton(objective: Objective, active: ActiveSet, score: Array, x: Array, step: Array) -> None:
    """Move x to the minimum over the active coefficients with their signs."""
    R, members, signs = active.R, active.members, active.signs
    rotated = R[len(R) - 1]
    for i in range(active.size[0]):
        j = members[i]
        rotated[i] = score[j] - objective.ridge[j] * x[j] - objective.bound[j] * signs[j]
    _forward_substitute(R, active.size[0], rotated)
    while True:
        k, first, t = active.size[0], _NONE, 1.0
        for i in range(k):
            step[i] = rotated[i]
        _back_substitute(R, k, step)
        for i in range(k):
            j = members[i]
            if objective.bound[j] > 0 and signs[j] * step[i] < 0 and -x[j] / step[i] <= t:
                first, t = i, -x[j] / step[i]
        for i in range(k):
            x[members[i]] += t * step[i]
            rotated[i] *= 1 - t
        if first < 0:
            return
        x[members[first]] = 0.0
        _drop(active, first, rotated)


@inner
def violation(score: float, x: float, bound: float, ridge: float) -> float:
    """Of one coefficient's optimality condition."""
    if x == 0:
        return abs(score) - bound
    return abs(score - ridge * x - (bound if x > 0 else -bound))


@inner
def _add_all(objective: Objective, active: ActiveSet, x: Array, k: int) -> bool:
    """Activate the first k members by LAPACK, which is faster. False if they may be collinear."""
    H, members, system = objective.hessian, active.members, np.zeros((k, k))
    for i in range(k):
        j = members[i]
        for other in range(i):
            system[i, other] = H[j, members[other]]
        system[i, i] = H[j, j] + objective.ridge[j] + _nudge(H[j, j], k)
    try:
        L = np.linalg.cholesky(system)
    except Exception:  # Numba cannot catch a narrower class
        return False
    for i in range(k):
        if not L[i, i] ** 2 > _COLLINEAR * system[i, i]:
            return False
        for other in range(i, k):
            active.R[i, other] = L[other, i]
    for j in members[:k]:
        active.signs[j] = 1.0 if x[j] > 0 else -1.0
    active.size[0] = k
    return True


@inner
def active_set(objective: Objective, x: Array, forced: Flag) -> ActiveSet:
    """Of the nonzero and the unpenalized coefficients. A collinear one becomes 0 unless forced."""
    size = len(x)
    R = np.empty((size + 1, size))  # its last row is working space
    active = ActiveSet(np.zeros(1, np.int64), np.zeros(size, np.int64), np.zeros(size), R)
    k: Any = np.int64(0)  # a literal would compile each helper twice
    for j in range(size):
        if x[j] != 0 or objective.bound[j] == 0:
            active.members[k], k = j, k + 1
    if not _add_all(objective, active, x, k):
        for j in active.members[:k]:
            _add(objective, active, j, 1.0 if x[j] > 0 else -1.0, forced)
            x[j] *= abs(active.signs[j])
    return active


@inner
def minimize(objective: Objective, active: ActiveSet, score: Array, slack: Array, x: Array) -> None:
    """Move x and its score. A violation within ``slack``, or a tiny share of the worst, stays."""
    (H, bound, ridge), size = objective, len(x)
    before, step, excess = np.zeros(size), np.zeros(size), np.zeros(size)
    # Updated scores carry rounding error, on which a tie with an active column must not enter.
    floor = 0.0
    for j in range(size):
        before[j], wrong = x[j], 1e-4 * violation(score[j], x[j], bound[j], ridge[j])
        floor = wrong / slack[j] if wrong > floor * slack[j] else floor
    for turn in range(10 * size + 10):
        _newton(objective, active, score, x, step)
        moved, best = False, 0
        for j in range(size):
            if x[j] != before[j]:
                subtract(score, x[j] - before[j], H[j])
                before[j], moved = x[j], True
        for j in range(size):
            excess[j] = abs(score[j]) - bound[j] - (1 + floor) * slack[j]
            excess[j] = excess[j] / np.sqrt(H[j, j]) if excess[j] > 0 and x[j] == 0 else 0.0
            excess[j] = 0.0 if active.signs[j] else excess[j]
            best = j if excess[j] > excess[best] else best
        if excess[best] == 0 or (turn and not moved):
            return
        most = 2 + active.size[0] + active.size[0] // 4
        for i in range(-1, size):
            j = best if i < 0 else i
            if excess[j] > _STRONG * excess[best] and not active.signs[j] and active.size[0] < most:
                _add(objective, active, j, 1.0 if score[j] > 0 else -1.0, i < 0)
                if not active.signs[j]:  # the active columns may fill the rows
                    break


@inner
def _magnitude(y: Array, theta: Array, norms: Array) -> float:
    """The size of the terms of y − Aθ, to which its rounding error is proportional."""
    total = np.sqrt(dot(y, y))
    for j in range(len(theta)):
        total += abs(theta[j]) * norms[j]
    return total


@inner
def _cross_products(design: Design, subset: Array, out: Array) -> None:
    if len(design.gram):
        for i in range(len(subset)):
            row = design.gram[subset[i]]
            for other in range(len(subset)):
                out[i, other] = row[subset[other]]
        return
    X = np.empty((len(subset), design.columns.shape[1]))
    for i in range(len(subset)):
        copy(X[i], design.columns[subset[i]])
    np.dot(X, X.T, out)


@inner
def _refine(
    design: Design,
    subset: Array,
    objective: Objective,
    active: ActiveSet,
    y: Array,
    x: Array,
    residual: Array,
) -> None:
    """Minimize again and again: scores from the residual restore the digits that AᵀA has lost."""
    size = len(subset)
    before, score, slack, lengths = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    change = last = np.inf
    for refinement in range(_REFINEMENTS + 1):
        copy(residual, y)
        for i in range(size):
            before[i], lengths[i] = x[i], design.norms[subset[i]]
            if x[i] != 0:
                subtract(residual, x[i], design.columns[subset[i]])
        magnitude = _magnitude(y, x, lengths)
        if change <= 1e-10 * magnitude or change > last or refinement == _REFINEMENTS:
            return
        for i in range(size):
            score[i] = dot(design.columns[subset[i]], residual)
            slack[i] = (_GAP * objective.bound[i] + 4 * EPS * magnitude * lengths[i]) / 2
        minimize(objective, active, score, slack, x)
        change, last = 0.0, change
        for i in range(size):
            change += abs(x[i] - before[i]) * lengths[i]


@kernel
def fit_subsets(
    design: Design,
    rows: Array,
    subsets: Array,
    lams: Array,
    ys: Array,
    thetas: Array,
    residuals: Array,
) -> None:
    """Solve these rows, each on its own subset of the columns, which holds all its nonzero θⱼ.

    A row with the same subset as the one before goes on from that one's solution and factor.
    """
    size = subsets.shape[1]
    objective, x = Objective(np.empty((size, size)), np.zeros(size), np.zeros(size)), np.zeros(size)
    for turn in range(len(rows)):
        row, subset, is_new, has_new_ridge = rows[turn], subsets[turn], turn == 0, False
        for i in range(size):
            ridge = lams[row] * design.square[subset[i]]
            is_new |= subset[i] != subsets[turn - 1, i]
            has_new_ridge |= ridge != objective.ridge[i]
            objective.bound[i], objective.ridge[i] = lams[row] * design.absolute, ridge
        if is_new:
            _cross_products(design, subset, objective.hessian)
            for i in range(size):
                x[i] = thetas[row, subset[i]]
        if is_new or has_new_ridge:
            active = active_set(objective, x, np.False_)
        _refine(design, subset, objective, active, ys[row], x, residuals[row])
        for i in range(size):
            thetas[row, subset[i]] = x[i]


@kernel
def check(design: Design, lams: Array, ys: Array, thetas: Array, scores: Array, out: Array) -> None:
    """Write whether each row of ``thetas`` is optimal, up to rounding."""
    for row in range(len(ys)):
        theta, score, bound, failures = thetas[row], scores[row], lams[row] * design.absolute, 0
        rounding = 4 * EPS * _magnitude(ys[row], theta, design.norms)
        for j in range(len(theta)):
            ridge = lams[row] * design.square[j]
            allowed = _GAP * (bound + ridge * abs(theta[j])) + rounding * design.norms[j]
            failures += not violation(score[j], theta[j], bound, ridge) <= allowed
        out[row] = failures == 0
