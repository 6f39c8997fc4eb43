"""The penalized minimum of a quadratic, by an active-set method, compiled.

It minimizes ½sᵀHs − pullᵀs + Σ boundⱼ|xⱼ| + ½Σ ridgeⱼxⱼ² over x, where s is x's move from where
it starts. With the active entries' signs fixed that is a linear system, whose Cholesky factor L is
updated as entries reach zero and leave, or break their bound and enter.
"""

from typing import NamedTuple

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner
from bayesridge.ground.vector_kernel import NONE, add_first, copy, dot_first

# This share is added to H's diagonal. It shortens the move a little, but not a move of 0, so the
# caller's iteration ends at the same point; and it lets a dependent column enter like any other.
_DAMPING = 1e-12


class Room(NamedTuple):
    """Scratch, for an x of k entries."""

    L: Array  # k × k
    active: Array  # k integers
    vectors: Array  # 3 × k


@inner
def _extend(L: Array, H: Array, ridge: Array, active: Array, k: int) -> None:
    """Row k of L, for the entry active[k]."""
    j, row = active[k], L[k]
    for i in range(k):
        row[i] = (H[j, active[i]] - dot_first(L[i], row, i)) / L[i, i]
    left = H[j, j] + ridge[j] - dot_first(row, row, k)
    row[k] = np.sqrt((left if left > 0 else 0.0) + _DAMPING * H[j, j] + 1e-200)


@inner
def _remove(L: Array, active: Array, position: int, k: int) -> None:
    """Delete a row, which leaves k, and make L triangular again by Givens rotations."""
    for i in range(position, k):
        active[i] = active[i + 1]
        copy(L[i], L[i + 1][: i + 2])
    for i in range(position, k):
        length = np.sqrt(L[i, i] ** 2 + L[i, i + 1] ** 2)
        cosine, sine = L[i, i] / length, L[i, i + 1] / length
        for j in range(i, k):
            a, b = L[j, i], L[j, i + 1]
            L[j, i], L[j, i + 1] = cosine * a + sine * b, cosine * b - sine * a


@inner
def minimize(
    H: Array, pull: Array, bound: Array, ridge: Array, slack: Array, x: Array, room: Room
) -> None:
    """Move x in place. An entry enters only if it breaks its bound by more than its ``slack``."""
    size, k = len(x), len(x[:0])  # a literal 0 would compile each helper twice
    L, active, left, signs, step = (
        room.L,
        room.active,
        room.vectors[0],
        room.vectors[1],
        room.vectors[2],
    )
    for j in range(size):
        left[j], signs[j] = pull[j], 1.0 if x[j] > 0 else -1.0
        if x[j] != 0 or bound[j] == 0:
            active[k] = j
            _extend(L, H, ridge, active, k)
            k += 1
    for _ in range(10 * size + 10):
        for i in range(k):
            j = active[i]
            excess = left[j] - bound[j] * signs[j] - ridge[j] * x[j]
            step[i] = (excess - dot_first(L[i], step, i)) / L[i, i]
        for i in range(k - 1, -1, -1):
            step[i] /= L[i, i]
            add_first(step, -step[i], L[i], i)
        first, reach = NONE, 1.0
        for i in range(k):
            j = active[i]
            if bound[j] > 0 and signs[j] * step[i] < 0 and -x[j] / step[i] <= reach:
                first, reach = i, -x[j] / step[i]
        for i in range(k):
            x[active[i]] += reach * step[i]
            add_first(left, -reach * step[i], H[active[i]], size)
        if first >= 0:
            x[active[first]] = 0.0
            k -= 1
            _remove(L, active, first, k)
            if reach == 0 and first == k:  # it entered on rounding error, and cannot move
                return
            continue
        best, most = -1, 0.0
        for j in range(size):
            excess = abs(left[j]) - bound[j] - slack[j]
            if x[j] == 0 and bound[j] > 0 and excess > most:
                best, most = j, excess
        if best < 0 or k == size:
            return
        active[k], signs[best] = best, 1.0 if left[best] > 0 else -1.0
        _extend(L, H, ridge, active, k)
        k += 1
