"""Successes out of trials, or a yes or no, with log-odds η."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betainc, betaln, expit, log_expit, logit

from bayesridge.bayesian.compat import library
from bayesridge.bayesian.likelihoods.base import Cases, Compiled, weighted_variable
from bayesridge.bayesian.likelihoods.discrete import Discrete, mixture_limits, rate
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows


@dataclass(frozen=True)
class Binomial(Discrete):
    """A ``Linked`` likelihood. ``Rows.y`` is the share of successes."""

    def variable(self, eta: Any, sigma: Any, observed: Any, cases: Cases) -> Any:
        pm = library("pymc")
        if cases.trials is None:
            return weighted_variable(pm.Bernoulli, {"logit_p": eta}, observed, cases.power)
        trials = library("pytensor.tensor").cast(cases.trials, "int64")
        parameters = {"n": trials, "logit_p": eta}
        return weighted_variable(pm.Binomial, parameters, observed, cases.power)

    def mean(self, eta: Array) -> Array:
        return 1 / (1 + rate(-eta))  # NumPy's exp is vectorized, and SciPy's expit is not

    def log_density(self, y: Array, eta: Array, scale: Array, cases: Cases) -> Array:
        failures = cases.trials - y
        orders = -np.log1p(cases.trials) - betaln(y + 1, failures + 1)
        return cases.power * (orders + y * log_expit(eta) + failures * log_expit(-eta))

    def draw(self, eta: Array, scale: Array, cases: Cases, rng: np.random.Generator) -> Array:
        return rng.binomial(np.asarray(cases.trials, np.int64), expit(eta))

    def limits(self, eta: Array, scale: Array, cases: Cases, level: float) -> tuple[Array, Array]:
        trials, failure = np.broadcast_to(cases.trials, (len(eta), 1)), expit(-eta)

        def cdf(k: Array, rows: Array) -> Array:
            left = trials[rows] - k
            return np.where(left > 0, betainc(np.maximum(left, 1), k + 1, failure[rows]), 1)

        means = trials * expit(eta)
        return mixture_limits(cdf, means, means * failure, level)

    def compiled(self, rows: Rows) -> Compiled:
        from bayesridge.bayesian.likelihoods.binomial_kernel import terms
        from bayesridge.bayesian.likelihoods.terms_kernel import no_normalizer

        table = np.array([rows.w * rows.y, rows.w * (1 - rows.y)])
        return Compiled(terms, table, no_normalizer, np.zeros((0, 0)), dispersion=1.0)

    def start(self, rows: Rows) -> Array:
        trials = 1 if rows.trials is None else rows.trials
        return logit((trials * rows.y + 0.5) / (trials + 1))

    def curvature(self, rows: Rows, eta: Array, dispersion: float) -> Array:
        return rows.w * expit(eta) * expit(-eta)
