"""Drawing σ and τ with θ integrated out, compiled. The symbols are those of ``state_kernel.py``."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesridge.bayesian.hyperpriors import NU
from bayesridge.bayesian.priors.mixture_kernel import log_half_t
from bayesridge.bayesian.samplers.algebra_kernel import forward, log_normal
from bayesridge.bayesian.samplers.state_kernel import SIGMA, TAU, Chain, Model, factor
from bayesridge.ground.compiled import inner
from bayesridge.ground.vector_kernel import dot

# Beside SIGMA and TAU, which move the log of one scale, there are three moves of both.
TRADE = 2  # changes log τ, and takes what that adds to y's variance out of σ²
TURN = 3  # the same where v is proportional to τ², by an angle, in which the density is smoother
STRETCH = 4  # multiplies both alike

_REFLECTED = 0.6  # the share of turns; with more, the tails would mix slowly
_HALVINGS = 5
_FARTHEST = 200.0


class Line(NamedTuple):
    """A move, and where it starts."""

    move: int
    sigma: float
    tau: float
    signal: float
    width: float  # of a step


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
def _height(model: Model, chain: Chain, line: Line, offset: float, variances: Any) -> float:
    """Put the scales at this offset along the line. Returns the log density of the offset."""
    scales, priors, move = chain.scales, model.hyperpriors, line.move
    scales[SIGMA], scales[TAU], jacobian = line.sigma, line.tau, 0.0
    if move == TURN:
        cosine, sine, slope = np.cos(offset), np.sin(offset), np.sqrt(line.signal) / line.sigma
        scales[SIGMA] *= cosine + sine * slope
        scales[TAU] *= cosine - sine / slope
        if not (scales[SIGMA] > 0 and scales[TAU] > 0):
            return -np.inf
        jacobian = np.log(line.sigma * line.tau / (scales[SIGMA] * scales[TAU]))
    else:
        scales[SIGMA] *= np.exp(offset) if move in (SIGMA, STRETCH) else 1.0
        scales[TAU] *= 1.0 if move == SIGMA else np.exp(offset)
    height = variances(chain.latent, model.constants, scales[TAU], chain.v)
    if move == TRADE and offset != 0:
        scales[SIGMA] = np.sqrt(line.sigma**2 + line.signal - _signal(model, chain))
        jacobian = 2 * np.log(line.sigma / scales[SIGMA])  # NaN if nothing is left for σ
    if not (height + jacobian > -np.inf and (model.banded or factor(model, chain))):
        return -np.inf
    for scale in range(2):
        height += log_half_t(scales[scale], priors[scale], NU) if priors[scale] > 0 else 0.0
    return height + jacobian + _log_marginal(model, chain)


@inner
def _reflection(
    model: Model, chain: Chain, line: Line, ends: tuple[float, float], floor: float, variances: Any
) -> float:
    """The offset at the far side of the slice, which bisection finds; or 0 (Neal 2003, §6)."""
    (left, right), step, halvings = ends, line.width, _HALVINGS
    while halvings and right - left < 1.1 * step:
        middle = (left + right) / 2
        if _height(model, chain, line, middle, variances) > floor:
            break
        left, right = (middle, right) if middle < 0 else (left, middle)
        step, halvings = step / 2, halvings - 1
    low, high = left, right
    for _ in range(halvings):
        step /= 2
        if not _height(model, chain, line, low + step, variances) > floor:
            low += step
        if not _height(model, chain, line, high - step, variances) > floor:
            high -= step
    return low + high if left < low + high < right else 0.0


@inner
def slice_scales(model: Model, chain: Chain, move: int, variances: Any, rng: Generator) -> bool:
    """Move the scales by stepping out and shrinking (Neal 2003). False if they had to stay.

    A turn often goes to the far side of the slice instead. That undoes the pull of the latent
    variables, which were drawn to suit the last split between signal and noise.
    """
    sigma, tau = chain.scales[SIGMA], chain.scales[TAU]
    variances(chain.latent, model.constants, tau, chain.v)
    width = 8 / np.sqrt(min(model.dof, 64.0)) if move == SIGMA else 0.5 if move > TRADE else 1.0
    line = Line(move, sigma, tau, _signal(model, chain), width)
    floor = _height(model, chain, line, np.float64(0), variances) - rng.standard_exponential()
    left = -width * rng.random()
    right = left + width
    while left > -_FARTHEST and _height(model, chain, line, left, variances) > floor:
        left -= width
    while right < _FARTHEST and _height(model, chain, line, right, variances) > floor:
        right += width
    reflects = move == TURN and rng.random() < _REFLECTED
    for _ in range(1 if reflects else 200):
        offset = left + (right - left) * rng.random()
        if reflects:
            offset = _reflection(model, chain, line, (left, right), floor, variances)
        if _height(model, chain, line, offset, variances) > floor:
            return True
        left, right = (offset, right) if offset < 0 else (left, offset)
    chain.scales[SIGMA], chain.scales[TAU] = sigma, tau
    return False
