"""Enough of a problem's rows to judge its variance, and how far a sandwich can be trusted.

Small data give all their rows. Large data give a few thousand, each with a chance in proportion to
its distance from the columns' means, so that a small group with a column of its own is among them.
The choice depends on X alone, so a test on these rows keeps its level.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesridge.frequentist.intervals.row_basis import RowBasis, row_basis
from bayesridge.ground.arrays import Array, column_squares, row_squares, slices
from bayesridge.linear.reduced import ReducedRows
from bayesridge.linear.rows import Rows, RowSource
from bayesridge.linear.working import WorkingProblem

_SIZE = 5_000
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly over [0, 1), whatever the rows' period


@dataclass(frozen=True)
class RowSample:
    """In the symbols of ``row_basis.py``. A row with a frequency appears that many times."""

    Z: Array
    residual: Array  # of least squares
    weight: Array
    chance: Array  # that the row was drawn

    def effective_df(self, weights: Array, kurtosis: Array | float) -> Array:
        """Satterthwaite's degrees of freedom of each sandwich variance Σaᵢ²eᵢ², where a = Z·w.

        ``kurtosis`` is the excess kurtosis of each row's noise.
        """
        spread, df = (2 + kurtosis) / self.chance, np.empty(len(weights))
        with np.errstate(divide="ignore", invalid="ignore"):  # NaN for a target with no weights
            unit = weights / np.sqrt(row_squares(weights))[:, None]
            for part in slices(len(unit), 1e6 / len(self.Z)):
                df[part] = 2 / (np.square(np.square(unit[part] @ self.Z.T)) @ spread)
        return df


def sample_rows(problem: WorkingProblem, reduced: ReducedRows, rows: RowSource) -> RowSample:
    """One pass."""
    rates = None
    if reduced.n > _SIZE:
        squares = column_squares(reduced.matrix)[:-1]
        varies = squares > np.finfo(float).tiny
        rates = _SIZE / varies.sum() / np.where(varies, squares, np.inf)
    draw = partial(_draw, row_basis(problem), reduced.shift[:-1], rates)
    table = rows.reduce(draw, np.vstack)
    return RowSample(table[:, :-3], *table[:, -3:].T)


def _draw(basis: RowBasis, centre: Array, rates: Array | None, block: Rows) -> Array:
    counts = block.copies
    weight, chance = block.w / counts, np.ones(len(block))
    if rates is not None:
        distances = [_distances(strip.X - centre, rates[1:]) for strip in block.strips()]
        chance = np.minimum(weight * (rates[0] + np.concatenate(distances)), 1)
    evenly = (block.start + np.arange(len(block))) * _GOLDEN % 1
    drawn = np.repeat(np.arange(len(block)), (counts * chance + evenly).astype(int))
    mapped = basis(block[drawn]) / np.sqrt(counts[drawn])[:, None]
    return np.column_stack([mapped, weight[drawn], chance[drawn]])


def _distances(centred: Array, rates: Array) -> Array:
    return np.square(centred, out=centred) @ rates
