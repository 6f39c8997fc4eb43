"""The active set that both compiled solvers keep, and the steps that they share.

A column is *active* while its coefficient may be nonzero, with a fixed sign. There are k such
columns. R is an upper triangle, with RᵀR the objective's second derivative on them. A column's
*pull* is |aⱼᵀr|, where r = y − Aθ is the residual.

Loops stand where NumPy would use slices, because Numba compiles them many times faster.
"""

from typing import NamedTuple

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner
from bayesridge.ground.vector_kernel import copy, dot, subtract

# How a solver returns. After PAUSED, which lets Ctrl-C through, the same call goes on.
SOLVED, PAUSED, STALLED, FULL = 0, 1, 2, 3  # FULL: it has no room for another active column
PAUSE = 5e8  # multiplications between pauses

# A column's status. A BARRED one gained nothing by entering: its excess pull is rounding error.
OPEN, ACTIVE, BARRED, SKIPPED = 0, 1, 2, 3

KKT = 1e-12  # the share of its bound by which a pull may exceed it
_STRIDE = 0.4  # a cold start lowers the bound by this factor at a time
_BINS = 512


class ActiveSet(NamedTuple):
    """Kernels cannot assign to a field, so a number that changes is an array of one entry."""

    size: Array  # k
    steps: Array  # taken on the present response
    stage: Array  # the bound on the pulls, on its way down to the one asked for
    finished: Array  # how many responses are solved
    # The first k entries of these describe the active columns, in order of entry.
    column: Array  # its position in A
    sign: Array
    theta: Array
    step: Array  # the direction in which θ moves next
    R: Array
    # These have an entry for every column.
    status: Array
    pull: Array  # when last computed
    shortlist: Array  # the columns worth searching between checks of them all
    tally: Array  # room for a histogram of the pulls


def empty_set(p: int, most: int) -> ActiveSet:
    """For p columns, with room for ``most`` active ones and a candidate."""
    room = most + 1
    return ActiveSet(
        size=np.zeros(1, np.int64),
        steps=np.zeros(1, np.int64),
        stage=np.zeros(1),
        finished=np.zeros(1, np.int64),
        column=np.zeros(room, np.int64),
        sign=np.zeros(room),
        theta=np.zeros(room),
        step=np.zeros(room),
        R=np.empty((room, room)),
        status=np.zeros(p, np.int8),
        pull=np.zeros(p),
        shortlist=np.zeros(p, np.int64),
        tally=np.zeros(_BINS + 1, np.int64),
    )


@inner
def forward_substitute(R: Array, k: int, values: Array) -> None:
    """Replace the first k values by R⁻ᵀ times them."""
    for i in range(k):
        values[i] /= R[i, i]
        subtract(values[i + 1 : k], values[i], R[i][i + 1 : k])


@inner
def back_substitute(R: Array, k: int, values: Array) -> None:
    """Replace the first k values by R⁻¹ times them."""
    for i in range(k - 1, -1, -1):
        values[i] = (values[i] - dot(R[i][i + 1 : k], values[i + 1 : k])) / R[i, i]


@inner
def _turn(upper: Array, lower: Array, cosine: float, sine: float) -> None:
    for i in range(len(upper)):
        a, b = upper[i], lower[i]
        upper[i], lower[i] = cosine * a + sine * b, cosine * b - sine * a


@inner
def remove(active: ActiveSet, position: int, rows: Array) -> None:
    """Delete an active column. Givens rotations restore the triangle, and turn ``rows`` alike."""
    R, k = active.R, active.size[0] - 1
    active.size[0] = k
    active.status[active.column[position]] = OPEN
    for i in range(k + 1):
        row = R[i][position if i <= position else i - 1 : k + 1]
        copy(row, row[1:])
    for i in range(position, k):
        active.column[i] = active.column[i + 1]
        active.sign[i], active.theta[i] = active.sign[i + 1], active.theta[i + 1]
        length = np.hypot(R[i, i], R[i + 1, i])
        cosine, sine = R[i, i] / length, R[i + 1, i] / length
        _turn(R[i][i:k], R[i + 1][i:k], cosine, sine)
        _turn(rows[i], rows[i + 1], cosine, sine)


@inner
def first_zero(active: ActiveSet, limit: float) -> tuple[int, float]:
    """Which coefficient first reaches 0 along θ + t·step, and that t. −1 if none by ``limit``."""
    first = -1
    for i in range(active.size[0]):
        if active.sign[i] * active.step[i] < 0 and -active.theta[i] / active.step[i] <= limit:
            first, limit = i, -active.theta[i] / active.step[i]
    return first, limit if limit > 0 else 0.0


@inner
def reopen(status: Array) -> None:
    for j in range(len(status)):
        status[j] = OPEN if status[j] == BARRED else status[j]


@inner
def check_all(
    active: ActiveSet, columns: Array, norms: Array, residual: Array, bound: float, rounding: float
) -> bool:
    """Compute every pull, and say whether θ is optimal. If it is not, choose the next stage.

    ``rounding`` is the rounding error of a pull, for a column of length 1.
    """
    largest, violated = 0.0, False
    for j in range(len(norms)):
        active.pull[j] = bound
        if active.status[j] == OPEN:
            pull = active.pull[j] = abs(dot(columns[j], residual))
            largest = pull if pull > largest else largest
            violated |= pull > bound * (1 + KKT) + rounding * norms[j]
    if not violated and (active.stage[0] == bound or active.stage[0] == np.inf):
        return True
    # Following the bound down keeps the active set small, which is faster than one leap.
    if _STRIDE * largest < active.stage[0]:
        active.stage[0] = _STRIDE * largest if _STRIDE * largest > bound else bound
    return False


@inner
def make_shortlist(active: ActiveSet, size: int) -> int:
    """List the active columns and about ``size`` others with the largest pulls. Say how many."""
    pull, status, tally = active.pull, active.status, active.tally
    largest = 0.0
    for j in range(len(pull)):
        if status[j] == OPEN and pull[j] > largest:
            largest = pull[j]
    if largest == 0:
        return 0
    scale = _BINS / largest
    for i in range(len(tally)):
        tally[i] = 0
    for j in range(len(pull)):
        if status[j] == OPEN and pull[j] * scale >= 0:  # a NaN must not become an index
            tally[int(pull[j] * scale)] += 1
    lowest, total = _BINS, tally[_BINS]
    while lowest > 0 and total < size:
        lowest -= 1
        total += tally[lowest]
    listed = 0
    for j in range(len(pull)):
        if status[j] == ACTIVE or (status[j] == OPEN and pull[j] * scale >= lowest):
            active.shortlist[listed] = j
            listed += 1
    return listed
