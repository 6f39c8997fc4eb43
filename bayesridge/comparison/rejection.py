"""The test of the prior against the data, for any family."""

from dataclasses import replace

import numpy as np

from bayesridge.bayesian.conflict import PriorConflict, find_conflict
from bayesridge.bayesian.priors.base import Prior
from bayesridge.comparison.fitting import Fitted, Fitter
from bayesridge.comparison.request import Request
from bayesridge.frequentist.penalties.ridge import Ridge

_ROUNDS = 4


def rejection(
    fitter: Fitter, fitted: Fitted, prior: Prior, tau: float, request: Request
) -> PriorConflict | None:
    """Outside the Gaussian family the test is on the linearized problem."""
    design, sigma, seed = fitted.data.design, request.sigma, request.chains.seed
    found = find_conflict(prior, fitted.local, tau, sigma, seed)
    if found is None or request.is_gaussian:
        return found
    # A fit that the prior holds back misjudges the slopes, so linearize again at the better τ.
    for _ in range(_ROUNDS):
        local = fitter.fit(Ridge(), 1 / prior.variance(design, found.tau)).local
        if (again := find_conflict(prior, local, tau, sigma, seed)) is None:
            break
        settled = abs(np.log(again.tau / found.tau)) < 0.1
        found = replace(found, tau=again.tau)
        if settled:
            break
    return found
