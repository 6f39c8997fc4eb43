"""Drawing σ and τ with θ integrated out, compiled. The symbols are those of ``state_kernel.py``."""

from typing import Any

import numpy as np

from bayesridge.bayesian.priors.mixture_kernel import log_half_t
from bayesridge.bayesian.samplers.algebra_kernel import forward, log_normal
from bayesridge.bayesian.samplers.state_kernel import SIGMA, TAU, TRADE, Chain, Model, factor
from bayesridge.ground.compiled import inner
from bayesridge.ground.random_kernel import exponential, uniform
from bayesridge.ground.vector_kernel import dot


@inner
def _log_marginal(model: Model, chain: Chain) -> float:
    """log p(y | v, σ) up to a constant, from the current L or bands."""
    L, x, v, sigma2 = chain.L, chain.x, chain.v, chain.scales[SIGMA] ** 2
    total = -(model.dof - len(L)) * np.log(sigma2) / 2
    if model.banded:
        return total + log_normal(chain.bands, (chain.scales[TAU] / chain.core_tau[0]) ** 2, sigma2)
    if model.wide:
        for i in range(len(x)):
            x[i] = model.y[i]
            total -= np.log(L[i, i])
        forward(L, x)
        return total - dot(x, x) / 2
    # Expanded around the current θ, so that a close fit does not cancel to noise.
    squares = dot(chain.residual, chain.residual)
    for j in range(len(x)):
        restraint = sigma2 / v[j] * chain.theta[j]
        x[j] = chain.pull[j] - restraint
        squares += restraint * chain.theta[j]
        total -= np.log(L[j, j] * np.sqrt(v[j]))
    forward(L, x)
    return total - (squares - dot(x, x)) / (2 * sigma2)


@inner
def _signal(model: Model, chain: Chain) -> float:
    """The variance that θ's prior adds to y, in a typical direction."""
    return dot(model.shares, chain.v)


@inner
def slice_scales(
    model: Model, chain: Chain, move: int, height: float, variances: Any, rng: int
) -> float:
    """Update log σ or log τ by stepping out and shrinking (Neal 2003).

    ``height`` is the log density at the current scales, or NaN if that is not known. The new one is
    returned. The move ``TRADE`` changes τ, and takes what that adds to y's variance out of σ².
    """
    scales, priors, which = chain.scales, model.hyperpriors, min(move, TAU)
    start, sigma = scales[which], scales[SIGMA]
    width = 8 / np.sqrt(min(model.dof, 64.0)) if move == SIGMA else 1.0
    left, total = -width * uniform(rng), sigma**2 + _signal(model, chain)
    right, floor = left + width, height - exponential(rng)
    # Stage 0 sets the floor, 1 steps out to the left, 2 to the right, and 3 shrinks.
    stage = 0 if np.isnan(height) else 1
    for _ in range(400):
        offset = 0.0 if stage == 0 else left if stage == 1 else right
        if stage == 3:
            offset = left + (right - left) * uniform(rng)
        scales[which] = start * np.exp(offset)
        height, jacobian = variances(chain.latent, model.constants, scales[TAU], chain.v), 0.0
        if move == TRADE and stage == 0:
            total = sigma**2 + _signal(model, chain)
        elif move == TRADE:
            scales[SIGMA] = np.sqrt(total - _signal(model, chain))  # NaN if nothing is left
            jacobian = 2 * np.log(sigma / scales[SIGMA])
        if height + jacobian > -np.inf and (model.banded or factor(model, chain)):
            height += _log_marginal(model, chain)
            for scale in range(2):
                height += log_half_t(scales[scale], priors[scale]) if priors[scale] > 0 else 0.0
        else:
            height = -np.inf
        if stage == 0:
            floor, stage = height - exponential(rng), 1
        elif stage < 3 and not height + jacobian > floor:
            stage += 1
        elif stage == 1:
            left -= width
        elif stage == 2:
            right += width
        elif height + jacobian > floor:
            return height
        elif offset < 0:
            left = offset
        else:
            right = offset
    scales[SIGMA], scales[which] = sigma, start
    return np.nan
