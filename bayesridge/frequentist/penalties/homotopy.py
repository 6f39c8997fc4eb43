"""Refits on a wide design, each followed from the estimate. ``tableau.py`` defines the terms.

Signs cannot be corrected many at once where the active columns nearly fill the rows. So they change
one by one, among the columns that some trial refits show to be near their bounds.
"""

import numpy as np

from bayesridge.frequentist.penalties import homotopy_kernel
from bayesridge.frequentist.penalties.active_kernel import PAUSE
from bayesridge.frequentist.penalties.tableau import Scaled
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.parallel import advance

_NEAR = 4.0  # standard deviations of a pull, from its mean to its bound
_MOST_COLUMNS = 3000  # their tableau takes 72 MB
_SWEEPS = 6  # room for each column that ends on another side; going to and fro takes about half
_PASSES = 3  # over the active columns, for each change in a refit on its own


class Homotopy:
    """``near`` holds the positions of the columns that may change sides."""

    def __init__(self, fit: Scaled, y: Array, near: Array, sweeps: int) -> None:
        self._fit, self._y, self._near, self._sweeps = fit, y, near, sweeps
        self._part = part = fit.among(near)
        M, self._to_base = part.swept(part.gram())
        unknowns = np.where(part.theta == 0, (y - part.A @ part.theta) @ part.A, part.theta)
        M[:, part.theta != 0] *= -1
        self._start = homotopy_kernel.Start(M, part.bound, np.sign(part.theta), unknowns)

    @np.errstate(over="ignore", invalid="ignore")  # a pivot of 0 fails the final check
    def solve(self, ys: Array) -> tuple[Array, Array]:
        """A θ for each row of ``ys``, and a mask of those that are optimal among all columns."""
        fit, near, rates = self._fit, self._near, (ys - self._y) @ self._to_base
        ends, room = np.empty_like(rates), homotopy_kernel.new_room(len(near), self._sweeps)
        for rows in slices(len(ys), 2 * PAUSE / (self._sweeps * room.factors.size)):
            homotopy_kernel.follow(self._start, room, rates[rows], ends[rows])
            advance(0)
        pulls = (ys - ends @ self._part.A.T) @ fit.A
        optimal = self._part.is_optimal(ys, ends, pulls[:, near] - self._part.ridge * ends)
        thetas = np.zeros_like(pulls)
        thetas[:, near], pulls[:, near] = ends, 0
        return thetas, optimal & (np.abs(pulls) <= fit.bound).all(axis=1)


def plan(fit: Scaled, y: Array, ys: Array, thetas: Array) -> Homotopy | None:
    """None if these trial refits stray so far from the estimate that following would not pay."""
    pulls, is_off = (ys - thetas @ fit.A.T) @ fit.A, fit.theta == 0
    reach = np.abs(pulls.mean(axis=0)) + _NEAR * np.sqrt(pulls.var(axis=0, ddof=1).mean())
    near = np.flatnonzero(~is_off | (reach >= fit.bound))
    changes = (np.sign(thetas) != np.sign(fit.theta)).sum(axis=1).mean()
    # Here each change passes over the factors of all the sweeps before it.
    if len(near) > _MOST_COLUMNS or changes * len(near) > _PASSES * (~is_off).sum() * len(y):
        return None
    return Homotopy(fit, y, near, int(_SWEEPS * changes) + 20)
