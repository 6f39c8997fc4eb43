"""Settling λ, τ and the one σ at which they are tied."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesridge.bayesian.draws import ChainSettings, Draws
from bayesridge.bayesian.samplers.exact import Exact
from bayesridge.bayesian.samplers.scales import posterior_scales
from bayesridge.comparison.request import Request
from bayesridge.frequentist.solution import Solution, solve
from bayesridge.frequentist.tuning.choice import Choice, choose
from bayesridge.frequentist.tuning.criteria import Curves, TuningData, default_lams
from bayesridge.ground.penalty import POWER
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.folds import make_folds
from bayesridge.linear.working import WorkingProblem

Posterior = Exact | Draws
Sampler = Callable[[float | None, float | None], Posterior]  # from τ and σ, None if unknown


@dataclass(frozen=True)
class MatchedFit:
    """The estimate and the posterior, with the scales that tie them."""

    solution: Solution
    tau: float
    sigma: float
    posterior: Posterior
    choice: Choice | None

    @property
    def lam(self) -> float:
        return self.solution.lam


def evidence_of(data: Dataset, sigma: float | None, cv: object, seed: int) -> TuningData:
    folds = partial(make_folds, data, cv, seed)
    return TuningData(data.problem, data.reduced, data.observations.rows, folds, sigma)


def tuned_posterior(
    problem: WorkingProblem, sampling: ChainSettings, tau: float | None, sigma: float | None
) -> Posterior:
    """Quadrature for ridge, Gibbs sampling for the lasso."""
    if problem.design.terms.penalty == "ridge":
        return Exact(problem, posterior_scales(problem, tau, sigma), sampling)
    from bayesridge.bayesian.samplers import gibbs

    return gibbs.sample(problem, tau, sigma, sampling)


def pick(evidence: TuningData, criterion: str) -> Choice:
    return choose(Curves(evidence, default_lams(evidence.problem)), criterion)


def settle(evidence: TuningData, request: Request, sampler: Sampler) -> MatchedFit:
    """From τ if the caller gave it or asked to infer it, otherwise from λ."""
    problem = evidence.problem
    power = POWER[problem.design.terms.penalty]
    if request.lam is None and (request.infer or request.criterion is None):
        posterior = sampler(request.tau, request.sigma)
        sigma, tau = request.sigma or posterior.sigma_median, request.tau or posterior.tau_median
        return MatchedFit(solve(problem, sigma**2 / tau**power), tau, sigma, posterior, None)
    choice = pick(evidence, request.criterion) if request.criterion else None
    solution = solve(problem, choice.lam if choice else request.lam or 0.0)
    sigma = request.sigma or residual_sd(solution)
    tau = request.tau or float((sigma**2 / solution.lam) ** (1 / power))
    return MatchedFit(solution, tau, sigma, sampler(tau, request.sigma), choice)


def residual_sd(solution: Solution) -> float:
    """√(RSS/(n − k))."""
    if solution.spare < 1 or not solution.rss:
        raise ValueError(
            f"At lam={solution.lam:.4g} the fit leaves {solution.spare:.2g} residual degrees of "
            f"freedom and an RSS of {solution.rss:.2g}, too little to estimate σ. Pass sigma, or "
            "a larger lam."
        )
    return float(np.sqrt(solution.rss / solution.spare))
