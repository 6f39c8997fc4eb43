"""Ridge's posterior without Monte Carlo error: normal given σ and τ, and quadrature over those.

With A = U·diag(s)·Vᵀ and λ = σ²/τ², the entries of Vᵀθ are independent given σ and τ. Each has
mean s·Uᵀy/(s² + λ) and variance σ²/(s² + λ). In directions outside V, θ keeps its prior N(0, τ²).
Each node (σ, τ) of the quadrature thus gives one component of a mixture of normals.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesridge.bayesian.draws import SUMMARY, ChainSettings, Columns, Draws
from bayesridge.bayesian.samplers import mixture
from bayesridge.bayesian.samplers.scales import Scales
from bayesridge.ground.arrays import Array, row_squares, slices
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import run
from bayesridge.ground.seeds import stream
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import WorkingProblem

_CURVE = 300  # points at which a density is evaluated


@dataclass(frozen=True)
class Exact:
    """The exact posterior. It has the methods of :class:`Draws`, so either can stand in a fit."""

    problem: WorkingProblem
    scales: Scales
    settings: ChainSettings
    drawn: Draws | None = None  # a file's

    def _given(self, sigma: Array, tau: Array) -> tuple[Array, Array]:
        """The mean and sd of Vᵀθ, with a column for each (σ, τ)."""
        s, inside = self.problem.design.spectrum.s[:, None], self.problem.rotated.inside[:, None]
        root = np.hypot(s, sigma / tau)  # √(s² + λ), with no square that could overflow or vanish
        return (s / root) * (inside / root), sigma / root

    def _each(
        self,
        targets: Targets,
        extra: Array,
        summarize: Callable[[Array, Array, Array], list[Array]],
    ) -> Array:
        """Apply ``summarize`` to the targets' component means, sds and offsets, in blocks.

        ``extra`` is a variance to add to each target, per unit of σ².
        """
        V, scales = self.problem.design.spectrum.V, self.scales
        mean, sd = self._given(scales.sigma, scales.tau)
        # A target's variance is a sum over independent sources: Vᵀθ, the noise, and the prior.
        # Sds are divided by their largest before they are squared, in case the units are extreme.
        sources = np.vstack([sd, scales.sigma, scales.tau])
        largest = sources.max(axis=1)
        variances = (sources / largest[:, None]) ** 2

        def block(part: slice) -> Array:
            some = targets[part]
            width = some.loading.shape[1]  # past the end of θ come the effects of new levels
            seen = (some.loading[:, : len(V)] if width > len(V) else some.loading) @ V
            unseen = np.zeros(len(some))
            if width > V.shape[1]:  # where the data see nothing, the prior stands
                whole = some.loading_squares()
                unseen = whole - row_squares(seen)
                unseen[unseen <= 1e-14 * whole] = 0
            noise = some.free_variance + extra[part]
            sizes = np.column_stack([np.abs(seen), np.sqrt(noise), np.sqrt(unseen)]) * largest
            unit = sizes.max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
            sds = unit * np.sqrt((sizes / unit) ** 2 @ variances)
            return np.array(summarize(seen @ mean, sds, some.constant(self.problem)))

        parts = slices(len(targets), 2e5 / len(scales.weight)) or [slice(0, 0)]
        return np.hstack(run(block, parts, "Integrating the posterior"))

    def at(self, targets: Targets, level: float) -> Columns:
        """Each target's posterior summary, in the order of ``SUMMARY``."""
        weight = self.scales.weight

        def summarize(means: Array, sds: Array, offset: Array) -> list[Array]:
            mean, sd = mixture.moments(means, sds, weight)
            low, high = mixture.interval(means, sds, weight, level)
            return [
                mean + offset,
                sd,
                low + offset,
                high + offset,
                mixture.above(means, sds, weight, -offset),
            ]

        return dict(
            zip(SUMMARY, self._each(targets, np.zeros(len(targets)), summarize), strict=True)
        )

    def predictive(self, targets: Targets, level: float, weights: Array) -> tuple[Array, Array]:
        """The interval for a new response, whose noise has variance σ²/``weights``."""

        def limits(means: Array, sds: Array, offset: Array) -> list[Array]:
            return [x + offset for x in mixture.interval(means, sds, self.scales.weight, level)]

        low, high = self._each(targets, 1 / weights, limits)
        return low, high

    def moments(self, targets: Targets) -> tuple[Array, Array]:
        """The mean and the sd alone."""

        def both(means: Array, sds: Array, offset: Array) -> list[Array]:
            mean, sd = mixture.moments(means, sds, self.scales.weight)
            return [mean + offset, sd]

        mean, sd = self._each(targets, np.zeros(len(targets)), both)
        return mean, sd

    def densities(self, targets: Targets, mass: float) -> list[tuple[Array, Array]]:
        """For each target: a grid over the central ``mass`` of its posterior, and the density."""
        weight = self.scales.weight

        def curve(means: Array, sds: Array, offset: Array) -> list[Array]:
            grid = np.linspace(*mixture.interval(means, sds, weight, mass), _CURVE)
            kernels = (np.exp(-(((x[:, None] - means) / sds) ** 2) / 2) / sds for x in grid)
            return [*(grid + offset), *(each @ weight / np.sqrt(2 * np.pi) for each in kernels)]

        grids, heights = np.split(self._each(targets, np.zeros(len(targets)), curve), 2)
        return list(zip(grids.T, heights.T, strict=True))

    @property
    def sigma_median(self) -> float:
        return self.scales.sigma_median

    @property
    def tau_median(self) -> float:
        return self.scales.tau_median

    @property
    def noise_variance(self) -> float:
        """The posterior mean of σ²."""
        return float(self.scales.sigma**2 @ self.scales.weight)

    def lam_quantile(self, probability: float) -> float:
        """A quantile of λ, which needs τ to be unknown."""
        assert self.scales.log_lam_quantile is not None
        return float(np.exp(self.scales.log_lam_quantile(probability)))

    @lazy
    def draws(self) -> Draws:
        """Independent draws, made when first asked for."""
        if self.drawn:
            return self.drawn
        design, count = self.problem.design, self.settings.total
        V = design.spectrum.V
        self.settings.require_memory(len(design.sd))
        rng = stream(self.settings.seed, "posterior")
        sigma, tau = self.scales.draw(rng.random((2, count)))
        noise = sigma * rng.standard_normal((len(design.R), count))
        theta = np.empty((len(V), count))

        def fill(part: slice) -> None:
            mean, sd = self._given(sigma[part], tau[part])
            z = stream(self.settings.seed, "slopes", part.start).standard_normal(
                (len(V), len(tau[part]))
            )
            seen = V.T @ z  # through Vᵀ and back, so that V's signs do not matter
            theta[:, part] = V @ (mean + sd * seen)
            if V.shape[0] > V.shape[1]:
                theta[:, part] += tau[part] * (z - V @ seen)

        run(fill, slices(count, 250), "Drawing from the posterior")
        return Draws(
            self.problem, self.settings.chains, theta=theta, noise=noise, sigma=sigma, tau=tau
        )
