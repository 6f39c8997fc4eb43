"""The elastic net: λ·(ρ‖β‖₁ + ½(1 − ρ)‖β‖²), with ρ = ``l1_ratio``."""

from dataclasses import dataclass

import numpy as np

from bayesridge.frequentist.intervals.sampling import Noise, Refits, refit
from bayesridge.frequentist.penalties.base import Equivalent
from bayesridge.frequentist.penalties.lasso import Lasso, LassoPath
from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.frequentist.solution import Solution
from bayesridge.ground.arrays import Array, row_squares
from bayesridge.linear.working import WorkingDesign, WorkingProblem


@dataclass(frozen=True)
class ElasticNet:
    """penalty(θ) = ρ·Σ|θⱼ| + ½(1 − ρ)·Σθⱼ²/fⱼ.

    fⱼ is the column's penalty factor. θⱼ already carries it once, so θⱼ² carries it once too often.
    """

    l1_ratio: float
    name = "elastic net"
    degree = 1
    sparse = True

    @property
    def equivalent(self) -> Equivalent:
        call = f"ElasticNet(alpha={{}}, l1_ratio={self.l1_ratio!r})"
        return Equivalent(call, per_row=True, l1_ratio=self.l1_ratio)

    def shape(self, design: WorkingDesign) -> Shape:
        factors = design.terms.penalty_factor[design.penalized]
        return Shape(absolute=self.l1_ratio, square=(1 - self.l1_ratio) / factors)

    def _solve(self, design: WorkingDesign, ys: Array, lam: float) -> tuple[Array, bool]:
        """A lasso on A with a row added for each square."""
        from bayesridge.frequentist.penalties import lasso_kernel

        columns = np.hstack([design.columns, np.diag(np.sqrt(lam * self.shape(design).square))])
        ys, start = np.pad(ys, ((0, 0), (0, len(columns)))), lasso_kernel.new_state(*columns.shape)
        norms = np.sqrt(row_squares(columns))
        return lasso_kernel.refit(columns, norms, ys, lam * self.l1_ratio, start)

    def path(self, problem: WorkingProblem, lams: Array) -> LassoPath:
        design, square = problem.design, self.shape(problem.design).square
        solved = [self._solve(design, problem.y[None], float(lam)) for lam in lams]
        thetas, df = np.vstack([theta for theta, _ in solved]), np.empty(len(lams))
        for i, on in enumerate(thetas != 0):
            d = np.linalg.svd(design.A[:, on] / np.sqrt(square[on]), compute_uv=False) ** 2
            df[i] = (d / (d + lams[i])).sum()
        rss, converged = row_squares(problem.y - thetas @ design.A.T), all(c for _, c in solved)
        return LassoPath(thetas.T, len(design.free) + df, rss, design.dof - df, converged)

    def grid(self, problem: WorkingProblem) -> Array:
        return Lasso().grid(problem) / self.l1_ratio

    def is_unique(self, problem: WorkingProblem, solution: Solution) -> bool:
        return True

    def sampling(self, problem: WorkingProblem, solution: Solution, noise: Noise) -> Refits:
        return refit(
            problem, solution, lambda ys: self._solve(problem.design, ys, solution.lam), noise
        )
