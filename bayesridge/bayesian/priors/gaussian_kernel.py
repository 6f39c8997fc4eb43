"""The Gaussian prior's compiled steps. It has no latent variables: every variance is τ²."""

import numpy as np
from numpy.random import Generator

from bayesridge.bayesian.priors.mixture_kernel import (
    HalfT,
    accept_scale,
    redraw_step,
    variances_step,
)
from bayesridge.ground.arrays import Array


@redraw_step
def redraw(
    theta: Array, latent: Array, constants: Array, tau: float, prior: HalfT, rng: Generator
) -> float:
    if prior.scale == 0:
        return tau
    squares = 0.0
    for value in theta:
        squares += value * value
    proposal = np.sqrt(squares / 2 / rng.standard_gamma(len(theta) / 2))
    return accept_scale(proposal, tau, prior, rng)


@variances_step
def variances(latent: Array, constants: Array, tau: float, out: Array) -> float:
    for j in range(len(out)):
        out[j] = tau * tau
    return 0.0
