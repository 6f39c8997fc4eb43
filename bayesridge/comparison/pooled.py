"""The pipeline with pooled factors.

The frequentist scales come first: REML's, or in other families the marginal likelihood's. At those,
σ among them, λ and τ are tied and the mode is checked. The posterior takes nothing from them, and
learns the scales for itself.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
from scipy import sparse

from bayesridge.bayesian.draws import ChainSettings
from bayesridge.bayesian.likelihoods.base import Linked
from bayesridge.bayesian.pooling.draws import PooledDraws
from bayesridge.bayesian.samplers.diagnostics import Diagnostics, diagnose
from bayesridge.bayesian.samplers.starts import Start
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.check import Check, MatchedFit
from bayesridge.comparison.fitting import Setting
from bayesridge.comparison.pooled_check import PooledMode, pooled_mode, with_marginal
from bayesridge.comparison.pooled_fitter import PooledFitted, PooledFitter
from bayesridge.comparison.posterior import Sampled
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.ground.arrays import Array, factoring
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import phase
from bayesridge.inputs.pooling import Pooling
from bayesridge.linear.targets import Targets

_DIAGNOSED = 20  # levels, spread evenly; they all mix alike


@dataclass(frozen=True)
class PooledAnalysis(Analysis):
    """With no penalized column it is the plain mixed model, and λ and τ are NaN."""

    @property
    def pooling(self) -> Pooling:
        assert self.data.observations.pooling is not None
        return self.data.observations.pooling

    @lazy
    def fitter(self) -> PooledFitter:
        request = self.request
        setting = Setting(request.sigma, request.cv, request.chains.seed)
        fresh = PooledFitter(self.data, self.pooling, request.family.family, setting)
        return cast(PooledFitter, self.shared or fresh)

    @property
    def pooled_fit(self) -> PooledFitted:
        return cast(PooledFitted, self.fitted)

    @property
    def draws(self) -> PooledDraws:
        return cast(PooledDraws, self.posterior)

    @lazy
    def sigma(self) -> float:
        return self.fitter.scales.sigma

    @lazy
    def level_scales(self) -> Array:
        """The estimate's τ_f."""
        return self.sigma * np.sqrt(self.fitter.scales.ratios)

    def _sample(self, settings: ChainSettings) -> Sampled:
        data, request, likelihood = self.data, self.request, self.likelihood
        tau, rows, factors = (
            None if self.learns_tau else self.tau,
            self.fitter.rows,
            self.pooling.factors,
        )
        # A second chain detects two modes of σ, as it does without pooled factors.
        run = replace(settings, chains=max(settings.chains, 1 if request.sigma else 2))
        if request.sampler == "nuts":
            from bayesridge.bayesian.samplers import nuts

            run.require_memory(len(data.design.sd) + 2 * factors.count)
            starts = [self._start(tau, number) for number in range(run.chains)]
            draws = nuts.sample(
                self.model(),
                self.prior,
                data.problem,
                tau,
                request.sigma,
                run,
                self.progressbar,
                starts,
            )
        elif isinstance(likelihood, Linked):
            from bayesridge.bayesian.pooling import linked

            draws = linked.sample(likelihood, self.prior, data.design, rows, factors, tau, run)
        else:
            from bayesridge.bayesian.pooling import gaussian

            draws = gaussian.sample(
                self.prior, data.problem, rows, factors, tau, request.sigma, run
            )
        return Sampled(draws.first_chains(settings.chains), draws)

    def _start(self, tau: float | None, number: int) -> Start:
        """A ridge fit, with the scales apart from chain to chain."""
        apart = (0.5, 2.0)[number % 2]
        tau = tau or apart * self.likelihood.tau_scale(self.data.problem) / 2
        solution = self.fitter.fit(Ridge(), (self.sigma / tau) ** 2).solution
        return Start(solution.theta, solution.phi, apart * self.sigma, tau, apart)

    def _diagnose(self, sampled: Sampled) -> Diagnostics:
        """Over the factors' scales and some of their levels too."""
        data, draws, pooling = self.data, cast(PooledDraws, sampled.posterior), self.pooling
        which = np.r_[np.zeros(int(data.terms.fit_intercept), int), 1 + data.design.fitted]
        some = np.unique(np.linspace(0, pooling.factors.count - 1, _DIAGNOSED).astype(int))
        names = np.array(["intercept", *data.terms.names], object)[which].tolist()
        names += [
            *(f"the sd of {name}" for name in pooling.names),
            *np.take(pooling.labels, some).tolist(),
        ]
        values = np.vstack(
            [draws.of(data.coefficients[which]), draws.level_scales, draws.effects[some]]
        )
        zeros = np.zeros(len(values))
        each = Targets(
            zeros,
            zeros,
            sparse.csr_array(np.eye(len(values))),
            np.zeros((len(values), len(draws.noise))),
        )
        assert sampled.every_chain is not None
        return diagnose(replace(draws, theta=values), sampled.every_chain, each, names)

    def model(self, shortened: bool = False, settable: bool = False) -> Any:
        """If ``shortened``, another family's likelihood is its quadratic at the estimate."""
        from bayesridge.bayesian import models
        from bayesridge.bayesian.compat import interpreted
        from bayesridge.bayesian.pooling import model

        tau, sigma = None if self.learns_tau else self.tau, self.request.sigma
        problem, rows = self.data.problem, self.fitter.rows
        with interpreted():
            if shortened:
                mixed = self.fitter.mixed
                cells = mixed.problem.cells(mixed.columns(rows.X), self._joint_fit.joint.eta)
                return model.cell_model(
                    self.prior, problem, self.pooling, cells, tau, sigma, self.likelihood
                )
            return models.row_model(
                self.prior, problem, rows, tau, sigma, self.likelihood, settable, self.pooling
            )

    @property
    def is_marginal(self) -> bool:
        """Whether the estimate is a family's, from the marginal likelihood, and no joint mode."""
        return bool(self.fitter.mixed.problem.nodes)

    @lazy
    def _joint_fit(self) -> PooledFitted:
        return self.fitter.joint_fit(self.penalty, self.pooled_fit)

    @lazy
    def pooled_mode(self) -> PooledMode:
        """A family's joint mode is biased toward 0, so it serves the check and is withheld."""
        withheld = PooledMode(self.estimate * np.nan, self.pooled_fit.joint.effects * np.nan, None)
        if not self.request.pair.is_tied:
            return withheld
        data, joint = self.data, self._joint_fit
        estimate = self.estimate
        if self.is_marginal:
            estimate = data.coefficients.at(data.problem, joint.solution.theta, joint.solution.phi)
        matched = MatchedFit(self.request.pair, joint, estimate, self.tau, self.sigma)
        size = self.pooling.factors.count + len(self.estimate)
        cost = 4 * joint.mixed.problem.pass_cost + 10 * factoring(size, size)
        find = partial(pooled_mode, data, matched, self.level_scales, self.model)
        found = phase("Checking the mode", find, cost)
        if not self.is_marginal:
            return found
        assert found.check is not None
        reported = replace(matched, fitted=self.fitted, estimate=self.estimate)
        return withheld._replace(check=with_marginal(found.check, reported))

    @lazy
    def checked(self) -> tuple[Array, Check | None]:
        return self.pooled_mode.coefficients, self.pooled_mode.check
