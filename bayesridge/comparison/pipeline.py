"""The one pipeline, for every likelihood and every list of terms.

Each stage is computed when it is first read, so a caller pays only for what it reads. Where λ
comes first, given or chosen, the order is

    choice → fitted → sigma → tau → posterior (which learns its own τ if λ was chosen)

and where τ comes first, given or inferred, it is

    posterior → sigma and tau → fitted.

Either way λ = σ²/c(τ) at the end, unless no penalty matches the prior. With random terms, σ and
their scales come before all else, and the posterior learns them again for itself.
"""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np

from bayesridge.bayesian.conflict import PriorConflict
from bayesridge.bayesian.hyperpriors import link_tau_df
from bayesridge.bayesian.likelihoods.base import Likelihood
from bayesridge.bayesian.priors.base import Prior, fitted_to
from bayesridge.bayesian.samplers.starts import Start
from bayesridge.comparison.analysis import Analysis, Result
from bayesridge.comparison.check import MatchedFit, Mode, checked_mode, unchecked
from bayesridge.comparison.pairs import Pair
from bayesridge.comparison.posterior import Sampled, is_exact
from bayesridge.comparison.reference import Coding, coding
from bayesridge.comparison.rejection import rejection
from bayesridge.comparison.request import Request
from bayesridge.comparison.variance import Variance, require_compatible, variance_in_force
from bayesridge.frequentist.adaptive import Adaptive
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.fitter import Fitter
from bayesridge.frequentist.model import Fitted
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.frequentist.solution import residual_sd
from bayesridge.frequentist.tuning.choice import Choice, choose
from bayesridge.frequentist.tuning.criteria import Curves
from bayesridge.frequentist.tuning.crossval import UndefinedError
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.rows import Rows


def make_fitter(data: Dataset, request: Request, **shared: Any) -> Fitter:
    family, seed = request.family.family, request.chains.seed
    return Fitter(data, family, request.sigma, request.cv, seed, **shared)


@dataclass(frozen=True, eq=False, repr=False)
class Pipeline(Analysis):
    data: Dataset
    request: Request
    progressbar: bool = False

    # Work that another analysis of these data has done already.
    shared: Fitter | None = None
    scored: Family | None = None  # the family under which it chose a λ
    judged: Variance | None = None

    merged: Dataset | None = None  # other rows with the same likelihood, to be sampled instead

    def __post_init__(self) -> None:
        require_compatible(self.request, self.data.observations)

    def result(self) -> Result:
        """Run every stage. What can be refused quickly comes first among the fields."""
        if self.needs_chains:
            self.request.chains.require_memory(len(self.data.design.sd))
        return Result(**{field.name: getattr(self, field.name) for field in fields(Result)})

    @property
    def needs_chains(self) -> bool:
        return self.request.sampler == "nuts" or not is_exact(self.data, self.request)

    @lazy
    def fitter(self) -> Fitter:
        return self.shared or make_fitter(self.data, self.request)

    @lazy
    def prior(self) -> Prior:
        return fitted_to(self.request.pair.prior, self.data.problem, self.request.sigma)

    @lazy
    def is_approximate(self) -> bool:
        return not (self.request.is_quadratic or isinstance(self.data.observations.rows, Rows))

    @lazy
    def skewed(self) -> list[str]:
        if not (self.is_approximate and self.fitter.unpenalized.method("auto") == "firth"):
            return []
        return self.fitter.unpenalized.maximum.separating

    @lazy
    def likelihood(self) -> Likelihood:
        """The quadratic approximation holds the dispersion at the estimate's."""
        likelihood: Any = self.request.family.likelihood
        if not (self.request.is_quadratic or self.is_approximate):
            return replace(likelihood, tau_df=link_tau_df(self.data.design))
        if self.request.family.family.unknowns:
            return replace(likelihood, dispersion=self._around.dispersion)
        return likelihood

    @lazy
    def confidence_method(self) -> str | None:
        return self.fitter.unpenalized.method(self.request.confidence)

    def _choose(self, curves: Curves, criterion: str) -> Choice:
        costly = self.is_approximate and self.request.by_default and criterion == "cv"
        name = "aic" if costly and not self.request.errors else criterion
        return choose(curves, name, extends=True)

    @lazy
    def _tuned(self) -> tuple[Choice | None, Family | None]:
        """The choice of λ, and the family with the one dispersion that the criterion used."""
        if not (self.request.criterion and self.request.from_lam):
            return None, self.scored
        curves = self.curves()
        return self._choose(curves, self.request.criterion), curves.tuning.model.family

    @lazy
    def choice(self) -> Choice | None:
        return self._tuned[0]

    @lazy
    def rival(self) -> Choice | None:
        if self.request.from_lam or self.is_approximate or not self.request.criterion:
            return None
        try:
            return self._choose(self.curves(), self.request.criterion)
        except UndefinedError:
            return None

    @lazy
    def fitted(self) -> Fitted:
        """A dispersion learned afresh at a chosen λ would give a fit that no criterion scored."""
        choice, family = self._tuned
        lam = choice.lam if choice else self.request.lam
        lam = self.request.pair.lam(self.tau, self.sigma) if lam is None else lam
        return self.fitter.fit(self.penalty, lam, family)

    @lazy
    def estimate(self) -> Array:
        return self.estimate_at(self.data.coefficients)

    @lazy
    def sigma(self) -> float:
        if known := self.request.sigma or (self.fitter.scales and self.fitter.scales.sigma):
            return known
        return residual_sd(self.solution) if self.request.from_lam else self.posterior.sigma_median

    @lazy
    def tau(self) -> float:
        if self.request.infer:
            return self.posterior.tau_median
        return self.request.tau or self.request.pair.tau(self.solution.lam, self.sigma)

    @lazy
    def level_scales(self) -> Array:
        pooled = self.fitter.model.pooled
        return self.sigma * pooled.Z.scales(pooled.root)[0] if pooled else np.zeros(0)

    @lazy
    def partials(self) -> Array:
        pooled = self.fitter.model.pooled
        return pooled.Z.scales(pooled.root)[1] if pooled else np.zeros(0)

    @lazy
    def sampled(self) -> Sampled:
        self.fitter.require_maximum()
        model = replace(self.bayesian(lambda: self._around), data=self.merged or self.data)
        return model.sample(self.request, self.progressbar, partial(self._start, model.tau))

    @lazy
    def _around(self) -> Fitted:
        """Where the likelihood is approximated: a light ridge, if the estimate must wait for τ."""
        if self.request.from_lam or not self.request.infer:
            return self.fitted
        scale = self.request.family.likelihood.tau_scale(self.data.problem)
        return self.fitter.fit(Ridge(), scale**-2)

    def _start(self, tau: float | None, chain: int) -> Start:
        """For NUTS with pooled factors: a ridge fit, with the scales apart from chain to chain."""
        apart = (0.5, 2.0)[chain % 2]
        tau = tau or apart * self.likelihood.tau_scale(self.data.problem) / 2
        solution = self.fitter.fit(Ridge(), (self.sigma / tau) ** 2).solution
        return Start(solution.theta, solution.phi, apart * self.sigma, tau, apart)

    @lazy
    def checked(self) -> Mode:
        pair, model, tau = self.request.pair, self.bayesian(lambda: self.fitted), self.tau
        if pair.plug_in and isinstance(penalty := self.penalty, Adaptive):
            pair = Pair(penalty, pair.plug_in)
            tau, local = (
                pair.tau(self.solution.lam, self.sigma),
                model.local and penalty.weighted(model.local),
            )
            model = replace(
                model,
                prior=pair.prior,
                tau=tau,
                local=local,
                weighted=penalty.weighted(self.data.problem),
            )
        if not pair.is_tied:
            return unchecked(self.fitted)
        scales = tau, self.sigma, self.level_scales, self.partials
        return checked_mode(model, MatchedFit(pair, self.fitted, self.estimate, *scales))

    @lazy
    def variance(self) -> Variance:
        test = partial(self.fitter.unpenalized.misfit, lambda: self.fitted)
        return self.judged or variance_in_force(self.request, self.data.observations, test)

    @lazy
    def coding(self) -> Coding:
        return coding(self.data)

    @lazy
    def conflict(self) -> PriorConflict | None:
        if self.learns_tau or not self.is_penalized or self.data.design.is_sparse:
            return None
        request = replace(self.request, errors=self.errors)
        return rejection(self.fitter, self.fitted, self.prior, self.tau, request)


def at_tau(analysis: Analysis, tau: float) -> Pipeline:
    """The same analysis with this τ given."""
    request = replace(analysis.request, tau=tau, infer=False, learns_tau=False, criterion=None)
    request = replace(request, lam=None if request.pair.is_tied else analysis.solution.lam)
    return Pipeline(
        analysis.data,
        request,
        analysis.progressbar,
        shared=analysis.fitter,
        scored=analysis.family if analysis.choice else None,
        judged=analysis.variance,
    )
