"""Ridge's posterior of σ and τ, with the coefficients integrated out.

Write A = U·diag(s)·Vᵀ, as in ``linear/spectrum.py``. The entries of Uᵀy are then independent,
with (Uᵀy)ᵢ ~ N(0, σ² + τ²sᵢ²), and the rest of y is N(0, σ²) in each of its directions.
λ is σ²/τ². Every density here is that of a logarithm: of log σ, log τ or log λ.

σ and τ are divided by something in their own units before they are squared, so that data in
extreme units neither overflow nor vanish.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import logsumexp, softmax

from bayesridge.bayesian.hyperpriors import log_half_t, require_proper, tau_scale
from bayesridge.bayesian.samplers.quadrature import Line, integrate
from bayesridge.ground.arrays import Array, row_squares, slices
from bayesridge.linear.working import WorkingProblem

_BELOW, _ABOVE = 40.0, 20.0  # how far from its prior's scale log σ or log τ is searched
_SIGMA_NODES = 32  # at each λ
_NORMAL_NODES = 18  # as exact, to 1e-10, where many rows make log σ nearly normal


@dataclass(frozen=True)
class Scales:
    """Weighted nodes (σ, τ), the medians, and a way to draw."""

    sigma: Array
    tau: Array
    weight: Array
    sigma_median: float
    tau_median: float
    draw: Callable[[Array], tuple[Array, Array]]  # σ and τ, from two rows of uniforms
    log_lam_quantile: Callable[[float], float] | None = None  # only if τ is unknown
    sigma_modes: tuple[float, ...] = ()


def posterior_scales(problem: WorkingProblem, tau: float | None, sigma: float | None) -> Scales:
    """A ``tau`` or ``sigma`` of None is unknown."""
    if sigma is None:
        require_proper(problem)
        return _both_unknown(problem) if tau is None else _sigma_unknown(problem, tau)
    if tau is None:
        return _tau_unknown(problem, sigma)
    return Scales(
        sigma=np.array([sigma]),
        tau=np.array([tau]),
        weight=np.ones(1),
        sigma_median=sigma,
        tau_median=tau,
        draw=partial(_draw_neither, sigma, tau),
    )


def _sigma_unknown(problem: WorkingProblem, tau: float) -> Scales:
    line = integrate(partial(_given_tau, problem, tau), *_span(problem, problem.sigma_scale))
    log_sigma, weight = line.nodes
    return Scales(
        sigma=np.exp(log_sigma),
        tau=np.full(len(weight), tau),
        weight=weight,
        sigma_median=float(np.exp(line.quantile(0.5))),
        tau_median=tau,
        draw=partial(_draw_sigma, line, tau),
        sigma_modes=tuple(np.exp(line.rival_modes)),
    )


def _tau_unknown(problem: WorkingProblem, sigma: float) -> Scales:
    line = integrate(partial(_given_sigma, problem, sigma), *_span(problem, tau_scale(problem)))
    log_tau, weight = line.nodes
    return Scales(
        sigma=np.full(len(weight), sigma),
        tau=np.exp(log_tau),
        weight=weight,
        sigma_median=sigma,
        tau_median=float(np.exp(line.quantile(0.5))),
        draw=partial(_draw_tau, line, sigma),
        log_lam_quantile=partial(_lam_given_sigma, line, sigma),
    )


def _span(problem: WorkingProblem, scale: float) -> tuple[float, float]:
    # A prior mean far from the data leaves a residual that is large beside y itself.
    far = np.log1p(np.linalg.norm(problem.y) / problem.sigma_scale)
    return np.log(scale) - _BELOW, np.log(scale) + far + _ABOVE


def _log_density_inside(problem: WorkingProblem, sigma: Array | float, tau: Array | float) -> Array:
    """The log density of Uᵀy at each (σ, τ), up to a constant."""
    sigma, tau = np.broadcast_arrays(sigma, tau)
    s, inside = problem.design.spectrum.s, problem.rotated.inside
    total = np.empty(len(sigma))
    for part in slices(len(total), 1e6 / (len(s) + 1)):
        sd = np.hypot(sigma[part, None], tau[part, None] * s)
        total[part] = -np.log(sd).sum(axis=1) - row_squares(inside / sd) / 2
    return total


def _given_tau(problem: WorkingProblem, tau: float, log_sigma: Array) -> Array:
    sigma, residual_df = np.exp(log_sigma), problem.design.dof - problem.design.spectrum.rank
    outside = -residual_df * log_sigma - (np.sqrt(problem.rotated.outside) / sigma) ** 2 / 2
    prior = log_half_t(log_sigma, problem.sigma_scale)
    return _log_density_inside(problem, sigma, tau) + outside + prior


def _given_sigma(problem: WorkingProblem, sigma: float, log_tau: Array) -> Array:
    """The rest of y says nothing of τ, and with a small σ its term would drown the others."""
    prior = log_half_t(log_tau, tau_scale(problem))
    return _log_density_inside(problem, sigma, np.exp(log_tau)) + prior


def _draw_neither(sigma: float, tau: float, uniforms: Array) -> tuple[Array, Array]:
    return np.full(uniforms.shape[1], sigma), np.full(uniforms.shape[1], tau)


def _draw_sigma(line: Line, tau: float, uniforms: Array) -> tuple[Array, Array]:
    return np.exp(line.quantiles(uniforms[0])), np.full(uniforms.shape[1], tau)


def _draw_tau(line: Line, sigma: float, uniforms: Array) -> tuple[Array, Array]:
    return np.full(uniforms.shape[1], sigma), np.exp(line.quantiles(uniforms[0]))


def _lam_given_sigma(line: Line, sigma: float, probability: float) -> float:
    return float(2 * (np.log(sigma) - line.quantile(1 - probability)))


def _both_unknown(problem: WorkingProblem) -> Scales:
    """Integrate over log λ with panels, and at each λ over log σ with an even grid."""
    centre = 2 * np.log(problem.sigma_scale / tau_scale(problem))
    line = integrate(
        partial(_lam_marginal, problem), centre - 2 * _BELOW, centre + 2 * _BELOW, scan=0.25
    )
    log_lam, lam_weight = line.nodes
    count = _NORMAL_NODES if problem.design.dof > 1000 else _SIGMA_NODES
    log_sigma, heights = _sigma_given_lam(problem, log_lam, count)
    weight = lam_weight[:, None] * softmax(heights, axis=1)
    kept = weight > 1e-11
    # The medians come from an even lattice of quantiles, to about four digits.
    lattice = (np.arange(1005) + 0.5) / 1005
    even_lam = line.quantiles(lattice)
    even_sigma = _sigma_quantiles(problem, even_lam, np.tile(lattice[2::5], (len(lattice), 1)))
    return Scales(
        sigma=np.exp(log_sigma)[kept],
        tau=np.exp(log_sigma - log_lam[:, None] / 2)[kept],
        weight=weight[kept] / weight[kept].sum(),
        sigma_median=float(np.exp(np.median(even_sigma))),
        tau_median=float(np.exp(np.median(even_sigma - even_lam[:, None] / 2))),
        draw=partial(_draw_both, problem, line),
        log_lam_quantile=line.quantile,
    )


def _sigma_given_lam(problem: WorkingProblem, log_lam: Array, count: int) -> tuple[Array, Array]:
    """For each λ, an even grid over the mass of log σ, and the joint log density on it.

    Given λ that density is concave, so its mass lies in one interval.
    """
    dof, sigma_scale, rotated = problem.design.dof, problem.sigma_scale, problem.rotated
    # The variance of each entry of Uᵀy over σ², which is 1 + s²/λ.
    inflation = 1 + (problem.design.spectrum.s * np.exp(-log_lam / 2)[:, None]) ** 2
    squares = (rotated.inside / sigma_scale) ** 2 / inflation
    squares = squares.sum(axis=1, keepdims=True) + rotated.outside / sigma_scale**2
    # The log of the σ that maximizes the likelihood at this λ.
    best = np.log(sigma_scale) + np.log(np.maximum(squares, 1e-250) / dof) / 2
    log_volume = np.log(inflation).sum(axis=1, keepdims=True) / 2
    slope_scale = tau_scale(problem)

    def joint(log_sigma: Array) -> Array:
        log_tau = log_sigma - log_lam[:, None] / 2
        prior = log_half_t(log_sigma, sigma_scale) + log_half_t(log_tau, slope_scale)
        return prior - dof * (log_sigma + np.exp(2 * (best - log_sigma)) / 2) - log_volume

    # Zoom in on where the density is within e⁻²⁵ of its peak.
    reach = 12 / np.sqrt(dof) + 60 / dof
    low, high = best - min(reach, 4), best + reach
    points = 48
    for _ in range(2):
        grid = low + (high - low) * np.linspace(0, 1, points)
        heights = joint(grid)
        near = heights > heights.max(axis=1, keepdims=True) - 25
        step = (high - low) / (points - 1)
        low = np.where(near, grid, np.inf).min(axis=1, keepdims=True) - step
        high = np.where(near, grid, -np.inf).max(axis=1, keepdims=True) + step
    # With few rows the density is skewed, and needs more nodes.
    grid = low + (high - low) * np.linspace(0, 1, count if dof > 15 else 4 * count)
    return grid, joint(grid)


def _lam_marginal(problem: WorkingProblem, log_lam: Array) -> Array:
    grid, heights = _sigma_given_lam(problem, log_lam, _SIGMA_NODES)
    return logsumexp(heights, axis=1) + np.log(grid[:, 1] - grid[:, 0])


def _sigma_quantiles(problem: WorkingProblem, log_lam: Array, probabilities: Array) -> Array:
    """log σ at a row of probabilities for each λ."""
    quantiles = np.empty(probabilities.shape)
    for part in slices(len(log_lam), 500):
        grid, heights = _sigma_given_lam(problem, log_lam[part], 256)
        mass = softmax(heights, axis=1)
        below = np.cumsum(mass, axis=1) - mass / 2
        quantiles[part] = [
            np.interp(wanted, cdf, points)
            for wanted, cdf, points in zip(probabilities[part], below, grid, strict=True)
        ]
    return quantiles


def _draw_both(problem: WorkingProblem, line: Line, uniforms: Array) -> tuple[Array, Array]:
    log_lam = line.quantiles(uniforms[0])
    log_sigma = _sigma_quantiles(problem, log_lam, uniforms[1][:, None])[:, 0]
    return np.exp(log_sigma), np.exp(log_sigma - log_lam / 2)
