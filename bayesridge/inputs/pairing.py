"""Cutting y and the per-row arguments into the partitions of a Dask X, row for row."""

from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.utils import key_split

from bayesridge.inputs.frames import is_dask, read_table

# A merge, sort or shuffle of a DataFrame has tasks with these names. Dask arrays' do not.
_SHUFFLES = ("diskshuffle", "taskshuffle", "simpleshuffle", "p2pshuffle", "hashjoin")


def delayed_blocks(collection: Any) -> list[Any]:
    """Optimized apart, X and y would each read their common source, and split Parquet unalike."""
    blocks = collection.to_delayed(optimize_graph=False)
    return list(blocks.ravel() if isinstance(collection, da.Array) else blocks)


def aligned(X: Any, own: list[Any], name: str, column: Any) -> list[Any]:
    """``column`` in X's partitions, which are ``own``."""
    if isinstance(column, str):
        raise TypeError(f"{name} must be a Dask column, such as frame[{column!r}], not a name.")
    chunks = X.chunks[0] if isinstance(X, da.Array) and not np.isnan(X.shape[0]) else None
    if is_dask(column):
        if isinstance(column, da.Array) and chunks and not np.isnan(column.shape[0]):
            _require_length(X.shape[0], name, column.shape[0])
            column = column.rechunk((chunks, *column.shape[1:]))
        blocks = delayed_blocks(column)
    else:
        blocks = _cut(name, column, chunks)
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


def _cut(name: str, column: Any, chunks: tuple[int, ...] | None) -> list[Any]:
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
    return {key for key in blocks[0].dask if any(word in key_split(key) for word in _SHUFFLES)}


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
