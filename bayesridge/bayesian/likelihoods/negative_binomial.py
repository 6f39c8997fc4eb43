"""Counts with mean μ = e^η and variance μ + μ²/dispersion.

Each is Poisson at a rate that varies from row to row, with a coefficient of variation of
1/√dispersion. ``hyperpriors.py`` has the prior of a dispersion that is learned.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betainc, betaln, expit, log_expit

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
from bayesridge.bayesian.likelihoods.dispersed import Dispersed
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows


@dataclass(frozen=True)
class NegativeBinomial(Dispersed, Discrete):
    """A ``Linked`` likelihood."""

    def variable(self, eta: Any, sigma: Any, observed: Any, cases: Cases) -> Any:
        pm = library("pymc")
        parameters = {"mu": pm.math.exp(eta), "alpha": self.dispersion_variable()}
        return weighted_variable(pm.NegativeBinomial, parameters, observed, cases.power)

    def mean(self, eta: Array) -> Array:
        return rate(eta)

    def log_density(self, y: Array, eta: Array, scale: Array, cases: Cases) -> Array:
        odds = eta - np.log(scale)
        orders = -np.log(y + scale) - betaln(y + 1, scale)
        return cases.power * (orders + y * log_expit(odds) + scale * log_expit(-odds))

    def draw(self, eta: Array, scale: Array, cases: Cases, rng: np.random.Generator) -> Array:
        return draw_counts(rng.gamma(scale, rate(eta) / scale), rng)

    def limits(self, eta: Array, scale: Array, cases: Cases, level: float) -> tuple[Array, Array]:
        means = np.minimum(rate(eta), LARGEST**2)
        share = scale / (scale + means)
        if means.max() < MOST_SUMMED:
            found = summed_limits(
                np.exp(scale * np.log(share)), 1 - share, lambda k: (k + scale) / (k + 1), level
            )
            if not np.isnan(found).any():
                return found

        def cdf(k: Array, rows: Array) -> Array:
            return betainc(scale, k + 1, share[rows])

        return mixture_limits(cdf, means, means / share, level)

    def compiled(self, rows: Rows) -> Compiled:
        from bayesridge.bayesian.likelihoods.negative_binomial_kernel import normalizer, terms

        counts, which = np.unique(rows.y, return_inverse=True)
        return Compiled(
            terms=terms,
            table=np.array([rows.w, rows.y]),
            normalizer=normalizer,
            tally=np.array([counts, np.bincount(which, rows.w)]),
            dispersion=float(self.dispersion or 0),
        )

    def start(self, rows: Rows) -> Array:
        return np.log(rows.y + 0.5)

    def curvature(self, rows: Rows, eta: Array, dispersion: float) -> Array:
        odds = eta - np.log(dispersion)
        return rows.w * (rows.y + dispersion) * expit(odds) * expit(-odds)
