"""The one pipeline, which ``compare``, the estimators and ``coverage`` all run.

Each stage is computed when it is first read, so a caller pays only for what it reads. Where λ
comes first, given or chosen, the order is

    choice → fitted → sigma → tau → posterior (which learns its own τ if λ was chosen)

and where τ comes first, given or inferred, it is

    posterior → sigma and tau → fitted.

Either way λ = σ²/c(τ) at the end, unless no penalty matches the prior. The intervals and the mode
check follow from these. The frequentist stages go through a ``Fitter``, which knows the family.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayesridge.bayesian.conflict import PriorConflict
from bayesridge.bayesian.draws import ChainSettings
from bayesridge.bayesian.hyperpriors import link_tau_df
from bayesridge.bayesian.likelihoods.base import Likelihood
from bayesridge.bayesian.priors.base import Conjugate, Prior, fitted_to
from bayesridge.bayesian.samplers.diagnostics import Diagnostics, diagnose
from bayesridge.comparison.check import Check, MatchedFit, checked_mode
from bayesridge.comparison.families import FamilyPair
from bayesridge.comparison.family_fitter import FamilyFitter
from bayesridge.comparison.fitting import Fitted, Fitter, MakeFolds, Misfit, Setting
from bayesridge.comparison.gaussian_fitter import GaussianFitter
from bayesridge.comparison.posterior import Posterior, Sampled, build_model, lam_quantile, sample
from bayesridge.comparison.reference import Coding, coding
from bayesridge.comparison.rejection import rejection
from bayesridge.comparison.request import Request
from bayesridge.comparison.stretch import SandwichStretch, Stretch, stretched
from bayesridge.comparison.variance import Variance, require_compatible, variance_in_force
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.tuning import FamilyTuning
from bayesridge.frequentist.intervals.base import ConfidenceIntervals, Intervals
from bayesridge.frequentist.intervals.errors import Errors, require_usable
from bayesridge.frequentist.intervals.guarded import Guarded
from bayesridge.frequentist.intervals.least_squares import ols_weights
from bayesridge.frequentist.intervals.nodewise import Nodewise, debiasing_kernels
from bayesridge.frequentist.intervals.row_sample import RowSample, sample_rows
from bayesridge.frequentist.intervals.sampling import Noise
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.frequentist.solution import Solution, residual_sd
from bayesridge.frequentist.tuning.choice import Choice, UndefinedError, choose
from bayesridge.frequentist.tuning.criteria import Curves
from bayesridge.ground.arrays import Array, Columns
from bayesridge.ground.lazy import lazy
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.rows import Rows
from bayesridge.linear.targets import Targets

MOST_THINNING = 32


def make_fitter(data: Dataset, family: FamilyPair, setting: Setting) -> Fitter:
    if family.family is None:
        return GaussianFitter(data, setting)
    return FamilyFitter(data, family.family, setting)


@dataclass(frozen=True)
class Analysis:
    """All that a result is made from. ``data`` must be adapted to the request's family."""

    data: Dataset
    request: Request
    progressbar: bool = False

    # Work that is done already, for a simulation or for another τ.
    folds: MakeFolds | None = None
    nodewise: Nodewise | None = None
    shared: Fitter | None = None

    merged: Dataset | None = None  # other rows with the same likelihood, to be sampled instead
    scored: Family | None = None  # the estimate's family, where another analysis chose a λ under it
    judged: Variance | None = None  # where another analysis of these data has tested it

    def __post_init__(self) -> None:
        require_compatible(self.request, self.data.observations)
        if self.request.errors:
            require_usable(self.request.errors, self.data.observations.rows)

    @property
    def penalty(self) -> Penalty:
        return self.request.pair.penalty

    @lazy
    def prior(self) -> Prior:
        return fitted_to(self.request.pair.prior, self.data.problem, self.request.sigma)

    @lazy
    def fitter(self) -> Fitter:
        request, seed = self.request, self.request.chains.seed
        setting = Setting(request.sigma, request.cv, seed, self.folds, self.nodewise)
        return self.shared or make_fitter(self.data, request.family, setting)

    @property
    def is_approximate(self) -> bool:
        """Whether the posterior rests on the likelihood's quadratic approximation."""
        return not (self.request.is_gaussian or isinstance(self.data.observations.rows, Rows))

    @property
    def skewed(self) -> list[str]:
        """The columns that separate the responses, whose posterior no quadratic approximates."""
        fitter = self.fitter
        if not (self.is_approximate and isinstance(fitter, FamilyFitter)):
            return []
        return fitter.maximum.separating if fitter.method("auto") == "firth" else []

    def withholds(self, weights: Any) -> Array:
        """Which weighted sums of the intercept and the slopes involve a skewed one."""
        return abs(weights) @ np.isin(["intercept", *self.data.terms.names], self.skewed) > 0

    @property
    def likelihood(self) -> Likelihood:
        """The quadratic approximation holds the dispersion at the estimate's."""
        likelihood: Any = self.request.family.likelihood
        if not (self.request.is_gaussian or self.is_approximate):
            return replace(likelihood, tau_df=self.request.tau_df or link_tau_df(self.data.design))
        if getattr(likelihood, "dispersion", 1) is None:
            return replace(likelihood, dispersion=self._around.dispersion)
        return likelihood

    @property
    def is_penalized(self) -> bool:
        """Every column may be free."""
        return bool(len(self.data.design.penalized))

    def require_penalized(self, what: str) -> None:
        if not self.is_penalized:
            raise ValueError(f"{what} varies the penalty, and no column has one. Penalize some.")

    def at_tau(self, tau: float) -> "Analysis":
        """The same analysis with this τ given."""
        request = replace(
            self.request, tau=tau, infer=False, lam=None, criterion=None, learns_tau=False
        )
        if not request.pair.is_tied:
            request = replace(request, lam=self.solution.lam)
        scored = self.fitted.family if self.choice else self.scored
        return replace(
            self, request=request, shared=self.fitter, scored=scored, judged=self.variance
        )

    def curves(self) -> Curves:
        self.require_penalized("path")
        return self.fitter.curves(self.penalty, None)

    def _choose(self, curves: Curves, criterion: str) -> Choice:
        costly = self.is_approximate and self.request.by_default and criterion == "cv"
        return choose(
            curves, "aic" if costly and not self.request.errors else criterion, extends=True
        )

    @lazy
    def _tuned(self) -> tuple[Choice | None, Family | None]:
        """The choice of λ, and the family with the one dispersion that the criterion used."""
        if not (self.request.criterion and self.request.from_lam):
            return None, self.scored
        curves = self.curves()
        family = curves.tuning.settled.family if isinstance(curves.tuning, FamilyTuning) else None
        return self._choose(curves, self.request.criterion), family

    @lazy
    def choice(self) -> Choice | None:
        """The λ that the data chose, if they were asked to."""
        return self._tuned[0]

    @lazy
    def rival(self) -> Choice | None:
        """What a criterion would choose, to be shown beside an inferred λ."""
        if self.request.from_lam or self.is_approximate or not self.request.criterion:
            return None
        try:
            return self._choose(self.curves(), self.request.criterion)
        except UndefinedError:
            return None

    @lazy
    def fitted(self) -> Fitted:
        """A dispersion learned afresh at a chosen λ would give a fit that no criterion scored."""
        (choice, family), fitter = self._tuned, self.fitter
        lam = choice.lam if choice else self.request.lam
        lam = self.request.pair.lam(self.tau, self.sigma) if lam is None else lam
        if family and isinstance(fitter, FamilyFitter):
            fitter = replace(fitter, family=family)
        return fitter.fit(self.penalty, lam)

    @property
    def solution(self) -> Solution:
        return self.fitted.solution

    @lazy
    def sigma(self) -> float:
        """The one σ at which λ and τ are tied."""
        if self.request.sigma:
            return self.request.sigma
        return residual_sd(self.solution) if self.request.from_lam else self.posterior.sigma_median

    @lazy
    def tau(self) -> float:
        if self.request.infer:
            return self.posterior.tau_median
        return self.request.tau or self.request.pair.tau(self.solution.lam, self.sigma)

    @property
    def learns_tau(self) -> bool:
        """Whether the posterior averages over τ. If λ came first, only the mode uses the tie."""
        return self.request.learns_tau and self.is_penalized

    @property
    def unknown(self) -> tuple[str, ...]:
        """The scales that the posterior integrates over."""
        family = self.request.family.family
        is_unknown = {
            "sigma": self.request.sigma is None,
            "tau": self.learns_tau,
            "dispersion": bool(family and family.unknowns and not self.is_approximate),
        }
        return tuple(name for name in is_unknown if is_unknown[name])

    @lazy
    def sampled(self) -> Sampled:
        """Chains that fall short run again for longer, and keep as many draws as before."""
        self.fitter.require_maximum()
        settings = self.request.chains
        while (sampled := self._sample(settings)).every_chain is not None:
            worst = self._diagnose(sampled)
            # Longer chains would not cross between modes, nor mend a divergence.
            is_final = worst.shortfall <= 1 or worst.sigma_modes or worst.divergences
            if is_final or not self.request.until_converged or settings.thinning == MOST_THINNING:
                return replace(sampled, diagnostics=worst, thinning=settings.thinning)
            longer = settings.thinning * np.ceil(1.5 * worst.shortfall)
            settings = replace(settings, thinning=int(min(longer, MOST_THINNING)))
        return sampled

    def _sample(self, settings: ChainSettings) -> Sampled:
        pair = replace(self.request.pair, prior=self.prior)
        request = replace(self.request, pair=pair, chains=settings)
        tau, data = None if self.learns_tau else self.tau, self.merged or self.data
        local = self._around.local if self.is_approximate else None
        return sample(data, request, tau, self.progressbar, self.likelihood, local)

    @lazy
    def _around(self) -> Fitted:
        """Where the likelihood is approximated: a light ridge, if the estimate must wait for τ."""
        if self.request.from_lam or not self.request.infer:
            return self.fitted
        scale = self.request.family.likelihood.tau_scale(self.data.problem)
        return self.fitter.fit(Ridge(), scale**-2)

    @property
    def posterior(self) -> Posterior:
        return self.sampled.posterior

    def lam_interval(self) -> tuple[float, float]:
        """The credible interval of an inferred λ."""
        at, level = partial(lam_quantile, self.posterior, self.prior), self.request.level
        return at((1 - level) / 2), at((1 + level) / 2)

    @property
    def diagnostics(self) -> Diagnostics | None:
        """None where no Markov chain was run."""
        return self.sampled.diagnostics

    def _diagnose(self, sampled: Sampled) -> Diagnostics:
        data = self.data
        which = np.r_[np.zeros(int(data.terms.fit_intercept), int), 1 + data.design.fitted]
        names = np.array(["intercept", *data.terms.names], object)[which].tolist()
        assert sampled.every_chain is not None
        draws = sampled.posterior.draws
        return diagnose(draws, sampled.every_chain, data.coefficients[which], names)

    @lazy
    def conflict(self) -> PriorConflict | None:
        if self.learns_tau or not self.is_penalized:
            return None
        request = replace(self.request, errors=self.errors)
        return rejection(self.fitter, self.fitted, self.prior, self.tau, request)

    def estimate_at(self, targets: Targets) -> Array:
        return targets.at(self.data.problem, self.solution.theta, self.solution.phi)

    @lazy
    def estimate(self) -> Array:
        """The intercept, then the slopes."""
        return self.estimate_at(self.data.coefficients)

    @lazy
    def coding(self) -> Coding:
        """The rows of the default table."""
        return coding(self.data)

    def coding_for(self, reference: Any) -> Coding:
        return self.coding if reference is None else coding(self.data, reference)

    @lazy
    def misfit(self) -> Misfit:
        return self.fitter.misfit(lambda: self.fitted)

    @lazy
    def variance(self) -> Variance:
        request, observations = self.request, self.data.observations
        return self.judged or variance_in_force(request, observations, lambda: self.misfit)

    @property
    def errors(self) -> Errors | None:
        """The sandwich that is in force, or None for the model's own variance."""
        return self.variance.errors

    @lazy
    def _row_sample(self) -> RowSample:
        local = self.fitted.linearization
        return sample_rows(local.problem, local.reduced, local.rows)

    def effective_df(self, targets: Targets) -> Array:
        """Of each target's sandwich. A count's excess kurtosis is about 1/(its information)."""
        local, sample = self.fitted.linearization, self._row_sample
        weights = ols_weights(local.problem.design, local.rebased(targets))
        return sample.effective_df(weights, 0 if self.request.is_gaussian else 1 / sample.weight)

    @property
    def is_guarded(self) -> bool:
        """A kind of sandwich that the caller named is left as its textbook defines it."""
        return self.errors is not None and self.request.errors_given != self.errors.kind

    def _under_errors(self, make: Callable[[Errors | None], Any]) -> Any:
        view, plain, coefficients = make(self.errors), partial(make, None), self.data.coefficients
        if not self.is_guarded:
            return view
        return Guarded(view, plain, self.effective_df, coefficients, self.request.errors is None)

    @lazy
    def sampling(self) -> Intervals:
        request = self.request
        noise = Noise(self.sigma, request.sigma is not None, request.refits, request.chains.seed)
        return self._under_errors(partial(self.fitter.sampling, self.penalty, self.fitted, noise))

    @lazy
    def confidence_method(self) -> str | None:
        return self.fitter.method(self.request.confidence)

    @property
    def kernels(self) -> tuple[str, ...]:
        """Those that the frequentist stages will need."""
        own = self.penalty.kernels if self.is_penalized else ()
        is_debiased = self.confidence_method == "debiased"
        return own + (debiasing_kernels(self.data.design) if is_debiased else ())

    @lazy
    def confidence(self) -> ConfidenceIntervals:
        return self.confidence_by(self.confidence_method)

    def confidence_by(self, method: str | None) -> ConfidenceIntervals:
        make = partial(self.fitter.confidence, method)
        return self._under_errors(make) if method else make(None)

    @lazy
    def stretch(self) -> Stretch | None:
        """What makes the credible intervals follow the sandwich, if one is in force."""
        if self.errors is None or not self.variance.stretches:
            return None
        posterior, errors = (
            self.posterior,
            replace(self.errors, normal=not self.request.is_gaussian),
        )
        prior_sd = np.full(len(self.data.design.penalized), posterior.tau_median)
        if not isinstance(self.prior, Conjugate):  # such a prior shrinks a large slope less
            prior_sd = np.sqrt(np.mean(posterior.draws.theta**2, axis=1))
        return SandwichStretch(self.fitted.linearization, errors, prior_sd, posterior.sigma_median)

    def stretched(self, targets: Targets) -> Targets:
        """The targets whose draws are to be shown for these."""
        if self.stretch is None:
            return targets
        mean, sd = self.posterior.moments(targets)
        return stretched(
            targets, mean, self.stretch.factors(targets, sd, self.request.level).limits
        )

    def credible(self, targets: Targets) -> Columns:
        """The posterior's summary, under the errors in force."""
        posterior, level = self.posterior, self.request.level
        if self.stretch is None:
            return posterior.at(targets, level)
        mean, sd = posterior.moments(targets)
        factors = self.stretch.factors(targets, sd, level)
        found = posterior.at(stretched(targets, mean, factors.limits), level)
        return found | {"mean": mean, "sd": sd * factors.sd}

    def columns(self, targets: Targets) -> Columns:
        """The three intervals for any targets."""
        found, level = self.credible(targets), self.request.level
        return found | self.sampling.at(targets, level) | self.confidence.at(targets, level)

    def model(self, shortened: bool = False, settable: bool = False) -> Any:
        tau, request = None if self.learns_tau else self.tau, self.request
        local = self.fitted.local if self.is_approximate else None
        return build_model(
            self.data, self.prior, tau, request.sigma, shortened, self.likelihood, local, settable
        )

    @lazy
    def checked(self) -> tuple[Array, Check | None]:
        """The PyMC model's mode (the intercept, then the slopes), and the verdict on it."""
        if not self.request.pair.is_tied:
            return self.estimate * np.nan, None
        matched = MatchedFit(self.request.pair, self.fitted, self.estimate, self.tau, self.sigma)
        return checked_mode(self.data, matched, self.model)

    @property
    def mode(self) -> Array:
        return self.checked[0]

    @property
    def check(self) -> Check | None:
        return self.checked[1]
