"""Refits on a tall design, which advance together. ``tableau.py`` defines the terms.

In a refit only some columns change sides, and a system of that size gives their numbers. Then every
sign that is contradicted is corrected at once, until none is (block principal pivoting; Júdice and
Pires 1994).
"""

from contextlib import suppress

import numpy as np

from bayesridge.frequentist.penalties.tableau import Scaled
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.parallel import advance

_ROUNDS = 15  # the corrections can cycle, though they seldom do
_TIE = 1e-10  # a pull that exceeds its bound by a smaller share than this stays out


class Pivoting:
    def __init__(self, fit: Scaled) -> None:
        self._fit, self._gram = fit, fit.gram()
        self._bound, self._signs = fit.bound, np.sign(fit.theta)
        self._M, self._to_base = fit.swept(self._gram)

    @np.errstate(over="ignore", invalid="ignore")  # a singular system fails the final check
    def solve(self, ys: Array) -> tuple[Array, Array]:
        """A θ for each row of ``ys``, and a mask of those that are optimal."""
        bases, signs = ys @ self._to_base, np.tile(self._signs, (len(ys), 1))
        thetas, pending = np.zeros_like(signs), np.arange(len(ys))
        for count in range(_ROUNDS):
            theta, pull = self._given(signs, bases[pending])
            thetas[pending] = theta
            entering = np.sign(pull) * (np.abs(pull) > self._bound * (1 + _TIE))
            corrected = np.where(signs == 0, entering, signs * (theta * signs > 0))
            if count == 0:
                # A coefficient that is far beyond 0 changes its sign without resting there.
                corrected = np.where(
                    theta * signs < -2 * self._bound * self._M.diagonal(), -signs, corrected
                )
            changed = (corrected != signs).any(axis=1)
            signs, pending = corrected[changed], pending[changed]
            advance(0)
            if not len(pending):
                break
        return thetas, self._fit.is_optimal(ys, thetas, ys @ self._fit.A - thetas @ self._gram)

    def _given(self, signs: Array, bases: Array) -> tuple[Array, Array]:
        """θ and the pulls that follow from each row of signs."""
        M, active = self._M, self._signs != 0
        knowns = self._bound * signs * active
        unknowns = bases - knowns @ M.T
        # A column that has left needs θⱼ = 0, and one that has entered needs gⱼ = bound·sign.
        wanted, switched = self._bound * signs * ~active, (signs != 0) != active
        freed = self._freed(switched, unknowns - wanted)
        if switched.any():
            knowns += freed
            unknowns = np.where(switched, wanted, unknowns - freed @ M.T)
        return np.where(active, unknowns, knowns), np.where(active, knowns, unknowns)

    def _freed(self, switched: Array, misses: Array) -> Array:
        """In each row, what the switched columns' knowns must gain to close these misses.

        Systems of like size are solved as a stack: for one alone, NumPy would stall other threads.
        """
        freed, sizes = np.zeros_like(misses), switched.sum(axis=1)
        order = np.argsort(sizes, kind="stable")[np.count_nonzero(sizes == 0) :]
        for part in slices(len(order), np.clip(1000 / max(sizes.max(), 1), 2, 16)):
            rows = order[part]
            size = sizes[rows[-1]]
            systems, sides = np.tile(np.eye(size), (len(rows), 1, 1)), np.zeros((len(rows), size))
            for system, row in zip(systems, rows, strict=True):
                some = np.flatnonzero(switched[row])
                system[: len(some), : len(some)] = self._M[some].take(some, axis=1)
            used, (at, columns) = np.arange(size) < sizes[rows, None], np.nonzero(switched[rows])
            sides[used] = misses[rows[at], columns]
            with suppress(np.linalg.LinAlgError):
                freed[rows[at], columns] = np.linalg.solve(systems, sides[..., None])[used, 0]
        return freed
