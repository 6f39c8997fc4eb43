"""Terms whose coefficients share a normal prior with a learned scale: pooled factors and smooths.

Together they add Zu to the linear predictor, and u holds their *effects*. A pooled factor has a
few columns, such as 1 and x, and each level has its own effect of each. A smooth has one level and
the columns of its basis. u runs through the terms, within a term through its columns, and within
a column through the levels.

A level's effects have the covariance ΛΛᵀ. That is given by an sd for each column, or one for a
whole smooth, and by a partial correlation for each pair of correlated columns. Any values of those
between −1 and 1 make a valid covariance (Lewandowski, Kurowicka and Joe 2009).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy


@dataclass(frozen=True)
class RandomTerm:
    """One term's columns of Z, on some rows."""

    codes: Array  # each row's level, from 0
    size: int  # the number of levels
    values: Array  # (row, column)
    groups: tuple[int, ...] = ()  # the lengths of the runs of correlated columns; none in a smooth

    def __getitem__(self, rows: slice | Array) -> "RandomTerm":
        return replace(self, codes=self.codes[rows], values=self.values[rows])

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def is_smooth(self) -> bool:
        return not self.groups

    @lazy
    def matrix(self) -> Any:
        """Dense for a smooth, and otherwise sparse."""
        if self.size * self.width == 0:
            return np.empty((len(self.codes), 0))
        if self.is_smooth:
            return self.values
        columns = self.codes[:, None] + self.size * np.arange(self.width)
        starts = np.arange(0, columns.size + 1, self.width)
        shape = len(self.codes), self.size * self.width
        return sparse.csr_array((self.values.ravel(), columns.ravel(), starts), shape)

    @lazy
    def transposed(self) -> Any:
        return self.matrix.T

    def weighted(self, weights: Array) -> "RandomTerm":
        return replace(self, values=weights[:, None] * self.values)

    def by_level(self, values: Array) -> Array:
        """Each level's sum over its rows."""
        return np.bincount(self.codes, values, self.size)

    def gram(self, weights: Array) -> Array:
        """Each level's block of ZᵀWZ, as (column, column, level)."""
        blocks = np.empty((self.width, self.width, self.size))
        for a, b in zip(*np.tril_indices(self.width), strict=True):
            products = weights * self.values[:, a] * self.values[:, b]
            blocks[a, b] = blocks[b, a] = self.by_level(products)
        return blocks

    def orthonormal(self, weights: Array) -> tuple["RandomTerm", Array]:
        """Each level's QR factorization, by Gram and Schmidt. A dependent column of Q is 0."""
        Q, R = self.values.T.copy(), np.zeros((self.width, self.width, self.size))
        for a, column in enumerate(Q):
            before = self.by_level(weights * column**2)
            for b in [*range(a)] * 2:
                R[b, a] += (share := self.by_level(weights * Q[b] * column))
                column -= share[self.codes] * Q[b]
            left = self.by_level(weights * column**2)
            R[a, a] = np.sqrt(np.where(left > 1e-20 * before, left, 0))
            column /= np.where(R[a, a] > 0, R[a, a], np.inf)[self.codes]
        return replace(self, values=Q.T.copy()), R

    def parents(self, outer: "RandomTerm") -> Array | None:
        """For each level, the one of ``outer`` that holds it; None if they are not nested."""
        found = np.zeros(self.size, dtype=np.int64)
        found[self.codes] = outer.codes
        return found if np.array_equal(found[self.codes], outer.codes) else None


@dataclass(frozen=True)
class Root:
    """The block-diagonal matrix S, for which u = Sz has the effects' covariance if z has I."""

    blocks: tuple[Array, ...]  # each term's Λ
    sizes: tuple[int, ...]  # and its number of levels

    def __matmul__(self, z: Array) -> Array:
        u, start = np.empty(z.shape), 0
        for block, size in zip(self.blocks, self.sizes, strict=True):
            span = slice(start, start := start + len(block) * size)
            by_column = z[span].reshape(len(block), size * prod(z.shape[1:]))
            u[span] = (block @ by_column).reshape(u[span].shape)
        return u

    @property
    def matrix(self) -> Any:
        """S itself, as a sparse matrix."""
        parts = (
            sparse.kron(block, sparse.eye_array(size))
            for block, size in zip(self.blocks, self.sizes, strict=True)
        )
        return sparse.csr_array(sparse.block_diag(list(parts)))

    def __mul__(self, factor: float) -> "Root":
        return Root(tuple(factor * block for block in self.blocks), self.sizes)

    @lazy
    def T(self) -> "Root":
        return Root(tuple(block.T for block in self.blocks), self.sizes)

    def only(self, terms: Any) -> "Root":
        return Root(tuple(self.blocks[f] for f in terms), tuple(self.sizes[f] for f in terms))

    def solve(self, u: Array) -> Array:
        """The shortest z that gives u."""
        inverses = []
        for block in self.blocks:
            sds = np.linalg.norm(block, axis=1)
            sds[sds == 0] = np.inf
            inverses.append(np.linalg.pinv(block / sds[:, None], 1e-7) / sds)
        return Root(tuple(inverses), self.sizes) @ u


@dataclass(frozen=True)
class RandomDesign:
    """Z. The pooled factors come before the smooths."""

    terms: tuple[RandomTerm, ...]
    rows: int

    def __getitem__(self, rows: slice | Array) -> "RandomDesign":
        count = len(np.arange(self.rows)[rows])
        return RandomDesign(tuple(term[rows] for term in self.terms), count)

    def followed_by(self, other: "RandomDesign") -> "RandomDesign":
        """The rows of both, which are of the same effects."""
        terms = (
            replace(a, codes=np.r_[a.codes, b.codes], values=np.vstack([a.values, b.values]))
            for a, b in zip(self.terms, other.terms, strict=True)
        )
        return RandomDesign(tuple(terms), self.rows + other.rows)

    def only(self, terms: Any) -> "RandomDesign":
        return RandomDesign(tuple(self.terms[f] for f in terms), self.rows)

    @lazy
    def factors(self) -> "RandomDesign":
        return self.only(f for f, term in enumerate(self.terms) if not term.is_smooth)

    @property
    def matrix(self) -> Any:
        """All of Z, as a sparse matrix."""
        parts = [(self.rows, 0), *(term.matrix for term in self.terms)]
        return sparse.hstack(list(map(sparse.csr_array, parts)), format="csr")

    @lazy
    def indicators(self) -> "RandomDesign":
        """With 1 for every value."""
        return replace(
            self, terms=tuple(replace(t, values=np.ones_like(t.values)) for t in self.terms)
        )

    def holding(self, matrix: Array) -> "RandomDesign":
        """The same effects with any dense matrix as their Z. Each term then counts as a smooth."""
        codes = np.zeros(len(matrix), np.int64)
        terms = (RandomTerm(codes, 1, matrix[:, span]) for span in self.spans)
        return RandomDesign(tuple(terms), len(matrix))

    @lazy
    def basis(self) -> Array:
        """All the smooths' columns."""
        smooths = [term.values for term in self.terms if term.is_smooth]
        return np.hstack([np.empty((self.rows, 0)), *smooths])

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(term.size for term in self.terms)

    @property
    def row_levels(self) -> Array:
        """(row, factor): where in u each of a row's levels has its first effect."""
        pairs = zip(self.factors.terms, self.spans, strict=False)
        return np.column_stack([term.codes + span.start for term, span in pairs])

    @lazy
    def spans(self) -> list[slice]:
        """Of each term in u."""
        return _spans([term.size * term.width for term in self.terms])

    @property
    def count(self) -> int:
        """Of all the effects."""
        return self.spans[-1].stop if self.terms else 0

    @lazy
    def sd_spans(self) -> list[slice]:
        """Of each term among the sds."""
        return _spans([sum(term.groups) or 1 for term in self.terms])

    @lazy
    def lengths(self) -> list[int]:
        """How many effects have each sd."""
        each = ([t.size] * sum(t.groups) or [t.size * t.width] for t in self.terms)
        return [length for lengths in each for length in lengths]

    @lazy
    def owner(self) -> Array:
        """Which sd each effect has."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @lazy
    def runs(self) -> list[slice]:
        """Of correlated columns, among the sds."""
        return _spans([length for term in self.terms for length in term.groups])

    @lazy
    def pairs(self) -> list[tuple[int, int]]:
        """For each partial correlation, the positions of its two sds, the later one first."""
        runs = (range(run.start, run.stop) for run in self.runs)
        return [(i, j) for run in runs for i in run for j in range(run.start, i)]

    def mean_squares(self, weights: Array) -> Array:
        """For each sd, the variance that a unit of it gives the average row."""
        squares = ((term, weights @ term.values**2 / weights.sum()) for term in self.terms)
        return np.hstack([each.sum() if term.is_smooth else each for term, each in squares])

    def typical_squares(self, weights: Array) -> Array:
        """The same, but that no outlier or long tail of x inflates a smooth's.

        For an evenly spread x, column j of a basis has 420/(π(j + ½))⁴ of the whole. Far-off rows
        inflate only the first few.
        """
        found = self.mean_squares(weights)
        for term, span in zip(self.terms, self.sd_spans, strict=True):
            if term.is_smooth:
                squares = weights @ term.values**2 / weights.sum()
                wholes = squares * (np.pi * (np.arange(term.width) + 1.5)) ** 4 / 420
                found[span] = min(found[span.start], np.median(wholes[wholes > 0]))
        return found

    def at(self, effects: Array) -> Array:
        """Zu, for a vector u or for each column of a matrix."""
        parts = [t.matrix @ effects[span] for t, span in zip(self.terms, self.spans, strict=True)]
        return sum(parts[1:], parts[0]) if parts else np.zeros((self.rows, *effects.shape[1:]))

    def totals(self, values: Array) -> Array:
        """Zᵀ·values."""
        return np.concatenate([values[:0], *(term.transposed @ values for term in self.terms)])

    def products(self, other: "RandomDesign", weights: Array) -> Array:
        """ZᵀW times the other Z, as a dense matrix."""
        found = np.empty((self.count, other.count))
        for right, columns in zip(other.terms, other.spans, strict=True):
            weighted = right.weighted(weights).matrix
            for left, rows in zip(self.terms, self.spans, strict=True):
                block = left.transposed @ weighted
                found[rows, columns] = block.toarray() if sparse.issparse(block) else block
        return found

    def correlation_root(self, partials: Any) -> list[dict[int, Any]]:
        """The rows of the correlations' Cholesky factor. The entries may be arrays, or symbols."""
        rows: list[dict[int, Any]] = [{i: 1.0} for i in range(len(self.lengths))]
        for k, (i, j) in enumerate(self.pairs):
            rows[i][j] = rows[i][i] * partials[k]
            rows[i][i] = rows[i][i] * (1 - partials[k] ** 2) ** 0.5
        return rows

    def effects(
        self, z: Any, sds: Any, partials: Any, join: Callable[..., Any] = np.concatenate
    ) -> Any:
        """Sz. All three may have a last axis of draws, or be symbols that ``join`` can join."""
        if self.pairs:
            pieces, rows = [z[s] for s in _spans(self.lengths)], self.correlation_root(partials)
            z = join([sum(pieces[j] * entry for j, entry in row.items()) for row in rows])
        return sds[self.owner] * z

    def standardized(self, u: Array, sds: Array, partials: Array) -> Array:
        """The inverse of ``effects``."""
        z = u / sds[self.owner]
        pieces = [z[span] for span in _spans(self.lengths)]
        for i, row in enumerate(self.correlation_root(partials)):
            pieces[i] -= sum(pieces[j] * entry for j, entry in row.items() if j < i)
            pieces[i] /= row[i]
        return z

    def cholesky(self, sds: Array, partials: Array) -> Array:
        """All the Λ on the diagonal of one matrix, with a row for each sd and any axis of draws."""
        found = np.zeros((len(sds), *sds.shape))
        for i, row in enumerate(self.correlation_root(partials)):
            for j, entry in row.items():
                found[i, j] = sds[i] * entry
        return found

    def root(self, cholesky: Array) -> Root:
        """From that matrix."""
        blocks = (
            cholesky[span, span] * (np.eye(term.width) if term.is_smooth else 1)
            for term, span in zip(self.terms, self.sd_spans, strict=True)
        )
        return Root(tuple(blocks), self.sizes)

    def scales(self, root: Root) -> tuple[Array, Array]:
        """The sds and the partial correlations of a root whose diagonal is not negative."""
        cholesky = np.zeros((len(self.lengths),) * 2)
        for block, span in zip(root.blocks, self.sd_spans, strict=True):
            cholesky[span, span] = block[: span.stop - span.start, : span.stop - span.start]
        partials = [cholesky[i, j] / (np.linalg.norm(cholesky[i, j:]) or 1) for i, j in self.pairs]
        return np.linalg.norm(cholesky, axis=1), np.array(partials)


def cell_codes(codes: list[Array], rows: int) -> Array:
    """Numbers from 0 for the combinations of levels that occur, in order."""
    numbers = np.zeros(rows, dtype=np.int64)
    for each in codes:
        numbers = np.unique(numbers * (each.max(initial=0) + 1) + each, return_inverse=True)[1]
    return numbers


def _spans(lengths: list[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(lengths, initial=0))]
