"""The pipeline of a result whose file has no rows. It gives what the file allows, and no more."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn, cast

import numpy as np

from bayesridge.bayesian.likelihoods.base import Likelihood
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.confidence import NoConfidence
from bayesridge.comparison.family_fitter import FIRTH_PREDICTIONS
from bayesridge.comparison.fitting import Fitted, Fitter
from bayesridge.comparison.stretch import Stretch
from bayesridge.frequentist.intervals.base import confidence_columns
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.frequentist.intervals.joint import JointTest
from bayesridge.frequentist.intervals.sampling import COLUMNS, Noise
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.frequentist.tuning.criteria import Curves
from bayesridge.ground.arrays import Array, Columns
from bayesridge.ground.messages import warn
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import WorkingProblem
from bayesridge.storage.absent import Absent
from bayesridge.storage.covariance import Wald
from bayesridge.storage.stretch import LargestStretch, StoredStretch


@dataclass(frozen=True)
class Rowless(Analysis):
    approximate: bool = False
    held: float | None = None  # the dispersion of an approximate posterior
    stored_stretch: StoredStretch | LargestStretch | None = None

    def __post_init__(self) -> None:
        """The errors were checked against the rows in the fit."""

    @property
    def is_approximate(self) -> bool:
        return self.approximate

    @property
    def likelihood(self) -> Likelihood:
        if not self.approximate:
            return super().likelihood
        likelihood = self.request.family.likelihood
        return replace(cast(Any, likelihood), dispersion=self.held) if self.held else likelihood

    @property
    def stretch(self) -> Stretch | None:  # type: ignore[override]
        return self.stored_stretch

    def _under_errors(self, make: Callable[[Errors | None], Any]) -> Any:
        """The stored covariance was guarded when it was saved."""
        return make(self.errors)

    @property
    def sampling(self) -> Any:  # type: ignore[override]
        """A sandwich that the caller did not ask for must not cost them this interval."""
        stretch, request = self.stored_stretch, self.request
        if request.errors or not (request.is_gaussian and isinstance(stretch, StoredStretch)):
            return super().sampling
        noise = Noise(self.sigma, request.sigma is not None, request.refits, request.chains.seed)
        return _Widened(self.fitter.sampling(self.penalty, self.fitted, noise, None), stretch, self)

    def at_tau(self, tau: float) -> NoReturn:
        raise ValueError(cast(Absent, self.data.observations.rows).message("A fit at another τ"))


@dataclass(frozen=True)
class _Widened:
    """The model's sampling interval, widened as the sandwich widens the posterior mean's."""

    inner: Any
    stretch: StoredStretch
    analysis: Analysis

    def at(self, targets: Targets, level: float) -> Columns:
        se, low, high = (self.inner.at(targets, level)[name] for name in COLUMNS)
        ratio, centre = self.stretch.ratios(targets), self.analysis.estimate_at(targets)
        limits = (centre + ratio * (limit - centre) for limit in (low, high))
        return dict(zip(COLUMNS, (ratio * se, *limits), strict=True))


@dataclass(frozen=True)
class _NoSampling:
    absent: Absent

    def at(self, targets: Targets, level: float) -> Columns:
        warn(f"The sampling interval is NaN. {self.absent.message('It')}")
        return {name: np.full(len(targets), np.nan) for name in COLUMNS}

    @property
    def inner(self) -> NoReturn:
        raise ValueError(self.absent.message("Refitting"))


@dataclass(frozen=True)
class _Confidence:
    """From the stored covariance, or else NaN."""

    fitter: "RowlessFitter"
    wald: Wald | None
    label: str
    approximate: bool

    def at(self, targets: Targets, level: float) -> Columns:
        if self.wald:
            columns = self.wald.at(self.fitter.problem, targets, level)
        else:
            warn(f"The confidence interval is NaN. {self.fitter.absent.message('It')}")
            nothing = np.full(len(targets), np.nan)
            columns = confidence_columns(nothing, nothing, level, np.inf)
        df = np.where(np.isnan(columns["confidence_se"]), np.nan, self.wald.df if self.wald else 0)
        return columns | ({"confidence_df": df} if self.fitter.errors else {})

    def test(self, columns: Array) -> JointTest:
        if not self.wald:
            raise ValueError(self.fitter.absent.message("This test"))
        return self.wald.test(self.fitter.problem.design, columns)

    def promise(self, level: str) -> str:
        return self.fitter.words["promise"]


@dataclass(frozen=True)
class RowlessFitter:
    """It stands for a ``Fitter``. ``plain`` is a real one, for a Gaussian y's cross-products."""

    problem: WorkingProblem
    absent: Absent
    errors: Errors | None
    plain: Fitter | None
    wald: Wald | None
    words: dict[str, Any]  # of the confidence interval

    def _real(self) -> Fitter:
        return self.plain or self.absent.refuse()

    def curves(self, penalty: Penalty, lams: Array | None) -> Curves:
        return self._real().curves(penalty, lams)

    def fit(self, penalty: Penalty, lam: float) -> Fitted:
        return self._real().fit(penalty, lam)

    def method(self, asked: str | None) -> str | None:
        return self._real().method(asked)

    def sampling(
        self, penalty: Penalty, fitted: Fitted, noise: Noise, errors: Errors | None
    ) -> Any:
        if self.plain and not errors:
            return self.plain.sampling(penalty, fitted, noise, None)
        return _NoSampling(self.absent)

    def confidence(self, method: str | None, errors: Errors | None) -> Any:
        if method is None:
            return NoConfidence()
        if self.plain and not errors:
            return self.plain.confidence(method, None)
        method = "firth" if method == FIRTH_PREDICTIONS else method
        wald = self.wald if self.wald and self.wald.method == method else None
        return _Confidence(self, wald, self.words["label"], self.words["approximate"])
