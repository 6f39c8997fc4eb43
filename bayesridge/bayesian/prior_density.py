"""A prior's log density, at posterior draws and along one slope.

A ``Tied`` prior has a formula for it. Any other registers its own two functions here.
"""

from functools import singledispatch

import numpy as np
import scipy

from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.priors.base import Prior, Tied
from bayesridge.bayesian.priors.horseshoe import Horseshoe
from bayesridge.ground.arrays import Array, slices
from bayesridge.linear.working import WorkingDesign


@singledispatch
def at_draws(prior: Prior, draws: Draws) -> dict[str, Array]:
    """Of the prior's free variables in the PyMC model, given τ, with a row for each draw.

    ``slopes`` is one term for all the penalized slopes, because a group's density does not factor.
    """
    assert isinstance(prior, Tied)
    design = draws.problem.design
    of_theta = prior.log_density(design, draws.theta.T, draws.tau)
    return {"slopes": of_theta - np.log(design.unit).sum()}


@at_draws.register
def _(prior: Horseshoe, draws: Draws) -> dict[str, Array]:
    values, stats = prior.latent_variables(draws), scipy.stats
    return {
        "local": stats.halfcauchy.logpdf(values["local"].T),
        "z": stats.norm.logpdf(values["z"].T),
    }


@singledispatch
def along(
    prior: Prior, design: WorkingDesign, theta: Array, j: int, values: Array, tau: float
) -> Array:
    """Up to a constant, as θⱼ takes these ``values`` and the rest of θ stays."""
    assert isinstance(prior, Tied)
    is_moved = np.arange(len(theta)) == j
    return np.concatenate(
        [
            prior.log_density(design, np.where(is_moved, values[part, None], theta), tau)
            for part in slices(len(values), 1e6 / len(theta))
        ]
    )


@along.register
def _(
    prior: Horseshoe, design: WorkingDesign, theta: Array, j: int, values: Array, tau: float
) -> Array:
    """The local scale is integrated out, on an even grid of its logarithm."""
    local = np.exp(np.arange(-25, 25, 0.1))
    sd = tau * np.sqrt(prior.latent_of(lambda _: local, np.array(tau)))
    given_local = scipy.stats.norm.logpdf(values[:, None], scale=sd)
    return scipy.special.logsumexp(given_local, axis=1, b=local / (1 + local**2))
