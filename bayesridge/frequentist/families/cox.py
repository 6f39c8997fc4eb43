"""Cox's partial likelihood, with Efron's method for ties. y is 1 for an event, and else 0.

In the words of ``linear/risk_sets.py``, each term has a weight w̄ and the total S of the risks
r = w·exp(η) in its risk set. The loss is Σ w̄·log S − Σ w·y·η. A term's *hazard* is w̄/S, and a row's
*expected* events are its r times the hazards of its time at risk.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.families.base import Words, rate
from bayesridge.frequentist.families.stacked import Coupled, floored
from bayesridge.frequentist.proportionality import Phases
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.linear.reduced import shortened
from bayesridge.linear.risk_sets import RiskSets, kaplan_meier, risk_sets
from bayesridge.linear.rows import Rows

_SLIGHT = 1e-9  # the weight of a row that is there for its score alone


class Hazards(NamedTuple):
    """At one fit, or at one in each row of η."""

    sets: RiskSets
    risks: Array
    totals: Array

    @property
    def hazards(self) -> Array:
        return self.sets.term_weight / self.totals

    @property
    def expected(self) -> Array:
        return self.risks * np.maximum(self.sets.exposures(self.hazards), 0)

    def means(self, columns: Array) -> Array:
        """(term, column): the mean in each risk set, weighted by the risks."""
        return (self.sets.totals(columns.T * self.risks) / self.totals).T

    def while_at_risk(self, means: Array) -> Array:
        """(row, column): the average of such means over a row's time at risk, by the hazards."""
        whole = self.sets.exposures(self.hazards)
        return (self.sets.exposures(means.T * self.hazards) / np.where(whole > 0, whole, np.inf)).T


@dataclass(frozen=True)
class Cox(Coupled):
    words = Words(
        "Cox",
        "hazard ratio",
        "log hazard",
        "relative hazard",
        "{} sets apart rows without events, or orders the events perfectly",
        "there is no event",
        error="partial likelihood deviance",
        loss="the negative log partial likelihood",
        unpenalized="Maximum partial likelihood",
    )
    kernel = f"{__name__}_kernel"
    is_additive = False
    assumption, degree = "hazards", 1

    @lazy
    def sets(self) -> RiskSets:
        return risk_sets(self.rows)

    @property
    def couplings(self) -> int:
        return len(self.sets.group)

    def table(self, rows: Rows) -> Array:
        return self.sets.table

    def mean(self, eta: Array) -> Array:
        return rate(eta)

    def at(self, eta: Array) -> Hazards:
        risks = self.sets.risks(eta)
        return Hazards(self.sets, risks, np.maximum(self.sets.totals(risks), 1e-300))

    def loss(self, y: Array, eta: Array) -> Array:
        def of(fits: Array) -> Array:
            fits = np.ascontiguousarray(fits)
            below = fits.max(axis=-1, keepdims=True) - fits
            return self.sets.at_events(np.log(self.at(fits).totals)) + self.rows.y * below

        return self.each_fit(of, y, eta)

    def deviance(self, y: Array, eta: Array) -> Array:
        """A perfect fit leaves each event only those tied with it to compete with."""
        sets = self.sets
        tied = sets.term_weight * sets.size[sets.group] * (1 - sets.fraction)
        return 2 * (self.loss(y, eta) - sets.at_events(np.log(tied)).reshape(y.shape))

    def score(self, y: Array, eta: Array) -> Array:
        """The martingale residual."""
        return y - self.curvature(y, eta)

    def curvature(self, y: Array, eta: Array) -> Array:
        return self.each_fit(lambda fits: self.at(fits).expected / self.rows.w, y, eta)

    def within_strata(self, columns: Array) -> Array:
        """Less one row of each stratum, which makes a column that is constant there exactly 0."""
        assert self.rows.times is not None
        _, first, strata = np.unique(self.rows.times[:, 2], return_index=True, return_inverse=True)
        return columns - columns[first[strata]]

    def working_rows(self, eta: Array, matrix: Array, own: bool = False) -> tuple[Array, Array]:
        """The information is the rows' spread about their own ``while_at_risk`` mean, plus the
        drift of the risk sets' means within each row's time at risk. The drift has its own rows.
        """
        n, w, y = len(eta), self.rows.w, self.rows.y
        if matrix.shape[1] > n + 1 and not own:  # the identity is then the narrower matrix
            rows, weights = self.working_rows(eta, np.column_stack([np.eye(n), matrix[:, -1]]))
            rows = shortened(rows * np.sqrt(weights)[:, None])[:n]
            return np.c_[rows[:, :-1] @ self.within_strata(matrix[:, :-1]), rows[:, -1]], np.ones(n)
        matrix, fit = self.within_strata(matrix), self.at(eta)
        means, expected = fit.means(matrix), fit.expected
        centres, scores = fit.while_at_risk(means), w * y - expected
        spread = (matrix - centres) * (self.sets.first < self.sets.end)[:, None]
        if own:
            rest = y[:, None] * centres - self.sets.at_events(means.T).T
            rest_weights, rest_scores = _SLIGHT * w, w * y
        else:
            roots = np.sqrt(self.sets.term_weight)[:, None]
            Q, R = np.linalg.qr(means * roots)
            seen = fit.while_at_risk(Q / roots)
            values, vectors = np.linalg.eigh(np.eye(len(R)) - seen.T @ (expected[:, None] * seen))
            rest, rest_scores = vectors.T @ R, scores @ seen @ vectors
            rest_weights = floored(np.maximum(values, 1e-14), rest_scores)
        weights = np.r_[w * floored(expected / w, scores / w), rest_weights]
        rows = np.vstack([spread, rest])
        rows[:, -1] += np.r_[scores, rest_scores] / weights
        return rows, weights

    def phases(self) -> Phases:
        """The terms, with Kaplan and Meier's share of events before each, over all the strata."""
        times = self.rows.times * [1, 1, 0]
        pooled = risk_sets(replace(self.rows, times=times))
        before = np.r_[0, 1 - kaplan_meier(pooled)[0]]
        time = self.sets.time[self.sets.group]
        return Phases(before[np.searchsorted(pooled.time, time)], time)

    def varying(self, eta: Array, X: Array, basis: Array) -> tuple[Array, Array]:
        fit, sets, X = self.at(eta), self.sets, self.within_strata(X)
        means, events = fit.means(X), sets.w * sets.is_event

        def block(g: Array) -> Array:
            own = X.T @ (X * (fit.risks * sets.exposures(g * fit.hazards))[:, None])
            return own - means.T @ (means * (g * sets.term_weight)[:, None])

        def scores(g: Array) -> Array:
            seen = X.T * sets.at_events(g) - sets.at_events(means.T * g)
            due = X.T * sets.exposures(g * fit.hazards) - sets.exposures(means.T * g * fit.hazards)
            return (events * seen - fit.risks * due).T

        information = np.block([[block(g * h) for h in basis] for g in basis])
        return information, np.hstack(list(map(scores, basis)))

    def sides(self, rows: Rows, columns: Array) -> tuple[Array, Array]:
        """An event less a row at risk then. Most such pairs follow from others, by a chain."""
        sets, events = self.sets, np.flatnonzero(self.sets.is_event)
        example = np.empty(len(sets.size), int)
        example[sets.end[events] - 1] = events
        # Where the next group's event was not at risk, the chain breaks.
        breaks = np.flatnonzero(sets.first[example[1:]] > np.arange(len(example) - 1))
        low, high = np.searchsorted(breaks, [sets.first, sets.end - 1])
        counts = np.maximum(high - low, 0)
        owners = np.arange(len(columns)).repeat(counts)
        crossed = breaks[np.arange(len(owners)) - (np.cumsum(counts) - counts - low)[owners]]
        censored = np.flatnonzero(~sets.is_event & (sets.first < sets.end))
        links = np.setdiff1d(np.arange(len(example) - 1), breaks)
        ahead = example[np.r_[crossed, sets.end[censored] - 1, links]]
        behind = np.r_[owners, censored, example[links + 1]]
        tied = columns[events] - columns[example[sets.end[events] - 1]]
        return columns[ahead] - columns[behind], tied
