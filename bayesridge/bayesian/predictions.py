"""What posterior draws say of rows, old or new, on the scale of the response.

Rows are taken in blocks, so that only ``simulate`` and ``log_likelihood`` hold a number for every
row and every draw.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.likelihoods.base import Cases, Likelihood
from bayesridge.ground.arrays import Array, Columns, slices, sorted_quantiles
from bayesridge.ground.limits import require_memory
from bayesridge.ground.parallel import run
from bayesridge.ground.seeds import stream
from bayesridge.linear.targets import Targets

_BLOCK = 1e5  # values of η

# Of some rows' η, with a column for each draw, their cases, and their positions.
OfBlock = Callable[[Array, Cases, slice], Array]


@dataclass(frozen=True)
class Predictions:
    """``targets`` give each row's η without its offset, which ``cases`` holds."""

    likelihood: Likelihood
    draws: Draws
    targets: Targets
    cases: Cases = field(default_factory=Cases)
    blocks: int | None = None  # of targets, if the likelihood is one of classes

    @property
    def rows(self) -> int:
        return len(self.targets) // (self.blocks or 1)

    def summary(self, level: float, link: bool = False) -> Columns:
        """The posterior of the mean, probability or rate; or with ``link``, of η."""
        transform = (lambda eta: eta) if link else self.likelihood.mean

        def summarize(eta: Array, cases: Cases, part: slice) -> Array:
            eta.sort(axis=1)
            tails = sorted_quantiles(eta, [(1 - level) / 2, (1 + level) / 2])
            with np.errstate(over="ignore"):  # a rate may overflow
                return np.array([transform(eta).mean(axis=1), *transform(tails)])

        names = "mean", "credible_low", "credible_high"
        return dict(zip(names, self._fill(len(names), summarize), strict=True))

    def limits(self, level: float) -> tuple[Array, Array]:
        """Of a new response: exact quantiles of the mixture over the draws."""
        scale = self.likelihood.scale(self.draws)
        low, high = self._fill(
            2, lambda eta, cases, _: np.array(self.likelihood.limits(eta, scale, cases, level))
        )
        return low, high

    def simulate(self, seed: int) -> dict[str, Array]:
        """Draws of the ``mean`` and of a new ``y``, each shaped (chain, draw, row)."""
        count, rows = len(self.draws.sigma), self.rows
        require_memory(
            2 * count * rows,
            f"{count:,} draws for each of {rows:,} rows",
            "Predict fewer rows at a time, or use fewer draws.",
        )
        means = self._fill(count, lambda eta, *_: self.likelihood.mean(eta).T)
        shape = self.draws.chains, count // self.draws.chains, rows
        return {"mean": means.reshape(shape), "y": self.responses(seed).reshape(shape)}

    def responses(self, seed: int) -> Array:
        """A new response for each draw and row, in that order."""
        scale = self.likelihood.scale(self.draws)

        def draw(eta: Array, cases: Cases, part: slice) -> Array:
            return self.likelihood.draw(eta, scale, cases, stream(seed, "predictive", part.start)).T

        return self._fill(len(scale), draw, self.likelihood.dtype)

    def log_likelihood(self, y: Array) -> Array:
        """Of the responses ``y``, for each draw and row."""
        scale, density = self.likelihood.scale(self.draws), self.likelihood.log_density
        return self._fill(
            len(scale), lambda eta, cases, part: density(y[part, None], eta, scale, cases).T
        )

    def _fill(self, height: int, function: OfBlock, dtype: type = float) -> Array:
        """An array with a column for each row."""
        result: Array = np.empty((height, self.rows), dtype)

        def fill(part: slice) -> None:
            cases = self.cases.column(part)
            which = np.arange(0, len(self.targets), self.rows)[:, None] + np.r_[part]
            eta = self.draws.of(self.targets[which.ravel()]).reshape(*which.shape, -1)
            eta += cases.offset
            result[:, part] = function(eta if self.blocks else eta[0], cases, part)

        run(fill, slices(self.rows, _BLOCK / len(self.draws.sigma)), "Predicting")
        return result
