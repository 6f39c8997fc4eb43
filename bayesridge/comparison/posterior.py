"""Choosing and running the route to a posterior: a closed form, Gibbs sampling or NUTS."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.priors.base import Conjugate, Prior
from bayesridge.bayesian.samplers.diagnostics import sigma_camps
from bayesridge.bayesian.samplers.exact import Exact
from bayesridge.comparison.request import Request
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.rows import Rows

Posterior = Exact | Draws

_SHORTEN_FROM = 100_000  # numbers in X


@dataclass(frozen=True)
class Sampled:
    posterior: Posterior
    every_chain: Draws | None  # None if no Markov chain was run

    @property
    def sigma_modes(self) -> tuple[float, ...]:
        """Where σ's posterior has its modes, if it has several."""
        if self.every_chain is not None:
            return sigma_camps(self.every_chain)
        assert isinstance(self.posterior, Exact)
        modes = self.posterior.scales.sigma_modes
        return modes if len(modes) > 1 else ()


def needs_chains(request: Request) -> bool:
    return request.sampler == "nuts" or not isinstance(request.pair.prior, Conjugate)


def sample(data: Dataset, request: Request, tau: float | None, progressbar: bool) -> Sampled:
    """The posterior at this τ, or over τ if it is None.

    With ``chains=1`` and unknown σ, a second chain runs from another start to detect two modes.
    Its draws are then discarded.
    """
    prior, sigma, settings = request.pair.prior, request.sigma, request.chains
    if request.sampler == "auto" and isinstance(prior, Conjugate):
        return Sampled(prior.exact(data.problem, tau, sigma, settings), None)
    settings.require_memory(len(data.design.sd))
    run = replace(settings, chains=max(settings.chains, 2 if sigma is None else 1))
    if request.sampler == "nuts":
        from bayesridge.bayesian.samplers import nuts

        model = build_model(data, prior, tau, sigma, shortened=is_long(data))
        draws = nuts.sample(model, data.problem, tau, sigma, run, progressbar)
    else:
        from bayesridge.bayesian.samplers import gibbs

        draws = gibbs.sample(prior, data.problem, tau, sigma, run)
    return Sampled(draws.first_chains(settings.chains), draws)


def lam_quantile(posterior: Posterior, prior: Prior, probability: float) -> float:
    """Of λ = σ²/c(τ), where τ is inferred."""
    if isinstance(posterior, Exact):
        return posterior.lam_quantile(probability)
    return float(np.quantile(posterior.sigma**2 / prior.tie(posterior.tau), probability))


def build_model(
    data: Dataset, prior: Prior, tau: float | None, sigma: float | None, shortened: bool = False
) -> Any:
    """The PyMC model on the rows; on their triangle if asked, or if they are not in memory."""
    from bayesridge.bayesian import models
    from bayesridge.bayesian.mode.search import interpreted

    with interpreted():
        if shortened or not isinstance(data.observations.rows, Rows):
            return models.reduced_model(prior, data.problem, data.reduced, tau, sigma)
        return models.row_model(prior, data.problem, data.observations.rows, tau, sigma)


def is_long(data: Dataset) -> bool:
    """Long data are slow in a PyMC model, and a y far from 0 costs its residuals their digits."""
    n, p, problem = data.design.n, len(data.design.sd), data.problem
    return (n * p > _SHORTEN_FROM and n > p + 2) or abs(problem.y_shift) > 1e5 * problem.y_sd
