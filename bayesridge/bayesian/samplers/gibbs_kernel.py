"""Gibbs sampling under any prior that is a scale mixture of normals, compiled.

A sweep draws the prior's latent variables given θ, then σ and τ, then θ: in one block, or one
coefficient at a time. The symbols are those of ``marginal_kernel.py``.

A draw of θ may be *over-relaxed*: correlated negatively with the last (Adler 1981). That offsets
the positive correlation which the latent variables leave.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from bayesridge.bayesian.hyperpriors import NU
from bayesridge.bayesian.priors.mixture_kernel import HalfT
from bayesridge.bayesian.samplers.algebra_kernel import (
    backward,
    forward,
    tridiagonalize,
    weighted_products,
)
from bayesridge.bayesian.samplers.marginal_kernel import (
    SIGMA,
    TAU,
    GibbsInput,
    GibbsState,
    factor,
    slice_scales,
)
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner, kernel
from bayesridge.ground.vector_kernel import copy, dot, subtract

# A shared block keeps the latent variables, and so the matrix, of the block just before it.
NO_BLOCK, NEW_BLOCK, SHARED_BLOCK = 0, 1, 2
BLOCK_RELAXATION, SINGLE_RELAXATION = 0.25, 0.5  # minus the correlation with the last draw


@inner
def _conjugate_sigma(rss: float, dof: float, sigma: float, scale: float, rng: Generator) -> float:
    """A half-t prior is an inverse-gamma mixture of inverse gammas, so both steps are exact."""
    rate = NU * rng.standard_gamma((NU + 1) / 2) / (NU / (sigma * sigma) + 1 / (scale * scale))
    return np.sqrt((rss / 2 + rate) / rng.standard_gamma((dof + NU) / 2))


@inner
def _residuals(columns: Array, y: Array, theta: Array, out: Array) -> None:
    copy(out, y)
    for j in range(len(theta)):
        subtract(out, theta[j], columns[j])


@inner
def _draw_tall(state: GibbsState, relaxation: float, rng: Generator) -> None:
    """All of θ, as a step from the last."""
    theta, x, sigma = state.theta, state.x, state.scales[SIGMA]
    sd = sigma * np.sqrt(1 - relaxation * relaxation)
    for j in range(len(theta)):
        x[j] = state.score[j] - sigma * sigma / state.v[j] * theta[j]
    forward(state.L, x)
    for j in range(len(theta)):
        x[j] = (1 + relaxation) * x[j] + sd * rng.standard_normal()
    backward(state.L, x)
    for j in range(len(theta)):
        theta[j] += x[j]


@inner
def _draw_wide(
    columns: Array, y: Array, state: GibbsState, relaxation: float, rng: Generator
) -> None:
    """All of θ, as a draw from the prior that the data correct (Bhattacharya et al. 2016)."""
    theta, v, x = state.theta, state.v, state.x
    normals, sd = state.normals, np.sqrt(1 - relaxation * relaxation)
    for j in range(len(theta)):
        normals[j] = sd * rng.standard_normal() - relaxation * normals[j]
        theta[j] = np.sqrt(v[j]) * normals[j]
    _residuals(columns, y, theta, x)
    for i in range(len(x)):
        x[i] -= state.scales[SIGMA] * rng.standard_normal()
    forward(state.L, x)
    backward(state.L, x)
    for j in range(len(theta)):
        theta[j] += v[j] * dot(columns[j], x)


@inner
def _draw_singly(
    columns: Array,
    squares: Array,
    state: GibbsState,
    relaxation: float,
    order: Array,
    rng: Generator,
) -> None:
    """Each θⱼ given the others, in a new random order. It keeps the residual up to date."""
    theta, residual, sigma = state.theta, state.residual, state.scales[SIGMA]
    for i in range(len(order)):
        pick = i + int(rng.random() * (len(order) - i))
        order[pick], order[i] = order[i], order[pick]
    for j in order:
        lam = sigma * sigma / state.v[j]
        variance = 1 / (squares[j] + lam)  # in units of σ²
        step = sigma * np.sqrt((1 - relaxation * relaxation) * variance) * rng.standard_normal()
        step += (1 + relaxation) * variance * (dot(columns[j], residual) - lam * theta[j])
        theta[j] += step
        subtract(residual, step, columns[j])


@kernel
def sweep(
    given: GibbsInput,
    state: GibbsState,
    redraw: Any,
    variances: Any,
    moves: Array | None,
    schedule: Array,
    order: Array,
    out: Array,
    rng: Generator,
) -> bool:
    """Advance a chain in place, writing [θ, σ, τ, latent] to each row. False on breakdown.

    ``moves`` are the slice sampler's, which is not compiled if they are None. The draws take the
    rows of ``schedule`` in turn: so many passes over single coefficients, then a kind of block.
    ``order`` is any permutation of the coefficients.
    """
    columns, constants, priors = given.columns, given.constants, given.hyperpriors
    theta, scales, latent, residual = state.theta, state.scales, state.latent, state.residual
    tau_prior = HalfT(priors[TAU], NU)
    for draw in range(len(out)):
        passes, block = schedule[draw % len(schedule), 0], schedule[draw % len(schedule), 1]
        if block != SHARED_BLOCK:
            _residuals(columns, given.y, theta, residual)
            for turn in range(passes + (block == NEW_BLOCK)):
                scales[TAU] = redraw(theta, latent, constants, scales[TAU], tau_prior, rng)
                if not variances(latent, constants, scales[TAU], state.v) > -np.inf:
                    return False
                if given.conjugate:
                    rss, sigma = dot(residual, residual), scales[SIGMA]
                    scales[SIGMA] = _conjugate_sigma(rss, given.dof, sigma, priors[SIGMA], rng)
                if turn < passes:
                    relaxation = SINGLE_RELAXATION if block == NO_BLOCK else 0.0
                    _draw_singly(columns, given.squares, state, relaxation, order, rng)
        if block != NO_BLOCK:
            if not given.wide:
                for j in range(len(theta)):
                    state.score[j] = dot(columns[j], residual)
            elif block == NEW_BLOCK:
                weighted_products(columns, state.v, state.gram)
                state.gram_tau[0] = scales[TAU]
            is_factored = False
            if moves is not None:
                if given.tridiagonal and block == NEW_BLOCK:
                    tridiagonalize(state.gram, given.y, state.L, state.x, state.bands)
                is_factored = slice_scales(given, state, variances, moves, rng)
            if not (is_factored or factor(state.gram, state.gram_tau[0], state.v, scales, state.L)):
                return False
            # The last θ may have no say once the scales have moved with θ integrated out. On wide
            # data its normals may have one, until the latent variables have seen them.
            if given.wide:
                relaxation = BLOCK_RELAXATION if block == SHARED_BLOCK else 0.0
                _draw_wide(columns, given.y, state, relaxation, rng)
            else:
                _draw_tall(state, BLOCK_RELAXATION if moves is None else 0.0, rng)
        row, p = out[draw], len(theta)
        copy(row, theta)
        copy(row[p:], scales)
        if len(row) > p + 2:
            copy(row[p + 2 :], latent)
    return True
