"""The likelihood times Jeffreys' prior, whose maximum is finite even where classes separate.

The objective is the loss − ½·log det(ZᵀWZ), where W holds the working weights and Z is any basis
of the columns. For the logistic and Poisson families its minimum is Firth's (1993) estimate.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from bayesridge.frequentist.families.base import Family
from bayesridge.ground.arrays import Array, row_squares
from bayesridge.ground.parallel import advance
from bayesridge.linear.rows import Rows

_STEPS = 500
_LONGEST = 5.0  # change in any η in one step


class Height(NamedTuple):
    """The objective at x, the coefficients of Z."""

    x: Array
    value: float
    pull: Array  # minus the gradient
    covariance: Array  # the inverse of ZᵀWZ
    converged: bool = False


@dataclass(frozen=True)
class Jeffreys:
    """η = base + Zx, where ``base`` includes the offset."""

    family: Family
    rows: Rows
    base: Array
    Z: Array

    def at(self, x: Array) -> Height:
        family, y, w = self.family, self.rows.y, self.rows.w
        eta = self.base + self.Z @ x
        whitened = self.Z * np.sqrt(w * family.working_weights(eta))[:, None]
        factor, failed = lapack.dpotrf(whitened.T @ whitened)
        if failed:
            return Height(x, np.inf, x * np.nan, factor * np.nan)
        inverse = lapack.dtrtri(factor)[0]
        leverage = row_squares(whitened @ inverse)
        value = w @ family.deviance(y, eta) / 2 - np.log(factor.diagonal()).sum()
        scores = w * family.score(y, eta) + leverage * family.weight_growth(eta) / 2
        return Height(x, float(value), scores @ self.Z, inverse @ inverse.T)

    def start(self) -> Height:
        """Z must have orthonormal columns under the rows' weights."""
        return self.at((self.rows.w * (self.family.start(self.rows.y) - self.base)) @ self.Z)

    def lowest(self, here: Height, tolerance: float, held: Array | None = None) -> Height:
        """The minimum by BFGS steps that keep held·x, to within ``tolerance`` standard errors."""
        inverse = here.covariance
        if held is not None:
            along = inverse @ held
            inverse = inverse - np.outer(along, along / (held @ along))
        for _ in range(_STEPS):
            advance(0)
            # The pull along ``held`` stays large, and would drown the rest in its rounding.
            pull = here.pull if held is None else here.pull - held * self.slope(here, held)
            step = inverse @ pull
            if not step @ pull > tolerance**2:
                return here._replace(converged=bool(np.isfinite(here.value)))
            if held is not None:
                step -= held * (held @ step) / (held @ held)
            step /= max(1, np.abs(self.Z @ step).max() / _LONGEST)
            rounding = 1e-11 * (abs(here.value) + 1)
            while not (new := self.at(here.x + step)).value <= here.value + rounding:
                step /= 2
            change = here.pull - new.pull
            if (curvature := change @ step) > 0:
                moved = inverse @ change
                shared = (step * (1 + change @ moved / curvature) / 2 - moved) / curvature
                inverse = inverse + np.outer(shared, step) + np.outer(step, shared)
            here = new
        return here

    def slope(self, here: Height, held: Array) -> float:
        """The rate at which the lowest objective with a given held·x falls as that value rises."""
        along = here.covariance @ held
        return float(along @ here.pull / (along @ held))
