"""The multivariate Laplace prior's compiled steps.

θ_g ~ N(0, τ²u_g/|g|·I), with one latent u_g ~ Gamma((k + 1)/2, scale 2) for a group of k columns.
``constants`` holds each group's √|g|, then each column's group.
"""

import numpy as np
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
    count, total = len(latent), 0.0
    for g in range(count):  # until it is drawn, each latent variable's place holds √|g|·‖θ_g‖
        latent[g] = 0
    for j in range(len(theta)):
        latent[int(constants[count + j])] += theta[j] ** 2
    for g in range(count):
        latent[g] = constants[g] * np.sqrt(latent[g])
        total += latent[g]
    if prior.scale > 0:  # τ given θ, with u integrated out
        tau = accept_scale(total / rng.standard_gamma(float(len(theta))), tau, prior, rng)
    for g in range(count):
        latent[g] = mixing_variance(latent[g] / tau, rng)
    return tau


@variances_step
def variances(latent: Array, constants: Array, tau: float, out: Array) -> float:
    for j in range(len(out)):
        g = int(constants[len(latent) + j])
        out[j] = (tau / constants[g]) ** 2 * latent[g]
    return 0.0
