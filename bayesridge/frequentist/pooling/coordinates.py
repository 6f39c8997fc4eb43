"""The coordinates t in which the search for the random terms' scales moves.

A lone sd has t = log(1 + ratio·count), where ratio is its variance over σ², and count is a level's
mean information on its effect. That is like a logarithm far from 0, and can reach 0 itself.

Correlated columns have the entries of their Λ. One on the diagonal is sinh(t/2)/√count. Any other
is that times cosh(t/2) of its row's diagonal, which makes its t like Fisher's z. All these take
either sign, so a singular covariance is a maximum like any other, and lies on no bound.
"""

from dataclasses import dataclass

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.linear.random_terms import RandomDesign, Root

_HIGHEST = 30.0
_STARTS = 0.0, 0.5, 1.5, 3.0, 6.0
_SINGULAR = 2e-4  # a t that is 0 but for the search's error


@dataclass(frozen=True)
class Coordinates:
    """One for each sd, then one for each correlated pair."""

    Z: RandomDesign
    weights: Array  # the rows' information
    largest_sd: float  # of η

    def __len__(self) -> int:
        return len(self.rows)

    @lazy
    def rows(self) -> Array:
        """Which sd each belongs to."""
        return np.array([*range(len(self.Z.lengths)), *(i for i, _ in self.Z.pairs)])

    @lazy
    def _columns(self) -> Array:
        return np.array([*range(len(self.Z.lengths)), *(j for _, j in self.Z.pairs)])

    @lazy
    def _is_signed(self) -> Array:
        return np.isin(self.rows, self.Z.pairs)

    @lazy
    def _per_level(self) -> Array:
        sizes = np.repeat(self.Z.sizes, [span.stop - span.start for span in self.Z.sd_spans])
        return self.weights.sum() / sizes[self.rows]

    @lazy
    def _counts(self) -> Array:
        return self.Z.mean_squares(self.weights)[self.rows] * self._per_level

    @lazy
    def bounds(self) -> Array:
        highest = np.minimum(np.log1p(self._per_level * self.largest_sd**2), _HIGHEST)
        inflation = self.Z.mean_squares(self.weights) / self.Z.typical_squares(self.weights)
        highest += np.log(inflation)[self.rows]
        return np.column_stack([np.where(self._is_signed, -highest, 0), highest])

    def starts(self) -> list[Array]:
        """With every sd at one value, and no correlation."""
        is_sd = self.rows == self._columns
        return [is_sd * np.maximum(t, 0.3 * self._is_signed) for t in _STARTS]

    def alternatives(self) -> list[tuple[int, list[float]]]:
        """For each smooth, its position and values across its whole range."""
        smooths = range(len(self.Z.factors.lengths), len(self.Z.lengths))
        return [(j, np.arange(0, self.bounds[j, 1] - 7, 2.0).tolist()) for j in smooths]

    def settled(self, t: Array) -> Array:
        """The same covariance, with exact zeros where it is singular and no negative diagonal."""
        t = np.where(self._is_signed & (np.abs(t) < _SINGULAR), 0, t)
        return t * np.where(t[self._columns] < 0, -1, 1)

    def root(self, t: Array) -> Root:
        entries = np.where(self._is_signed, np.sinh(t / 2), np.sqrt(np.expm1(np.abs(t))))
        entries *= np.where(self.rows == self._columns, 1, np.cosh(t[self.rows] / 2))
        cholesky = np.zeros((len(self.Z.lengths),) * 2)
        cholesky[self.rows, self._columns] = entries / np.sqrt(self._counts)
        return self.Z.root(cholesky)
