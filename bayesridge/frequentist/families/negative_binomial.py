"""Negative binomial regression, for counts with variance μ + μ²/k, where k is the dispersion."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import scipy
from scipy import special

from bayesridge.frequentist.families.base import Dispersed, Total, digamma_less_log, rate
from bayesridge.frequentist.families.poisson import Poisson
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows

_POISSON = 1e6  # a dispersion of this many times the mean count adds a millionth to the variance
_SMALLEST = 1e-8


@dataclass(frozen=True)
class NegativeBinomial(Dispersed):
    """μ = exp(η)."""

    at_limit: bool = False  # whether the likelihood was still rising towards the Poisson's
    words = Poisson.words._replace(model="negative binomial")
    kernel = f"{__name__}_kernel"
    largest = np.inf
    search_bounds = (1e-3, 30.0)

    @property
    def warnings(self) -> list[str]:
        if not self.at_limit:
            return []
        return [
            "The counts vary around the fit no more than Poisson counts do, so the dispersion has "
            f"no finite estimate. It is held at {self.nuisance:.3g}, where the fit is that of "
            'family="poisson".'
        ]

    def settled(self, total: Total | None) -> "NegativeBinomial":
        if not self.unknowns:
            return self
        if total is None:
            return NegativeBinomial(1.0)
        most = _POISSON * max(total(lambda y, _: y) / total(lambda y, _: np.ones_like(y)), 1)
        slope = cache(lambda log_k: total(partial(_dispersion_score, np.exp(log_k))))
        # The search walks out from k = 1, so it finds the maximum before any rise at the far end.
        low = high = 0.0
        while slope(high) > 0:
            if high == np.log(most):
                return NegativeBinomial(most, at_limit=True)
            low, high = high, min(high + 1.5, np.log(most))
        while slope(low) <= 0:
            if low < np.log(_SMALLEST):
                raise ValueError("Too few counts are above 0 to learn the dispersion. Pass it.")
            low, high = low - 1.5, low
        return NegativeBinomial(float(np.exp(scipy.optimize.brentq(slope, low, high, xtol=1e-13))))

    def searched(self, t: float, rows: Rows) -> "NegativeBinomial":
        """t is log(1 + mean(y)/dispersion), which is 0 for Poisson counts."""
        mean = np.average(rows.y, weights=rows.w)
        return NegativeBinomial(float(mean / np.expm1(t)), at_limit=t <= self.search_bounds[0])

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    def mean(self, eta: Array) -> Array:
        return rate(eta)

    def variance(self, mean: Array) -> Array:
        return mean + mean**2 / self.nuisance

    def start(self, y: Array) -> Array:
        return np.log(y + 0.5)

    def loss(self, y: Array, eta: Array) -> Array:
        return (y + self.nuisance) * np.logaddexp(0, eta - np.log(self.nuisance)) - y * eta

    def constant(self, rows: Rows) -> Array:
        y = rows.y
        return (
            special.betaln(self.nuisance, y + 1)
            + np.log(self.nuisance + y)
            + y * np.log(self.nuisance)
        )

    def deviance(self, y: Array, eta: Array) -> Array:
        """Arranged so that no term grows with y, since such terms cancel and take the digits."""
        k, odds = self.nuisance, eta - np.log(self.nuisance)
        tail = np.log1p(np.exp(-np.abs(odds)))
        of_y = np.maximum(-odds, 0) + tail - np.log1p(k / np.where(y > 0, y, 1))
        return 2 * (y * of_y + k * (np.maximum(odds, 0) + tail - np.log1p(y / k)))

    def score(self, y: Array, eta: Array) -> Array:
        return (y - rate(eta)) * self.weight_growth(eta)

    def curvature(self, y: Array, eta: Array) -> Array:
        return (1 + y / self.nuisance) * rate(eta) * self.weight_growth(eta) ** 2

    def working_weights(self, eta: Array) -> Array:
        return rate(eta) * self.weight_growth(eta)

    def weight_growth(self, eta: Array) -> Array:
        return 1 / (1 + rate(eta) / self.nuisance)

    def quantile(self, probability: Array, eta: Array, size: Array | None = None) -> Array:
        return scipy.stats.nbinom.ppf(probability, self.nuisance, self.weight_growth(eta))


def _dispersion_score(k: float, y: Array, eta: Array) -> Array:
    """The log-likelihood's derivative in k, arranged to keep its digits when k is large."""
    mean = rate(eta)
    excess = (y - mean) / (k + mean)
    logarithm = np.log((k + y) / (k + mean))
    np.log1p(excess, out=logarithm, where=excess > -0.5)
    return logarithm - excess + digamma_less_log(k + y) - digamma_less_log(np.array(k))
