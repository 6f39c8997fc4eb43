"""The Laplace prior's compiled steps: θⱼ ~ N(0, τ²uⱼ), with latent uⱼ ~ Exponential(mean 2)."""

from numpy.random import Generator

from bayesridge.bayesian.priors.mixture_kernel import (
    HalfT,
    accept_scale,
    mixing_variance,
    redraw_step,
    variances_step,
)
from bayesridge.ground.arrays import Array


@redraw_step
def redraw(
    theta: Array, latent: Array, constants: Array, tau: float, prior: HalfT, rng: Generator
) -> float:
    if prior.scale > 0:  # τ given θ, with u integrated out
        total = 0.0
        for value in theta:
            total += abs(value)
        tau = accept_scale(total / rng.standard_gamma(float(len(theta))), tau, prior, rng)
    for j in range(len(theta)):
        latent[j] = mixing_variance(abs(theta[j]) / tau, rng)
    return tau


@variances_step
def variances(latent: Array, constants: Array, tau: float, out: Array) -> float:
    for j in range(len(out)):
        out[j] = tau * tau * latent[j]
    return 0.0
