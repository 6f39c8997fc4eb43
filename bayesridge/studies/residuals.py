"""The penalized estimate's residuals on its own rows.

A whole number's raw residuals fall on stripes, whatever the fit. A *randomized quantile residual*
(Dunn and Smyth 1996) is Φ⁻¹(u), with u uniform between P(Y < y) and P(Y ≤ y) under the fit, and is
standard normal if the fit is the truth.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from bayesridge.comparison.analysis import Analysis
from bayesridge.frequentist.families.binomial import Binomial
from bayesridge.frequentist.families.gamma import Gamma
from bayesridge.frequentist.families.negative_binomial import NegativeBinomial
from bayesridge.frequentist.families.poisson import Poisson
from bayesridge.frequentist.families.problem import with_offset
from bayesridge.ground.arrays import Array
from bayesridge.ground.seeds import stream
from bayesridge.linear.rows import Selection
from bayesridge.studies.calibration import binned, half_width
from bayesridge.studies.fold_fit import FoldFit

_MOST_BINS = 20
_QUANTILE = "randomized quantile residual"
MOST_COPIES = 100_000  # of rows with counts, that a plot shows

# The distribution of a row's y, from the family, the row's mean and its size.
_DISTRIBUTIONS: dict[type, Callable[[Any, Array, Any], Any]] = {
    Binomial: lambda family, mean, trials: scipy.stats.binom(trials, mean),
    Poisson: lambda family, mean, trials: scipy.stats.poisson(mean),
    Gamma: lambda family, mean, size: scipy.stats.gamma(
        family.dispersion * size, scale=mean / (family.dispersion * size)
    ),
    NegativeBinomial: lambda family, mean, trials: scipy.stats.nbinom(
        family.dispersion, family.dispersion / (family.dispersion + mean)
    ),
}


@dataclass(frozen=True)
class Residuals:
    fitted: Array
    values: Array
    bins: pd.DataFrame  # the mean ``fitted`` and ``residual``, and the latter's ``half`` interval
    fitted_name: str
    name: str
    has_log_link: bool


def residuals(analysis: Analysis) -> Residuals:
    rows, family = analysis.data.unstacked.observations.in_memory("plot_residuals"), analysis.family
    shown = slice(0, None) if rows.counts is None else rows.repeated(MOST_COPIES)
    rows, pair = rows[shown], analysis.request.family
    rng = stream(analysis.request.chains.seed, "residuals")
    what = "mean count" if pair.reads == "counts" else family.words.mean
    if analysis.data.stacking:
        fitted, what, values, name = _stacked(analysis, shown, rng)
    elif family.is_quadratic:
        eta, what = analysis.line.at(rows.X) + analysis.level_effects(shown), "value"
        fitted, values, name = with_offset(rows, eta), rows.y - eta, "residual"
        if rows.precisions is not None:
            values, name = values * np.sqrt(rows.precisions), "residual × √weight"
    else:
        eta = analysis.line.at(rows.X) + analysis.level_effects(shown)
        fitted, name = family.mean(with_offset(rows, eta)), _QUANTILE
        sizes = family.sizes(rows)
        given = _DISTRIBUTIONS[type(family)](family, fitted, 1 if sizes is None else sizes)
        values = _normal_scores(given, analysis.likelihood.observed(rows), rng)

    found, count = [], int(np.clip(np.sqrt(len(rows)) / 2, 1, _MOST_BINS))
    for part in binned(fitted, rows.copies, count):
        mean = values[part].mean()
        scores = (values[part] - mean) / len(part)
        half = half_width(scores, rows[part], analysis.request.level)
        found.append([fitted[part].mean(), mean, half])
    bins = pd.DataFrame(found, columns=["fitted", "residual", "half"])
    return Residuals(fitted, values, bins, f"fitted {what}", name, pair.has_log_link)


def _stacked(
    analysis: Analysis, shown: Selection, rng: np.random.Generator
) -> tuple[Array, str, Array, str]:
    """The fit and the residuals, each with its name. Classes with no order take that of the fit."""
    rows, family = analysis.data.unstacked.observations.in_memory("plot_residuals"), analysis.family
    eta = FoldFit.whole(analysis).eta(slice(0, None))
    if rows.times is not None:
        return (
            eta[0, shown],
            "log hazard",
            family.score(rows.y, eta[0])[shown],
            "martingale residual",
        )
    shares, y = family.mean(eta[:, shown]), rows.y[shown].astype(int)
    own, ranks = shares[y, np.arange(len(y))], np.arange(len(shares))[:, None]
    fitted, what = eta[0, shown], "log-odds of passing the first cutpoint"
    if family.is_coupled:
        fitted, what = shares.max(axis=0), "probability of the likeliest class"
        ranks = shares.argsort(axis=0).argsort(axis=0)
        y = ranks[y, np.arange(len(y))]
    below = (shares * (ranks < y)).sum(axis=0) + rng.random(len(y)) * own
    return fitted, what, scipy.special.ndtri(np.clip(below, 1e-300, 1 - 1e-16)), _QUANTILE


def _normal_scores(given: Any, y: Array, rng: np.random.Generator) -> Array:
    """Each comes from its nearer tail, where a small probability keeps its digits."""
    u, mass = rng.random(len(y)), given.pmf(y) if (is_whole := hasattr(given, "pmf")) else 0
    below, above = given.cdf(y - is_whole) + u * mass, given.sf(y) + (1 - u) * mass
    tail = np.maximum(np.minimum(below, above), np.finfo(float).tiny)
    return np.where(below < above, 1, -1) * scipy.special.ndtri(tail)
