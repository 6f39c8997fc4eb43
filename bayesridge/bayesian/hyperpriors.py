"""The priors on σ and τ, shared by the PyMC models and the tuned samplers."""

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.linear.working import WorkingProblem

NU = 4.0  # both are half Student-t


def tau_scale(problem: WorkingProblem) -> float:
    """The size of coefficient at which one typical column alone would account for y's spread."""
    design = problem.design
    return problem.y_sd / float(np.median(design.sd[design.penalized] * design.unit))


def log_half_t(log_value: Array, scale: float) -> Array:
    """The log density of the log of a half-t variable, up to a constant."""
    return log_value - (NU + 1) / 2 * np.logaddexp(0, 2 * (log_value - np.log(scale)) - np.log(NU))


def draw_half_t(rng: np.random.Generator, scale: float, size: int) -> Array:
    return scale * np.abs(rng.standard_t(NU, size))


def require_proper(problem: WorkingProblem) -> None:
    """An exact fit with rows to spare makes p(σ | y) unbounded at 0, beyond any integral."""
    design = problem.design
    if design.dof > design.spectrum.rank and problem.is_rounding(problem.rotated[1]):
        if not design.terms.fit_intercept and design.dof == design.spectrum.rank + 1:
            raise ValueError(
                "The columns fit y exactly with one row to spare, as wide data do that were "
                "centred beforehand, so the posterior of σ is improper. Keep the intercept, which "
                "accounts for the centring, or pass sigma. A repeated row has the same effect."
            )
        raise ValueError(
            "The columns fit y exactly with rows to spare (noiseless data, or a repeated row in "
            "wide data), so the posterior of σ is improper. Pass sigma, or drop repeated rows."
        )
