"""A Gaussian response's marginal likelihood, with θ integrated out, and draws of σ and τ from it.

Given the prior's latent variables, θⱼ ~ N(0, vⱼ). The matrix that is factored is that of the
smaller dimension:

    tall: LLᵀ = AᵀA + σ²·diag(1/v)        wide: LLᵀ = A·diag(v)·Aᵀ + σ²I

Each trial value of σ or τ needs a new factor. Where the wide matrix is proportional to τ², one
tridiagonal form of it serves all values instead. With the moves that this allows, σ and τ
get four times the effective draws per second under the lasso on 100 × 2,000.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesridge.bayesian.hyperpriors import NU
from bayesridge.bayesian.priors.mixture_kernel import HalfT, log_half_t
from bayesridge.bayesian.samplers.algebra_kernel import (
    cholesky,
    forward,
    log_normal,
    weighted_products,
)
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner
from bayesridge.ground.vector_kernel import dot

SIGMA, TAU = 0, 1  # positions in ``scales`` and ``hyperpriors``, and the moves of those scales
TRANSFER = 2  # the move that changes log τ, and takes what that adds to y's variance out of σ²
ROTATE = 3  # the same where v is proportional to τ², by an angle, in which the density is smoother
RESCALE = 4  # multiplies both alike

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
    tridiagonal: bool  # whether the scales are drawn from a tridiagonal form of the wide matrix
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
    gram_tau: Array  # 0 on tall data
    bands: Array  # that matrix in tridiagonal form
    normals: Array  # wide: the standard normals of the last draw from the prior
    L: Array
    x: Array  # scratch, as long as L


class Line(NamedTuple):
    """A move, and where it starts."""

    move: int
    sigma: float
    tau: float
    signal: float  # the variance that θ's prior adds to y, in a typical direction


@inner
def factor(gram: Array, gram_tau: float, v: Array, scales: Array, L: Array) -> bool:
    """Find L for this v, σ and τ. False on breakdown. The arguments are those of a state."""
    variance, is_wide = scales[SIGMA] * scales[SIGMA], gram_tau > 0
    weight = (scales[TAU] / gram_tau) ** 2 if is_wide else 1.0
    for i in range(len(L)):
        for j in range(len(L)):
            L[i, j] = weight * gram[i, j]
        L[i, i] += variance if is_wide else variance / v[i]
    return cholesky(L)


@inner
def _log_marginal(given: GibbsInput, state: GibbsState) -> float:
    """log p(y | v, σ) up to a constant, from the current L or bands."""
    L, x, v, sigma = state.L, state.x, state.v, state.scales[SIGMA]
    total = -(given.dof - len(L)) * np.log(sigma)
    if given.tridiagonal:
        weight = (state.scales[TAU] / state.gram_tau[0]) ** 2
        return total + log_normal(state.bands, weight, sigma * sigma)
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
def _log_jacobian(line: Line, sigma: float, tau: float) -> float:
    """From the density of (log σ, log τ) to that of the offset which leads there."""
    if line.move == ROTATE:
        return np.log(line.sigma * line.tau / (sigma * tau))
    return 2 * np.log(line.sigma / sigma) if line.move == TRANSFER else 0.0


@inner
def _move(given: GibbsInput, state: GibbsState, variances: Any, line: Line, offset: float) -> float:
    """Put the scales at this offset along the line, and return the offset's log density."""
    scales, priors, move = state.scales, given.hyperpriors, line.move
    scales[SIGMA], scales[TAU] = line.sigma, line.tau
    if move == ROTATE:
        cosine, sine, ratio = np.cos(offset), np.sin(offset), np.sqrt(line.signal) / line.sigma
        scales[SIGMA] *= cosine + sine * ratio
        scales[TAU] *= cosine - sine / ratio
        if not (scales[SIGMA] > 0 and scales[TAU] > 0):
            return -np.inf
    else:
        scales[SIGMA] *= np.exp(offset) if move in (SIGMA, RESCALE) else 1.0
        scales[TAU] *= 1.0 if move == SIGMA else np.exp(offset)
    height = variances(state.latent, given.constants, scales[TAU], state.v)
    if move == TRANSFER and offset != 0:
        gained = given.typical * dot(given.squares, state.v) - line.signal
        scales[SIGMA] = np.sqrt(line.sigma * line.sigma - gained)  # NaN if nothing is left
    height += _log_jacobian(line, scales[SIGMA], scales[TAU])
    if not height > -np.inf:
        return -np.inf
    if given.wide and not given.proportional and state.gram_tau[0] != scales[TAU]:
        weighted_products(given.columns, state.v, state.gram)
        state.gram_tau[0] = scales[TAU]
    if not (given.tridiagonal or factor(state.gram, state.gram_tau[0], state.v, scales, state.L)):
        return -np.inf
    for scale in range(2):
        height += log_half_t(scales[scale], HalfT(priors[scale], NU)) if priors[scale] > 0 else 0.0
    return height + _log_marginal(given, state)


@inner
def slice_scales(
    given: GibbsInput, state: GibbsState, variances: Any, moves: Array, rng: Generator
) -> bool:
    """Make each move by slice sampling (Neal 2003). Returns whether that left L up to date."""
    scales, stay = state.scales, np.float64(0)
    line = Line(SIGMA, scales[SIGMA], scales[TAU], 0.0)
    height = _move(given, state, variances, line, stay)
    for move in moves:
        signal = given.typical * dot(given.squares, state.v)
        width = 8 / np.sqrt(min(given.dof, 64.0)) if move == SIGMA else 1.0
        width = 0.5 if move in (ROTATE, RESCALE) else width
        line = Line(move, scales[SIGMA], scales[TAU], signal)
        floor, left = height - rng.standard_exponential(), -width * rng.random()
        right = left + width
        while left > -_FARTHEST and _move(given, state, variances, line, left) > floor:
            left -= width
        while right < _FARTHEST and _move(given, state, variances, line, right) > floor:
            right += width
        for _ in range(200):
            offset = left + (right - left) * rng.random()
            height = _move(given, state, variances, line, offset)
            if height > floor:
                break
            left, right = (offset, right) if offset < 0 else (left, offset)
        else:
            height = _move(given, state, variances, line, stay)
        height -= _log_jacobian(line, scales[SIGMA], scales[TAU])
    return height > -np.inf and not given.tridiagonal
