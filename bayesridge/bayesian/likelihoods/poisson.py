"""Counts whose mean and variance are both e^η."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaincc, gammaln, xlogy

from bayesridge.bayesian.compat import library
from bayesridge.bayesian.likelihoods.base import Cases, Compiled, weighted_variable
from bayesridge.bayesian.likelihoods.discrete import (
    LARGEST,
    MOST_SUMMED,
    Discrete,
    draw_counts,
    mixture_limits,
    rate,
    summed_limits,
)
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows


@dataclass(frozen=True)
class Poisson(Discrete):
    """A ``Linked`` likelihood."""

    def variable(self, eta: Any, sigma: Any, observed: Any, cases: Cases) -> Any:
        pm = library("pymc")
        return weighted_variable(pm.Poisson, {"mu": pm.math.exp(eta)}, observed, cases.power)

    def mean(self, eta: Array) -> Array:
        return rate(eta)

    def log_density(self, y: Array, eta: Array, scale: Array, cases: Cases) -> Array:
        return cases.power * (y * eta - rate(eta) - gammaln(y + 1))

    def draw(self, eta: Array, scale: Array, cases: Cases, rng: np.random.Generator) -> Array:
        return draw_counts(rate(eta), rng)

    def limits(self, eta: Array, scale: Array, cases: Cases, level: float) -> tuple[Array, Array]:
        means = np.minimum(rate(eta), LARGEST**2)
        if means.max() < MOST_SUMMED / 2:
            return summed_limits(np.exp(-means), means, lambda k: 1 / (k + 1), level)
        return mixture_limits(lambda k, rows: gammaincc(k + 1, means[rows]), means, means, level)

    def compiled(self, rows: Rows) -> Compiled:
        from bayesridge.bayesian.likelihoods.poisson_kernel import terms
        from bayesridge.bayesian.likelihoods.terms_kernel import no_normalizer

        table = np.array([rows.w, rows.y, xlogy(rows.y, rows.y) - rows.y])
        return Compiled(terms, table, no_normalizer, np.zeros((0, 0)), dispersion=1.0)

    def start(self, rows: Rows) -> Array:
        return np.log(rows.y + 0.5)

    def curvature(self, rows: Rows, eta: Array, dispersion: float) -> Array:
        return rows.w * rate(eta)
