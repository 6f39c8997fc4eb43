"""The proportional odds model, on the rows of ``Cumulative`` in ``linear/stacking.py``.

Two of an observation's three rows are logistic. The third has the gap between two cutpoints as η.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesridge.frequentist.families.base import LARGEST_ETA, Words
from bayesridge.frequentist.families.stacked import Stacked, whitened
from bayesridge.frequentist.proportionality import Phases
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows
from bayesridge.linear.stacking import ABOVE, BELOW, BETWEEN

# Cutpoints that have crossed have this loss. Should a search start there, their score and their
# curvature send the next step back to a gap of about the same size.
CROSSED, FIRM, LEAST_GAP = 1e30, 1e6, 1e-12


@dataclass(frozen=True)
class Ordinal(Stacked):
    words = Words(
        "ordinal logistic",
        "cumulative odds ratio",
        "log-odds of a higher class",
        "probability",
        "the classes are separated by {}",
        "a class has no rows",
    )
    kernel = f"{__name__}_kernel"
    assumption, degree = "odds", 3

    def mean(self, eta: Array) -> Array:
        """Each class's probability, from a row of log-odds for passing each cutpoint."""
        edge = np.full((1, *eta.shape[1:]), np.inf)
        past_lower, past_upper = np.concatenate([edge, eta]), np.concatenate([eta, -edge])
        gap = -np.expm1(past_upper - past_lower)
        return special.expit(past_lower) * special.expit(-past_upper) * gap

    def start(self, y: Array) -> Array:
        """The fit of the cutpoints alone."""
        shares = self.phases().share
        return self.rows.X[:, : len(shares)] @ special.logit(shares)

    def phases(self) -> Phases:
        """The cutpoints."""
        plain = self.rows.plain
        shares = np.cumsum(np.bincount(plain.y.astype(int), plain.w))[:-1] / plain.w.sum()
        return Phases(shares, np.arange(len(shares)))

    def varying(self, eta: Array, X: Array, basis: Array) -> tuple[Array, Array]:
        cuts, X = self.rows.X[:, : basis.shape[1]], np.tile(X, (3, 1))
        columns = np.hstack([X * -(cuts @ g)[:, None] for g in basis])
        matrix, residuals = whitened(self, self.rows, eta, np.hstack([cuts, columns]))
        Q, matrix = np.linalg.qr(matrix[:, : cuts.shape[1]])[0], matrix[:, cuts.shape[1] :]
        matrix = matrix - Q @ (Q.T @ matrix)
        return matrix.T @ matrix, sum(np.split(matrix * residuals[:, None], 3), np.zeros(1))

    def sides(self, rows: Rows, columns: Array) -> tuple[Array, Array]:
        used = rows.y <= BETWEEN
        return (columns * np.where(rows.y == BELOW, -1, 1)[:, None])[used], columns[:0]

    def loss(self, y: Array, eta: Array) -> Array:
        between = np.where(eta > LEAST_GAP, np.log1p(_slope(eta)), CROSSED)
        return _by_kind(y, -special.log_expit((2 * y - 1) * eta), between)

    def score(self, y: Array, eta: Array) -> Array:
        between, sign = np.where(eta > LEAST_GAP, _slope(eta), FIRM * (0.01 - 2 * eta)), 2 * y - 1
        return _by_kind(y, sign * special.expit(-sign * eta), between)

    def curvature(self, y: Array, eta: Array) -> Array:
        slope, odds = _slope(eta), np.exp(-np.abs(eta))
        return _by_kind(
            y, odds / (1 + odds) ** 2, np.where(eta > LEAST_GAP, slope * (1 + slope), FIRM)
        )


def _slope(gap: Array) -> Array:
    return 1 / np.expm1(np.clip(gap, LEAST_GAP, LARGEST_ETA))


def _by_kind(y: Array, logistic: Array, between: Array) -> Array:
    return np.where(y <= ABOVE, logistic, np.where(y == BETWEEN, between, 0))
