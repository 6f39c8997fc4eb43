"""Do the data reject the prior? They do if the slopes are far larger than it expects.

The statistic is a log likelihood ratio with θ integrated out under a Gaussian prior of variance
v: the best v against the prior's own. In A's singular basis the data are then independent,

    cᵢ ~ N(0, σ²(1 + dᵢ/λ))    with λ = σ²/v,

and what lies outside that basis is N(0, σ²). The ratio is judged against data simulated from the
prior itself, so the test holds its level for a prior that is not Gaussian. It is one-sided: a
vague prior leaves the answer to the data, and misleads no one.

Under a sandwich, the simulated noise has the sandwich's covariance.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from bayesridge.bayesian.priors.base import Prior
from bayesridge.ground.arguments import LARGEST
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.seeds import stream
from bayesridge.linear.working import WorkingProblem

LEVEL = 0.01
_SUSPECT = 3.3  # under a Gaussian prior, 0.5% of log ratios are larger
_SIMULATIONS = 600
_STEP = 0.05  # of the grids in log λ and log σ

# From λ to the covariance of the cᵢ's noise, by that ridge fit's residuals, and its df.
Sandwich = Callable[[float], tuple[Array, float]]


@dataclass(frozen=True)
class PriorConflict:
    """The finding that the data reject the prior.

    Attributes
    ----------
    tau : float
        A scale that the data support.
    p_value : float
        The share of data sets simulated from the prior that conflict with it as much.
    """

    tau: float
    p_value: float


def find_conflict(
    prior: Prior,
    problem: WorkingProblem,
    tau: float,
    sigma: float | None,
    seed: int,
    sandwich: Sandwich | None = None,
) -> PriorConflict | None:
    """A ``sigma`` of None is unknown."""
    design, (inside, outside) = problem.design, problem.rotated
    spectrum, variance = design.spectrum, prior.variance(design, tau)
    if not (spectrum.rank and inside.any()):
        return None
    noise = sigma or _sigma_under_prior(problem, variance)
    lam = noise**2 / variance
    lams = lam * np.exp(-np.arange(0, max(np.log(lam / _least_lam(problem, sigma)), 1), _STEP))
    shrink = lams / (spectrum.d[:, None] + lams)

    def log_ratios(inside: Array, outside: Array | float) -> Array:
        """A row for each data set and a column for each λ, against the first λ."""
        squares = np.reshape(outside, (-1, 1)) + inside**2 @ shrink
        misfit = squares / sigma**2 if sigma else design.dof * np.log(squares)
        heights = (np.log(shrink).sum(axis=0) - misfit) / 2
        return heights - heights[:, :1]

    observed = log_ratios(inside[None], outside)[0]
    if observed.max() < _SUSPECT:
        return None
    rng, as_large, best = stream(seed, "conflict"), 0, observed.argmax()
    if sandwich:
        covariance, df = sandwich(float(lams[best]))
        # A sandwich from few clusters is 0 in most directions, so the model's variance is a floor.
        variances, directions = np.linalg.eigh(covariance)
        root = (directions * np.sqrt(np.maximum(variances / noise**2, 1))).T
    for part in slices(_SIMULATIONS, 1e6 / len(design.penalized)):
        count, residual_df = part.stop - part.start, design.dof - spectrum.rank
        signal = prior.draw(design, np.full(count, tau), rng) @ spectrum.V * spectrum.s
        errors = noise * rng.standard_normal(signal.shape)
        if sandwich:
            errors = errors @ root
            errors *= np.sqrt(df / rng.chisquare(df, (count, 1))) if np.isfinite(df) else 1
        rest = noise**2 * 2 * rng.standard_gamma(residual_df / 2, count)
        as_large += (log_ratios(signal + errors, rest).max(axis=1) >= observed.max()).sum()
    if (p_value := (as_large + 1) / (_SIMULATIONS + 1)) > LEVEL:
        return None
    fitted = sigma**2 if sigma else (outside + inside**2 @ shrink[:, best]) / design.dof
    return PriorConflict(tau_with(prior, problem, fitted / lams[best], tau), float(p_value))


def _least_lam(problem: WorkingProblem, sigma: float | None) -> float:
    """Below this λ the likelihood only falls, or has stopped changing."""
    design, (inside, outside) = problem.design, problem.rotated
    d, residual_df = design.spectrum.d, design.dof - design.spectrum.rank
    noise = sigma**2 if sigma else outside / residual_df if residual_df else 0
    return float(noise / np.max(inside**2 / d) / 10 or d[-1] / 1e3)


def _sigma_under_prior(problem: WorkingProblem, variance: float) -> float:
    """The likeliest σ. There can be two peaks, so a grid finds the higher."""
    design, (inside, outside) = problem.design, problem.rotated
    d, total = design.spectrum.d, outside + inside @ inside
    low = outside / design.dof or total / design.dof / 1e6
    noise = np.exp(np.arange(np.log(low), np.log(total) + _STEP, _STEP))
    spread = noise[:, None] + variance * d
    deviance = (np.log(spread) + inside**2 / spread).sum(axis=1)
    deviance += (design.dof - len(d)) * np.log(noise) + outside / noise
    return float(np.sqrt(noise[deviance.argmin()]))


def tau_with(prior: Prior, problem: WorkingProblem, variance: float, start: float) -> float:
    """The τ at which the prior has this variance, or comes nearest to it."""

    def excess(log_tau: float) -> float:
        return float(np.log(prior.variance(problem.design, np.exp(log_tau)) / variance))

    low, high = np.log(start) - 10, np.log(LARGEST)
    if excess(high) < 0:  # a slab bounds the variance
        return float(np.sqrt(variance))
    return float(np.exp(scipy.optimize.brentq(excess, low, high, xtol=1e-6)))
