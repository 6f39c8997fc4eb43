"""The prior whose mode is the elastic net's estimate.

With ρ = ``l1_ratio`` and c = ρτ + (1 − ρ)τ², each θⱼ has density exp(−a|θⱼ| − ½qⱼθⱼ²)/Zⱼ, where

    a = ρ/c        qⱼ = (1 − ρ)/(c·fⱼ)        Zⱼ = √(2π/qⱼ)·erfcx(a/√(2qⱼ))

fⱼ is the column's penalty factor. θⱼ already carries it once, so θⱼ² carries it once too often.
Z depends on τ, which matters where τ is inferred.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesridge.bayesian.compat import library
from bayesridge.bayesian.priors.base import ScaleMixture, Words, centre_and_unit
from bayesridge.ground.arrays import Array
from bayesridge.linear.working import WorkingDesign


@dataclass(frozen=True)
class ElasticNetPrior:
    l1_ratio: float

    @property
    def words(self) -> Words:
        c = f"{self.l1_ratio:g}τ + {1 - self.l1_ratio:g}τ²"
        return Words("elastic-net", spread="scale", lam=f"σ²/({c})", tau=f"{c} = σ²/λ")

    def tie(self, tau: Any) -> Any:
        # PyTensor would store a plain 0.5 in single precision.
        rho = np.float64(self.l1_ratio)
        return tau * rho + tau**2 * (1 - rho)

    def untie(self, c: float) -> float:
        rho = self.l1_ratio
        return 2 * c / (rho + (rho**2 + 4 * (1 - rho) * c) ** 0.5)

    def _rates(self, design: WorkingDesign, tau: Any) -> tuple[Any, Any]:
        """a and q."""
        inverse, factors = 1 / self.tie(tau), design.terms.penalty_factor[design.penalized]
        return inverse * np.float64(self.l1_ratio), inverse * ((1 - self.l1_ratio) / factors)

    def variable(
        self, name: str, design: WorkingDesign, tau: Any, dims: str, **options: Any
    ) -> Any:
        """A Laplace variable, and a potential that turns its density into this one."""
        pm, pt = library("pymc"), library("pytensor.tensor")
        (centre, unit), (a, q) = centre_and_unit(design), self._rates(design, tau)
        beta = pm.Laplace(name, centre, unit / a, dims=dims, **options)
        z = a / pt.sqrt(2 * q)
        # Z over the Laplace density's own normalizer, 2/a.
        share = np.sqrt(np.pi) * z * pt.erfcx(z)
        pm.Potential("ridge_part", -(q * ((beta - centre) / unit) ** 2 / 2 + pt.log(share)).sum())
        return beta

    def log_density(self, design: WorkingDesign, theta: Array, tau: float | Array) -> Array:
        a, q = self._rates(design, np.asarray(tau)[..., None])
        normalizer = np.sqrt(2 * np.pi / q) * special.erfcx(a / np.sqrt(2 * q))
        return -(a * np.abs(theta) + q * theta**2 / 2 + np.log(normalizer)).sum(axis=-1)

    def draw(self, design: WorkingDesign, tau: Array, rng: np.random.Generator) -> Array:
        """|θⱼ|·√qⱼ is the excess of a standard normal over a/√qⱼ, given that it exceeds it."""
        a, q = self._rates(design, tau[:, None])
        edge, exponential = a / np.sqrt(q), rng.standard_exponential(q.shape)
        excess = -special.ndtri_exp(special.log_ndtr(-edge) - exponential) - edge
        # Far out that difference cancels, and the tail is exponential to eight digits.
        excess = np.where(edge > 1e4, exponential / edge, excess)
        return rng.choice([-1, 1], q.shape) * excess / np.sqrt(q)

    def variance(self, design: WorkingDesign, tau: float) -> float:
        a, q = self._rates(design, tau)
        edge = a / np.sqrt(q)
        hazard = np.sqrt(2 / np.pi) / special.erfcx(edge / np.sqrt(2))
        # Far out the first form cancels, and the density is Laplace's to four digits.
        return float(np.where(edge < 300, (1 + edge * (edge - hazard)) / q, 2 / a**2).mean())

    def mixture(self, design: WorkingDesign) -> ScaleMixture:
        from bayesridge.bayesian.priors.elastic_net_kernel import redraw, variances

        factors = design.terms.penalty_factor[design.penalized]
        constants = np.r_[factors, self.l1_ratio]
        return ScaleMixture(redraw, variances, np.ones(len(factors)), constants, proportional=False)
