"""Sampling with pooled factors under any ``Linked`` likelihood, compiled.

A fixed quadratic stands in for the log-likelihood: each row's score is taken to be linear in η.
It only shapes the proposals, which Metropolis's rule corrects. For each factor in turn,

- x and the effects move by Hamiltonian Monte Carlo, with the quadratic's precision as the mass;
- τ_f takes random steps, and each effect keeps its place in its normal distribution under the
  quadratic. That nearly integrates the effects out, whether τ_f is large or near 0.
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
    accept,
    exchange,
    factor_precision,
    information,
    record,
)
from bayesridge.bayesian.priors.mixture_kernel import HalfT, log_half_t
from bayesridge.bayesian.samplers.algebra_kernel import backward, forward
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner, kernel
from bayesridge.ground.vector_kernel import combine, copy, dot, project

_MOST_STEPS = 64  # in one trajectory


class LinkedInput(NamedTuple):
    columns: Array  # Dᵀ
    base: Array  # with the offset
    table: Array  # the likelihood's
    tally: Array
    curvature: Array  # the quadratic's score is score_at_zero − curvature·η
    score_at_zero: Array
    constants: Array  # the prior's
    hyperpriors: Array  # the scales of the priors of τ and τ_f, at their places in ``scales``
    tau_df: float  # of τ's prior
    walks: Array  # the scales that take a random step after each trajectory, in order


@inner
def _log_density(
    given: LinkedInput, codes: Array, chain: PooledState, terms: Any, eta: Array, slope: Array
) -> float:
    """The log density of y, θ and u, less the likelihood's normalizer and the effects'."""
    x, v = chain.x, chain.v
    combine(x, given.columns, eta)
    for i in range(len(eta)):
        eta[i] += given.base[i]
        for f in range(len(codes)):
            eta[i] += chain.u[codes[f, i]]
    total = terms(eta, given.table, chain.scales[OWN], slope)
    for j in range(len(v)):
        total -= (x[len(x) - len(v) + j] ** 2 / v[j] + np.log(v[j])) / 2
    return total


@kernel
def log_density(
    given: LinkedInput, codes: Array, chain: PooledState, terms: Any, eta: Array, slope: Array
) -> float:
    """The same, for Python to call."""
    return _log_density(given, codes, chain, terms, eta, slope)


@inner
def _trajectory(
    given: LinkedInput,
    blocks: Blocks,
    chain: PooledState,
    f: int,
    terms: Any,
    L: Array,
    rng: Generator,
) -> float:
    """Follow one trajectory in place, and return the log of Metropolis's ratio."""
    x, v, first, scale = chain.x, chain.v, blocks.bounds[f], chain.scales[FIRST + f]
    u, means = chain.u[first : blocks.bounds[f + 1]], blocks.means[first : blocks.bounds[f + 1]]
    eta, slope = np.empty(len(given.base)), np.empty(len(given.base))
    of_x, of_u = np.empty(len(x)), np.empty(len(u))  # momenta, where the mass is the identity
    sd, force, moved = np.empty(len(u)), np.empty(len(u)), np.empty(len(u))
    push, shared = np.empty(len(x)), np.empty(len(x))
    for j in range(len(x)):
        of_x[j] = rng.standard_normal()
    for g in range(len(u)):
        of_u[g], sd[g] = rng.standard_normal(), (blocks.counts[first + g] + scale**-2) ** -0.5
    # Short steps free a chain that has strayed to where the quadratic is poor.
    time, step = 1.2 + 0.9 * rng.random(), chain.steps[-1] * (0.3 if rng.random() < 0.1 else 1.0)
    count = int(min(time / step + 1, float(_MOST_STEPS)))
    step, gain = min(time / count, step), 0.0
    for turn in range(count + 1):
        value = _log_density(given, blocks.codes, chain, terms, eta, slope)
        value -= dot(u, u) / (2 * scale**2)
        if turn == 0:
            gain = (dot(of_x, of_x) + dot(of_u, of_u)) / 2 - value
        kick = step if 0 < turn < count else step / 2
        project(given.columns, slope, push)
        for g in range(len(u)):
            force[g] = -u[g] / scale**2
        for i in range(len(slope)):
            force[blocks.codes[f, i] - first] += slope[i]
        for g in range(len(u)):
            of_u[g] += kick * sd[g] * force[g]
            force[g] *= blocks.counts[first + g] * sd[g] ** 2
        combine(force, means, shared)
        for j in range(len(x)):
            push[j] -= shared[j] + (x[j] / v[j - len(x)] if j >= len(x) - len(v) else 0.0)
        forward(L, push)
        for j in range(len(x)):
            of_x[j] += kick * push[j]
            push[j] = step * of_x[j]
        if turn == count:
            return gain + value - (dot(of_x, of_x) + dot(of_u, of_u)) / 2
        backward(L, push)
        project(means, push, moved)
        for j in range(len(x)):
            x[j] += push[j]
        for g in range(len(u)):
            u[g] += step * sd[g] * of_u[g] - blocks.counts[first + g] * sd[g] ** 2 * moved[g]
    return gain


@inner
def _move_effects(
    given: LinkedInput, blocks: Blocks, chain: PooledState, f: int, old: float, eta: Array
) -> float:
    """Move the effects after τ_f has left ``old``. Returns their prior's gain and the Jacobian."""
    first, new, gain = blocks.bounds[f], chain.scales[FIRST + f], 0.0
    scores = np.zeros(blocks.bounds[f + 1] - first)
    for i in range(len(eta)):
        level = blocks.codes[f, i]
        scores[level - first] += given.score_at_zero[i] - given.curvature[i] * (
            eta[i] - chain.u[level]
        )
    for g in range(len(scores)):
        count, effect = blocks.counts[first + g], chain.u[first + g]
        before, after = count + old**-2, count + new**-2
        moved = scores[g] / after + (effect - scores[g] / before) * np.sqrt(before / after)
        chain.u[first + g] = moved
        gain += (effect / old) ** 2 - (moved / new) ** 2
        gain += np.log((1 + count * old**2) / (1 + count * new**2))
    return gain / 2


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
    x, scales, latent, v, priors = chain.x, chain.scales, chain.latent, chain.v, given.hyperpriors
    L, theta, steps = np.empty((len(x), len(x))), x[len(x) - len(v) :], chain.steps
    n = len(given.base)
    eta, trial, slope = np.empty(n), np.empty(n), np.empty(n)
    tau_prior = HalfT(priors[TAU], given.tau_df)
    for draw in range(len(out)):
        scales[TAU] = redraw(theta, latent, given.constants, scales[TAU], tau_prior, rng)
        log_latent = variances(latent, given.constants, scales[TAU], v)
        for f in range(len(blocks.codes)):
            information(blocks, f, 1.0, scales[FIRST + f], L)
            if not factor_precision(L, v, L):
                return False
            _copy(chain, backup)
            gain = _trajectory(given, blocks, chain, f, terms, L, rng)
            if not accept(gain, steps, len(steps) - 1, 0.85, tuning, rng):
                _copy(backup, chain)
            fit = _log_density(given, blocks.codes, chain, terms, eta, slope)
            for walk in given.walks:
                _copy(chain, backup)
                which, new_latent = walk + (f if walk == FIRST else 0), log_latent
                old = scales[which]
                scales[which] = new = old * np.exp(steps[which] * rng.standard_normal())
                if which == OWN:
                    gain = normalizer(given.tally, new) - normalizer(given.tally, old)
                else:
                    half_t = tau_prior if which == TAU else HalfT(priors[which], NU)
                    gain = log_half_t(new, half_t) - log_half_t(old, half_t)
                if which == TAU:  # θ stretches with its prior
                    new_latent = variances(latent, given.constants, new, v)
                    for j in range(len(v)):
                        theta[j] *= np.sqrt(v[j] / backup.v[j])
                        gain += np.log(v[j] / backup.v[j]) / 2
                elif which != OWN:
                    gain += _move_effects(given, blocks, chain, f, old, eta)
                new_fit = _log_density(given, blocks.codes, chain, terms, trial, slope)
                gain += new_fit + new_latent - fit - log_latent
                if accept(gain, steps, which, 0.44, tuning, rng):
                    fit, log_latent, eta, trial = new_fit, new_latent, trial, eta
                else:
                    _copy(backup, chain)
        exchange(blocks, chain, priors[FIRST], rng)
        record(chain, out[draw])
    return True
