"""What the fit to some rows predicts for any rows."""

from dataclasses import dataclass, replace

import numpy as np

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.new_levels import level_sds, nodes_for
from bayesridge.comparison.survival_prediction import Baseline
from bayesridge.frequentist.families.cox import Cox
from bayesridge.frequentist.families.problem import with_offset
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.rows import Rows, Selection
from bayesridge.linear.targets import fitted_values


@dataclass(frozen=True)
class FoldFit:
    data: Dataset  # of all the rows
    fit: Analysis
    training: Selection

    @classmethod
    def whole(cls, analysis: Analysis) -> "FoldFit":
        count = len(analysis.data.unstacked.observations.in_memory("Predicting the fitted rows"))
        return cls(analysis.data, analysis, np.arange(count))

    @property
    def _rows(self) -> Rows:
        return self.data.unstacked.observations.in_memory("Held-out rows")

    @lazy
    def _effects(self) -> Array:
        """Of all the levels, with 0 for one that no training row has."""
        pooling, stacking = self.data.observations.pooling, self.data.stacking
        assert pooling
        plain, effects = pooling.unstacked, np.zeros(pooling.Z.count)
        is_seen = np.isin(range(plain.Z.count), plain.of_rows(self.training)[1])
        effects[is_seen.repeat(len(stacking.positions) if stacking else 1)] = (
            self.fit.fitted.effects
        )
        return effects

    def eta(self, which: Selection) -> Array:
        """With the offset, and with a row for each linear predictor."""
        pooling, stacking = self.data.unstacked.observations.pooling, self.data.stacking
        rows = self._rows[which]
        X, Z = rows.X, pooling.Z[which] if pooling else None
        if stacking:
            X, Z = stacking.predictors(X), Z and stacking.random_predictors(Z)
        eta = fitted_values(
            self.fit.data.problem, X, self.fit.solution.theta, self.fit.solution.phi
        )
        eta = eta + Z.at(self._effects) if Z else eta
        return with_offset(rows, eta.reshape(-1, len(rows)).T).T

    def _unseen_sd(self, which: Selection) -> Array:
        """Of the effects of each row's levels that no training row has."""
        pooling, fit = self.data.unstacked.observations.pooling, self.fit
        if not (pooling and pooling.factors and fit.pooling) or fit.request.is_quadratic:
            return np.zeros(1)
        Z = pooling.Z.factors
        terms = (
            t[which].weighted(1.0 * ~np.isin(t.codes[which], t.codes[self.training]))
            for t in Z.terms
        )
        cholesky = fit.pooling.Z.cholesky(fit.level_scales, fit.partials)
        return level_sds(replace(Z[which], terms=tuple(terms)), cholesky)

    def predicted(self, which: Selection) -> Array:
        """The mean; (row, class) for classes; in a Cox model, the risk by the ``horizon``."""
        family, eta, sd = self.fit.family, self.eta(which), self._unseen_sd(which)
        nodes = nodes_for(sd, len(self.data.stacking.positions) if self.data.stacking else 1)
        if not isinstance(family, Cox):
            means = nodes.average(family.mean, eta, sd)
            return means.T if self.data.observations.classes else means[0]
        assert self._rows.times is not None
        strata, own = np.unique(self._rows.times[which, 2], return_inverse=True)
        cells = Baseline(family, strata, np.full(len(strata), horizon(self._rows)))
        baseline = cells.at(self.eta(self.training)[0])[own]
        return nodes.average(lambda each: -np.expm1(-family.mean(each) * baseline), eta, sd)[0]


def horizon(rows: Rows) -> float:
    """The median time of the events, at which a Cox model's predictions are judged."""
    assert rows.times is not None
    return float(np.median(rows.times[rows.y > 0, 1].repeat(rows.copies[rows.y > 0])))
