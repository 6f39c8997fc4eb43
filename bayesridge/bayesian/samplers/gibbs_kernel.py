"""Blocked Gibbs sampling under any prior that is a scale mixture of normals, compiled.

Each sweep draws the prior's latent variables given θ, then σ and τ, then all of θ at once (on wide
data as in Bhattacharya et al. 2016). The symbols are those of ``state_kernel.py``.
"""

from typing import Any

import numpy as np

from bayesridge.bayesian.hyperpriors import NU
from bayesridge.bayesian.samplers.algebra_kernel import (
    backward,
    forward,
    tridiagonalize,
    weighted_products,
)
from bayesridge.bayesian.samplers.slice_kernel import slice_scales
from bayesridge.bayesian.samplers.state_kernel import SIGMA, TAU, Chain, Model, factor, misfit
from bayesridge.bayesian.samplers.stir_kernel import stir
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner, kernel
from bayesridge.ground.random_kernel import gamma, normal
from bayesridge.ground.vector_kernel import copy, dot, project, subtract

_OVERSHOOT = 0.25  # about the correlation that the latent variables leave between draws


@inner
def conjugate_sigma(rss: float, dof: float, sigma: float, scale: float, rng: int) -> float:
    """A half-t prior is an inverse-gamma mixture of inverse gammas, so both steps are exact."""
    rate = NU * gamma(rng, (NU + 1) / 2) / (NU / sigma**2 + 1 / scale**2)
    return np.sqrt((rss / 2 + rate) / gamma(rng, (dof + NU) / 2))


@inner
def _redraw_theta(model: Model, chain: Chain, overshoot: float, rng: int) -> None:
    """The draw is correlated by about −``overshoot`` with the last (Adler 1981)."""
    theta, v, L, x, sigma = chain.theta, chain.v, chain.L, chain.x, chain.scales[SIGMA]
    spread = np.sqrt(1 - overshoot * overshoot)
    if model.wide:  # draw from the prior, then correct by the misfit to noisy data
        for j in range(len(theta)):
            chain.normals[j] = spread * normal(rng) - overshoot * chain.normals[j]
        for j in range(len(theta)):
            theta[j] = np.sqrt(v[j]) * chain.normals[j]
        misfit(model, theta, x)
        for i in range(len(x)):
            x[i] -= sigma * normal(rng)
        forward(L, x)
        backward(L, x)
        project(model.columns, x, chain.pull)
        for j in range(len(theta)):
            theta[j] += v[j] * chain.pull[j]
    else:
        for j in range(len(theta)):
            x[j] = chain.pull[j] - sigma**2 / v[j] * theta[j]
        forward(L, x)
        for j in range(len(theta)):
            x[j] = (1 + overshoot) * x[j] + sigma * spread * normal(rng)
        backward(L, x)
        subtract(theta, -1.0, x)


@inner
def record(chain: Chain, row: Array) -> None:
    """θ, σ and τ, and then the latent variables if the row has room for them."""
    p = len(chain.theta)
    copy(row, chain.theta)
    row[p + SIGMA], row[p + TAU] = chain.scales[SIGMA], chain.scales[TAU]
    if len(row) > p + 2:
        copy(row[p + 2 :], chain.latent)


@kernel
def sweep(
    model: Model,
    chain: Chain,
    redraw: Any,
    variances: Any,
    moves: Array | None,
    reuse: int | None,
    out: Array,
    rng: int,
) -> bool:
    """Advance a chain in place, recording a draw in each row of ``out``. False on breakdown.

    ``moves`` are the slice sampler's. On wide data, ``reuse`` draws in a row share their latent
    variables, which are then stirred as many times. What is None is not even compiled.
    """
    theta, scales, residual, priors = chain.theta, chain.scales, chain.residual, model.hyperpriors
    for draw in range(len(out)):
        is_fresh, is_factored = True, False
        if reuse is not None:
            is_fresh = draw % reuse == 0
            if is_fresh and reuse > 1:
                misfit(model, theta, residual)
                for _ in range(reuse):
                    stir(model, chain, redraw, variances, rng)
        if is_fresh:
            tau = redraw(theta, chain.latent, model.constants, scales[TAU], priors[TAU], rng)
            scales[TAU], chain.core_tau[0] = tau, 0
        if model.conjugate or not model.wide:
            misfit(model, theta, residual)
        if not model.wide:
            for j in range(len(theta)):
                chain.pull[j] = dot(model.columns[j], residual)
        if model.conjugate:
            rss = dot(residual, residual)
            scales[SIGMA] = conjugate_sigma(rss, model.dof, scales[SIGMA], priors[SIGMA], rng)
        if moves is not None:
            if model.banded and is_fresh:
                variances(chain.latent, model.constants, scales[TAU], chain.v)
                weighted_products(model.columns, chain.v, chain.strip, chain.core)
                tridiagonalize(chain.core, model.y, chain.bordered, chain.bands)
                chain.core_tau[0] = scales[TAU]
            for i in range(len(moves)):
                is_factored = slice_scales(model, chain, moves[i], variances, rng)
        if model.banded or not is_factored:
            log_latent = variances(chain.latent, model.constants, scales[TAU], chain.v)
            if not (log_latent > -np.inf and factor(model, chain)):
                return False
        # The last θ may have no say once the scales have moved with θ integrated out. On wide
        # data only its normals have one, and they may not once the latent variables have seen them.
        is_linked = not is_fresh if model.wide else moves is None
        _redraw_theta(model, chain, _OVERSHOOT if is_linked else 0.0, rng)
        record(chain, out[draw])
    return True
