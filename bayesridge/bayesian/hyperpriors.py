"""The priors on σ, τ and the dispersion, shared by the PyMC models and the tuned samplers."""

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.linear.working import WorkingDesign, WorkingProblem

NU = 4.0  # σ and τ are half Student-t
LINK_SD = 2.5  # on the scale of log-odds or a log rate, a wide spread from row to row

# The dispersion is inverse gamma. Equivalently 1/√dispersion, the coefficient of variation of the
# rows' Poisson rates or of a gamma y, is half-normal with scale 2, so that 0 stays plausible.
DISPERSION_SHAPE, DISPERSION_RATE = 0.5, 0.125


def tau_scale(problem: WorkingProblem) -> float:
    """The size of coefficient at which one typical column alone would account for y's spread."""
    design = problem.design
    return problem.y_sd / float(np.median(design.sd[design.penalized] * design.unit))


def link_tau_scale(design: WorkingDesign) -> float:
    """The size of coefficient at which all the columns together give η an sd of ``LINK_SD``.

    Separated classes put no upper limit on τ, so this prior must, however many columns there are.
    """
    design = design.unstacked
    return LINK_SD / float(np.linalg.norm(design.sd[design.penalized] * design.unit))


def link_tau_df(design: WorkingDesign) -> float:
    """Under separation each flat prior multiplies τ's likelihood by τ. This makes up for it."""
    return NU + len(design.free)


def draw_dispersion(rng: np.random.Generator, rate: float, size: int) -> Array:
    return rate / rng.standard_gamma(DISPERSION_SHAPE, size)


def log_half_t(log_value: Array, scale: float) -> Array:
    """The log density of the log of a half-t variable, up to a constant."""
    return log_value - (NU + 1) / 2 * np.logaddexp(0, 2 * (log_value - np.log(scale)) - np.log(NU))


def draw_half_t(rng: np.random.Generator, scale: float, size: int, df: float = NU) -> Array:
    return scale * np.abs(rng.standard_t(df, size))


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
