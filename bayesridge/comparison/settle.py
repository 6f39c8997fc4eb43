"""Settling λ, τ and the one σ at which they are tied."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesridge.bayesian.draws import Draws, Sampling
from bayesridge.bayesian.exact import Exact
from bayesridge.bayesian.scales import posterior_scales
from bayesridge.comparison.request import Request
from bayesridge.data.design import Problem
from bayesridge.data.folds import make_folds
from bayesridge.data.prepare import Data
from bayesridge.frequentist.choice import Choice, choose
from bayesridge.frequentist.criteria import Curves, Evidence, default_lams
from bayesridge.frequentist.solution import Solution, solve
from bayesridge.ground.penalty import POWER

Posterior = Exact | Draws
Sampler = Callable[[float | None, float | None], Posterior]  # from τ and σ, None if unknown


@dataclass(frozen=True)
class Settled:
    """The estimate and the posterior, with the scales that tie them."""

    solution: Solution
    tau: float
    sigma: float
    posterior: Posterior
    choice: Choice | None

    @property
    def lam(self) -> float:
        return self.solution.lam


def evidence_of(data: Data, sigma: float | None, cv: object, seed: int) -> Evidence:
    folds = partial(make_folds, data, cv, seed)
    return Evidence(data.problem, data.compact, data.source.rows, folds, sigma)


def tuned_posterior(
    problem: Problem, sampling: Sampling, tau: float | None, sigma: float | None
) -> Posterior:
    """Quadrature for ridge, Gibbs sampling for the lasso."""
    if problem.design.terms.penalty == "ridge":
        return Exact(problem, posterior_scales(problem, tau, sigma), sampling)
    from bayesridge.bayesian import gibbs

    return gibbs.sample(problem, tau, sigma, sampling)


def pick(evidence: Evidence, criterion: str) -> Choice:
    return choose(Curves(evidence, default_lams(evidence.problem)), criterion)


def settle(evidence: Evidence, request: Request, sampler: Sampler) -> Settled:
    """From τ if the caller gave it or asked to infer it, otherwise from λ."""
    problem = evidence.problem
    power = POWER[problem.design.terms.penalty]
    if request.lam is None and (request.infer or request.criterion is None):
        posterior = sampler(request.tau, request.sigma)
        sigma, tau = request.sigma or posterior.sigma_median, request.tau or posterior.tau_median
        return Settled(solve(problem, sigma**2 / tau**power), tau, sigma, posterior, None)
    choice = pick(evidence, request.criterion) if request.criterion else None
    solution = solve(problem, choice.lam if choice else request.lam or 0.0)
    sigma = request.sigma or residual_sd(solution)
    tau = request.tau or float((sigma**2 / solution.lam) ** (1 / power))
    return Settled(solution, tau, sigma, sampler(tau, request.sigma), choice)


def residual_sd(solution: Solution) -> float:
    """√(RSS/(n − k))."""
    if solution.spare < 1 or not solution.rss:
        raise ValueError(
            f"At lam={solution.lam:.4g} the fit leaves {solution.spare:.2g} residual degrees of "
            f"freedom and an RSS of {solution.rss:.2g}, too little to estimate σ. Pass sigma, or "
            "a larger lam."
        )
    return float(np.sqrt(solution.rss / solution.spare))
