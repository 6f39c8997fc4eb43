"""Clustered rows made independent, so that selecting columns does not mistake noise for signal.

The noise is taken to have a random intercept for each cluster, with γ times the variance of the
rest. Generalized least squares then divides the mean of a cluster of weight W by √(1 + γW).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.linalg import orth

from bayesridge.frequentist.intervals import forward
from bayesridge.ground.arrays import DEPENDENT, Array, column_squares
from bayesridge.ground.lazy import lazy
from bayesridge.linear.predictor import predictor
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingProblem

_CONSTANT = 1e-6  # of a column's variance: with less within the clusters, it is constant in each


@dataclass(frozen=True)
class Clusters:
    """One way of clustering rows that have the weights w."""

    labels: Array  # codes from 0
    w: Array

    @lazy
    def _codes(self) -> Array:
        return np.unique(self.labels, return_inverse=True)[1]

    @lazy
    def weights(self) -> Array:
        return np.bincount(self._codes, self.w)

    def means(self, columns: Array) -> Array:
        shares = self.w / self.weights[self._codes]
        return sparse.csr_array((shares, (self._codes, np.arange(len(self.w))))) @ columns

    def share_within(self, columns: Array) -> Array:
        """Of each column's variance; NaN for a constant."""
        centred = columns - self.w @ columns / self.w.sum()
        with np.errstate(invalid="ignore"):
            return self.w @ self.whitened(centred, np.inf) ** 2 / (self.w @ centred**2)

    def holds_constant(self, columns: Array) -> Array:
        """Whether each column varies only between the clusters."""
        return self.share_within(columns) < _CONSTANT

    def whitened(self, columns: Array, ratio: float) -> Array:
        """Under γ = ``ratio``. The rows keep their weights."""
        removed = 1 - (1 + ratio * self.weights) ** -0.5
        return columns - (removed[:, None] * self.means(columns))[self._codes]


def ways_of(rows: Rows) -> list[Clusters]:
    return [] if rows.clusters is None else [Clusters(way, rows.w) for way in rows.clusters.T]


def decorrelated(problem: WorkingProblem, rows: Rows) -> WorkingProblem:
    """A problem to select columns in. ``problem`` is that of these rows, with no prior means."""
    design, ways, roots = problem.design, ways_of(rows), np.sqrt(rows.w)[:, None]
    _, F, B = predictor(design, rows.X)
    matrix, q, n = np.column_stack([F, B, rows.y - problem.y_shift]), F.shape[1], design.n
    if levels := [way for way in ways if way.holds_constant(rows.y[:, None])[0]]:
        # A response that belongs to the clusters has one observation for each.
        way = min(levels, key=lambda way: len(way.weights))
        matrix, n = way.means(matrix), len(way.weights)
        roots = np.full((n, 1), np.sqrt(way.weights.mean()))
    else:
        for way in ways:
            matrix = way.whitened(matrix, _variance_ratio(way, matrix, q, design.dof))
    A, y, rank = _beyond_free(matrix * roots, q)
    A[:, column_squares(A) < (DEPENDENT * design.norms) ** 2] = 0
    design = replace(design, A=A, norms=np.sqrt(column_squares(A)), n=n + q - rank)
    return replace(problem, design=design, y=y)


def _beyond_free(matrix: Array, q: int) -> tuple[Array, Array, int]:
    """The columns and the response less their fit on the first q columns, and those ones' rank."""
    Q = orth(matrix[:, :q], DEPENDENT) if q else matrix[:, :0]
    rest = matrix[:, q:] - Q @ (Q.T @ matrix[:, q:])
    return np.ascontiguousarray(rest[:, :-1]), rest[:, -1], Q.shape[1]


def _variance_ratio(way: Clusters, matrix: Array, q: int, dof: int) -> float:
    """γ by REML, given the columns that forward selection finds best at any γ."""
    roots, p = np.sqrt(way.w)[:, None], matrix.shape[1] - q - 1
    most = 20 / max(np.nan_to_num(way.share_within(matrix[:, -1:])[0], nan=1), _CONSTANT)
    least = min(0.1 / way.weights.mean(), most / way.w.mean())
    ratios = np.r_[0, np.exp(np.arange(np.log(least), np.log(most / way.w.mean()), 0.2))]

    def deviance(ratio: float, residual: Array, df: int) -> float:
        return df * np.log(residual @ residual + 1e-300) + np.log1p(ratio * way.weights).sum()

    def selected(ratio: float) -> tuple[float, list[int]]:
        A, y, _ = _beyond_free(way.whitened(matrix, ratio) * roots, q)
        fit = forward.select(A, y, dof, None)
        price = forward.price(len(fit.chosen), p, dof, extended=True)
        return deviance(ratio, fit.residual, dof) + price, fit.chosen.tolist()

    chosen = min(map(selected, ratios[::5]))[1]
    kept = matrix[:, [*range(q), *(q + j for j in chosen), -1]]

    def restricted(ratio: float) -> float:
        R = np.abs(np.diag(np.linalg.qr(way.whitened(kept, ratio) * roots, mode="r")))
        return deviance(ratio, R[-1:], dof - len(chosen)) + 2 * np.log(R[:-1]).sum()

    return float(min(ratios, key=restricted))
