"""Rows that stay in Dask partitions. Only small reductions ever reach the client."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd

from bayesridge.ground.limits import require_memory
from bayesridge.inputs.columns import DROP, is_declared, other_columns
from bayesridge.inputs.encoding import TableEncoding, encode_known, learn_counts
from bayesridge.inputs.extras import is_one_number, pieces
from bayesridge.inputs.frames import dense, read_table
from bayesridge.inputs.levels import common_dtype
from bayesridge.inputs.observations import Observations, Tally, add_tallies
from bayesridge.inputs.padding import padding_columns, padding_warnings, unnamed
from bayesridge.inputs.pairing import aligned, delayed_blocks
from bayesridge.inputs.reading import make_rows, predictors, usable_frames
from bayesridge.inputs.responses import Response, distinct_rows
from bayesridge.linear.reduced import ReducedRows, merge, reduce_block
from bayesridge.linear.rows import Part, Rows

_FAN_IN = 8
_MOST_LEVELS = 10_000


@dataclass(frozen=True)
class Partitions:
    """Delayed X, y and per-row arguments for each partition, and how to read them."""

    parts: list[tuple[Any, Any, dict[str, Any]]]
    encoding: TableEncoding
    response: Response
    missing: str
    starts: list[int]

    def reduce(self, function: Callable[[Rows], Part], merge: Callable[[list[Part]], Part]) -> Part:
        """One pass, as a tree reduction whose order does not depend on the workers."""
        return self.survey(function, merge)[0]

    def survey(
        self, function: Callable[[Rows], Part], merge: Callable[[list[Part]], Part]
    ) -> tuple[Part, list[Tally]]:
        """As :meth:`reduce`, with each partition's tally."""
        work = partial(_leaf, function, merge, self.encoding, self.response, self.missing)
        leaf = dask.delayed(work, name="rows")
        branch = dask.delayed(partial(_branch, merge), name="merge")
        numbered = enumerate(zip(self.parts, self.starts, strict=True))
        level = [leaf(number, start, *part) for number, (part, start) in numbered]
        while len(level) > 1:
            level = [branch(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        return level[0].compute()


def read_partitions(
    X: Any, y: Any, given: Mapping[str, Any], missing: str, response: Response
) -> tuple[Observations, ReducedRows | None]:
    """The observations, and their reduction from the same pass. None if no row is left."""
    if y is None:
        raise TypeError("y is missing. Pass X and y.")
    if isinstance(X, da.Array):
        X = X[:, None] if X.ndim == 1 else X
        if X.ndim != 2 or np.isnan(X.shape[1]):
            raise ValueError(f"X must have 2 dimensions and known columns, not shape {X.shape}.")
        if X.numblocks[1] > 1:  # Dask cannot join every kind of sparse block
            X = X.map_blocks(dense, meta=np.empty((0, 0), X.dtype)).rechunk({1: -1})
    padding = [] if isinstance(X, da.Array) else _padding_columns(X)
    X = X.drop(columns=padding) if padding else X
    empty = read_table(np.empty((0, X.shape[1])) if isinstance(X, da.Array) else X._meta, "X")
    frame, blocks = predictors(empty, given).frame, delayed_blocks(X)
    cut = {name: _cut(X, blocks, name, value) for name, value in given.items()}
    extras = [{name: cut[name][i] for name in cut} for i in range(len(blocks))]
    triples = list(zip(blocks, aligned(X, blocks, "y", y), extras, strict=True))
    encoding, response = _learn(frame, triples, missing, response)
    width = len(encoding.layout.names)
    require_memory(
        (_FAN_IN + 4) * width**2,
        f"Reducing {width:,} columns to a triangle",
        "Dask is for many rows. Pass wide data in memory.",
    )
    parts = Partitions(triples, encoding, response, missing, [0] * len(blocks))
    reduced, tallies = parts.survey(reduce_block, merge)
    sizes = np.array([tally.fitted for tally in tallies])
    observations = Observations(
        encoding=encoding,
        rows=replace(parts, starts=(np.cumsum(sizes) - sizes).tolist()),
        named=empty.named,
        tally=add_tallies(tallies),
        response=response.kind,
        labels=response.labels,
        warnings=padding_warnings(padding),
    )
    return observations, reduced


def _padding_columns(X: Any) -> list[str]:
    """Only a column without a name of its own costs a pass."""
    names = unnamed(getattr(X, "columns", []))
    if not names:
        return []
    blank = X[names].map_partitions(_blank_columns, meta=dict.fromkeys(names, bool))
    return [name for name, is_blank in blank.all().compute().items() if is_blank]


def _blank_columns(frame: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame([frame.columns.isin(padding_columns(frame))], columns=frame.columns)


def _cut(X: Any, blocks: list[Any], name: str, value: Any) -> list[Any]:
    """One argument for each partition. A name or a number is the same in all of them."""
    columns = [
        [piece] * len(blocks)
        if isinstance(piece, str) or is_one_number(name, piece)
        else aligned(X, blocks, name, piece)
        for piece in pieces(name, value, getattr(X, "columns", []))
    ]
    return columns[0] if len(columns) == 1 else [list(row) for row in zip(*columns, strict=True)]


def _learn(
    empty: pd.DataFrame, parts: list[Any], missing: str, response: Response
) -> tuple[TableEncoding, Response]:
    """Categorical columns and labels cost a pass of their own, to find their levels."""
    names = other_columns(empty)
    if not names and not response.must_learn:
        return learn_counts(empty, {}), response
    look = dask.delayed(partial(_levels, missing, response.must_learn), name="levels")
    found = dask.compute(*(look(number, *part) for number, part in enumerate(parts)))
    counts, dtypes = {}, {}
    for name in names:
        if tallies := [levels[name] for levels, _, _ in found if name in levels]:
            counts[name] = pd.concat(tallies).groupby(level=0, sort=False).sum()
        # Dask does not know the categories of a Parquet file, but each partition does.
        if declared := [kinds[name] for _, kinds, _ in found if name in kinds]:
            dtypes[name] = common_dtype(declared)
    if labels := [labels for _, _, labels in found if len(labels)]:
        y, kinds = pd.concat(labels), [each.dtypes.iloc[0] for each in labels]
        if all(map(is_declared, kinds)):
            y = y.astype(object).astype(common_dtype(kinds))
        response = response.learn(y)
    return learn_counts(
        empty.astype(dict.fromkeys(dtypes, object)).astype(dtypes), counts
    ), response


def _levels(
    missing: str, of_y: bool, number: int, X: Any, y: Any, given: dict[str, Any]
) -> tuple[dict[str, pd.Series], dict[str, Any], pd.DataFrame]:
    """The counts of each factor's levels, the declared categories, and y's labels."""
    with _in_partition(number, X):
        frames = usable_frames(X, y, given, missing)[0].frames
        labels = distinct_rows(frames["y"]) if of_y else pd.DataFrame()
    frame = frames["X"]
    counts = {name: frame[name].astype(object).value_counts() for name in other_columns(frame)}
    for name, tally in counts.items():
        if len(tally) > _MOST_LEVELS:
            raise ValueError(
                f"Column {name!r} has over {_MOST_LEVELS:,} different values, such as "
                f"{tally.index[0]!r}. Drop it if it is a label, or convert it if it holds numbers."
            )
    return (
        counts,
        {name: frame[name].dtype for name in counts if is_declared(frame[name].dtype)},
        labels,
    )


def _leaf(
    function: Callable[[Rows], Part],
    merge: Callable[[list[Part]], Part],
    encoding: TableEncoding,
    response: Response,
    missing: str,
    number: int,
    start: int,
    *part: Any,
) -> tuple[Part | None, list[Tally]]:
    X, y, given = part
    if not (X.shape[0] or y.shape[0]):
        return None, [Tally(0, 0, 0, {}, {}, set())]
    with _in_partition(number, X):
        usable = usable_frames(X, y, given, missing)[0]
        matrix = encode_known(encoding, usable.frames["X"], DROP)
        rows, tally = make_rows(matrix, usable, response, in_partition=True)
    if not len(rows):
        return None, [tally]
    # Dask has its own threads, so the blocks run one after another.
    return merge([function(block) for block in replace(rows, start=start).blocks()]), [tally]


def _branch(merge: Callable[[list[Part]], Part], *results: Any) -> tuple[Part | None, list[Any]]:
    parts = [part for part, _ in results if part is not None]
    return merge(parts) if parts else None, [tally for _, tallies in results for tally in tallies]


@contextmanager
def _in_partition(number: int, X: Any) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        where = ", counting its rows from 0" if not hasattr(X, "index") else ""
        raise ValueError(f"In partition {number}{where}: {error}") from None
