"""The lasso: solutions along λ, and refits to perturbed responses."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from bayesridge.frequentist.intervals.least_squares import LeastSquares, ols_exists
from bayesridge.frequentist.intervals.sampling import Noise, Refits, refit
from bayesridge.frequentist.penalties.base import GRID, Equivalent, largest_lam
from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.frequentist.penalties.shared_refits import shared
from bayesridge.frequentist.solution import Solution
from bayesridge.ground.arrays import DEPENDENT, Array
from bayesridge.ground.parallel import tracked
from bayesridge.linear.working import WorkingDesign, WorkingProblem

_EQUIVALENT = Equivalent("Lasso(alpha={})", per_row=True, l1_ratio=1.0)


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

    equivalent: Equivalent = _EQUIVALENT
    name = "lasso"
    degree = 1
    sparse = True

    def shape(self, design: WorkingDesign) -> Shape:
        return Shape(absolute=1.0, square=np.zeros(len(design.penalized)))

    def path(self, problem: WorkingProblem, lams: Array) -> LassoPath:
        """Solve from the largest λ down, each from the one before."""
        from bayesridge.frequentist.penalties import lasso_kernel

        design = problem.design
        m, p = design.A.shape
        state, converged = lasso_kernel.new_state(p, m), True
        thetas, rss, rank = np.zeros((len(lams), p)), np.empty(len(lams)), np.empty(len(lams))
        for i in tracked(np.argsort(-lams), rising=True):
            thetas[i], solved = lasso_kernel.solve(
                design.columns, design.norms, problem.y[None], lams[i], state
            )
            rss[i], rank[i] = state.residual @ state.residual, state.rank
            converged &= solved
        return LassoPath(thetas.T, len(design.free) + rank, rss, design.dof - rank, converged)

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
        from bayesridge.frequentist.penalties import lasso_kernel

        design, lam = problem.design, solution.lam
        m, p = design.A.shape

        @cache
        def start() -> lasso_kernel.State:
            state = lasso_kernel.new_state(p, m)
            lasso_kernel.solve(design.columns, design.norms, problem.y[None], lam, state)
            return state

        def one_by_one(ys: Array) -> tuple[Array, bool]:
            state = lasso_kernel.new_state(p, m)
            return lasso_kernel.solve(design.columns, design.norms, ys, lam, state, start())

        solver = shared(problem, self.shape(design), solution, noise, one_by_one)
        return refit(problem, solution, solver, noise)
