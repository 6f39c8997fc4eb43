"""The columns of ``predictor.py`` as the compiled solvers and samplers hold them.

A multinomial model's classes all use the same plain columns, so those are held once, and each
coefficient adds one of them to one block of η. Any other model has a single block.
"""

from dataclasses import dataclass

import numpy as np

from bayesridge.ground.arrays import Array, slices
from bayesridge.linear.predictor import predictor
from bayesridge.linear.rows import Rows
from bayesridge.linear.stacking import StackedDesign
from bayesridge.linear.working import WorkingDesign


@dataclass(frozen=True)
class BlockColumns:
    """The coefficients are φ, then θ or its coordinates in ``basis``, block by block."""

    base: Array  # without the offset
    values: Array  # a row for each distinct column, of which the first ``free`` are F's
    free: int
    source: Array  # for each coefficient, its row of ``values``
    block: Array  # and its block of η
    norms: Array  # of the penalized coefficients' columns
    basis: Array | None  # for one block's θ

    @property
    def count(self) -> int:
        return len(self.base) // self.values.shape[1]

    def theta(self, coordinates: Array) -> Array:
        if self.basis is None:
            return coordinates
        return (coordinates.reshape(self.count, -1) @ self.basis.T).ravel()

    def totals(self, by_row: Array) -> Array:
        """Each coefficient's column times a vector as long as η, or times each row of a matrix."""
        products = by_row.reshape(-1, self.values.shape[1]) @ self.values.T
        products = products.reshape(*by_row.shape[:-1], -1)
        if self.count == 1:
            return products
        return products.take(self.block * len(self.values) + self.source, axis=-1)

    def in_order(self, held: Array) -> tuple[Array, Array, Array]:
        """Some coefficients sorted by block, their columns, and where each block's begin."""
        held = held[np.argsort(self.block[held], kind="stable")]
        is_all = self.count == 1 and len(held) == len(self.values)
        bounds = np.searchsorted(self.block[held], np.arange(self.count + 1))
        return held, self.values if is_all else self.values[self.source[held]], bounds


def block_columns(design: WorkingDesign, rows: Rows, in_span: bool) -> BlockColumns:
    """``in_span`` asks for wide data's θ in a basis of the directions that the rows see."""
    count = len(design.stacking.positions) if isinstance(design, StackedDesign) else 1
    if count > 1:
        design, rows = design.unstacked, rows.plain or rows
    basis, norms, free = None, design.norms, len(design.R)
    if in_span and design.is_wide and design.spectrum.rank:
        basis, norms = design.spectrum.V, design.spectrum.s
    values, base = np.empty((free + len(norms), len(rows))), np.empty(len(rows))
    for part in slices(len(rows), max(1e5 / len(design.sd), 64)):
        base[part], F, B = predictor(design, rows.X[part])
        values[:free, part], values[free:, part] = F.T, B.T if basis is None else (B @ basis).T
    values[free:][norms == 0] = 0
    with_free = np.arange(count > 1, count)  # the first class has no free coefficients
    source = np.r_[np.tile(range(free), len(with_free)), np.tile(range(free, len(values)), count)]
    block = np.r_[with_free.repeat(free), np.arange(count).repeat(len(norms))]
    base, norms = np.tile(base, count), np.tile(norms, count)
    return BlockColumns(base, values, free, source.astype(int), block, norms, basis)
