"""The part of the log-density that is not smooth, which puts the exact zeros in a mode."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bayesridge.bayesian.mode.curves import Curve, Linear, diagonal
from bayesridge.bayesian.mode.graph import NoModeError
from bayesridge.ground.arrays import Array


@dataclass(frozen=True, eq=False)
class Norms:
    """Entry g is √(Σ (factor·(x[position] − centre))²), summed over the squares whose row is g."""

    row: Array
    position: Array
    factor: Array
    centre: Array


def as_norms(squares: Linear) -> Linear | None:
    """The root of ``squares``, if each entry is a sum of squares of single coordinates.

    Its kink at 0 removes a whole group of slopes. With θ = (β − centre)/unit, all these serve:

        pt.sqrt(pt.dot(membership, θ**2))             membership has a 0/1 row for each group
        pt.sqrt(pt.zeros(count)[group].inc(θ**2))     group holds each column's group number
        pt.sqrt((θ[columns] ** 2).sum())              one group at a time
    """
    if squares.offset.any() or not squares.parts:
        return None
    found = []
    for source, part in squares.parts.items():
        if not isinstance(source, Curve) or source.degree != 2 or set(source.base.parts) != {None}:
            return None
        picks, sums = sparse.csr_array(source.base.parts[None]), sparse.coo_array(part)
        terms, rows, weights = (
            entries[sums.data != 0] for entries in (sums.col, sums.row, sums.data)
        )
        if (np.diff(picks.indptr)[terms] != 1).any():
            return None
        # A parabola's lowest point is one Newton step away. A second step removes the rounding.
        lowest = np.zeros(picks.shape[0])
        start = jet = source.at(lowest)
        for _ in range(2):
            lowest = lowest - jet.first / start.second
            jet = source.at(lowest)
        bends = weights * start.second[terms] / 2
        if not ((bends > 0) & (np.abs(jet.value[terms]) <= 1e-24 * start.value[terms])).all():
            return None
        first = picks.indptr[terms]
        slopes = picks.data[first]
        centres = (lowest - source.base.offset.ravel())[terms] / slopes
        found.append((rows, picks.indices[first], np.sqrt(bends) * np.abs(slopes), centres))
    norms = Norms(*(np.concatenate(column) for column in zip(*found, strict=True)))
    return Linear({norms: diagonal(np.ones(math.prod(squares.shape)))}, np.zeros(squares.shape))


@dataclass(frozen=True)
class Kinks:
    """The term −Σ_g √(Σ_{j in g} (slopeⱼ·zⱼ)²) of the log-density, where z = x − centre.

    A coordinate with a Laplace prior is a group of its own, whose term is −slopeⱼ·|zⱼ|. So is a
    coordinate without a kink, whose slope is 0.
    """

    centre: Array
    slope: Array
    group: Array  # of each coordinate: the position of its group's first member

    @classmethod
    def none(cls, size: int) -> "Kinks":
        return cls(np.zeros(size), np.zeros(size), np.arange(size))

    @property
    def has_groups(self) -> bool:
        return bool((self.group != np.arange(len(self.group))).any())

    def totals(self, entries: Array) -> Array:
        """For each coordinate, the sum of the entries over its group."""
        return np.bincount(self.group, entries, len(entries))[self.group]

    def lengths(self, z: Array) -> Array:
        """For each coordinate, the norm of its group."""
        return np.sqrt(self.totals((self.slope * z) ** 2))

    def rise(self, z: Array, move: Array) -> float:
        """How much the sum of the norms grows from z to z + move, exact even for a short move."""
        both = self.lengths(z) + self.lengths(z + move)
        squares = (self.slope * move) * (self.slope * (2 * z + move))
        return float((squares[both > 0] / both[both > 0]).sum())

    def add(self, norms: Norms, weights: Array) -> None:
        """Take in the term Σ weights·norms."""
        slopes = -weights[norms.row] * norms.factor
        if not (slopes >= 0).all():
            raise NoModeError("its log-density rises with a norm, so it is not concave")
        rows, positions, centres, slopes = (
            entries[slopes > 0] for entries in (norms.row, norms.position, norms.centre, slopes)
        )
        self.require_smooth(positions)
        first = np.full(len(weights), len(self.group))
        np.minimum.at(first, rows, positions)
        self.group[positions] = first[rows]
        self.centre[positions], self.slope[positions] = centres, slopes

    def require_smooth(self, positions: Array) -> None:
        """Each coordinate can have one kink."""
        if self.slope[positions].any() or len(np.unique(positions)) < len(positions):
            raise NoModeError("its group norms overlap each other or a Laplace prior")

    def value(self, x: Array) -> float:
        squares = np.bincount(self.group, (self.slope * (x - self.centre)) ** 2)
        return -float(np.sqrt(squares).sum())
