"""Blocked Gibbs sampling under any prior that is a scale mixture of normals, compiled.

Given the prior's latent variables, θⱼ ~ N(0, vⱼ). Each sweep draws those variables given θ, then
σ and τ, then all of θ at once. It factors one matrix of the smaller dimension as LLᵀ:

    tall: AᵀA + σ²·diag(1/v)        wide: A·diag(v)·Aᵀ + σ²I   (Bhattacharya et al. 2016)

Where θ nearly determines σ or τ, they are drawn with θ integrated out, by slice sampling.
"""

from typing import Any, NamedTuple

import numpy as np

from bayesridge.bayesian.hyperpriors import NU
from bayesridge.bayesian.priors.mixture_kernel import log_half_t
from bayesridge.bayesian.samplers.algebra_kernel import (
    backward,
    cholesky,
    forward,
    weighted_products,
)
from bayesridge.bayesian.samplers.algebra_kernel import inner as dot
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner, lean_kernel

SIGMA, TAU = 0, 1  # positions in ``scales`` and ``hyperpriors``


class Model(NamedTuple):
    """What stays the same throughout."""

    columns: Array  # Aᵀ
    y: Array
    dof: float
    wide: bool
    hyperpriors: Array  # the scales of σ's and τ's priors; 0 for one that is known
    constants: Array  # the prior's
    proportional: bool  # whether v is proportional to τ²


class Chain(NamedTuple):
    """One chain's state, and its working space."""

    theta: Array
    scales: Array
    latent: Array
    v: Array
    core: Array  # tall: AᵀA. wide: A·diag(v)·Aᵀ, as it was at τ = core_tau[0]
    core_tau: Array  # 0 once the latent variables have changed
    L: Array
    x: Array  # scratch, as long as L
    residual: Array  # y − Aθ
    pull: Array  # Aᵀ·residual


@inner
def misfit(model: Model, theta: Array, out: Array) -> None:
    columns, y = model.columns, model.y
    for i in range(len(y)):
        out[i] = y[i]
    for j in range(len(theta)):
        value = theta[j]
        for i in range(len(y)):
            out[i] -= value * columns[j, i]


@inner
def _factor(model: Model, chain: Chain, variances: Any, syrk: Any) -> float:
    """Find v and L for the current scales. Returns log p(latent | τ), or −inf on breakdown."""
    core, L, v = chain.core, chain.L, chain.v
    sigma2, tau, weight = chain.scales[SIGMA] ** 2, chain.scales[TAU], 1.0
    log_latent = variances(chain.latent, model.constants, tau, v)
    if model.wide:
        if chain.core_tau[0] == 0 or not (model.proportional or chain.core_tau[0] == tau):
            weighted_products(model.columns, v, core, syrk)
            chain.core_tau[0] = tau
        weight = (tau / chain.core_tau[0]) ** 2
    for i in range(len(L)):
        for j in range(i + 1):
            L[i, j] = weight * core[i, j]
        L[i, i] += sigma2 if model.wide else sigma2 / v[i]
    return log_latent if cholesky(L) else -np.inf


@inner
def _log_marginal(model: Model, chain: Chain) -> float:
    """log p(y | v, σ) up to a constant, from the current L."""
    L, x, v, sigma2 = chain.L, chain.x, chain.v, chain.scales[SIGMA] ** 2
    total = -(model.dof - len(L)) * np.log(sigma2) / 2
    if model.wide:
        for i in range(len(x)):
            x[i] = model.y[i]
            total -= np.log(L[i, i])
        forward(L, x)
        return total - dot(x, x, len(x)) / 2
    # Expanded around the current θ, so that a close fit does not cancel to noise.
    squares = dot(chain.residual, chain.residual, len(model.y))
    for j in range(len(x)):
        restraint = sigma2 / v[j] * chain.theta[j]
        x[j] = chain.pull[j] - restraint
        squares += restraint * chain.theta[j]
        total -= np.log(L[j, j] * np.sqrt(v[j]))
    forward(L, x)
    return total - (squares - dot(x, x, len(x))) / (2 * sigma2)


@inner
def _slice(model: Model, chain: Chain, which: int, variances: Any, syrk: Any, rng: Any) -> None:
    """Update log σ or log τ by stepping out and shrinking (Neal 2003)."""
    start, width = chain.scales[which], 1.0 if which == TAU else 8 / np.sqrt(min(model.dof, 64.0))
    left = -width * rng.random()
    right, floor = left + width, 0.0
    stage = 0  # 0 sets the floor, 1 steps out to the left, 2 to the right, and 3 shrinks
    for _ in range(400):
        offset = 0.0 if stage == 0 else left if stage == 1 else right
        if stage == 3:
            offset = left + (right - left) * rng.random()
        chain.scales[which] = start * np.exp(offset)
        height = _factor(model, chain, variances, syrk)
        if height > -np.inf:
            height += _log_marginal(model, chain)
            height += log_half_t(chain.scales[which], model.hyperpriors[which])
        if stage == 0:
            floor, stage = height - rng.standard_exponential(), 1
        elif stage < 3 and not height > floor:
            stage += 1
        elif stage == 1:
            left -= width
        elif stage == 2:
            right += width
        elif height > floor:
            return
        elif offset < 0:
            left = offset
        else:
            right = offset
    chain.scales[which] = start


@inner
def conjugate_sigma(rss: float, dof: float, sigma: float, scale: float, rng: Any) -> float:
    """A half-t prior is an inverse-gamma mixture of inverse gammas, so both steps are exact."""
    rate = NU * rng.standard_gamma((NU + 1) / 2) / (NU / sigma**2 + 1 / scale**2)
    return np.sqrt((rss / 2 + rate) / rng.standard_gamma((dof + NU) / 2))


@inner
def _redraw_theta(model: Model, chain: Chain, rng: Any) -> None:
    theta, v, L, x, sigma = chain.theta, chain.v, chain.L, chain.x, chain.scales[SIGMA]
    if model.wide:  # draw from the prior, then correct by the misfit to noisy data
        for j in range(len(theta)):
            theta[j] = np.sqrt(v[j]) * rng.standard_normal()
        misfit(model, theta, x)
        for i in range(len(x)):
            x[i] -= sigma * rng.standard_normal()
        forward(L, x)
        backward(L, x)
        for j in range(len(theta)):
            theta[j] += v[j] * dot(model.columns[j], x, len(x))
    else:
        for j in range(len(theta)):
            x[j] = chain.pull[j] - sigma**2 / v[j] * theta[j]
        forward(L, x)
        for j in range(len(theta)):
            x[j] += sigma * rng.standard_normal()
        backward(L, x)
        for j in range(len(theta)):
            theta[j] += x[j]


@inner
def record(chain: Chain, row: Array) -> None:
    """θ, σ and τ, and then the latent variables if the row has room for them."""
    p = len(chain.theta)
    for j in range(p):
        row[j] = chain.theta[j]
    row[p + SIGMA], row[p + TAU] = chain.scales[SIGMA], chain.scales[TAU]
    for j in range(len(row) - p - 2):
        row[p + 2 + j] = chain.latent[j]


@lean_kernel
def sweep(
    model: Model, chain: Chain, redraw: Any, variances: Any, syrk: Any, out: Array, rng: Any
) -> bool:
    """Advance a chain in place, recording a draw in each row of ``out``. False on breakdown."""
    theta, scales, residual, priors = chain.theta, chain.scales, chain.residual, model.hyperpriors
    p, m = model.columns.shape
    collapse_sigma = priors[SIGMA] > 0 and model.dof < 2 * p
    conjugate = priors[SIGMA] > 0 and not collapse_sigma

    for draw in range(len(out)):
        scales[TAU] = redraw(theta, chain.latent, model.constants, scales[TAU], priors[TAU], rng)
        chain.core_tau[0] = 0
        if conjugate or not model.wide:
            misfit(model, theta, residual)
        if not model.wide:
            for j in range(p):
                chain.pull[j] = dot(model.columns[j], residual, m)
        if conjugate:
            rss = dot(residual, residual, m)
            scales[SIGMA] = conjugate_sigma(rss, model.dof, scales[SIGMA], priors[SIGMA], rng)
        for which in range(2):
            if collapse_sigma if which == SIGMA else priors[TAU] > 0:
                _slice(model, chain, which, variances, syrk, rng)
        if not _factor(model, chain, variances, syrk) > -np.inf:
            return False
        _redraw_theta(model, chain, rng)
        record(chain, out[draw])
    return True
