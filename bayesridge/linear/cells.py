"""Pooled factors, and the reduction of rows that have them.

A pooled factor adds Zu to the linear predictor. Z has an indicator column for each level and is
never written out, and u holds the levels' effects. A *cell* is a set of rows that share their level
of every factor. Z is constant in a cell, so least squares needs only each cell's weight and means,
and the cross-products of the deviations from those means.
"""

from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np
from scipy import sparse

from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.linear.reduced import quickly_shortened


@dataclass(frozen=True)
class Factors:
    """Levels are numbered from 0 through all the factors, one factor after another."""

    codes: Array  # (factor, row): each row's level
    sizes: Array  # each factor's number of levels

    def __getitem__(self, rows: slice | Array) -> "Factors":
        return Factors(self.codes[:, rows], self.sizes)

    @property
    def count(self) -> int:
        """Of all the levels."""
        return int(self.sizes.sum())

    @lazy
    def bounds(self) -> Array:
        """Factor f has the levels from bounds[f] up to bounds[f + 1]."""
        return np.r_[0, np.cumsum(self.sizes)]

    @lazy
    def owner(self) -> Array:
        """Each level's factor."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def only(self, factor: int) -> "Factors":
        return Factors(self.codes[[factor]] - self.bounds[factor], self.sizes[[factor]])

    def at(self, effects: Array) -> Array:
        """Zu, for a vector u or for each column of a matrix."""
        return reduce(iadd, (effects.take(codes, axis=0) for codes in self.codes))

    @lazy
    def indicators(self) -> sparse.csr_array:
        """Zᵀ."""
        rows = np.tile(np.arange(self.codes.shape[1]), len(self.sizes))
        shape = self.count, self.codes.shape[1]
        return sparse.csr_array((np.ones(len(rows)), (self.codes.ravel(), rows)), shape)

    @lazy
    def cell(self) -> "Factors":
        """The cells, as the levels of one factor."""
        numbers = np.zeros(self.codes.shape[1], dtype=np.int64)
        for codes in self.codes:
            distinct, numbers = np.unique(numbers * self.count + codes, return_inverse=True)
        return Factors(numbers[None], np.array([len(distinct)]))

    @lazy
    def of_cells(self) -> "Factors":
        """The same factors with a row for each cell."""
        return self[np.unique(self.cell.codes[0], return_index=True)[1]]

    def parents(self, inner: int, outer: int) -> Array | None:
        """For each level of ``inner``, the one of ``outer`` that holds it; None if not nested."""
        own = self.codes[inner] - self.bounds[inner]
        found = np.zeros(self.sizes[inner], dtype=np.int64)
        found[own] = self.codes[outer]
        return found if np.array_equal(found[own], self.codes[outer]) else None


@dataclass(frozen=True)
class Cells:
    """Stands for weighted rows of any matrix M."""

    factors: Factors  # with a row for each cell
    weights: Array  # each cell's total
    means: Array  # (cell, column)
    within: Array  # a few rows with the cross-products of √w·(M − means)

    @classmethod
    def of_weights(cls, factors: Factors, weights: Array) -> "Cells":
        """For ZᵀWZ alone: each row is a cell, and M has no columns."""
        return cls(factors, weights, np.empty((len(weights), 0)), np.empty((0, 0)))

    @lazy
    def counts(self) -> Array:
        """Each level's total weight."""
        return self.factors.indicators @ self.weights

    @lazy
    def totals(self) -> Array:
        """ZᵀWM."""
        return self.factors.indicators @ (self.weights[:, None] * self.means)

    @lazy
    def largest(self) -> Array:
        """Marks the levels of the factor that has the most."""
        return self.factors.owner == self.factors.sizes.argmax()

    @lazy
    def products(self) -> tuple[Array, Array]:
        """The columns of ZᵀWZ for the other levels: the largest factor's rows, then the others'."""
        if self.largest.all():
            return np.zeros((len(self.largest), 0)), np.zeros((0, 0))
        indicators = self.factors.indicators
        columns = (indicators @ (indicators[~self.largest] * self.weights).T).toarray()
        return columns[self.largest], columns[~self.largest]


def reduce_cells(factors: Factors, weights: Array, matrix: Array) -> Cells:
    cell = factors.cell
    totals = cell.indicators @ weights
    means = cell.indicators @ (weights[:, None] * matrix) / totals[:, None]
    within = quickly_shortened((matrix - cell.at(means)) * np.sqrt(weights)[:, None])
    return Cells(factors.of_cells, totals, means, within)


def cell_rows(cells: Cells) -> Array:
    """Rows with the weighted cross-products of [Z, M], and no more of them than it has columns."""
    largest, width = cells.largest, cells.means.shape[1]
    cross, others = cells.products
    roots = np.sqrt(cells.counts[largest])[:, None]
    means = cells.totals[largest] / roots**2
    # Deviations from the largest factor's means, of M and then of the other levels' indicators.
    apart = cells.means - means[cells.factors.only(int(cells.factors.sizes.argmax())).codes[0]]
    values, vectors = np.linalg.eigh(others - (cross / roots).T @ (cross / roots))
    seen = values > 1e-11 * others.max(initial=0)
    values, vectors = np.sqrt(values[seen])[:, None], vectors[:, seen].T
    indicators = cells.factors.indicators[~largest]
    along = vectors @ (indicators @ (cells.weights[:, None] * apart)) / values
    slopes = vectors.T @ (along / values)
    apart -= indicators.T @ slopes - cells.factors.at(_spread(largest, cross @ slopes / roots**2))
    rest = quickly_shortened(np.vstack([cells.within, apart * np.sqrt(cells.weights)[:, None]]))

    first, second = len(roots), len(roots) + len(values)
    rows = np.zeros((second + len(rest), len(largest) + width))
    rows[np.arange(first), np.flatnonzero(largest)] = roots[:, 0]
    rows[:second, np.flatnonzero(~largest)] = np.vstack([cross / roots, values * vectors])
    rows[:, len(largest) :] = np.vstack([roots * means, along, rest])
    return rows


def _spread(chosen: Array, values: Array) -> Array:
    """A row for every level, with 0 for those not chosen."""
    full = np.zeros((len(chosen), values.shape[1]))
    full[chosen] = values
    return full
