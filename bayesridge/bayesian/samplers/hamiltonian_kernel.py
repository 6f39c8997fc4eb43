"""Sampling under any ``Linked`` likelihood and any scale mixture of normals, compiled.

The symbols are those of ``surrogate_kernel.py``. Each sweep draws the prior's latent variables
given θ, makes some rounds of Metropolis moves, and then draws θ given g. A round moves

- x, by split Hamiltonian Monte Carlo (Shahbaba et al. 2014). Motion under the surrogate is an
  exact rotation, so only what the surrogate misses needs small steps.
- τ, if unknown, taking x along in two ways. One keeps x's place in the surrogate, which nearly
  integrates x out. The other stretches x with the prior, which suits separated classes.
- the dispersion, if unknown, by a random walk.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesridge.bayesian.priors.mixture_kernel import HalfT, log_half_t
from bayesridge.bayesian.samplers.algebra_kernel import forward
from bayesridge.bayesian.samplers.surrogate_kernel import (
    Surrogate,
    add_prior,
    draw_theta,
    factor,
    set_prior,
    unwhiten,
    whiten,
)
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner, kernel
from bayesridge.ground.vector_kernel import combine, copy, dot, project, subtract

TAU, DISPERSION = 0, 1  # positions in ``scales``
# The moves, and their positions in ``steps``.
TRAJECTORY, TAU_WHITENED, TAU_SCALED, DISPERSION_WALK = 0, 1, 2, 3
MOST_STEPS = 128  # in one trajectory


class HamiltonianInput(NamedTuple):
    """What all chains share."""

    columns: Array  # Zᵀ
    base: Array  # with the offset
    table: Array  # the likelihood's
    tally: Array
    constants: Array  # the prior's
    tau_prior: HalfT
    pivot: Array  # the fit without penalized columns, from which x is stretched
    moves: Array  # of one sweep, in order


class HamiltonianState(NamedTuple):
    """One chain's state and tuning."""

    x: Array
    theta: Array
    latent: Array
    scales: Array
    steps: Array  # the size of each move
    longest: Array  # the longest time that a trajectory may take
    caution: Array  # the share of trajectories that take short steps
    squares: Array  # Σu² over the trajectories' starts, where u is x whitened by the surrogate
    by_row: Array  # scratch: 2 vectors as long as η
    by_column: Array  # scratch: 6 vectors as long as x


@inner
def _evaluate(
    given: HamiltonianInput, terms: Any, x: Array, dispersion: float, by_row: Array, out: Array
) -> float:
    """The log-likelihood at x, less its normalizer. Its gradient is written to ``out``."""
    eta, slope = by_row[0], by_row[1]
    combine(x, given.columns, eta)
    subtract(eta, -1.0, given.base)
    value = terms(eta, given.table, dispersion, slope)
    project(given.columns, slope, out)
    return value


@inner
def _kick(L: Array, force: Array, u: Array, time: float, momentum: Array) -> None:
    """Push by the posterior's gradient, ``force``, less the surrogate's, which is −u."""
    forward(L, force)
    for i in range(len(u)):
        momentum[i] += time * (force[i] + u[i])


@kernel
def sweep(
    given: HamiltonianInput,
    chain: HamiltonianState,
    surrogate: Surrogate,
    terms: Any,
    normalizer: Any,
    redraw: Any,
    variances: Any,
    tuning: float,
    out: Array,
    rng: Generator,
) -> bool:
    """Advance a chain in place, writing [x, θ, latent, τ, dispersion] to each row.

    It returns False on breakdown.

    ``tuning`` is the rate at which the moves' sizes adapt. It must be 0 for draws that are kept.
    """
    constants, by_row, room = given.constants, chain.by_row, chain.by_column
    x, theta, latent, steps = chain.x, chain.theta, chain.latent, chain.steps
    L, mean, v, size = surrogate.L, surrogate.mean, surrogate.v, len(chain.x)
    dimension = len(surrogate.root) if len(surrogate.basis) else len(v)  # of g
    new, u, momentum, force = room[0], room[1], room[2], room[3]
    gradient, new_gradient = room[4], room[5]
    tau, dispersion = chain.scales[TAU], chain.scales[DISPERSION]
    fit = _evaluate(given, terms, x, dispersion, by_row, gradient)

    for draw in range(len(out)):
        row = out[draw]
        tau = redraw(theta, latent, constants, tau, given.tau_prior, rng)
        is_stale, log_latent, log_prior, log_volume = True, 0.0, 0.0, 0.0
        for move in given.moves:
            if is_stale:
                log_latent = variances(latent, constants, tau, v)
                log_prior, is_stale = set_prior(surrogate), False
            if move <= TAU_WHITENED:
                log_volume = factor(surrogate)
                whiten(L, mean, x, u)
            if not np.isfinite(log_prior + log_volume + fit):
                return False

            # ``gain`` gathers the log of Metropolis's ratio.
            gain = -fit - add_prior(surrogate, x, gradient, force)
            new_tau, new_dispersion, count, time = tau, dispersion, 1, 0.0
            new_latent, new_prior, is_cautious = log_latent, log_prior, False
            if move == TRAJECTORY:
                # A quarter turn gives an independent draw. Short steps free a chain that
                # has strayed to where the posterior is far from its surrogate.
                is_cautious = rng.random() < chain.caution[0]
                step = steps[TRAJECTORY] / 4 if is_cautious else steps[TRAJECTORY]
                time = 1.25 + (chain.longest[0] - 1.25) * rng.random()
                count = int(min(time / step + 1, float(MOST_STEPS)))
                time = min(time / count, step)
                for i in range(size):
                    momentum[i] = rng.standard_normal()
                    chain.squares[i] += u[i] * u[i]
                gain += dot(momentum, momentum) / 2
                _kick(L, force, u, time / 2, momentum)
            elif move == DISPERSION_WALK:
                new_dispersion *= np.exp(steps[DISPERSION_WALK] * rng.standard_normal())
                gain += normalizer(given.tally, new_dispersion)
                gain -= normalizer(given.tally, dispersion)
                copy(new, x)
            else:
                new_tau *= np.exp(steps[move] * rng.standard_normal())
                new_latent = variances(latent, constants, new_tau, v)
                new_prior, is_stale = set_prior(surrogate), True
                gain += new_latent + new_prior + log_half_t(new_tau, given.tau_prior)
                gain -= log_latent + log_prior + log_half_t(tau, given.tau_prior)
                if move == TAU_WHITENED:
                    gain += log_volume - factor(surrogate)
                    unwhiten(L, mean, u, new)
                else:
                    log_stretch = (log_prior - new_prior) / dimension
                    gain, stretch = gain + size * log_stretch, np.exp(log_stretch)
                    for i in range(size):
                        new[i] = given.pivot[i] + stretch * (x[i] - given.pivot[i])

            new_fit, log_normal, cos, sin = 0.0, 0.0, np.cos(time), np.sin(time)
            for left in range(count, 0, -1):
                if move == TRAJECTORY:
                    for i in range(size):
                        u[i], momentum[i] = (
                            cos * u[i] + sin * momentum[i],
                            cos * momentum[i] - sin * u[i],
                        )
                    unwhiten(L, mean, u, new)
                new_fit = _evaluate(given, terms, new, new_dispersion, by_row, new_gradient)
                log_normal = add_prior(surrogate, new, new_gradient, force)
                if move == TRAJECTORY:
                    _kick(L, force, u, time if left > 1 else time / 2, momentum)
            gain += new_fit + log_normal
            if move == TRAJECTORY:
                gain -= dot(momentum, momentum) / 2

            chance = np.exp(min(gain, 0.0)) if np.isfinite(gain) else 0.0
            if rng.random() < chance:
                copy(x, new)
                copy(gradient, new_gradient)
                fit, tau, dispersion = new_fit, new_tau, new_dispersion
                log_latent, log_prior, is_stale = new_latent, new_prior, False
            if not is_cautious:
                wanted = 0.85 if move == TRAJECTORY else 0.44
                steps[move] = min(steps[move] * np.exp(tuning * (chance - wanted)), 2.0)

        draw_theta(surrogate, x, force, theta, rng)
        copy(row, x)
        copy(row[size:], theta)
        if len(row) > size + len(theta) + 2:
            copy(row[size + len(theta) :], latent)
        row[-2], row[-1] = chain.scales[TAU], chain.scales[DISPERSION] = tau, dispersion
    return True
