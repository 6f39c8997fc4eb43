"""Standard errors of any estimate that is linear in y, from the residuals of a fit.

``row_basis.py`` defines the terms. All here is a function of a working problem, its rows and the
errors asked for, so it serves a linearized problem too.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.intervals.cluster_rows import cluster_rows
from bayesridge.frequentist.intervals.cr2 import cr2
from bayesridge.frequentist.intervals.errors import Errors, require_usable
from bayesridge.frequentist.intervals.meat import Meat, by_cluster, by_row
from bayesridge.frequentist.intervals.row_basis import RowBasis, linear_fit, row_basis
from bayesridge.ground.arrays import Array, row_squares
from bayesridge.ground.lazy import lazy
from bayesridge.ground.messages import listed
from bayesridge.linear.rows import Rows, RowSource
from bayesridge.linear.working import WorkingDesign, WorkingProblem


class Spread(NamedTuple):
    se: Array
    df: Array


@dataclass(frozen=True)
class Sandwich:
    """Each method takes a row of weights for each target."""

    errors: Errors
    meat: Meat

    def is_blind(self, weights: Array) -> Array:
        """Whether the estimate rests on noise that no residual shows."""
        return row_squares(weights @ self.meat.blind.T) > 1e-8 * row_squares(weights)

    def variance(self, weights: Array) -> Array:
        """Two-way clusters can make it negative."""
        return np.einsum("ij,ij->i", weights @ self.meat.matrix, weights)

    def se(self, weights: Array) -> Array:
        variance = self.variance(weights)
        return np.sqrt(np.where(self.is_blind(weights) | (variance < 0), np.nan, variance))

    def spread(self, weights: Array) -> Spread:
        se = self.se(weights)
        df, known = np.full(len(se), np.nan), ~np.isnan(se)
        df[known] = self.meat.dfs(weights[known])
        return Spread(se, df)

    @property
    def words(self) -> str:
        """Such as ``"CR2 errors over 30 clusters"``."""
        counts = " and ".join(f"{count:,}" for count in self.meat.clusters)
        return f"{self.errors.kind} errors" + (f" over {counts} clusters" if counts else "")

    def gaps(self, design: WorkingDesign, weights: Array, interval: str) -> list[str]:
        """Why some terms have no interval. ``weights`` are the intercept's and each slope's."""
        names, found = np.array(["intercept", *design.terms.names], object), []
        if (blind := self.is_blind(weights)).any():
            unit = "cluster" if self.errors.clustered else "row"
            found.append(
                f"The {interval} interval is NaN for {listed(names[blind])}: the estimate rests on "
                f"a {unit} with a leverage of 1, whose noise no residual shows. A column that "
                f"singles out one {unit} does that. The other terms' intervals stand."
            )
        if (negative := (self.variance(weights) < 0) & ~blind).any():
            found.append(
                f"The {interval} interval is NaN for {listed(names[negative])}: the clustered "
                "variance is negative, as a two-way one can be. Cluster one way."
            )
        return found


@dataclass(frozen=True)
class SandwichRows:
    """A problem's rows, and the work on them that the sandwiches of all its fits share."""

    problem: WorkingProblem
    rows: RowSource
    errors: Errors

    def __post_init__(self) -> None:
        require_usable(self.errors, self.rows)

    @lazy
    def _basis(self) -> RowBasis:
        return row_basis(self.problem)

    @lazy
    def _clusters(self) -> list[Array]:
        assert isinstance(self.rows, Rows)
        return cluster_rows(self.rows, self._basis)

    def weights(self, on_free_y: Array, on_y: Array) -> Array:
        """Of the estimates on_free_y·free_y + on_y·y. Each row of ``on_y`` lies in A's span."""
        return np.hstack([on_free_y, on_y @ self.problem.design.balanced.U])

    def around(self, theta: Array, basis: Array, shares: Array | None = None) -> Sandwich:
        """From the residuals of θ, which follows ``shares`` of y (or all of it) along ``basis``."""
        shares = np.ones(basis.shape[1]) if shares is None else shares
        fit, n = linear_fit(self.problem, theta, basis, shares), self.problem.design.n
        if isinstance(self.rows, Rows) and self.rows.by_trial:  # the sandwich's unit is the row
            n = int(self.rows.copies.sum())
        if self.errors.kind == "CR2":
            return Sandwich(self.errors, cr2(self._clusters, fit))
        if self.errors.clustered:
            return Sandwich(self.errors, by_cluster(self.rows, self._basis, fit, n))
        return Sandwich(self.errors, by_row(self.rows, self._basis, fit, self.errors, n))
