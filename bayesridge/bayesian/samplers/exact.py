"""Ridge's posterior without Monte Carlo error: normal given σ and τ, and quadrature over those."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesridge.bayesian.draws import SUMMARY, ChainSettings, Columns, Draws
from bayesridge.bayesian.samplers import mixture
from bayesridge.bayesian.samplers.scales import Scales
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import run
from bayesridge.ground.seeds import stream
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import WorkingProblem


@dataclass(frozen=True)
class Exact:
    """The same questions as :class:`Draws` answers."""

    problem: WorkingProblem
    scales: Scales
    sampling: ChainSettings

    def _given(self, sigma: Array, tau: Array) -> tuple[Array, Array]:
        """The mean and variance of Vᵀθ, with a column for each (σ, τ)."""
        spectrum = self.problem.design.spectrum
        variance = 1 / (spectrum.d[:, None] / sigma**2 + 1 / tau**2)
        return variance * (spectrum.s * self.problem.rotated[0])[:, None] / sigma**2, variance

    def _each(
        self,
        targets: Targets,
        extra: Array,
        summarize: Callable[[Array, Array, Array], list[Array]],
    ) -> Array:
        """Apply ``summarize`` to the targets' component means, sds and offsets, in blocks."""
        V, scales = self.problem.design.spectrum.V, self.scales
        mean, variance = self._given(scales.sigma, scales.tau)

        def block(part: slice) -> Array:
            some = targets[part]
            seen = some.loading @ V
            total = seen**2 @ variance + np.outer(some.free_variance + extra[part], scales.sigma**2)
            if V.shape[0] > V.shape[1]:  # where the data see nothing, the prior stands
                whole = some.loading_squares()
                unseen = whole - (seen**2).sum(axis=1)
                total += np.outer(np.where(unseen > 1e-14 * whole, unseen, 0), scales.tau**2)
            return np.array(summarize(seen @ mean, np.sqrt(total), some.constant(self.problem)))

        parts = slices(len(targets), 2e5 / len(scales.weight)) or [slice(0, 0)]
        return np.hstack(run(block, parts, "Integrating the posterior"))

    def at(self, targets: Targets, level: float) -> Columns:
        w = self.scales.weight

        def summarize(means: Array, sds: Array, offset: Array) -> list[Array]:
            mean, sd = mixture.moments(means, sds, w)
            low, high = mixture.interval(means, sds, w, level)
            return [
                mean + offset,
                sd,
                low + offset,
                high + offset,
                mixture.above(means, sds, w, -offset),
            ]

        return dict(
            zip(SUMMARY, self._each(targets, np.zeros(len(targets)), summarize), strict=True)
        )

    def predictive(self, targets: Targets, level: float, weights: Array) -> tuple[Array, Array]:
        def limits(means: Array, sds: Array, offset: Array) -> list[Array]:
            return [x + offset for x in mixture.interval(means, sds, self.scales.weight, level)]

        low, high = self._each(targets, 1 / weights, limits)
        return low, high

    def moments(self, targets: Targets) -> tuple[Array, Array]:
        def both(means: Array, sds: Array, offset: Array) -> list[Array]:
            mean, sd = mixture.moments(means, sds, self.scales.weight)
            return [mean + offset, sd]

        mean, sd = self._each(targets, np.zeros(len(targets)), both)
        return mean, sd

    @property
    def sigma_median(self) -> float:
        return self.scales.sigma_median

    @property
    def tau_median(self) -> float:
        return self.scales.tau_median

    @property
    def noise_variance(self) -> float:
        return float(self.scales.sigma**2 @ self.scales.weight)

    def lam_quantile(self, probability: float) -> float:
        assert self.scales.log_lam_quantile is not None
        return float(np.exp(self.scales.log_lam_quantile(probability)))

    @lazy
    def draws(self) -> Draws:
        """Independent draws, made when first asked for."""
        design, count = self.problem.design, self.sampling.total
        V = design.spectrum.V
        self.sampling.require_memory(len(design.sd))
        rng = stream(self.sampling.seed, "posterior")
        sigma, tau = self.scales.draw(rng.random((2, count)))
        noise = sigma * rng.standard_normal((len(design.R), count))
        theta = np.empty((len(V), count))

        def fill(part: slice) -> None:
            mean, variance = self._given(sigma[part], tau[part])
            z = stream(self.sampling.seed, "slopes", part.start).standard_normal(
                (len(V), len(tau[part]))
            )
            seen = V.T @ z  # through Vᵀ and back, so that V's signs do not matter
            theta[:, part] = V @ (mean + np.sqrt(variance) * seen)
            if V.shape[0] > V.shape[1]:
                theta[:, part] += tau[part] * (z - V @ seen)

        run(fill, slices(count, 250), "Drawing from the posterior")
        return Draws(self.problem, self.sampling.chains, theta, noise, sigma, tau)
