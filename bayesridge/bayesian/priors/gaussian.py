"""The Gaussian prior θⱼ ~ N(0, τ²), whose mode is ridge's estimate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesridge.bayesian.compat import library
from bayesridge.bayesian.draws import ChainSettings
from bayesridge.bayesian.priors.base import ScaleMixture, Words, centre_and_unit
from bayesridge.bayesian.samplers.exact import Exact
from bayesridge.bayesian.samplers.scales import posterior_scales
from bayesridge.ground.arrays import Array
from bayesridge.linear.working import WorkingDesign, WorkingProblem


@dataclass(frozen=True)
class Gaussian:
    """A ``Prior`` that is ``Conjugate``."""

    words = Words("Gaussian", spread="sd", lam="σ²/τ²", tau="σ/√λ")

    def tie(self, tau: Any) -> Any:
        return tau**2

    def untie(self, c: float) -> float:
        return c**0.5

    def variable(
        self, name: str, design: WorkingDesign, tau: Any, dims: str, **options: Any
    ) -> Any:
        centre, unit = centre_and_unit(design)
        return library("pymc").Normal(name, centre, tau * unit, dims=dims, **options)

    def log_density(self, design: WorkingDesign, theta: Array, tau: float | Array) -> Array:
        normalizer = theta.shape[-1] * np.log(np.sqrt(2 * np.pi) * tau)
        return -(theta**2).sum(axis=-1) / (2 * tau**2) - normalizer

    def draw(self, design: WorkingDesign, tau: Array, rng: np.random.Generator) -> Array:
        return tau[:, None] * rng.standard_normal((len(tau), len(design.penalized)))

    def variance(self, design: WorkingDesign, tau: float) -> float:
        return tau**2

    def mixture(self, design: WorkingDesign) -> ScaleMixture:
        from bayesridge.bayesian.priors.gaussian_kernel import redraw, variances

        return ScaleMixture(redraw, variances, np.zeros(0), np.zeros(0), proportional=True)

    def exact(
        self,
        problem: WorkingProblem,
        tau: float | None,
        sigma: float | None,
        settings: ChainSettings,
    ) -> Exact:
        return Exact(problem, posterior_scales(problem, tau, sigma), settings)
