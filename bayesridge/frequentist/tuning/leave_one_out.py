"""Ridge's exact leave-one-out error for many λ at once: the mean of wᵢ(rᵢ/(1 − Sᵢᵢ))².

S is the matrix that takes y to the fitted values, and r the residuals. With u the row's entries in
A's left singular vectors, and f = λ/(d + λ),

    1 − Sᵢᵢ = slack + u²·f        rᵢ = leftover + u·(f·Uᵀy)

where ``slack`` is 1 minus the row's least-squares leverage and ``leftover`` its least-squares
residual. All parts of the first sum are positive, so nothing cancels as λ falls to 0.

Of a row with a count, one copy is left out at a time. Its Sᵢᵢ is the row's divided by the count.
"""

from functools import partial

import numpy as np
from scipy.linalg import null_space, solve_triangular

from bayesridge.ground.arrays import Array, row_squares
from bayesridge.linear.reduced import ReducedRows
from bayesridge.linear.rows import Rows, RowSource, add_up
from bayesridge.linear.working import WorkingProblem

_THIN = 1e-4  # a smaller slack has lost digits to the subtraction from 1
_NONE = 1e-24


def leave_one_out(
    problem: WorkingProblem, reduced: ReducedRows, rows: RowSource, shrink: Array
) -> Array:
    """``shrink`` is f, with a column for each λ. NaN where one row determines a free term."""
    errors = partial(_squared_errors, shrink, shrink * problem.rotated.inside[:, None])
    if np.count_nonzero(reduced.ones) == reduced.n <= len(reduced.shift):
        return errors(*_from_reduction(problem)) / reduced.n
    shift = np.r_[problem.design.shift, problem.y_shift]
    mapping, q = _row_map(problem), len(problem.design.R)
    total, thin = rows.reduce(partial(_sum_block, errors, shift, mapping, q), _gather)
    if len(thin):
        # H = H², so a row's slack and residual can be rebuilt from the other rows' entries.
        basis, leftover = thin[:, :-1], thin[:, -1]
        among = basis @ basis.T
        leverage = np.diag(among).copy()
        np.fill_diagonal(among, 0)
        squares, products = rows.reduce(partial(_cross_block, shift, mapping, basis), add_up)
        slack = (squares + row_squares(among)) / leverage
        total = total + errors(basis[:, q:], slack, -(products + among @ leftover) / leverage)
    return total / reduced.n


def _squared_errors(
    shrink: Array, left: Array, u: Array, slack: Array, leftover: Array, copies: Array | int = 1
) -> Array:
    if (alone := slack < _NONE).any():
        slack, leftover = np.where(alone, 0, slack), np.where(alone, 0, leftover)
        u = np.where((alone & (row_squares(u) < _NONE))[:, None], np.nan, u)
    residual, room = u @ left, (u * u / np.reshape(copies, (-1, 1))) @ shrink
    residual += leftover[:, None]
    room += slack[:, None]
    with np.errstate(invalid="ignore"):  # 0/0 at λ = 0, where a refit is not unique
        residual /= room
    return np.einsum("ij,ij->j", residual, residual)


def _from_reduction(problem: WorkingProblem) -> tuple[Array, Array, Array]:
    """Wide data keep their rows in the reduction, so no pass is needed."""
    design = problem.design
    U = design.spectrum.U
    unseen = null_space(U.T) if U.shape[1] < len(U) else U[:, :0]
    u, rest = design.rotation.back(U), design.rotation.back(unseen)
    return u, row_squares(rest), rest @ (unseen.T @ problem.y)


def _row_map(problem: WorkingProblem) -> Array:
    """Takes a whitened row to its entries in [Z's basis, U], then its least-squares residual."""
    design, q = problem.design, len(problem.design.R)
    spectrum = design.spectrum
    free = np.r_[np.zeros(int(design.terms.fit_intercept), int), 1 + design.free]
    mapping = np.zeros((len(design.sd) + 2, q + spectrum.rank + 1))
    if q:
        mapping[free, :q] = solve_triangular(design.R, np.eye(q))
    directions = spectrum.V / spectrum.s
    mapping[:, q:-1] = -mapping[:, :q] @ (design.C @ directions)
    mapping[1 + design.penalized, q:-1] = design.unit[:, None] * directions
    mapping[:, -1] = -mapping[:, :-1] @ np.r_[problem.free_y, problem.rotated.inside]
    mapping[1 + design.penalized, -1] -= design.terms.prior_mean[design.penalized]
    mapping[-1, -1] = 1
    return mapping


def _sum_block(
    errors: partial[Array], shift: Array, mapping: Array, q: int, block: Rows
) -> tuple[Array, Array]:
    """The errors of ordinary rows, and the mapped rows that need a second pass."""
    parts = []
    for strip in block.strips():
        mapped = strip.whitened(shift) @ mapping
        slack = 1 - row_squares(mapped[:, :-1]) / strip.copies
        thin = slack < _THIN
        rest = mapped[~thin] if thin.any() else mapped
        total = errors(rest[:, q:-1], slack[~thin], rest[:, -1], strip.copies[~thin])
        parts.append((total, mapped[thin]))
    return _gather(parts)


def _gather(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    return np.sum([part[0] for part in parts], axis=0), np.vstack([part[1] for part in parts])


def _cross_block(shift: Array, mapping: Array, basis: Array, block: Rows) -> tuple[Array, ...]:
    """Σⱼ Hᵢⱼ² and Σⱼ Hᵢⱼrⱼ over the ordinary rows j, for each thin row i."""
    parts: list[tuple[Array, ...]] = []
    for strip in block.strips():
        mapped = strip.whitened(shift) @ mapping
        mapped = mapped[1 - row_squares(mapped[:, :-1]) / strip.copies >= _THIN]
        hat = basis @ mapped[:, :-1].T
        parts.append((row_squares(hat), hat @ mapped[:, -1]))
    return add_up(parts)
