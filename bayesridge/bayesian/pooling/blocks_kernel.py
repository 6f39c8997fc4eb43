"""The compiled steps that both samplers share."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesridge.bayesian.hyperpriors import NU
from bayesridge.bayesian.priors.mixture_kernel import HalfT, log_half_t
from bayesridge.bayesian.samplers.algebra_kernel import cholesky, weighted_products
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner

OWN, TAU, FIRST = 0, 1, 2  # positions in ``scales``: σ or the dispersion, τ, and the first τ_f
_MOST_STRIDES = 30


class Blocks(NamedTuple):
    """The factors, and D's weighted moments by each of them."""

    codes: Array  # (factor, row)
    bounds: Array
    counts: Array  # each level's total weight
    means: Array  # (level, column)
    within: Array  # (factor, column, column): cross-products about those means
    nests: Array  # rows of (inner, outer) factors
    parents: Array  # (nest, level): the outer level that holds each inner one


class PooledState(NamedTuple):
    """One chain's state and tuning."""

    x: Array
    u: Array
    scales: Array
    latent: Array  # the prior's
    v: Array  # the prior's variances of θ
    steps: Array  # the size of each scale's random walk, and last of a leapfrog step


class Spread(NamedTuple):
    """Independent means ~ N(0, noise²/count + scale²). Those of one count share an entry."""

    counts: Array
    numbers: Array  # of means
    squares: Array  # their sum of squares


@inner
def information(blocks: Blocks, f: int, noise: float, scale: float, out: Array) -> None:
    """The precision that the rows give x, with factor f integrated out."""
    first, last, size = blocks.bounds[f], blocks.bounds[f + 1], len(out)
    precisions = np.empty(last - first)
    for g in range(len(precisions)):
        precisions[g] = 1 / (noise**2 / blocks.counts[first + g] + scale**2)
    weighted_products(blocks.means[first:last], precisions, out)
    for i in range(size):
        for j in range(size):
            out[i, j] += blocks.within[f, i, j] / noise**2


@inner
def factor_precision(H: Array, v: Array, L: Array) -> bool:
    """Factor H plus the prior's precision as LLᵀ. False if that is not definite."""
    free = len(L) - len(v)
    for i in range(len(L)):
        for j in range(i + 1):
            L[i, j] = H[i, j]
        L[i, i] += 1 / v[i - free] if i >= free else 0.0
    return cholesky(L)


@inner
def log_means(spread: Spread, noise: float, scale: float) -> float:
    """Their log density, up to a constant."""
    total = 0.0
    for kind in range(len(spread.counts)):
        variance = noise**2 / spread.counts[kind] + scale**2
        total += spread.squares[kind] / variance + spread.numbers[kind] * np.log(variance)
    return -total / 2


@inner
def slice_scale(
    spread: Spread,
    noise: float,
    scale: float,
    residual_df: float,
    squares: float,
    prior: float,
    of_noise: bool | np.bool_,
    rng: Generator,
) -> float:
    """A new ``noise`` or ``scale`` of the means, by slice sampling its logarithm (Neal 2003).

    Deviations from the means bear on the noise: ``squares`` of them, on ``residual_df`` df.
    """
    start = noise if of_noise else scale
    count = 0.0
    for number in spread.numbers:
        count += number
    width = min(4 / np.sqrt(1 + (residual_df if of_noise else count / 16)), 2.0)
    left, strides_left = -width * rng.random(), int(_MOST_STRIDES * rng.random())
    right, strides_right, floor = left + width, _MOST_STRIDES - 1 - strides_left, 0.0
    stage = 0  # 0 sets the floor, 1 steps out to the left, 2 to the right, and 3 shrinks
    for _ in range(400):
        offset = 0.0 if stage == 0 else left if stage == 1 else right
        if stage == 3:
            offset = left + (right - left) * rng.random()
        value = start * np.exp(offset)
        height = log_half_t(value, HalfT(prior, NU))
        if of_noise:
            height += log_means(spread, value, scale)
            height -= residual_df * np.log(value) + squares / (2 * value**2)
        else:
            height += log_means(spread, noise, value)
        if stage == 0:
            floor, stage = height - rng.standard_exponential(), 1
        elif stage == 1 and height > floor and strides_left:
            left, strides_left = left - width, strides_left - 1
        elif stage == 2 and height > floor and strides_right:
            right, strides_right = right + width, strides_right - 1
        elif stage < 3:
            stage += 1
        elif height > floor:
            return value
        elif offset < 0:
            left = offset
        else:
            right = offset
    return start


@inner
def draw_effect(mean: float, count: float, noise: float, scale: float, rng: Generator) -> float:
    """A level's effect, given the mean of what its rows leave for it to explain."""
    share = scale**2 / (noise**2 / count + scale**2)
    return share * mean + noise * np.sqrt(share / count) * rng.standard_normal()


@inner
def exchange(blocks: Blocks, chain: PooledState, prior: float, rng: Generator) -> None:
    """Redraw each outer factor of a nest, and its scale, with the sums inner + outer held.

    The rows see only those sums, so one factor at a time could hardly move.
    """
    u, scales, bounds = chain.u, chain.scales, blocks.bounds
    for nest in range(len(blocks.nests)):
        inner, outer = blocks.nests[nest, 0], blocks.nests[nest, 1]
        parents, first, noise = blocks.parents[nest], bounds[outer], scales[FIRST + inner]
        size = bounds[outer + 1] - first
        means, counts, numbers = np.zeros(size), np.zeros(size), np.zeros(size)
        squares = np.zeros(size)
        for g in range(bounds[inner], bounds[inner + 1]):
            u[g] += u[parents[g]]
            counts[parents[g] - first] += 1
            means[parents[g] - first] += u[g]
        for g in range(len(means)):
            means[g] /= counts[g]
            numbers[g], squares[g] = 1, means[g] ** 2
        scale = scales[FIRST + outer]
        spread = Spread(counts, numbers, squares)
        scale = slice_scale(spread, noise, scale, 0.0, 0.0, prior, np.bool_(False), rng)
        scales[FIRST + outer] = scale
        for g in range(len(means)):
            u[first + g] = draw_effect(means[g], counts[g], noise, scale, rng)
        for g in range(bounds[inner], bounds[inner + 1]):
            u[g] -= u[parents[g]]


@inner
def accept(
    gain: float, steps: Array, which: int, wanted: float, tuning: float, rng: Generator
) -> bool:
    """Metropolis's rule for a log ratio, adapting a step's size towards the ``wanted`` rate."""
    chance = np.exp(min(gain, 0.0)) if np.isfinite(gain) else 0.0
    steps[which] = min(steps[which] * np.exp(tuning * (chance - wanted)), 3.0)
    return rng.random() < chance


@inner
def record(chain: PooledState, row: Array) -> None:
    """x, u, the scales and the prior's latent variables."""
    position = 0
    for part in (chain.x, chain.u, chain.scales, chain.latent):
        for value in part:
            row[position] = value
            position += 1
