"""Posterior draws in the working space, and the summaries that they give."""

from dataclasses import dataclass, field

import numpy as np

from bayesridge.bayesian.samplers import mixture
from bayesridge.ground.arrays import Array, Columns, slices, sorted_quantiles
from bayesridge.ground.limits import require_memory
from bayesridge.ground.parallel import run
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import WorkingProblem

SUMMARY = ("mean", "sd", "credible_low", "credible_high", "prob_positive")


@dataclass(frozen=True)
class ChainSettings:
    """How much to draw."""

    draws: int
    chains: int
    seed: int
    thinning: int = 1  # a Markov chain keeps one draw in so many

    @property
    def total(self) -> int:
        return self.draws * self.chains

    def require_memory(self, p: int) -> None:
        """The draws are held twice: as sampled, and in the user's units."""
        require_memory(
            2 * self.total * (p + 3),
            f"{self.chains:,} chains of {self.draws:,} draws of {p:,} coefficients",
            "Lower draws or chains.",
        )


@dataclass(frozen=True)
class Draws:
    """One column or entry per draw, chain after chain."""

    problem: WorkingProblem
    chains: int
    theta: Array
    noise: Array  # of the free columns
    sigma: Array
    tau: Array
    stats: dict[str, Array] = field(default_factory=dict)  # NUTS's own
    dispersion: Array | None = None  # if the likelihood has one, and it is learned
    latent: Array | None = None  # the prior's latent variables, if it keeps them
    is_noise_normal: bool = True  # given σ and θ, so that a prediction can integrate it out
    by_independence: bool = False  # whether ``samplers/independence.py`` drew them

    def first_chains(self, chains: int) -> "Draws":
        count = len(self.sigma) // self.chains * chains
        kept = (values[..., :count] for values in (self.theta, self.noise, self.sigma, self.tau))
        theta, noise, sigma, tau = kept
        stats = {name: values[:chains] for name, values in self.stats.items()}
        dispersion = None if self.dispersion is None else self.dispersion[:count]
        latent = None if self.latent is None else self.latent[:, :count]
        return Draws(self.problem, chains, theta, noise, sigma, tau, stats, dispersion, latent)

    def of(self, targets: Targets) -> Array:
        """One row for each target."""
        return targets.at(self.problem, self.theta, self.noise)

    def at(self, targets: Targets, level: float) -> Columns:
        def summarize(part: slice) -> Array:
            values = self.of(targets[part])
            values.sort(axis=1)
            tails = sorted_quantiles(values, [(1 - level) / 2, (1 + level) / 2])
            spread = values.std(axis=1, ddof=1)
            return np.array([values.mean(axis=1), spread, *tails, (values > 0).mean(axis=1)])

        parts = run(summarize, slices(len(targets), 2e5 / len(self.sigma)))
        return dict(zip(SUMMARY, np.hstack([np.empty((5, 0)), *parts]), strict=True))

    def predictive(self, targets: Targets, level: float, weights: Array) -> tuple[Array, Array]:
        """A new response's interval. Given a draw it is normal, so no noise needs drawing."""
        even = np.full(len(self.sigma), 1 / len(self.sigma))

        def limits(part: slice) -> Array:
            some = targets[part]
            variances = self.is_noise_normal * some.free_variance + 1 / weights[part]
            means = some.at(self.problem, self.theta, None if self.is_noise_normal else self.noise)
            return np.array(
                mixture.interval(means, np.outer(variances**0.5, self.sigma), even, level)
            )

        parts = run(limits, slices(len(targets), 2e5 / len(even)), "Predicting")
        low, high = np.hstack([np.empty((2, 0)), *parts])
        return low, high

    def moments(self, targets: Targets) -> tuple[Array, Array]:
        """The mean and the sd alone."""

        def both(part: slice) -> Array:
            values = self.of(targets[part])
            return np.array([values.mean(axis=1), values.std(axis=1, ddof=1)])

        parts = run(both, slices(len(targets), 2e5 / len(self.sigma)))
        mean, sd = np.hstack([np.empty((2, 0)), *parts])
        return mean, sd

    @property
    def sigma_median(self) -> float:
        return float(np.median(self.sigma))

    @property
    def tau_median(self) -> float:
        return float(np.median(self.tau))

    @property
    def dispersion_median(self) -> float | None:
        return None if self.dispersion is None else float(np.median(self.dispersion))

    @property
    def noise_variance(self) -> float:
        """E σ²."""
        return float(np.mean(self.sigma**2))

    @property
    def draws(self) -> "Draws":
        return self
