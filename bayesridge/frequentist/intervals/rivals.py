"""Selections that swap one column for another, and that the data cannot tell from the chosen one.

Among correlated columns, selection often picks a proxy for the true one. A debiased estimate then
depends on that pick, which its usual standard error does not show.
"""

from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.intervals.forward import Selection, fit_columns
from bayesridge.ground.arrays import Array, column_squares

_REJECTED = 10.83  # twice a log likelihood ratio; the 0.1% point of χ² with 1 degree of freedom
_MOST = 5  # rivals for each selected column


class Rival(NamedTuple):
    dropped: int
    added: int
    fit: Selection


def find_rivals(A: Array, y: Array, start: Selection, dof: int, sigma: float | None) -> list[Rival]:
    """``dof`` is that of the start's residual. Each column's closest rival comes first."""
    squares, rss = column_squares(A), float(start.residual @ start.residual)
    most_rss = rss + _REJECTED * sigma**2 if sigma else rss * np.exp(_REJECTED / dof)
    rivals = []
    for dropped in start.chosen.tolist():
        others = [j for j in start.chosen.tolist() if j != dropped]
        without = fit_columns(A, y, others)
        left = squares - column_squares(without.Q.T @ A)
        usable = left > 1e-10 * squares
        usable[start.chosen] = False
        gain = (without.residual @ A / np.sqrt(np.where(usable, left, squares + 1))) ** 2
        swapped = np.where(usable, without.residual @ without.residual - gain, np.inf)
        for added in np.argsort(swapped)[:_MOST].tolist():
            if swapped[added] < most_rss:
                rivals.append(Rival(dropped, added, fit_columns(A, y, [*others, added])))
    return rivals
