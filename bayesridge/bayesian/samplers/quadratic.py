"""The posterior where the likelihood is replaced by its quadratic approximation at one fit.

That is a Gaussian posterior with σ = 1, of the linearized problem of ``linear/predictor.py``.
It serves rows that are not in memory, where a sampler cannot afford a pass for every step.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.hyperpriors import tau_scale
from bayesridge.linear.predictor import reference
from bayesridge.linear.working import WorkingDesign, WorkingProblem


def with_tau_scale(local: WorkingProblem, scale: float) -> WorkingProblem:
    """The Gaussian routes scale τ's prior by y's sd, which has no other use once σ is known."""
    return replace(local, y_squares=local.y_squares * (scale / tau_scale(local)) ** 2)


def on_reference(draws: Draws, design: WorkingDesign) -> Draws:
    """Draws of a linearized problem, in the coordinates of its reference design."""
    local, theta = draws.problem, draws.theta
    gamma = local.free_y[:, None] + draws.noise - local.design.C @ theta
    if np.size(gamma):
        gamma = solve_triangular(local.design.R, gamma)
    return replace(draws, problem=reference(design), noise=design.R @ gamma + design.C @ theta)
