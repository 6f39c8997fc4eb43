"""A family's likelihood on the user's rows, in the symbols of ``linear/predictor.py``."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import fsum
from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.families.base import Family
from bayesridge.ground.arrays import Array, factoring
from bayesridge.linear.predictor import Line, line
from bayesridge.linear.rows import Rows, RowSource
from bayesridge.linear.working import WorkingDesign


class Point(NamedTuple):
    """Coefficients, in the reference design's coordinates."""

    phi: Array
    theta: Array


@dataclass(frozen=True)
class FamilyProblem:
    """``design`` is the reference design of these rows."""

    design: WorkingDesign
    rows: RowSource
    family: Family

    def __post_init__(self) -> None:
        if isinstance(self.rows, Rows):
            object.__setattr__(self, "family", self.family.on(self.rows))

    @property
    def pass_cost(self) -> float:
        """Of one Newton step, in the operations of ``phase``. Dask's passes have their own bar."""
        if not isinstance(self.rows, Rows):
            return 0.0
        n, p = self.rows.X.shape
        return factoring(n, p) + 200.0 * n * (p + 5)

    def under(self, family: Family) -> "FamilyProblem":
        return replace(self, family=family)

    def line(self, point: Point) -> Line:
        return line(self.design, point.phi, point.theta)

    def total(
        self, point: Point, function: Callable[..., Array], with_precisions: bool = False
    ) -> float:
        """One pass: the weighted sum of a function of y and η, and perhaps of the precisions."""
        return float(
            self.rows.reduce(partial(_total, self.line(point), function, with_precisions), fsum)
        )

    def log_likelihood(self, deviance: Array | float) -> Array | float:
        """With all its constants, for fits that have these deviances. It takes one pass."""
        return -self.rows.reduce(partial(_perfect_loss, self.family), fsum) - deviance / 2

    def in_memory(self, what: str, remedy: str) -> Rows:
        if not isinstance(self.rows, Rows):
            raise ValueError(
                f"{what} of a {self.family.words.model} model needs the rows in memory, and these "
                f"are in Dask partitions. {remedy}, or call .compute() on the data."
            )
        return self.rows


def with_offset(rows: Rows, eta: Array) -> Array:
    """A vector of η, or a matrix with a column for each fit, plus the rows' offset."""
    return eta if rows.offset is None else (eta.T + rows.offset).T


def _total(fit: Line, function: Callable[..., Array], with_precisions: bool, block: Rows) -> float:
    further = [block.p] if with_precisions else []
    return float(block.w @ function(block.y, with_offset(block, fit.at(block.X)), *further))


def _perfect_loss(family: Family, block: Rows) -> float:
    y, eta = block.y, family.start(block.y)
    loss = family.loss(y, eta) - family.deviance(y, eta) / 2
    return float(np.dot(block.w, loss + family.constant(block)))
