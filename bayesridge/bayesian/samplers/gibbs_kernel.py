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
from bayesridge.bayesian.samplers.algebra_kernel import backward, forward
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
from bayesridge.ground.vector_kernel import combine, copy, dot, project, subtract

BLOCK_RELAXATION, SINGLE_RELAXATION = 0.25, 0.5  # minus the correlation with the last draw


@inner
def _conjugate_sigma(rss: float, dof: float, sigma: float, scale: float, rng: Generator) -> float:
    """A half-t prior is an inverse-gamma mixture of inverse gammas, so both steps are exact."""
    rate = NU * rng.standard_gamma((NU + 1) / 2) / (NU / (sigma * sigma) + 1 / (scale * scale))
    return np.sqrt((rss / 2 + rate) / rng.standard_gamma((dof + NU) / 2))


@inner
def _residuals(columns: Array, y: Array, theta: Array, out: Array) -> None:
    combine(theta, columns, out)
    for i in range(len(out)):
        out[i] = y[i] - out[i]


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
def _draw_wide(columns: Array, y: Array, state: GibbsState, rng: Generator) -> None:
    """All of θ, as a draw from the prior that the data correct (Bhattacharya et al. 2016)."""
    theta, v, x = state.theta, state.v, state.x
    for j in range(len(theta)):
        theta[j] = np.sqrt(v[j]) * rng.standard_normal()
    _residuals(columns, y, theta, x)
    for i in range(len(x)):
        x[i] -= state.scales[SIGMA] * rng.standard_normal()
    forward(state.L, x)
    backward(state.L, x)
    project(columns, x, state.score)
    for j in range(len(theta)):
        theta[j] += v[j] * state.score[j]


@inner
def _draw_singly(
    columns: Array, squares: Array, state: GibbsState, order: Array, rng: Generator
) -> None:
    """Each θⱼ given the others, in a new random order. It keeps the residual up to date."""
    theta, residual, sigma = state.theta, state.residual, state.scales[SIGMA]
    for i in range(len(order)):
        pick = i + int(rng.random() * (len(order) - i))
        order[pick], order[i] = order[i], order[pick]
    for j in order:
        lam = sigma * sigma / state.v[j]
        variance = 1 / (squares[j] + lam)  # in units of σ²
        step = sigma * np.sqrt((1 - SINGLE_RELAXATION**2) * variance) * rng.standard_normal()
        step += (1 + SINGLE_RELAXATION) * variance * (dot(columns[j], residual) - lam * theta[j])
        theta[j] += step
        subtract(residual, step, columns[j])


@kernel
def sweep(
    given: GibbsInput,
    state: GibbsState,
    redraw: Any,
    variances: Any,
    moves: Array | None,
    period: int,
    passes: int,
    order: Array,
    out: Array,
    rng: Generator,
) -> bool:
    """Advance a chain in place, writing [θ, σ, τ, latent] to each row. False on breakdown.

    ``moves`` are the slice sampler's, which is not compiled if they are None. ``period`` and
    ``passes`` are a ``gibbs.Schedule``. ``order`` is any permutation of the coefficients.
    """
    columns, constants, priors = given.columns, given.constants, given.hyperpriors
    theta, scales, latent, residual = state.theta, state.scales, state.latent, state.residual
    tau_prior = HalfT(priors[TAU], NU)
    for draw in range(len(out)):
        is_block = period > 0 and draw % period == 0
        _residuals(columns, given.y, theta, residual)
        for _ in range(1 if is_block else passes):
            scales[TAU] = redraw(theta, latent, constants, scales[TAU], tau_prior, rng)
            if not variances(latent, constants, scales[TAU], state.v) > -np.inf:
                return False
            if given.conjugate:
                rss = dot(residual, residual)
                scales[SIGMA] = _conjugate_sigma(rss, given.dof, scales[SIGMA], priors[SIGMA], rng)
            if not is_block:
                _draw_singly(columns, given.squares, state, order, rng)
        if is_block:
            state.gram_tau[0], is_factored = 0, False
            if not given.wide:
                project(columns, residual, state.score)
            if moves is not None:
                is_factored = slice_scales(given, state, variances, moves, rng)
                variances(latent, constants, scales[TAU], state.v)
            if not (is_factored or factor(given, state)):
                return False
            if given.wide:
                _draw_wide(columns, given.y, state, rng)
            else:  # the last θ may have no say once the scales have moved with θ integrated out
                _draw_tall(state, BLOCK_RELAXATION if moves is None else 0.0, rng)
        row, p = out[draw], len(theta)
        copy(row, theta)
        copy(row[p:], scales)
        if len(row) > p + 2:
            copy(row[p + 2 :], latent)
    return True
