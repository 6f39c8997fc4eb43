"""Blocked Gibbs sampling under any prior that is a scale mixture of normals, compiled.

Each sweep draws the prior's latent variables given θ, then σ and τ, then all of θ at once (on wide
data as in Bhattacharya et al. 2016). The symbols are those of ``state_kernel.py``.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from bayesridge.bayesian.hyperpriors import NU
from bayesridge.bayesian.samplers.algebra_kernel import (
    backward,
    forward,
    tridiagonalize,
    weighted_products,
)
from bayesridge.bayesian.samplers.single_kernel import (
    Single,
    single_core,
    single_misfit,
    single_pull,
    stir,
)
from bayesridge.bayesian.samplers.slice_kernel import slice_scales
from bayesridge.bayesian.samplers.state_kernel import SIGMA, TAU, Chain, Model, factor, misfit
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner, kernel
from bayesridge.ground.vector_kernel import copy, dot, project, subtract

REUSE = 3  # draws that share their latent variables, where that does no harm
_STIRS = 3  # which then make up for it
_OVERSHOOT = 0.25  # about the correlation that the latent variables leave between draws


@inner
def conjugate_sigma(rss: float, dof: float, sigma: float, scale: float, rng: Generator) -> float:
    """A half-t prior is an inverse-gamma mixture of inverse gammas, so both steps are exact."""
    rate = NU * rng.standard_gamma((NU + 1) / 2) / (NU / sigma**2 + 1 / scale**2)
    return np.sqrt((rss / 2 + rate) / rng.standard_gamma((dof + NU) / 2))


@inner
def _redraw_tall(chain: Chain, overshoot: float, rng: Generator) -> None:
    """The new θ is correlated by about −``overshoot`` with the last (Adler 1981)."""
    theta, x, sigma = chain.theta, chain.x, chain.scales[SIGMA]
    spread = np.sqrt(1 - overshoot * overshoot)
    for j in range(len(theta)):
        x[j] = chain.pull[j] - sigma**2 / chain.v[j] * theta[j]
    forward(chain.L, x)
    for j in range(len(theta)):
        x[j] = (1 + overshoot) * x[j] + sigma * spread * rng.standard_normal()
    backward(chain.L, x)
    subtract(theta, -1.0, x)


@inner
def _redraw_wide(
    model: Model, chain: Chain, single: Single, overshoot: float, rng: Generator
) -> None:
    """The same, by a draw from the prior that its misfit to noisy data then corrects."""
    theta, v, x, sigma = chain.theta, chain.v, chain.x, chain.scales[SIGMA]
    spread, is_single = np.sqrt(1 - overshoot * overshoot), len(single.columns) > 0
    for j in range(len(theta)):
        chain.normals[j] = spread * rng.standard_normal() - overshoot * chain.normals[j]
    for j in range(len(theta)):
        theta[j] = np.sqrt(v[j]) * chain.normals[j]
    single_misfit(single, model, chain, x) if is_single else misfit(model, theta, x)
    for i in range(len(x)):
        x[i] -= sigma * rng.standard_normal()
    forward(chain.L, x)
    backward(chain.L, x)
    single_pull(single, chain) if is_single else project(model.columns, x, chain.pull)
    for j in range(len(theta)):
        theta[j] += v[j] * chain.pull[j]


@inner
def _renew_wide(
    model: Model, chain: Chain, single: Single, redraw: Any, variances: Any, rng: Generator
) -> None:
    """Redraw the latent variables, and form the matrix that they give."""
    scales, is_single = chain.scales, len(single.columns) > 0
    if is_single:
        single_misfit(single, model, chain, chain.residual)
    for stirs_left in range(_STIRS * is_single, -1, -1):
        tau_scale = 0.0 if stirs_left else model.hyperpriors[TAU]
        scales[TAU] = redraw(
            chain.theta, chain.latent, model.constants, scales[TAU], tau_scale, NU, rng
        )
        variances(chain.latent, model.constants, scales[TAU], chain.v)
        if stirs_left:
            stir(single, chain, rng)
    if is_single:
        single_core(single, chain)
    else:
        weighted_products(model.columns, chain.v, chain.strip, chain.core)
    chain.core_tau[0] = scales[TAU]
    if model.banded:
        tridiagonalize(chain.core, model.y, chain.bordered, chain.bands)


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
    single: Single | None,
    out: Array,
    rng: Generator,
) -> bool:
    """Advance a chain in place, recording a draw in each row of ``out``. False on breakdown.

    ``moves`` are the slice sampler's. ``single`` is None on tall data. If it holds any columns,
    ``REUSE`` draws in a row share their latent variables. What is None is not even compiled.
    """
    theta, scales, residual, priors = chain.theta, chain.scales, chain.residual, model.hyperpriors
    for draw in range(len(out)):
        is_fresh, is_factored = True, False
        if single is None:
            scales[TAU] = redraw(
                theta, chain.latent, model.constants, scales[TAU], priors[TAU], NU, rng
            )
            misfit(model, theta, residual)
            for j in range(len(theta)):
                chain.pull[j] = dot(model.columns[j], residual)
            if model.conjugate:
                rss = dot(residual, residual)
                scales[SIGMA] = conjugate_sigma(rss, model.dof, scales[SIGMA], priors[SIGMA], rng)
        else:
            is_fresh = draw % REUSE == 0 or len(single.columns) == 0
            if is_fresh:
                _renew_wide(model, chain, single, redraw, variances, rng)
        if moves is not None:
            for i in range(len(moves)):
                is_factored = slice_scales(model, chain, moves[i], variances, rng)
        if model.banded or not is_factored:
            log_latent = variances(chain.latent, model.constants, scales[TAU], chain.v)
            if not (log_latent > -np.inf and factor(model, chain)):
                return False
        # The last θ may have no say once the scales have moved with θ integrated out. On wide
        # data only its normals have one, and they may not once the latent variables have seen them.
        if single is None:
            _redraw_tall(chain, _OVERSHOOT if moves is None else 0.0, rng)
        else:
            _redraw_wide(model, chain, single, 0.0 if is_fresh else _OVERSHOOT, rng)
        record(chain, out[draw])
    return True
