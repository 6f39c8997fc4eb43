"""A result whose file has no rows. It gives what the file allows, and no more."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from bayesridge.comparison.analysis import Result
from bayesridge.frequentist.intervals.base import NoConfidence, confidence_columns
from bayesridge.frequentist.intervals.joint import JointTest
from bayesridge.frequentist.intervals.sampling import COLUMNS
from bayesridge.frequentist.tuning.criteria import Curves
from bayesridge.ground.arrays import Array, Columns
from bayesridge.ground.lazy import lazy
from bayesridge.ground.messages import warn
from bayesridge.linear.targets import Targets
from bayesridge.storage.absent import MissingRows, Outline
from bayesridge.storage.covariance import Wald
from bayesridge.storage.stretch import LargestStretch, StoredStretch


@dataclass(frozen=True, eq=False, repr=False)
class Rowless(Result):
    rows: MissingRows
    stored_stretch: StoredStretch | LargestStretch | None
    wald: Wald | None  # it was guarded when it was saved
    words: dict[str, Any]  # of the confidence interval

    @property
    def _can_refit(self) -> bool:
        """Least squares needs only the cross-products."""
        return self.request.is_quadratic and not isinstance(self.data.design, Outline)

    def curves(self) -> Curves:
        return super().curves() if self._can_refit else self.rows.reduce()

    def model(self) -> Any:
        return super().model() if self._can_refit else self.rows.reduce()

    @lazy
    def stretch(self) -> StoredStretch | LargestStretch | None:
        return self.stored_stretch

    @lazy
    def sampling(self) -> Any:
        """A sandwich that the caller did not ask for must not cost them this interval."""
        stretch = None if self.request.errors else self.stored_stretch
        if not self._can_refit or (self.errors and not isinstance(stretch, StoredStretch)):
            return _NoSampling(self.rows)
        plain = self.fitter.sampling(self.penalty, self.fitted, self.noise, None)
        return _Widened(plain, stretch, self) if isinstance(stretch, StoredStretch) else plain

    def confidence_by(self, method: str | None, many: bool = False) -> Any:
        if method is None:
            return NoConfidence()
        if self._can_refit and not self.errors:
            return self.fitter.unpenalized.confidence(method, None)
        wald = self.wald if self.wald and self.wald.method == method else None
        return _Confidence(self, wald, self.words["label"], self.words["approximate"])


@dataclass(frozen=True)
class _Widened:
    """The model's sampling interval, widened as the sandwich widens the posterior mean's."""

    plain: Any
    stretch: StoredStretch
    result: Rowless

    @property
    def inner(self) -> Any:
        return self.plain.inner

    def at(self, targets: Targets, level: float) -> Columns:
        se, low, high = (self.plain.at(targets, level)[name] for name in COLUMNS)
        ratio, centre = self.stretch.ratios(targets), self.result.estimate_at(targets)
        limits = (centre + ratio * (limit - centre) for limit in (low, high))
        return dict(zip(COLUMNS, (ratio * se, *limits), strict=True))


@dataclass(frozen=True)
class _NoSampling:
    rows: MissingRows

    def at(self, targets: Targets, level: float) -> Columns:
        warn(f"The sampling interval is NaN. It {self.rows.needs}")
        return {name: np.full(len(targets), np.nan) for name in COLUMNS}

    @property
    def inner(self) -> NoReturn:
        raise ValueError(f"Refitting {self.rows.needs}")


@dataclass(frozen=True)
class _Confidence:
    """From the stored covariance, or else NaN."""

    result: Rowless
    wald: Wald | None
    label: str
    approximate: bool

    def at(self, targets: Targets, level: float) -> Columns:
        if self.wald:
            columns = self.wald.at(self.result.data.problem, targets, level)
        else:
            warn(f"The confidence interval is NaN. It {self.result.rows.needs}")
            nothing = np.full(len(targets), np.nan)
            columns = confidence_columns(nothing, nothing, level, np.inf)
        df = np.where(np.isnan(columns["confidence_se"]), np.nan, self.wald.df if self.wald else 0)
        return columns | ({"confidence_df": df} if self.result.errors else {})

    def test(self, columns: Array) -> JointTest:
        if not self.wald:
            raise ValueError(f"This test {self.result.rows.needs}")
        return self.wald.test(self.result.data.design, columns)

    def promise(self, level: str) -> str:
        return self.result.words["promise"]
