"""Cross-validation folds, each reduced afresh so that centring and scaling are redone."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from bayesridge.ground.arguments import whole
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.parallel import run
from bayesridge.ground.seeds import stream
from bayesridge.inputs.assignment import Assignment, assign, require_both_classes, strata
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.observations import Observations
from bayesridge.linear.reduced import ReducedRows, merge, reduce_block, reduce_rows
from bayesridge.linear.rows import Rows
from bayesridge.linear.terms import Terms
from bayesridge.linear.working import WorkingProblem, make_problem

# The training problem and the test rows, made on demand so that few exist at once.
Fold = Callable[[], tuple[WorkingProblem, ReducedRows]]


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
    assignment = assign(data.observations, cv, seed)
    if isinstance(source := data.observations.rows, Rows):
        parts = _reduce_in_memory(assignment, source)
    else:
        parts = source.reduce(partial(_reduce_folds, assignment), _merge_folds)
    return [partial(_by_part, parts, data.terms, fold) for fold in range(assignment.count)]


def splits(data: Dataset, cv: Any, seed: int) -> list[tuple[Array, Array]]:
    """The training and test positions of each fold."""
    observations = data.observations
    rows = observations.in_memory("A list of folds")
    if not hasattr(cv, "split"):
        folds = assign(observations, cv, seed).of(rows)
        return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]
    pairs = _splitter_pairs(observations, rows, cv, seed)
    if len(pairs) < 2 or any(len(train) < 2 or not len(test) for train, test in pairs):
        raise ValueError("cv must give at least 2 folds, each with 2 training rows and a test row.")
    clusters = rows.clusters if observations.groups is None else None
    for train, test in pairs:
        if observations.response == "labels":
            require_both_classes(0 < rows.y[train].mean() < 1)
        if clusters is not None and np.isin(clusters[test, 0], clusters[train, 0]).any():
            raise ValueError(
                f"{type(cv).__name__} puts rows of one cluster on both sides of a split. With "
                "clusters, pass cv= as a number of folds, or a splitter such as GroupKFold."
            )
    return pairs


def _splitter_pairs(
    observations: Observations, rows: Rows, cv: Any, seed: int
) -> list[tuple[Array, Array]]:
    groups, kept = observations.groups, observations.kept
    assert kept is not None
    routing = cv.get_metadata_routing() if hasattr(cv, "get_metadata_routing") else None
    takes_groups = routing is None or routing.consumes("split", ["groups"])
    if groups is not None and not takes_groups:
        raise ValueError(
            f"{type(cv).__name__} ignores groups. Use GroupKFold, or leave groups out."
        )
    if groups is None and rows.clusters is not None and takes_groups:
        groups = rows.clusters[:, 0]
    if not hasattr(cv, "test_fold"):
        y = rows.y if rows.trials is None else strata(rows)  # a proportion is not a class
        return [(train, test) for train, test in _seeded(cv, seed).split(rows.X, y, groups)]
    if len(cv.test_fold) != len(kept):
        raise ValueError(
            f"The PredefinedSplit has {len(cv.test_fold):,} entries for {len(kept):,} rows. "
            "Give one for each row, with -1 for a row that is never tested."
        )
    position = np.cumsum(kept) - 1  # its positions count the rows that were left out
    return [
        (position[train[kept[train]]], position[test[kept[test]]]) for train, test in cv.split()
    ]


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


def _reduce_in_memory(assignment: Assignment, rows: Rows) -> dict[int, ReducedRows]:
    """Fold by fold, which leaves far fewer triangles to merge than block by block."""
    folds, size = assignment.of(rows), len(rows.blocks()[0])

    def reduce_fold(k: int) -> ReducedRows:
        members = np.flatnonzero(folds == k)
        return merge(
            run(lambda part: reduce_block(rows[members[part]]), slices(len(members), size))
        )

    numbers = np.unique(folds).tolist()
    return dict(zip(numbers, run(reduce_fold, numbers, "Reducing the folds"), strict=True))


def _reduce_folds(assignment: Assignment, rows: Rows) -> dict[int, ReducedRows]:
    folds = assignment.of(rows)
    return {int(k): reduce_block(rows[folds == k]) for k in np.unique(folds)}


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
