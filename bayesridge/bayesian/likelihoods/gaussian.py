"""y ~ N(η, σ²/w), where w is the row's precision."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesridge.bayesian.compat import library
from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.hyperpriors import NU, tau_scale
from bayesridge.bayesian.likelihoods.base import Cases, weighted_variable
from bayesridge.bayesian.samplers import mixture
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingProblem


@dataclass(frozen=True)
class Gaussian:
    """A ``Likelihood`` whose scale is σ."""

    dtype = np.float64
    tau_df = NU

    def tau_scale(self, problem: WorkingProblem) -> float:
        return tau_scale(problem)

    def observed(self, rows: Rows) -> Array:
        return rows.y.copy() if rows.offset is None else rows.y + rows.offset

    def variable(self, eta: Any, sigma: Any, observed: Any, cases: Cases) -> Any:
        pm = library("pymc")
        spread = sigma if cases.weights is None else sigma / pm.math.sqrt(cases.weights)
        return weighted_variable(pm.Normal, {"mu": eta, "sigma": spread}, observed, cases.counts)

    def mean(self, eta: Array) -> Array:
        return eta

    def scale(self, draws: Draws) -> Array:
        return draws.sigma

    def log_density(self, y: Array, eta: Array, scale: Array, cases: Cases) -> Array:
        spread = scale / np.sqrt(cases.weights)
        return -cases.counts * (((y - eta) / spread) ** 2 / 2 + np.log(np.sqrt(2 * np.pi) * spread))

    def draw(self, eta: Array, scale: Array, cases: Cases, rng: np.random.Generator) -> Array:
        return rng.normal(eta, scale / np.sqrt(cases.weights))

    def limits(self, eta: Array, scale: Array, cases: Cases, level: float) -> tuple[Array, Array]:
        spread = np.broadcast_to(scale / np.sqrt(cases.weights), eta.shape)
        return mixture.interval(eta, spread, np.full(len(scale), 1 / len(scale)), level)


GAUSSIAN = Gaussian()
