"""Cox's partial likelihood, with Efron's method for ties.

It is the marginal likelihood of the slopes when each jump of the baseline hazard has the prior
1/jump, the limit of a gamma process (Kalbfleisch 1978). ``baseline`` draws those jumps.
"""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from bayesridge.bayesian.compat import library
from bayesridge.bayesian.likelihoods.base import Cases, Compiled
from bayesridge.bayesian.likelihoods.discrete import Discrete, rate
from bayesridge.ground.arrays import Array
from bayesridge.linear.risk_sets import RiskSets, risk_sets
from bayesridge.linear.rows import Rows


@dataclass(frozen=True)
class Cox(Discrete):
    """A ``Linked`` and ``Coupled`` likelihood. It has no distribution for a row on its own."""

    def variable(self, eta: Any, sigma: Any, observed: Any, cases: Cases) -> Any:
        """``eta`` ends with a list of one xβ, and ``observed`` is the rows."""
        pt, sets, (linear,) = library("pytensor.tensor"), risk_sets(observed), eta[-1]
        linear.name, events = "eta", np.flatnonzero(sets.is_event)
        linear = linear - library("pytensor.gradient").disconnected_grad(linear.max())
        risks = sets.w * pt.exp(linear)
        tied = pt.zeros(len(sets.size))[sets.end[events] - 1].inc(risks[events])
        totals = _at_risk(sets, risks)[sets.group] - sets.fraction * tied[sets.group]
        value = (sets.w * sets.is_event * linear).sum() - (sets.term_weight * pt.log(totals)).sum()
        return library("pymc").Potential("partial_likelihood", value)

    def mean(self, eta: Array) -> Array:
        return rate(eta)

    def _refuse(self, *arguments: Any) -> NoReturn:
        raise ValueError(
            "A Cox model has a partial likelihood, which gives no one row a density or a new "
            "response. Leave log_likelihood and posterior_predictive out."
        )

    log_density = draw = limits = _refuse

    def baseline(self, sets: RiskSets, etas: Array, rng: np.random.Generator) -> Array:
        """Each term's jump in the cumulative hazard at η = 0, for each draw of the rows' η."""
        totals = np.maximum(sets.totals(sets.risks(etas)), 1e-300)
        jumps = rng.standard_gamma(sets.term_weight, totals.shape) / totals
        return jumps * rate(-etas.max(axis=1, keepdims=True))

    def compiled(self, rows: Rows) -> Compiled:
        from bayesridge.bayesian.likelihoods.cox_kernel import terms
        from bayesridge.bayesian.likelihoods.terms_kernel import no_normalizer

        return Compiled(terms, risk_sets(rows).table, no_normalizer, np.zeros((0, 0)), 1.0)

    def start(self, rows: Rows) -> Array:
        return np.zeros(len(rows))

    def curvature(self, rows: Rows, eta: Array, dispersion: float) -> Array:
        return _expected(sets := risk_sets(rows), sets.risks(eta))

    def sets(self, rows: Rows) -> Array:
        assert rows.times is not None
        return np.unique(rows.times[:, 2], return_inverse=True)[1]

    def information(self, rows: Rows, etas: Array, columns: Array) -> Array:
        risks = (sets := risk_sets(rows)).risks(etas)
        risks = (risks / risks.sum(axis=1, keepdims=True)).mean(axis=0)
        means = sets.totals(columns * risks) / np.maximum(sets.totals(risks), 1e-300)
        means, weighted = means * np.sqrt(sets.term_weight), columns * _expected(sets, risks) ** 0.5
        return (1 + 1e-10) * (weighted @ weighted.T) - means @ means.T


def _expected(sets: RiskSets, risks: Array) -> Array:
    hazards = sets.term_weight / np.maximum(sets.totals(risks), 1e-300)
    return risks * np.maximum(sets.exposures(hazards), 0)


def _at_risk(sets: RiskSets, risks: Any) -> Any:
    """Each group's total, as a graph that never subtracts, and so keeps its digits."""
    pt, count = library("pytensor.tensor"), len(sets.size)
    if not sets.first.any():
        return pt.cumsum(pt.zeros(count + 1)[count - sets.end].inc(risks))[:count][::-1]
    # A row's groups are a few nodes of a binary tree, and a group's total is that of its ancestors.
    leaves = 1 << count.bit_length()
    low, high, rows, nodes = sets.first + leaves, sets.end + leaves, [], []
    while (is_open := low < high).any():
        for ends, shift in ((low, 0), (high, 1)):
            rows.append(np.flatnonzero(is_open & (ends % 2 == 1)))
            nodes.append(ends[rows[-1]] - shift)
        low, high = (low + 1) // 2, high // 2
    tree = pt.zeros(2 * leaves)[np.concatenate(nodes)].inc(risks[np.concatenate(rows)])
    ancestors = (leaves + np.arange(count)) >> np.arange(count.bit_length() + 1)[:, None]
    return tree[ancestors.ravel()].reshape(ancestors.shape).sum(axis=0)
