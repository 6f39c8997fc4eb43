"""The lasso: solutions along λ, and refits to perturbed responses."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayesridge.frequentist.intervals.least_squares import LeastSquares, least_squares, ols_exists
from bayesridge.frequentist.intervals.sampling import Noise, Refits, refit
from bayesridge.frequentist.penalties.active_set import ActiveSetSolver, Fits
from bayesridge.frequentist.penalties.base import GRID, Equivalent, largest_lam
from bayesridge.frequentist.penalties.homotopy import homotopy_starts
from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.frequentist.penalties.splitting import MANY, refit_starts
from bayesridge.frequentist.solution import Solution
from bayesridge.ground.arrays import DEPENDENT, Array, row_squares
from bayesridge.ground.parallel import phase, tracked
from bayesridge.ground.seeds import stream
from bayesridge.linear.working import WorkingDesign, WorkingProblem

_EQUIVALENT = Equivalent("Lasso(alpha={})", per_row=True, l1_ratio=1.0)
_TRIALS = 16
_BATCH, _CLOSE = 8, 0.7  # so many λs within this ratio share a working set and a check


@dataclass(frozen=True)
class LassoPath:
    thetas: Array
    df: Array
    rss: Array
    spare: Array
    converged: bool


@dataclass(frozen=True)
class Lasso:
    """penalty(θ) = Σ|θⱼ|."""

    name = "lasso"
    degree = 1
    sparse = True
    equivalent: Equivalent = _EQUIVALENT

    def shape(self, design: WorkingDesign) -> Shape:
        return Shape(absolute=1.0, square=np.zeros(len(design.penalized)))

    def path(self, problem: WorkingProblem, lams: Array) -> LassoPath:
        design = problem.design
        thetas, rss, converged = solve_path(problem, self.shape(design), lams)
        rank = np.count_nonzero(thetas, axis=0).astype(float)  # the active columns are independent
        if not lams.all():
            rank[lams == 0] = design.rank
        return LassoPath(thetas, len(design.free) + rank, rss, design.dof - rank, converged)

    def grid(self, problem: WorkingProblem) -> Array:
        design = problem.design
        top = largest_lam(self, problem) or float(design.norms.max() * problem.sigma_scale)
        if design.is_wide:
            return np.geomspace(top, top / 1e3, GRID)
        # In mixed units, a short column enters only at a λ that is smaller in proportion.
        uneven = design.norms.max() / design.norms[design.norms > 0].min()
        low = top / max(1e4, 1e3 * uneven)
        if ols_exists(design):  # precise data want a λ well below the noise in any gradient
            noise = LeastSquares(problem, None).sigma * design.norms.max() / uneven
            low = max(min(low, noise / 30), low / 1e6)
        return np.geomspace(top, low, GRID)

    def is_unique(self, problem: WorkingProblem, solution: Solution) -> bool:
        """θ is unique if the columns at the bound |aⱼᵀr| = λ are independent."""
        A, theta = problem.design.A, solution.theta
        tied = (theta != 0) | (np.abs((problem.y - A @ theta) @ A) >= solution.lam * (1 - 1e-9))
        if tied.sum() == np.count_nonzero(theta):
            return True
        columns = A[:, tied] / problem.design.lengths[tied]
        return bool(np.linalg.matrix_rank(columns, rtol=DEPENDENT) == tied.sum())

    def sampling(self, problem: WorkingProblem, solution: Solution, noise: Noise) -> Refits:
        return solve_refits(problem, self.shape(problem.design), solution, noise)


def solve_path(problem: WorkingProblem, shape: Shape, lams: Array) -> tuple[Array, Array, bool]:
    """A column of θ and an RSS for each λ, and whether all converged."""
    solver = _solver(problem.design, shape)
    fits, converged = solver.start(problem.y[None]), True
    thetas, rss = np.empty((len(lams), len(shape.square))), np.empty(len(lams))
    for batch in tracked(_batches(lams), rising=True):
        fits = fits.last(len(batch))
        converged &= solver.solve(fits, lams[batch])
        thetas[batch], rss[batch] = fits.thetas, row_squares(fits.residuals)
    if not lams.all():
        thetas[lams == 0], rss[lams == 0] = least_squares(problem)
    return thetas.T, rss, converged


def _batches(lams: Array) -> list[list[int]]:
    """The positions of the positive λs, from the largest down, with close ones together."""
    batches: list[list[int]] = []
    for i in np.argsort(-lams)[: np.count_nonzero(lams)]:
        if not batches or len(batches[-1]) == _BATCH or lams[i] < _CLOSE * lams[batches[-1][0]]:
            batches.append([])
        batches[-1].append(i)
    return batches


def solve_refits(problem: WorkingProblem, shape: Shape, solution: Solution, noise: Noise) -> Refits:
    design, lam, m = problem.design, solution.lam, len(problem.y)
    shared = _solver(design, shape)

    def shrink(z: Array, steps: Array) -> Array:
        return shape.shrink(z, lam * steps)

    def from_estimate(ys: Array) -> tuple[Fits, bool]:
        solver = replace(shared)
        fits = solver.start_at(ys, solution.theta, lam)
        if design.is_wide:  # fewer columns enter and leave again if λ falls to its value
            fits.lams = np.abs(fits.scores).max(axis=1)
        return fits, solver.solve(fits, lam)

    def plan() -> Callable[[Array], Array] | None:
        if not design.is_wide:
            return refit_starts(design.columns, design.lengths, problem.y, solution.theta, shrink)
        if not MANY <= np.count_nonzero(solution.theta) <= 2 * m:
            return None
        errors = stream(noise.seed, "trial refits").normal(0, noise.sigma, (_TRIALS, m))
        trials = from_estimate(problem.y + errors)[0]
        return homotopy_starts(problem, shape, solution, trials.thetas, trials.scores)

    starts = phase("Planning the refits", plan, (1000 if design.is_wide else 20) * m**3)

    def solve(ys: Array) -> tuple[Array, bool]:
        if starts is None:
            fits, converged = from_estimate(ys)
            return fits.thetas, converged
        solver = replace(shared)
        fits = solver.start_at(ys, starts(ys), lam)
        return fits.thetas, solver.solve(fits, lam)

    return refit(problem, solution, solve, noise)


def _solver(design: WorkingDesign, shape: Shape) -> ActiveSetSolver:
    gram = None if design.is_wide else design.columns @ design.columns.T
    return ActiveSetSolver(design.columns, design.norms, shape, gram)
