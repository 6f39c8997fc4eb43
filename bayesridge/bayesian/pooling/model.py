"""A PyMC model with random terms, on a summary of the rows."""

from typing import Any

import numpy as np

from bayesridge.bayesian import models
from bayesridge.bayesian.likelihoods.base import Likelihood
from bayesridge.bayesian.priors.base import Prior
from bayesridge.inputs.pooling import Pooling
from bayesridge.linear.mixed_rows import MixedRows
from bayesridge.linear.working import WorkingProblem


def cell_model(
    prior: Prior,
    problem: WorkingProblem,
    pooling: Pooling,
    rows: MixedRows,
    tau: float | None,
    sigma: float | None,
    likelihood: Likelihood,
) -> Any:
    """On a few rows with the cross-products of [Z, 1, X − shift, y − y_shift].

    Given σ, its mode is that of the model on all the rows.
    """
    pm, pt, fitted = models.pm, models.pt, problem.design.fitted
    on_levels, matrix = np.split(rows.shortened().dense(), [pooling.Z.count], axis=1)
    with pm.Model(coords={"reduced_row": np.arange(len(matrix))}, model=None) as model:
        level, beta, noise = models.priors(model, likelihood, prior, problem, tau, sigma)
        mean = matrix[:, 0] * (level - problem.y_shift) + pt.dot(matrix[:, 1 + fitted], beta)
        mean += pt.dot(on_levels, models.pooled_effects(model, problem, pooling))
        pm.Normal("reduced_y", mean, noise, observed=matrix[:, -1], dims="reduced_row")
    return model
