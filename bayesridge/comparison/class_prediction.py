"""Each class's probability at new rows. Its intervals are formed on its log-odds."""

from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import sparse, special

from bayesridge.bayesian.likelihoods.base import Coupled
from bayesridge.bayesian.likelihoods.classes import Classes
from bayesridge.bayesian.predictions import Predictions
from bayesridge.comparison.forecast import Forecast
from bayesridge.ground.arrays import Array, slices, sorted_quantiles
from bayesridge.ground.limits import require_memory
from bayesridge.ground.parallel import run

_STEP = 1e-6  # in η, for the gradient


def by_row(rows: pd.Index, inner: Any, name: str) -> pd.MultiIndex:
    return pd.MultiIndex.from_product(
        [rows.to_flat_index(), inner], names=[rows.name or "row", name]
    )


def class_table(new: Forecast, on_link: bool) -> pd.DataFrame:
    """``mean`` is never stretched, so that a row's means add up to 1."""
    analysis, count = new.analysis, len(new.rows.index)
    likelihood, level = cast(Classes, analysis.likelihood), analysis.request.level
    shown = np.asarray if on_link else special.expit
    estimate, free = (eta.reshape(-1, count) for eta in (new.estimate, new.unpenalized))
    factors = np.ones((len(analysis.data.observations.classes), count))
    if analysis.stretch:
        factors = new.summed(_gradient(likelihood, estimate)).factors.reshape(-1, count)

    def summarize(part: slice) -> Array:
        odds = log_odds(likelihood, _etas(new, part))
        centre, mean = odds.mean(axis=-1), shown(odds).mean(axis=-1)
        odds.sort(axis=-1)
        tails = sorted_quantiles(odds.reshape(centre.size, -1), [(1 - level) / 2, (1 + level) / 2])
        tails = centre + factors[:, part] * (tails.reshape(2, *centre.shape) - centre)
        return np.array([mean, *shown(tails)])

    credible = np.concatenate(run(summarize, _parts(new), "Predicting"), axis=-1)
    centre, half = log_odds(likelihood, free), np.full(factors.shape, np.nan)
    if not np.isnan(free).any():
        fit = new.summed(_gradient(likelihood, free)).confidence
        half = (fit["confidence_high"] - fit["confidence_estimate"]).reshape(half.shape)
    values = [
        shown(log_odds(likelihood, estimate)),
        *credible,
        shown(centre - half),
        shown(centre + half),
    ]
    names = [
        "estimate",
        "mean",
        "credible_low",
        "credible_high",
        "confidence_low",
        "confidence_high",
    ]
    index = by_row(new.rows.index, analysis.data.observations.classes, "class")
    return pd.DataFrame(
        {name: each.T.ravel() for name, each in zip(names, values, strict=True)}, index
    )


def mean_probabilities(new: Forecast) -> Array:
    """(row, class): the posterior means."""

    def means(part: slice) -> Array:
        return new.analysis.likelihood.mean(_etas(new, part)).mean(axis=-1).T

    return np.vstack(run(means, _parts(new)))


def class_draws(new: Forecast) -> dict[str, Array]:
    """The model's own draws of each class's probability, and of a new row's class."""
    analysis, draws, count = new.analysis, new.draws, len(new.rows.index)
    classes = analysis.data.observations.classes
    what = f"{len(draws.sigma):,} draws for each class of {count:,} rows"
    require_memory(
        3 * len(classes) * count * len(draws.sigma), what, "Predict fewer rows at a time."
    )
    blocks = len(new.targets) // count
    codes = Predictions(analysis.likelihood, draws, new.targets, new.cases, blocks)
    labels = np.asarray(classes)[codes.responses(analysis.request.chains.seed)]
    means = analysis.likelihood.mean(_etas(new, slice(0, count))).T
    return {
        "mean": means.reshape(draws.chains, -1, count, len(classes)),
        "y": labels.reshape(draws.chains, -1, count),
    }


def log_odds(likelihood: Classes, eta: Array) -> Array:
    """Of each class against all the others. Only the likeliest could lose digits to 1 − p."""
    logs = likelihood.log_probabilities(eta)
    shares, is_top = np.exp(logs), np.zeros(logs.shape, bool)
    np.put_along_axis(is_top, logs.argmax(axis=0)[None], True, 0)
    others = np.where(is_top, (shares * ~is_top).sum(axis=0), 1 - shares)
    return np.maximum(logs, -700) - np.log(np.maximum(others, 1e-300))


def _gradient(likelihood: Classes, eta: Array) -> Any:
    """Of each row's log-odds in its linear predictors, as a sparse matrix of blocks."""
    steps = _STEP * np.eye(len(eta))[:, :, None]
    slopes = np.array(
        [log_odds(likelihood, eta + h) - log_odds(likelihood, eta - h) for h in steps]
    )
    if isinstance(likelihood, Coupled):  # rounding must not suggest that their sum matters
        slopes -= slopes.mean(axis=0)
    block, own, row = np.indices(slopes.shape).reshape(3, -1)
    count = eta.shape[1]
    return sparse.csr_array(
        (slopes.ravel() / (2 * _STEP), (own * count + row, block * count + row))
    )


def _parts(new: Forecast) -> list[slice]:
    count = len(new.rows.index)
    return slices(count, 2e5 * count / len(new.targets) / len(new.draws.sigma))


def _etas(new: Forecast, part: slice) -> Array:
    """(block, row, draw)."""
    which = np.arange(0, len(new.targets), len(new.rows.index))[:, None] + np.r_[part]
    return new.draws.of(new.targets[which.ravel()]).reshape(*which.shape, -1)
