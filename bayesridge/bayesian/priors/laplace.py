"""The Laplace prior with density exp(−|θⱼ|/τ)/2τ, whose mode is the lasso's estimate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesridge.bayesian.compat import library
from bayesridge.bayesian.priors.base import ScaleMixture, Words, centre_and_unit
from bayesridge.ground.arrays import Array
from bayesridge.linear.working import WorkingDesign


@dataclass(frozen=True)
class Laplace:
    words = Words("Laplace", spread="scale", lam="σ²/τ", tau="σ²/λ")

    def tie(self, tau: Any) -> Any:
        return tau

    def untie(self, c: float) -> float:
        return c

    def variable(
        self, name: str, design: WorkingDesign, tau: Any, dims: str, **options: Any
    ) -> Any:
        centre, unit = centre_and_unit(design)
        return library("pymc").Laplace(name, centre, tau * unit, dims=dims, **options)

    def log_density(self, design: WorkingDesign, theta: Array, tau: float | Array) -> Array:
        return -np.abs(theta).sum(axis=-1) / tau - theta.shape[-1] * np.log(2 * tau)

    def draw(self, design: WorkingDesign, tau: Array, rng: np.random.Generator) -> Array:
        return tau[:, None] * rng.laplace(size=(len(tau), len(design.penalized)))

    def variance(self, design: WorkingDesign, tau: float) -> float:
        return 2 * tau**2

    def mixture(self, design: WorkingDesign) -> ScaleMixture:
        from bayesridge.bayesian.priors.laplace_kernel import redraw, variances

        latent = np.ones(len(design.penalized))
        return ScaleMixture(redraw, variances, latent, np.zeros(0), proportional=True)
