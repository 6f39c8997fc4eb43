"""What the families of whole numbers share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.hyperpriors import NU, link_tau_scale
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingProblem

LARGEST = 2.0**52  # beyond it, float64 cannot tell every count from the next
MOST_SUMMED = 400  # counts; beyond, a search with the cdf is quicker

# P(y ≤ k) in each draw, given a column of k and the positions of their rows.
Cdf = Callable[[Array, Array], Array]


@dataclass(frozen=True, kw_only=True)
class Discrete:
    """The part of ``Likelihood`` that does not depend on the distribution."""

    tau_df: float = NU

    dtype = np.int64

    def tau_scale(self, problem: WorkingProblem) -> float:
        return link_tau_scale(problem.design)

    def observed(self, rows: Rows) -> Array:
        return np.rint(rows.y if rows.trials is None else rows.y * rows.trials).astype(np.int64)

    def scale(self, draws: Draws) -> Array:
        return np.ones(len(draws.sigma))


def rate(eta: Array) -> Array:
    """e^η, which is infinite where it overflows."""
    with np.errstate(over="ignore"):
        return np.exp(eta)


def draw_counts(rates: Array, rng: np.random.Generator) -> Array:
    """Poisson draws."""
    if not (rates < LARGEST).all():
        raise ValueError(
            f"Some draws put a row's expected count above {LARGEST:.1e}, too large to simulate. "
            "Check that row's columns and offset, or lower tau."
        )
    return rng.poisson(rates)


def mixture_limits(cdf: Cdf, means: Array, variances: Array, level: float) -> tuple[Array, Array]:
    """The least counts at which the draws' average ``cdf`` reaches each tail's probability."""
    mean, sd = means.mean(axis=1), np.sqrt(variances.mean(axis=1) + means.var(axis=1))
    quantile = partial(_quantile, cdf, mean, sd)
    return quantile((1 - level) / 2), quantile((1 + level) / 2)


def summed_limits(
    chances: Array, growth: Array, step: Callable[[int], Any], level: float
) -> tuple[Array, Array]:
    """The same for small counts, by adding up each draw's probabilities from that of 0.

    P(k + 1) is P(k)·``growth``·``step(k)``. The limits are NaN where that would take too long.
    """
    tails, limits = np.array([[1 - level], [1 + level]]) / 2, np.zeros((2, len(chances)))
    total, todo = np.zeros(len(chances)), np.arange(len(chances))
    for k in range(MOST_SUMMED):
        total[todo] += chances.mean(axis=1)
        limits += total < tails
        if not (is_open := total[todo] < tails[1]).all():
            todo, chances, growth = todo[is_open], chances[is_open], growth[is_open]
        if not len(todo):
            break
        chances *= growth
        chances *= step(k)
    limits[:, todo] = np.nan
    return limits[0], limits[1]


def _quantile(cdf: Cdf, mean: Array, sd: Array, probability: float) -> Array:
    """Stride outward from the normal approximation, then bisect. Past ``LARGEST`` it is inf."""
    guess = np.floor(mean + ndtri(probability) * sd)
    stride = np.ceil(sd / 16) + (sd == 0)
    short, enough = np.full(len(mean), -1.0), np.full(len(mean), LARGEST)
    while len(todo := np.flatnonzero(enough - short > 1)):
        inside = (short < guess) & (guess < enough)
        k = np.where(inside, guess, np.floor((short + enough) / 2))
        k = np.where(short < 0, np.where(guess <= 0, 0, k), k)[todo]
        reached = cdf(k[:, None], todo).mean(axis=1) >= probability
        enough[todo[reached]], short[todo[~reached]] = k[reached], k[~reached]
        guess[todo] = k + np.where(reached, -stride[todo], stride[todo])
        stride *= 2
    return np.where(enough < LARGEST, enough, np.inf)
