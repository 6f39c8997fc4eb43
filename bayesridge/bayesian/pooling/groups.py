"""The random terms' variables in ArviZ's groups, with a row for each draw."""

import numpy as np
import scipy

from bayesridge.bayesian.hyperpriors import NU, draw_half_t
from bayesridge.bayesian.pooling.draws import PooledDraws
from bayesridge.bayesian.pooling.priors import partial_shapes, sd_scales
from bayesridge.ground.arrays import Array
from bayesridge.inputs.pooling import Pooling
from bayesridge.linear.working import WorkingProblem

DIMS = {"pooled": ["level"], "pooled_z": ["level"], "pooled_tau": ["factor"]}
DIMS |= {"pooled_partial": ["pair"], "pooled_share": ["pair"]}


def _group(effects: Array, sds: Array, partials: Array) -> dict[str, Array]:
    found = {"pooled": effects.T.copy(), "pooled_tau": sds.T.copy()}
    if len(partials):
        found |= {"pooled_partial": partials.T.copy(), "pooled_share": (1 + partials.T) / 2}
    return found


def posterior(draws: PooledDraws, pooling: Pooling) -> dict[str, Array]:
    drawn = draws.effects, draws.level_scales, draws.partials
    return _group(*drawn) | {"pooled_z": pooling.Z.standardized(*drawn).T}


def log_prior(draws: PooledDraws, pooling: Pooling) -> dict[str, Array]:
    values, stats = posterior(draws, pooling), scipy.stats
    scales, shapes = sd_scales(pooling, draws.problem.y_sd), partial_shapes(pooling.Z)
    found = {
        "pooled_z": stats.norm.logpdf(values["pooled_z"]),
        "pooled_tau": np.log(2) + stats.t.logpdf(values["pooled_tau"], NU, scale=scales),
    }
    if len(shapes):
        found["pooled_share"] = stats.beta.logpdf(values["pooled_share"], shapes, shapes)
    return found


def prior(
    problem: WorkingProblem, pooling: Pooling, count: int, rng: np.random.Generator
) -> dict[str, Array]:
    Z, scales, shapes = pooling.Z, sd_scales(pooling, problem.y_sd), partial_shapes(pooling.Z)
    sds = (scales * draw_half_t(rng, 1.0, count * len(scales)).reshape(count, -1)).T
    z = rng.standard_normal((count, Z.count)).T
    partials = 2 * rng.beta(shapes, shapes, (count, len(shapes))).T - 1
    return _group(Z.effects(z, sds, partials), sds, partials)
