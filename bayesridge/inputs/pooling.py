"""The pooled factors: their names, their levels, and the levels of new rows."""

import re
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import hint, listed
from bayesridge.inputs.clusters import tidy_labels
from bayesridge.inputs.columns import DROP
from bayesridge.inputs.frames import Table
from bayesridge.inputs.levels import Levels, column_levels
from bayesridge.linear.cells import Factors

MOST_LEVELS = 10_000  # the mode check holds a square matrix of this order

_INTERCEPT = re.compile(r"(\+|(?<=~))\s*\(\s*1\s*\|([^()|+*~]+)\)")


def read_pooled(X: Any, pooled: Any) -> tuple[Any, list[str]]:
    """X without a formula's terms such as ``(1 | firm)``, and the names of all that is pooled."""
    names = [] if pooled is None else [pooled] if isinstance(pooled, str) else pooled
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise TypeError(
            "pooled takes a column's name, or a list of them, such as pooled=['firm']. Put the "
            "labels in the table as a column."
        )
    if not isinstance(X, str):
        return X, list(names)
    inside = [re.sub(r"\s*([:/])\s*", r"\1", name.strip()) for _, name in _INTERCEPT.findall(X)]
    return _INTERCEPT.sub("", X), [*names, *(name.replace("`", "") for name in inside)]


def pooled_columns(names: list[str], table: Table) -> dict[str, list[str]]:
    """Each factor's columns. ``a:b`` has a level for each pair, and ``a/b`` is a and a:b."""
    if not table.named:
        raise TypeError(
            f"pooled names {names[0]!r}, but X has no column names. Pass X as a DataFrame that "
            "holds the factor."
        )
    factors, known = {}, table.frame.columns
    for name in names:
        if name in known:
            factors[name] = [name]
            continue
        for columns in accumulate(part.split(":") for part in name.split("/")):
            for column in (column for column in columns if column not in known):
                raise ValueError(
                    f"pooled names {column!r}, which is not a column. {hint(column, known)}"
                )
            factors[":".join(columns)] = columns
    return factors


@dataclass(frozen=True)
class NewLevels:
    """The levels of new rows. Those that the fit never saw are numbered after all that it did."""

    codes: Array  # (factor, row)
    strangers: Array  # the factor of each unseen level


@dataclass(frozen=True)
class Pooling:
    """A level is a tuple, with a position among the ``levels`` of each of its factor's columns."""

    columns: dict[str, list[str]]
    levels: dict[str, Levels]
    known: list[dict[tuple[int, ...], int]]  # each factor's levels, with their numbers
    factors: Factors  # of the fitted rows

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    @property
    def index(self) -> pd.MultiIndex:
        """The factor and the label of each level."""
        labels = []
        for (name, columns), known in zip(self.columns.items(), self.known, strict=True):
            for level in known:
                parts = [self.levels[c].values[i] for c, i in zip(columns, level, strict=True)]
                labels.append((name, parts[0] if len(parts) == 1 else ":".join(map(str, parts))))
        return pd.MultiIndex.from_tuples(labels, names=["factor", "level"])

    @property
    def labels(self) -> list[str]:
        return [f"{factor}[{level}]" for factor, level in self.index]

    def read_new(self, table: Table) -> NewLevels:
        if absent := [name for name in self.levels if name not in table.frame.columns]:
            raise ValueError(
                f"X lacks the pooled column {listed(absent)}. Add it. To predict for a level that "
                "the fit never saw, give it any new label."
            )
        frame = tidy_labels(table.frame[list(self.levels)])
        remedy = "Fill them in. A new label stands for a level that the fit never saw."
        positions = {
            name: each.match(frame[name], remedy).codes for name, each in self.levels.items()
        }
        codes, strangers = [], []
        for f, (columns, known) in enumerate(zip(self.columns.values(), self.known, strict=True)):
            distinct, which = _distinct(positions, columns)
            numbers = []
            for level in distinct:
                numbers.append(known.get(level, self.factors.count + len(strangers)))
                if level not in known:
                    strangers.append(f)
            codes.append(np.array(numbers, dtype=np.int64)[which])
        return NewLevels(np.array(codes), np.array(strangers, dtype=int))


def learn_pooling(columns: dict[str, list[str]], frame: pd.DataFrame) -> Pooling:
    """From the fitted rows' labels."""
    levels = {name: column_levels(name, frame[name]) for name in frame}
    positions = {name: each.match(frame[name], DROP).codes for name, each in levels.items()}
    known, codes, count = [], [], 0
    for name, members in columns.items():
        distinct, which = _distinct(positions, members)
        if len(distinct) < 2:
            raise ValueError(
                f"The pooled factor {name!r} has one level, so it has no spread to learn. Leave it "
                "out of pooled."
            )
        known.append({level: count + i for i, level in enumerate(distinct)})
        codes.append(count + which)
        count += len(distinct)
    if count > MOST_LEVELS:
        raise ValueError(
            f"pooled takes at most {MOST_LEVELS:,} levels in all, and {listed(columns)} have "
            f"{count:,}. Pool a coarser factor, or pass it as clusters instead."
        )
    sizes = np.array([len(each) for each in known])
    return Pooling(columns, levels, known, Factors(np.array(codes, dtype=np.int64), sizes))


def _distinct(positions: dict[str, Array], columns: list[str]) -> tuple[list[Any], Array]:
    """The combinations that occur, in order, and which of them each row has."""
    stack = np.array([positions[name] for name in columns])
    cell = Factors(stack, np.array([stack.max(initial=0) + 1])).cell.codes[0]
    return list(map(tuple, stack.T[np.unique(cell, return_index=True)[1]].tolist())), cell
