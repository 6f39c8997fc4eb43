"""Coordinate descent on the A of ``linear/sparse.py``, compiled."""

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import kernel
from bayesridge.linear.sparse_kernel import column_score, move_along


@kernel
def descend(
    columns: tuple[Array, ...],
    penalty: Array,
    theta: Array,
    residual: Array,
    tolerance: float,
    passes: int,
) -> int:
    """Improve θ in place. Returns the number of passes that it took to settle, or 0.

    ``penalty`` has the rows absolute, square, low and high. ``residual`` starts as y − Aθ. θ has
    settled when no slope moves the fit by more than ``tolerance``. Slopes that are 0 are visited
    only in the first pass, and once the others have settled.
    """
    squares, along, visits_all = columns[4], np.zeros(columns[3].shape[1]), True
    for done in range(passes):
        largest = 0.0
        for j in range(len(theta)):
            bend = squares[j] + penalty[1, j]
            if bend > 0 and (visits_all or theta[j] != 0):
                z = column_score(columns, j, residual, along) + squares[j] * theta[j]
                z = (z - min(max(z, -penalty[0, j]), penalty[0, j])) / bend
                new = min(max(z, penalty[2, j]), penalty[3, j])
                if new != theta[j]:
                    move_along(columns, j, new - theta[j], residual, along)
                    largest, theta[j] = max(largest, abs(new - theta[j]) * np.sqrt(bend)), new
        if visits_all and largest <= tolerance:
            return done + 1
        visits_all = largest <= tolerance
    return 0
