"""A Gaussian response's marginal likelihood, with θ integrated out, and draws of σ and τ from it.

Given the prior's latent variables, θⱼ ~ N(0, vⱼ). The matrix that is factored is that of the
smaller dimension:

    tall: LLᵀ = AᵀA + σ²·diag(1/v)        wide: LLᵀ = A·diag(v)·Aᵀ + σ²I
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesridge.bayesian.hyperpriors import NU
from bayesridge.bayesian.priors.mixture_kernel import HalfT, log_half_t
from bayesridge.bayesian.samplers.algebra_kernel import cholesky, forward, weighted_products
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner
from bayesridge.ground.vector_kernel import dot

SIGMA, TAU = 0, 1  # positions in ``scales`` and ``hyperpriors``, and the moves of those scales
JOINT = 2  # the move that changes log τ, and takes what that adds to y's variance out of σ²
_FARTHEST = 200.0


class GibbsInput(NamedTuple):
    """What stays the same throughout."""

    columns: Array  # Aᵀ
    squares: Array  # the columns' sums of squares
    y: Array
    dof: float
    wide: bool
    hyperpriors: Array  # the scales of σ's and τ's priors; 0 for one that is known
    constants: Array  # the prior's
    proportional: bool  # whether v is proportional to τ²
    conjugate: bool  # whether σ is drawn given θ
    typical: float  # the share of the variance of Aθ that falls in a typical direction


class GibbsState(NamedTuple):
    """One chain's state, and its working space."""

    theta: Array
    scales: Array
    latent: Array
    v: Array
    residual: Array  # y − Aθ
    score: Array  # Aᵀ·residual
    gram: Array  # tall: AᵀA. wide: A·diag(v)·Aᵀ, as it was at τ = gram_tau[0]
    gram_tau: Array  # 0 if the latent variables have changed since
    L: Array
    x: Array  # scratch, as long as L


@inner
def factor(given: GibbsInput, state: GibbsState) -> bool:
    """Find L for the current v and σ. False on breakdown."""
    gram, L, v, wide = state.gram, state.L, state.v, given.wide
    sigma, tau, weight = state.scales[SIGMA], state.scales[TAU], 1.0
    if wide:
        if state.gram_tau[0] == 0 or not (given.proportional or state.gram_tau[0] == tau):
            weighted_products(given.columns, v, gram)
            state.gram_tau[0] = tau
        weight = (tau / state.gram_tau[0]) ** 2
    for i in range(len(L)):
        for j in range(i + 1):
            L[i, j] = weight * gram[i, j]
        L[i, i] += sigma * sigma if wide else sigma * sigma / v[i]
    return cholesky(L)


@inner
def _log_marginal(given: GibbsInput, state: GibbsState) -> float:
    """log p(y | v, σ) up to a constant, from the current L."""
    L, x, v, sigma = state.L, state.x, state.v, state.scales[SIGMA]
    total = -(given.dof - len(L)) * np.log(sigma)
    if given.wide:
        for i in range(len(x)):
            x[i] = given.y[i]
            total -= np.log(L[i, i])
        forward(L, x)
        return total - dot(x, x) / 2
    # Expanded around the current θ, so that a close fit does not cancel to noise.
    squares = dot(state.residual, state.residual)
    for j in range(len(x)):
        shrinkage = sigma * sigma / v[j] * state.theta[j]
        x[j] = state.score[j] - shrinkage
        squares += shrinkage * state.theta[j]
        total -= np.log(L[j, j] * np.sqrt(v[j]))
    forward(L, x)
    return total - (squares - dot(x, x)) / (2 * sigma * sigma)


@inner
def _move(
    given: GibbsInput,
    state: GibbsState,
    variances: Any,
    move: int,
    origin: tuple[float, float, float],
    offset: float,
) -> float:
    """Put the scales at this offset from the origin, and return the offset's log density.

    ``origin`` holds σ, τ, and the variance that θ's prior adds to y there.
    """
    (sigma, tau, signal), scales, priors = origin, state.scales, given.hyperpriors
    scales[SIGMA] = sigma * np.exp(offset) if move == SIGMA else sigma
    scales[TAU] = tau if move == SIGMA else tau * np.exp(offset)
    height = variances(state.latent, given.constants, scales[TAU], state.v)
    if move == JOINT:
        new_signal = given.typical * dot(given.squares, state.v)
        scales[SIGMA] = np.sqrt(sigma * sigma + signal - new_signal)  # NaN if nothing is left
        height += 2 * np.log(sigma / scales[SIGMA])  # the Jacobian
    if not (height > -np.inf and factor(given, state)):
        return -np.inf
    for scale in range(2):
        height += log_half_t(scales[scale], HalfT(priors[scale], NU)) if priors[scale] > 0 else 0.0
    return height + _log_marginal(given, state)


@inner
def slice_scales(
    given: GibbsInput, state: GibbsState, variances: Any, moves: Array, rng: Generator
) -> bool:
    """Make each move by slice sampling (Neal 2003), which leaves v and L up to date.

    It returns False if a move found no new point. The scales are then as that move found them.
    """
    scales = state.scales
    origin = scales[SIGMA], scales[TAU], 0.0
    height = _move(given, state, variances, np.int64(SIGMA), origin, np.float64(0))
    for move in moves:
        origin = scales[SIGMA], scales[TAU], given.typical * dot(given.squares, state.v)
        floor = height - rng.standard_exponential()
        width = 8 / np.sqrt(min(given.dof, 64.0)) if move == SIGMA else 1.0
        left = -width * rng.random()
        right = left + width
        while left > -_FARTHEST and _move(given, state, variances, move, origin, left) > floor:
            left -= width
        while right < _FARTHEST and _move(given, state, variances, move, origin, right) > floor:
            right += width
        for _ in range(200):
            offset = left + (right - left) * rng.random()
            height = _move(given, state, variances, move, origin, offset)
            if height > floor:
                break
            left, right = (offset, right) if offset < 0 else (left, offset)
        else:
            scales[SIGMA], scales[TAU], _ = origin
            return False
        if move == JOINT:
            height -= 2 * np.log(origin[SIGMA] / scales[SIGMA])
    return True
