"""Both views of one data set, and the intervals that they give for any target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bayesridge.bayesian.conflict import PriorConflict
from bayesridge.bayesian.likelihoods.base import Likelihood
from bayesridge.bayesian.priors.base import Conjugate, Prior
from bayesridge.bayesian.samplers.diagnostics import Diagnostics
from bayesridge.comparison.check import Check, Mode
from bayesridge.comparison.posterior import BayesianModel, Posterior, Sampled, lam_quantile
from bayesridge.comparison.reference import Coding, coding
from bayesridge.comparison.request import Request
from bayesridge.comparison.stretch import CurveSandwich, SandwichStretch, Stretch, stretched
from bayesridge.comparison.variance import Variance
from bayesridge.frequentist.adaptive import piloted
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.fitter import Fitter
from bayesridge.frequentist.intervals.base import ConfidenceIntervals, Intervals
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.frequentist.intervals.guarded import LEAST_EFFECTIVE_DF, Guarded
from bayesridge.frequentist.intervals.least_squares import ols_serves, ols_weights
from bayesridge.frequentist.intervals.row_sample import RowSample, sample_rows
from bayesridge.frequentist.intervals.sampling import Noise
from bayesridge.frequentist.model import Fitted
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.frequentist.pooling.basis_columns import as_columns
from bayesridge.frequentist.solution import Solution
from bayesridge.frequentist.tuning.choice import Choice
from bayesridge.frequentist.tuning.criteria import Curves
from bayesridge.ground.arrays import Array, Columns
from bayesridge.ground.lazy import lazy
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.pooling import Pooling
from bayesridge.linear.predictor import Line
from bayesridge.linear.rows import Rows, Selection
from bayesridge.linear.targets import Targets


class Analysis:
    """A ``Pipeline`` computes these attributes as they are read, and a ``Result`` holds them."""

    data: Dataset
    request: Request
    progressbar: bool
    fitter: Fitter
    prior: Prior
    likelihood: Likelihood
    is_approximate: bool  # whether the posterior rests on the likelihood's quadratic approximation
    skewed: list[str]  # the columns that separate the responses, where it does
    choice: Choice | None  # the λ that the data chose, if they were asked to
    rival: Choice | None  # what a criterion would choose, to be shown beside an inferred λ
    fitted: Fitted
    estimate: Array  # the intercept, then the slopes
    sigma: float  # the one σ at which λ and τ are tied
    tau: float
    level_scales: Array  # the estimate's sds of the random terms,
    partials: Array  # and their partial correlations
    sampled: Sampled
    conflict: PriorConflict | None
    checked: Mode
    variance: Variance
    confidence_method: str | None
    coding: Coding  # the rows of the default table

    @property
    def members(self) -> Sequence["Analysis"]:
        """The analysis of each completed table, if values were missing; or else this one."""
        return [self]

    @property
    def residual_df(self) -> float:
        """Of the unpenalized fit, where there is one. A partial likelihood has only its events."""
        design, rows = self.data.design, self.data.unstacked.observations.rows
        if not ols_serves(design):
            return np.inf
        count = self.data.unstacked.design.n
        if isinstance(rows, Rows) and rows.times is not None:
            count = int(rows.y @ rows.copies)
        return max(count - design.rank - len(design.R), 1)

    @lazy
    def penalty(self) -> Penalty:
        penalty = self.request.pair.penalty
        return piloted(penalty, self.fitter.model) if self.request.pair.plug_in else penalty

    @property
    def family(self) -> Family:
        """With the estimate's dispersion."""
        return self.fitted.family

    @property
    def pooling(self) -> Pooling | None:
        return self.data.observations.pooling

    @property
    def solution(self) -> Solution:
        return self.fitted.solution

    @property
    def line(self) -> Line:
        """The columns' part of the estimate's η."""
        line = self.fitted.line
        return line._replace(level=line.level + self.data.problem.y_shift)

    @property
    def posterior(self) -> Posterior:
        return self.sampled.posterior

    @property
    def diagnostics(self) -> Diagnostics | None:
        """None where no Markov chain was run."""
        return self.sampled.diagnostics

    @property
    def mode(self) -> Array:
        return self.checked.coefficients

    @property
    def check(self) -> Check | None:
        return self.checked.check

    @property
    def errors(self) -> Errors | None:
        """The sandwich that is in force, or None for the model's own variance."""
        return self.variance.errors

    @property
    def is_penalized(self) -> bool:
        """Every column may be free."""
        return bool(len(self.data.design.penalized))

    @property
    def is_guarded(self) -> bool:
        """A kind of sandwich that the caller named is left as its textbook defines it."""
        return self.errors is not None and self.request.errors_given != self.errors.kind

    @property
    def learns_tau(self) -> bool:
        """Whether the posterior averages over τ. If λ came first, only the mode uses the tie."""
        return self.request.learns_tau and self.is_penalized

    @property
    def unknown(self) -> tuple[str, ...]:
        """The scales that the posterior integrates over."""
        is_unknown = {
            "sigma": self.request.sigma is None,
            "tau": self.learns_tau,
            "dispersion": self.request.family.family.unknowns and not self.is_approximate,
        }
        return tuple(name for name in is_unknown if is_unknown[name])

    def require_penalized(self, what: str) -> None:
        if not self.is_penalized:
            raise ValueError(f"{what} varies the penalty, and no column has one. Penalize some.")

    def curves(self) -> Curves:
        self.require_penalized("path")
        return self.fitter.curves(self.penalty, None)

    def bayesian(self, around: Callable[[], Fitted]) -> BayesianModel:
        """``around`` gives the fit at which a likelihood is approximated, if it must be."""
        tau, local = None if self.learns_tau else self.tau, self.is_approximate and around().local
        return BayesianModel(
            self.data, self.likelihood, self.prior, tau, self.request.sigma, local or None
        )

    def model(self) -> Any:
        """The ``pm.Model``, whose rows can be set anew."""
        return self.bayesian(lambda: self.fitted).build(settable=True)

    def lam_interval(self) -> tuple[float, float]:
        """The credible interval of an inferred λ."""
        at, level = partial(lam_quantile, self.posterior, self.prior), self.request.level
        return at((1 - level) / 2), at((1 + level) / 2)

    def coding_for(self, reference: Any) -> Coding:
        return self.coding if reference is None else coding(self.data, reference)

    def withholds(self, weights: Any) -> Array:
        """Which weighted sums of the intercept and the slopes involve a skewed one."""
        return abs(weights) @ np.isin(["intercept", *self.data.terms.names], self.skewed) > 0

    def estimate_at(self, targets: Targets) -> Array:
        return targets.at(self.data.problem, self.solution.theta, self.solution.phi)

    def level_effects(self, which: Selection) -> Array | float:
        """What the random terms add to the estimate's η at these fitted rows."""
        return self.pooling.Z[which].at(self.fitted.effects) if self.pooling else 0.0

    def columns(self, targets: Targets) -> Columns:
        """The three intervals for any targets."""
        found, level = self.credible(targets), self.request.level
        found |= self.sampling.at(targets, level) | self.confidence.at(targets, level)
        if self.separates_clusters:  # nor can a stretch undo the posterior's trust in every row
            kept = np.where(self.effective_df(targets) < LEAST_EFFECTIVE_DF, 1, np.nan)
            found["credible_low"] = np.fmin(found["credible_low"], kept * found["confidence_low"])
            found["credible_high"] = np.fmax(
                found["credible_high"], kept * found["confidence_high"]
            )
            found["prob_positive"] = np.where(kept == 1, np.nan, found["prob_positive"])
        return found

    def credible(self, targets: Targets) -> Columns:
        """The posterior's summary, under the errors in force."""
        posterior, level = self.posterior, self.request.level
        if self.stretch is None:
            return posterior.at(targets, level)
        mean, sd = posterior.moments(targets)
        factors = self.stretch.factors(targets, sd, level)
        found = posterior.at(stretched(targets, mean, factors.limits), level)
        return found | {"mean": mean, "sd": sd * factors.sd}

    def stretched(self, targets: Targets) -> Targets:
        """The targets whose draws are to be shown for these."""
        if self.stretch is None:
            return targets
        mean, sd = self.posterior.moments(targets)
        factors = self.stretch.factors(targets, sd, self.request.level)
        return stretched(targets, mean, factors.limits)

    @lazy
    def stretch(self) -> Stretch | None:
        """What makes the credible intervals follow the sandwich, if one is in force."""
        if self.errors is None or not self.variance.stretches:
            return None
        local, sigma = self.fitted.linearization, self.posterior.sigma_median
        return SandwichStretch(local, self.errors, self._prior_sd, sigma)

    @lazy
    def curve_sandwich(self) -> CurveSandwich | None:
        """The same for what rests on a smooth's basis."""
        if not (self.errors and self.pooling and self.pooling.smooths):
            return None
        return CurveSandwich(as_columns(self.fitted), self.errors, self._prior_sd, self.sigma)

    @property
    def _prior_sd(self) -> Array:
        if isinstance(self.prior, Conjugate):
            return np.full(len(self.data.design.penalized), self.posterior.tau_median)
        return np.sqrt(np.mean(self.posterior.draws.theta**2, axis=1))  # large slopes shrink less

    @property
    def noise(self) -> Noise:
        request = self.request
        return Noise(self.sigma, request.sigma is not None, request.refits, request.chains.seed)

    @lazy
    def sampling(self) -> Intervals:
        return self._guarded(partial(self.fitter.sampling, self.penalty, self.fitted, self.noise))

    @lazy
    def confidence(self) -> ConfidenceIntervals:
        return self.confidence_by(self.confidence_method)

    def confidence_by(self, method: str | None, many: bool = False) -> ConfidenceIntervals:
        make = partial(self.fitter.unpenalized.confidence, method, many=many)
        floor = (lambda: self.fitter.unpenalized.by_cluster) if self.separates_clusters else None
        return self._guarded(make, floor) if method else make(None)

    @property
    def separates_clusters(self) -> bool:
        """Whether a column separates responses that come in clusters."""
        rows, has_firth = (
            self.data.observations.rows,
            self.confidence_method in ("firth", "weak_ridge"),
        )
        is_clustered = self.is_guarded and isinstance(rows, Rows) and rows.clusters is not None
        return is_clustered and has_firth and bool(self.fitter.unpenalized.maximum.separating)

    def _guarded(self, make: Callable[[Errors | None], Any], floor: Any = None) -> Any:
        """``floor`` makes the narrowest interval allowed, which is by default the model's."""
        view, floor, each = make(self.errors), floor or partial(make, None), self.data.coefficients
        if not self.is_guarded:
            return view
        return Guarded(view, floor, self.effective_df, each, self.request.errors is None)

    def effective_df(self, targets: Targets) -> Array:
        """Of each target's sandwich. A count's excess kurtosis is about 1/(its information)."""
        local, sample = self.fitted.linearization, self._row_sample
        weights = ols_weights(local.problem.design, local.rebased(targets))
        return sample.effective_df(weights, 0 if self.request.has_sigma else 1 / sample.weight)

    @lazy
    def _row_sample(self) -> RowSample:
        local = self.fitted.linearization
        rows = local.under(self.errors).rows if self.errors else local.rows
        return sample_rows(local.problem, local.reduced, rows)


@dataclass(frozen=True, eq=False, repr=False)
class Result(Analysis):
    """All that a pipeline found, as plain data. Loading a file builds one directly."""

    data: Dataset
    request: Request
    progressbar: bool
    fitter: Fitter
    prior: Prior
    likelihood: Likelihood
    is_approximate: bool
    skewed: list[str]
    confidence_method: str | None
    choice: Choice | None
    fitted: Fitted
    estimate: Array
    sigma: float
    tau: float
    level_scales: Array
    partials: Array
    checked: Mode  # before the draws, so that its memory is free again for them
    sampled: Sampled
    variance: Variance
    coding: Coding
    rival: Choice | None
    conflict: PriorConflict | None
