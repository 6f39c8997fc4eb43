"""The criteria for choosing λ."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from bayesridge.frequentist.intervals.least_squares import LeastSquares, ols_exists
from bayesridge.frequentist.penalties.base import Penalty, Smoother
from bayesridge.frequentist.solution import Path
from bayesridge.frequentist.tuning.crossval import Validation, cross_validate
from bayesridge.ground.arrays import Array, factoring
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import phase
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


class Tuning(Protocol):
    """What the criteria are computed from, for any response."""

    @property
    def penalty(self) -> Penalty: ...

    @property
    def problem(self) -> WorkingProblem:
        """A least-squares problem with the pulls of the fit in which θ is 0."""

    @property
    def sigma(self) -> float | None: ...

    @property
    def cost(self) -> float:
        """Of a path, in the operations of ``phase``."""

    def undefined(self, name: str) -> str | None:
        """Why a criterion does not exist for these data."""

    def path(self, lams: Array) -> Path: ...

    def validate(self, lams: Array) -> Validation: ...

    def criterion(self, name: str, curves: "Curves") -> Array:
        """One that needs no folds, along the curves' λs."""


@dataclass(frozen=True)
class TuningData:
    """The ``Tuning`` of a Gaussian response."""

    penalty: Penalty
    problem: WorkingProblem
    reduced: ReducedRows
    rows: RowSource
    make_folds: Callable[[], tuple[list[Fold], float]]  # and how often they test each row
    sigma: float | None

    @lazy
    def folds(self) -> tuple[list[Fold], float]:
        return self.make_folds()

    @property
    def cost(self) -> float:
        return 70 * factoring(*self.problem.design.A.shape)

    def undefined(self, name: str) -> str | None:
        """Why a criterion does not exist for these data."""
        if name not in ("cp", "aic", "bic") or self.sigma:
            return unavailable(self.penalty, name)
        if ols_exists(self.problem.design) and not LeastSquares(self.problem, None).is_exact_fit:
            return None
        why = "needs σ from OLS" if name == "cp" else "with σ profiled out falls without bound"
        return f"{name} {why}, because the columns can fit y exactly. Pass sigma, or use 'cv'."

    def path(self, lams: Array) -> Path:
        return self.penalty.path(self.problem, lams)

    def validate(self, lams: Array) -> Validation:
        folds, passes = self.folds
        return cross_validate(self.penalty, folds, lams, self.problem.design.weight, passes)

    def criterion(self, name: str, curves: "Curves") -> Array:
        problem, penalty, sigma = self.problem, self.penalty, self.sigma
        if name in _SMOOTHERS_ONLY:
            assert isinstance(penalty, Smoother)
            if name == "loo":
                return penalty.leave_one_out(problem, self.reduced, self.rows, curves.lams)
            return penalty.log_evidence(problem, curves.lams, sigma)
        n, rss = problem.design.n, curves.fits.rss
        k = curves.fits.df + problem.design.terms.fit_intercept
        if name == "gcv":
            return n * rss / curves.fits.spare**2
        if name == "cp":
            return rss / LeastSquares(problem, sigma).sigma ** 2 + 2 * k
        variance = sigma**2 if sigma else rss / n
        deviance = n * np.log(2 * np.pi * variance) + rss / variance - problem.log_weight
        return deviance + k * (2 if name == "aic" else np.log(n))


@dataclass(frozen=True)
class Curves:
    """The criteria on one grid of λ, each computed when first asked for."""

    tuning: Tuning
    lams: Array
    _known: dict[str, Array] = field(default_factory=dict, init=False)

    @lazy
    def fits(self) -> Path:
        return phase("Following the path", lambda: self.tuning.path(self.lams), self.tuning.cost)

    @lazy
    def validation(self) -> Validation:
        return self.tuning.validate(self.lams)

    def __getitem__(self, name: str) -> Array:
        if name not in self._known:
            undefined = self.tuning.undefined(name)
            with np.errstate(divide="ignore", invalid="ignore"):
                values = np.full(len(self.lams), np.nan) if undefined else self._compute(name)
            self._known[name] = np.where(np.isfinite(values), values, np.nan)
        return self._known[name]

    def _compute(self, name: str) -> Array:
        if name in ("cv", "cv_se"):
            return self.validation.se if name == "cv_se" else self.validation.error
        if name in ("df", "rss"):
            return self.fits.rss if name == "rss" else self.fits.df
        return self.tuning.criterion(name, self)
