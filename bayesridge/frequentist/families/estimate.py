"""The penalized estimate of a family, at one λ or along many."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.problem import FamilyProblem, Point
from bayesridge.frequentist.families.routes import Found, Solver
from bayesridge.frequentist.families.screening import TIGHT
from bayesridge.frequentist.families.unknowns import alternate
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.frequentist.solution import Solution
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import phase, tracked


@dataclass(frozen=True)
class FamilyPath:
    """A ``Path`` whose ``rss`` is the deviance. ``phis`` has a column for each λ."""

    problem: FamilyProblem
    found: list[Found]

    @lazy
    def thetas(self) -> Array:
        return np.array([fit.point.theta for fit in self.found]).T

    @lazy
    def phis(self) -> Array:
        return np.array([fit.point.phi for fit in self.found]).T

    @lazy
    def rss(self) -> Array:
        return self._each(lambda fit: fit.deviance())

    @lazy
    def df(self) -> Array:
        return self._each(lambda fit: fit.df())

    def _each(self, measure: Callable[[Found], float]) -> Array:
        def measured() -> Array:
            return np.array([measure(fit) for fit in tracked(self.found)])

        return phase("Scoring the path", measured, len(self.found) * self.problem.pass_cost)

    @property
    def spare(self) -> Array:
        design = self.problem.design
        return design.dof + len(design.free) - self.df

    @property
    def converged(self) -> bool:
        return all(fit.converged for fit in self.found)


def estimate(penalty: Penalty, problem: FamilyProblem, lam: float) -> tuple[Family, Solution]:
    """The minimum of the loss + λ·penalty(θ), and the family with its unknowns learned."""
    solver = Solver(penalty, problem.under(problem.family.settled(None)))

    def fit(given: FamilyProblem) -> Found:
        solver.problem = given
        return solver.along(np.array([float(lam)]), TIGHT)[0]

    settled, found, agreed = alternate(problem, fit)
    df, design = found.df(), problem.design
    solution = Solution(
        theta=found.point.theta,
        lam=lam,
        df=df,
        rss=found.deviance(),
        spare=design.dof + len(design.free) - df,
        converged=found.converged and agreed,
        phi=found.point.phi,
    )
    return settled.family, solution


def path(
    penalty: Penalty, problem: FamilyProblem, lams: Array, tolerance: float = TIGHT
) -> FamilyPath:
    """The estimate at each λ, in the order given. The family must have no unknowns."""
    order = np.argsort(-lams)
    found = Solver(penalty, problem).along(lams[order].astype(float), tolerance)
    return FamilyPath(problem, [found[i] for i in np.argsort(order)])


def start_of(penalty: Penalty, problem: FamilyProblem) -> Point:
    """The fit with θ = 0, where every path starts."""
    return Solver(penalty, problem).last
