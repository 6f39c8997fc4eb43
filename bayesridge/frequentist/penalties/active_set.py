"""The solver of the lasso and the elastic net, for many responses or many λs on one design.

Each round takes a *working set* of columns for each fit: the active ones, and the others with the
largest scores aⱼᵀ(y − Aθ). ``active_set_kernel.py`` solves the problem on those exactly. One matrix
product then gives all the scores of all the fits, and the rounds end when these are optimal.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from bayesridge.frequentist.penalties.dual import Dual
from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.ground.arrays import EPS, Array, row_squares
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import advance

_ROUNDS = 500
_CANDIDATES = 40  # the least number of inactive columns in a working set
_SMALL = 225  # a working set of this size is faster than the dual, however few the rows
_CANCELLING = 1e3  # Σ|θⱼ|·‖aⱼ‖ over ‖y‖
_STRIDE = 0.3  # λ falls by at most this factor in a round, which keeps the active columns few


@dataclass
class Fits:
    """A row for each."""

    ys: Array
    thetas: Array
    residuals: Array
    scores: Array
    lams: Array  # at which the θs are solutions, or near them
    excluded: Array | None  # for each fit, a column that it must not use

    def last(self, copies: int) -> "Fits":
        arrays = self.ys, self.thetas, self.residuals, self.scores, self.lams
        ys, thetas, residuals, scores, lams = (values[[-1] * copies] for values in arrays)
        return Fits(ys, thetas, residuals, scores, lams, None)


@dataclass(frozen=True)
class ActiveSetSolver:
    """Its dual keeps cross-products from call to call, so with a ridge each thread needs a copy."""

    columns: Array  # Aᵀ
    norms: Array  # the lengths of A's columns
    shape: Shape
    gram: Array | None = None  # AᵀA, where the working sets are large enough to repay it

    def start(self, ys: Array, excluded: Array | None = None) -> Fits:
        """At θ = 0."""
        fits = self.start_at(ys, np.zeros(len(self.norms)), np.inf, excluded)
        fits.lams[:] = min(self.shape.largest_lam(fits.scores), np.finfo(float).max)
        return fits

    def start_at(self, ys: Array, thetas: Array, lam: float, excluded: Array | None = None) -> Fits:
        """At guesses of the solutions for this λ."""
        ys = np.array(ys, float, order="C")  # another layout would be compiled anew
        thetas = np.array(np.broadcast_to(thetas, (len(ys), len(self.norms))), order="C")
        residuals = ys - thetas @ self.columns if thetas.any() else ys.copy()
        fits = Fits(
            ys, thetas, residuals, np.empty_like(thetas), np.full(len(ys), float(lam)), excluded
        )
        self._score(fits, np.arange(len(ys)))
        return fits

    def solve(self, fits: Fits, lams: Array | float) -> bool:
        """Move the fits to the solutions at positive λs, and say whether all converged."""
        from bayesridge.frequentist.penalties.active_set_kernel import Design, check, fit_subsets

        gram = np.empty((0, 0)) if self.gram is None else self.gram
        absolute, square = float(self.shape.absolute), self.shape.square
        design = Design(self.columns, self.norms, gram, absolute, square)
        is_optimal, rounds, may_use_dual = np.zeros(len(fits.ys), bool), 0, bool(square.all())
        while rounds < _ROUNDS:
            advance(0)
            fits.lams = np.maximum(lams, _STRIDE * fits.lams)
            rounds += (has_arrived := (fits.lams == lams).all())
            check(design, fits.lams, fits.ys, fits.thetas, fits.scores, is_optimal)
            if not len(rows := np.flatnonzero(~is_optimal)):
                if has_arrived:
                    self._polish(fits, self._doubtful(fits))
                    return True
                continue
            subsets = self._working_sets(fits, rows)
            if may_use_dual and subsets.shape[1] > max(3 * self.columns.shape[1], _SMALL):
                self._solve_dual(fits, rows, np.broadcast_to(lams, len(fits.ys)))
                may_use_dual = False  # where it fails, the working sets take over
            else:
                fit_subsets(design, rows, subsets, fits.lams, fits.ys, fits.thetas, fits.residuals)
            self._score(fits, rows)
        return self._polish(fits, np.flatnonzero(~is_optimal))

    def _doubtful(self, fits: Fits) -> Array:
        """Huge slopes that cancel show columns so nearly collinear that AᵀA cannot resolve them.

        A few rows of huge weight do the same, and show in a residual far below the fit. That is
        worth mending only for a lone fit, which the mode check will judge.
        """
        sizes, left = (
            np.abs(fits.thetas) @ self.norms,
            fits.ys if fits.ys[1:].size else fits.residuals,
        )
        return np.flatnonzero(sizes > _CANCELLING * np.sqrt(row_squares(left)))

    def _polish(self, fits: Fits, rows: Array) -> bool:
        """Solve these fits again by QR, and say whether all of them gave way."""
        solved = True
        for row in rows:
            norms = self.norms.copy()
            if fits.excluded is not None:
                norms[fits.excluded[row]] = 0
            penalty = fits.lams[row] * self.shape.absolute, fits.lams[row] * self.shape.square
            if found := _by_qr(self.columns, norms, *penalty, fits.ys[row], fits.thetas[row]):
                fits.thetas[row], fits.residuals[row] = found
                self._score(fits, np.array([row]))
            solved &= found is not None
        return solved

    @lazy
    def _dual(self) -> Dual:
        return Dual(self.columns, self.norms, self.shape)

    def _solve_dual(self, fits: Fits, rows: Array, lams: Array) -> None:
        for row in rows:
            y = fits.ys[row]
            if (theta := self._dual.solve(y, lams[row], fits.thetas[row])) is not None:
                fits.thetas[row], fits.residuals[row] = theta, y - theta @ self.columns
                fits.lams[row] = lams[row]

    def _score(self, fits: Fits, rows: Array) -> None:
        fits.scores[rows] = fits.residuals[rows] @ self.columns.T
        if fits.excluded is not None:
            fits.scores[rows, fits.excluded[rows]] = 0

    def _working_sets(self, fits: Fits, rows: Array) -> Array:
        """The positions of the columns, in a row for each of these fits."""
        priority, is_active = np.abs(fits.scores[rows]), fits.thetas[rows] != 0
        priority[is_active] = np.inf
        available, active = len(self.norms), is_active.sum(axis=1).max()
        if fits.excluded is not None:
            priority[np.arange(len(rows)), fits.excluded[rows]] = -1
            available -= 1
        size = min(active + max(_CANDIDATES, active // 2), available)
        copies = len(rows) if (priority[-1] == priority).all() else 1  # as from a shared start
        chosen = np.argpartition(priority[::copies], -size)[:, -size:]
        return np.sort(chosen).repeat(copies, axis=0)


def _by_qr(
    columns: Array, norms: Array, bound: float, ridge: Array, y: Array, start: Array
) -> tuple[Array, Array] | None:
    """θ and the residual, by the kernel's steps with a QR factorization at each: slow but precise.

    A column whose norm is given as 0 stays out. None if the steps cycle.
    """
    theta, signs = start.copy(), np.sign(start)
    allowed = bound * (1 + 1e-12) + 4 * EPS * np.linalg.norm(y) * norms
    for _ in range(_ROUNDS):
        advance(0)
        on = np.flatnonzero(signs)
        roots = np.sqrt(ridge[on]) + 1e-14 * norms[on]  # which keeps R regular
        Q, R = np.linalg.qr(np.vstack([columns[on].T, np.diag(roots)]))
        fit = y @ Q[: len(y)] - bound * solve_triangular(R, signs[on], trans="T")
        target = solve_triangular(R, fit)
        if (crosses := signs[on] * target < 0).any():
            shares = theta[on][crosses] / (theta[on] - target)[crosses]
            theta[on] += shares.min() * (target - theta[on])
            first = on[crosses][shares.argmin()]
            theta[first] = signs[first] = 0
            continue
        theta[on], residual = target, y - Q[: len(y)] @ fit
        scores = columns @ residual
        excess = (np.abs(scores) - allowed) * ((signs == 0) & (norms > 0))
        if excess[best := excess.argmax()] <= 0:
            return theta, residual
        signs[best] = np.sign(scores[best])
    return None
