"""Ridge in closed form. With A = U·diag(s)·Vᵀ and d = s², θ = V·diag(s/(d + λ))·Uᵀy."""

from dataclasses import dataclass

import numpy as np

from bayesridge.frequentist.intervals.base import Intervals
from bayesridge.frequentist.intervals.least_squares import least_squares, ols_exists
from bayesridge.frequentist.intervals.sampling import LinearSampling, Noise, SandwichSampling
from bayesridge.frequentist.penalties.base import GRID, Equivalent
from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.frequentist.solution import Solution
from bayesridge.frequentist.tuning.leave_one_out import leave_one_out
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.linear.reduced import ReducedRows
from bayesridge.linear.rows import RowSource
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import WorkingDesign, WorkingProblem

_EQUIVALENT = Equivalent("Ridge(alpha={})", per_row=False, l1_ratio=0.0)


@dataclass(frozen=True)
class Ridge:
    """penalty(θ) = ½‖θ‖². It is a ``Penalty`` and a ``Smoother``."""

    equivalent: Equivalent = _EQUIVALENT
    name = "ridge"
    degree = 2
    sparse = False

    def shape(self, design: WorkingDesign) -> Shape:
        return Shape(absolute=0.0, square=np.ones(len(design.penalized)))

    def path(self, problem: WorkingProblem, lams: Array) -> "RidgePath":
        return RidgePath(problem, lams)

    def grid(self, problem: WorkingProblem) -> Array:
        design = problem.design
        d, (inside, outside) = design.spectrum.d, problem.rotated
        low = d[-1] / max(100, 2 * len(d))
        if ols_exists(design) and outside > 0:
            # A strong signal wants less than that: about σ²/τ², both estimated from least squares.
            wanted = outside / (design.dof - len(d)) / np.mean(inside**2 / d + 1e-300)
            low = max(min(low, wanted / 100), low / 1e6)
        return np.geomspace(d[0] * max(1e3, 10 * len(d)), low, GRID)

    def is_unique(self, problem: WorkingProblem, solution: Solution) -> bool:
        return True

    def sampling(self, problem: WorkingProblem, solution: Solution, noise: Noise) -> Intervals:
        gain = _gain(problem.design, np.array([solution.lam]))[:, 0]
        if noise.rows is not None:
            return SandwichSampling(noise.rows, solution, gain)
        return LinearSampling(problem, solution, gain, noise)

    def shrinkage(self, design: WorkingDesign, lams: Array) -> Array:
        return _shrinkage(design, lams)

    def sampling_variance(self, design: WorkingDesign, targets: Targets, lams: Array) -> Array:
        seen = targets.loading @ design.spectrum.V
        return seen**2 @ _gain(design, lams) ** 2 + targets.free_variance[:, None]

    def leave_one_out(
        self, problem: WorkingProblem, reduced: ReducedRows, rows: RowSource, lams: Array
    ) -> Array:
        return leave_one_out(problem, reduced, rows, _shrinkage(problem.design, lams))

    def log_evidence(self, problem: WorkingProblem, lams: Array, sigma: float | None) -> Array:
        design = problem.design
        shrink = _shrinkage(design, lams)
        squares = problem.rotated.outside + problem.rotated.inside**2 @ shrink
        variance = sigma**2 if sigma else squares / design.dof
        volume = np.log(shrink).sum(axis=0) + problem.log_weight
        volume -= 2 * np.log(np.diag(design.R)).sum()
        return (volume - design.dof * np.log(2 * np.pi * variance) - squares / variance) / 2


@dataclass(frozen=True)
class RidgePath:
    """Each field is computed when first read, because the criteria do not need θ."""

    problem: WorkingProblem
    lams: Array
    converged = True

    @lazy
    def thetas(self) -> Array:
        """At λ = 0 it is the least-squares solution of smallest norm."""
        problem, design, lams = self.problem, self.problem.design, self.lams
        coordinates = _gain(design, lams) * problem.rotated.inside[:, None]
        thetas = design.spectrum.expand_curve(coordinates)
        if not lams.all() and design.rank == len(thetas):
            thetas[:, lams == 0] = least_squares(problem).theta[:, None]
        return thetas

    @lazy
    def df(self) -> Array:
        design = self.problem.design
        d = design.spectrum.d[:, None]
        return len(design.free) + (d / (d + self.lams)).sum(axis=0)

    @lazy
    def rss(self) -> Array:
        inside, outside = self.problem.rotated
        return outside + inside**2 @ _shrinkage(self.problem.design, self.lams) ** 2

    @lazy
    def spare(self) -> Array:
        """Summed so that it keeps its digits near interpolation."""
        design = self.problem.design
        return design.dof - design.spectrum.rank + _shrinkage(design, self.lams).sum(axis=0)


def _gain(design: WorkingDesign, lams: Array) -> Array:
    return design.spectrum.s[:, None] / (design.spectrum.d[:, None] + lams)


def _shrinkage(design: WorkingDesign, lams: Array) -> Array:
    return lams / (design.spectrum.d[:, None] + lams)
