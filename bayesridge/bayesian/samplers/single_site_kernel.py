"""Gibbs sampling of one slope at a time, on the A of ``linear/sparse.py``, compiled."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesridge.bayesian.priors.mixture_kernel import HalfT, accept_scale, log_half_t
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner, kernel
from bayesridge.ground.vector_kernel import dot
from bayesridge.linear.sparse_kernel import column_score, move_along


class SiteInput(NamedTuple):
    y: Array
    dof: float
    low: Array
    high: Array
    sigma_prior: HalfT
    tau_prior: HalfT
    constants: Array  # the prior's
    stretches: bool  # whether τ is unknown, and v is proportional to τ²


class SiteState(NamedTuple):
    theta: Array
    scales: Array  # σ and τ
    latent: Array
    v: Array


@inner
def _truncated_normal(low: float, high: float, rng: Generator) -> float:
    """Robert's (1995) rejection samplers."""
    sign = -1.0 if high < -low else 1.0
    low, high = min(sign * low, sign * high), max(sign * low, sign * high)
    while True:
        if (high - low) * max(low, 1.0) < 1:
            z = low + (high - low) * rng.random()
            excess = z * z - max(low, 0.0) ** 2
        elif low > 0:
            rate = (low + np.sqrt(low * low + 4)) / 2
            z = low + rng.standard_exponential() / rate
            excess = (z - rate) ** 2
        else:
            z, excess = rng.standard_normal(), 0.0
        if not (z < low or z > high) and not (
            excess > 0 and excess > 2 * rng.standard_exponential()
        ):
            return sign * z


@inner
def _stretch(
    given: SiteInput, state: SiteState, residual: Array, along: Array, rng: Generator
) -> None:
    """Multiply θ and τ alike. That moves τ where the data say little of each slope."""
    y, theta, (sigma, tau) = given.y, state.theta, state.scales
    cross, squares = 0.0, -dot(along, along)
    for i in range(len(y)):
        cross, squares = cross + y[i] * (y[i] - residual[i]), squares + (y[i] - residual[i]) ** 2
    ratio = (cross + sigma * np.sqrt(squares) * rng.standard_normal()) / squares
    gain = (
        log_half_t(ratio * tau, given.tau_prior) - log_half_t(tau, given.tau_prior) - np.log(ratio)
    )
    if not (ratio > 0 and gain > -rng.standard_exponential()):
        return
    for j in range(len(theta)):
        if not given.low[j] <= ratio * theta[j] <= given.high[j]:
            return
    for j in range(len(theta)):
        theta[j] *= ratio
    for i in range(len(y)):
        residual[i] = y[i] - ratio * (y[i] - residual[i])
    for k in range(len(along)):
        along[k] *= ratio
    state.scales[1] *= ratio


@kernel
def sweep(
    columns: tuple[Array, ...],
    given: SiteInput,
    state: SiteState,
    residual: Array,
    along: Array,
    redraw: Any,
    variances: Any,
    passes: int,
    rng: Generator,
) -> None:
    """Advance a chain in place, with the residual as ``sparse_kernel.py`` holds it."""
    theta, scales, latent, v = state
    for _ in range(passes):
        variances(latent, given.constants, scales[1], v)
        for j in range(len(theta)):
            lam = scales[0] * scales[0] / v[j]
            variance = 1 / (columns[4][j] + lam)  # in units of σ²
            mean = theta[j] + variance * (
                column_score(columns, j, residual, along) - lam * theta[j]
            )
            sd, low, high = scales[0] * np.sqrt(variance), given.low[j], given.high[j]
            if low > -np.inf or high < np.inf:
                z = _truncated_normal((low - mean) / sd, (high - mean) / sd, rng)
            else:
                z = rng.standard_normal()
            new = min(max(mean + sd * z, low), high)
            move_along(columns, j, new - theta[j], residual, along)
            theta[j] = new
        if given.stretches:
            _stretch(given, state, residual, along, rng)
        scales[1] = redraw(theta, latent, given.constants, scales[1], given.tau_prior, rng)
        if given.sigma_prior.scale > 0:
            rss = dot(residual, residual) - dot(along, along)
            proposal = np.sqrt(rss / 2 / rng.standard_gamma(given.dof / 2))
            scales[0] = accept_scale(proposal, scales[0], given.sigma_prior, rng)
    variances(latent, given.constants, scales[1], v)
