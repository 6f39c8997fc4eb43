"""Gibbs sampling with random terms and a Gaussian response, compiled.

Given the other factors, the fits of factor f's levels are independent normals with the covariance
σ²I + RΛΛᵀRᵀ. So Λ and σ, then x, are drawn with the effects integrated out, and the effects last.
A smooth's sd moves with x integrated out too. That is why an sd mixes as well near 0 as anywhere.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesridge.bayesian.pooling.blocks_kernel import (
    ACCEPTED,
    FIRST,
    OWN,
    TAU,
    Blocks,
    Hyperpriors,
    PooledState,
    accept,
    add_effects,
    add_totals,
    exchange,
    factor_precision,
    information,
    log_prior,
    record,
    root_of,
    set_variances,
    stride,
)
from bayesridge.bayesian.pooling.levels_kernel import AS_IS, TRANSPOSED, mix, times, whiteners
from bayesridge.bayesian.priors.mixture_kernel import HalfT
from bayesridge.bayesian.samplers.algebra_kernel import backward, forward
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner, kernel
from bayesridge.ground.vector_kernel import combine, dot, project, subtract

_MOST_STRIDES = 30


class GaussianInput(NamedTuple):
    """The rows are shortened, and have the weight 1. Levels that have one R are of one *kind*."""

    D: Array
    y: Array
    Q: Array  # (column, row)
    n: float  # the number of rows in the data
    kinds: Array  # (factor, level)
    kind_counts: Array  # for each factor, how many kinds it has
    kind_R: Array  # (factor, row, column, kind)
    constants: Array  # the prior's
    slices: Array  # rows of (factor, scale): the scales that move given x, in order
    walks: Array  # and those that move with x integrated out


class PartialResiduals(NamedTuple):
    """What x and the other factors leave for one factor to explain."""

    fits: Array
    R: Array  # by kind, like the next two
    numbers: Array  # of levels
    products: Array  # the sums of fit·fitᵀ
    squares: float  # of the deviations from the fits
    df: float  # and their degrees of freedom
    score: Array  # Dᵀ·deviations


@inner
def _partial_residuals(
    given: GaussianInput, blocks: Blocks, chain: PooledState, f: int
) -> PartialResiduals:
    first, size, codes, kinds = blocks.columns[f], blocks.sizes[f], blocks.codes[f], given.kinds[f]
    width, residual, y, Q = blocks.columns[f + 1] - first, np.zeros(len(given.y)), given.y, given.Q
    project(given.D, chain.x, residual)
    for i in range(len(residual)):
        residual[i] = y[i] - residual[i]
    for other in range(len(blocks.codes)):
        if other != f:
            add_effects(blocks, chain.u, other, -1.0, residual)
    fits, score = np.zeros(width * size), np.zeros(len(chain.x))
    add_totals(blocks, Q, f, residual, fits)
    numbers = np.zeros(given.kind_counts[f])
    products = np.zeros((width, width, len(numbers)))
    for g in range(size):
        numbers[kinds[g]] += 1
    for a in range(width):
        for i in range(len(residual)):
            residual[i] -= Q[first + a, i] * fits[a * size + codes[i]]
        for b in range(width):
            for g in range(size):
                products[a, b, kinds[g]] += fits[a * size + g] * fits[b * size + g]
    combine(residual, given.D, score)
    squares, df = dot(residual, residual), given.n - len(fits)
    return PartialResiduals(fits, given.kind_R[f], numbers, products, squares, df, score)


@inner
def _log_likelihood(partial: PartialResiduals, root: Array, sigma: float) -> float:
    """At x, with the factor integrated out, up to a constant."""
    numbers, products = partial.numbers, partial.products
    W = whiteners(partial.R, root, len(numbers), sigma, AS_IS)
    total = -partial.df * np.log(sigma) - partial.squares / (2 * sigma**2)
    for a in range(len(root)):
        for k in range(len(numbers)):
            total += numbers[k] * np.log(W[a, a, k])
        for b in range(a + 1):
            for c in range(a + 1):
                for k in range(len(numbers)):
                    total -= W[a, b, k] * W[a, c, k] * products[b, c, k] / 2
    return total


@inner
def _slice(
    partial: PartialResiduals,
    columns: Array,
    priors: Hyperpriors,
    scales: Array,
    f: int,
    which: int,
    rng: Generator,
) -> None:
    """Redraw a scale by slice sampling its logarithm (Neal 2003)."""
    start, count = scales[which], max(partial.df, 0.0) if which == OWN else len(partial.fits) / 16
    width = min(4 / np.sqrt(1 + count), 2.0)
    left, strides_left = -width * rng.random(), int(_MOST_STRIDES * rng.random())
    right, strides_right, floor = left + width, _MOST_STRIDES - 1 - strides_left, 0.0
    stage = 0  # 0 sets the floor, 1 steps out to the left, 2 to the right, and 3 shrinks
    for _ in range(400):
        offset = 0.0 if stage == 0 else left if stage == 1 else right
        if stage == 3:
            offset = left + (right - left) * rng.random()
        scales[which] = start * np.exp(offset)
        height = _log_likelihood(partial, root_of(columns, priors.partials, scales, f), scales[OWN])
        height += log_prior(priors, which, scales[which])
        if stage == 0:
            floor, stage = height - rng.standard_exponential(), 1
        elif stage == 1 and height > floor and strides_left:
            left, strides_left = left - width, strides_left - 1
        elif stage == 2 and height > floor and strides_right:
            right, strides_right = right + width, strides_right - 1
        elif stage < 3:
            stage += 1
        elif height > floor:
            return
        elif offset < 0:
            left = offset
        else:
            right = offset
    scales[which] = start


@inner
def _weighed(blocks: Blocks, f: int, root: Array, sigma: float, fits: Array) -> Array:
    """Each level's fit, divided by its covariance."""
    W = whiteners(blocks.R[f], root, blocks.sizes[f], sigma, AS_IS)
    return times(W, len(root), times(W, len(root), fits, AS_IS), TRANSPOSED)


@inner
def _log_integral(chain: PooledState, H: Array, score: Array, L: Array, step: Array) -> float:
    """What integrating x over its prior adds to the likelihood. x's mean is then x + L⁻ᵀ·step."""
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


@inner
def _draw_effects(
    blocks: Blocks, f: int, root: Array, sigma: float, fits: Array, u: Array, rng: Generator
) -> None:
    """A draw from the prior, corrected by how far its own simulated fits lie from the real ones."""
    z, R, first = np.empty(len(fits)), blocks.R[f], blocks.bounds[f]
    for g in range(len(z)):
        z[g] = rng.standard_normal()
        fits[g] -= sigma * rng.standard_normal()
    subtract(fits, 1.0, times(R, len(root), mix(root, z, AS_IS), AS_IS))
    scores = times(R, len(root), _weighed(blocks, f, root, sigma, fits), TRANSPOSED)
    subtract(z, -1.0, mix(root, scores, TRANSPOSED))
    effects = mix(root, z, AS_IS)
    for g in range(len(z)):
        u[first + g] = effects[g]


@kernel
def sweep(
    given: GaussianInput,
    blocks: Blocks,
    priors: Hyperpriors,
    chain: PooledState,
    redraw: Any,
    variances: Any,
    tuning: float,
    out: Array,
    rng: Generator,
) -> bool:
    """Advance a chain in place, recording a draw in each row of ``out``. False on breakdown."""
    x, scales, walks, columns = chain.x, chain.scales, given.walks, blocks.columns
    theta = x[len(x) - len(chain.v) : len(x) - len(priors.smooths)]
    L, step = np.empty((len(x), len(x))), np.empty(len(x))
    H, score = np.empty((len(x), len(x))), np.empty(len(x))
    tau_prior = HalfT(priors.scale[TAU], priors.shape[TAU])
    for draw in range(len(out)):
        scales[TAU] = redraw(theta, chain.latent, given.constants, scales[TAU], tau_prior, rng)
        for f in range(len(blocks.codes)):
            partial = _partial_residuals(given, blocks, chain, f)
            of_columns = blocks.fits[blocks.bounds[f] : blocks.bounds[f + 1]]
            for turn in range(len(given.slices)):
                if given.slices[turn, 0] == f:
                    _slice(partial, columns, priors, scales, f, given.slices[turn, 1], rng)

            # The first turn finds the present height, and the last restores L if need be.
            height, fit, is_stale, has_moved = 0.0, 0.0, True, True
            for turn in range(-1, len(walks) + 1):
                is_walk = 0 <= turn < len(walks)
                if walks[turn, 0] != f if is_walk else not is_stale:
                    continue
                which = walks[turn, 1] if is_walk else TAU
                old = scales[which]
                if is_walk:
                    scales[which] *= np.exp(chain.steps[which] * stride(rng))
                is_smooth = which >= FIRST + columns[-1] and priors.scale[which] > 0
                if has_moved or not (which == TAU or is_smooth):  # those two are in x's prior
                    root, sigma = root_of(columns, priors.partials, scales, f), scales[OWN]
                    fit = _log_likelihood(partial, root, sigma)
                    information(blocks, f, root, sigma, H)
                    combine(_weighed(blocks, f, root, sigma, partial.fits), of_columns, score)
                    subtract(score, -1 / sigma**2, partial.score)
                new = fit + set_variances(priors, chain, given.constants, variances)
                new += _log_integral(chain, H, score, L, step)
                is_stale = False
                if is_walk:
                    gain = log_prior(priors, which, scales[which]) - log_prior(priors, which, old)
                    is_stale = not accept(
                        gain + new - height, chain.steps, which, ACCEPTED, tuning, rng
                    )
                has_moved = is_stale and not (which == TAU or is_smooth)
                if is_stale:
                    scales[which] = old
                else:
                    height = new
            if not np.isfinite(height):
                return False

            for j in range(len(x)):
                step[j] += rng.standard_normal()
            backward(L, step)
            subtract(x, -1.0, step)
            moved = np.empty(len(partial.fits))
            project(of_columns, step, moved)
            subtract(partial.fits, 1.0, moved)
            root = root_of(columns, priors.partials, scales, f)
            _draw_effects(blocks, f, root, scales[OWN], partial.fits, chain.u, rng)
        exchange(blocks, priors, chain, rng)
        record(chain, out[draw])
    return True
