"""The model as this wing sees it, and its penalized estimate.

A model is a likelihood and its terms: free columns, penalized columns, and the *random terms*,
which are pooled factors and smooths. Every estimate solves a least-squares problem, its
*linearization*, from which all the intervals come. The random terms are ridge-fitted out of that
problem, and a quadratic likelihood has only one.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.families import estimate as by_newton
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.linearization import Linearization, linearize
from bayesridge.frequentist.families.problem import FamilyProblem, Point, with_offset
from bayesridge.frequentist.families.screening import LOOSE, TIGHT
from bayesridge.frequentist.families.separation import SeparationError
from bayesridge.frequentist.penalties.base import Penalty, solve
from bayesridge.frequentist.pooling import estimate as with_levels
from bayesridge.frequentist.pooling.estimate import Mixed
from bayesridge.frequentist.pooling.problem import PooledProblem
from bayesridge.frequentist.solution import Path, Solution, stalls
from bayesridge.ground.arrays import Array, factoring
from bayesridge.ground.lazy import lazy
from bayesridge.ground.messages import listed
from bayesridge.linear.predictor import Line, line, reference
from bayesridge.linear.random_terms import RandomDesign, Root
from bayesridge.linear.reduced import ReducedRows, reduce_rows
from bayesridge.linear.rows import Rows, RowSource, Selection, mapped
from bayesridge.linear.stacking import StackedDesign
from bayesridge.linear.working import WorkingDesign, WorkingProblem, make_design, respond

_SPARSE = 1e-4  # the tolerance along a sparse design's path


class RandomTerms(NamedTuple):
    """Pooled factors and smooths, with their scales. ``nodes`` is that of ``PooledProblem``."""

    Z: RandomDesign
    root: Root  # of the effects' covariance over σ²
    nodes: int = 0


@dataclass(frozen=True)
class Model:
    """``problem`` holds the columns. Its coordinates are those of every ``Solution``."""

    family: Family
    problem: WorkingProblem
    reduced: ReducedRows
    rows: RowSource
    pooled: RandomTerms | None = None

    def __post_init__(self) -> None:
        if isinstance(self.rows, Rows):
            object.__setattr__(self, "family", self.family.on(self.rows))

    @property
    def design(self) -> WorkingDesign:
        return self.problem.design

    @property
    def is_least_squares(self) -> bool:
        """Whether ``problem`` is the whole model, so that no fit needs the rows."""
        return self.family.is_quadratic and not self.pooled

    @property
    def has_cross_products(self) -> bool:
        """Whether a few reduced rows stand for any set of rows, such as a fold."""
        return self.is_least_squares and not self.design.is_sparse

    @property
    def is_marginal(self) -> bool:
        """Whether the levels are integrated out, so that the estimate is no joint mode."""
        return bool(self.pooled and self.pooled.nodes)

    @property
    def joint(self) -> "Model":
        """The same model, with the levels maximized over rather than integrated out."""
        return replace(self, pooled=self.pooled and self.pooled._replace(nodes=0))

    @lazy
    def columns(self) -> FamilyProblem:
        """The likelihood of the columns alone, with η less ``y_shift``."""
        centred = partial(self.family.centred, shift=self.problem.y_shift)
        return FamilyProblem(self.design, mapped(self.rows, centred), self.family)

    @lazy
    def mixed(self) -> Mixed:
        rows = self.columns.rows
        assert self.pooled and isinstance(rows, Rows)
        Z, root, nodes = self.pooled
        return Mixed(PooledProblem(self.problem, rows, Z, self.family, nodes), root)

    @lazy
    def least_squares(self) -> Linearization:
        """The only linearization of a model that ``is_least_squares``."""
        return Linearization(self.design, self.problem, self.reduced, self.rows, has_sigma=True)

    @property
    def cost(self) -> float:
        """Of one fit, in the operations of ``phase``."""
        if self.pooled:
            return 8 * self.mixed.problem.pass_cost
        exact = self.is_least_squares
        return 15 * (factoring(*self.design.A.shape) if exact else self.columns.pass_cost)

    def on(self, which: Selection) -> "Model":
        """For some of the rows, whose columns are centred and scaled afresh."""
        rows, pooled = self.part(which)
        reduced = reduce_rows(rows.plain or rows)
        design = make_design(reduced, self.design.unstacked.terms)
        if isinstance(self.design, StackedDesign):
            if absent := self.design.stacking.absent(rows.plain or rows):
                raise SeparationError(f"no row has the outcome {listed(absent)}", absent=absent)
            design = self.design.stacking.design(design)
        problem = respond(design, reduced) if self.family.is_quadratic else reference(design)
        return Model(self.family, problem, reduced, rows, pooled)

    def part(self, which: Selection) -> tuple[Rows, RandomTerms | None]:
        """The rows and the random terms of some observations."""
        rows = self.rows
        assert isinstance(rows, Rows)
        if isinstance(self.design, StackedDesign) and rows.plain:
            starts = np.arange(0, len(rows), len(rows.plain))[:, None]
            rows = self.design.stacking.rows(rows.plain[which])
            which = (starts + np.asarray(which)).ravel()
        else:
            rows = rows[which]
        return rows, self.pooled and self.pooled._replace(Z=self.pooled.Z[which])

    def start(self, penalty: Penalty) -> WorkingProblem:
        """The least-squares problem at the fit with θ = 0, where every path starts."""
        if self.is_least_squares:
            return self.problem
        if self.pooled:
            heavy = 1e12 * (1 + float(self.design.norms.max()) ** 2)
            return self.fit(penalty, heavy).linearization.problem
        return linearize(self.columns, by_newton.start_of(penalty, self.columns)).problem

    def path(self, penalty: Penalty, lams: Array, rough: bool = False) -> Path:
        """The family must have no unknowns. ``rough`` fits serve to score a fold."""
        if self.is_least_squares:
            return penalty.path(self.problem, lams)
        if self.pooled:
            return with_levels.path(penalty, self.mixed, lams, rough)
        tolerance = _SPARSE if self.design.is_sparse else LOOSE if rough else TIGHT
        return by_newton.path(penalty, self.columns, lams, tolerance)

    def fit(self, penalty: Penalty, lam: float) -> "Fitted":
        """Any unknown of the family is learned beside the coefficients."""
        family, effects = self.family, np.zeros(0)
        if self.is_least_squares:
            solution = solve(penalty, self.problem, lam)
        elif self.pooled:
            solution, joint = with_levels.estimate(penalty, self.mixed, lam)
            effects = joint.effects
        else:
            family, solution = by_newton.estimate(penalty, self.columns, lam)
        model = self if family is self.family else replace(self, family=family)
        return Fitted(model, solution, stalls(solution.converged) + family.warnings, effects)


@dataclass(frozen=True)
class Fitted:
    """A penalized estimate, with the model's unknowns settled."""

    model: Model
    solution: Solution
    warnings: list[str]
    effects: Array = field(default_factory=lambda: np.zeros(0))  # of the random terms

    @property
    def family(self) -> Family:
        return self.model.family

    @property
    def dispersion(self) -> float | None:
        return getattr(self.family, "dispersion", None)

    @property
    def point(self) -> Point:
        phi = self.solution.phi
        return Point(self.model.problem.free_y + (0 if phi is None else phi), self.solution.theta)

    @lazy
    def line(self) -> Line:
        """The columns' part of η, less ``y_shift``."""
        return line(self.model.design, *self.point)

    @lazy
    def z(self) -> Array:
        """The effects as u = Sz has them."""
        return self.model.pooled.root.solve(self.effects) if self.model.pooled else self.effects

    @property
    def deviance(self) -> float:
        """Around the fit with the levels. For least squares it is the RSS."""
        return self.solution.rss - float(self.z @ self.z)

    @lazy
    def conditional(self) -> FamilyProblem:
        """The columns' likelihood, with the levels' effects held as an offset."""
        problem = self.model.columns
        if not self.model.pooled:
            return problem
        rows, shifts = self.model.mixed.problem.rows, self.model.pooled.Z.at(self.effects)
        return replace(problem, rows=replace(rows, offset=with_offset(rows, shifts)))

    @lazy
    def linearization(self) -> Linearization:
        model = self.model
        if model.is_least_squares:
            return model.least_squares
        if model.pooled:
            return model.mixed.linearize(self.line.vector, self.z)
        return linearize(model.columns, self.point)

    @property
    def local(self) -> WorkingProblem:
        """The least-squares problem that the estimate solves."""
        return self.linearization.problem
