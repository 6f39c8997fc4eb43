"""The one pipeline, which ``compare``, the estimators and ``coverage`` all run.

Each stage is computed when it is first read, so a caller pays only for what it reads. Where λ
comes first, given or chosen, the order is

    choice → solution → sigma → tau → posterior

and where τ comes first, given or inferred, it is

    posterior → sigma and tau → solution.

Either way λ = σ²/c(τ) at the end. The intervals and the mode check follow from these.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bayesridge.bayesian.priors.base import Prior
from bayesridge.bayesian.samplers.diagnostics import Diagnostics, diagnose
from bayesridge.comparison.check import Check, MatchedFit, checked_mode
from bayesridge.comparison.confidence import make_confidence, method_for
from bayesridge.comparison.posterior import Posterior, Sampled, build_model, lam_quantile, sample
from bayesridge.comparison.request import Request
from bayesridge.frequentist.intervals.base import ConfidenceIntervals, Intervals
from bayesridge.frequentist.intervals.errors import require_usable
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.intervals.sampling import Noise
from bayesridge.frequentist.intervals.sandwich import SandwichRows
from bayesridge.frequentist.penalties.base import Penalty, default_lams, solve
from bayesridge.frequentist.solution import Solution
from bayesridge.frequentist.tuning.choice import Choice, UndefinedError, choose
from bayesridge.frequentist.tuning.criteria import Curves, TuningData
from bayesridge.ground.arrays import Array, Columns
from bayesridge.ground.lazy import lazy
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.folds import Fold, make_folds, passes
from bayesridge.linear.targets import Targets

MakeFolds = Callable[[], tuple[list[Fold], float]]


def curves_of(
    data: Dataset, penalty: Penalty, sigma: float | None, folds: MakeFolds, lams: Array | None
) -> Curves:
    """The criteria along ``lams``, or along the default grid."""
    tuning = TuningData(penalty, data.problem, data.reduced, data.observations.rows, folds, sigma)
    return Curves(tuning, default_lams(penalty, data.problem) if lams is None else lams)


def folds_of(data: Dataset, cv: Any, seed: int) -> tuple[list[Fold], float]:
    return make_folds(data, cv, seed), passes(data, cv, seed)


@dataclass(frozen=True)
class Analysis:
    """All that a result is made from."""

    data: Dataset
    request: Request
    progressbar: bool = False

    # A simulation passes these in, because they depend on X alone and serve every response.
    folds: MakeFolds | None = None
    nodewise: Nodewise | None = None

    def __post_init__(self) -> None:
        if self.request.errors:
            require_usable(self.request.errors, self.data.observations.rows)

    @property
    def penalty(self) -> Penalty:
        return self.request.pair.penalty

    @property
    def prior(self) -> Prior:
        return self.request.pair.prior

    def curves(self) -> Curves:
        request = self.request
        folds = self.folds or partial(folds_of, self.data, request.cv, request.chains.seed)
        return curves_of(self.data, self.penalty, request.sigma, folds, None)

    @lazy
    def choice(self) -> Choice | None:
        """The λ that the data chose, if they were asked to."""
        criterion = self.request.criterion
        return choose(self.curves(), criterion) if criterion and self.request.from_lam else None

    @lazy
    def rival(self) -> Choice | None:
        """What a criterion would choose, to be shown beside an inferred λ."""
        if not (self.request.infer and self.request.criterion):
            return None
        try:
            return choose(self.curves(), self.request.criterion)
        except UndefinedError:
            return None

    @lazy
    def solution(self) -> Solution:
        lam = self.choice.lam if self.choice else self.request.lam
        lam = self.request.pair.lam(self.tau, self.sigma) if lam is None else lam
        return solve(self.penalty, self.data.problem, lam)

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

    @lazy
    def sampled(self) -> Sampled:
        tau = None if self.request.infer else self.tau
        return sample(self.data, self.request, tau, self.progressbar)

    @property
    def posterior(self) -> Posterior:
        return self.sampled.posterior

    def lam_interval(self) -> tuple[float, float]:
        """The credible interval of an inferred λ."""
        at, level = partial(lam_quantile, self.posterior, self.prior), self.request.level
        return at((1 - level) / 2), at((1 + level) / 2)

    @lazy
    def diagnostics(self) -> Diagnostics | None:
        """None for an exact posterior."""
        if self.sampled.every_chain is None:
            return None
        data = self.data
        which = np.r_[np.zeros(int(data.terms.fit_intercept), int), 1 + data.design.fitted]
        names = np.array(["intercept", *data.terms.names], object)[which].tolist()
        draws = self.posterior.draws
        return diagnose(draws, self.sampled.every_chain, data.coefficients[which], names)

    def estimate_at(self, targets: Targets) -> Array:
        return targets.at(self.data.problem, self.solution.theta)

    @lazy
    def estimate(self) -> Array:
        """The intercept, then the slopes."""
        return self.estimate_at(self.data.coefficients)

    @lazy
    def sandwich_rows(self) -> SandwichRows | None:
        """None under the model's own errors."""
        data, errors = self.data, self.request.errors
        return SandwichRows(data.problem, data.observations.rows, errors) if errors else None

    @lazy
    def scores(self) -> Nodewise:
        """For debiasing."""
        return self.nodewise or Nodewise(self.data.design)

    @lazy
    def sampling(self) -> Intervals:
        request = self.request
        known, seed = request.sigma is not None, request.chains.seed
        noise = Noise(self.sigma, known, request.refits, seed, self.sandwich_rows)
        return self.penalty.sampling(self.data.problem, self.solution, noise)

    @lazy
    def confidence_method(self) -> str | None:
        return method_for(self.data.design, self.request.confidence)

    @lazy
    def confidence(self) -> ConfidenceIntervals:
        problem, method, sigma = self.data.problem, self.confidence_method, self.request.sigma
        return make_confidence(problem, method, sigma, self.scores, self.sandwich_rows)

    def columns(self, targets: Targets) -> Columns:
        """The three intervals for any targets."""
        views = self.posterior, self.sampling, self.confidence
        return {k: v for view in views for k, v in view.at(targets, self.request.level).items()}

    def model(self, shortened: bool = False) -> Any:
        tau = None if self.request.infer else self.tau
        return build_model(self.data, self.prior, tau, self.request.sigma, shortened)

    @lazy
    def _checked(self) -> tuple[Array, Check]:
        matched = MatchedFit(self.request.pair, self.solution, self.estimate, self.tau, self.sigma)
        return checked_mode(self.data, matched, self.model, self.request.unknown)

    @property
    def mode(self) -> Array:
        """The PyMC model's: the intercept, then the slopes."""
        return self._checked[0]

    @property
    def check(self) -> Check:
        return self._checked[1]


def residual_sd(solution: Solution) -> float:
    """√(RSS/(n − k))."""
    if solution.spare < 1 or not solution.rss:
        raise ValueError(
            f"At lam={solution.lam:.4g} the fit leaves {solution.spare:.2g} residual degrees of "
            f"freedom and an RSS of {solution.rss:.2g}, too little to estimate σ. Pass sigma, or "
            "a larger lam."
        )
    return float(np.sqrt(solution.rss / solution.spare))
