"""A term's columns, as the products of its parts' columns. ``g:x`` has the parts g and x."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from bayesridge.ground.arrays import Array
from bayesridge.inputs.levels import Coded, Levels

# Some rows' values of each part, by its name: a matrix of numbers, or a factor's codes.
Values = Mapping[str, Array | Coded]


@dataclass(frozen=True)
class Part:
    """Numbers in one or more columns, or a factor."""

    name: str
    labels: list[str]  # its columns' names
    levels: Levels | None = None
    contrasts: Array | None = None  # a row for each level; None gives each level its own column
    categorical: bool = False

    @property
    def has_indicators(self) -> bool:
        return self.levels is not None and self.contrasts is None

    def columns(self, values: Array | Coded) -> Array:
        """Its columns in these rows. They are all 0 for a level that the fit lacks."""
        if not isinstance(values, Coded):
            return values
        if self.contrasts is None:
            return values.codes[:, None] == np.arange(len(self.labels))
        return np.pad(self.contrasts, ((0, len(values.others)), (0, 0)))[values.codes]


def factor_part(levels: Levels) -> Part:
    """One indicator column per level, so that no level is the reference."""
    labels = [f"{levels.name}[{level}]" for level in levels.values]
    return Part(levels.name, labels, levels, categorical=True)


@dataclass(frozen=True)
class NovelColumn:
    """A column that the design would have had, if the fit had seen a level."""

    rows: Array  # where it is not 0,
    values: Array  # and what it is there
    siblings: Array  # the design's columns that differ from it only in that level


@dataclass(frozen=True)
class Term:
    """Its columns begin at ``start`` in the design, and its first part varies fastest."""

    name: str
    parts: list[Part]
    start: int

    @property
    def positions(self) -> list[int]:
        return list(range(self.start, self.start + prod(len(part.labels) for part in self.parts)))

    @property
    def names(self) -> list[str]:
        choices = product(*(part.labels for part in reversed(self.parts)))
        return [":".join(reversed(choice)) for choice in choices]

    @property
    def first_levels(self) -> dict[int, int]:
        """The columns that involve a factor's first level, and of how many factors."""
        is_factor = [part.has_indicators for part in self.parts]
        counts = (np.indices(self._grid.shape)[is_factor] == 0).sum(axis=0)
        return dict(zip(self._grid[counts > 0].tolist(), counts[counts > 0].tolist(), strict=True))

    @property
    def _grid(self) -> Array:
        """The positions, with one axis for each part."""
        return np.reshape(self.positions, [len(part.labels) for part in self.parts], order="F")

    def columns(self, values: Values) -> Array:
        return _products([part.columns(values[part.name]) for part in self.parts])

    @property
    def nonzeros(self) -> int:
        """In each row, at most."""
        return prod(len(part.labels) for part in self.parts if not part.has_indicators)

    def sparse_columns(self, values: Values) -> Any:
        """The same columns as a CSR array."""
        entries, places, width = [], np.zeros((1, 1), int), 1
        for part in self.parts:
            if part.has_indicators and isinstance(coded := values[part.name], Coded):
                is_known = coded.codes[:, None] < len(part.labels)
                own, positions = is_known * 1.0, coded.codes[:, None] * is_known
            else:
                own, positions = part.columns(values[part.name]), np.arange(len(part.labels))[None]
            entries.append(own)
            places = width * positions[:, :, None] + places[:, None, :]
            places, width = places.reshape(len(places), -1), width * len(part.labels)
        data = _products(entries).astype(float)
        starts = np.arange(len(data) + 1) * data.shape[1]
        return sparse.csr_array(
            (data.ravel(), np.broadcast_to(places, data.shape).ravel(), starts), (len(data), width)
        )

    def novel_columns(self, values: Values) -> Iterator[NovelColumn]:
        """One for each combination of levels that has a new one, and each inner column."""
        factors = [part for part in self.parts if part.has_indicators]
        inner = [part for part in self.parts if not part.has_indicators]
        coded = [values[part.name] for part in factors]
        codes = np.array([each.codes for each in coded if isinstance(each, Coded)]).T
        sizes = [len(part.labels) for part in factors]
        if not factors or not len(rows := np.flatnonzero((codes >= sizes).any(axis=1))):
            return
        matrices = [part.columns(values[part.name])[rows] for part in inner]
        matrix = _products([np.ones((len(rows), 1)), *matrices])
        axes = np.argsort([not part.has_indicators for part in self.parts], kind="stable")
        grid = self._grid.transpose(axes).reshape([*sizes, -1], order="F")
        cells, cell_of_row = np.unique(codes[rows], axis=0, return_inverse=True)
        for number, cell in enumerate(cells):
            here = cell_of_row.ravel() == number
            same = [c if c < size else slice(None) for c, size in zip(cell, sizes, strict=True)]
            for j in range(matrix.shape[1]):
                yield NovelColumn(rows[here], matrix[here, j], grid[(*same, j)].ravel())


def _products(matrices: list[Array]) -> Array:
    """Row by row, the product of each choice of one column from every matrix."""
    result, *others = matrices
    for matrix in others:
        width = matrix.shape[1] * result.shape[1]
        with np.errstate(over="ignore", invalid="ignore"):  # named later, with its column
            result = (matrix[:, :, None] * result[:, None, :]).reshape(len(result), width)
    return result
