"""Cross-validation folds, each reduced afresh so that centring and scaling are redone."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from bayesridge.ground.arguments import whole
from bayesridge.ground.arrays import Array
from bayesridge.ground.seeds import stream
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.reduced import ReducedRows, merge, reduce_block, reduce_rows
from bayesridge.linear.rows import Rows
from bayesridge.linear.terms import Terms
from bayesridge.linear.working import WorkingProblem, make_problem

# The training problem and the test rows, made on demand so that few exist at once.
Fold = Callable[[], tuple[WorkingProblem, ReducedRows]]

DEFAULT_FOLDS = 10


def read_cv(cv: Any) -> Any:
    """None, a number of folds, or our own copy of a splitter."""
    if cv is None:
        return None
    if isinstance(cv, Integral):
        return whole("cv", cv, 2)
    if isinstance(cv, str | type) or not hasattr(cv, "split"):
        raise TypeError(
            f"cv must be a number of folds or a scikit-learn splitter such as KFold(5), not a "
            f"{type(cv).__name__}. For folds of your own, use PredefinedSplit."
        )
    return deepcopy(cv)


def make_folds(data: Dataset, cv: Any, seed: int) -> list[Fold]:
    """Random folds take one pass over the rows in all; a splitter's take one each."""
    if hasattr(cv, "split") or data.observations.groups is not None:
        rows = data.observations.in_memory("A scikit-learn splitter as cv")
        return [partial(_by_index, rows, data.terms, *pair) for pair in splits(data, cv, seed)]
    count = _count(cv, data.design.n, "rows")
    parts = data.observations.rows.reduce(partial(_reduce_folds, count, seed), _merge_folds)
    return [partial(_by_part, parts, data.terms, fold) for fold in range(count)]


def splits(data: Dataset, cv: Any, seed: int) -> list[tuple[Array, Array]]:
    """The training and test positions of each fold."""
    rows, groups, kept = (
        data.observations.in_memory("A list of folds"),
        data.observations.groups,
        data.observations.kept,
    )
    assert kept is not None
    if not hasattr(cv, "split"):
        if groups is None:
            labels = _labels(np.arange(len(rows)), _count(cv, len(rows), "rows"), seed)
        else:
            labels = _labels(groups, _count(cv, groups.max() + 1, "groups"), seed)
        return [
            (np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in np.unique(labels)
        ]
    routing = cv.get_metadata_routing() if hasattr(cv, "get_metadata_routing") else None
    if groups is not None and routing is not None and not routing.consumes("split", ["groups"]):
        raise ValueError(
            f"{type(cv).__name__} ignores groups. Use GroupKFold, or leave groups out."
        )
    if hasattr(cv, "test_fold"):  # a PredefinedSplit's positions count the rows that were left out
        if len(cv.test_fold) != len(kept):
            raise ValueError(
                f"The PredefinedSplit has {len(cv.test_fold):,} entries for {len(kept):,} rows. "
                "Give one for each row, with -1 for a row that is never tested."
            )
        position = np.cumsum(kept) - 1
        pairs = [tuple(position[side[kept[side]]] for side in pair) for pair in cv.split()]
    else:
        pairs = list(_seeded(cv, seed).split(rows.X, rows.y, groups))
    if len(pairs) < 2 or any(len(train) < 2 or not len(test) for train, test in pairs):
        raise ValueError("cv must give at least 2 folds, each with 2 training rows and a test row.")
    return [(train, test) for train, test in pairs]


def passes(data: Dataset, cv: Any, seed: int) -> float:
    """How many times the folds test each tested row, on average: r for r repeats of K folds."""
    if not hasattr(cv, "split"):
        return 1.0
    tested = np.concatenate([test for _, test in splits(data, cv, seed)])
    return len(tested) / len(np.unique(tested))


def _seeded(cv: Any, seed: int) -> Any:
    """A copy of a shuffling splitter that has no seed gets ours."""
    cv = deepcopy(cv)
    if getattr(cv, "random_state", 0) is None:
        cv.random_state = int(stream(seed, "folds").integers(2**31))
    return cv


def _count(cv: int | None, available: int, what: str) -> int:
    if available < (cv or 2):
        raise ValueError(
            f"cv needs {cv or 2} folds, but there are {available} {what}. Use fewer folds."
        )
    return int(cv or min(DEFAULT_FOLDS, available))


def _labels(numbers: Array, count: int, seed: int) -> Array:
    """Each run of ``count`` rows is dealt to the folds, starting at a pseudo-random one.

    A row's fold depends on its number alone, so partitions need not know of each other.
    """
    mixed = (numbers // count).astype(np.uint64) + stream(seed, "folds").integers(2**63, dtype="u8")
    for odd in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed *= np.uint64(odd)
        mixed ^= mixed >> np.uint64(31)
    return (numbers + (mixed % np.uint64(count)).astype(int)) % count


def _reduce_folds(count: int, seed: int, rows: Rows) -> dict[int, ReducedRows]:
    labels = _labels(rows.start + np.arange(len(rows)), count, seed)
    return {int(k): reduce_block(rows[labels == k]) for k in np.unique(labels)}


def _merge_folds(parts: list[dict[int, ReducedRows]]) -> dict[int, ReducedRows]:
    folds = sorted({k for part in parts for k in part})
    return {k: merge([part[k] for part in parts if k in part]) for k in folds}


def _by_part(
    parts: dict[int, ReducedRows], terms: Terms, fold: int
) -> tuple[WorkingProblem, ReducedRows]:
    return make_problem(merge([part for k, part in parts.items() if k != fold]), terms), parts[fold]


def _by_index(
    rows: Rows, terms: Terms, train: Array, test: Array
) -> tuple[WorkingProblem, ReducedRows]:
    return make_problem(reduce_rows(rows[train]), terms), reduce_rows(rows[test])
