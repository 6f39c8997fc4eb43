"""The encoding of a table's columns as a design matrix, reapplied to new rows in ``predict``."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.inputs.columns import as_numbers, is_declared, other_columns, require_finite
from bayesridge.inputs.frames import require_design_memory
from bayesridge.inputs.levels import Coded, Levels, ranked_levels
from bayesridge.inputs.products import Term, Values, factor_part
from bayesridge.inputs.text import require_categories
from bayesridge.linear.terms import Layout


class Encoding(Protocol):
    """What tables and formulas both provide."""

    @property
    def inputs(self) -> list[str]: ...

    @property
    def levels(self) -> dict[str, Levels]:
        """The values of each input that is not numbers."""

    @property
    def layout(self) -> Layout: ...

    @property
    def factor_terms(self) -> list[Term]:
        """The terms that involve a factor."""

    @property
    def offsets(self) -> list[str]:
        """A formula's ``offset(...)`` terms. Their values are among those of :meth:`encode`."""

    def made_from(self, column: str) -> list[Term]:
        """A formula's terms that read this column of the table."""

    def encode(self, frame: pd.DataFrame, remedy: str) -> tuple[Array, Values]:
        """A new matrix from a tidy frame, and the values of the factor terms' parts.

        ``remedy`` is the advice for missing values.
        """


@dataclass(frozen=True)
class TableEncoding:
    """Numbers as they are, and one indicator column per level."""

    inputs: list[str]
    levels: dict[str, Levels]
    offsets: list[str] = field(default_factory=list)

    def made_from(self, column: str) -> list[Term]:
        return []

    @lazy
    def factor_terms(self) -> list[Term]:
        terms, start = [], 0
        for name in self.inputs if self.levels else ():
            if name in self.levels:
                terms.append(Term(name, [factor_part(self.levels[name])], start))
            start += len(self.levels[name].values) if name in self.levels else 1
        return terms

    @lazy
    def layout(self) -> Layout:
        if not self.levels:
            return Layout(self.inputs, {}, [])
        labels = {term.name: term.names for term in self.factor_terms}
        names = [label for name in self.inputs for label in labels.get(name, [name])]
        aliases = {term.name: term.positions for term in self.factor_terms}
        return Layout(names, aliases, list(aliases.values()))

    def encode(self, frame: pd.DataFrame, remedy: str) -> tuple[Array, Values]:
        width = len(self.layout.names)
        require_design_memory(len(frame), width)
        if not self.levels:
            return as_numbers(frame), {}
        values = {name: levels.match(frame[name], remedy) for name, levels in self.levels.items()}
        matrix = np.zeros((len(frame), width))
        plain = np.ones(width, dtype=bool)
        for name, columns in self.layout.aliases.items():
            plain[columns] = False
            rows = np.flatnonzero(values[name].codes < len(columns))
            matrix[rows, columns[0] + values[name].codes[rows]] = 1
        matrix[:, plain] = as_numbers(frame.drop(columns=list(self.levels)))
        return matrix, values


def learn_table(frame: pd.DataFrame) -> TableEncoding:
    """The encoding of a tidy frame."""
    return learn_counts(
        frame, {name: frame[name].value_counts(sort=False) for name in other_columns(frame)}
    )


def learn_counts(frame: pd.DataFrame, counts: Mapping[str, pd.Series]) -> TableEncoding:
    """The encoding from a frame's dtypes and the counts of its categories."""
    levels = {}
    for name, tally in counts.items():
        seen, dtype = tally[tally > 0], frame[name].dtype
        if not is_declared(dtype):
            require_categories(name, seen)
        levels[name] = ranked_levels(name, dtype, sorted(seen.index.tolist(), key=str))
    return TableEncoding(frame.columns.tolist(), levels)


def formula_offsets(encoding: Encoding, values: Values) -> list[Array]:
    """The value of each ``offset(...)`` in some rows."""
    return [np.ravel(np.asarray(values[text])) for text in encoding.offsets]


def encode_known(encoding: Encoding, frame: pd.DataFrame, remedy: str) -> Array:
    """The finite matrix of rows whose levels all have a column."""
    matrix, values = encoding.encode(frame, remedy)
    for part in (part for term in encoding.factor_terms for part in term.parts):
        coded = values[part.name]
        if part.levels and isinstance(coded, Coded) and coded.others:
            raise ValueError(part.levels.unseen_message(coded.others))
    require_finite(matrix, encoding.layout.names, frame.index, remedy)
    return matrix
