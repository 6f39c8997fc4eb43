"""What an analysis says of new rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.likelihoods.base import Cases
from bayesridge.bayesian.pooling.draws import PooledDraws
from bayesridge.bayesian.predictions import Predictions
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.stretch import CurveSandwich, stretched
from bayesridge.frequentist.intervals.base import quantile
from bayesridge.frequentist.intervals.least_squares import LeastSquares, ols_exists
from bayesridge.frequentist.pooling.intervals import AtLevels
from bayesridge.ground.arguments import option
from bayesridge.ground.arrays import Array, Columns, slices
from bayesridge.ground.lazy import lazy
from bayesridge.ground.seeds import stream
from bayesridge.inputs.new_rows import NewRows
from bayesridge.inputs.reading import new_weights
from bayesridge.linear.targets import Targets, predictions

_CREDIBLE = ("mean", "credible_low", "credible_high")


@dataclass(frozen=True)
class Forecast:
    """New rows as targets: each one's linear predictor, with its offset."""

    analysis: Analysis
    rows: NewRows
    cases: Cases

    @lazy
    def columns(self) -> Targets:
        """Without the pooled levels. Any other new level's effect is its prior's mean."""
        data, rows = self.analysis.data, self.rows
        targets = predictions(data.design, rows.X)
        return replace(targets, fixed=targets.fixed + self._known)

    @property
    def _known(self) -> Array:
        rows = self.rows
        means = rows.novel @ self.analysis.data.terms.prior_mean[rows.like]
        return means if rows.offset is None else means + rows.offset

    @property
    def estimate(self) -> Array:
        found, levels = self.analysis.estimate_at(self.columns), self.rows.levels
        return found + levels.seen.at(self.analysis.fitted.effects) if levels else found

    @lazy
    def _like(self) -> Array:
        """For each new level, the position in θ of a column with the same prior."""
        return np.searchsorted(self.analysis.data.design.penalized, self.rows.like)

    @lazy
    def _novel(self) -> Targets:
        """The columns' targets, with θ followed by the effects of their new levels."""
        if not len(self._like):
            return self.columns
        novel = self.rows.novel * self.analysis.data.design.unit[self._like]
        return replace(self.columns, loading=np.hstack([self.columns.loading, novel]))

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
        return fitter.unpenalized.mixed.at_levels(self.rows.X, self._known, *levels)

    @lazy
    def shown(self) -> Targets:
        """The targets of ``posterior``, stretched to the errors in force."""
        targets = self._drawn[1] if self.rows.levels else self._novel
        if (stretch := self.analysis.stretch) is None:
            return targets
        mean, sd = self.posterior.moments(targets)
        estimated = self._at_levels.targets if self._at_levels else self.columns
        if curves := self.analysis.curve_sandwich:
            stretch, estimated = curves.credible, self._with_basis(curves)
        factors = stretch.factors(estimated, sd, self.analysis.request.level)
        return stretched(targets, mean, factors.limits)

    def _with_basis(self, curves: CurveSandwich) -> Targets:
        assert self.rows.levels
        return curves.columns.predictions(self.rows.X, self.rows.levels.seen)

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
        if method == "debiased" or (self.rows.levels and method and not self._at_levels):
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
        known = ~self.rows.novel.any(axis=1)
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
    if not family.family.has_sigma and (precisions != 1).any():
        raise ValueError(
            'weights are the precisions of new rows, and belong to family="gaussian". Leave them '
            "out."
        )
    if trials is not None:
        if family.reads != "labels":
            raise ValueError('trials belongs to family="binomial". Leave it out.')
        given = X[trials] if isinstance(trials, str) else trials
        if ((trials := new_weights(given, len(rows.index), "trials")) % 1).any():
            raise ValueError("trials must be whole numbers.")
    return Forecast(analysis, rows, Cases(precisions if family.family.has_sigma else None, trials))


def table(new: Forecast, scale: str) -> pd.DataFrame:
    """The mean response and a new response at each row."""
    on_link = option("scale", scale, ("response", "link")) == "link"
    columns = _least_squares(new) if new.analysis.request.is_quadratic else _linked(new, on_link)
    return pd.DataFrame(columns, index=new.rows.index)


def _least_squares(new: Forecast) -> Columns:
    analysis, level, w = new.analysis, new.analysis.request.level, new.cases.weights
    credible = new.posterior.at(new.shown, level)
    found = {"estimate": new.estimate} | {k: credible[k] for k in _CREDIBLE}
    found["predictive_low"], found["predictive_high"] = new.posterior.predictive(
        new.shown, level, w
    )
    fit = new.confidence
    narrow = wide = (fit["confidence_high"] - fit["confidence_low"]) / 2
    if not np.isnan(narrow).all():
        # Whatever the errors, a new response is taken to have the rows' average variance.
        ols = analysis.fitter.scales or LeastSquares(analysis.data.problem, analysis.request.sigma)
        wide = np.hypot(narrow, quantile(level, ols.dof) * ols.sigma / np.sqrt(w))
    for name, half in (("ols_confidence", narrow), ("ols_prediction", wide)):
        found[f"{name}_low"] = fit["confidence_estimate"] - half
        found[f"{name}_high"] = fit["confidence_estimate"] + half
    return found


def _linked(new: Forecast, on_link: bool) -> Columns:
    analysis, level, family = new.analysis, new.analysis.request.level, new.analysis.request.family
    shown = np.asarray if on_link else family.likelihood.mean
    credible = new.predictions.summary(level, on_link)
    found = {"estimate": shown(new.estimate)}
    found |= {name: credible[name] for name in _CREDIBLE}
    # A single yes or no has no interval worth giving.
    if not on_link and (family.reads != "labels" or new.cases.trials is not None):
        found["predictive_low"], found["predictive_high"] = _predictive_limits(new, level)
    if analysis.skewed:
        skewed = analysis.withholds(np.c_[np.ones(len(new.columns)), new.rows.X])
        found |= {name: np.where(skewed, np.nan, found[name]) for name in list(found)[1:]}
    fit = new.confidence
    return found | {name: shown(fit[name]) for name in ("confidence_low", "confidence_high")}


def _predictive_limits(new: Forecast, level: float) -> tuple[Array, Array]:
    """Counts with φ times their family's variance are taken as φ times a count with mean μ/φ."""
    predictions, trials = new.predictions, new.cases.trials
    inflation = new.analysis.variance.inflation
    if inflation == 1 or new.analysis.request.family.reads == "amounts":
        return predictions.limits(level)
    if trials is None:
        size: Any = inflation
        cases = new.cases._replace(offset=np.full(len(new.columns), -np.log(size)))
    else:
        cases = new.cases._replace(trials=np.maximum(np.rint(trials / inflation), 1))
        size = trials / cases.trials
    low, high = replace(predictions, cases=cases).limits(level)
    return np.floor(size * low + 1e-9), np.ceil(size * high - 1e-9)


def simulated(new: Forecast) -> dict[str, Array]:
    """Draws of the ``mean`` and of a new ``y``.

    Counts with φ times their family's variance get it from a gamma rate or a beta probability.
    """
    seed, extra = new.analysis.request.chains.seed, new.analysis.variance.inflation - 1
    draws, trials, rng = new.predictions.simulate(seed), new.cases.trials, stream(seed, "excess")
    mean = np.maximum(draws["mean"], 1e-300)
    if extra and new.analysis.request.family.reads == "counts":
        draws["y"] = rng.poisson(np.minimum(rng.gamma(mean / extra, extra), 1e18))
    elif extra and trials is not None:
        size = np.maximum((trials - 1) / extra - 1, 1e-3)
        chance = rng.beta(size * mean, size * np.maximum(1 - mean, 1e-300))
        draws["y"] = rng.binomial(trials.astype(np.int64), chance)
    return draws


def predictive_sd(new: Forecast) -> Array:
    """Of a new response of weight 1."""
    if (family := new.analysis.family).is_quadratic:
        return np.hypot(new.posterior.moments(new.shown)[1], new.posterior.noise_variance**0.5)
    draws, sd = new.draws, np.empty(len(new.columns))
    if draws.dispersion is not None:  # each draw has its own
        family = replace(cast(Any, family), dispersion=draws.dispersion)
    for part in slices(len(sd), 1e5 / len(draws.sigma)):
        mean = family.mean(draws.of(new.shown[part]))
        noise = family.variance(mean)
        sd[part] = np.sqrt(new.analysis.variance.inflation * noise.mean(axis=1) + mean.var(axis=1))
    return sd
