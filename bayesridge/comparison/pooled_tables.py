"""The pooled factors and their levels, as labelled tables."""

import numpy as np
import pandas as pd

from bayesridge.bayesian.pooling.draws import PooledDraws
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.on_rows import level_pulls
from bayesridge.ground.arrays import Array, Columns
from bayesridge.inputs.pooling import Pooling


def _pooled(analysis: Analysis) -> tuple[Pooling, PooledDraws]:
    assert analysis.pooling and isinstance(analysis.posterior, PooledDraws)
    return analysis.pooling, analysis.posterior


def scales_table(analysis: Analysis) -> pd.DataFrame:
    """The sd of each factor's effects."""
    pooling, posterior = _pooled(analysis)
    draws = posterior.level_scales
    columns = {"reml": analysis.level_scales, "median": np.median(draws, axis=1)}
    index = pd.Index(pooling.names, name="factor")
    return pd.DataFrame(columns | _credible(draws, analysis.request.level), index=index)


def levels_table(analysis: Analysis) -> pd.DataFrame:
    """``unpooled`` is one Newton step with no penalty, for one level while all else is held."""
    pooling, posterior = _pooled(analysis)
    effects, draws = analysis.fitted.effects + 0.0, posterior.effects
    pull, firmness = level_pulls(analysis.fitted, analysis.estimate)
    columns = {
        "rows": np.bincount(pooling.factors.codes.ravel()),
        "unpooled": effects + pull / firmness,
        "estimate": effects,
        "mode": analysis.checked.effects + 0.0,
        "mean": draws.mean(axis=1),
        "sd": draws.std(axis=1, ddof=1),
    }
    return pd.DataFrame(columns | _credible(draws, analysis.request.level), pooling.index)


def intraclass_correlations(analysis: Analysis) -> pd.DataFrame | None:
    """Of two rows that share a factor's level, and any level that holds it, given the columns.

    A yes or no has it on the scale of a latent response with logistic noise. For a count it depends
    on the row's mean, so there is none.
    """
    if analysis.request.family.reads == "counts":
        return None
    pooling, draws = _pooled(analysis)
    factors = pooling.factors
    every = range(len(factors.sizes))
    shared = np.array([[factors.parents(f, g) is not None for g in every] for f in every])
    noise = 1.0 if analysis.request.has_sigma else np.pi**2 / 3

    def correlations(sds: Array, sigma: Array | float) -> Array:
        return shared @ sds**2 / ((sds**2).sum(axis=0) + noise * sigma**2)

    columns = {"estimate": correlations(analysis.level_scales, analysis.sigma)}
    limits = _credible(correlations(draws.level_scales, draws.sigma), analysis.request.level)
    return pd.DataFrame(columns | limits, pooling.names)


def _credible(draws: Array, level: float) -> Columns:
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=1)
    return {"credible_low": low, "credible_high": high}
