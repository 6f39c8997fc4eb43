"""The pooled factors: their names, their levels, and the levels of new rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from operator import lt
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import hint, listed
from bayesridge.inputs.frames import Table
from bayesridge.inputs.levels import Levels, column_levels, require_consistent_labels, tidy_labels
from bayesridge.inputs.notation import tokenize
from bayesridge.linear.cells import Factors

MOST_LEVELS = 10_000  # the mode check holds a square matrix of this order


def read_pooled(X: Any, pooled: Any) -> list[str]:
    """The names of all that is pooled, with a formula's terms such as ``(1 | firm)``."""
    names = [] if pooled is None else [pooled] if isinstance(pooled, str) else pooled
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise TypeError(
            "pooled takes a column's name, or a list of them, such as pooled=['firm']. Put the "
            "labels in the table as a column."
        )
    tokens = tokenize(X) if isinstance(X, str) else []
    return [*names, *(token.value for token in tokens if token.kind == "random")]


def pooled_columns(names: Sequence[str], table: Table) -> dict[str, list[str]]:
    """Each factor's columns. ``a:b`` has a level for each pair, and ``a/b`` is a and a:b."""
    if names and not table.named:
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


class NewLevels(NamedTuple):
    """The levels of new rows. Those that the fit never saw are numbered after all that it did."""

    codes: Array  # (factor, row)
    strangers: Array  # the factor of each unseen level

    def at(self, effects: Array) -> Array:
        """Each row's sum of these effects, with 0 for an unseen level."""
        return np.pad(effects, (0, len(self.strangers)))[self.codes].sum(axis=0)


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

    def of_rows(self, which: Array) -> tuple["Pooling", Array]:
        """For some of the fitted rows, and the old numbers of the levels that those have."""
        used, codes = np.unique(self.factors.codes[:, which], return_inverse=True)
        numbers = {old: new for new, old in enumerate(used.tolist())}
        known = [{k: numbers[v] for k, v in each.items() if v in numbers} for each in self.known]
        factors = Factors(codes.reshape(len(known), -1), np.array([len(each) for each in known]))
        return replace(self, known=known, factors=factors), used

    def read_new(self, table: Table, unseen: str) -> NewLevels:
        """A new level is an error unless ``unseen`` is ``"prior"`` or its dtype declared it."""
        if absent := [name for name in self.levels if name not in table.frame.columns]:
            raise ValueError(
                f"X lacks the pooled column {listed(absent)}. Add it. To predict for a level that "
                'the fit never saw, give it any new label and pass unseen="prior".'
            )
        frame = tidy_labels(table.frame[list(self.levels)])
        positions = {}
        for name, levels in self.levels.items():
            coded = levels.match(frame[name])
            positions[name] = coded.codes
            if unseen == "raise" and (new := [v for v in coded.others if v not in levels.declared]):
                raise ValueError(levels.unseen_message(new))
        codes = []
        strangers: list[int] = []
        for f, (columns, known) in enumerate(zip(self.columns.values(), self.known, strict=True)):
            distinct, which = _distinct(positions, columns)
            numbers = []
            for level in distinct:
                numbers.append(known.get(level, self.factors.count + len(strangers)))
                if level not in known:
                    strangers.append(f)
                    sizes = (len(self.levels[name].values) for name in columns)
                    if unseen == "raise" and all(map(lt, level, sizes)):
                        raise ValueError(
                            f"X has a combination of {listed(columns)} that the fit never saw. "
                            'Pass unseen="prior" to draw its effect from the pooled prior.'
                        )
            codes.append(np.array(numbers, dtype=np.int64)[which])
        return NewLevels(np.array(codes), np.array(strangers, dtype=int))


def learn_pooling(columns: dict[str, list[str]], frame: pd.DataFrame) -> Pooling:
    """From the fitted rows' labels."""
    require_consistent_labels(frame)
    levels = {name: column_levels(name, frame[name]) for name in frame}
    positions = {name: each.match(frame[name]).codes for name, each in levels.items()}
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
