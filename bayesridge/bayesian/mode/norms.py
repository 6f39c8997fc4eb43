"""Recognizing the root of a sum of squares, whose kink at 0 removes a whole group of slopes.

Any spelling serves in which each square holds one coefficient. With θ = (β − centre)/unit:

    pt.sqrt(pt.dot(membership, θ**2))             membership has a 0/1 row for each group
    pt.sqrt(pt.zeros(count)[group].inc(θ**2))     group holds each column's group number
    pt.sqrt((θ[columns] ** 2).sum())              one group at a time
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bayesridge.bayesian.mode.curves import Curve, Linear, diagonal
from bayesridge.ground.arrays import Array


@dataclass(frozen=True, eq=False)
class Norms:
    """Entry g is √(Σ (factor·(x[position] − centre))²), summed over the squares whose row is g."""

    row: Array
    position: Array
    factor: Array
    centre: Array


def as_norms(squares: Linear) -> Linear | None:
    """The root of ``squares``, if each entry is a sum of squares of single coordinates."""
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
