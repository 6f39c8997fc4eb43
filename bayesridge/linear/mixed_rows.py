"""Weighted rows of [Z, M], for the Z of ``random_terms.py`` and any matrix M.

A *cell* is a set of rows that share their level of every factor. Within it, the factors' columns
of Z span only a few directions, so least squares needs few rows for each cell.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.ground.limits import require_memory
from bayesridge.linear.random_terms import RandomDesign, RandomTerm, cell_codes
from bayesridge.linear.reduced import quickly_shortened

_MOST_DENSE = 2e5  # pairs of two factors' levels; among more, few share a row


class Partition(NamedTuple):
    """Z's largest factor, whose block of ZᵀWZ is diagonal by level, apart from the other terms."""

    largest: list[int]  # its position, unless there are only smooths
    rest: list[int]
    marks: Array  # its effects
    first: RandomTerm
    others: RandomDesign


def partition(Z: RandomDesign) -> Partition:
    counts = [term.size * term.width for term in Z.factors.terms]
    largest = [int(np.argmax(counts))] if counts else []
    rest, marks = [f for f in range(len(Z.terms)) if f not in largest], np.zeros(Z.count, bool)
    first = RandomTerm(np.zeros(Z.rows, np.int64), 1, np.empty((Z.rows, 0)))
    for f in largest:
        first, marks[Z.spans[f]] = Z.terms[f], True
    return Partition(largest, rest, marks, first, Z.only(rest))


@dataclass(frozen=True)
class MixedRows:
    Z: RandomDesign
    weights: Array
    matrix: Array

    @classmethod
    def of_weights(cls, Z: RandomDesign, weights: Array) -> "MixedRows":
        """For ZᵀWZ alone."""
        return cls(Z, weights, np.empty((len(weights), 0)))

    @lazy
    def parts(self) -> Partition:
        return partition(self.Z)

    @lazy
    def totals(self) -> Array:
        """ZᵀWM."""
        return self.Z.totals(self.weights[:, None] * self.matrix)

    @lazy
    def products(self) -> tuple[Array, Any, Array]:
        """ZᵀWZ: the largest factor's blocks, its products with the others, and theirs."""
        largest, _, _, first, others = self.parts
        remedy = "Only the largest factor's levels are unlimited. Pool fewer of the others."
        require_memory(6 * others.count**2, f"{others.count:,} crossed or nested levels", remedy)
        if first.size * others.count > _MOST_DENSE and not others.basis.size:
            cross = sparse.csr_array(first.weighted(self.weights).transposed @ others.matrix)
        else:
            cross = self.Z.only(largest).products(others, self.weights)
        return first.gram(self.weights), cross, others.products(others, self.weights)

    def shortened(self) -> "MixedRows":
        """Rows of weight 1 with the same cross-products: a few for each cell, and a few more."""
        Z, w, factors = self.Z, self.weights, self.Z.factors.terms
        codes = cell_codes([term.codes for term in factors], Z.rows)
        values = np.hstack([np.empty((Z.rows, 0)), *(term.values for term in factors)])
        width, example = values.shape[1], np.empty(codes.max() + 1, np.int64)
        example[codes] = np.arange(Z.rows)
        Q, R = RandomTerm(codes, len(example), values, (width,)).orthonormal(w)
        dense = np.hstack([Z.basis, self.matrix])
        between = Q.transposed @ (w[:, None] * dense)
        within = quickly_shortened((dense - Q.matrix @ between) * np.sqrt(w)[:, None])

        kept = np.einsum("aal->al", R).ravel() > 0
        by_cell = np.hstack([R.transpose(0, 2, 1).reshape(len(kept), width), between])[kept]
        rows = np.vstack([by_cell, np.pad(within, ((0, 0), (width, 0)))])
        source = np.pad(np.tile(example, width)[kept], (0, len(within)))
        *columns, matrix = np.split(rows, np.cumsum([t.width for t in Z.terms], dtype=int), axis=1)
        terms = (
            replace(term, codes=term.codes[source], values=each.copy())
            for term, each in zip(Z.terms, columns, strict=True)
        )
        return MixedRows(RandomDesign(tuple(terms), len(rows)), np.ones(len(rows)), matrix.copy())

    def dense(self) -> Array:
        """Rows with the weighted cross-products of [Z, M], and no more than it has columns."""
        (_, _, marks, first, others), w = self.parts, self.weights
        Q, R = first.orthonormal(w)
        cross = RandomDesign((Q,), len(w)).products(others, w)
        top = Q.transposed @ (w[:, None] * self.matrix)
        # What the largest factor leaves of M, and then of the other terms.
        apart, gram = self.matrix - Q.matrix @ top, self.products[2]
        lengths = np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1))
        values, vectors = np.linalg.eigh((gram - cross.T @ cross) / np.outer(lengths, lengths))
        values, vectors = np.sqrt(values[seen := values > 1e-11])[:, None], vectors[:, seen].T
        along = vectors / lengths @ others.totals(w[:, None] * apart) / values
        slopes = (vectors / lengths).T @ (along / values)
        apart -= others.at(slopes) - Q.matrix @ (cross @ slopes)
        rest = quickly_shortened(apart * np.sqrt(w)[:, None])

        middle = len(top) + len(values)
        rows = np.zeros((middle + len(rest), len(marks) + self.matrix.shape[1]))
        a, b, level = np.indices(R.shape)
        rows[a * first.size + level, np.flatnonzero(marks)[b * first.size + level]] = R
        rows[:middle, np.flatnonzero(~marks)] = np.vstack([cross, values * vectors * lengths])
        rows[:, len(marks) :] = np.vstack([top, along, rest])
        return rows
