"""Taking the pooled levels of ``cells.py`` out of a least-squares problem, given their scales.

A factor's effects have the variance σ²·ratio. Given the other coefficients, their best values are
ridge's, with λ = 1/ratio. That is linear in the columns, so each column is ridge-fitted once, and
what remains is an ordinary least-squares problem: generalized least squares.

The effects are written u = Sz, with the roots of the ratios on the diagonal of S, which allows a
ratio of 0. The matrix to invert is K = S·ZᵀWZ·S + I. Its block for one factor is diagonal, so the
factor with the most levels costs next to nothing.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from bayesridge.ground.arrays import Array, column_squares
from bayesridge.linear.cells import Cells, Factors
from bayesridge.linear.predictor import linearized
from bayesridge.linear.reduced import ReducedRows, quickly_shortened
from bayesridge.linear.working import WorkingProblem


@dataclass(frozen=True)
class Absorbed:
    """For any c, ‖matrix·c‖² is the least value over z of ‖√w·(Mc − ZSz)‖² + ‖z‖²."""

    matrix: Array
    z: Array  # (level, column): that least value is at z·c
    roots: Array  # the diagonal of S
    log_volume: float  # log det K


class Precision:
    """K, factored: the largest factor's diagonal, and the Schur complement of the other levels."""

    def __init__(self, cells: Cells, roots: Array) -> None:
        self._factors, self._roots, self._largest = cells.factors, roots, cells.largest
        largest, self._schur = cells.largest, None
        self.diagonal = 1 + (roots**2 * cells.counts)[largest, None]
        self.log_volume = float(np.log(self.diagonal).sum())
        if not largest.all():
            (cross, others), rest = cells.products, roots[~largest]
            self._cross = roots[largest, None] * cross * rest
            half = self._cross / np.sqrt(self.diagonal)
            block = np.eye(len(rest)) + rest[:, None] * others * rest
            self._schur = cho_factor(block - half.T @ half)
            self.log_volume += 2 * float(np.log(np.diag(self._schur[0])).sum())

    def solve(self, values: Array) -> Array:
        """K⁻¹·values, for a vector or a matrix."""
        right, largest = values.reshape(len(values), -1), self._largest
        z = np.empty_like(right)
        z[largest] = right[largest] / self.diagonal
        if self._schur:
            z[~largest] = cho_solve(self._schur, right[~largest] - self._cross.T @ z[largest])
            z[largest] -= self._cross @ z[~largest] / self.diagonal
        return z.reshape(values.shape)

    def row_variances(self) -> Array:
        """The diagonal of ZS·K⁻¹·SZᵀ: the conditional variance of each cell's summed effects."""
        factors, largest = self._factors, self._largest
        first = int(factors.sizes.argmax())
        own, root = factors.codes[first] - factors.bounds[first], self._roots[factors.bounds[first]]
        variances = root**2 / self.diagonal[own, 0]
        if not self._schur:
            return variances
        rest = self._roots[~largest]
        inverse = cho_solve(self._schur, np.eye(len(rest)))
        reach = root * self._cross / self.diagonal
        across = reach @ inverse
        others = (np.cumsum(~largest) - 1)[np.delete(factors.codes, first, axis=0)]
        variances += (across * reach).sum(axis=1)[own]
        variances -= 2 * (across * rest)[own, others].sum(axis=0)
        return variances + (rest[:, None] * inverse * rest)[others[:, None], others].sum((0, 1))


def absorb(cells: Cells, ratios: Array) -> Absorbed:
    roots = np.sqrt(ratios)[cells.factors.owner]
    precision = Precision(cells, roots)
    z = precision.solve(roots[:, None] * cells.totals)
    between = np.sqrt(cells.weights)[:, None] * (cells.means - cells.factors.at(roots[:, None] * z))
    matrix = quickly_shortened(np.vstack([cells.within, between, z]))
    return Absorbed(matrix, z, roots, precision.log_volume)


def whitened(factors: Factors, ratios: Array, weights: Array, matrix: Array) -> Array:
    """Rows with the cross-products MᵀV⁻¹M, where V = W⁻¹ + ZS²Zᵀ, one for each row of M.

    The largest factor goes first: each row loses a share of its level's mean. The others follow
    together. Rows that no chain of levels connects do not mix.
    """
    roots, is_first = np.sqrt(weights)[:, None], factors.owner == factors.sizes.argmax()
    A = (factors.indicators * np.sqrt(ratios)[factors.owner, None] * roots.T).tocsr()
    first, others = A[is_first], A[~is_first]
    totals = (first**2).sum(axis=1)[:, None]

    def shares(eigenvalues: Array) -> Array:
        """(I + AᵀA)^(−½) is I − Aᵀ·shares(AAᵀ)·A."""
        return 1 / (1 + eigenvalues + np.sqrt(1 + eigenvalues))

    def by_first(rows: Array) -> Array:
        return rows - first.T @ (shares(totals) * (first @ rows))

    matrix = by_first(roots * matrix)
    if is_first.all():
        return matrix
    cross = (first @ others.T).toarray()
    values, vectors = np.linalg.eigh(
        (others @ others.T).toarray() - cross.T @ (cross / (1 + totals))
    )
    along = shares(np.maximum(values, 0))[:, None] * (vectors.T @ (others @ by_first(matrix)))
    return matrix - by_first(others.T @ (vectors @ along))


def marginal_rows(reference: WorkingProblem, absorbed: Absorbed) -> ReducedRows:
    """The reduction once the levels are out, where M is [1, X − shift, y − y_shift]."""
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
