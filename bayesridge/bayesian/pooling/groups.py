"""The pooled factors' variables in ArviZ's groups, with a row for each draw."""

import numpy as np
import scipy

from bayesridge.bayesian.hyperpriors import NU, draw_half_t
from bayesridge.bayesian.pooling.draws import PooledDraws
from bayesridge.ground.arrays import Array
from bayesridge.linear.cells import Factors
from bayesridge.linear.working import WorkingProblem

DIMS = {"pooled": ["level"], "pooled_z": ["level"], "pooled_tau": ["factor"]}


def posterior(draws: PooledDraws, factors: Factors) -> dict[str, Array]:
    effects, scales = draws.effects.T.copy(), draws.level_scales.T.copy()
    return {"pooled": effects, "pooled_z": effects / scales[:, factors.owner], "pooled_tau": scales}


def log_prior(draws: PooledDraws, factors: Factors) -> dict[str, Array]:
    values, stats = posterior(draws, factors), scipy.stats
    of_tau = np.log(2) + stats.t.logpdf(values["pooled_tau"], NU, scale=draws.problem.y_sd)
    return {"pooled_z": stats.norm.logpdf(values["pooled_z"]), "pooled_tau": of_tau}


def prior(
    problem: WorkingProblem, factors: Factors, count: int, rng: np.random.Generator
) -> dict[str, Array]:
    scales = draw_half_t(rng, problem.y_sd, count * len(factors.sizes)).reshape(count, -1)
    effects = scales[:, factors.owner] * rng.standard_normal((count, factors.count))
    return {"pooled": effects, "pooled_tau": scales}
