"""The group lasso: λ·Σ √|g|·‖θ_g‖₂, so that a group of columns enters or leaves whole."""

from dataclasses import dataclass

import numpy as np

from bayesridge.frequentist.intervals.sampling import Noise, Refits, refit
from bayesridge.frequentist.penalties.base import largest_lam
from bayesridge.frequentist.penalties.lasso import Lasso
from bayesridge.frequentist.solution import Solution
from bayesridge.ground.arrays import DEPENDENT, Array, column_squares
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import run
from bayesridge.inputs.column_groups import ColumnGroups, Partition, partition
from bayesridge.linear.working import WorkingDesign, WorkingProblem


@dataclass(frozen=True)
class GroupShape:
    """What ``Shape`` knows, for a sum of weighted norms."""

    groups: Partition

    @property
    def square(self) -> Array:
        return np.zeros(len(self.groups.labels))

    def value(self, theta: Array) -> Array:
        return self.groups.norms(theta) @ self.groups.weights

    def gap(self, score: Array, theta: Array, lam: float) -> Array:
        (labels, weights), norms = self.groups, self.groups.norms(theta)
        # The subgradient points along θ_g. At 0 it is the point of the ball nearest to the score.
        along = np.where(norms[labels] > 0, theta, score)
        length = np.where(norms > 0, norms, np.maximum(self.groups.norms(score), lam * weights))
        return np.abs(score - lam * along * (weights / np.where(length > 0, length, 1))[labels])

    def largest_lam(self, score: Array) -> float:
        return float(np.max(self.groups.norms(score) / self.groups.weights))


@dataclass(frozen=True)
class GroupPath:
    problem: WorkingProblem
    groups: Partition
    lams: Array
    thetas: Array
    converged: bool

    @lazy
    def rss(self) -> Array:
        return column_squares(self.problem.y[:, None] - self.problem.design.A @ self.thetas)

    @property
    def df(self) -> Array:
        return len(self.problem.design.free) + self._divergence

    @property
    def spare(self) -> Array:
        return self.problem.design.dof - self._divergence

    @lazy
    def _divergence(self) -> Array:
        fits = list(zip(self.thetas.T, self.lams, strict=True))
        return np.array(
            run(lambda fit: self._trace(*fit), fits, "Scoring the path" if fits[1:] else None)
        )

    def _trace(self, theta: Array, lam: float) -> float:
        """Of ∂fit/∂y (Vaiter et al. 2017). Along θ_g nothing is shrunk; across it, as in ridge."""
        if not (on := theta != 0).any() or not lam:
            return float(self.problem.design.rank * on.any())
        A, norms = self.problem.design.A[:, on], self.groups.norms(theta)
        labels = self.groups.labels[on]
        directions = (labels[:, None] == np.unique(labels)) * (theta[on] / norms[labels])[:, None]
        along = A @ directions
        across = (A - along @ directions.T) * np.sqrt(norms / self.groups.weights)[labels]
        basis, s, _ = np.linalg.svd(along / np.linalg.norm(along, axis=0), full_matrices=False)
        basis = basis[:, s > DEPENDENT]
        d = np.linalg.svd(across - basis @ (basis.T @ across), compute_uv=False) ** 2
        return float(basis.shape[1] + (d / (d + lam)).sum())


@dataclass(frozen=True)
class GroupLasso:
    """penalty(θ) = Σ √|g|·‖θ_g‖₂. The columns of a group are not orthonormalized."""

    column_groups: ColumnGroups
    name = "group lasso"
    degree = 1
    sparse = True
    equivalent = None

    def shape(self, design: WorkingDesign) -> GroupShape:
        return GroupShape(partition(design, self.column_groups))

    def path(self, problem: WorkingProblem, lams: Array) -> GroupPath:
        from bayesridge.frequentist.penalties.group_solver import GroupSolver

        groups = partition(problem.design, self.column_groups)
        thetas, converged = GroupSolver(problem.design, groups).path(problem, lams)
        return GroupPath(problem, groups, lams, thetas, converged)

    def grid(self, problem: WorkingProblem) -> Array:
        """The lasso's, moved to start where the first group enters."""
        lams = Lasso().grid(problem)
        return lams / lams[0] * (largest_lam(self, problem) or lams[0])

    def is_unique(self, problem: WorkingProblem, solution: Solution) -> bool:
        """θ_g lies along its score, so θ is unique if the tied groups' fits are independent."""
        A, groups = problem.design.A, partition(problem.design, self.column_groups)
        score = (problem.y - A @ solution.theta) @ A
        tied = np.flatnonzero(groups.norms(score) >= solution.lam * groups.weights * (1 - 1e-9))
        fits = A @ ((groups.labels[:, None] == tied) * score[:, None])
        fits /= np.linalg.norm(fits, axis=0)
        return not len(tied) or bool(np.linalg.matrix_rank(fits, rtol=1e-8) == len(tied))

    def sampling(self, problem: WorkingProblem, solution: Solution, noise: Noise) -> Refits:
        from bayesridge.frequentist.penalties.group_solver import GroupSolver

        solver = GroupSolver(problem.design, partition(problem.design, self.column_groups))
        return refit(problem, solution, solver.refitter(problem, solution), noise)
