"""The regularized horseshoe (Piironen and Vehtari 2017). No penalty's estimate is its mode.

    θⱼ ~ N(0, vⱼ)        1/vⱼ = 1/(τ·localⱼ)² + 1/slab²        localⱼ ~ HalfCauchy(1)

A small τ pulls most slopes to 0, the heavy tail of ``local`` lets a few go free, and the slab keeps
even those finite. The sampler's latent variable is uⱼ = vⱼ/τ², so that v is proportional to τ².
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesridge.bayesian.compat import library
from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.hyperpriors import tau_scale
from bayesridge.bayesian.priors.base import ScaleMixture, Words, centre_and_unit
from bayesridge.ground.arrays import Array, slices
from bayesridge.linear.working import WorkingDesign, WorkingProblem

SLAB = 2.5  # times the slope at which one typical column alone would account for y's spread
_USUAL_NONZERO = 5


@dataclass(frozen=True)
class Horseshoe:
    """A ``Hierarchical`` prior. ``slab`` and ``scale`` are set once the data are known."""

    expected_nonzero: float | None = None
    slab: float = np.nan
    scale: float = np.nan  # of τ's prior
    words = Words("horseshoe", spread="global scale")

    def fitted_to(self, problem: WorkingProblem, sigma: float | None) -> "Horseshoe":
        """τ's scale is p₀/(p − p₀) standard errors, at which about p₀ slopes escape shrinkage."""
        design, p = problem.design, len(problem.design.penalized)
        nonzero = self.expected_nonzero or min(_USUAL_NONZERO, p / 2)
        if nonzero >= p:
            raise ValueError(
                f"expected_nonzero={nonzero:g} must be below the {p:,} penalized columns."
            )
        typical = tau_scale(problem)
        error = typical * (sigma or problem.sigma_scale) / problem.y_sd / np.sqrt(design.weight)
        return replace(self, slab=SLAB * typical, scale=float(nonzero / (p - nonzero) * error))

    def tau_scale(self) -> float:
        return self.scale

    def _sd(self, tau: Any, local: Any) -> Any:
        return tau * local / (1 + (tau * local / np.float64(self.slab)) ** 2) ** 0.5

    def variable(self, name: str, design: WorkingDesign, tau: Any, dims: str) -> Any:
        """Not centred, which is the form that NUTS copes with best."""
        pm, (centre, unit) = library("pymc"), centre_and_unit(design)
        local, z = pm.HalfCauchy("local", np.float64(1), dims=dims), pm.Normal("z", dims=dims)
        return pm.Deterministic(name, centre + unit * self._sd(tau, local) * z, dims=dims)

    def draw(self, design: WorkingDesign, tau: Array, rng: np.random.Generator) -> Array:
        shape = len(tau), len(design.penalized)
        return self._sd(tau[:, None], np.abs(rng.standard_cauchy(shape))) * rng.normal(size=shape)

    def variance(self, design: WorkingDesign, tau: float) -> float:
        return self.slab**2 * tau / (tau + self.slab)

    def mixture(self, design: WorkingDesign) -> ScaleMixture:
        from bayesridge.bayesian.priors.horseshoe_kernel import redraw, variances

        latent, constants = np.ones(len(design.penalized)), np.array([self.slab])
        return ScaleMixture(
            redraw,
            variances,
            latent,
            constants,
            proportional=True,
            kept=True,
            needs_swap_moves=True,
        )

    def latent_variables(self, draws: Draws) -> dict[str, Array]:
        assert draws.latent is not None
        sd = draws.tau * np.sqrt(draws.latent)
        room = np.maximum(1 - (sd / self.slab) ** 2, 1e-300)
        return {"local": np.sqrt(draws.latent / room), "z": draws.theta / sd}

    def latent_of(self, values: Callable[[str], Array], tau: Array) -> Array:
        return (self._sd(tau, values("local")) / tau) ** 2

    def shrinkage(self, draws: Draws, local: WorkingDesign) -> Array:
        """κⱼ = 1/(1 + vⱼ‖aⱼ‖²/σ²), which is exact where the columns are uncorrelated."""
        assert draws.latent is not None
        ratio, kappa = (draws.tau / draws.sigma) ** 2, np.empty(len(draws.latent))
        for part in slices(len(kappa), 1e6 / len(ratio)):
            information = draws.latent[part] * ratio * local.norms[part, None] ** 2
            kappa[part] = (1 / (1 + information)).mean(axis=1)
        return kappa
