"""What an analysis says of new rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.likelihoods.base import Cases
from bayesridge.bayesian.predictions import Predictions
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.family_fitter import FIRTH_PREDICTIONS
from bayesridge.comparison.stretch import stretched
from bayesridge.frequentist.intervals.base import quantile
from bayesridge.frequentist.intervals.least_squares import LeastSquares, ols_exists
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
    def targets(self) -> Targets:
        """With the effect of each new level at its prior's mean."""
        data, rows = self.analysis.data, self.rows
        targets = predictions(data.design, rows.X)
        fixed = targets.fixed + rows.novel @ data.terms.prior_mean[rows.like]
        return replace(targets, fixed=fixed if rows.offset is None else fixed + rows.offset)

    @lazy
    def _like(self) -> Array:
        """For each new level, the position in θ of a column with the same prior."""
        return np.searchsorted(self.analysis.data.design.penalized, self.rows.like)

    @lazy
    def widened(self) -> Targets:
        """The targets, with θ followed by the effects of the new levels."""
        if not len(self._like):
            return self.targets
        novel = self.rows.novel * self.analysis.data.design.unit[self._like]
        return replace(self.targets, loading=np.hstack([self.targets.loading, novel]))

    @lazy
    def draws(self) -> Draws:
        """Of the posterior, and of each new level's effect from its prior."""
        draws, design = self.analysis.posterior.draws, self.analysis.data.design
        rng, effects = stream(self.analysis.request.chains.seed, "new levels"), []
        for j in self._like:
            alone = replace(design, penalized=design.penalized[[j]], unit=design.unit[[j]])
            effects.append(self.analysis.prior.draw(alone, draws.tau, rng).T)
        return replace(draws, theta=np.vstack([draws.theta, *effects])) if effects else draws

    @property
    def posterior(self) -> Any:
        """An exact posterior needs no draws for the new levels."""
        posterior = self.analysis.posterior
        return self.draws if isinstance(posterior, Draws) else posterior

    @lazy
    def shown(self) -> Targets:
        """The widened targets, stretched to the errors in force."""
        if (stretch := self.analysis.stretch) is None:
            return self.widened
        mean, sd = self.posterior.moments(self.widened)
        factors = stretch.factors(self.targets, sd, self.analysis.request.level)
        return stretched(self.widened, mean, factors.limits)

    @property
    def predictions(self) -> Predictions:
        return Predictions(self.analysis.likelihood, self.draws, self.shown, self.cases)

    def confidence(self, methods: tuple[str, ...]) -> Columns:
        """By the first method, if the analysis has none of these. NaN for a new level's rows."""
        analysis, design, asked = self.analysis, self.analysis.data.design, None
        if analysis.confidence_method in methods:
            asked = analysis.confidence_method
        elif analysis.confidence_method and ols_exists(design) and analysis.request.is_gaussian:
            asked = methods[0]
        view = analysis.confidence_by(FIRTH_PREDICTIONS if asked == "firth" else asked)
        columns, known = view.at(self.targets, analysis.request.level), ~self.rows.novel.any(axis=1)
        return {name: np.where(known, values, np.nan) for name, values in columns.items()}


def forecast(
    analysis: Analysis,
    X: Any,
    offset: Any,
    unseen: str,
    weights: Any = 1.0,
    trials: Any = None,
    exposure: Any = None,
) -> Forecast:
    rows, family = analysis.data.encode_new(X, unseen, offset, exposure), analysis.request.family
    precisions = new_weights(weights, len(rows.index))
    if family.family and (precisions != 1).any():
        raise ValueError(
            'weights are the precisions of new rows, and belong to family="gaussian". Leave them '
            "out."
        )
    if trials is not None:
        if family.response != "labels":
            raise ValueError('trials belongs to family="binomial". Leave it out.')
        given = X[trials] if isinstance(trials, str) else trials
        if ((trials := new_weights(given, len(rows.index), "trials")) % 1).any():
            raise ValueError("trials must be whole numbers.")
    return Forecast(analysis, rows, Cases(None if family.family else precisions, trials))


def table(new: Forecast, scale: str) -> pd.DataFrame:
    """The mean response and a new response at each row."""
    on_link = option("scale", scale, ("response", "link")) == "link"
    columns = _gaussian(new) if new.analysis.request.is_gaussian else _linked(new, on_link)
    return pd.DataFrame(columns, index=new.rows.index)


def _gaussian(new: Forecast) -> Columns:
    analysis, level, w = new.analysis, new.analysis.request.level, new.cases.weights
    credible = new.posterior.at(new.shown, level)
    found = {"estimate": analysis.estimate_at(new.targets)} | {k: credible[k] for k in _CREDIBLE}
    found["predictive_low"], found["predictive_high"] = new.posterior.predictive(
        new.shown, level, w
    )
    fit = new.confidence(("ols",))
    narrow = wide = (fit["confidence_high"] - fit["confidence_low"]) / 2
    if not np.isnan(narrow).all():
        # Whatever the errors, a new response is taken to have the rows' average variance.
        ols = LeastSquares(analysis.data.problem, analysis.request.sigma)
        wide = np.hypot(narrow, quantile(level, ols.dof) * ols.sigma / np.sqrt(w))
    for name, half in (("ols_confidence", narrow), ("ols_prediction", wide)):
        found[f"{name}_low"] = fit["confidence_estimate"] - half
        found[f"{name}_high"] = fit["confidence_estimate"] + half
    return found


def _linked(new: Forecast, on_link: bool) -> Columns:
    analysis, level, family = new.analysis, new.analysis.request.level, new.analysis.request.family
    shown = np.asarray if on_link else family.likelihood.mean
    credible = new.predictions.summary(level, on_link)
    found = {"estimate": shown(analysis.estimate_at(new.targets))}
    found |= {name: credible[name] for name in _CREDIBLE}
    # A single yes or no has no interval worth giving.
    if not on_link and (family.response == "counts" or new.cases.trials is not None):
        found["predictive_low"], found["predictive_high"] = _predictive_limits(new, level)
    if analysis.skewed:
        skewed = analysis.withholds(np.c_[np.ones(len(new.targets)), new.rows.X])
        found |= {name: np.where(skewed, np.nan, found[name]) for name in list(found)[1:]}
    fit = new.confidence(("ml", "firth"))
    return found | {name: shown(fit[name]) for name in ("confidence_low", "confidence_high")}


def _predictive_limits(new: Forecast, level: float) -> tuple[Array, Array]:
    """Counts with φ times their family's variance are taken as φ times a count with mean μ/φ."""
    predictions, trials = new.predictions, new.cases.trials
    if (inflation := new.analysis.variance.inflation) == 1:
        return predictions.limits(level)
    if trials is None:
        size: Any = inflation
        cases = new.cases._replace(offset=np.full(len(new.targets), -np.log(size)))
    else:
        cases = new.cases._replace(trials=np.maximum(np.rint(trials / inflation), 1))
        size = trials / cases.trials
    low, high = replace(predictions, cases=cases).limits(level)
    return np.floor(size * low + 1e-9), np.ceil(size * high - 1e-9)


def predictive_sd(new: Forecast) -> Array:
    """Of a new response of weight 1."""
    if (family := new.analysis.fitted.family) is None:
        return np.hypot(new.posterior.moments(new.shown)[1], new.posterior.noise_variance**0.5)
    draws, sd = new.draws, np.empty(len(new.targets))
    # A count's variance is μ + μ²/dispersion, which each draw has its own value of.
    dispersion = draws.dispersion
    for part in slices(len(sd), 1e5 / len(draws.sigma)):
        mean = family.mean(draws.of(new.shown[part]))
        noise = family.variance(mean) if dispersion is None else mean + mean**2 / dispersion
        sd[part] = np.sqrt(new.analysis.variance.inflation * noise.mean(axis=1) + mean.var(axis=1))
    return sd
