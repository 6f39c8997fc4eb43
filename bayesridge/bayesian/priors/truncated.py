"""A prior that is cut off at the slopes' bounds.

The joint prior of τ and θ is conditioned on the bounds. For signs that leaves τ's own prior as it
was. Narrow limits tilt it toward the values of τ that keep slopes within them.
"""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from bayesridge.bayesian.compat import library
from bayesridge.bayesian.priors.base import ScaleMixture, Tied, Words, centre_and_unit
from bayesridge.ground.arrays import Array
from bayesridge.linear.working import WorkingDesign

_TRIES = 200


@dataclass(frozen=True)
class Truncated:
    inner: Tied

    @property
    def words(self) -> Words:
        return self.inner.words._replace(name=f"truncated {self.inner.words.name}")

    def tie(self, tau: Any) -> Any:
        return self.inner.tie(tau)

    def untie(self, c: float) -> float:
        return self.inner.untie(c)

    def variable(self, name: str, design: WorkingDesign, tau: Any, dims: str) -> Any:
        assert design.bounds is not None
        (centre, unit), (low, high) = centre_and_unit(design), design.bounds
        ends = centre + unit * low, centre + unit * high
        within = library("pymc").distributions.transforms.Interval(bounds_fn=lambda *_: ends)
        start = centre + unit * inside(design, np.zeros(len(unit)))
        return cast(Any, self.inner).variable(
            name, design, tau, dims, default_transform=within, initval=start
        )

    def log_density(self, design: WorkingDesign, theta: Array, tau: float | Array) -> Array:
        """Of a θ within the bounds, up to a constant."""
        return self.inner.log_density(design, theta, tau)

    def draw(self, design: WorkingDesign, tau: Array, rng: np.random.Generator) -> Array:
        """By rejection. Where that fails, the prior is about flat or lies against one bound."""
        assert design.bounds is not None
        (low, high), theta = design.bounds, self.inner.draw(design, tau, rng)
        for _ in range(_TRIES):
            if not (outside := (theta < low) | (theta > high)).any():
                return theta
            rows = outside.any(axis=1)
            theta[outside] = self.inner.draw(design, tau[rows], rng)[outside[rows]]
        is_flat = ((theta < low) | (theta > high)) & (np.maximum(-low, high) < tau[:, None])
        even = rng.uniform(np.maximum(low, -1e300), np.minimum(high, 1e300), theta.shape)
        return np.where(
            is_flat, even, np.where((theta < low) | (theta > high), np.clip(0, low, high), theta)
        )

    def variance(self, design: WorkingDesign, tau: float) -> float:
        return self.inner.variance(design, tau)

    def mixture(self, design: WorkingDesign) -> ScaleMixture:
        return self.inner.mixture(design)


def inside(design: WorkingDesign, theta: Array) -> Array:
    """The nearest θ that is clear of any bounds."""
    if design.bounds is None:
        return theta
    low, high = design.bounds
    margin = np.minimum(high - low, 1 / design.lengths) / 100
    return np.clip(theta, low + margin, high - margin)
