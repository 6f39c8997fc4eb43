"""Multinomial logistic regression, on the rows of ``ByClass`` in ``linear/stacking.py``.

Each class has a block of η, and y is 1 in the block of an observation's own class.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesridge.frequentist.families.base import Words
from bayesridge.frequentist.families.binomial import Binomial
from bayesridge.frequentist.families.stacked import Coupled, floored
from bayesridge.frequentist.penalties.base import Equivalent
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows


@dataclass(frozen=True)
class Multinomial(Coupled):
    words = Words(
        "multinomial logistic",
        "relative risk ratio",
        "log-odds against the reference class",
        "probability",
        "the classes are separated by {}",
        "a class has no rows",
    )
    kernel = f"{__name__}_kernel"

    @property
    def couplings(self) -> int:
        return len(self.rows) // self.rows.stack

    def table(self, rows: Rows) -> Array:
        return np.array([rows.w, rows.y, np.full(len(rows), self.couplings)])

    def mean(self, eta: Array) -> Array:
        """Each class's probability. The classes are along the first axis."""
        return special.softmax(eta, axis=0)

    def _across(self, function: Callable[..., Array], y: Array, eta: Array) -> Array:
        """A function of each observation's η in all the blocks."""

        def apply(fits: Array) -> Array:
            blocks = fits.reshape(*fits.shape[:-1], self.rows.stack, -1)
            return function(blocks, axis=-2).reshape(fits.shape)

        return self.each_fit(apply, y, eta)

    def loss(self, y: Array, eta: Array) -> Array:
        return -y * self._across(special.log_softmax, y, eta)

    def score(self, y: Array, eta: Array) -> Array:
        return y - self.curvature(y, eta)

    def curvature(self, y: Array, eta: Array) -> Array:
        return self._across(special.softmax, y, eta)

    def sides(self, rows: Rows, columns: Array) -> tuple[Array, Array]:
        """Each observation's own class, less each other one."""
        blocks, is_own = columns.reshape(rows.stack, -1, columns.shape[1]), rows.y > 0
        own = blocks[is_own.reshape(rows.stack, -1).argmax(axis=0), np.arange(blocks.shape[1])]
        return (own - blocks).reshape(columns.shape)[~is_own], columns[:0]

    def working_rows(self, eta: Array, matrix: Array, own: bool = False) -> tuple[Array, Array]:
        """The choice of a class is a chain of logistic choices: this class, or any later one."""
        count, n = self.rows.stack, self.couplings
        etas, y, blocks = (a.reshape(count, n, *a.shape[1:]) for a in (eta, self.rows.y, matrix))
        found, weights = np.empty((count - 1, *blocks.shape[1:])), np.empty((count - 1, n))
        total = special.logsumexp(etas, axis=0)
        later, mean, is_later = etas[-1], blocks[-1].copy(), y[-1]
        for k in range(count - 2, -1, -1):
            this, other = special.expit(etas[k] - later), special.expit(later - etas[k])
            score = y[k] * other - is_later * this
            later, is_later = np.logaddexp(later, etas[k]), is_later + y[k]
            weights[k] = floored(np.exp(later - total) * this * other, score)
            np.subtract(blocks[k], mean, out=found[k])
            mean += this[:, None] * found[k]
            found[k, :, -1] += score / weights[k]
        return found.reshape(-1, matrix.shape[1]), (weights * self.rows.w[:n]).ravel()

    def in_scikit_learn(self, lam: float, weight: float, equivalent: Equivalent) -> str | None:
        """scikit-learn fits two classes with one set of slopes, which is another model."""
        return Binomial().in_scikit_learn(lam, weight, equivalent) if self.rows.stack > 2 else None
