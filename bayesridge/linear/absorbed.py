"""Taking the effects of ``random_terms.py`` out of a least-squares problem, given their scales.

The effects have the covariance σ²SSᵀ. Given the other coefficients, their best values are a
ridge regression's. That is linear in the columns, so each column is ridge-fitted once, and what
remains is an ordinary least-squares problem: generalized least squares.

The effects are written u = Sz, which allows a singular covariance. The matrix to invert is
K = SᵀZᵀWZS + I. It has a small block for each level of a factor, so the largest factor costs next
to nothing.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from bayesridge.ground.arrays import Array, column_squares
from bayesridge.linear.mixed_rows import MixedRows, partition
from bayesridge.linear.predictor import linearized
from bayesridge.linear.random_terms import RandomDesign, RandomTerm, Root
from bayesridge.linear.reduced import ReducedRows, quickly_shortened
from bayesridge.linear.working import WorkingProblem


@dataclass(frozen=True)
class Absorbed:
    """For any c, ‖matrix·c‖² is the least value over z of ‖√w·(Mc − ZSz)‖² + ‖z‖²."""

    matrix: Array
    z: Array  # (effect, column): that least value is at z·c
    root: Root
    log_volume: float  # log det K


class Precision:
    """K, factored: the largest factor's blocks, and the Schur complement of the other effects."""

    def __init__(self, rows: MixedRows, root: Root) -> None:
        (gram, cross, others), parts = rows.products, rows.parts
        self._parts, self._own, self._rest = parts, root.only(parts.largest), root.only(parts.rest)
        self._block = self._own.blocks[0] if parts.largest else np.empty((0, 0))
        # The inverse of each level's block, as (column, column, level).
        self.inverses, self.log_volume = _inverted(_congruent(self._block.T, gram))
        self._schur = None
        if parts.rest:
            if sparse.issparse(cross):
                cross = self._own.T.matrix @ cross @ self._rest.matrix
                self._reach = _as_matrix(self.inverses) @ cross
            else:
                cross = self._own.T @ (self._rest.T @ cross.T).T
                self._reach = self._by_level(cross)
            block = self._rest.T @ (self._rest.T @ others).T - cross.T @ self._reach
            block.flat[:: len(block) + 1] += 1
            self._schur = cho_factor(block, overwrite_a=True, check_finite=False)
            self.log_volume += 2 * float(np.log(np.diag(self._schur[0])).sum())

    def _by_level(self, values: Array) -> Array:
        """The inverse of the largest factor's part of K, times a matrix."""
        stacked = values.reshape(*self.inverses.shape[1:], values.shape[1])
        return np.einsum("abl,blm->alm", self.inverses, stacked).reshape(values.shape)

    def solve(self, values: Array) -> Array:
        """K⁻¹·values, for a vector or a matrix."""
        right, first = values[:, None] if values.ndim == 1 else values, self._parts.marks
        if not self._schur:
            return self._by_level(right).reshape(values.shape)
        z = np.empty_like(right)
        z[~first] = cho_solve(
            self._schur, right[~first] - self._reach.T @ right[first], check_finite=False
        )
        z[first] = self._by_level(right[first]) - self._reach @ z[~first]
        return z.reshape(values.shape)

    def row_variances(self, Z: RandomDesign) -> Array:
        """The diagonal of ZS·K⁻¹·SᵀZᵀ: the conditional variance of each row's summed effects."""
        _, _, _, first, others = partition(Z)
        blocks, variances = self.inverses, np.zeros(Z.rows)
        if self._schur:
            inverse = cho_solve(self._schur, np.eye(others.count))
            across, shape = self._reach @ inverse, (*blocks.shape[1:], others.count)
            reach = self._reach.toarray() if sparse.issparse(self._reach) else self._reach
            both = across.reshape(shape), reach.reshape(shape)
            blocks = blocks + np.einsum("alq,blq->abl", *both)
            across = self._own @ (self._rest @ across.T).T
            inverse = self._rest @ (self._rest @ inverse).T
            for right, columns in zip(others.terms, others.spans, strict=True):
                variances -= 2 * _row_forms(first, across[:, columns], right)
                for left, span in zip(others.terms, others.spans, strict=True):
                    variances += _row_forms(left, inverse[span, columns], right)
        own = _congruent(self._block, blocks)[:, :, first.codes]
        return variances + np.einsum("ia,abi,ib->i", first.values, own, first.values)


def _as_matrix(blocks: Array) -> Any:
    """The levels' blocks as one sparse matrix."""
    a, b, level = np.indices(blocks.shape).reshape(3, -1)
    size = blocks.shape[2]
    return sparse.csr_array((blocks.ravel(), (a * size + level, b * size + level)))


def _congruent(matrix: Array, blocks: Array) -> Array:
    """matrix·block·matrixᵀ, for each level's block."""
    return np.tensordot(matrix, matrix @ blocks, 1)


def _inverted(blocks: Array) -> tuple[Array, float]:
    """(I + block)⁻¹ for all the levels at once, by the sweep operator; and the sum of log det."""
    swept, log_volume = blocks + np.eye(len(blocks))[:, :, None], 0.0
    for k in range(len(swept)):
        pivot = np.maximum(swept[k, k], 1)  # as it is but for rounding
        row = swept[k] / pivot
        swept -= swept[:, k, None] * row
        swept[k] = swept[:, k] = row
        swept[k, k] = -1 / pivot
        log_volume += float(np.log(pivot).sum())
    return -swept, log_volume


def _row_forms(left: RandomTerm, matrix: Array, right: RandomTerm) -> Array:
    """The diagonal of left·matrix·rightᵀ."""
    if right.is_smooth:
        return np.einsum("ij,ij->i", left.matrix @ matrix, right.values)
    if left.is_smooth:
        return _row_forms(right, matrix.T, left)
    blocks = matrix.reshape(left.width, left.size, right.width, right.size)
    return np.einsum(
        "ia,iab,ib->i", left.values, blocks[:, left.codes, :, right.codes], right.values
    )


def absorb(rows: MixedRows, root: Root) -> Absorbed:
    precision = Precision(rows, root)
    z = precision.solve(root.T @ rows.totals)
    residuals = np.sqrt(rows.weights)[:, None] * (rows.matrix - rows.Z.at(root @ z))
    return Absorbed(quickly_shortened(np.vstack([residuals, z])), z, root, precision.log_volume)


def whitened(rows: MixedRows, root: Root) -> Array:
    """Rows with the cross-products MᵀV⁻¹M, where V = W⁻¹ + ZSSᵀZᵀ, one for each row of M.

    The largest factor goes first: each row loses a share of its level's own fit. The other terms
    follow together. Rows that no chain of levels connects do not mix.
    """
    roots, ones = np.sqrt(rows.weights)[:, None], np.ones(len(rows.weights))
    scaled = (
        replace(term, values=roots * _times(term, root.only([f])))
        for f, term in enumerate(rows.Z.terms)
    )
    _, _, _, first, others = partition(RandomDesign(tuple(scaled), len(ones)))
    totals, axes = np.linalg.eigh(first.gram(ones).T)
    first = replace(first, values=np.einsum("ia,iab->ib", first.values, axes[first.codes]))
    totals = np.maximum(totals.T.reshape(-1, 1), 0)

    def shares(eigenvalues: Array) -> Array:
        """(I + AᵀA)^(−½) is I − Aᵀ·shares(AAᵀ)·A."""
        return 1 / (1 + eigenvalues + np.sqrt(1 + eigenvalues))

    def by_first(matrix: Array) -> Array:
        return matrix - first.matrix @ (shares(totals) * (first.transposed @ matrix))

    matrix = by_first(roots * rows.matrix)
    if not others.terms:
        return matrix
    _, cross, gram = MixedRows.of_weights(
        RandomDesign((first, *others.terms), len(ones)), ones
    ).products
    values, vectors = np.linalg.eigh(
        gram - cross.T @ (sparse.diags_array(1 / (1 + totals[:, 0])) @ cross)
    )
    along = shares(np.maximum(values, 0))[:, None] * (vectors.T @ others.totals(by_first(matrix)))
    return matrix - by_first(others.at(vectors @ along))


def _times(term: RandomTerm, root: Root) -> Array:
    """The values of ZS, for one term."""
    return (root.T @ term.values.T).T if term.is_smooth else term.values @ root.blocks[0]


def marginal_rows(reference: WorkingProblem, absorbed: Absorbed) -> ReducedRows:
    """The reduction once the effects are out, where M is [1, X − shift, y − y_shift]."""
    design, matrix = reference.design, absorbed.matrix
    if len(matrix) > design.n:  # its rank is at most n, and wide data are known by their few rows
        lengths = np.sqrt(column_squares(matrix))
        _, values, right = np.linalg.svd(matrix / np.where(lengths > 0, lengths, 1), False)
        matrix = (values[:, None] * right * lengths)[: design.n]
    log_weight = reference.log_weight - absorbed.log_volume
    return ReducedRows(matrix, np.r_[design.shift, 0], design.n, design.weight, log_weight)


def marginal_problem(reference: WorkingProblem, absorbed: Absorbed) -> WorkingProblem:
    """Its working problem, which has the reference's θ and column scales."""
    problem = linearized(reference.design, marginal_rows(reference, absorbed))
    return replace(problem, y_shift=reference.y_shift, y_squares=reference.y_squares)
