"""Where chains start, so that a second mode or slow mixing shows as chains that disagree."""

from typing import NamedTuple

import numpy as np

from bayesridge.bayesian.hyperpriors import tau_scale
from bayesridge.ground.arrays import Array
from bayesridge.linear.working import WorkingProblem


class Start(NamedTuple):
    """One point, with the fields of ``Draws``."""

    theta: Array
    noise: Array | None
    sigma: float
    tau: float
    dispersion: float | None = None


def start(
    problem: WorkingProblem, chain: int, tau: float | None, sigma: float | None
) -> tuple[Array, Array]:
    """θ and [σ, τ]. Even chains start with y all noise, odd ones at a barely penalized fit."""
    design = problem.design
    p = len(design.penalized)
    if chain % 2 == 0 or not design.spectrum.rank:
        theta, noise, spread = np.zeros(p), problem.sigma_scale, tau_scale(problem) / np.sqrt(p)
    else:
        spectrum, (inside, outside) = design.spectrum, problem.rotated
        theta = spectrum.expand(inside * spectrum.s / (spectrum.d + 1e-6 * np.median(spectrum.d)))
        residual_df = design.dof - spectrum.rank
        noise = np.sqrt(outside / residual_df) if residual_df else problem.sigma_scale / 100
        spread = np.abs(theta).mean() or tau_scale(problem)
    return theta, np.array([sigma or noise, tau or spread])


def linked_scales(chain: int, tau: float | None, tau_scale: float, dispersion: float) -> Array:
    """[τ, dispersion] for a family other than the Gaussian. A dispersion of 0 is unknown.

    An unknown one starts low in some chains and high in others.
    """
    apart = (0.25, 2.0, 0.5, 4.0)[chain % 4]
    return np.array([tau or tau_scale * apart / 2, dispersion or 2 / apart])
