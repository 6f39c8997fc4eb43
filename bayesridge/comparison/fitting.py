"""The frequentist half of the pipeline, as least squares and the other families both offer it."""

from collections.abc import Callable
from dataclasses import dataclass
from math import nan
from typing import Any, NamedTuple, Protocol

from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.estimate import Estimate
from bayesridge.frequentist.families.linearization import Linearization
from bayesridge.frequentist.intervals.base import ConfidenceIntervals, Intervals
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.intervals.sampling import Noise
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.frequentist.solution import Solution
from bayesridge.frequentist.tuning.criteria import Curves
from bayesridge.ground.arrays import Array
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.folds import Fold
from bayesridge.linear.working import WorkingProblem

MakeFolds = Callable[[], tuple[list[Fold], float]]  # and how often they test each row


@dataclass(frozen=True)
class Setting:
    """All that a fitter needs to know of the call."""

    sigma: float | None = None
    cv: Any = None
    seed: int = 0

    # A simulation passes these in, because they depend on X alone and serve every response.
    folds: MakeFolds | None = None
    nodewise: Nodewise | None = None


@dataclass(frozen=True)
class Fitted:
    """A penalized estimate. ``linked`` is None for least squares."""

    data: Dataset
    solution: Solution
    warnings: list[str]
    linked: Estimate | None = None

    @property
    def local(self) -> WorkingProblem:
        """The least-squares problem that the estimate solves."""
        return self.linked.linearization.problem if self.linked else self.data.problem

    @property
    def linearization(self) -> Linearization:
        """That problem with its rows."""
        if self.linked:
            return self.linked.linearization
        data = self.data
        rows, rss = data.observations.rows, self.solution.rss
        return Linearization(data.design, data.problem, data.reduced, rows, rss)

    @property
    def family(self) -> Family | None:
        """With its dispersion learned."""
        return self.linked.family if self.linked else None

    @property
    def deviance(self) -> float:
        """For least squares, the RSS."""
        return self.solution.rss

    @property
    def dispersion(self) -> float | None:
        return getattr(self.family, "dispersion", None)


class Misfit(NamedTuple):
    """The evidence against the model's variance. A test that cannot be made is NaN."""

    p_unequal: float = nan
    p_overdispersed: float = nan
    inflation: float = nan  # the variance of counts, as a multiple of the family's


class Fitter(Protocol):
    """It keeps what does not depend on the penalty, so analyses of one data set can share it."""

    def curves(self, penalty: Penalty, lams: Array | None) -> Curves:
        """The criteria along ``lams``, or along the default grid."""

    def fit(self, penalty: Penalty, lam: float) -> Fitted: ...

    def require_maximum(self) -> None:
        """Refuse data whose unpenalized columns leave the likelihood without a maximum."""

    def zero_lam_warnings(self, penalty: Penalty, lams: Array) -> list[str]: ...

    def sampling(
        self, penalty: Penalty, fitted: Fitted, noise: Noise, errors: Errors | None
    ) -> Intervals: ...

    def method(self, asked: str | None) -> str | None:
        """The confidence interval's method, once ``"auto"`` is settled."""

    def confidence(self, method: str | None, errors: Errors | None) -> ConfidenceIntervals: ...

    def misfit(self, fit: Callable[[], Fitted]) -> Misfit: ...
