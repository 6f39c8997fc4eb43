"""Rows that stay in Dask partitions. Only small reductions ever reach the client."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd

from bayesridge.ground.limits import require_memory
from bayesridge.inputs.cases import padding_columns, padding_warnings, unnamed
from bayesridge.inputs.columns import is_declared, other_columns, require_complete
from bayesridge.inputs.encoding import Encoding, encode_known, learn_table, level_counts
from bayesridge.inputs.extras import is_one_number, pieces
from bayesridge.inputs.frames import dense, is_dask, read_table
from bayesridge.inputs.levels import label_hashes
from bayesridge.inputs.observations import Observations, Tally, add_tallies
from bayesridge.inputs.reading import make_rows, predictors, read_cases
from bayesridge.inputs.responses import Response
from bayesridge.linear.reduced import ReducedRows, merge, reduce_block
from bayesridge.linear.rows import Part, Rows

_FAN_IN = 8
_MOST_LEVELS = 10_000
# A merge, sort or shuffle of a DataFrame has tasks with these names. Dask arrays' do not.
_SHUFFLES = ("diskshuffle", "taskshuffle", "simpleshuffle", "p2pshuffle", "hashjoin")


@dataclass(frozen=True)
class Partitions:
    """Delayed X, y and per-row arguments for each partition, and how to read them."""

    parts: list[tuple[Any, Any, dict[str, Any]]]
    encoding: Encoding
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
    if isinstance(X, da.Array):
        X = X[:, None] if X.ndim == 1 else X
        if X.ndim != 2 or np.isnan(X.shape[1]):
            raise ValueError(f"X must have 2 dimensions and known columns, not shape {X.shape}.")
        if X.numblocks[1] > 1:  # Dask cannot join every kind of sparse block
            X = X.map_blocks(dense, meta=np.empty((0, 0), X.dtype)).rechunk({1: -1})
        padding, empty = [], read_table(np.empty((0, X.shape[1])), "X")
    else:
        from dask.dataframe.utils import make_meta

        if padding := _padding_columns(X):
            X = X.drop(columns=padding)
        empty = read_table(make_meta(X), "X")
    frame, blocks = predictors(empty, given, {}).frame, _delayed_blocks(X)
    cut = {name: _cut(X, blocks, name, value) for name, value in given.items()}
    extras = [{name: cut[name][i] for name in cut} for i in range(len(blocks))]
    triples = list(zip(blocks, _aligned(X, blocks, "y", y), extras, strict=True))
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
        else _aligned(X, blocks, name, piece)
        for piece in pieces(name, value, getattr(X, "columns", []))
    ]
    return columns[0] if len(columns) == 1 else [list(row) for row in zip(*columns, strict=True)]


def _learn(
    empty: pd.DataFrame, parts: list[Any], missing: str, response: Response
) -> tuple[Encoding, Response]:
    """Categorical columns and labels cost a pass of their own, to find their levels."""
    found = []
    if other_columns(empty) or response.must_learn:
        look = dask.delayed(partial(_levels, missing, response.must_learn), name="levels")
        found = dask.compute(*(look(number, *part) for number, part in enumerate(parts)))
    counts = {}
    for name in other_columns(empty):
        if tallies := [of_X[name] for of_X, _ in found if name in of_X]:
            counts[name] = _added(tallies)
    if labels := [of_y["y"] for _, of_y in found if len(of_y.get("y", ()))]:
        response = response.learn(_added(labels).index.to_frame(name="y"))
    return learn_table(empty.columns.tolist(), counts), response


def _added(counts: list[pd.Series]) -> pd.Series:
    """Dask does not know the categories of a Parquet file, but each partition does."""
    dtypes = [each.index.dtype for each in counts]
    total = pd.concat(counts).groupby(level=0, sort=False, observed=True).sum()
    if all(map(is_declared, dtypes)):
        return total.set_axis(total.index.astype(object).astype(_common_dtype(dtypes)))
    return total


def _common_dtype(dtypes: list[pd.CategoricalDtype]) -> pd.CategoricalDtype:
    """The categories of all partitions, in an order that agrees with each partition's."""
    orders = [dtype.categories for dtype in dtypes]
    ordered = all(dtype.ordered for dtype in dtypes)
    if not all(order.is_monotonic_increasing for order in orders):
        sorter: TopologicalSorter[Any] = TopologicalSorter()
        for order in orders:
            for position, level in enumerate(levels := order.tolist()):
                sorter.add(level, *levels[max(position - 1, 0) : position])
        with suppress(CycleError):  # the partitions disagree, so no order was declared
            return pd.CategoricalDtype(list(sorter.static_order()), ordered)
    return pd.CategoricalDtype(pd.Categorical([v for o in orders for v in o]).categories, ordered)


def _levels(
    missing: str, has_labels: bool, number: int, X: Any, y: Any, given: dict[str, Any]
) -> tuple[dict[str, pd.Series], dict[str, pd.Series]]:
    """The counts of each factor's levels, and enough of y's labels to learn or refuse them."""
    with _in_partition(number, X):
        frames = read_cases(read_table(X, "X"), y, given, missing, {}).frames
        require_complete(frames["y"], "y")
    counts = level_counts(frames["X"], other_columns(frames["X"]))
    for name, tally in counts.items():
        if len(tally) > _MOST_LEVELS:
            raise ValueError(
                f"Column {name!r} has over {_MOST_LEVELS:,} different values, such as "
                f"{tally.index[0]!r}. Drop it if it is a label, or convert it if it holds numbers."
            )
    return counts, level_counts(frames["y"].drop_duplicates().head(6), ["y"] * has_labels)


def _leaf(
    function: Callable[[Rows], Part],
    merge: Callable[[list[Part]], Part],
    encoding: Encoding,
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
        cases = read_cases(read_table(X, "X"), y, given, missing, {})
        matrix = encode_known(encoding, cases.frames["X"])
        rows, tally = make_rows(matrix, cases, response, label_hashes)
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


def _delayed_blocks(collection: Any) -> list[Any]:
    """Optimized apart, X and y would each read their common source, and split Parquet unalike."""
    blocks = collection.to_delayed(optimize_graph=False)
    return list(blocks.ravel() if isinstance(collection, da.Array) else blocks)


def _aligned(X: Any, own: list[Any], name: str, column: Any) -> list[Any]:
    """``column`` in X's partitions, which are ``own``."""
    if isinstance(column, str):
        raise TypeError(f"{name} must be a Dask column, such as frame[{column!r}], not a name.")
    chunks = X.chunks[0] if isinstance(X, da.Array) and not np.isnan(X.shape[0]) else None
    if is_dask(column):
        if isinstance(column, da.Array) and chunks and not np.isnan(column.shape[0]):
            _require_length(X.shape[0], name, column.shape[0])
            column = column.rechunk((chunks, *column.shape[1:]))
        blocks = _delayed_blocks(column)
    else:
        blocks = _cut_in_memory(name, column, chunks)
    if len(blocks) != len(own):
        raise ValueError(
            f"X has {len(own):,} partitions but {name} has {len(blocks):,}. Take both from one "
            "DataFrame, or repartition them alike."
        )
    if _shuffle_tasks(own) == _shuffle_tasks(blocks):
        return blocks
    if not (_is_sorted_by_index(X) and _is_sorted_by_index(column)):
        raise ValueError(_unpaired_message(name))
    return [dask.delayed(_without_ties)(block, name) for block in blocks]


def _cut_in_memory(name: str, column: Any, chunks: tuple[int, ...] | None) -> list[Any]:
    """A column in memory, cut as a frame so that a Categorical keeps its order."""
    if np.isscalar(column):
        raise TypeError(f"{name} must hold one value per row, not {column!r}.")
    if chunks is None:
        raise TypeError(f"{name} must be a Dask collection with the same partitions as X.")
    frame = read_table(column, name).frame
    _require_length(sum(chunks), name, len(frame))
    parts = (frame.iloc[start:stop] for start, stop in pairwise(np.cumsum([0, *chunks])))
    return [dask.delayed(part.reset_index(drop=True).copy(), traverse=False) for part in parts]


def _require_length(rows: int, name: str, length: int) -> None:
    if length != rows:
        raise ValueError(
            f"X has {rows:,} rows but {name} has {length:,}. They must have the same length, "
            "with one row per observation."
        )


def _shuffle_tasks(blocks: list[Any]) -> set[Any]:
    """The tasks behind these delayed blocks that reorder rows. All blocks share one graph."""
    return {
        key for key in blocks[0].__dask_graph__() if any(word in str(key) for word in _SHUFFLES)
    }


def _is_sorted_by_index(collection: Any) -> bool:
    """Such a DataFrame's rows are identified by their index, however they came to be sorted."""
    return getattr(collection, "known_divisions", False) and collection.index.name is not None


def _without_ties(block: Any, name: str) -> Any:
    """Two sorts put rows in one order, except where the index repeats."""
    if not block.index.is_unique:
        raise ValueError(_unpaired_message(name))
    return block


def _unpaired_message(name: str) -> str:
    return (
        f"X and {name} do not come from one and the same merge, sort or shuffle, so their rows may "
        "be in different orders. Each to_dask_array() repeats the shuffle. Pass columns of one "
        "Dask DataFrame, or call to_dask_array() once and slice the array. Persisting the two "
        "arrays only hides the cause."
    )
