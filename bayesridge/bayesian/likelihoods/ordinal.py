"""Ordered classes with proportional odds: logit P(y ≤ k) = cutₖ − xβ."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_expit, logit

from bayesridge.bayesian.compat import library
from bayesridge.bayesian.likelihoods.base import Cases, Compiled
from bayesridge.bayesian.likelihoods.classes import Classes
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows
from bayesridge.linear.stacking import ABOVE, BELOW, BETWEEN


@dataclass(frozen=True)
class Ordinal(Classes):
    """A ``Linked`` likelihood. Its linear predictors are xβ − cutₖ."""

    def variable(self, eta: Any, sigma: Any, observed: Any, cases: Cases) -> Any:
        """``eta`` holds the cutpoints, and a list of one xβ."""
        pt, (cuts, (linear,)) = library("pytensor.tensor"), eta
        both = pt.concatenate([cuts, linear])
        both.name, count = "eta", cuts.type.shape[0]

        def logp(y: Any, cuts: Any, linear: Any) -> Any:
            ends = pt.concatenate([[0.0], cuts.ravel(), [0.0]])
            has_upper, has_lower, gap = pt.lt(y, count), pt.gt(y, 0), ends[y + 1] - ends[y]
            has_both = has_upper & has_lower
            between = has_both * pt.log(-pt.expm1(-pt.switch(has_both, gap, 1.0)))
            upper, lower = pt.softplus(linear - ends[y + 1]), pt.softplus(ends[y] - linear)
            return between - has_upper * upper - has_lower * lower

        def etas(cuts: Array, linear: Array) -> Array:
            return np.moveaxis(linear[..., None] - cuts, -1, 0)

        return self.observe([both[:count], both[count:]], logp, etas, observed, cases)

    def log_probabilities(self, eta: Array) -> Array:
        logs = np.zeros((len(eta) + 1, *eta.shape[1:]))
        logs[:-1] += log_expit(-eta)
        logs[1:] += log_expit(eta)
        with np.errstate(divide="ignore"):
            logs[1:-1] += np.log(-np.expm1(np.minimum(np.diff(eta, axis=0), 0)))
        return logs

    def compiled(self, rows: Rows) -> Compiled:
        from bayesridge.bayesian.likelihoods.ordinal_kernel import terms
        from bayesridge.bayesian.likelihoods.terms_kernel import no_normalizer

        table = np.array([rows.w * (rows.y == kind) for kind in (ABOVE, BELOW, BETWEEN)])
        return Compiled(terms, table, no_normalizer, np.zeros((0, 0)), dispersion=1.0)

    def start(self, rows: Rows) -> Array:
        assert rows.plain
        totals = np.cumsum(np.bincount(rows.plain.y.astype(int), rows.plain.w))
        return rows.X[:, : len(totals) - 1] @ logit(totals[:-1] / totals[-1])

    def curvature(self, rows: Rows, eta: Array, dispersion: float) -> Array:
        small = np.exp(-np.abs(eta))
        with np.errstate(divide="ignore"):
            bend = small / np.where(rows.y == BETWEEN, 1 - small, 1 + small) ** 2
        return rows.w * (rows.y <= BETWEEN) * bend
