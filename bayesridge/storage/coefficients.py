"""From the stored coefficients and draws, which are in the user's units, to the working problem."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.pooling.draws import PooledDraws, pooled_fields
from bayesridge.bayesian.priors.base import Hierarchical, Prior
from bayesridge.ground.arrays import Array
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import WorkingProblem
from bayesridge.storage.absent import Outline
from bayesridge.storage.netcdf import Groups


def to_working(problem: WorkingProblem, values: Array) -> tuple[Array, Array]:
    """θ and the noise of ``linear/targets.py``. Each column holds an intercept, then the slopes."""
    design, beta = problem.design, values[1:]
    theta = (beta - design.terms.prior_mean[:, None])[design.penalized] / design.unit[:, None]
    level = values[:1] + design.shift @ beta - problem.y_shift
    gamma = np.vstack([level[: int(design.terms.fit_intercept)], beta[design.free]])
    return theta, design.R @ gamma + design.C @ theta - problem.free_y[:, None]


@dataclass(frozen=True)
class _OutlineDraws(Draws):
    """Without the cross-products, the noise of unpenalized columns is not known to be normal."""

    def predictive(self, targets: Targets, level: float, weights: Array) -> tuple[Array, Array]:
        if not len(self.problem.design.free):
            return super().predictive(targets, level, weights)
        loading = np.hstack([targets.loading, targets.free])
        drawn = replace(self, theta=np.vstack([self.theta, self.noise]))
        whole = replace(targets, loading=loading, free=np.zeros_like(targets.free))
        return Draws.predictive(drawn, whole, level, weights)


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
    make: Any = _OutlineDraws if isinstance(design, Outline) else Draws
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
