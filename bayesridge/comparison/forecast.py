"""New rows as targets of both views."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.likelihoods.base import Cases
from bayesridge.bayesian.pooling.draws import PooledDraws
from bayesridge.bayesian.predictions import Predictions
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.reference import mixed
from bayesridge.comparison.rubin import pooled_confidence
from bayesridge.comparison.stretch import CurveSandwich, stretched
from bayesridge.frequentist.intervals.base import quantile
from bayesridge.frequentist.intervals.least_squares import ols_exists
from bayesridge.frequentist.pooling.intervals import AtLevels
from bayesridge.ground.arrays import Array, Columns
from bayesridge.ground.lazy import lazy
from bayesridge.ground.seeds import stream
from bayesridge.inputs.new_rows import NewRows
from bayesridge.inputs.reading import new_weights
from bayesridge.inputs.stacked import stacked_rows
from bayesridge.linear.targets import Targets, predictions


@dataclass(frozen=True)
class Forecast:
    """Each row's linear predictor, with its offset; or the sums of them that ``mix`` gives."""

    analysis: Analysis
    rows: NewRows
    cases: Cases
    mix: Any = None  # a matrix with a column for each row

    def summed(self, mix: Any) -> "Forecast":
        """With a function's gradient as ``mix``, its intervals are the delta method's."""
        return replace(self, mix=mix)

    @property
    def _each(self) -> list["Forecast"]:
        """By each completed table, if there are several."""
        members = self.analysis.members
        return [replace(self, analysis=own) for own in members] if members[1:] else []

    def _mixed(self, values: Any) -> Any:
        if self.mix is None:
            return values
        return mixed(self.mix, values) if isinstance(values, Targets) else self.mix @ values

    @lazy
    def columns(self) -> Targets:
        """Without the pooled levels. Any other new level's effect is its prior's mean."""
        return self._mixed(self._by_row)

    @lazy
    def _by_row(self) -> Targets:
        targets = predictions(self.analysis.data.design, self.rows.X)
        return replace(targets, fixed=targets.fixed + self._known)

    @property
    def _known(self) -> Array:
        rows = self.rows
        means = rows.novel @ self.analysis.data.terms.prior_mean[rows.like]
        return means if rows.offset is None else means + rows.offset

    @property
    def estimate(self) -> Array:
        found, levels = self.analysis.estimate_at(self.columns), self.rows.levels
        return found + (self._mixed(levels.seen.at(self.analysis.fitted.effects)) if levels else 0)

    @lazy
    def unpenalized(self) -> Array:
        """η at the fit that the confidence intervals surround; NaN if there is none."""
        analysis, rows = self.analysis, self.rows
        if self._each:
            return np.mean([own.unpenalized for own in self._each], axis=0)
        if (fit := analysis.fitter.unpenalized.coefficients(analysis.confidence_method)) is None:
            return np.full(len(self.columns), np.nan)
        (level, *slopes), effects = fit
        eta = level + (rows.X - analysis.data.design.shift) @ slopes + self._known
        return self._mixed(eta + (rows.levels.seen.at(effects) if rows.levels else 0))

    @lazy
    def _like(self) -> Array:
        """For each new level, the position in θ of a column with the same prior."""
        return np.searchsorted(self.analysis.data.design.penalized, self.rows.like)

    @lazy
    def _novel(self) -> Targets:
        """The columns' targets, with θ followed by the effects of their new levels."""
        if not len(self._like):
            return self._by_row
        novel = self.rows.novel * self.analysis.data.design.unit[self._like]
        return replace(self._by_row, loading=np.hstack([self._by_row.loading, novel]))

    @lazy
    def _drawn(self) -> tuple[Draws, Targets]:
        """The posterior's draws, with each new level's effect from its prior; and their targets."""
        analysis, design, levels = self.analysis, self.analysis.data.design, self.rows.levels
        draws, seed = analysis.posterior.draws, analysis.request.chains.seed
        rng, effects = stream(seed, "new levels"), []
        for j in self._like:
            alone = replace(design, penalized=design.penalized[[j]], unit=design.unit[[j]])
            effects.append(analysis.prior.draw(alone, draws.tau, rng).T)
        draws = replace(draws, theta=np.vstack([draws.theta, *effects])) if effects else draws
        if levels and isinstance(draws, PooledDraws):
            return draws.with_levels(self._novel, *levels, seed)
        return draws, self._novel

    @property
    def draws(self) -> Draws:
        return self._drawn[0]

    @property
    def posterior(self) -> Any:
        """An exact posterior needs no draws for the new levels."""
        posterior = self.analysis.posterior
        return self.draws if isinstance(posterior, Draws) else posterior

    @lazy
    def _at_levels(self) -> AtLevels | None:
        """None without pooled factors, or without a mixed model that is free of the penalty."""
        fitter, levels = self.analysis.fitter, self.rows.levels
        if not (levels and fitter.scales) or fitter.scales.shrunk:
            return None
        return fitter.unpenalized.mixed.at_levels(self.rows.X, self._known, *levels, self.mix)

    @lazy
    def targets(self) -> Targets:
        """Of ``posterior``."""
        return self._mixed(self._drawn[1] if self.rows.levels else self._novel)

    @lazy
    def shown(self) -> Targets:
        """The same, stretched to the errors in force."""
        if self.analysis.stretch is None:
            return self.targets
        return stretched(self.targets, self.moments[0], self.factors)

    @lazy
    def moments(self) -> tuple[Array, Array]:
        return self.posterior.moments(self.targets)

    @lazy
    def factors(self) -> Array:
        """What the errors in force stretch each posterior by."""
        if (stretch := self.analysis.stretch) is None:
            return np.ones(len(self.targets))
        estimated = self._at_levels.targets if self._at_levels else self.columns
        if curves := self.analysis.curve_sandwich:
            stretch, estimated = curves.credible, self._with_basis(curves)
        return stretch.factors(estimated, self.moments[1], self.analysis.request.level).limits

    def _with_basis(self, curves: CurveSandwich) -> Targets:
        assert self.rows.levels
        return self._mixed(curves.columns.predictions(self.rows.X, self.rows.levels.seen))

    @property
    def predictions(self) -> Predictions:
        cases = self.cases
        if self.analysis.request.family.reads == "amounts":  # a smaller shape gives the variance
            given = np.ones(len(self.columns)) if cases.weights is None else cases.weights
            cases = cases._replace(weights=given / self.analysis.variance.inflation)
        return Predictions(self.analysis.likelihood, self.draws, self.shown, cases)

    @property
    def confidence(self) -> Columns:
        """From the unpenalized fit, where there is one. NaN for the rows of a new level."""
        analysis, method = self.analysis, self.analysis.confidence_method
        if each := [own.confidence for own in self._each]:
            return pooled_confidence(each, analysis.residual_df, analysis.request.level)
        is_by_row = self.mix is None or self.rows.levels  # each row would need its own debiasing
        if (method == "debiased" and is_by_row) or (
            self.rows.levels and method and not self._at_levels
        ):
            is_plain = analysis.request.is_quadratic and not self.rows.levels
            method = "ols" if is_plain and ols_exists(analysis.data.design) else None
        view, level = analysis.confidence_by(method, many=True), analysis.request.level
        if not (method and (at_levels := self._at_levels)):
            found = view.at(self.columns, level)
        elif curves := analysis.curve_sandwich:
            found = at_levels.confidence(analysis.fitter.unpenalized.mixed, level)
            centre, se = found["confidence_estimate"], found["confidence_se"]
            factors = curves.confidence.factors(self._with_basis(curves), se, level)
            half = np.maximum(
                found["confidence_high"] - centre, factors.limits * se * quantile(level, np.inf)
            )
            found |= {"confidence_low": centre - half, "confidence_high": centre + half}
        else:
            found = at_levels.confidence(view, level)
        is_novel = self.rows.novel.any(axis=1)
        known = ~is_novel if self.mix is None else abs(self.mix) @ is_novel == 0
        return {name: np.where(known, values, np.nan) for name, values in found.items()}


def forecast(
    analysis: Analysis,
    X: Any,
    offset: Any,
    unseen: str,
    weights: Any = 1.0,
    trials: Any = None,
    exposure: Any = None,
    typical: Collection[str] = (),
) -> Forecast:
    rows = analysis.data.reader.read(X, unseen, offset, exposure, typical)
    family = analysis.request.family
    precisions = new_weights(weights, len(rows.index))
    has_precisions = family.family.has_sigma or family.family.is_scaled
    if not has_precisions and (precisions != 1).any():
        raise ValueError(
            'weights are the precisions of new rows, and belong to family="gaussian" and "gamma". '
            "Leave them out."
        )
    if trials is not None:
        if family.reads != "labels":
            raise ValueError('trials belongs to family="binomial". Leave it out.')
        given = X[trials] if isinstance(trials, str) else trials
        if ((trials := new_weights(given, len(rows.index), "trials")) % 1).any():
            raise ValueError("trials must be whole numbers.")
    if stacking := analysis.data.stacking:
        rows = stacked_rows(rows, stacking)
    return Forecast(analysis, rows, Cases(precisions if has_precisions else None, trials))
