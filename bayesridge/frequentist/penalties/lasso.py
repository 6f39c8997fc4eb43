"""The lasso: solutions along λ, and refits to perturbed responses."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesridge.frequentist.intervals.least_squares import LeastSquares, ols_exists
from bayesridge.frequentist.intervals.sampling import Noise, Refits, refit
from bayesridge.frequentist.penalties.base import GRID, Equivalent, largest_lam
from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.frequentist.solution import Solution
from bayesridge.ground.arrays import DEPENDENT, Array
from bayesridge.ground.parallel import advance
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
        state, residual = lasso_kernel.new_state(p, m), np.empty(m)
        thetas, rss, rank = np.zeros((len(lams), p)), np.empty(len(lams)), np.empty(len(lams))
        converged = True
        for i in np.argsort(-lams):
            converged &= lasso_kernel.solve(
                design.columns, design.norms, problem.y, lams[i], state, -1, residual
            )
            lasso_kernel.scatter(state, thetas[i])
            rss[i], rank[i] = residual @ residual, state[5][0]
            advance(0)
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
        start = lasso_kernel.new_state(p, m)
        lasso_kernel.solve(design.columns, design.norms, problem.y, lam, start, -1, np.empty(m))
        solver = partial(lasso_kernel.refit, design.columns, design.norms, lam=lam, start=start)
        return refit(problem, solution, solver, noise)
