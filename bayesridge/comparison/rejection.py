"""The test of the prior against the data, for any family."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayesridge.bayesian.conflict import PriorConflict, find_conflict
from bayesridge.bayesian.priors.base import Prior
from bayesridge.comparison.request import Request
from bayesridge.frequentist.fitter import Fitter
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.frequentist.model import Fitted
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.ground.arrays import Array

_ROUNDS = 4


def rejection(
    fitter: Fitter, fitted: Fitted, prior: Prior, tau: float, request: Request
) -> PriorConflict | None:
    """Outside the Gaussian family the test is on the linearized problem.

    It allows for what ``request.errors`` allows for.
    """
    design, sigma, seed = fitted.model.design, request.sigma, request.chains.seed
    sandwich = partial(_sandwich, fitted, request.errors) if request.errors else None
    found = find_conflict(prior, fitted.local, tau, sigma, seed, sandwich)
    if found is None or request.is_quadratic:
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


def _sandwich(fitted: Fitted, errors: Errors, lam: float) -> tuple[Array, float]:
    """The noise's covariance along A's singular vectors, from the residuals of ridge at λ.

    That fit may absorb the clusters' noise. CR2 corrects for this and CR1 does not, so CR1 takes
    the residuals of no penalized column at all.
    """
    problem, spectrum = fitted.local, fitted.local.design.spectrum
    rows, inside = fitted.linearization.under(errors), problem.rotated[0]
    shares = spectrum.d / (spectrum.d + lam) * (errors.kind != "CR1")
    meat = rows.around(spectrum.expand(shares * inside / spectrum.s), spectrum.U, shares).meat
    weights = rows.weights(np.zeros((spectrum.rank, len(problem.design.R))), spectrum.U.T)
    return weights @ meat.matrix @ weights.T, float(meat.dfs((inside @ weights)[None])[0])
