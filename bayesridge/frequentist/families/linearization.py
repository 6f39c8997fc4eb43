"""The weighted least-squares problem that stands for a likelihood near one fit."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.problem import FamilyProblem, Point, with_offset
from bayesridge.frequentist.families.stacked import Coupled, floored
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.frequentist.intervals.sandwich import SandwichRows
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.linear.predictor import Line, linearized, phi_of, rebased
from bayesridge.linear.random_terms import RandomDesign
from bayesridge.linear.reduced import ReducedRows, merge, quickly_shortened, reduce_block
from bayesridge.linear.rows import Rows, RowSource, mapped
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import WorkingDesign, WorkingProblem


@dataclass(frozen=True)
class Linearization:
    """``problem`` is the working problem of ``rows``, and ``reduced`` their reduction."""

    reference: WorkingDesign
    problem: WorkingProblem
    reduced: ReducedRows
    source: RowSource
    working: Callable[[Rows], Rows] | None = None  # from those to ``rows``
    deviance: float = np.nan  # of the fit
    has_sigma: bool = False  # whether the problem's σ is unknown rather than 1
    Z: RandomDesign | None = None  # of the random terms that were taken out
    _known: dict[Errors, SandwichRows] = field(default_factory=dict, init=False)

    @lazy
    def rows(self) -> RowSource:
        """They hold the working weights and the working response, and keep clusters and counts."""
        return mapped(self.source, self.working) if self.working else self.source

    def sandwich_rows(self, errors: Errors | None) -> SandwichRows | None:
        return self.under(errors) if errors else None

    def under(self, errors: Errors) -> SandwichRows:
        """All the sandwiches of this problem share their work on its rows."""
        if errors not in self._known:
            rows = self.rows
            if errors.factor is not None:
                assert self.Z and isinstance(rows, Rows)
                codes = self.Z.terms[errors.factor].codes[: len(rows) // rows.stack]
                rows = replace(rows, clusters=np.tile(codes, rows.stack)[:, None])
            kind = replace(errors, normal=not self.has_sigma)
            self._known[errors] = SandwichRows(self.problem, rows, kind)
        return self._known[errors]

    def rebased(self, targets: Targets) -> Targets:
        """The reference design's targets, as targets of ``problem``."""
        design = self.problem.design
        return targets if design is self.reference else rebased(targets, self.reference, design)

    def point(self, theta: Array) -> Point:
        """θ with the φ that is best for it here."""
        return Point(phi_of(self.reference, self.problem, theta), theta)


def linearize(problem: FamilyProblem, point: Point | None, observed: bool = False) -> Linearization:
    """One pass. With no point, it is taken around the family's start for each row.

    The weights are the expected information, which intervals use, unless ``observed`` asks for
    the loss's own curvature, with which Newton's method converges fastest.
    """
    working = _Working(problem.family, None if point is None else problem.line(point), observed)
    if problem.family.is_coupled:
        working = _CoupledWorking(*working)
    reduced, deviance = problem.rows.reduce(working.summary, _merge)
    local = linearized(problem.design, reduced)
    return Linearization(problem.design, local, reduced, problem.rows, working.rows, deviance)


class _Working(NamedTuple):
    family: Family
    fit: Line | None
    observed: bool

    def eta(self, block: Rows) -> Array:
        if self.fit is None:
            return self.family.start(block.y)
        return with_offset(block, self.fit.at(block.X))

    def rows(self, block: Rows, eta: Array | None = None) -> Rows:
        if block.saturated:
            block, eta = block.alike(), None
        family, y = self.family, block.y
        eta = self.eta(block) if eta is None else eta
        score = family.score(y, eta)
        weights = family.curvature(y, eta) if self.observed else family.working_weights(eta)
        weights = floored(weights, score)
        response = eta + score / weights - (0 if block.offset is None else block.offset)
        trials = block.trials if block.by_trial else None  # where they make up n
        return replace(block, y=response, weights=block.w * weights, offset=None, trials=trials)

    def summary(self, block: Rows) -> tuple[ReducedRows, float]:
        eta = self.eta(block)
        deviance = float(block.w @ self.family.deviance(block.y, eta))
        return reduce_block(self.rows(block, eta)), deviance


class _CoupledWorking(_Working):
    """Its rows are differences between the rows of X, so they have no column of ones."""

    def _of(self, block: Rows, own: bool) -> tuple[Array, Array]:
        assert isinstance(self.family, Coupled)
        eta = self.eta(block)
        fit = eta if block.offset is None else eta - block.offset
        return self.family.working_rows(eta, np.column_stack([block.X, fit]), own)

    def rows(self, block: Rows, eta: Array | None = None) -> Rows:
        assert self.fit
        return as_rows(block, *self._of(block, own=True), self.fit.shift)

    def summary(self, block: Rows) -> tuple[ReducedRows, float]:
        matrix, weights = self._of(block, own=False)
        matrix = quickly_shortened(matrix * np.sqrt(weights)[:, None])
        matrix, shift = np.pad(matrix, ((0, 0), (1, 0))), np.zeros(matrix.shape[1])
        deviance = float(block.w @ self.family.deviance(block.y, self.eta(block)))
        return ReducedRows(matrix, shift, block.n, float(weights.sum()), 0.0), deviance


def as_rows(source: Rows, matrix: Array, weights: Array, shift: Array) -> Rows:
    """A coupled family's own working rows, with the clusters and the counts of its observations."""
    rows = source.tiled(len(matrix) * source.stack // len(source))
    X, y = matrix[:, :-1] + shift, matrix[:, -1]
    return replace(rows, X=X, y=y, weights=weights, offset=None, times=None)


def _merge(parts: list[tuple[ReducedRows, float]]) -> tuple[ReducedRows, float]:
    return merge([part[0] for part in parts]), sum(part[1] for part in parts)
