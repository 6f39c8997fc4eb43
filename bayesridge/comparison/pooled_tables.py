"""The pooled factors and their levels, as labelled tables."""

import numpy as np
import pandas as pd

from bayesridge.comparison.pooled import PooledAnalysis
from bayesridge.comparison.pooled_check import level_pulls
from bayesridge.ground.arrays import Array, Columns


def scales_table(analysis: PooledAnalysis) -> pd.DataFrame:
    """The sd of each factor's effects."""
    draws = analysis.draws.level_scales
    columns = {"reml": analysis.level_scales, "median": np.median(draws, axis=1)}
    index = pd.Index(analysis.pooling.names, name="factor")
    return pd.DataFrame(columns | _credible(draws, analysis.request.level), index=index)


def levels_table(analysis: PooledAnalysis) -> pd.DataFrame:
    """``unpooled`` is one Newton step with no penalty, for one level while all else is held."""
    effects, draws = analysis.pooled_fit.joint.effects + 0.0, analysis.draws.effects
    pull, firmness = level_pulls(analysis.pooled_fit, analysis.estimate)
    columns = {
        "rows": np.bincount(analysis.pooling.factors.codes.ravel()),
        "unpooled": effects + pull / firmness,
        "estimate": effects,
        "mode": analysis.pooled_mode.effects + 0.0,
        "mean": draws.mean(axis=1),
        "sd": draws.std(axis=1, ddof=1),
    }
    return pd.DataFrame(columns | _credible(draws, analysis.request.level), analysis.pooling.index)


def intraclass_correlations(analysis: PooledAnalysis) -> pd.DataFrame | None:
    """Of two rows that share a factor's level, and any level that holds it, given the columns.

    A yes or no has it on the scale of a latent response with logistic noise. For a count it depends
    on the row's mean, so there is none.
    """
    if analysis.request.family.response == "counts":
        return None
    factors, draws = analysis.pooling.factors, analysis.draws
    every = range(len(factors.sizes))
    shared = np.array([[factors.parents(f, g) is not None for g in every] for f in every])
    noise = 1.0 if analysis.request.is_gaussian else np.pi**2 / 3

    def correlations(sds: Array, sigma: Array | float) -> Array:
        return shared @ sds**2 / ((sds**2).sum(axis=0) + noise * sigma**2)

    columns = {"estimate": correlations(analysis.level_scales, analysis.sigma)}
    limits = _credible(correlations(draws.level_scales, draws.sigma), analysis.request.level)
    return pd.DataFrame(columns | limits, analysis.pooling.names)


def _credible(draws: Array, level: float) -> Columns:
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=1)
    return {"credible_low": low, "credible_high": high}
