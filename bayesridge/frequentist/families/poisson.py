"""Poisson regression, for counts whose variance is their mean."""

from dataclasses import dataclass

import numpy as np
import scipy
from scipy import special

from bayesridge.frequentist.families.base import Family, Words, rate
from bayesridge.frequentist.penalties.base import Equivalent
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows


@dataclass(frozen=True)
class Poisson(Family):
    """μ = exp(η)."""

    words = Words(
        "Poisson",
        "rate ratio",
        "log rate",
        "rate",
        "every count is zero in a group of rows marked out by {}",
        "every count is zero",
    )
    kernel = f"{__name__}_kernel"
    largest = np.inf
    can_overdisperse = True

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    def mean(self, eta: Array) -> Array:
        return rate(eta)

    def variance(self, mean: Array) -> Array:
        return mean

    def start(self, y: Array) -> Array:
        return np.log(y + 0.5)

    def loss(self, y: Array, eta: Array) -> Array:
        return rate(eta) - y * eta

    def constant(self, rows: Rows) -> Array:
        return special.gammaln(rows.y + 1)

    def deviance(self, y: Array, eta: Array) -> Array:
        return 2 * (y * (np.log(np.where(y > 0, y, 1)) - eta) - y + rate(eta))

    def score(self, y: Array, eta: Array) -> Array:
        return y - rate(eta)

    def curvature(self, y: Array, eta: Array) -> Array:
        return rate(eta)

    def working_weights(self, eta: Array) -> Array:
        return rate(eta)

    def weight_growth(self, eta: Array) -> Array:
        return np.ones_like(eta)

    def in_scikit_learn(self, lam: float, weight: float, equivalent: Equivalent) -> str | None:
        return None if equivalent.l1_ratio else f"PoissonRegressor(alpha={lam / weight:.6g})"

    def quantile(self, probability: Array, eta: Array, size: Array | None = None) -> Array:
        return scipy.stats.poisson.ppf(probability, rate(eta))
