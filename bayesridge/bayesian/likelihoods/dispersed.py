"""What the likelihoods with a dispersion share. ``hyperpriors.py`` has its prior."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesridge.bayesian.compat import library
from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.hyperpriors import DISPERSION_RATE, DISPERSION_SHAPE
from bayesridge.ground.arrays import Array
from bayesridge.inputs.dataset import Dataset


@dataclass(frozen=True)
class Dispersed:
    """The dispersion is the likelihood's scale. None means that it is learned."""

    dispersion: float | None = None

    def prior_rate(self, data: Dataset) -> float:
        return DISPERSION_RATE

    def dispersion_variable(self, precision: Any = 1.0) -> Any:
        """In the current PyMC model. The prior is for the dispersion times ``precision``."""
        if self.dispersion is not None:
            return library("pytensor.tensor").constant(self.dispersion, dtype="float64")
        shape, rate = np.float64(DISPERSION_SHAPE), np.float64(DISPERSION_RATE)
        return library("pymc").InverseGamma("dispersion", shape, rate / precision)

    def scale(self, draws: Draws) -> Array:
        if self.dispersion is not None:
            return np.full(len(draws.sigma), self.dispersion)
        if draws.dispersion is None:
            raise ValueError("These draws were made at one dispersion. Pass it as dispersion.")
        return draws.dispersion
