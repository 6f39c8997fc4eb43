"""The compiled steps that both samplers share.

A level's weighted columns of Z are QR. Its rows bear on its effects u only through their *fit*
Qᵀ·residuals, which is normal with the mean Ru and the variance noise².
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesridge.bayesian.pooling.levels_kernel import AS_IS, mix, whiteners
from bayesridge.bayesian.priors.mixture_kernel import HalfT, log_half_t
from bayesridge.bayesian.samplers.algebra_kernel import cholesky, invert
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner

# Positions in ``scales``: σ or the dispersion, τ, and the first sd. After the sds come the partial
# correlations r, as the odds (1 + r)/(1 − r), so that every scale is a positive number.
OWN, TAU, FIRST = 0, 1, 2
ACCEPTED = 0.3  # the best rate for a random walk by ``stride``


class Blocks(NamedTuple):
    """The factors, and D's weighted moments by each. With only smooths, there is an empty one."""

    codes: Array  # (factor, row)
    sizes: Array
    columns: Array  # factor f has the columns and the sds from columns[f] up to columns[f + 1],
    bounds: Array  # and the effects from bounds[f] up to bounds[f + 1]
    values: Array  # (column, row)
    R: Array  # (factor, row, column, level)
    fits: Array  # (effect, column of D)
    within: Array  # (factor, column, column): the cross-products of what those leave of D
    nests: Array  # rows of (inner factor, outer factor, and in each a column that they share)
    parents: Array  # (nest, inner level): the outer level that holds it


class Hyperpriors(NamedTuple):
    """Each array but the last two has an entry for each of the ``scales``."""

    scale: Array  # of a half-t; 0 if it is known, or a correlation
    shape: Array  # the half-t's degrees of freedom, or the a of a correlation's Beta(a, a)
    partials: Array  # (sd, earlier column of its factor): their correlation's position, or −1
    smooths: Array  # for each of the smooths' effects, its sd's position


class PooledState(NamedTuple):
    """One chain's state and tuning."""

    x: Array
    u: Array  # the factors' effects
    scales: Array
    latent: Array  # the prior's
    v: Array  # the prior variances of θ and of the smooths' effects, which end x
    steps: Array  # the size of each scale's random walk, and last of a leapfrog step


@inner
def log_prior(priors: Hyperpriors, which: int, value: float) -> float:
    """Of a scale's logarithm, up to a constant."""
    if priors.scale[which] > 0:
        return log_half_t(value, HalfT(priors.scale[which], priors.shape[which]))
    return priors.shape[which] * (np.log(value) - 2 * np.log1p(value))


@inner
def root_of(columns: Array, partials: Array, scales: Array, f: int) -> Array:
    """The factor's Λ."""
    root = np.zeros((columns[f + 1] - columns[f], columns[f + 1] - columns[f]))
    for a in range(len(root)):
        left = scales[FIRST + columns[f] + a]
        for b in range(a):
            position = partials[columns[f] + a, b]
            if position >= 0:
                odds = scales[position]
                root[a, b] = left * (odds - 1) / (odds + 1)
                left *= 2 * np.sqrt(odds) / (odds + 1)
        root[a, a] = left
    return root


@inner
def inverse_covariance(root: Array) -> Array:
    inverse = np.empty((len(root), len(root)))
    invert(root, inverse)
    return inverse


@inner
def set_variances(
    priors: Hyperpriors, chain: PooledState, constants: Array, variances: Any
) -> float:
    """Fill ``v``, and return log p(latent | τ)."""
    count = len(chain.v) - len(priors.smooths)
    for j in range(len(priors.smooths)):
        chain.v[count + j] = chain.scales[priors.smooths[j]] ** 2
    return variances(chain.latent, constants, chain.scales[TAU], chain.v[:count])


@inner
def information(blocks: Blocks, f: int, root: Array, noise: float, out: Array) -> None:
    """The precision that the rows give x, with factor f integrated out."""
    size, first, fits, within = blocks.sizes[f], blocks.bounds[f], blocks.fits, blocks.within
    W, rows = (
        whiteners(blocks.R[f], root, size, noise, AS_IS),
        np.zeros((len(root) * size, len(out))),
    )
    for a in range(len(root)):
        for b in range(a + 1):
            for g in range(size):
                weight = W[a, b, g]
                for j in range(len(out)):
                    rows[a * size + g, j] += weight * fits[first + b * size + g, j]
    np.dot(rows.T, rows, out)
    for i in range(len(out)):
        for j in range(len(out)):
            out[i, j] += within[f, i, j] / noise**2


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
def add_effects(blocks: Blocks, u: Array, f: int, sign: float, eta: Array) -> None:
    """Add a factor's part of Zu, times the sign."""
    codes, values = blocks.codes[f], blocks.values
    for c in range(blocks.columns[f], blocks.columns[f + 1]):
        first = blocks.bounds[f] + (c - blocks.columns[f]) * blocks.sizes[f]
        for i in range(len(eta)):
            eta[i] += sign * values[c, i] * u[first + codes[i]]


@inner
def add_totals(blocks: Blocks, values: Array, f: int, rows: Array, out: Array) -> None:
    """Add each level's sum of the rows' entries times each of the factor's ``values``."""
    codes = blocks.codes[f]
    for c in range(blocks.columns[f], blocks.columns[f + 1]):
        first = (c - blocks.columns[f]) * blocks.sizes[f]
        for i in range(len(rows)):
            out[first + codes[i]] += values[c, i] * rows[i]


@inner
def exchange(blocks: Blocks, priors: Hyperpriors, chain: PooledState, rng: Generator) -> None:
    """Redraw an outer factor's effects of a column, and their sd, with inner + outer held.

    The rows see only those sums, so one factor at a time could hardly move.
    """
    u, scales, bounds = chain.u, chain.scales, blocks.bounds
    for nest in range(len(blocks.nests)):
        inner, outer = blocks.nests[nest, 0], blocks.nests[nest, 1]
        a, c, parents = blocks.nests[nest, 2], blocks.nests[nest, 3], blocks.parents[nest]
        within = inverse_covariance(root_of(blocks.columns, priors.partials, scales, inner))
        between = inverse_covariance(root_of(blocks.columns, priors.partials, scales, outer))
        count, size = blocks.sizes[inner], blocks.sizes[outer]
        own, which = u[bounds[outer] + c * size :], FIRST + blocks.columns[outer] + c

        # The inner levels put each effect at ``seen``, and its other effects at ``expected``.
        scores = mix(within, u[bounds[inner] : bounds[inner + 1]], AS_IS)
        expected = mix(between, u[bounds[outer] : bounds[outer + 1]], AS_IS)[c * size :]
        seen, precisions, variance = np.zeros(size), np.zeros(size), 1 / between[c, c]
        for g in range(count):
            seen[parents[g]] += scores[a * count + g]
            precisions[parents[g]] += within[a, a]
        for g in range(size):
            seen[g], expected[g] = own[g] + seen[g] / precisions[g], own[g] - expected[g] * variance

        ratio, height = 1.0, -np.inf
        for turn in range(7):  # Metropolis's steps of all sizes, with these effects integrated out
            trial = ratio * np.exp(
                min(turn, 1) * 3 * size ** (-rng.random() / 2) * rng.standard_normal()
            )
            new = log_prior(priors, which, trial * scales[which])
            for g in range(size):
                total = trial**2 * variance + 1 / precisions[g]
                new -= ((seen[g] - trial * expected[g]) ** 2 / total + np.log(total)) / 2
            if new > height - rng.standard_exponential():
                ratio, height = trial, new
        scales[which] *= ratio
        for g in range(size):
            share = 1 / (1 + 1 / (ratio**2 * variance * precisions[g]))
            new = share * seen[g] + (1 - share) * ratio * expected[g]
            new += np.sqrt(share / precisions[g]) * rng.standard_normal()
            seen[g], own[g] = new - own[g], new
        for g in range(count):
            u[bounds[inner] + a * count + g] -= seen[parents[g]]


@inner
def stride(rng: Generator) -> float:
    """A random step that is seldom short, which mixes faster (Yang and Rodríguez 2013)."""
    return (0.95 if rng.random() < 0.5 else -0.95) + 0.31 * rng.standard_normal()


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
