"""Cross-validation folds, each reduced afresh so that centring and scaling are redone."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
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
from bayesridge.linear.rows import Copies, Rows, Selection, Split
from bayesridge.linear.terms import Terms
from bayesridge.linear.working import WorkingProblem, make_problem

# The training problem and the test rows, made on demand so that few exist at once.
Fold = Callable[[], tuple[WorkingProblem, ReducedRows]]

_MOST_POSITIONS = 5e6  # that a splitter may list, over all its folds, for rows with counts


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


def splits(data: Dataset, cv: Any, seed: int) -> list[Split]:
    """The training and test rows of each fold."""
    observations = data.observations
    rows = observations.in_memory("A list of folds")
    if not hasattr(cv, "split"):
        return [pair for pair in assign(observations, cv, seed).splits(rows) if len(pair[1])]
    pairs = _splitter_pairs(observations, rows, cv, seed)
    if (bundles := _bundles(observations, rows, cv)) is not None:
        every = rows.observations()

        def gathered(numbers: Array) -> Copies:
            chosen = bundles[numbers]
            return every.only(np.bincount(chosen.positions, chosen.counts, len(every)).astype(int))

        pairs = [(gathered(train), gathered(test)) for train, test in pairs]
    if len(pairs) < 2 or any(len(train) < 2 or not len(test) for train, test in pairs):
        raise ValueError("cv must give at least 2 folds, each with 2 training rows and a test row.")
    clusters = rows.clusters if observations.groups is None else None
    for train, test in pairs:
        if observations.response == "labels":
            require_both_classes(0 < replace(rows, X=rows.X[:, :0])[train].y.mean() < 1)
        if clusters is not None and np.isin(clusters[test, 0], clusters[train, 0]).any():
            raise ValueError(
                f"{type(cv).__name__} puts rows of one cluster on both sides of a split. With "
                "clusters, pass cv= as a number of folds, or a splitter such as GroupKFold."
            )
    return pairs


def _bundles(observations: Observations, rows: Rows, cv: Any) -> Copies | None:
    """What a splitter divides in place of the rows, as copies of ``rows.observations()``.

    Each is one observation, unless that makes too many to list. Folds that the user drew up are
    for the rows as given, and so are those that a file must list.
    """
    is_drawn_up = hasattr(cv, "test_fold") or not type(cv).__module__.startswith("sklearn.")
    is_listed = isinstance(getattr(cv, "random_state", None), np.random.RandomState)
    if is_drawn_up or is_listed or not rows.is_divisible:
        return None
    counts, groups = rows.observations().counts, _groups(observations, rows, cv)
    parts = counts
    while parts.max() > 1:
        total = int(parts.sum())
        if total * cv.get_n_splits(np.empty((total, 0)), None, groups) <= _MOST_POSITIONS:
            break
        parts = (parts + 1) // 2
    owners = np.arange(len(counts)).repeat(parts)
    turn = np.arange(len(owners)) - (np.cumsum(parts) - parts)[owners]
    return Copies(owners, (counts // parts)[owners] + (turn < (counts % parts)[owners]))


def _groups(observations: Observations, rows: Rows, cv: Any) -> Array | None:
    """What the splitter is to keep together: the groups, or else the clusters if it can."""
    routing = cv.get_metadata_routing() if hasattr(cv, "get_metadata_routing") else None
    takes_groups = routing is None or routing.consumes("split", ["groups"])
    if observations.groups is None:
        return rows.clusters[:, 0] if rows.clusters is not None and takes_groups else None
    if not takes_groups:
        raise ValueError(
            f"{type(cv).__name__} ignores groups. Use GroupKFold, or leave groups out."
        )
    return observations.groups


def _splitter_pairs(observations: Observations, rows: Rows, cv: Any, seed: int) -> list[Split]:
    """Positions among the rows; or among their bundles, if there are any."""
    groups, kept = _groups(observations, rows, cv), observations.kept
    assert kept is not None
    if not hasattr(cv, "test_fold"):
        X, y = rows.X, rows.y if rows.trials is None else strata(rows)  # a share is not a class
        if (bundles := _bundles(observations, rows, cv)) is not None:
            parts, X = rows.observations()[bundles.positions], np.empty((len(bundles), 0))
            y = y[parts] if parts.outcomes is None else parts.outcomes
            groups = None if groups is None else groups[parts]
        return [(train, test) for train, test in _seeded(cv, seed).split(X, y, groups)]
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
    rows = data.observations.in_memory("A list of folds")
    pairs = _splitter_pairs(data.observations, rows, cv, seed)
    tested = np.concatenate([test for _, test in pairs])
    return len(tested) / len(np.unique(tested))


def _seeded(cv: Any, seed: int) -> Any:
    """A copy of a shuffling splitter that has no seed gets ours."""
    cv = deepcopy(cv)
    if getattr(cv, "random_state", 0) is None:
        cv.random_state = int(stream(seed, "folds").integers(2**31))
    return cv


def _reduce_in_memory(assignment: Assignment, rows: Rows) -> dict[int, ReducedRows]:
    """Fold by fold, which leaves far fewer triangles to merge than block by block."""
    tests = {k: test for k, (_, test) in enumerate(assignment.splits(rows)) if len(test)}
    size = len(rows.blocks()[0])

    def reduce_fold(members: Selection) -> ReducedRows:
        return merge(
            run(lambda part: reduce_block(rows[members[part]]), slices(len(members), size))
        )

    reduced = run(reduce_fold, list(tests.values()), "Reducing the folds")
    return dict(zip(tests, reduced, strict=True))


def _reduce_folds(assignment: Assignment, rows: Rows) -> dict[int, ReducedRows]:
    pairs = enumerate(assignment.splits(rows))
    return {k: reduce_block(rows[test]) for k, (_, test) in pairs if len(test)}


def _merge_folds(parts: list[dict[int, ReducedRows]]) -> dict[int, ReducedRows]:
    folds = sorted({k for part in parts for k in part})
    return {k: merge([part[k] for part in parts if k in part]) for k in folds}


def _by_part(
    parts: dict[int, ReducedRows], terms: Terms, fold: int
) -> tuple[WorkingProblem, ReducedRows]:
    return make_problem(merge([part for k, part in parts.items() if k != fold]), terms), parts[fold]


def _by_index(
    rows: Rows, terms: Terms, train: Selection, test: Selection
) -> tuple[WorkingProblem, ReducedRows]:
    return make_problem(reduce_rows(rows[train]), terms), reduce_rows(rows[test])
