"""The adaptive lasso and elastic net (Zou 2006): what a pilot fit finds large is spared."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesridge.frequentist.intervals.sampling import Noise, Refits
from bayesridge.frequentist.model import Model
from bayesridge.frequentist.penalties.base import GRID, Penalty, largest_lam
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.frequentist.solution import Path, Solution
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.linear.working import WorkingDesign, WorkingProblem

_MOST_WEIGHT = 1e6


@dataclass(frozen=True)
class Adaptive:
    """``inner``, with each column's penalty factor multiplied by a weight."""

    inner: Penalty
    model: Model | None = None  # which the pilot is fitted to
    degree = 1
    sparse = True
    equivalent = None

    @property
    def name(self) -> str:
        return f"adaptive {self.inner.name}"

    @lazy
    def weights(self) -> Array:
        """mean|θ|/|θⱼ| of ridge, at the λ with the best marginal likelihood where θ is 0."""
        assert self.model
        family, ridge = self.model.family, Ridge()
        model = replace(self.model, family=family.settled(None))
        lams = ridge.grid(problem := model.start(ridge))
        sigma = None if family.has_sigma or family.unknowns else 1.0
        lam = lams[np.nanargmax(ridge.log_evidence(problem, lams, sigma))]
        sizes = np.abs(model.fit(ridge, float(lam)).solution.theta)
        return 1 / np.maximum(sizes / (sizes.mean() or 1), 1 / _MOST_WEIGHT)

    def weighted(self, problem: WorkingProblem) -> WorkingProblem:
        """With the weights among the penalty factors. Its θ is the weights times the given one."""
        design, w = problem.design, self.weights
        factors = design.terms.penalty_factor.copy()
        factors[design.penalized] *= w
        scaled = {name: getattr(design, name) / w for name in ("A", "C", "norms", "unit")}
        return replace(
            problem,
            design=replace(design, terms=replace(design.terms, penalty_factor=factors), **scaled),
        )

    def shape(self, design: WorkingDesign) -> Shape:
        shape = self.inner.shape(design)
        assert isinstance(shape, Shape)
        return replace(
            shape, absolute=shape.absolute * self.weights, square=shape.square * self.weights
        )

    def path(self, problem: WorkingProblem, lams: Array) -> Any:
        return _Unweighted(self.inner.path(self.weighted(problem), lams), self.weights)

    def grid(self, problem: WorkingProblem) -> Array:
        top = largest_lam(self, problem) or float(problem.design.norms.max() * problem.sigma_scale)
        return np.geomspace(top, top / (1e3 if problem.design.is_wide else 1e5), GRID // 2)

    def is_unique(self, problem: WorkingProblem, solution: Solution) -> bool:
        return self.inner.is_unique(
            self.weighted(problem), replace(solution, theta=solution.theta * self.weights)
        )

    def sampling(self, problem: WorkingProblem, solution: Solution, noise: Noise) -> Refits:
        """With the weights held."""
        weighted = self.weighted(problem)
        noise = replace(noise, rows=noise.rows and replace(noise.rows, problem=weighted))
        refits = self.inner.sampling(
            weighted, replace(solution, theta=solution.theta * self.weights), noise
        )
        assert isinstance(refits, Refits)
        return replace(
            refits,
            problem=problem,
            thetas=refits.thetas.multiply(1 / self.weights[:, None]).tocsr(),
        )


@dataclass(frozen=True)
class _Unweighted:
    path: Path
    weights: Array

    @property
    def thetas(self) -> Array:
        return self.path.thetas / self.weights[:, None]

    def __getattr__(self, name: str) -> Any:
        if name not in ("df", "rss", "spare", "converged"):
            raise AttributeError(name)
        return getattr(self.path, name)


def piloted(penalty: Penalty, model: Model) -> Penalty:
    """An adaptive penalty with this model's pilot. Any other is returned as it is."""
    return replace(penalty, model=model) if isinstance(penalty, Adaptive) else penalty
