"""Following a solution as y moves along a line, compiled. ``homotopy.py`` defines its terms.

The unknowns move at constant rates until an active θⱼ reaches 0 or an inactive score its bound
(Garrigues and El Ghaoui 2008). That column changes sides, and sweeping it gives the new rates.
A sweep takes a matrix of rank one from the tableau. Those are kept as factors, so all responses
share one tableau, and only the row that is swept next is ever formed.
"""

from typing import NamedTuple

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner, kernel
from bayesridge.ground.vector_kernel import copy, subtract


class Start(NamedTuple):
    """The estimate, and G swept on its active columns."""

    tableau: Array  # symmetric: M with the active columns' signs turned
    bound: Array
    signs: Array
    unknowns: Array


class Room(NamedTuple):
    """The tableau has lost factorᵢ·factorᵢᵀ/pivotᵢ in sweep i."""

    factors: Array
    pivots: Array
    weights: Array
    signs: Array
    reach: Array  # how far along the line each column would change sides


def new_room(columns: int, sweeps: int) -> Room:
    shapes = (sweeps + 1, columns), sweeps + 1, sweeps + 1, columns, columns
    return Room(*(np.zeros(shape) for shape in shapes))


@inner
def _next_change(start: Start, room: Room, unknowns: Array, rates: Array) -> int:
    signs, reach, bound = room.signs, room.reach, start.bound
    for j in range(len(rates)):
        end = (bound[j] if rates[j] > 0 else -bound[j]) if signs[j] == 0 else 0.0
        distance = (end - unknowns[j]) / rates[j]
        reach[j] = np.inf if (signs[j] * rates[j] > 0) | (rates[j] == 0) else distance
    first, least = 0, np.inf
    for j in range(len(rates)):
        if reach[j] < least:
            first, least = j, reach[j]
    return first


@inner
def _sweep(start: Start, room: Room, count: int, j: int, unknowns: Array, rates: Array) -> None:
    """Move column j to the other side, as sweep number ``count``, which begins at 1."""
    factor, sign = room.factors[count], room.signs[j]
    for i in range(1, count):
        room.weights[i] = -room.factors[i, j] / room.pivots[i]
    np.dot(room.weights[:count], room.factors[:count], factor)
    subtract(factor, -1.0, start.tableau[j])
    # Rank one gives all of a sweep but its diagonal entry, which it misses by 2.
    room.pivots[count] = pivot = factor[j] - 2 * (abs(sign) - abs(start.signs[j]))
    factor[j] = pivot + (1 if sign else -1)
    room.signs[j] = 0.0 if sign else (1.0 if rates[j] > 0 else -1.0)
    unknowns[j] = sign * start.bound[j]
    subtract(rates, rates[j] / pivot, factor)


@kernel
def follow(start: Start, room: Room, rates: Array, thetas: Array) -> None:
    """Write θ at the end of each line, from a row of its first ``rates``, which is spent.

    A line with more changes than there is room for ends early, at a θ that is not optimal.
    """
    for row in range(len(rates)):
        unknowns, left = thetas[row], 1.0
        copy(unknowns, start.unknowns)
        copy(room.signs, start.signs)
        for count in range(1, len(room.pivots)):
            j = _next_change(start, room, unknowns, rates[row])
            step = room.reach[j] if room.reach[j] < left else left
            subtract(unknowns, -step, rates[row])
            if step == left:
                break
            left -= step
            _sweep(start, room, count, j, unknowns, rates[row])
        for j in range(len(unknowns)):
            unknowns[j] *= abs(room.signs[j])
