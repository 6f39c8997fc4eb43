"""What an analysis says of the mean and of a new response at new rows."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from bayesridge.comparison.class_prediction import class_draws, class_table
from bayesridge.comparison.forecast import Forecast
from bayesridge.frequentist.intervals.base import quantile
from bayesridge.frequentist.intervals.least_squares import LeastSquares
from bayesridge.ground.arguments import option
from bayesridge.ground.arrays import Array, Columns, slices
from bayesridge.ground.seeds import stream

_CREDIBLE = ("mean", "credible_low", "credible_high")


def table(new: Forecast, scale: str) -> pd.DataFrame:
    """The mean response and a new response at each row."""
    on_link = option("scale", scale, ("response", "link")) == "link"
    if new.analysis.data.observations.classes:
        return class_table(new, on_link)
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
        known = analysis.request.sigma
        fits = [
            own.fitter.scales or LeastSquares(own.data.problem, known) for own in analysis.members
        ]
        noise = np.mean([quantile(level, ols.dof) * ols.sigma for ols in fits])
        wide = np.hypot(narrow, noise / np.sqrt(w))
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
    if not (on_link or family.stacking) and (
        family.reads != "labels" or new.cases.trials is not None
    ):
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
    if new.analysis.data.observations.classes:
        return class_draws(new)
    if new.analysis.data.stacking:  # a partial likelihood gives no new response
        means = new.analysis.likelihood.mean(new.draws.of(new.shown)).T
        return {"mean": means.reshape(new.draws.chains, -1, len(new.shown))}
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
