"""What the families of ``linear/stacking.py`` share."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayesridge.frequentist.families.base import Family
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows

# A row that the fit all but rules out would have a working response too large to round well.
# Raising its weight leaves its score as it is, so no estimate moves.
_LARGEST_PEARSON = 1e5
_LEAST_WEIGHT = 1e-100


@dataclass(frozen=True)
class Stacked(Family):
    """Its functions of y and η are for the ``rows`` that it is ``on``, and for all of them."""

    rows: Any = field(default=None, compare=False, repr=False)

    largest = 1.0
    confidence = ("ml",)

    def on(self, rows: Rows) -> "Stacked":
        is_same = (
            self.rows is not None and self.rows.y is rows.y and self.rows.weights is rows.weights
        )
        return self if is_same else replace(self, rows=rows)

    def constant(self, rows: Rows) -> Array:
        return np.zeros(len(rows))

    def deviance(self, y: Array, eta: Array) -> Array:
        return 2 * self.loss(y, eta)

    def working_weights(self, eta: Array) -> Array:
        """The observed information, as in R's ``coxph`` and ``polr``."""
        return self.curvature(self.rows.y, eta)


class Coupled(Stacked):
    """The loss's Hessian in η is D − MᵀM, where ``curvature`` gives the diagonal D."""

    is_coupled = True

    @property
    @abstractmethod
    def couplings(self) -> int:
        """How many rows M has."""

    @abstractmethod
    def working_rows(self, eta: Array, matrix: Array, own: bool = False) -> tuple[Array, Array]:
        """Rows and their weights for least squares, with the columns' Hessian and gradient at η.

        The matrix holds any columns, and last their fit, which becomes the working response. With
        ``own`` the rows are blocks of n, for a sandwich, and each observation's give its score.
        """

    def start(self, y: Array) -> Array:
        return np.zeros(len(y))

    def each_fit(self, function: Callable[[Array], Array], y: Array, eta: Array) -> Array:
        """Apply a function that has η along the last axis. A y in a column has it in columns."""
        return function(eta.T).T if y.ndim > 1 else function(eta)


def floored(weights: Array, scores: Array) -> Array:
    """Working weights by which the scores can be divided."""
    return np.maximum(weights, np.abs(scores) / _LARGEST_PEARSON**2 + _LEAST_WEIGHT)


def whitened(
    family: Family, rows: Rows, eta: Array, columns: Array, observed: bool = False
) -> tuple[Array, Array]:
    """A matrix and residuals, whose products are the columns' information and their score."""
    if isinstance(family, Coupled):
        matrix, weights = family.working_rows(eta, np.column_stack([columns, 0 * eta]))
        matrix *= np.sqrt(weights)[:, None]
        return matrix[:, :-1], matrix[:, -1]
    weights = family.curvature(rows.y, eta) if observed else family.working_weights(eta)
    roots = np.sqrt(rows.w * weights)
    return columns * roots[:, None], rows.w * family.score(rows.y, eta) / np.maximum(roots, 1e-50)
