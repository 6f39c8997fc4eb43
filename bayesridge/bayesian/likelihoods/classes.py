"""What the likelihoods of classes share. y numbers the classes from 0.

Their arrays of η have a first axis more than the others': a block for each linear predictor.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesridge.bayesian.compat import library
from bayesridge.bayesian.likelihoods.base import Cases
from bayesridge.bayesian.likelihoods.discrete import Discrete
from bayesridge.ground.arrays import Array


@dataclass(frozen=True)
class Classes(Discrete, ABC):
    @abstractmethod
    def log_probabilities(self, eta: Array) -> Array:
        """With the classes along the first axis."""

    def mean(self, eta: Array) -> Array:
        return np.exp(self.log_probabilities(eta))

    def log_density(self, y: Array, eta: Array, scale: Array, cases: Cases) -> Array:
        return cases.power * np.take_along_axis(self.log_probabilities(eta), y[None], 0)[0]

    def draw(self, eta: Array, scale: Array, cases: Cases, rng: np.random.Generator) -> Array:
        at_most = np.cumsum(self.mean(eta)[:-1], axis=0)
        return (at_most < rng.random(eta.shape[1:])).sum(axis=0)

    def limits(self, eta: Array, scale: Array, cases: Cases, level: float) -> tuple[Array, Array]:
        raise ValueError("A class has no predictive interval. Read its probabilities.")

    def observe(self, parameters: list[Any], logp: Any, etas: Any, y: Any, cases: Cases) -> Any:
        """``y``, given vectors for each row. ``etas`` turns their values into an array of η."""

        def random(*values: Any, rng: np.random.Generator, size: Any) -> Array:
            return self.draw(etas(*values[:-1]), np.ones(1), cases, rng)

        tensor = library("pytensor.tensor")
        power = tensor.ones(y.shape) if cases.power is None else cases.power
        return library("pymc").CustomDist(
            "y",
            *parameters,
            power,
            logp=lambda y, *inputs: inputs[-1] * logp(y, *inputs[:-1]),
            random=random,
            signature="(k)," + "()," * (len(parameters) - 1) + "()->()",
            dtype="int64",
            observed=y,
            dims="row",
        )
