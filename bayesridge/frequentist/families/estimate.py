"""The penalized estimate of a family, at one λ or along many."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.irls import Fitted, empty_fit, penalized
from bayesridge.frequentist.families.linearization import Linearization, linearize
from bayesridge.frequentist.families.maximum import maximum_likelihood
from bayesridge.frequentist.families.problem import FamilyProblem, Point, with_offset
from bayesridge.frequentist.families.screening import TIGHT, Descent
from bayesridge.frequentist.families.unknowns import alternate
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.frequentist.solution import Solution, stalls
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.linear.predictor import predictor
from bayesridge.linear.rows import Rows


@dataclass(frozen=True)
class Estimate:
    """``problem`` has the family with its unknowns learned. ``solution.rss`` is the deviance."""

    problem: FamilyProblem
    solution: Solution

    @property
    def family(self) -> Family:
        return self.problem.family

    @property
    def point(self) -> Point:
        assert self.solution.phi is not None
        return Point(self.solution.phi, self.solution.theta)

    @lazy
    def linearization(self) -> Linearization:
        return linearize(self.problem, self.point)

    @property
    def warnings(self) -> list[str]:
        return stalls(self.solution.converged) + self.family.warnings


class _Found(NamedTuple):
    """A fit whose deviance and df are computed only if they are wanted."""

    point: Point
    deviance: Callable[[], float]
    df: Callable[[], float]
    converged: bool


@dataclass(frozen=True)
class FamilyPath:
    """A ``Path`` whose ``rss`` is the deviance. ``phis`` has a column for each λ, like ``thetas``."""

    problem: FamilyProblem
    found: list[_Found]

    @lazy
    def thetas(self) -> Array:
        return np.array([fit.point.theta for fit in self.found]).T

    @lazy
    def phis(self) -> Array:
        return np.array([fit.point.phi for fit in self.found]).T

    @lazy
    def rss(self) -> Array:
        return np.array([fit.deviance() for fit in self.found])

    @lazy
    def df(self) -> Array:
        return np.array([fit.df() for fit in self.found])

    @property
    def spare(self) -> Array:
        design = self.problem.design
        return design.dof + len(design.free) - self.df

    @property
    def converged(self) -> bool:
        return all(fit.converged for fit in self.found)


def estimate(penalty: Penalty, problem: FamilyProblem, lam: float) -> Estimate:
    """The minimum of the loss + λ·penalty(θ), with any dispersion learned beside it."""
    solver = _Solver(penalty, problem.under(problem.family.settled(None)))

    def fit(given: FamilyProblem) -> _Found:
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
    return Estimate(settled, solution)


def path(
    penalty: Penalty, problem: FamilyProblem, lams: Array, tolerance: float = TIGHT
) -> FamilyPath:
    """The estimate at each λ, in the order given. The family must have no unknowns."""
    order = np.argsort(-lams)
    found = _Solver(penalty, problem).along(lams[order].astype(float), tolerance)
    return FamilyPath(problem, [found[i] for i in np.argsort(order)])


def start_of(penalty: Penalty, problem: FamilyProblem) -> Point:
    """The fit with θ = 0, where every path starts."""
    return _Solver(penalty, problem).last


class _Solver:
    """Takes the compiled route as far as that goes, and IRLS from there."""

    def __init__(self, penalty: Penalty, problem: FamilyProblem) -> None:
        self.penalty, self.problem = penalty, problem
        shape, rows = penalty.shape(problem.design), problem.rows
        fast = isinstance(shape, Shape) and isinstance(rows, Rows)
        self.descent = Descent(problem, rows, shape) if fast else None  # type: ignore[arg-type]
        self.last = self.descent.point() if self.descent else empty_fit(problem).point

    def along(self, lams: Array, tolerance: float) -> list[_Found]:
        problem, found = self.problem, []
        if descent := self.descent:
            descent.family = problem.family
            for lam, point in zip(lams, descent.along(lams[lams > 0], tolerance), strict=False):
                deviance = partial(problem.total, point, problem.family.deviance)
                df = partial(_df, problem, descent.rows, descent.shape, point, lam)
                found.append(_Found(point, deviance, df, True))
                self.last = point
        for lam in lams[len(found) :]:
            fit = self._reweighted(float(lam))
            deviance, df = partial(float, fit.deviance), partial(float, fit.df)
            found.append(_Found(fit.point, deviance, df, fit.converged))
            self.last, self.descent = fit.point, None
        return found

    def _reweighted(self, lam: float) -> Fitted:
        if not lam:
            self.last = maximum_likelihood(self.problem).required("lam=0", "Pass a lam above 0.")
        return penalized(self.penalty, self.problem, lam, self.last)


def _df(problem: FamilyProblem, rows: Rows, shape: Shape, point: Point, lam: float) -> float:
    """The linearized problem's df, from its active columns alone."""
    design = problem.design
    active = (point.theta != 0) | (shape.absolute == 0)
    if not (active.any() and shape.square[active].any()):
        return float(len(design.free) + active.sum())
    _, F, B = predictor(design, rows.X)
    eta = with_offset(rows, problem.line(point).at(rows.X))
    roots = np.sqrt(rows.w * problem.family.curvature(rows.y, eta))[:, None]
    Q, B = np.linalg.qr(F * roots)[0], B[:, active] * roots / np.sqrt(shape.square[active])
    B -= Q @ (Q.T @ B)
    d = np.maximum(np.linalg.eigvalsh(B.T @ B if len(B) > B.shape[1] else B @ B.T), 0)
    return float(len(design.free) + (d / (d + lam)).sum())
