"""The Cholesky factor of the active columns' cross-products, compiled.

R satisfies RᵀR = A_SᵀA_S + diag(ridge), where A_S holds the active columns. ``columns`` is Aᵀ.
"""

from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.penalties.active_kernel import OPEN, ActiveSet, forward_substitute
from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.compiled import cell, inner, lapack, pointer, status
from bayesridge.ground.vector_kernel import dot

_DPOTRF = lapack("dpotrf", 5)
_LOWER = ord("L")  # R's upper half is the lower half in Fortran's order
_LOST = 16 * EPS  # a smaller share of a squared length is rounding error


class Gram(NamedTuple):
    """Cross-products aᵢᵀaⱼ, each computed when first needed and kept until room runs out."""

    products: Array  # by the two columns' slots; NaN where not yet computed
    slot: Array  # of each column, or −1
    used: Array  # the number of slots taken, as an array of one entry


def empty_gram(p: int, room: int) -> Gram:
    """For p columns, of which up to ``room`` are remembered."""
    return Gram(np.empty((room, room)), np.full(p, -1), np.array([0]))


def full_gram(products: Array) -> Gram:
    """From all of AᵀA, which is then only read, so that threads can share it."""
    return Gram(products, np.arange(len(products)), np.array([len(products)]))


@inner
def _give_slots(gram: Gram, index: Array) -> None:
    """Make sure that each of these columns has a slot."""
    needed = gram.used[0]
    for i in range(len(index)):
        needed += gram.slot[index[i]] < 0
    if needed > len(gram.products):
        gram.used[0] = 0
        for j in range(len(gram.slot)):
            gram.slot[j] = -1
    for i in range(len(index)):
        if gram.slot[index[i]] < 0:
            new = gram.slot[index[i]] = gram.used[0]
            gram.used[0] += 1
            for other in range(new + 1):
                gram.products[new, other] = gram.products[other, new] = np.nan


@inner
def _look_up(gram: Gram, columns: Array, j: int, others: Array, values: Array) -> None:
    """Write column j's cross-products with the ``others`` to ``values``."""
    own = gram.slot[j]
    for i in range(len(others)):
        other = gram.slot[others[i]]
        values[i] = gram.products[own, other]
        if values[i] != values[i]:
            values[i] = dot(columns[j], columns[others[i]])
            gram.products[own, other] = gram.products[other, own] = values[i]


@inner
def extend(active: ActiveSet, gram: Gram, columns: Array, ridge: Array, known: int) -> None:
    """Extend R from the first ``known`` active columns to the others.

    A column that is dependent to rounding is the last to stay: R could not be trusted beyond it.
    """
    R, new = active.R, active.step
    _give_slots(gram, active.column[: active.size[0]])
    for k in range(known, active.size[0]):
        j = active.column[k]
        _look_up(gram, columns, j, active.column[: k + 1], new)
        forward_substitute(R, k, new)
        for i in range(k):
            R[i, k] = new[i]
        left, floor = new[k] - dot(new[:k], new) + ridge[j], _LOST * new[k]
        if left > floor:
            R[k, k] = np.sqrt(left)
        else:
            R[k, k] = np.sqrt(abs(left) + floor)  # too large a value only shortens the next step
            for i in range(k + 1, active.size[0]):
                active.status[active.column[i]] = OPEN
            active.size[0] = k + 1
            return


@inner
def factor(active: ActiveSet, gram: Gram, columns: Array, ridge: Array) -> int:
    """Compute R afresh. Returns for how many columns it holds: k, or 0 if LAPACK failed."""
    R, k = active.R, active.size[0]
    _give_slots(gram, active.column[:k])
    for i in range(k):
        _look_up(gram, columns, active.column[i], active.column[i:k], R[i][i:k])
        R[i, i] += ridge[active.column[i]]
    lower, failed = cell(np.uint8(_LOWER)), cell(np.int32(0))
    _DPOTRF(lower, cell(np.int32(k)), pointer(R), cell(np.int32(len(R))), failed)
    return k if status(failed) == 0 else 0
