"""Whether each slope is the same throughout: at all times, or at all of an ordinal y's cutpoints.

Those are the *phases* of a model. The test is the score test of further columns, which are x times
a function of the phase. For hazards it is Grambsch and Therneau's (1994), as in R's ``cox.zph``.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from scipy import special

from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.linear.rows import Rows


class Phases(NamedTuple):
    share: Array  # of the outcomes that come before each
    position: Array  # its time, or its number


@runtime_checkable
class Proportional(Protocol):
    """A family whose slopes are assumed to hold in every phase."""

    assumption: str
    degree: int  # of the polynomials in the share that the test looks for
    rows: Rows

    def phases(self) -> Phases: ...

    def varying(self, eta: Array, X: Array, basis: Array) -> tuple[Array, Array]:
        """The information and each observation's score, of X times each function in turn.

        ``basis`` has a row for each function, of the phases. Any cutpoints are allowed for.
        """


class Test(NamedTuple):
    statistic: float
    df: int
    p_value: float


@dataclass(frozen=True)
class Proportionality:
    """At the fit η, for these independent columns of the user's rows."""

    family: Proportional
    eta: Array
    X: Array
    is_robust: bool  # whether the scores' own variance replaces the information

    @lazy
    def _sd(self) -> Array:
        return self.X.std(axis=0)

    def _varying(self, basis: Array) -> tuple[Array, Array]:
        return self.family.varying(self.eta, (self.X - self.X.mean(axis=0)) / self._sd, basis)

    def _covariance(self, information: Array, scores: Array) -> Array:
        rows = self.family.rows.plain
        if not (self.is_robust and rows):
            return information
        if rows.clusters is None:
            return scores.T @ (scores / rows.copies[:, None])
        sums = pd.DataFrame(scores).groupby(rows.clusters[:, 0]).sum().to_numpy()
        return sums.T @ sums

    def tests(self, terms: list[Array]) -> list[Test]:
        """For each set of columns."""
        share, p = self.family.phases().share, self.X.shape[1]
        degree = min(self.family.degree, len(np.unique(share)) - 1)
        information, scores = self._varying(np.vander(share - share.mean(), degree + 1, True).T)
        fits = _inverse(information[:p, :p]) @ information[:p, p:]
        scores = scores[:, p:] - scores[:, :p] @ fits
        left = self._covariance(information[p:, p:] - information[p:, :p] @ fits, scores)
        found, total, floor = [], scores.sum(axis=0), 1e-10 * information.max()
        for columns in terms:
            own = (p * np.arange(degree)[:, None] + columns).ravel()
            values, vectors = np.linalg.eigh(left[np.ix_(own, own)])
            df = int((seen := values > floor).sum())
            statistic = float(((total[own] @ vectors)[seen] ** 2 / values[seen]).sum())
            found.append(
                Test(statistic, df, float(special.chdtrc(df, statistic)) if df else np.nan)
            )
        return found

    def changes(self, columns: Array, count: int) -> tuple[Array, Array, Array]:
        """In up to so many runs of phases: their middles, and each column's change of slope and se.

        One Newton step frees one column at a time to differ from run to run.
        """
        position, p = self.family.phases().position, self.X.shape[1]
        ranks = np.searchsorted(np.sort(position), position)
        runs = np.unique(ranks * count // len(ranks), return_inverse=True)[1]
        basis = (runs == np.arange(size := runs.max() + 1)[:, None]) * 1.0
        information, scores = self._varying(basis)
        steps, se = np.empty((2, len(columns), size))
        for i, j in enumerate(columns):
            constant = np.delete(np.tile(np.eye(p), (size, 1)), j, axis=1)
            merge = np.hstack([np.eye(size * p)[:, j::p], constant])
            inverse = _inverse(own := merge.T @ information @ merge)[:size]
            steps[i] = inverse @ (scores.sum(axis=0) @ merge)
            se[i] = np.sqrt(np.diag(inverse @ self._covariance(own, scores @ merge) @ inverse.T))
        middles = np.array([np.median(position[run > 0]) for run in basis])
        units = self._sd[columns, None]
        return middles, np.where(se > 0, steps, np.nan) / units, se / units


def _inverse(information: Array) -> Array:
    return np.linalg.pinv(information, 1e-11, hermitian=True)
