"""The cross-products that stand in for the rows, and whether they would give a row away."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayesridge.ground.arrays import DEPENDENT, Array, row_squares
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.reduced import ReducedRows
from bayesridge.linear.rows import Rows
from bayesridge.storage.absent import LEFT_OUT, MissingRows

_ROWS_PER_COLUMN = 2
_MOST_LEVERAGE = 0.99


def shareable(data: Dataset) -> ReducedRows | None:
    """The reduction for a file that must hold no row, or None if there is no such thing.

    A few rows are their own reduction. A row with a leverage of 1, such as the only one at a level,
    is a linear function of the cross-products.
    """
    rows, reduced = data.observations.rows, data.reduced
    if isinstance(rows, MissingRows):  # these were judged when they were left out, or cannot be
        return reduced if rows.why == LEFT_OUT else None
    if reduced.n < _ROWS_PER_COLUMN * (len(reduced.shift) + 1):
        return None
    s, Vt, lengths = _balanced(reduced.matrix[:, :-1])
    seen = s > DEPENDENT
    whiten = Vt[seen].T / s[seen] / np.where(lengths > 0, lengths, np.inf)[:, None]
    if rows.reduce(partial(_has_lone_row, reduced.shift, whiten), any):
        return None
    # Where columns are dependent, a QR factor keeps a trace of the first rows. This root does not.
    s, Vt, lengths = _balanced(reduced.matrix)
    return replace(reduced, held=s[:, None] * Vt * lengths)


def _balanced(matrix: Array) -> tuple[Array, Array, Array]:
    """The singular values and vectors with columns of length 1, and the lengths."""
    lengths = np.hypot.reduce(matrix, axis=0)
    _, s, Vt = np.linalg.svd(matrix / np.where(lengths > 0, lengths, 1), full_matrices=False)
    return s, Vt, lengths


def _has_lone_row(shift: Array, whiten: Array, block: Rows) -> bool:
    leverages = row_squares(block.whitened(shift)[:, :-1] @ whiten)
    return bool(leverages.max() > _MOST_LEVERAGE)


def write_reduced(reduced: ReducedRows) -> dict[str, Any]:
    return {
        "root": (("component", "variable"), reduced.matrix),
        "centre": ("variable", np.r_[0, reduced.shift]),
    }


def read_reduced(group: Any, sizes: dict[str, Any]) -> ReducedRows:
    matrix, shift = group["root"].values, group["centre"].values[1:]
    return ReducedRows(matrix, shift, sizes["observations"], sizes["weight"], sizes["log_weight"])
