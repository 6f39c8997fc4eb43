"""The same model with the smooths' bases among its penalized columns.

A sandwich corrects only what the columns carry, so a curve needs its basis there. Any pooled
factors are taken out as usual.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayesridge.frequentist.families.linearization import Linearization
from bayesridge.frequentist.intervals.variance_test import variance_test
from bayesridge.frequentist.model import Fitted
from bayesridge.frequentist.pooling.estimate import Mixed
from bayesridge.frequentist.pooling.smooths import line_columns
from bayesridge.ground.arrays import Array
from bayesridge.linear.absorbed import absorb
from bayesridge.linear.random_terms import RandomDesign
from bayesridge.linear.reduced import reduce_rows
from bayesridge.linear.targets import Targets, combinations
from bayesridge.linear.working import make_design, respond

_POINTS = 7  # along each smooth, at which its variance is tested


@dataclass(frozen=True)
class BasisColumns:
    mixed: Mixed  # its random terms are the factors alone
    local: Linearization
    fits: Array  # the levels' fits of each column
    basis_sd: Array  # each basis coefficient's prior sd, over σ
    smooths: list[Array]  # each smooth's columns: its line, then its basis

    def of_columns(self, weights: Array) -> Targets:
        """These sums of the slopes."""
        return combinations(self.local.reference, np.zeros(len(weights)), weights)

    def predictions(self, X: Array, Z: RandomDesign) -> Targets:
        """What η at these rows owes to the columns, once their levels have had their share."""
        columns = self.mixed.columns(np.hstack([X, Z.basis])) - Z.factors.at(self.fits)
        return combinations(self.local.reference, columns[:, 0], columns[:, 1:])

    def prior_sd(self, plain: Array, sigma: float) -> Array:
        """Of each θ, given those of the other penalized columns."""
        design = self.local.reference
        sds = sigma * self.basis_sd[design.penalized[len(plain) :] - len(design.sd)]
        return np.r_[plain, sds / design.unit[len(plain) :]]

    def variance_test(self) -> float:
        """For the other slopes, and for the height of each curve at some of its rows."""
        local, X = self.local, self.mixed.problem.rows.X
        plain = np.setdiff1d(local.reference.fitted, np.concatenate(self.smooths))
        weights = [np.eye(X.shape[1])[plain]]
        for columns in self.smooths:
            own = np.flatnonzero(X[:, columns[1]])
            own = own[np.argsort(X[own, columns[0]])]
            chosen = own[((np.arange(_POINTS) + 0.5) / _POINTS * len(own)).astype(int)]
            weights.append(X[chosen] * np.isin(np.arange(X.shape[1]), columns))
        terms = local.rebased(self.of_columns(np.vstack(weights)))
        return variance_test(local.problem, local.reduced, local.rows, terms)


def as_columns(fitted: Fitted) -> BasisColumns:
    """Linearized at this fit."""
    own, terms = fitted.model.mixed, fitted.model.design.terms
    problem, Z, (p, count) = (
        own.problem,
        own.problem.Z,
        (len(terms.names), own.problem.Z.basis.shape[1]),
    )
    # The columns keep their roles and their units, which stacked rows would not give them again.
    design, held = fitted.model.design, terms.penalty_factor.copy()
    held[design.penalized] = design.unit**-terms.degree
    X = np.where(np.isin(np.arange(p), design.fitted), problem.rows.X, design.shift)
    rows = replace(problem.rows, X=np.hstack([X, Z.basis]))
    wider = replace(
        terms,
        standardize=False,
        layout=replace(terms.layout, names=[*terms.names, *(f"basis {j}" for j in range(count))]),
        penalty_factor=np.r_[held, np.ones(count)],
        prior_mean=np.r_[terms.prior_mean, np.zeros(count)],
    )
    reduced, factors = reduce_rows(rows), len(Z.factors.terms)
    reference = respond(make_design(reduced, wider), reduced)
    problem = replace(problem, reference=reference, rows=rows, Z=Z.factors, nodes=0)
    mixed = Mixed(problem, own.root.only(range(factors)))
    working = problem.working(own.eta(fitted.line.vector, fitted.z))
    absorbed = absorb(mixed.stacked(working), mixed.root)
    positions = p - Z.factors.count + np.arange(Z.count)
    lines = line_columns(terms, len(Z.terms) - factors)
    return BasisColumns(
        mixed,
        mixed.linearization(working, absorbed),
        mixed.root @ absorbed.z[:, :-1],
        np.concatenate([np.diag(block) for block in own.root.blocks[factors:]]),
        [np.r_[j, positions[span]] for j, span in zip(lines, Z.spans[factors:], strict=True)],
    )
