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


def _credible(draws: Array, level: float) -> Columns:
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=1)
    return {"credible_low": low, "credible_high": high}
