"""Sampling with random terms under any ``Linked`` likelihood, compiled.

A fixed quadratic stands in for the log-likelihood: each row's score is taken to be linear in η.
It only shapes the proposals, which Metropolis's rule corrects. For each factor in turn,

- x and the effects move by Hamiltonian Monte Carlo, with the quadratic's precision as the mass;
- each scale takes random steps, and the effects keep their place in their normal distribution
  under the quadratic. That nearly integrates them out, whether an sd is large or near 0.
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
    inverse_covariance,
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
from bayesridge.ground.vector_kernel import combine, copy, dot, project, subtract

_MOST_STEPS = 64  # in one trajectory


class LinkedInput(NamedTuple):
    columns: Array  # Dᵀ
    base: Array  # with the offset
    table: Array  # the likelihood's
    tally: Array
    curvature: Array  # the quadratic's score is score_at_zero − curvature·η
    score_at_zero: Array
    follow: Array  # (scale, entry of x): how x moves with a factor's sd, as no quadratic shows
    constants: Array  # the prior's
    shifts: Array  # rows of (factor, column, length): runs of effects whose mean no row sees
    walks: Array  # rows of (factor, scale): the scales that step after each trajectory, in order


class Levels(NamedTuple):
    """One factor's effects under the quadratic, given x."""

    f: int
    root: Array
    precision: Array  # of their prior
    B: Array  # each level's covariance is BBᵀ
    log_volume: float  # Σ log det(Λ⁻¹B)


@inner
def _levels(blocks: Blocks, priors: Hyperpriors, scales: Array, f: int) -> Levels:
    root, size, volume = root_of(blocks.columns, priors.partials, scales, f), blocks.sizes[f], 0.0
    W = whiteners(blocks.R[f], root, size, 1.0, TRANSPOSED)
    B, product = np.zeros((len(root), len(root), size)), 1.0
    for a in range(len(root)):
        for g in range(size):
            product *= W[a, a, g]
            if product < 1e-100:  # a logarithm costs twenty products
                volume, product = volume + np.log(product), 1.0
        for b in range(len(root)):
            for c in range(min(a, b) + 1):
                for g in range(size):
                    B[a, b, g] += root[a, c] * W[b, c, g]
    return Levels(f, root, inverse_covariance(root), B, volume + np.log(product))


@inner
def _log_density(
    given: LinkedInput, blocks: Blocks, chain: PooledState, terms: Any, eta: Array, slope: Array
) -> float:
    """The log density of y and x, less the likelihood's normalizer. It writes η and its slope."""
    x, v = chain.x, chain.v
    combine(x, given.columns, eta)
    subtract(eta, -1.0, given.base)
    for f in range(len(blocks.codes)):
        add_effects(blocks, chain.u, f, 1.0, eta)
    total = terms(eta, given.table, chain.scales[OWN], slope)
    for j in range(len(v)):
        total -= (x[len(x) - len(v) + j] ** 2 / v[j] + np.log(v[j])) / 2
    return total


@inner
def _log_prior(bounds: Array, u: Array, levels: Levels) -> float:
    """Of the factor's effects, without the determinant."""
    own = u[bounds[levels.f] : bounds[levels.f + 1]]
    return -dot(own, mix(levels.precision, own, AS_IS)) / 2


@inner
def _level_forces(blocks: Blocks, u: Array, levels: Levels, slope: Array) -> Array:
    """The gradient in the effects, times Bᵀ."""
    forces = mix(levels.precision, u[blocks.bounds[levels.f] : blocks.bounds[levels.f + 1]], AS_IS)
    for g in range(len(forces)):
        forces[g] = -forces[g]
    add_totals(blocks, blocks.values, levels.f, slope, forces)
    return times(levels.B, len(levels.root), forces, TRANSPOSED)


@inner
def _force_on_x(
    given: LinkedInput,
    blocks: Blocks,
    chain: PooledState,
    levels: Levels,
    slope: Array,
    forces: Array,
) -> Array:
    """The gradient in x, if the effects follow it as ``_shift`` has them do."""
    x, v, f, width = chain.x, chain.v, levels.f, len(levels.root)
    push, shared = np.empty(len(x)), np.empty(len(x))
    project(given.columns, slope, push)
    along = times(blocks.R[f], width, times(levels.B, width, forces, AS_IS), AS_IS)
    combine(along, blocks.fits[blocks.bounds[f] : blocks.bounds[f + 1]], shared)
    for j in range(len(x)):
        push[j] -= shared[j] + (x[j] / v[j - len(x)] if j >= len(x) - len(v) else 0.0)
    return push


@inner
def _shift(blocks: Blocks, chain: PooledState, levels: Levels, step: Array, own: Array) -> None:
    """Move x by ``step``, and the effects with their mean given x, and by B·own besides."""
    f, width, moved = levels.f, len(levels.root), np.empty(len(own))
    project(blocks.fits[blocks.bounds[f] : blocks.bounds[f + 1]], step, moved)
    moved = times(levels.B, width, times(blocks.R[f], width, moved, TRANSPOSED), TRANSPOSED)
    subtract(moved, 1.0, own)
    subtract(chain.u[blocks.bounds[f] :], 1.0, times(levels.B, width, moved, AS_IS))
    subtract(chain.x, -1.0, step)


@inner
def _trajectory(
    given: LinkedInput,
    blocks: Blocks,
    chain: PooledState,
    levels: Levels,
    terms: Any,
    L: Array,
    rng: Generator,
) -> float:
    """Follow one trajectory in place, and return the log of Metropolis's ratio."""
    eta, slope = np.empty(len(given.base)), np.empty(len(given.base))
    # The momenta, where the mass is the identity.
    of_x, of_u = np.empty(len(chain.x)), np.empty(len(levels.root) * blocks.sizes[levels.f])
    for momenta in (of_x, of_u):
        for j in range(len(momenta)):
            momenta[j] = rng.standard_normal()
    # Short steps free a chain that has strayed to where the quadratic is poor.
    time, step = 1.2 + 0.9 * rng.random(), chain.steps[-1] * (0.3 if rng.random() < 0.1 else 1.0)
    count = int(min(time / step + 1, float(_MOST_STEPS)))
    step, gain = min(time / count, step), 0.0
    for turn in range(count + 1):
        value = _log_density(given, blocks, chain, terms, eta, slope)
        forces = _level_forces(blocks, chain.u, levels, slope)
        if turn == 0 or turn == count:
            value += _log_prior(blocks.bounds, chain.u, levels)
        if turn == 0:
            gain = (dot(of_x, of_x) + dot(of_u, of_u)) / 2 - value
        kick = step if 0 < turn < count else step / 2
        push = _force_on_x(given, blocks, chain, levels, slope, forces)
        forward(L, push)
        subtract(of_x, -kick, push)
        subtract(of_u, -kick, forces)
        if turn == count:
            return gain + value - (dot(of_x, of_x) + dot(of_u, of_u)) / 2
        for j in range(len(push)):
            push[j] = step * of_x[j]
        for g in range(len(forces)):
            forces[g] = step * of_u[g]
        backward(L, push)
        _shift(blocks, chain, levels, push, forces)
    return gain


@inner
def _move_effects(blocks: Blocks, u: Array, old: Levels, new: Levels, slope: Array) -> float:
    """Move a factor's effects after one of its scales has. Returns the Jacobian, over det Λ."""
    forces = _level_forces(blocks, u, new, slope)
    subtract(forces, 1.0, _level_forces(blocks, u, old, slope))
    subtract(u[blocks.bounds[new.f] :], -1.0, times(new.B, len(new.root), forces, AS_IS))
    return new.log_volume - old.log_volume


@inner
def _move_curves(
    given: LinkedInput,
    blocks: Blocks,
    chain: PooledState,
    old: PooledState,
    levels: Levels,
    slope: Array,
) -> float:
    """The same for x, after a smooth's sd has moved. Returns the Jacobian."""
    size, gain = len(chain.x), 0.0
    H, L, step = np.empty((size, size)), np.empty((size, size)), np.zeros(size)
    information(blocks, levels.f, levels.root, 1.0, H)
    forces = _level_forces(blocks, chain.u, levels, slope)
    for state, sign in ((old, -1.0), (chain, 1.0)):
        if not factor_precision(H, state.v, L):
            return -np.inf
        push = _force_on_x(given, blocks, state, levels, slope, forces)
        forward(L, push)
        subtract(step, -sign, push)
        for j in range(size):
            gain -= sign * np.log(L[j, j])
    backward(L, step)
    _shift(blocks, chain, levels, step, np.zeros(len(forces)))
    return gain


@inner
def _redraw_means(
    shifts: Array, blocks: Blocks, priors: Hyperpriors, chain: PooledState, rng: Generator
) -> None:
    """The quadratic takes these for known, so no other move would carry them far."""
    for row in range(len(shifts)):
        f, a, length = shifts[row, 0], shifts[row, 1], shifts[row, 2]
        precision = inverse_covariance(root_of(blocks.columns, priors.partials, chain.scales, f))
        own, size = chain.u[blocks.bounds[f] : blocks.bounds[f + 1]], blocks.sizes[f]
        scores, whole = mix(precision, own, AS_IS), length * precision[a, a]
        for start in range(a * size, (a + 1) * size, length):
            step = rng.standard_normal() / np.sqrt(whole)
            for g in range(start, start + length):
                step -= scores[g] / whole
            for g in range(start, start + length):
                own[g] += step


@inner
def _copy(source: PooledState, target: PooledState) -> None:
    copy(target.x, source.x)
    copy(target.u, source.u)
    copy(target.v, source.v)
    copy(target.scales, source.scales)


@kernel
def sweep(
    given: LinkedInput,
    blocks: Blocks,
    priors: Hyperpriors,
    chain: PooledState,
    backup: PooledState,
    terms: Any,
    normalizer: Any,
    redraw: Any,
    variances: Any,
    tuning: float,
    out: Array,
    rng: Generator,
) -> bool:
    """Advance a chain in place, recording a draw in each row of ``out``. False on breakdown."""
    x, scales, v, steps, n = chain.x, chain.scales, chain.v, chain.steps, len(given.base)
    L, theta = np.empty((len(x), len(x))), x[len(x) - len(v) : len(x) - len(priors.smooths)]
    eta, trial, slope, shear = np.empty(n), np.empty(n), np.empty(n), np.empty(len(x))
    at_zero, curvature = given.score_at_zero, given.curvature
    tau_prior = HalfT(priors.scale[TAU], priors.shape[TAU])
    for draw in range(len(out)):
        scales[TAU] = redraw(theta, chain.latent, given.constants, scales[TAU], tau_prior, rng)
        log_latent = set_variances(priors, chain, given.constants, variances)
        for f in range(len(blocks.codes)):
            levels = _levels(blocks, priors, scales, f)
            information(blocks, f, levels.root, 1.0, L)
            if not factor_precision(L, v, L):
                return False
            _copy(chain, backup)
            gain = _trajectory(given, blocks, chain, levels, terms, L, rng)
            if not accept(gain, steps, len(steps) - 1, 0.85, tuning, rng):
                _copy(backup, chain)
            fit = _log_density(given, blocks, chain, terms, eta, slope)
            fit += _log_prior(blocks.bounds, chain.u, levels)
            for turn in range(len(given.walks)):
                if given.walks[turn, 0] != f:
                    continue
                _copy(chain, backup)
                which, new_latent, moved = given.walks[turn, 1], log_latent, levels
                old = scales[which]
                scales[which] = new = old * np.exp(steps[which] * stride(rng))
                for i in range(n):
                    slope[i] = at_zero[i] - curvature[i] * eta[i]
                gain = log_prior(priors, which, new) - log_prior(priors, which, old)
                if which == OWN:  # the normalizer holds the dispersion's prior
                    gain = normalizer(given.tally, new) - normalizer(given.tally, old)
                elif which == TAU:  # θ stretches with its prior
                    new_latent = set_variances(priors, chain, given.constants, variances)
                    for j in range(len(theta)):
                        theta[j] *= np.sqrt(v[j] / backup.v[j])
                        gain += np.log(v[j] / backup.v[j]) / 2
                elif which >= FIRST + blocks.columns[-1] and priors.scale[which] > 0:
                    set_variances(priors, chain, given.constants, variances)
                    gain += _move_curves(given, blocks, chain, backup, levels, slope)
                else:
                    moved = _levels(blocks, priors, scales, f)
                    gain += _move_effects(blocks, chain.u, levels, moved, slope)
                    for j in range(len(x)):
                        shear[j] = given.follow[which, j] * (new - old)
                    _shift(blocks, chain, moved, shear, np.zeros(len(moved.B) * blocks.sizes[f]))
                new_fit = _log_density(given, blocks, chain, terms, trial, slope)
                new_fit += _log_prior(blocks.bounds, chain.u, moved)
                gain += new_fit + new_latent - fit - log_latent
                if accept(gain, steps, which, ACCEPTED, tuning, rng):
                    fit, log_latent, eta, trial, levels = new_fit, new_latent, trial, eta, moved
                else:
                    _copy(backup, chain)
        exchange(blocks, priors, chain, rng)
        _redraw_means(given.shifts, blocks, priors, chain, rng)
        record(chain, out[draw])
    return True
