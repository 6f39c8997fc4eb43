"""The criteria for choosing λ."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bayesridge.frequentist.intervals.least_squares import LeastSquares, ols_exists
from bayesridge.frequentist.penalties.base import Penalty, Smoother
from bayesridge.frequentist.solution import Path
from bayesridge.frequentist.tuning.crossval import Validation, cross_validate
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.inputs.folds import Fold
from bayesridge.linear.reduced import ReducedRows
from bayesridge.linear.rows import RowSource
from bayesridge.linear.working import WorkingProblem

CRITERIA = ("loo", "gcv", "cp", "aic", "bic", "log_evidence", "cv", "cv_1se")
FOLDED = ("cv", "cv_1se")
_SMOOTHERS_ONLY = ("loo", "log_evidence")


def default_criterion(penalty: Penalty, folded: bool) -> str:
    """``folded`` says whether the user asked for folds."""
    return "loo" if isinstance(penalty, Smoother) and not folded else "cv"


def unavailable(penalty: Penalty, name: str) -> str | None:
    """Why a penalty does not have a criterion, whatever the data."""
    if name in _SMOOTHERS_ONLY and not isinstance(penalty, Smoother):
        return f"{name} has a closed form only for ridge. Use 'cv' for the {penalty.name}."
    return None


@dataclass(frozen=True)
class TuningData:
    """What the criteria are computed from."""

    penalty: Penalty
    problem: WorkingProblem
    reduced: ReducedRows
    rows: RowSource
    make_folds: Callable[[], tuple[list[Fold], float]]  # and how often they test each row
    sigma: float | None

    @lazy
    def folds(self) -> tuple[list[Fold], float]:
        return self.make_folds()

    def undefined(self, name: str) -> str | None:
        """Why a criterion does not exist for these data."""
        if name not in ("cp", "aic", "bic") or self.sigma:
            return unavailable(self.penalty, name)
        if ols_exists(self.problem.design) and not LeastSquares(self.problem, None).is_exact_fit:
            return None
        why = "needs σ from OLS" if name == "cp" else "with σ profiled out falls without bound"
        return f"{name} {why}, because the columns can fit y exactly. Pass sigma, or use 'cv'."


@dataclass(frozen=True)
class Curves:
    """The criteria on one grid of λ, each computed when first asked for."""

    tuning: TuningData
    lams: Array
    _known: dict[str, Array] = field(default_factory=dict, init=False)

    @lazy
    def fits(self) -> Path:
        return self.tuning.penalty.path(self.tuning.problem, self.lams)

    @lazy
    def validation(self) -> Validation:
        tuning, (folds, passes) = self.tuning, self.tuning.folds
        weight = tuning.problem.design.weight
        return cross_validate(tuning.penalty, folds, self.lams, weight, passes)

    def __getitem__(self, name: str) -> Array:
        if name not in self._known:
            undefined = self.tuning.undefined(name)
            with np.errstate(divide="ignore", invalid="ignore"):
                values = np.full(len(self.lams), np.nan) if undefined else self._compute(name)
            self._known[name] = np.where(np.isfinite(values), values, np.nan)
        return self._known[name]

    def _compute(self, name: str) -> Array:
        tuning = self.tuning
        problem, penalty, sigma = tuning.problem, tuning.penalty, tuning.sigma
        if name in ("cv", "cv_se"):
            return self.validation.se if name == "cv_se" else self.validation.error
        if name in _SMOOTHERS_ONLY:
            assert isinstance(penalty, Smoother)
            if name == "loo":
                return penalty.leave_one_out(problem, tuning.reduced, tuning.rows, self.lams)
            return penalty.log_evidence(problem, self.lams, sigma)
        if name in ("df", "rss"):
            return self.fits.rss if name == "rss" else self.fits.df
        n, rss = problem.design.n, self.fits.rss
        k = self.fits.df + problem.design.terms.fit_intercept
        if name == "gcv":
            return n * rss / self.fits.spare**2
        if name == "cp":
            return rss / LeastSquares(problem, sigma).sigma ** 2 + 2 * k
        variance = sigma**2 if sigma else rss / n
        deviance = n * np.log(2 * np.pi * variance) + rss / variance - problem.log_weight
        return deviance + k * (2 if name == "aic" else np.log(n))
