"""The validated rows, and passes over them in blocks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from bayesridge.ground.arrays import Array, even_slices, slices
from bayesridge.ground.blocks import row_blocks
from bayesridge.ground.parallel import run

Part = TypeVar("Part")

_BLOCK_ROWS = 16_384
_CACHED_NUMBERS = 100_000
_PER_ROW = ("X", "y", "weights", "clusters", "offset", "trials", "counts", "times")


@dataclass(frozen=True)
class Copies:
    """So many copies of each of some rows. As an index of any other array, it is their positions.

    With ``outcomes``, the copies are single trials that had these outcomes.
    """

    positions: Array
    counts: Array
    outcomes: Array | None = None

    def __len__(self) -> int:
        return len(self.positions)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.positions, dtype)

    def __getitem__(self, which: slice | Array) -> "Copies":
        outcomes = None if self.outcomes is None else self.outcomes[which]
        return Copies(self.positions[which], self.counts[which], outcomes)

    def only(self, counts: Array) -> "Copies":
        """With these counts, and without the rows that have none."""
        return replace(self, counts=counts)[counts > 0]


Selection = Any  # an array of positions, or ``Copies``
Split = tuple[Selection, Selection]  # a fold's training rows and its test rows


@dataclass(frozen=True)
class Rows:
    """Finite float64 values with positive weights. ``start`` numbers the first row.

    For a binomial response, ``y`` is the proportion of successes and ``weights`` are the user's
    times the trials. For a Gaussian one, ``y`` has had the offset subtracted.

    A row with a count stands for that many identical rows, and its weight is the sum of theirs. So
    weighted sums need no counts; sample sizes, leverages and sums of squared scores do.
    """

    X: Array
    y: Array
    weights: Array | None = None
    start: int = 0
    clusters: Array | None = None  # int64, (n, 1 or 2): codes from 0 in memory, hashes on Dask
    offset: Array | None = None  # on the link's scale
    trials: Array | None = None
    counts: Array | None = None  # int64: frequency weights
    sampled: bool = False  # whether the weights are sampling weights
    by_trial: bool = False  # whether n and cross-validation count trials, since the rows are few
    saturated: bool = False  # whether residuals must be the trials' too, since the rows leave none
    times: Array | None = None  # (n, 3): each row's start, stop and stratum, where y is its event
    stack: int = 1  # how many blocks of rows there are, each with a row for every observation
    plain: "Rows | None" = None  # those from which ``stacking.py`` made these

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, which: slice | Array | Copies) -> "Rows":
        if isinstance(which, Copies):
            rows = self[which.positions]
            if which.outcomes is not None:
                one_each = rows.own_weights
                rows = replace(rows, y=which.outcomes, weights=one_each, trials=np.ones(len(rows)))
            return replace(rows, weights=rows.w / rows.copies * which.counts, counts=which.counts)
        start = self.start + which.start if isinstance(which, slice) else 0
        arrays = {name: getattr(self, name) for name in _PER_ROW}
        chosen = {name: array[which] for name, array in arrays.items() if array is not None}
        return replace(self, start=start, plain=None, **chosen)

    def tiled(self, blocks: int) -> "Rows":
        """One observation's rows so many times, without their columns."""
        which = np.tile(np.arange(len(self) // self.stack), blocks)
        return replace(replace(self, X=self.X[:, :0])[which], stack=blocks)

    @property
    def is_sparse(self) -> bool:
        """Whether X is a SciPy CSR array."""
        return not isinstance(self.X, np.ndarray)

    @property
    def w(self) -> Array:
        """The weights, or ones."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def own_weights(self) -> Array:
        """The weights, not multiplied by the trials."""
        return self.w if self.trials is None else self.w / self.trials

    @property
    def precisions(self) -> Array | None:
        """The weights, if they are what divides each row's variance."""
        return None if self.sampled or self.counts is not None else self.weights

    @property
    def p(self) -> Array:
        """The precisions, or ones."""
        return np.ones(len(self)) if self.precisions is None else self.precisions

    @property
    def copies(self) -> Array:
        """The counts, or ones."""
        return np.ones(len(self), np.int64) if self.counts is None else self.counts

    @property
    def n(self) -> int:
        """The number of observations."""
        if self.by_trial:
            return int(np.sum(self.copies * self.trials))
        return (len(self) if self.counts is None else int(self.counts.sum())) // self.stack

    @property
    def is_divisible(self) -> bool:
        """Whether a row may hold several observations, which folds can part."""
        return self.by_trial or self.counts is not None

    def observations(self) -> Copies:
        """All n of them. ``by_trial``, those are each row's failures and then its successes."""
        positions = np.arange(len(self))
        if not self.by_trial:
            return Copies(positions, self.copies)
        assert self.trials is not None
        shares = np.column_stack([1 - self.y, self.y])
        tallies = np.maximum(np.rint(shares * self.trials[:, None]), shares > 0)
        counts = (tallies.astype(np.int64) * self.copies[:, None]).ravel()
        return Copies(positions.repeat(2), counts, np.tile([0.0, 1.0], len(self))).only(counts)

    def alike(self) -> "Rows":
        """Rows of the same likelihood, each of which holds identical observations."""
        if not self.by_trial:
            return self
        every = self.observations()
        rows = self[every]
        # Exact even for shares that are no whole number of trials, as Firth's adjusted ones are.
        weights = self.w[every] * np.where(rows.y == 1, self.y[every], 1 - self.y[every])
        return replace(rows, weights=weights, start=self.start)

    def repeated(self, most: float = np.inf) -> Copies:
        """Each copy as a row of its own; or ``most`` evenly spaced ones, if there are more."""
        ends = np.cumsum(self.copies)
        size = int(min(ends[-1], max(most, len(self))))
        numbers = (np.arange(size) + 0.5) * (ends[-1] / size)
        return Copies(np.searchsorted(ends, numbers), np.ones(size, np.int64))

    def blocks(self) -> list["Rows"]:
        """An even number of equal blocks, each much taller than wide; or just one."""
        if self.plain or self.stack > 1 or self.is_sparse:  # a stacked row needs the others
            return [self]
        size = max(_BLOCK_ROWS, 16 * self.X.shape[1])
        return [self[part] for part in even_slices(len(self), size)]

    def strips(self) -> list["Rows"]:
        """Runs of rows whose temporaries stay in the processor's cache."""
        if self.is_sparse:
            return [self]
        size = max(_CACHED_NUMBERS // max(self.X.shape[1], 1), 256)
        return [self[part] for part in slices(len(self), size)]

    def reduce(
        self, function: Callable[["Rows"], Part], merge: Callable[[list[Part]], Part]
    ) -> Part:
        """One pass: ``function`` on each block, and ``merge`` on the results."""
        blocks = self.blocks()
        return merge(run(function, blocks, "Reading the rows" if blocks[1:] else None))

    def whitened(self, shift: Array) -> Array:
        """√w·[1, X − shift, y − shift] as a new matrix."""
        matrix = np.empty((len(self), len(shift) + 1))
        matrix[:, 0], matrix[:, -1] = 1, self.y - shift[-1]
        if self.weights is not None:
            matrix[:, [0, -1]] *= np.sqrt(self.weights)[:, None]
        self.whiten_X(shift[:-1], matrix[:, 1:-1])
        return matrix

    def whiten_X(self, shift: Array, out: Array) -> Array:
        """√w·(X − shift), written to ``out``."""

        def fill(part: slice) -> None:
            np.subtract(self.X[part], shift, out=out[part])
            if self.weights is not None:
                out[part] *= np.sqrt(self.weights[part])[:, None]

        run(fill, row_blocks(out))
        return out


class RowSource(Protocol):
    """Rows in memory, or in Dask partitions."""

    def reduce(
        self, function: Callable[[Rows], Part], merge: Callable[[list[Part]], Part]
    ) -> Part: ...


def together(first: Selection, second: Selection) -> Selection:
    """Two selections of the same kind, one after the other."""
    if not (isinstance(first, Copies) and isinstance(second, Copies)):
        return np.concatenate([first, second])
    outcomes = None if first.outcomes is None else np.r_[first.outcomes, second.outcomes]
    return Copies(
        np.r_[first.positions, second.positions], np.r_[first.counts, second.counts], outcomes
    )


def mapped(rows: RowSource, change: Callable[[Rows], Rows]) -> RowSource:
    """The rows after a change, which those not in memory undergo afresh in each pass."""
    return change(rows) if isinstance(rows, Rows) else _Mapped(rows, change)


@dataclass(frozen=True)
class _Mapped:
    source: RowSource
    change: Callable[[Rows], Rows]

    def reduce(self, function: Callable[[Rows], Part], merge: Callable[[list[Part]], Part]) -> Part:
        return self.source.reduce(partial(_apply, function, self.change), merge)


def _apply(function: Callable[[Rows], Part], change: Callable[[Rows], Rows], block: Rows) -> Part:
    return function(change(block))


def add_up(parts: list[tuple[Array, ...]]) -> tuple[Array, ...]:
    """The merge for passes that return sums."""
    return tuple(np.sum(values, axis=0) for values in zip(*parts, strict=True))
