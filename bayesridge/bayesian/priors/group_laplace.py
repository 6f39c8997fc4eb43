"""The multivariate Laplace prior ∝ exp(−√|g|·‖θ_g‖₂/τ), whose mode is the group lasso's estimate.

With k columns in the group and a = √|g|/τ, the norm is Gamma(k, rate a), the direction is uniform,
and the density's normalizer is Γ(k)·S/aᵏ, where S is the area of the unit sphere in k dimensions.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesridge.bayesian.compat import library
from bayesridge.bayesian.priors.base import ScaleMixture, Words, centre_and_unit
from bayesridge.ground.arrays import Array
from bayesridge.inputs.column_groups import ColumnGroups, Partition, partition
from bayesridge.linear.working import WorkingDesign


@dataclass(frozen=True)
class GroupLaplace:
    column_groups: ColumnGroups
    words = Words("multivariate Laplace", spread="scale", lam="σ²/τ", tau="σ²/λ")

    def tie(self, tau: Any) -> Any:
        return tau

    def untie(self, c: float) -> float:
        return c

    def variable(self, name: str, design: WorkingDesign, tau: Any, dims: str) -> Any:
        pm, pt = library("pymc"), library("pytensor.tensor")
        (centre, unit), groups = centre_and_unit(design), partition(design, self.column_groups)

        def logp(beta: Any, tau: Any) -> Any:
            theta = (beta - centre) / unit
            norms = pt.sqrt(pt.zeros(len(groups.weights))[groups.labels].inc(theta**2))
            normalizer = _log_normalizer(groups) + np.log(unit).sum() + len(unit) * pt.log(tau)
            return -(norms * groups.weights).sum() / tau - normalizer

        def random(tau: Array, rng: np.random.Generator, size: Any) -> Array:
            return centre + unit * tau * _standard_draws(groups, 1, rng)[0]

        def start(rv: Any, size: Any, tau: Any) -> Any:
            return centre + unit * tau / 1000  # away from 0, where the density has no gradient

        steps = {"logp": logp, "random": random, "support_point": start}
        return pm.CustomDist(name, tau, signature=f"()->({len(unit)})", dims=dims, **steps)

    def log_density(self, design: WorkingDesign, theta: Array, tau: float | Array) -> Array:
        groups = partition(design, self.column_groups)
        normalizer = _log_normalizer(groups) + theta.shape[-1] * np.log(tau)
        return -groups.norms(theta) @ groups.weights / tau - normalizer

    def draw(self, design: WorkingDesign, tau: Array, rng: np.random.Generator) -> Array:
        return tau[:, None] * _standard_draws(partition(design, self.column_groups), len(tau), rng)

    def variance(self, design: WorkingDesign, tau: float) -> float:
        groups = partition(design, self.column_groups)
        return tau**2 * float(((groups.sizes + 1) / groups.weights**2)[groups.labels].mean())

    def mixture(self, design: WorkingDesign) -> ScaleMixture:
        from bayesridge.bayesian.priors.group_laplace_kernel import redraw, variances

        groups = partition(design, self.column_groups)
        constants = np.r_[groups.weights, groups.labels]
        return ScaleMixture(redraw, variances, groups.sizes + 1.0, constants, proportional=True)


def _log_normalizer(groups: Partition) -> float:
    """Summed over the groups, at τ = 1."""
    k = groups.sizes
    area = np.log(2) + k / 2 * np.log(np.pi) - special.gammaln(k / 2)
    return float((special.gammaln(k) + area - k * np.log(groups.weights)).sum())


def _standard_draws(groups: Partition, count: int, rng: np.random.Generator) -> Array:
    """At τ = 1."""
    normal = rng.standard_normal((count, len(groups.labels)))
    norms = rng.standard_gamma(groups.sizes, (count, len(groups.sizes))) / groups.weights
    return normal * (norms / groups.norms(normal))[:, groups.labels]
