"""Ridge, the lasso or the elastic net, where X is sparse or slopes have bounds.

Coordinate descent finds which slopes are at 0 or at a bound, and Newton's method moves the others.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesridge.frequentist.intervals.sampling import Noise, Refits, refit
from bayesridge.frequentist.penalties.base import GRID, Equivalent, Penalty, largest_lam
from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.frequentist.solution import Solution
from bayesridge.ground.arrays import EPS, Array, row_squares
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import advance, tracked
from bayesridge.ground.seeds import stream
from bayesridge.linear.sparse import Projected
from bayesridge.linear.working import WorkingDesign, WorkingProblem

_ROUGH = 1e-3  # of the noise's sd, so about this share of each slope's standard error
_ROUNDS, _PASSES = 200, 20
_PROBES = 2


@dataclass(frozen=True)
class Iterative:
    inner: Penalty

    @property
    def name(self) -> str:
        return self.inner.name

    @property
    def degree(self) -> int:
        return self.inner.degree

    @property
    def sparse(self) -> bool:
        return self.inner.sparse

    @property
    def equivalent(self) -> Equivalent | None:
        return self.inner.equivalent

    def shape(self, design: WorkingDesign) -> Shape:
        shape = self.inner.shape(design)
        assert isinstance(shape, Shape)
        return replace(shape, bounds=design.bounds)

    def path(self, problem: WorkingProblem, lams: Array) -> "IterativePath":
        start = np.zeros(len(problem.design.penalized))
        return self.path_from(problem, lams, start, rough=len(lams) > 1)

    def path_from(
        self, problem: WorkingProblem, lams: Array, start: Array, rough: bool
    ) -> "IterativePath":
        """Only a sparse design's fits are ever ``rough``."""
        design, converged = problem.design, True
        solver = _Solver(design.A, self.shape(design), rough and design.is_sparse)
        thetas, order = np.empty((len(lams), len(start))), np.argsort(-lams)
        for k in tracked(range(len(lams)), rising=True):
            if k > 1:  # go on as the last two fits went, but through no kink
                (before, last, now), trend = (
                    lams[order[k - 2 : k + 1]],
                    start - thetas[order[k - 2]],
                )
                guess = start + min((last - now) / (before - last), 1) * trend
                start = np.where(guess * start > 0, guess, 0)
            start, settled = solver.solve(problem.y, float(lams[order[k]]), start)
            thetas[order[k]], converged = start, converged and settled
        return IterativePath(problem, solver.shape, lams, thetas.T, converged)

    def grid(self, problem: WorkingProblem) -> Array:
        if not (design := problem.design).is_sparse:
            return self.inner.grid(problem)
        if self.sparse:
            top = largest_lam(self, problem) or float(design.norms.max() * problem.sigma_scale)
            return np.geomspace(top, top / 100, GRID)
        squares = design.norms[design.norms > 0] ** 2
        return np.geomspace(1e3 * squares.max(), np.median(squares) / 30, GRID // 2)

    def is_unique(self, problem: WorkingProblem, solution: Solution) -> bool:
        """Ties are common among sparse columns, and costly to rule out."""
        if problem.design.is_sparse:
            return bool(self.shape(problem.design).square.all())
        return self.inner.is_unique(problem, solution)

    def sampling(self, problem: WorkingProblem, solution: Solution, noise: Noise) -> Refits:
        design = problem.design
        solver = _Solver(design.A, self.shape(design), design.is_sparse)

        def solve(ys: Array) -> tuple[Array, bool]:
            thetas, settled = zip(
                *(solver.solve(y, solution.lam, solution.theta) for y in ys), strict=True
            )
            return np.array(thetas), all(settled)

        return refit(problem, solution, solve, noise)


@dataclass(frozen=True)
class _Solver:
    A: Any
    shape: Shape
    rough: bool

    @lazy
    def _columns(self) -> tuple[Array, ...]:
        return Projected.of(self.A).compiled

    def solve(self, y: Array, lam: float, start: Array) -> tuple[Array, bool]:
        from bayesridge.frequentist.penalties.descent_kernel import descend

        shape, norms = self.shape, np.sqrt(self._columns[-1])
        if isinstance(self.A, Projected):  # the kernel takes y to have no part in the free columns
            y = y - self.A.Q @ (y @ self.A.Q)
        penalty = np.array(
            np.broadcast_arrays(lam * shape.absolute, lam * shape.square, *shape.limits)
        )
        theta = np.clip(start, *shape.limits)
        for turn in range(_ROUNDS):
            advance(0)
            residual = y - self.A @ theta
            tolerance = EPS * (300 * np.linalg.norm(y) + 4 * np.linalg.norm(theta * norms))
            tolerance += self.rough * _ROUGH * residual.std()
            passes = descend(self._columns, penalty, theta, residual, tolerance, _PASSES)
            # Slow descent looks settled too early, so a precise fit must outlast a Newton step.
            if passes and (self.rough or (turn and passes == 1)):
                return theta, True
            theta = self._newton(y, penalty, theta)
        return theta, False

    def _newton(self, y: Array, penalty: Array, theta: Array) -> Array:
        """For the slopes that are at no kink. Each stops at the first that it meets."""
        moving, new = np.flatnonzero(self.shape.is_smooth_at(theta)), theta.copy()
        if not len(moving):
            return new
        A, own, (absolute, square, low, high) = self.A[:, moving], theta[moving], penalty[:, moving]
        score = (y - self.A @ theta) @ A - square * own - absolute * np.sign(own)
        low = np.where((absolute > 0) & (own > 0), np.maximum(low, 0), low)
        high = np.where((absolute > 0) & (own < 0), np.minimum(high, 0), high)
        if isinstance(A, Projected):
            step = A.solve(square + 1e-10 * A.squares, score, 1e-2 if self.rough else 1e-6)
        else:
            gram = A.T @ A
            step = np.linalg.solve(gram + np.diag(square + 1e-14 * np.diag(gram) + 1e-300), score)
        with np.errstate(divide="ignore", invalid="ignore"):
            first = np.nanmin(np.abs(np.r_[1, (np.where(step > 0, high, low) - own) / step]))
        trials = np.clip(own + np.outer(np.geomspace(1, first * (1 + 4 * EPS), 4), step), low, high)
        moves = trials - own
        gains = moves @ score - (row_squares((A @ moves.T).T) + moves**2 @ square) / 2
        new[moving] = trials[gains.argmax()] if gains.max() > 0 else own
        return new


@dataclass(frozen=True)
class IterativePath:
    problem: WorkingProblem
    shape: Shape
    lams: Array
    thetas: Array
    converged: bool

    @lazy
    def rss(self) -> Array:
        A, y = self.problem.design.A, self.problem.y
        return np.array([np.square(y - A @ theta).sum() for theta in self.thetas.T])

    @lazy
    def df(self) -> Array:
        traces = list(map(self._trace, self.lams, self.thetas.T))
        return len(self.problem.design.free) + np.array(traces, float)

    @property
    def spare(self) -> Array:
        return self.problem.design.dof + len(self.problem.design.free) - self.df

    def _trace(self, lam: float, theta: Array) -> float:
        """Of the ridge smoother on the moving slopes. A sparse one's is Hutchinson's estimate."""
        moving = np.flatnonzero(self.shape.is_smooth_at(theta))
        if not (square := lam * self.shape.square[moving]).any():
            return len(moving)
        if not isinstance(A := self.problem.design.A[:, moving], Projected):
            d = np.linalg.svdvals(A / np.sqrt(square)) ** 2
            return float((d / (d + 1)).sum())
        advance(0)
        # Scaled so, the probes are exact for orthogonal columns.
        probes = stream(0, "trace").choice([-1.0, 1.0], (_PROBES, len(moving))) * np.sqrt(square)
        return max(len(moving) - float(np.mean([z @ A.solve(square, z, 1e-4) for z in probes])), 0)
