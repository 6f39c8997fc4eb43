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
from bayesridge.linear.cells import Cells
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


def absorb(cells: Cells, ratios: Array) -> Absorbed:
    roots, largest = np.sqrt(ratios)[cells.factors.owner], cells.largest
    diagonal = 1 + (roots**2 * cells.counts)[largest, None]
    pull, log_volume = roots[:, None] * cells.totals, np.log(diagonal).sum()
    z = np.empty_like(pull)
    z[largest] = pull[largest] / diagonal
    if not largest.all():
        (cross, others), rest = cells.products, roots[~largest]
        cross = roots[largest, None] * cross * rest
        half = cross / np.sqrt(diagonal)
        schur = cho_factor(np.eye(len(rest)) + rest[:, None] * others * rest - half.T @ half)
        z[~largest] = cho_solve(schur, pull[~largest] - cross.T @ z[largest])
        z[largest] -= cross @ z[~largest] / diagonal
        log_volume += 2 * np.log(np.diag(schur[0])).sum()
    between = np.sqrt(cells.weights)[:, None] * (cells.means - cells.factors.at(roots[:, None] * z))
    return Absorbed(
        quickly_shortened(np.vstack([cells.within, between, z])), z, roots, float(log_volume)
    )


def marginal_problem(reference: WorkingProblem, absorbed: Absorbed) -> WorkingProblem:
    """The working problem once the levels are out, where M is [1, X − shift, y − y_shift].

    It has the reference's θ and column scales, as a linearized problem has.
    """
    design, matrix = reference.design, absorbed.matrix
    if len(matrix) > design.n:  # its rank is at most n, and wide data are known by their few rows
        lengths = np.sqrt(column_squares(matrix))
        _, values, right = np.linalg.svd(matrix / np.where(lengths > 0, lengths, 1), False)
        matrix = (values[:, None] * right * lengths)[: design.n]
    log_weight = reference.log_weight - absorbed.log_volume
    rows = ReducedRows(matrix, np.r_[design.shift, 0], design.n, design.weight, log_weight)
    return replace(
        linearized(design, rows), y_shift=reference.y_shift, y_squares=reference.y_squares
    )
