"""From the stored coefficients and draws, which are in the user's units, to the working problem."""

from functools import partial
from typing import Any

import numpy as np

from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.pooling.draws import PooledDraws, pooled_fields
from bayesridge.bayesian.priors.base import Hierarchical, Prior
from bayesridge.ground.arrays import Array
from bayesridge.linear.targets import to_working
from bayesridge.linear.working import WorkingProblem
from bayesridge.storage.absent import Outline
from bayesridge.storage.netcdf import Groups


def read_draws(
    groups: Groups, problem: WorkingProblem, prior: Prior, scales: dict[str, Any]
) -> Draws:
    """``scales`` has the σ and the τ that the posterior held fixed, if it did."""
    posterior, design = groups["posterior"], problem.design
    chains = posterior.sizes["chain"]
    count = chains * posterior.sizes["draw"]

    def values(name: str) -> Array:
        """One column for each draw."""
        return posterior[name].values.reshape(count, -1).T

    coefficients = np.zeros((1 + len(design.sd), count))
    coefficients[1 + design.fitted] = values("beta")
    if design.terms.fit_intercept:
        coefficients[:1] = values("intercept")
    theta, noise = to_working(problem, coefficients)
    sigma, tau = (
        values(name)[0] if name in posterior else np.full(count, scales[name])
        for name in ("sigma", "tau")
    )
    make: Any = Draws
    if isinstance(design, Outline) and len(design.free):  # it lacks their cross-products
        make = partial(Draws, is_noise_normal=False)
    if "pooled" in posterior:
        make = partial(PooledDraws, **pooled_fields(values, posterior))
    return make(
        problem=problem,
        chains=chains,
        theta=theta,
        noise=noise,
        sigma=sigma,
        tau=tau,
        stats={name: array.values for name, array in groups.get("sample_stats", {}).items()},
        dispersion=values("dispersion")[0] if "dispersion" in posterior else None,
        latent=prior.latent_of(values, tau) if isinstance(prior, Hierarchical) else None,
    )
