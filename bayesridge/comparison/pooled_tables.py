"""The pooled factors and their levels, as labelled tables. Each intercept is at slopes of 0."""

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from bayesridge.bayesian.pooling.draws import PooledDraws
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.on_rows import row_scores
from bayesridge.ground.arrays import Array, Columns
from bayesridge.inputs.pooling import Pooling


def pooled_parts(analysis: Analysis) -> tuple[Pooling, PooledDraws]:
    assert analysis.pooling and isinstance(analysis.posterior, PooledDraws)
    return analysis.pooling, analysis.posterior


def scales_table(analysis: Analysis, centre: str = "median") -> pd.DataFrame:
    """Each factor's sds, then its correlations. ``centre`` may also be the posterior's mean."""
    pooling, posterior = pooled_parts(analysis)
    Z, count = pooling.Z.factors, len(pooling.Z.factors.lengths)
    later, earlier = np.array(Z.pairs, int).reshape(-1, 2).T

    def shown(sds: Array, partials: Array) -> Array:
        rows = np.tensordot(
            block_diag(*pooling.uncentring.blocks), Z.cholesky(sds[:count], partials), 1
        )
        sds = np.linalg.norm(rows, axis=1)
        with np.errstate(invalid="ignore"):  # an sd of 0 has no correlation
            correlations = (rows[later] * rows[earlier]).sum(axis=1) / (sds[later] * sds[earlier])
        return np.concatenate([sds, np.clip(correlations, -1, 1)])

    draws = shown(posterior.level_scales, posterior.partials)
    columns = {
        "reml": shown(analysis.level_scales, analysis.partials),
        centre: getattr(np, centre)(draws, axis=1),
    }
    index = pd.Index(pooling.sd_names[:count] + pooling.pair_names, name="factor")
    table = pd.DataFrame(columns | credible_limits(draws, analysis.request.level), index=index)
    ends = [span.stop for span in Z.sd_spans]
    return table.iloc[
        np.argsort(np.searchsorted(ends, np.r_[:count, later], "right"), kind="stable")
    ]


def levels_table(analysis: Analysis) -> pd.DataFrame:
    """``unpooled`` is one Newton step with no penalty, for one level while all else is held."""
    pooling, posterior = pooled_parts(analysis)
    Z, uncentring = pooling.Z.factors, pooling.uncentring
    score, information = row_scores(analysis.fitted, analysis.estimate)
    steps, rows = [], analysis.data.observations.in_memory("pooled")
    repeats = rows.stack * pooling.unstacked.Z.terms[0].size // Z.terms[0].size
    for term in Z.terms:
        Q, R = term.orthonormal(information)
        is_flat = (np.einsum("aal->al", R) == 0).any(axis=0)  # the level's rows determine no line
        blocks = np.where(is_flat, np.eye(term.width)[:, :, None], R).transpose(2, 0, 1)
        step = np.linalg.solve(blocks, (Q.transposed @ score).reshape(term.width, -1).T[:, :, None])
        steps.append(np.where(is_flat, np.nan, step[:, :, 0].T).ravel())
    effects, draws = analysis.fitted.effects[: Z.count], uncentring @ posterior.effects[: Z.count]
    columns = {
        "rows": np.concatenate(
            [np.tile(np.bincount(t.codes) // repeats, t.width) for t in Z.terms]
        ),
        "unpooled": uncentring @ (effects + np.concatenate(steps)),
        "estimate": uncentring @ effects + 0.0,
        "mode": uncentring @ analysis.checked.effects[: Z.count] + 0.0,
        "mean": draws.mean(axis=1),
        "sd": draws.std(axis=1, ddof=1),
    }
    index = pd.MultiIndex.from_tuples(
        pooling.owners(pooling.sd_names)[: Z.count], names=["factor", "level"]
    )
    return pd.DataFrame(columns | credible_limits(draws, analysis.request.level), index)


def singular_factors(analysis: Analysis) -> list[str]:
    """Those with slopes whose estimated covariance has fewer directions than they have columns."""
    pooling, root = pooled_parts(analysis)[0], analysis.fitted.model.mixed.root
    blocks = zip(pooling.names, root.blocks, strict=False)
    return [name for name, block in blocks if len(block) > 1 and not np.diag(block).all()]


def intraclass_correlations(analysis: Analysis) -> pd.DataFrame | None:
    """Of two rows that share a factor's level, and any level that holds it, given the columns.

    A yes or no has it on the scale of a latent response with logistic noise. Under a log link, in a
    Cox or multinomial model, or with random slopes there is none.
    """
    pooling, draws = pooled_parts(analysis)
    terms = pooling.Z.factors.terms
    family = analysis.request.family
    if family.has_log_link or family.family.is_coupled or not terms or pooling.has_slopes:
        return None
    shared = np.array([[inner.parents(outer) is not None for outer in terms] for inner in terms])
    noise = 1.0 if analysis.request.has_sigma else np.pi**2 / 3

    def correlations(sds: Array, sigma: Array | float) -> Array:
        variances = sds[: len(terms)] ** 2
        return shared @ variances / (variances.sum(axis=0) + noise * sigma**2)

    columns = {"estimate": correlations(analysis.level_scales, analysis.sigma)}
    limits = credible_limits(correlations(draws.level_scales, draws.sigma), analysis.request.level)
    return pd.DataFrame(columns | limits, pooling.names)


def credible_limits(draws: Array, level: float) -> Columns:
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=1)
    return {"credible_low": low, "credible_high": high}
