"""Refusing Dask collections whose rows a shuffle may have put in different orders."""

from typing import Any

from dask.utils import key_split

# A merge, sort or shuffle of a DataFrame has tasks with these names. Dask arrays' do not.
_SHUFFLES = ("diskshuffle", "taskshuffle", "simpleshuffle", "p2pshuffle", "hashjoin")


def shuffle_tasks(blocks: list[Any]) -> set[Any]:
    """The tasks behind these delayed blocks that reorder rows. All blocks share one graph."""
    return {key for key in blocks[0].dask if any(word in key_split(key) for word in _SHUFFLES)}


def is_sorted_by_index(collection: Any) -> bool:
    """Such a DataFrame's rows are identified by their index, however they came to be sorted."""
    return getattr(collection, "known_divisions", False) and collection.index.name is not None


def unpaired_message(name: str) -> str:
    return (
        f"X and {name} do not come from one and the same merge, sort or shuffle, so their rows may "
        "be in different orders. Each to_dask_array() repeats the shuffle. Pass columns of one "
        "Dask DataFrame, or call to_dask_array() once and slice the array."
    )
