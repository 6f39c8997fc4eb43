"""Gamma regression, for positive numbers with variance μ²/k, where the dispersion k is the shape.

A row with the precision p has the shape k·p, as a mean of p responses does.
"""

from dataclasses import dataclass

import numpy as np
import scipy
from scipy import special

from bayesridge.frequentist.families.base import Dispersed, Total, Words, digamma_less_log, rate
from bayesridge.frequentist.penalties.base import Equivalent
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows

_LARGEST = 1e10  # y is then within a hundred-thousandth of its mean


@dataclass(frozen=True)
class Gamma(Dispersed):
    """μ = exp(η)."""

    words = Words("gamma", "mean ratio", "log mean", "mean", "", "")
    kernel = f"{__name__}_kernel"
    largest = np.inf
    confidence = ("ml",)
    can_overdisperse = True
    is_scaled = True
    search_bounds = (-20.0, 15.0)

    def settled(self, total: Total | None) -> "Gamma":
        if not self.unknowns:
            return self
        if total is None:
            return Gamma(1.0)
        misfit = total(Gamma(1.0).deviance) / 2

        def slope(log_k: float) -> float:
            return -total(lambda y, _, p: digamma_less_log(np.exp(log_k) * p), True) - misfit

        # As 1/(2x) < log x − ψ(x) < 1/x, the root lies within a factor of 2.
        count = total(lambda y, _, p: 1 / p, True)
        if not count < _LARGEST * misfit:
            raise ValueError(
                "The columns fit y exactly, so its shape has no finite estimate. Pass dispersion."
            )
        ends = np.log(count / misfit * np.array([0.49, 1.01]))
        return Gamma(float(np.exp(scipy.optimize.brentq(slope, *ends, xtol=1e-13))))

    def searched(self, t: float, rows: Rows) -> "Gamma":
        return Gamma(float(np.exp(1 - t) / np.mean(rows.p)))

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    def mean(self, eta: Array) -> Array:
        return rate(eta)

    def variance(self, mean: Array) -> Array:
        return mean**2 / self.nuisance

    def start(self, y: Array) -> Array:
        return np.log(y)

    def loss(self, y: Array, eta: Array) -> Array:
        excess = np.log(y) - eta
        return self.nuisance * (rate(excess) - 1 - excess)

    def constant(self, rows: Rows) -> Array:
        shape = self.nuisance * (p := rows.p)
        return (special.gammaln(shape) + shape * (1 - np.log(shape)) + np.log(rows.y)) / p

    def deviance(self, y: Array, eta: Array) -> Array:
        return 2 * self.loss(y, eta)

    def score(self, y: Array, eta: Array) -> Array:
        return self.curvature(y, eta) - self.nuisance

    def curvature(self, y: Array, eta: Array) -> Array:
        return self.nuisance * rate(np.log(y) - eta)

    def working_weights(self, eta: Array) -> Array:
        return np.full_like(eta, self.nuisance)

    def weight_growth(self, eta: Array) -> Array:
        return np.zeros_like(eta)

    def in_scikit_learn(self, lam: float, weight: float, equivalent: Equivalent) -> str | None:
        alpha = lam / (weight * self.nuisance)
        return None if equivalent.l1_ratio else f"GammaRegressor(alpha={alpha:.6g})"

    def quantile(self, probability: Array, eta: Array, size: Array | None = None) -> Array:
        shape = self.nuisance * (1 if size is None else size)
        return np.maximum(special.gammaincinv(shape, probability), 1e-100) / shape * rate(eta)

    def sizes(self, rows: Rows) -> Array | None:
        return rows.precisions
