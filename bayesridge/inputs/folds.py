"""Cross-validation folds, each reduced afresh so that centring and scaling are redone."""

import heapq
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from bayesridge.ground.arguments import whole
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.parallel import run
from bayesridge.ground.seeds import stream
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.observations import Observations
from bayesridge.inputs.responses import STACKED
from bayesridge.linear.reduced import ReducedRows, merge, reduce_block, reduce_rows
from bayesridge.linear.rows import Copies, Rows, Selection, Split
from bayesridge.linear.terms import Terms
from bayesridge.linear.working import WorkingProblem, make_problem

# The training problem and the test rows, made on demand so that few exist at once.
Fold = Callable[[], tuple[WorkingProblem, ReducedRows]]

DEFAULT_FOLDS = 10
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
    observations = data.unstacked.observations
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
            _require_both_classes(0 < replace(rows, X=rows.X[:, :0])[train].y.mean() < 1)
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


def takes_groups(cv: Any) -> bool:
    """Whether these folds can keep rows together."""
    routing = cv.get_metadata_routing() if hasattr(cv, "get_metadata_routing") else None
    return routing is None or bool(routing.consumes("split", ["groups"]))


def _groups(observations: Observations, rows: Rows, cv: Any) -> Array | None:
    """What the splitter is to keep together: the groups, or else the clusters if it can."""
    if observations.groups is None:
        return rows.clusters[:, 0] if rows.clusters is not None and takes_groups(cv) else None
    if not takes_groups(cv):
        raise ValueError(
            f"{type(cv).__name__} ignores groups. Use GroupKFold, or leave groups out."
        )
    return observations.groups


def _splitter_pairs(observations: Observations, rows: Rows, cv: Any, seed: int) -> list[Split]:
    """Positions among the rows; or among their bundles, if there are any."""
    groups, kept = _groups(observations, rows, cv), observations.kept
    assert kept is not None
    if not hasattr(cv, "test_fold"):
        X, y = rows.X, rows.y if rows.trials is None else _strata(rows)  # a share is not a class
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
    observations = data.unstacked.observations
    rows = observations.in_memory("A list of folds")
    pairs = _splitter_pairs(observations, rows, cv, seed)
    tested = np.concatenate([test for _, test in pairs])
    return len(tested) / len(np.unique(tested))


def _seeded(cv: Any, seed: int) -> Any:
    """A copy of a shuffling splitter that has no seed gets ours."""
    cv = deepcopy(cv)
    if getattr(cv, "random_state", 0) is None:
        cv.random_state = int(stream(seed, "folds").integers(2**31))
    return cv


@dataclass(frozen=True)
class RowFolds:
    """Rows are dealt to the folds in order, or stratum after stratum.

    The copies of a row with a count go where they would if they stood one after another.
    """

    count: int
    seed: int
    firsts: dict[int, Array] | None = None  # by a block's start: its first number in each stratum
    strata: Callable[[Rows], Array] | None = None

    def of(self, rows: Rows) -> Array:
        """The fold of each row, in a block that ``reduce`` hands out or in all the rows."""
        return _deal(self._numbers(rows), self.count, self.seed)

    def splits(self, rows: Rows) -> Iterator[Split]:
        """Each fold's training and test rows among these. Either may be empty."""
        if not rows.is_divisible:
            yield from _whole_rows(self, rows)
            return
        every, first = rows.observations(), self._numbers(rows.alike())
        for fold in range(self.count):
            tested = self._dealt(fold, first + every.counts) - self._dealt(fold, first)
            yield every.only(every.counts - tested), every.only(tested)

    def _numbers(self, rows: Rows) -> Array:
        """Of each row, or of its first copy, in the order of dealing."""
        if self.firsts is None or self.strata is None:
            return rows.start + np.arange(len(rows))
        numbers, stratum = np.empty(len(rows), np.int64), self.strata(rows)
        for k, first in enumerate(self.firsts[rows.start]):
            copies = rows.copies[stratum == k]
            numbers[stratum == k] = first + np.cumsum(copies) - copies
        return numbers

    def _dealt(self, fold: int, ends: Array) -> Array:
        """How many of the numbers below each end go to the fold."""
        runs, rest = np.divmod(ends, self.count)
        turn = (fold - _deal(ends - rest, self.count, self.seed)) % self.count
        return runs + (turn < rest)


@dataclass(frozen=True)
class GroupFolds:
    """Each group or cluster has a fold. Of two columns of clusters, the first counts."""

    count: int
    units: Array  # their codes or hashes, sorted
    folds: Array
    groups: Array | None  # each row's code, where the user gave groups

    def of(self, rows: Rows) -> Array:
        return self.folds[np.searchsorted(self.units, _units(self.groups, rows))]

    def splits(self, rows: Rows) -> Iterator[Split]:
        return _whole_rows(self, rows)


# Which fold each row is tested in. A block of rows can tell without knowing the other blocks.
Assignment = RowFolds | GroupFolds


def _whole_rows(assignment: Assignment, rows: Rows) -> Iterator[Split]:
    folds = assignment.of(rows)
    for fold in range(assignment.count):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


def assign(observations: Observations, cv: int | None, seed: int) -> Assignment:
    """Random folds that keep groups, or else clusters, whole, and that are stratified by label."""
    stratified, groups = observations.response == "labels", observations.groups
    if groups is not None or observations.clustered:
        units, totals = observations.rows.reduce(partial(_unit_totals, groups), _merge_totals)
        count = _count(cv, len(units), "clusters" if groups is None else "groups")
        if not stratified:
            return GroupFolds(count, units, _deal(np.arange(len(units)), count, seed), groups)
        folds = _balanced(totals, count, seed)
        for column in totals.T:
            _require_both_classes(len(np.unique(folds[column > 0])) > 1)
        return GroupFolds(count, units, folds, groups)
    has_classes = observations.response in STACKED
    if not (stratified or has_classes) and observations.weight_kind != "frequency":
        return RowFolds(_count(cv, observations.tally.fitted, "rows"), seed)
    strata = _strata if stratified else partial(_classes, has_classes)
    sizes_of = partial(_stratum_sizes, strata, max(len(observations.classes), 3))
    by_block = observations.rows.reduce(sizes_of, np.vstack)
    starts, sizes = by_block[:, 0], by_block[:, 1:]
    none, some, only, *_ = total = sizes.sum(axis=0)
    count = _count(cv, total.sum(), "rows")
    _require_both_classes(not stratified or min(none, only) + some > 1)
    firsts = (np.cumsum(total) - total) + (np.cumsum(sizes, axis=0) - sizes)
    return RowFolds(count, seed, dict(zip(starts.tolist(), firsts, strict=True)), strata)


def _strata(rows: Rows) -> Array:
    """0 for a row with no successes, 1 for one with some, and 2 for one with only successes."""
    return (rows.y > 0).astype(int) + (rows.y == 1)


def _classes(has_classes: bool, rows: Rows) -> Array:
    """Each row's class or event; or else one stratum for all."""
    return (rows.y * has_classes).astype(int)


def _require_both_classes(present: bool) -> None:
    if not present:
        raise ValueError(
            "Cross-validation would train on one class, because a single fold holds all rows of "
            "the other. It needs each class in two folds or more. Pass lam or tau instead."
        )


def _count(cv: int | None, available: int, what: str) -> int:
    if available < (cv or 2):
        raise ValueError(
            f"cv needs {cv or 2} folds, but there are {available} {what}. Use fewer folds."
        )
    return int(cv or min(DEFAULT_FOLDS, available))


def _deal(numbers: Array, count: int, seed: int) -> Array:
    """Each run of ``count`` numbers is dealt to the folds, starting at a pseudo-random one."""
    mixed = (numbers // count).astype(np.uint64) + stream(seed, "folds").integers(2**63, dtype="u8")
    for odd in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed *= np.uint64(odd)
        mixed ^= mixed >> np.uint64(31)
    return (numbers + (mixed % np.uint64(count)).astype(int)) % count


def _stratum_sizes(strata: Callable[[Rows], Array], count: int, block: Rows) -> Array:
    rows = block.alike()
    sizes = np.bincount(strata(rows), rows.copies, minlength=count)
    return np.r_[rows.start, sizes.astype(np.int64)][None]


def _units(groups: Array | None, rows: Rows) -> Array:
    if groups is not None:
        return groups[rows.start : rows.start + len(rows)]
    assert rows.clusters is not None
    return rows.clusters[:, 0]


def _unit_totals(groups: Array | None, rows: Rows) -> tuple[Array, Array]:
    """The units in these rows and, for labels, the failures and successes of each."""
    outcomes = np.column_stack([1 - rows.y, rows.y])
    if rows.trials is not None:
        outcomes = np.rint(outcomes * rows.trials[:, None])
    return _merge_totals([(_units(groups, rows), outcomes * rows.copies[:, None])])


def _merge_totals(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    units, which = np.unique(np.concatenate([units for units, _ in parts]), return_inverse=True)
    totals = np.vstack([totals for _, totals in parts])
    return units, np.column_stack([np.bincount(which, column) for column in totals.T])


def _balanced(totals: Array, count: int, seed: int) -> Array:
    """Units with the rarer class go, largest first, to the fold that has least of it so far.

    The other units then even out the commoner class in the same way.
    """
    rare, common = totals.T[np.argsort(totals.sum(axis=0), kind="stable")]
    shuffled = stream(seed, "folds").permutation(len(totals))
    folds = np.empty(len(totals), dtype=int)
    loads = [(0.0, 0.0, fold) for fold in range(count)]
    for evened, other, members in ((rare, common, rare > 0), (common, rare, rare == 0)):
        waiting = shuffled[members[shuffled]]
        for unit in waiting[np.argsort(-evened[waiting], kind="stable")]:
            load, other_load, folds[unit] = loads[0]
            heapq.heapreplace(loads, (load + evened[unit], other_load + other[unit], folds[unit]))
        loads = sorted((other_load, load, fold) for load, other_load, fold in loads)
    return folds


def _reduce_in_memory(assignment: Assignment, rows: Rows) -> dict[int, ReducedRows]:
    """Fold by fold, which is 2 to 3 times as quick as block by block: it merges fewer triangles."""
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
