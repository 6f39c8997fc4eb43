"""The encoding of a table's columns as a design matrix, reapplied to new rows in ``predict``."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.ground.messages import listed
from bayesridge.inputs.columns import as_numbers, fault_message, other_columns
from bayesridge.inputs.frames import require_design_memory
from bayesridge.inputs.text import require_categories
from bayesridge.linear.terms import Layout


class Encoding(Protocol):
    """What tables and formulas both provide."""

    @property
    def inputs(self) -> list[str]: ...

    @property
    def layout(self) -> Layout: ...

    def encode(self, frame: pd.DataFrame, remedy: str) -> Array:
        """A new matrix from a tidy frame; ``remedy`` is the advice for missing values."""


@dataclass(frozen=True)
class TableEncoding:
    """Numbers as they are; one indicator column per level, so that no level is the reference."""

    inputs: list[str]
    levels: dict[str, list[Any]]

    @lazy
    def layout(self) -> Layout:
        if not self.levels:
            return Layout(self.inputs, {}, [])
        names: list[str] = []
        groups = {}
        for name in self.inputs:
            if name in self.levels:
                groups[name] = list(range(len(names), len(names) + len(self.levels[name])))
                names += [f"{name}[{level}]" for level in self.levels[name]]
            else:
                names.append(name)
        return Layout(names, groups, list(groups.values()))

    def encode(self, frame: pd.DataFrame, remedy: str) -> Array:
        width = len(self.layout.names)
        require_design_memory(len(frame), width)
        if not self.levels:
            return as_numbers(frame)
        matrix = np.zeros((len(frame), width))
        plain = np.ones(width, dtype=bool)
        for name, columns in self.layout.aliases.items():
            plain[columns] = False
            codes = level_codes(name, frame[name], self.levels[name], remedy)
            matrix[np.arange(len(frame)), columns[0] + codes] = 1
        matrix[:, plain] = as_numbers(frame.drop(columns=list(self.levels)))
        return matrix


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
        if isinstance(dtype, pd.CategoricalDtype):
            ranked = [level for level in dtype.categories.tolist() if level in seen.index]
            complete = len(ranked) == len(seen)  # Dask may not know the categories
            levels[name] = ranked if complete else sorted(seen.index.tolist())
        else:
            require_categories(name, seen)
            levels[name] = sorted(seen.index.tolist(), key=str)
    return TableEncoding(frame.columns.tolist(), levels)


def level_codes(name: str, column: pd.Series, levels: list[Any], remedy: str) -> Array:
    """Each row's position among ``levels``."""
    if (gaps := column.isna().to_numpy()).any():
        raise ValueError(
            fault_message(f"Column {name!r}", "missing values", gaps, column.index, remedy)
        )
    codes = pd.Index(levels, dtype=object).get_indexer(column.astype(object))
    if (codes < 0).any():
        raise ValueError(
            f"Column {name!r} has the level {listed(column[codes < 0].unique())}, which the fit "
            f"never saw. Its levels are {listed(levels)}. Recode or remove those rows."
        )
    return codes
