"""Linear regression. The loss is half the squared residual, so σ stays outside it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from bayesridge.frequentist.families.base import Family, Words
from bayesridge.frequentist.penalties.base import Equivalent
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows


@dataclass(frozen=True)
class Gaussian(Family):
    """μ = η. Its rows reduce to their cross-products, where one solve gives the exact fit."""

    words = Words(
        model="linear",
        ratio="",
        link="y",
        mean="mean",
        separation="y is fitted exactly by {}",
        uniform="y is constant",
        deviance="RSS",
        error="mean squared error",
        loss="half the residual sum of squares",
        unpenalized="Least squares",
    )
    is_quadratic = True
    has_sigma = True
    confidence = ("ols",)
    largest = np.inf

    def centred(self, rows: Rows, shift: float) -> Rows:
        return replace(rows, y=rows.y - shift, offset=None)

    def link(self, mean: Array) -> Array:
        return mean

    def mean(self, eta: Array) -> Array:
        return eta

    def variance(self, mean: Array) -> Array:
        return np.ones_like(mean)

    def start(self, y: Array) -> Array:
        return y

    def loss(self, y: Array, eta: Array) -> Array:
        return (y - eta) ** 2 / 2

    def constant(self, rows: Rows) -> Array:
        return np.full(len(rows), np.log(2 * np.pi) / 2)

    def deviance(self, y: Array, eta: Array) -> Array:
        return (y - eta) ** 2

    def score(self, y: Array, eta: Array) -> Array:
        return y - eta

    def curvature(self, y: Array, eta: Array) -> Array:
        return np.ones_like(eta)

    def working_weights(self, eta: Array) -> Array:
        return np.ones_like(eta)

    def weight_growth(self, eta: Array) -> Array:
        return np.zeros_like(eta)

    def in_scikit_learn(self, lam: float, weight: float, equivalent: Equivalent) -> str | None:
        return equivalent.call.format(f"{lam / (weight if equivalent.per_row else 1):.6g}")

    def quantile(self, probability: Array, eta: Array, size: Array | None = None) -> Array:
        return eta + special.ndtri(probability)
