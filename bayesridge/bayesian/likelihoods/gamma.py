"""Positive numbers with mean μ = e^η, and with the shape dispersion·precision."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammainc, gammaincinv, gammaln, ndtri

from bayesridge.bayesian.compat import library
from bayesridge.bayesian.hyperpriors import DISPERSION_RATE, NU, link_tau_scale
from bayesridge.bayesian.likelihoods.base import Cases, Compiled, weighted_variable
from bayesridge.bayesian.likelihoods.discrete import rate
from bayesridge.bayesian.likelihoods.dispersed import Dispersed
from bayesridge.ground.arrays import Array
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingProblem


@dataclass(frozen=True)
class Gamma(Dispersed):
    """A ``Linked`` likelihood."""

    tau_df: float = NU

    dtype = float

    def tau_scale(self, problem: WorkingProblem) -> float:
        return link_tau_scale(problem.design)

    def prior_rate(self, data: Dataset) -> float:
        """The prior is for a row of average precision, so the weights' scale does not matter."""
        has_precisions = data.observations.weight_kind == "precision"
        return DISPERSION_RATE * (data.design.n / data.design.weight if has_precisions else 1)

    def observed(self, rows: Rows) -> Array:
        return rows.y.copy()

    def variable(self, eta: Any, sigma: Any, observed: Any, cases: Cases) -> Any:
        pm = library("pymc")
        weights = np.ones(()) if cases.weights is None else cases.weights
        shape = self.dispersion_variable(weights.mean()) * weights
        parameters = {"alpha": shape, "beta": pm.math.exp(pm.math.log(shape) - eta)}
        return weighted_variable(pm.Gamma, parameters, observed, cases.counts)

    def mean(self, eta: Array) -> Array:
        return rate(eta)

    def log_density(self, y: Array, eta: Array, scale: Array, cases: Cases) -> Array:
        shape, excess = scale * cases.weights, np.log(y) - eta
        logs = shape * (np.log(shape) + excess - rate(excess)) - gammaln(shape) - np.log(y)
        return cases.counts * logs

    def draw(self, eta: Array, scale: Array, cases: Cases, rng: np.random.Generator) -> Array:
        return rng.gamma(shape := scale * cases.weights, rate(eta) / shape)

    def limits(self, eta: Array, scale: Array, cases: Cases, level: float) -> tuple[Array, Array]:
        shape = scale * cases.weights
        return _quantile(eta, shape, (1 - level) / 2), _quantile(eta, shape, (1 + level) / 2)

    def compiled(self, rows: Rows) -> Compiled:
        from bayesridge.bayesian.likelihoods.gamma_kernel import normalizer, terms

        precisions, which = np.unique(rows.p, return_inverse=True)
        return Compiled(
            terms=terms,
            table=np.array([rows.w, np.log(rows.y)]),
            normalizer=normalizer,
            tally=np.array([precisions, np.bincount(which, rows.w / rows.p)]),
            dispersion=float(self.dispersion or 0),
        )

    def start(self, rows: Rows) -> Array:
        return np.log(rows.y)

    def curvature(self, rows: Rows, eta: Array, dispersion: float) -> Array:
        return rows.w * dispersion * rate(np.log(rows.y) - eta)


def _quantile(eta: Array, shape: Array, probability: float) -> Array:
    """Newton's method on the normal score of the draws' average cdf, nearly linear in log y."""
    typical = np.median(np.broadcast_to(shape, eta.shape), axis=1)
    own = np.log(np.maximum(gammaincinv(typical, probability), 1e-300) / typical)
    spread = eta.std(axis=1)
    log_y = eta.mean(axis=1) + own
    log_y += ndtri(probability) * (np.hypot(spread, typical**-0.5) - typical**-0.5)
    log_shape, log_gamma = np.log(shape), gammaln(shape)
    for _ in range(50):
        log_x = np.minimum(log_y[:, None] - eta + log_shape, 700)
        score = ndtri(np.clip(gammainc(shape, np.exp(log_x)).mean(axis=1), 1e-15, 1 - 1e-15))
        density = np.exp(shape * log_x - np.exp(log_x) - log_gamma).mean(axis=1) + 1e-300
        step = (ndtri(probability) - score) * np.exp(-(score**2) / 2) / np.sqrt(2 * np.pi) / density
        log_y += np.clip(step, -(most := 1 + spread + 1 / typical), most)
        if np.abs(step).max() < 1e-4:
            break
    return rate(log_y)
