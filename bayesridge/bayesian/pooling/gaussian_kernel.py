"""Gibbs sampling with pooled factors and a Gaussian response, compiled.

Given the other factors, the means of factor f's levels are independent normals with the variance
σ²/count + τ_f². So τ_f and σ, then x, are drawn with the effects integrated out, and the effects
last. That is why τ_f mixes as well near 0 as anywhere.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesridge.bayesian.hyperpriors import NU
from bayesridge.bayesian.pooling.blocks_kernel import (
    FIRST,
    OWN,
    TAU,
    Blocks,
    PooledState,
    Spread,
    accept,
    draw_effect,
    exchange,
    factor_precision,
    information,
    log_means,
    record,
    slice_scale,
)
from bayesridge.bayesian.priors.mixture_kernel import HalfT, log_half_t
from bayesridge.bayesian.samplers.algebra_kernel import backward, forward
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner, kernel
from bayesridge.ground.vector_kernel import combine, dot, project


class GaussianInput(NamedTuple):
    """The rows are the cells, and then the rows within cells, which have no level."""

    D: Array
    y: Array
    weights: Array
    n: float  # the number of rows in the data
    kinds: Array  # for each level, a number from 0 that those of its factor and count share
    constants: Array  # the prior's
    hyperpriors: Array  # the scales of the priors of σ, τ and each τ_f; 0 for one that is known
    walks: Array  # which scales also move with x integrated out, in order


class PartialResiduals(NamedTuple):
    """What x and the other factors leave for one factor to explain."""

    means: Array  # by level
    spread: Spread  # of those means
    squares: float  # of the deviations from those means
    score: Array  # Dᵀ·W·deviations


@inner
def _partial_residuals(
    given: GaussianInput, blocks: Blocks, chain: PooledState, f: int
) -> PartialResiduals:
    codes, first = blocks.codes, blocks.bounds[f]
    residual, means = np.zeros(len(given.y)), np.zeros(blocks.bounds[f + 1] - first)
    project(given.D, chain.x, residual)
    for i in range(len(residual)):
        residual[i] = given.y[i] - residual[i]
    for other in range(len(codes)):
        if other != f:
            for i in range(codes.shape[1]):
                residual[i] -= chain.u[codes[other, i]]
    for i in range(codes.shape[1]):
        means[codes[f, i] - first] += given.weights[i] * residual[i]
    size = 0
    for g in range(len(means)):
        size = max(size, given.kinds[first + g] + 1)
    spread = Spread(np.zeros(size), np.zeros(size), np.zeros(size))
    for g in range(len(means)):
        kind = given.kinds[first + g]
        spread.counts[kind] = blocks.counts[first + g]
        means[g] /= spread.counts[kind]
        spread.numbers[kind] += 1
        spread.squares[kind] += means[g] ** 2
    squares = 0.0
    for i in range(len(residual)):
        if i < codes.shape[1]:
            residual[i] -= means[codes[f, i] - first]
        squares += given.weights[i] * residual[i] ** 2
        residual[i] *= given.weights[i]
    score = np.zeros(len(chain.x))
    combine(residual, given.D, score)
    return PartialResiduals(means, spread, squares, score)


@inner
def _log_likelihood(
    n: float,
    blocks: Blocks,
    chain: PooledState,
    f: int,
    partial: PartialResiduals,
    H: Array,
    score: Array,
) -> float:
    """At x, with factor f integrated out. It writes the gradient and the precision too."""
    sigma, scale, first = chain.scales[OWN], chain.scales[FIRST + f], blocks.bounds[f]
    information(blocks, f, sigma, scale, H)
    forces = np.empty(len(partial.means))
    for g in range(len(forces)):
        forces[g] = partial.means[g] / (sigma**2 / blocks.counts[first + g] + scale**2)
    combine(forces, blocks.means[first : first + len(forces)], score)
    for j in range(len(score)):
        score[j] += partial.score[j] / sigma**2
    within = (n - len(forces)) * np.log(sigma) + partial.squares / (2 * sigma**2)
    return log_means(partial.spread, sigma, scale) - within


@inner
def _log_integral(chain: PooledState, H: Array, score: Array, L: Array, step: Array) -> float:
    """What integrating x over its prior adds to that. x's mean is then x + L⁻ᵀ·step."""
    x, v, free, total = chain.x, chain.v, len(chain.x) - len(chain.v), 0.0
    if not factor_precision(H, v, L):
        return -np.inf
    for j in range(len(x)):
        step[j] = score[j]
    for j in range(len(v)):
        step[free + j] -= x[free + j] / v[j]
        total -= (x[free + j] ** 2 / v[j] + np.log(v[j])) / 2
    forward(L, step)
    for j in range(len(x)):
        total += step[j] ** 2 / 2 - np.log(L[j, j])
    return total


@kernel
def sweep(
    given: GaussianInput,
    blocks: Blocks,
    chain: PooledState,
    redraw: Any,
    variances: Any,
    tuning: float,
    out: Array,
    rng: Generator,
) -> bool:
    """Advance a chain in place, recording a draw in each row of ``out``. False on breakdown."""
    x, scales, latent, v, priors = chain.x, chain.scales, chain.latent, chain.v, given.hyperpriors
    L, step, theta = np.empty((len(x), len(x))), np.empty(len(x)), x[len(x) - len(v) :]
    H, score = np.empty((len(x), len(x))), np.empty(len(x))
    tau_prior = HalfT(priors[TAU], NU)
    for draw in range(len(out)):
        scales[TAU] = redraw(theta, latent, given.constants, scales[TAU], tau_prior, rng)
        for f in range(len(blocks.codes)):
            first, partial = blocks.bounds[f], _partial_residuals(given, blocks, chain, f)
            means, counts = partial.means, blocks.counts[first : blocks.bounds[f + 1]]
            for which in (FIRST + f, np.int64(OWN)):
                if priors[which] > 0:
                    noise, scale, residual_df = scales[OWN], scales[FIRST + f], given.n - len(means)
                    prior, of_noise = priors[which], which == OWN
                    scales[which] = slice_scale(
                        partial.spread,
                        noise,
                        scale,
                        residual_df,
                        partial.squares,
                        prior,
                        of_noise,
                        rng,
                    )

            # The first turn finds the present height, and the last restores L if need be.
            height, fit, is_stale, has_moved = 0.0, 0.0, True, True
            for turn in range(-1, len(given.walks) + 1):
                is_walk = 0 <= turn < len(given.walks)
                if not (is_walk or is_stale):
                    break
                which = given.walks[turn] if is_walk else TAU
                which += f if which == FIRST else 0
                old = scales[which]
                if is_walk:
                    scales[which] *= np.exp(chain.steps[which] * rng.standard_normal())
                if has_moved or which != TAU:  # the likelihood does not depend on τ
                    fit = _log_likelihood(given.n, blocks, chain, f, partial, H, score)
                new = fit + variances(latent, given.constants, scales[TAU], v)
                new += _log_integral(chain, H, score, L, step)
                is_stale = False
                if is_walk:
                    half_t = HalfT(priors[which], NU)
                    gain = log_half_t(scales[which], half_t) - log_half_t(old, half_t)
                    is_stale = not accept(gain + new - height, chain.steps, which, 0.4, tuning, rng)
                has_moved = is_stale and which != TAU
                if is_stale:
                    scales[which] = old
                else:
                    height = new
            if not np.isfinite(height):
                return False

            for j in range(len(x)):
                step[j] += rng.standard_normal()
            backward(L, step)
            for j in range(len(x)):
                x[j] += step[j]
            for g in range(len(means)):
                mean = means[g] - dot(blocks.means[first + g], step)
                chain.u[first + g] = draw_effect(
                    mean, counts[g], scales[OWN], scales[FIRST + f], rng
                )
        exchange(blocks, chain, priors[FIRST], rng)
        record(chain, out[draw])
    return True
