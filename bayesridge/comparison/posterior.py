"""Choosing and running the route to a posterior: a closed form, a compiled sampler or NUTS.

A likelihood that is ``Linked`` has σ = 1, and its draws are on the reference problem. If its rows
are not in memory, ``local`` is the linearized problem whose likelihood stands in for it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.likelihoods.base import Likelihood, Linked
from bayesridge.bayesian.likelihoods.gaussian import GAUSSIAN
from bayesridge.bayesian.priors.base import Conjugate, Prior, Tied
from bayesridge.bayesian.samplers.diagnostics import Diagnostics, sigma_camps
from bayesridge.bayesian.samplers.exact import Exact
from bayesridge.bayesian.samplers.quadratic import on_reference, with_tau_scale
from bayesridge.comparison.request import Request
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.predictor import reference
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingProblem

Posterior = Exact | Draws

_SHORTEN_FROM = 100_000  # numbers in X


@dataclass(frozen=True)
class Sampled:
    posterior: Posterior
    every_chain: Draws | None  # None if no Markov chain was run
    diagnostics: Diagnostics | None = None
    thinning: int = 1

    @property
    def sigma_modes(self) -> tuple[float, ...]:
        """Where σ's posterior has its modes, if it has several."""
        if self.every_chain is not None:
            return sigma_camps(self.every_chain)
        modes = self.posterior.scales.sigma_modes if isinstance(self.posterior, Exact) else ()
        return modes if len(modes) > 1 else ()


def needs_chains(request: Request) -> bool:
    is_exact = isinstance(request.pair.prior, Conjugate) and request.is_gaussian
    return request.sampler == "nuts" or not is_exact


def sample(
    data: Dataset,
    request: Request,
    tau: float | None,
    progressbar: bool,
    likelihood: Likelihood = GAUSSIAN,
    local: WorkingProblem | None = None,
) -> Sampled:
    """The posterior at this τ, or over τ if it is None."""
    prior, settings, design = request.pair.prior, request.chains, data.design
    model = partial(
        build_model, data, prior, tau, request.sigma, likelihood=likelihood, settable=False
    )
    if not isinstance(likelihood, Linked):
        shortened = partial(model, shortened=is_long(data))
        return _sample_gaussian(data.problem, request, tau, shortened, progressbar)
    settings.require_memory(len(design.sd))
    if local is not None:
        local = with_tau_scale(local, likelihood.tau_scale(local)) if tau is None else local
        known = replace(request, sigma=1.0)
        sampled = _sample_gaussian(local, known, tau, partial(model, local=local), progressbar)
        draws = on_reference(sampled.posterior.draws, design)
        return Sampled(draws, None if sampled.every_chain is None else draws)

    from bayesridge.bayesian.samplers import hamiltonian

    rows = data.observations.in_memory("Sampling from the exact likelihood")
    if request.sampler == "nuts":
        from bayesridge.bayesian.samplers import nuts

        starts = hamiltonian.starts(likelihood, design, rows, tau, settings)
        draws = nuts.sample(
            model(), prior, reference(design), tau, 1.0, settings, progressbar, starts
        )
    else:
        draws = hamiltonian.sample(likelihood, prior, design, rows, tau, settings)
    return Sampled(draws, draws)


def _sample_gaussian(
    problem: WorkingProblem,
    request: Request,
    tau: float | None,
    model: Callable[[], Any],
    progressbar: bool,
) -> Sampled:
    """With ``chains=1`` and unknown σ, a second chain runs from another start to detect two modes.

    Its draws are then discarded.
    """
    prior, sigma, settings = request.pair.prior, request.sigma, request.chains
    if request.sampler == "auto" and isinstance(prior, Conjugate):
        return Sampled(prior.exact(problem, tau, sigma, settings), None)
    settings.require_memory(len(problem.design.sd))
    run = replace(settings, chains=max(settings.chains, 2 if sigma is None else 1))
    if request.sampler == "nuts":
        from bayesridge.bayesian.samplers import nuts

        draws = nuts.sample(model(), prior, problem, tau, sigma, run, progressbar)
    else:
        from bayesridge.bayesian.samplers import gibbs

        draws = gibbs.sample(prior, problem, tau, sigma, run)
    return Sampled(draws.first_chains(settings.chains), draws)


def lam_quantile(posterior: Posterior, prior: Prior, probability: float) -> float:
    """Of λ = σ²/c(τ), where τ is inferred."""
    assert isinstance(prior, Tied)
    if isinstance(posterior, Exact):
        return posterior.lam_quantile(probability)
    return float(np.quantile(posterior.sigma**2 / prior.tie(posterior.tau), probability))


def build_model(
    data: Dataset,
    prior: Prior,
    tau: float | None,
    sigma: float | None,
    shortened: bool = False,
    likelihood: Likelihood = GAUSSIAN,
    local: WorkingProblem | None = None,
    settable: bool = True,
) -> Any:
    """The PyMC model on the rows, which are ``pm.Data`` if ``settable``.

    A Gaussian model is on the rows' triangle if ``shortened``, or if they are not in memory.
    No other likelihood has such a summary.
    """
    from bayesridge.bayesian import models
    from bayesridge.bayesian.compat import interpreted

    rows, problem = data.observations.rows, data.problem
    with interpreted():
        if local is not None:
            return models.quadratic_model(prior, local, tau, likelihood)
        if isinstance(likelihood, Linked):
            rows = data.observations.in_memory("A PyMC model of the exact likelihood")
            problem, sigma = reference(data.design), 1.0
        elif shortened or not isinstance(rows, Rows):
            return models.reduced_model(prior, problem, data.reduced, tau, sigma)
        return models.row_model(prior, problem, rows, tau, sigma, likelihood, settable)


def is_long(data: Dataset) -> bool:
    """Long data are slow in a PyMC model, and a y far from 0 costs its residuals their digits."""
    n, p, problem = data.design.n, len(data.design.sd), data.problem
    return (n * p > _SHORTEN_FROM and n > p + 2) or abs(problem.y_shift) > 1e5 * problem.y_sd
