"""Unordered classes, whose probabilities are the softmax of a linear predictor for each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_softmax

from bayesridge.bayesian.compat import library
from bayesridge.bayesian.likelihoods.base import Cases, Compiled
from bayesridge.bayesian.likelihoods.classes import Classes
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows


@dataclass(frozen=True)
class Multinomial(Classes):
    """A ``Linked`` and ``Coupled`` likelihood."""

    def variable(self, eta: Any, sigma: Any, observed: Any, cases: Cases) -> Any:
        """``eta`` holds any intercepts, and a list of each class's xβ."""
        pt, (intercepts, linear) = library("pytensor.tensor"), eta
        if intercepts.type.shape[0]:
            linear = [intercepts[k] + each for k, each in enumerate(linear)]
        joined = pt.concatenate(linear)
        joined.name = "eta"

        def logp(y: Any, eta: Any) -> Any:
            eta = eta - library("pytensor.gradient").disconnected_grad(eta.max(-1, keepdims=True))
            return eta[pt.arange(y.shape[0]), y] - pt.log(pt.exp(eta).sum(axis=-1))

        by_row = joined.reshape((len(linear), -1)).T
        return self.observe([by_row], logp, lambda eta: np.moveaxis(eta, -1, 0), observed, cases)

    def log_probabilities(self, eta: Array) -> Array:
        return log_softmax(eta, axis=0)

    def compiled(self, rows: Rows) -> Compiled:
        from bayesridge.bayesian.likelihoods.multinomial_kernel import terms
        from bayesridge.bayesian.likelihoods.terms_kernel import no_normalizer

        table = np.array([rows.w, rows.w * rows.y, np.full(len(rows), len(rows) // rows.stack)])
        return Compiled(terms, table, no_normalizer, np.zeros((0, 0)), dispersion=1.0)

    def start(self, rows: Rows) -> Array:
        return np.zeros(len(rows))

    def curvature(self, rows: Rows, eta: Array, dispersion: float) -> Array:
        blocks = eta.reshape(*eta.shape[:-1], rows.stack, -1)
        return rows.w * np.exp(log_softmax(blocks, axis=-2)).reshape(eta.shape)

    def sets(self, rows: Rows) -> Array:
        return np.tile(np.arange(len(rows) // rows.stack), rows.stack)

    def information(self, rows: Rows, etas: Array, columns: Array) -> Array:
        weights = self.curvature(rows, etas, 1.0).mean(axis=0).reshape(rows.stack, -1)
        blocks = columns.reshape(len(columns), *weights.shape)
        means = np.einsum("jki,ki->ji", blocks, weights) / weights.sum(axis=0)
        centred = ((blocks - means[:, None]) * np.sqrt(weights)).reshape(columns.shape)
        return centred @ centred.T
