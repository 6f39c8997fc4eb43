"""The elastic net: λ·(ρ‖β‖₁ + ½(1 − ρ)‖β‖²), with ρ = ``l1_ratio``."""

from dataclasses import dataclass

import numpy as np

from bayesridge.frequentist.intervals.sampling import Noise, Refits, refit
from bayesridge.frequentist.penalties.base import GRID, Equivalent
from bayesridge.frequentist.penalties.lasso import Lasso
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.frequentist.penalties.shared_refits import shared
from bayesridge.frequentist.penalties.traces import Traces, traces
from bayesridge.frequentist.solution import Solution
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import tracked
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

    def path(self, problem: WorkingProblem, lams: Array) -> "ElasticNetPath":
        """Solve from the largest λ down, each from the one before."""
        from bayesridge.frequentist.penalties.elastic_net_solver import Solver

        design, shape = problem.design, self.shape(problem.design)
        solver, theta, converged = Solver(design, shape), np.zeros(len(design.penalized)), True
        thetas, rss = np.zeros((len(lams), len(theta))), np.empty(len(lams))
        for i in tracked(np.argsort(-lams), rising=True):
            (theta,), (residual,), solved = solver.solve(problem.y[None], float(lams[i]), theta)
            thetas[i], rss[i] = theta, residual @ residual
            converged &= solved
        return ElasticNetPath(design, shape.square, lams, thetas.T, rss, converged)

    def grid(self, problem: WorkingProblem) -> Array:
        """It ends where the absolute values and the squares are both slight."""
        design, lasso = problem.design, Lasso().grid(problem) / self.l1_ratio
        # A direction that the columns hardly see must not stretch the grid.
        shortest = design.norms[design.norms > 0].min()
        slight = max(Ridge().grid(problem)[-1], 1e-6 * shortest**2)
        return np.geomspace(
            lasso[0], min(lasso[-1], slight / self.shape(design).square.max()), GRID
        )

    def is_unique(self, problem: WorkingProblem, solution: Solution) -> bool:
        return True

    def sampling(self, problem: WorkingProblem, solution: Solution, noise: Noise) -> Refits:
        from bayesridge.frequentist.penalties.elastic_net_solver import Solver

        design, shape = problem.design, self.shape(problem.design)

        def one_by_one(ys: Array) -> tuple[Array, bool]:
            thetas, _, converged = Solver(design, shape).solve(ys, solution.lam, solution.theta)
            return thetas, converged

        solver = shared(problem, shape, solution, noise, one_by_one)
        return refit(problem, solution, solver, noise)


@dataclass(frozen=True)
class ElasticNetPath:
    """df is the trace of the ridge smoother on the active columns, computed when first read."""

    design: WorkingDesign
    square: Array
    lams: Array
    thetas: Array
    rss: Array
    converged: bool

    @lazy
    def _traces(self) -> Traces:
        return traces(self.design, self.square, self.lams, self.thetas.T != 0)

    @property
    def df(self) -> Array:
        return len(self.design.free) + self._traces.directions - self._traces.shrinkage

    @property
    def spare(self) -> Array:
        """Summed so that it keeps its digits near interpolation."""
        return self.design.dof - self._traces.directions + self._traces.shrinkage
