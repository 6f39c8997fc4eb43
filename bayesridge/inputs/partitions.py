"""Rows that stay in Dask partitions. Only small reductions ever reach the client."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd

from bayesridge.ground.limits import require_memory
from bayesridge.inputs.columns import other_columns
from bayesridge.inputs.encoding import TableEncoding, learn_counts
from bayesridge.inputs.frames import dense, is_dask, read_table
from bayesridge.inputs.observations import Observations
from bayesridge.inputs.reading import read, usable_frames
from bayesridge.inputs.shuffles import is_sorted_by_index, shuffle_tasks, unpaired_message
from bayesridge.linear.reduced import ReducedRows, merge, reduce_block
from bayesridge.linear.rows import Part, Rows

_FAN_IN = 8
_MOST_LEVELS = 10_000


@dataclass(frozen=True)
class Counts:
    """What became of one partition's rows."""

    fitted: int
    incomplete: int
    weightless: int
    gaps: dict[str, int]


@dataclass(frozen=True)
class Partitions:
    """Delayed (X, y, weights) for each partition, and how to read them."""

    parts: list[tuple[Any, Any, Any]]
    encoding: TableEncoding
    missing: str
    starts: list[int]

    def reduce(self, function: Callable[[Rows], Part], merge: Callable[[list[Part]], Part]) -> Part:
        """One pass, as a tree reduction whose order does not depend on the workers."""
        return self.survey(function, merge)[0]

    def survey(
        self, function: Callable[[Rows], Part], merge: Callable[[list[Part]], Part]
    ) -> tuple[Part, list[Counts]]:
        """As :meth:`reduce`, with each partition's counts."""
        leaf = dask.delayed(
            partial(_leaf, function, merge, self.encoding, self.missing), name="rows"
        )
        branch = dask.delayed(partial(_branch, merge), name="merge")
        numbered = enumerate(zip(self.parts, self.starts, strict=True))
        level = [leaf(number, start, *part) for number, (part, start) in numbered]
        while len(level) > 1:
            level = [branch(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        return level[0].compute()


def read_partitions(
    X: Any, y: Any, weights: Any, missing: str
) -> tuple[Observations, ReducedRows | None]:
    """The observations, and their reduction from the same pass. None if no row is left."""
    if not is_dask(X):
        raise TypeError("y or weights is a Dask collection but X is not. Call .compute() on it.")
    if y is None:
        raise TypeError("y is missing. Pass X and y.")
    if isinstance(X, da.Array):
        X = X[:, None] if X.ndim == 1 else X
        if X.ndim != 2 or np.isnan(X.shape[1]):
            raise ValueError(f"X must have 2 dimensions and known columns, not shape {X.shape}.")
        if X.numblocks[1] > 1:  # Dask cannot join every kind of sparse block
            X = X.map_blocks(dense, meta=np.empty((0, 0), X.dtype)).rechunk({1: -1})
    blocks = _delayed(X)
    columns = [_aligned(X, blocks, *given) for given in (("y", y), ("weights", weights))]
    triples = list(zip(blocks, *columns, strict=True))
    encoding = _learn(X, triples, missing)
    width = len(encoding.layout.names)
    require_memory(
        (_FAN_IN + 4) * width**2,
        f"Reducing {width:,} columns to a triangle",
        "Dask is for many rows. Pass wide data in memory.",
    )
    parts = Partitions(triples, encoding, missing, [0] * len(blocks))
    reduced, counts = parts.survey(reduce_block, merge)
    sizes = np.array([count.fitted for count in counts])
    starts = (np.cumsum(sizes) - sizes).tolist()
    observations = Observations(
        encoding=encoding,
        rows=replace(parts, starts=starts),
        named=hasattr(X, "columns"),
        weighted=weights is not None,
        incomplete=sum(count.incomplete for count in counts),
        weightless=sum(count.weightless for count in counts),
        gaps=sum((Counter(count.gaps) for count in counts), Counter()),
    )
    return observations, reduced


def _delayed(collection: Any) -> list[Any]:
    """Optimized apart, X and y would each read their common source, and split Parquet unalike."""
    blocks = collection.to_delayed(optimize_graph=False)
    return list(blocks.ravel() if isinstance(collection, da.Array) else blocks)


def _aligned(X: Any, own: list[Any], name: str, column: Any) -> list[Any]:
    """``column`` in X's partitions, which are ``own``."""
    count = len(own)
    if column is None:
        return [None] * count
    if isinstance(column, str):
        raise TypeError(f"{name} must be a Dask column, such as frame[{column!r}], not a name.")
    chunks = X.chunks[0] if isinstance(X, da.Array) and not np.isnan(X.shape[0]) else None
    if not is_dask(column):
        if np.ndim(column) == 0:
            raise TypeError(f"{name} must hold one value per row, not {column!r}.")
        if chunks is None:
            raise TypeError(f"{name} must be a Dask collection with the same partitions as X.")
        column = da.from_array(np.array(column))
    if isinstance(column, da.Array) and chunks and not np.isnan(column.shape[0]):
        if column.shape[0] != X.shape[0]:
            raise ValueError(
                f"X has {X.shape[0]:,} rows but {name} has {column.shape[0]:,}. They must have the "
                "same length, with one row per observation."
            )
        column = column.rechunk((chunks, *column.shape[1:]))
    blocks = _delayed(column)
    if len(blocks) != count:
        raise ValueError(
            f"X has {count:,} partitions but {name} has {len(blocks):,}. Take both from one "
            "DataFrame, or repartition them alike."
        )
    if shuffle_tasks(own) == shuffle_tasks(blocks):
        return blocks
    if not (is_sorted_by_index(X) and is_sorted_by_index(column)):
        raise ValueError(unpaired_message(name))
    return [dask.delayed(_without_ties)(block, name) for block in blocks]


def _without_ties(block: Any, name: str) -> Any:
    """Two sorts put rows in one order, except where the index repeats."""
    if not block.index.is_unique:
        raise ValueError(unpaired_message(name))
    return block


def _learn(X: Any, parts: list[Any], missing: str) -> TableEncoding:
    """Categorical columns cost a pass of their own, to find their levels."""
    empty = read_table(np.empty((0, X.shape[1])) if isinstance(X, da.Array) else X._meta, "X").frame
    if not (names := other_columns(empty)):
        return learn_counts(empty, {})
    tallies = dask.compute(*(dask.delayed(_tally)(*part, missing) for part in parts))
    counts = {}
    for name in names:
        if found := [tally[name] for tally in tallies if name in tally]:
            counts[name] = pd.concat(found).groupby(level=0, sort=False).sum()
    return learn_counts(empty, counts)


def _tally(X: Any, y: Any, weights: Any, missing: str) -> dict[str, pd.Series]:
    frame = usable_frames(X, y, weights, None, missing)[0].frames["X"]
    counts = {name: frame[name].astype(object).value_counts() for name in other_columns(frame)}
    for name, tally in counts.items():
        if len(tally) > _MOST_LEVELS:
            raise ValueError(
                f"Column {name!r} has over {_MOST_LEVELS:,} different values, such as "
                f"{tally.index[0]!r}. Drop it if it is a label, or convert it if it holds numbers."
            )
    return counts


def _leaf(
    function: Callable[[Rows], Part],
    merge: Callable[[list[Part]], Part],
    encoding: TableEncoding,
    missing: str,
    number: int,
    start: int,
    *part: Any,
) -> tuple[Part | None, list[Counts]]:
    X, y, weights = part
    if not (X.shape[0] or y.shape[0]):
        return None, [Counts(0, 0, 0, {})]
    try:
        reading = read(X, y, weights, None, missing, encoding)
    except ValueError as error:
        where = ", counting its rows from 0" if not hasattr(X, "index") else ""
        raise ValueError(f"In partition {number}{where}: {error}") from None
    rows = reading.in_memory("A partition")
    counts = [Counts(len(rows), reading.incomplete, reading.weightless, reading.gaps)]
    if not len(rows):
        return None, counts
    # Dask has its own threads, so the blocks run one after another.
    return merge([function(block) for block in replace(rows, start=start).blocks()]), counts


def _branch(merge: Callable[[list[Part]], Part], *results: Any) -> tuple[Part | None, list[Any]]:
    parts = [part for part, _ in results if part is not None]
    return merge(parts) if parts else None, [count for _, counts in results for count in counts]
