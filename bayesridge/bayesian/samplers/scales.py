"""Ridge's posterior of σ and τ, with the coefficients integrated out.

In A's singular basis the data are independent: cᵢ ~ N(0, σ² + τ²dᵢ), and the rest N(0, σ²).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesridge.bayesian.hyperpriors import log_half_t, require_proper, tau_scale
from bayesridge.bayesian.samplers.quadrature import Line, integrate
from bayesridge.ground.arrays import Array, slices
from bayesridge.linear.working import WorkingProblem

_RANGE = 40.0  # how far below its prior's scale each log scale is searched
_INNER = 32  # nodes for σ at each λ


@dataclass(frozen=True)
class Scales:
    """Weighted nodes (σ, τ), the medians, and a way to draw."""

    sigma: Array
    tau: Array
    weight: Array
    sigma_median: float
    tau_median: float
    draw: Callable[[Array], tuple[Array, Array]]  # from two rows of uniforms
    log_lam_quantile: Callable[[float], float] | None = None
    sigma_modes: tuple[float, ...] = ()


def posterior_scales(problem: WorkingProblem, tau: float | None, sigma: float | None) -> Scales:
    """A ``tau`` or ``sigma`` of None is unknown."""
    if sigma is None:
        require_proper(problem)
    if tau is not None and sigma is not None:
        return Scales(
            np.array([sigma]), np.array([tau]), np.ones(1), sigma, tau, partial(_fill, sigma, tau)
        )
    if sigma is not None:
        line = integrate(partial(_given_sigma, problem, sigma), *_span(problem, tau_scale(problem)))
        nodes, weights = line.nodes
        medians = sigma, float(np.exp(line.quantile(0.5)))
        draw, lam = partial(_draw_tau, line, sigma), partial(_lam_given_sigma, line, sigma)
        return Scales(np.full(len(nodes), sigma), np.exp(nodes), weights, *medians, draw, lam)
    if tau is not None:
        line = integrate(partial(_given_tau, problem, tau), *_span(problem, problem.sigma_scale))
        nodes, weights = line.nodes
        medians, modes = (float(np.exp(line.quantile(0.5))), tau), tuple(np.exp(line.rival_modes))
        draw = partial(_draw_sigma, line, tau)
        return Scales(np.exp(nodes), np.full(len(nodes), tau), weights, *medians, draw, None, modes)
    return _both_unknown(problem)


def _span(problem: WorkingProblem, scale: float) -> tuple[float, float]:
    # A prior mean far from the data leaves a residual that is large beside y itself.
    far = max(np.log(np.linalg.norm(problem.y) / problem.sigma_scale + 1), 0)
    return np.log(scale) - _RANGE, np.log(scale) + far + 20


def _log_likelihood(
    problem: WorkingProblem, log_sigma: Array | float, log_tau: Array | float
) -> Array:
    log_sigma, log_tau = np.broadcast_arrays(log_sigma, log_tau)
    d, (inside, outside) = problem.design.spectrum.d, problem.rotated
    total = -(problem.design.dof - len(d)) * log_sigma - outside * np.exp(-2 * log_sigma) / 2
    for part in slices(len(total), 1e6 / (len(d) + 1)):
        variance = np.exp(2 * log_sigma[part, None]) + np.exp(2 * log_tau[part, None]) * d
        total[part] -= (np.log(variance) + inside**2 / variance).sum(axis=1) / 2
    return total


def _given_tau(problem: WorkingProblem, tau: float, log_sigma: Array) -> Array:
    prior = log_half_t(log_sigma, problem.sigma_scale)
    return _log_likelihood(problem, log_sigma, np.log(tau)) + prior


def _given_sigma(problem: WorkingProblem, sigma: float, log_tau: Array) -> Array:
    return _log_likelihood(problem, np.log(sigma), log_tau) + log_half_t(
        log_tau, tau_scale(problem)
    )


def _fill(sigma: float, tau: float, uniforms: Array) -> tuple[Array, Array]:
    return np.full(uniforms.shape[1], sigma), np.full(uniforms.shape[1], tau)


def _draw_sigma(line: Line, tau: float, uniforms: Array) -> tuple[Array, Array]:
    return np.exp(line.quantiles(uniforms[0])), np.full(uniforms.shape[1], tau)


def _draw_tau(line: Line, sigma: float, uniforms: Array) -> tuple[Array, Array]:
    return np.full(uniforms.shape[1], sigma), np.exp(line.quantiles(uniforms[0]))


def _lam_given_sigma(line: Line, sigma: float, probability: float) -> float:
    return float(2 * (np.log(sigma) - line.quantile(1 - probability)))


def _both_unknown(problem: WorkingProblem) -> Scales:
    """Panels in log λ outside. Given λ, log σ has a concave log density, and gets an even grid."""
    centre = 2 * np.log(problem.sigma_scale / tau_scale(problem))
    line = integrate(
        partial(_lam_marginal, problem), centre - 2 * _RANGE, centre + 2 * _RANGE, 0.25
    )
    log_lam, outer = line.nodes
    log_sigma, heights = _sigma_given_lam(problem, log_lam, _INNER)
    inner = np.exp(heights - heights.max(axis=1, keepdims=True))
    weight = outer[:, None] * inner / inner.sum(axis=1, keepdims=True)
    kept = weight > 1e-11
    sigma, tau = np.exp(log_sigma)[kept], np.exp(log_sigma - log_lam[:, None] / 2)[kept]
    draw = partial(_draw_both, problem, line)
    # The medians come from an even lattice of quantiles, to about four digits.
    lattice = (np.arange(1005) + 0.5) / 1005
    lams = line.quantiles(lattice)
    logs = _conditional_quantiles(problem, lams, np.tile(lattice[2::5], (len(lams), 1)))
    medians = float(np.exp(np.median(logs))), float(np.exp(np.median(logs - lams[:, None] / 2)))
    return Scales(sigma, tau, weight[kept] / weight[kept].sum(), *medians, draw, line.quantile)


def _sigma_given_lam(problem: WorkingProblem, log_lam: Array, count: int) -> tuple[Array, Array]:
    """For each λ, an even grid over the mass of log σ, and the joint log density on it."""
    d, (inside, outside), dof = problem.design.spectrum.d, problem.rotated, problem.design.dof
    inflation = 1 + d * np.exp(-log_lam)[:, None]
    squares = np.maximum(outside + (inside**2 / inflation).sum(axis=1, keepdims=True), 1e-250)
    volume = np.log(inflation).sum(axis=1, keepdims=True) / 2
    scales = problem.sigma_scale, tau_scale(problem)

    def joint(u: Array) -> Array:
        prior = log_half_t(u, scales[0]) + log_half_t(u - log_lam[:, None] / 2, scales[1])
        return prior - dof * u - squares * np.exp(-2 * u) / 2 - volume

    # Zoom in on where the density is within e⁻²⁵ of its top.
    middle = np.log(squares / dof) / 2
    reach = 12 / np.sqrt(dof) + 60 / dof
    low, high = middle - min(reach, 4), middle + reach
    points = 48
    for _ in range(2):
        grid = low + (high - low) * np.linspace(0, 1, points)
        heights = joint(grid)
        near = heights > heights.max(axis=1, keepdims=True) - 25
        step = (high - low) / (points - 1)
        low = np.where(near, grid, np.inf).min(axis=1, keepdims=True) - step
        high = np.where(near, grid, -np.inf).max(axis=1, keepdims=True) + step
    grid = low + (high - low) * np.linspace(0, 1, count * (1 if dof > 15 else 4))
    return grid, joint(grid)


def _lam_marginal(problem: WorkingProblem, log_lam: Array) -> Array:
    grid, heights = _sigma_given_lam(problem, log_lam, _INNER)
    top = heights.max(axis=1)
    return top + np.log(np.exp(heights - top[:, None]).sum(axis=1) * (grid[:, 1] - grid[:, 0]))


def _conditional_quantiles(problem: WorkingProblem, log_lam: Array, probabilities: Array) -> Array:
    """log σ at a row of probabilities for each λ."""
    quantiles = np.empty(probabilities.shape)
    for part in slices(len(log_lam), 500):
        grid, heights = _sigma_given_lam(problem, log_lam[part], 256)
        mass = np.exp(heights - heights.max(axis=1, keepdims=True))
        below = (np.cumsum(mass, axis=1) - mass / 2) / mass.sum(axis=1, keepdims=True)
        quantiles[part] = [
            np.interp(*row) for row in zip(probabilities[part], below, grid, strict=True)
        ]
    return quantiles


def _draw_both(problem: WorkingProblem, line: Line, uniforms: Array) -> tuple[Array, Array]:
    log_lam = line.quantiles(uniforms[0])
    log_sigma = _conditional_quantiles(problem, log_lam, uniforms[1][:, None])[:, 0]
    return np.exp(log_sigma), np.exp(log_sigma - log_lam / 2)
