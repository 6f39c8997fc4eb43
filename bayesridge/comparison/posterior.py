"""The Bayesian model of a data set: its PyMC graph, and the route to its posterior.

A likelihood that is ``Linked`` has σ = 1, and its draws are on the reference problem. The samplers
are imported late, since PyMC and Numba are slow to load.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from bayesridge.bayesian.draws import ChainSettings, Draws
from bayesridge.bayesian.likelihoods.base import Likelihood, Linked
from bayesridge.bayesian.pooling.draws import PooledDraws
from bayesridge.bayesian.priors.base import Conjugate, Prior, Tied
from bayesridge.bayesian.samplers.diagnostics import Diagnostics, diagnose, sigma_modes
from bayesridge.bayesian.samplers.exact import Exact
from bayesridge.bayesian.samplers.quadratic import on_reference, with_tau_scale
from bayesridge.bayesian.samplers.starts import Start
from bayesridge.comparison.request import Request
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.mixed_rows import MixedRows
from bayesridge.linear.rows import Rows
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import WorkingProblem

Posterior = Exact | Draws

MOST_THINNING = 32
_SHORTEN_FROM = 100_000  # numbers in X
_DIAGNOSED = 20  # pooled levels, spread evenly; they all mix alike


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
            return sigma_modes(self.every_chain)
        modes = self.posterior.scales.sigma_modes if isinstance(self.posterior, Exact) else ()
        return modes if len(modes) > 1 else ()


def is_exact(data: Dataset, request: Request) -> bool:
    """Whether the posterior has a closed form, given its scales."""
    is_conjugate = isinstance(request.pair.prior, Conjugate) and request.is_quadratic
    return is_conjugate and not (data.observations.pooling or data.design.is_sparse)


@dataclass(frozen=True)
class BayesianModel:
    """A scale of None is unknown. ``local`` stands in for a likelihood whose rows are elsewhere."""

    data: Dataset
    likelihood: Likelihood
    prior: Prior
    tau: float | None
    sigma: float | None
    local: WorkingProblem | None = None
    weighted: WorkingProblem | None = None  # the data's, with an adaptive penalty's weights

    @property
    def is_long(self) -> bool:
        """Whether a model on the rows would be slow, or lose digits to a y that is far from 0.

        Only a Gaussian likelihood has a summary of the rows to turn to.
        """
        problem, n, p = self.data.problem, self.data.design.n, len(self.data.design.sd)
        is_far = abs(problem.y_shift) > 1e5 * problem.y_sd
        if self.data.design.is_sparse:
            return False
        is_large = n * p > _SHORTEN_FROM and n > p + 2
        return (is_large or is_far) and not isinstance(self.likelihood, Linked)

    def build(self, settable: bool = False, cells: MixedRows | None = None) -> Any:
        """The PyMC model: on rows that are ``pm.Data`` if ``settable``, else on what is fastest.

        With ``cells``, the likelihood is the quadratic that they hold.
        """
        from bayesridge.bayesian import models
        from bayesridge.bayesian.compat import interpreted
        from bayesridge.bayesian.pooling.model import cell_model

        data, likelihood, prior, tau, sigma = (
            self.data,
            self.likelihood,
            self.prior,
            self.tau,
            self.sigma,
        )
        rows, problem, pooling = (
            data.observations.rows,
            self.weighted or data.problem,
            data.observations.pooling,
        )
        with interpreted():
            if self.local is not None:
                return models.quadratic_model(prior, self.local, tau, likelihood)
            if cells and pooling:
                return cell_model(prior, problem, pooling, cells, tau, sigma, likelihood)
            is_shortened = not isinstance(rows, Rows) or (
                self.is_long and not (settable or pooling)
            )
            if is_shortened and not isinstance(likelihood, Linked):
                return models.reduced_model(prior, problem, data.reduced, tau, sigma)
            rows = data.observations.in_memory("A PyMC model of the exact likelihood")
            return models.row_model(prior, problem, rows, tau, sigma, likelihood, settable, pooling)

    def sample(self, request: Request, progressbar: bool, start: Callable[[int], Start]) -> Sampled:
        """Chains that fall short run again for longer, and keep as many draws as before.

        With ``chains=1`` and σ unknown, a second chain runs from another start to detect two modes,
        and is then discarded. ``start`` gives NUTS its starts where factors are pooled.
        """
        problem, asked, is_nuts = self._problem, request.chains, request.sampler == "nuts"
        is_quadratic = self.local is not None or not isinstance(self.likelihood, Linked)
        pooling = self.data.observations.pooling
        is_factored = is_quadratic and not (is_nuts or pooling or problem.design.is_sparse)
        if isinstance(self.prior, Conjugate) and is_factored:
            exact = self.prior.exact(problem, self.tau, self.sigma, asked)
            return Sampled(self._on_reference(exact.draws) if self.local else exact, None)
        levels = 2 * pooling.Z.count if pooling and is_nuts else 0
        asked.require_memory(len(problem.design.sd) + levels)
        settings = replace(asked, chains=max(asked.chains, 1 if self.sigma else 2))
        while True:
            draws = self._nuts(settings, progressbar, start) if is_nuts else self._chains(settings)
            draws = self._on_reference(draws) if self.local else draws
            kept = draws.first_chains(asked.chains)
            worst = self._diagnose(kept, draws)
            # Longer chains would not cross between modes, nor mend a divergence.
            is_final = worst.shortfall <= 1 or worst.sigma_modes or worst.divergences
            if is_final or not request.until_converged or settings.thinning == MOST_THINNING:
                return Sampled(kept, draws, worst, settings.thinning)
            longer = settings.thinning * np.ceil(1.5 * worst.shortfall)
            settings = replace(settings, thinning=int(min(longer, MOST_THINNING)))

    @property
    def _problem(self) -> WorkingProblem:
        if (local := self.local) is None:
            return self.data.problem
        return (
            with_tau_scale(local, self.likelihood.tau_scale(local)) if self.tau is None else local
        )

    def _on_reference(self, draws: Draws) -> Draws:
        return on_reference(draws, self.data.design)

    def _chains(self, settings: ChainSettings) -> Draws:
        from bayesridge.bayesian.pooling import gaussian, linked
        from bayesridge.bayesian.samplers import gibbs, hamiltonian, single_site

        likelihood, prior, tau, problem = self.likelihood, self.prior, self.tau, self._problem
        observations, design = self.data.observations, self.data.design
        if design.is_sparse or design.bounds is not None:
            return single_site.sample(prior, problem, tau, self.sigma, settings)
        if not observations.pooling and (self.local or not isinstance(likelihood, Linked)):
            return gibbs.sample(prior, problem, tau, self.sigma, settings)
        rows = observations.in_memory("Sampling from the exact likelihood")
        pooling = observations.pooling
        if not isinstance(likelihood, Linked):
            assert pooling
            return gaussian.sample(prior, problem, rows, pooling, tau, self.sigma, settings)
        if pooling:
            return linked.sample(likelihood, prior, design, rows, pooling, tau, settings)
        return hamiltonian.sample(likelihood, prior, design, rows, tau, settings)

    def _nuts(
        self, settings: ChainSettings, progressbar: bool, start: Callable[[int], Start]
    ) -> Draws:
        from bayesridge.bayesian.samplers import hamiltonian, nuts

        observations, starts = self.data.observations, None
        if observations.pooling:
            starts = [start(chain) for chain in range(settings.chains)]
        elif isinstance(self.likelihood, Linked) and not self.local:
            rows = observations.in_memory("Sampling from the exact likelihood")
            starts = hamiltonian.starts(self.likelihood, self.data.design, rows, self.tau, settings)
        scales = self.tau, self.sigma
        return nuts.sample(
            self.build(), self.prior, self._problem, *scales, settings, progressbar, starts
        )

    def _diagnose(self, draws: Draws, every_chain: Draws) -> Diagnostics:
        """Over the coefficients and the scales, and some of any pooled levels."""
        data, pooling = self.data, self.data.observations.pooling
        which = np.r_[np.zeros(int(data.terms.fit_intercept), int), 1 + data.design.fitted]
        names = np.array(["intercept", *data.terms.names], object)[which].tolist()
        targets = data.coefficients[which]
        if pooling and isinstance(draws, PooledDraws):
            some = np.unique(np.linspace(0, pooling.Z.count - 1, _DIAGNOSED).astype(int))
            names += [f"the sd of {name}" for name in pooling.sd_names]
            names += [f"the correlation {name}" for name in pooling.pair_names]
            names += np.take(pooling.labels, some).tolist()
            values = np.vstack(
                [draws.of(targets), draws.level_scales, draws.partials, draws.effects[some]]
            )
            zeros, each = np.zeros(len(values)), sparse.csr_array(np.eye(len(values)))
            targets = Targets(zeros, zeros, each, np.zeros((len(values), len(draws.noise))))
            draws = replace(draws, theta=values)
        return diagnose(draws, every_chain, targets, names)


def lam_quantile(posterior: Posterior, prior: Prior, probability: float) -> float:
    """Of λ = σ²/c(τ), where τ is inferred."""
    assert isinstance(prior, Tied)
    if isinstance(posterior, Exact):
        return posterior.lam_quantile(probability)
    return float(np.quantile(posterior.sigma**2 / prior.tie(posterior.tau), probability))
