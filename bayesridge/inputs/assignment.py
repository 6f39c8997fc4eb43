"""Which fold each row is tested in. A block of rows can tell without knowing the other blocks."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.seeds import stream
from bayesridge.inputs.observations import Observations
from bayesridge.linear.rows import Rows, Split

DEFAULT_FOLDS = 10


class Assignment(Protocol):
    @property
    def count(self) -> int: ...

    def of(self, rows: Rows) -> Array:
        """The fold of each row, for a block that ``reduce`` hands out or for all rows in memory."""

    def splits(self, rows: Rows) -> Iterator[Split]:
        """Each fold's training and test rows among these. Either may be empty."""


@dataclass(frozen=True)
class Dealt:
    """Rows are dealt to the folds in order, or stratum after stratum.

    The copies of a row with a count go where they would if they stood one after another.
    """

    count: int
    seed: int
    firsts: dict[int, Array] | None = None  # by a block's start: its first number in each stratum
    stratified: bool = False

    def of(self, rows: Rows) -> Array:
        return _deal(self._numbers(rows), self.count, self.seed)

    def splits(self, rows: Rows) -> Iterator[Split]:
        if not rows.is_divisible:
            yield from _whole_rows(self, rows)
            return
        every, first = rows.observations(), self._numbers(rows.alike())
        for fold in range(self.count):
            tested = self._dealt(fold, first + every.counts) - self._dealt(fold, first)
            yield every.only(every.counts - tested), every.only(tested)

    def _numbers(self, rows: Rows) -> Array:
        """Of each row, or of its first copy, in the order of dealing."""
        if self.firsts is None:
            return rows.start + np.arange(len(rows))
        numbers, stratum = np.empty(len(rows), np.int64), strata(rows) * self.stratified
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
class Whole:
    """Each group or cluster has a fold. Of two columns of clusters, the first counts."""

    count: int
    units: Array  # their codes or hashes, sorted
    folds: Array
    groups: Array | None  # each row's code, where the user gave groups

    def of(self, rows: Rows) -> Array:
        return self.folds[np.searchsorted(self.units, _units(self.groups, rows))]

    def splits(self, rows: Rows) -> Iterator[Split]:
        return _whole_rows(self, rows)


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
            return Whole(count, units, _deal(np.arange(len(units)), count, seed), groups)
        folds = _balanced(totals, count, seed)
        for column in totals.T:
            require_both_classes(len(np.unique(folds[column > 0])) > 1)
        return Whole(count, units, folds, groups)
    if not stratified and observations.weight_kind != "frequency":
        return Dealt(_count(cv, observations.tally.fitted, "rows"), seed)
    by_block = observations.rows.reduce(partial(_stratum_sizes, stratified), np.vstack)
    starts, sizes = by_block[:, 0], by_block[:, 1:]
    none, some, only = total = sizes.sum(axis=0)
    count = _count(cv, total.sum(), "rows")
    require_both_classes(not stratified or min(none, only) + some > 1)
    firsts = (np.cumsum(total) - total) + (np.cumsum(sizes, axis=0) - sizes)
    return Dealt(count, seed, dict(zip(starts.tolist(), firsts, strict=True)), stratified)


def strata(rows: Rows) -> Array:
    """0 for a row with no successes, 1 for one with some, and 2 for one with only successes."""
    return (rows.y > 0).astype(int) + (rows.y == 1)


def require_both_classes(present: bool) -> None:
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


def _stratum_sizes(stratified: bool, block: Rows) -> Array:
    rows = block.alike()
    sizes = np.bincount(strata(rows) * stratified, rows.copies, minlength=3)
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
