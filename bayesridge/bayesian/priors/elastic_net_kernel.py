"""The elastic-net prior's compiled steps, in the symbols of ``elastic_net.py``.

Its Laplace factor is a mixture of N(0, uⱼ/a²) over latent uⱼ ~ Exponential(mean 2). Times the
Gaussian factor, θⱼ given uⱼ has variance vⱼ = 1/(a²/uⱼ + qⱼ), and what is left over makes
p(uⱼ | τ) proportional to √vⱼ/Zⱼ. ``constants`` holds the penalty factors, then ρ.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesridge.bayesian.priors.mixture_kernel import (
    HalfT,
    log_half_t,
    mixing_variance,
    redraw_step,
    variances_step,
)
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner

_STEPS = 4  # of Metropolis's, for τ given θ


@inner
def _tie(constants: Array, tau: float) -> float:
    rho = constants[-1]
    return rho * tau + (1 - rho) * tau * tau


@inner
def _log_erfcx(x: float) -> float:
    if x < 25:
        return x * x + math.log(math.erfc(x))
    t = 1 / (2 * x * x)  # erfc underflows, and its asymptotic series has 12 digits
    return math.log((1 - t * (1 - 3 * t * (1 - 5 * t * (1 - 7 * t)))) / (x * math.sqrt(math.pi)))


@inner
def _log_normalizer(constants: Array, c: float) -> float:
    """Σ log Zⱼ, up to a constant. Neighbours mostly share a penalty factor, and so a Z."""
    rho, total, log_z = constants[-1], 0.0, 0.0
    for j in range(len(constants) - 1):
        if j == 0 or constants[j] != constants[j - 1]:
            q = (1 - rho) / (c * constants[j])
            log_z = _log_erfcx(rho / c / math.sqrt(2 * q)) - math.log(q) / 2
        total += log_z
    return total


@redraw_step
def redraw(
    theta: Array, latent: Array, constants: Array, tau: float, prior: HalfT, rng: Generator
) -> float:
    rho = constants[-1]
    if prior.scale > 0:  # τ given θ, with u integrated out
        penalty, height = 0.0, -np.inf
        for j in range(len(theta)):
            penalty += rho * abs(theta[j]) + (1 - rho) * theta[j] ** 2 / (2 * constants[j])
        for step in range(_STEPS + 1):  # step 0 finds the height at the current τ
            new = tau * math.exp(rng.standard_normal() * min(step, 1) * 2 / math.sqrt(len(theta)))
            c = _tie(constants, new)
            there = log_half_t(new, prior) - penalty / c - _log_normalizer(constants, c)
            if there > height - rng.standard_exponential():
                tau, height = new, there
    a = rho / _tie(constants, tau)
    for j in range(len(theta)):
        latent[j] = mixing_variance(a * abs(theta[j]), rng)
    return tau


@variances_step
def variances(latent: Array, constants: Array, tau: float, out: Array) -> float:
    rho, c, total = constants[-1], _tie(constants, tau), 0.0
    for j in range(len(out)):
        out[j] = 1 / ((rho / c) ** 2 / latent[j] + (1 - rho) / (c * constants[j]))
        total += math.log(out[j]) / 2
    return total - _log_normalizer(constants, c)
