"""The validated rows, and passes over them in blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from bayesridge.ground.arrays import Array, even_slices, slices
from bayesridge.ground.blocks import row_blocks
from bayesridge.ground.parallel import run

Part = TypeVar("Part")

_BLOCK_ROWS = 16_384
_CACHED_NUMBERS = 100_000
_PER_ROW = ("X", "y", "weights", "clusters", "offset", "trials")


@dataclass(frozen=True)
class Rows:
    """Finite float64 values with positive weights. ``start`` numbers the first row.

    For a binomial response, ``y`` is the proportion of successes and ``weights`` are the user's
    times the trials. For a Gaussian one, ``y`` has had the offset subtracted.
    """

    X: Array
    y: Array
    weights: Array | None = None
    start: int = 0
    clusters: Array | None = None  # int64, (n, 1 or 2): codes from 0 in memory, hashes on Dask
    offset: Array | None = None  # on the link's scale
    trials: Array | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, which: slice | Array) -> "Rows":
        start = self.start + which.start if isinstance(which, slice) else 0
        arrays = {name: getattr(self, name) for name in _PER_ROW}
        chosen = {name: array[which] for name, array in arrays.items() if array is not None}
        return Rows(start=start, **chosen)

    @property
    def w(self) -> Array:
        """The weights, or ones."""
        return np.ones(len(self)) if self.weights is None else self.weights

    def blocks(self) -> list["Rows"]:
        """An even number of equal blocks, each much taller than wide; or just one."""
        size = max(_BLOCK_ROWS, 16 * self.X.shape[1])
        return [self[part] for part in even_slices(len(self), size)]

    def strips(self) -> list["Rows"]:
        """Runs of rows whose temporaries stay in the processor's cache."""
        size = max(_CACHED_NUMBERS // self.X.shape[1], 256)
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


def add_up(parts: list[tuple[Array, ...]]) -> tuple[Array, ...]:
    """The merge for passes that return sums."""
    return tuple(np.sum(values, axis=0) for values in zip(*parts, strict=True))
