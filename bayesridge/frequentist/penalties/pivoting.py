"""Exact refits on a tall design, which share one factorization and advance together.

The objective is ½‖y − Aθ‖² + bound·Σ|θⱼ| + ½·Σ ridgeⱼ·θⱼ². Let G = AᵀA + diag(ridge), and call
g = Aᵀy − Gθ the pulls. Given its sign, a column has one *known* number and one *unknown*:

    active:    gⱼ = bound·sign is known, and θⱼ is unknown;
    inactive:  θⱼ = 0 is known, and gⱼ is unknown.

Sweeping G on the estimate's active columns (Goodnight 1979) gives the matrix M for which
unknowns = base − M·knowns, where ``base`` is linear in y. In a refit only some columns change
sides, and a system of that size gives their numbers. Then every sign that is contradicted is
corrected at once, until none is (block principal pivoting; Júdice and Pires 1994).
"""

from contextlib import suppress

import numpy as np

from bayesridge.frequentist.intervals.sampling import Solver
from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.frequentist.solution import Solution
from bayesridge.ground.arrays import EPS, GRAM_CONDITION, Array, row_squares, slices
from bayesridge.ground.parallel import advance
from bayesridge.linear.working import WorkingDesign

_MANY = 50  # with fewer columns, a compiled solver is faster one refit at a time
_ROUNDS = 15  # the corrections can cycle, though they seldom do
_ROUNDING = EPS * GRAM_CONDITION / 10  # of a pull, as a share of y's length
_TIE = 1e-10  # a pull that exceeds its bound by a smaller share than this stays out


def shared(design: WorkingDesign, shape: Shape, solution: Solution, one_by_one: Solver) -> Solver:
    """A solver for refits that pivots where that pays, and leaves the rest to ``one_by_one``."""
    A, on = design.A, solution.theta != 0
    if design.is_wide or A.shape[1] < _MANY or not on.any():
        return one_by_one
    # Columns of length 1 make the accuracy independent of their units.
    ridge = solution.lam * shape.square
    lengths = np.sqrt(design.lengths**2 + ridge)
    A = A / lengths
    gram = A.T @ A + np.diag(ridge / lengths**2)
    d = np.linalg.eigvalsh(gram[np.ix_(on, on)])
    if d[0] < d[-1] / GRAM_CONDITION:
        return one_by_one
    pivoting = Pivoting(A, gram, solution.lam * shape.absolute / lengths, np.sign(solution.theta))

    def solver(ys: Array) -> tuple[Array, bool]:
        thetas, optimal = pivoting.solve(ys)
        thetas, converged = thetas / lengths, True
        if not optimal.all():
            thetas[~optimal], converged = one_by_one(ys[~optimal])
        return thetas, converged

    return solver


class Pivoting:
    """``gram`` is G, ``bound`` has an entry for each column, and ``signs`` are the estimate's."""

    def __init__(self, A: Array, gram: Array, bound: Array, signs: Array) -> None:
        self._A, self._gram, self._bound, self._signs = A, gram, bound, signs
        on, off = np.flatnonzero(signs), np.flatnonzero(signs == 0)
        inverse = np.linalg.inv(gram[np.ix_(on, on)])
        slopes = inverse @ gram[np.ix_(on, off)]  # of the inactive columns on the active ones
        M = np.empty_like(gram)
        M[np.ix_(on, on)], M[np.ix_(on, off)], M[np.ix_(off, on)] = inverse, slopes, -slopes.T
        M[np.ix_(off, off)] = gram[np.ix_(off, off)] - gram[np.ix_(off, on)] @ slopes
        self._M, self._to_base = M, np.empty(A.shape)
        self._to_base[:, on] = A[:, on] @ inverse
        self._to_base[:, off] = A[:, off] - A[:, on] @ slopes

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
        return thetas, self._is_optimal(ys, thetas)

    def _is_optimal(self, ys: Array, thetas: Array) -> Array:
        """Judged from G itself, since the columns that enter may depend on the active ones."""
        pull, bound = ys @ self._A - thetas @ self._gram, self._bound
        gap = np.where(thetas == 0, np.abs(pull) - bound, np.abs(pull - bound * np.sign(thetas)))
        return gap.max(axis=1) <= _ROUNDING * np.sqrt(row_squares(ys))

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
