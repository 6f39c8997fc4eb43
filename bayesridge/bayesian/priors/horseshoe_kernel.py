"""The horseshoe's compiled steps, in the symbols of ``horseshoe.py``. ``constants`` is [slab].

With η = 1/local², r = τ²/slab² and m = θ²/2τ², the latent variable is u = 1/(η + r), and

    p(η | θ, τ) ∝ exp(−mη)/(1 + η) · √(1 + r/η).

The first factor is drawn exactly, and Metropolis's rule corrects for the second, which is near 1.
"""

import numpy as np
from numpy.random import Generator

from bayesridge.bayesian.priors.mixture_kernel import HalfT, log_half_t, redraw_step, variances_step
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner


@inner
def _precision(m: float, rng: Generator) -> float:
    """Draw η ∝ exp(−mη)/(1 + η), by rejection from 1/(1 + η) up to 1/m and an exponential tail."""
    body, tail = np.log1p(1 / m), 0.36787944117144233 / (1 + m)
    while True:
        place = (body + tail) * rng.random()
        if place < body:
            eta = np.expm1(place)
            if rng.standard_exponential() > m * eta:
                return eta
        else:
            eta = (1 + rng.standard_exponential()) / m
            if rng.random() * (1 + eta) < 1 + 1 / m:
                return eta


@inner
def _log_latent(latent: Array, r: float) -> float:
    """log p(u | τ) up to a constant: −Σ log(√η·(1 + η)), with η = 1/u − r."""
    total, product = 0.0, 1.0
    for j in range(len(latent)):
        u = latent[j]
        room = 1 - r * u  # ηu; the powers of u do not depend on τ
        if not room > 0:
            return -np.inf
        product *= room * (u + room) ** 2
        if not 1e-100 < product < 1e100:  # a logarithm for every term would cost more than the rest
            total, product = total + np.log(product), 1.0
    return -(total + np.log(product)) / 2


@inner
def _rescale(latent: Array, slab: float, tau: float, prior: HalfT, rng: Generator) -> float:
    """Move τ and hold v, which θ does not feel. It helps where the data determine every v."""
    log_factor = 3 * rng.standard_normal() / np.sqrt(len(latent))
    factor, r = np.exp(log_factor), (tau / slab) ** 2
    gain = log_half_t(tau * factor, prior) - log_half_t(tau, prior)
    product = 1.0
    for j in range(len(latent)):
        room = 1 - r * latent[j]
        product *= factor * (latent[j] + room) / (latent[j] + room * factor**2)
        if not 1e-100 < product < 1e100:
            gain, product = gain + np.log(product), 1.0
    if not gain + np.log(product) > -rng.standard_exponential():
        return tau
    for j in range(len(latent)):
        latent[j] /= factor**2
    return tau * factor


@redraw_step
def redraw(
    theta: Array, latent: Array, constants: Array, tau: float, prior: HalfT, rng: Generator
) -> float:
    r = (tau / constants[0]) ** 2
    for j in range(len(theta)):
        # A chain may start at θ = 0, where no η is likeliest, and beyond the slab.
        m = max((theta[j] / tau) ** 2 / 2, 1e-30) if theta[j] else 0.5
        old, new = 1 / latent[j] - r, max(_precision(m, rng), 1e-12 * r)
        if old <= 0 or rng.random() ** 2 * (1 + r / old) < 1 + r / new:
            latent[j] = 1 / (new + r)
    return _rescale(latent, constants[0], tau, prior, rng) if prior.scale > 0 else tau


@variances_step
def variances(latent: Array, constants: Array, tau: float, out: Array) -> float:
    for j in range(len(out)):
        out[j] = tau * tau * latent[j]
    return _log_latent(latent, (tau / constants[0]) ** 2)
