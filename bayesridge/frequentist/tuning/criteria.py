"""The criteria for choosing λ."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from bayesridge.frequentist.families import curvature
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.stacked import Stacked
from bayesridge.frequentist.intervals.least_squares import LeastSquares, ols_exists
from bayesridge.frequentist.model import Model
from bayesridge.frequentist.penalties.base import Penalty, Smoother, default_lams
from bayesridge.frequentist.penalties.iterative import Iterative
from bayesridge.frequentist.solution import Path
from bayesridge.frequentist.tuning.crossval import Folds, Validation, cross_validate
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import phase, tracked
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingDesign, WorkingProblem

CRITERIA = ("loo", "gcv", "cp", "aic", "bic", "log_evidence", "cv", "cv_1se")
FOLDED = ("cv", "cv_1se")
_PILOT_STEP = 9  # grid points between the fits that compete to give the dispersion


def default_criterion(penalty: Penalty, family: Family, folded: bool) -> str:
    """``folded`` says whether the user asked for folds."""
    return "cv" if folded or unavailable(penalty, family, "loo") else "loo"


def is_tall(design: WorkingDesign) -> bool:
    """Whether rows are so many that one quadratic stands for the log-likelihood at every good λ."""
    return design.n >= max(50_000, 1000 * len(design.fitted))


def unavailable(penalty: Penalty, family: Family, name: str) -> str | None:
    """Why a penalty or a family does not have a criterion, whatever the data."""
    if name in ("cp", "gcv") and not family.has_sigma:
        return f"{name} is defined only for a Gaussian response. Use 'aic' or 'cv'."
    if name in ("loo", "log_evidence") and not isinstance(penalty, Smoother):
        ridge = (
            "ridge without bounds, on a dense design" if isinstance(penalty, Iterative) else "ridge"
        )
        return f"{name} has a closed form only for {ridge}. Use 'cv' for the {penalty.name}."
    if name in ("loo", "log_evidence") and isinstance(family, Stacked):
        return f"{name} has no closed form in the {family.words.model} model. Use 'cv' or 'aic'."
    return None


@dataclass(frozen=True)
class Tuning:
    """What the criteria are computed from. Pooled factors keep the scales that they have.

    The likelihood in AIC, BIC and the evidence is the marginal one, with any levels integrated out.
    """

    penalty: Penalty
    asked: Model
    make_folds: Callable[[], Folds]
    sigma: float | None
    unknowns: int  # how many dispersions and pooled scales are learned

    @lazy
    def model(self) -> Model:
        """Cross-validation needs one dispersion for all fits.

        It is estimated once, by maximum likelihood, at the pilot λ with the best AIC. Fits that use
        up a third of the rows would take overdispersion for signal, and do not compete.
        """
        if not self.asked.family.unknowns:
            return self.asked
        return phase("Learning the dispersion", self._best_pilot, 7 * self.asked.cost)

    def _best_pilot(self) -> Model:
        family = self.asked.family
        best, least = replace(self.asked, family=family.settled(None)), np.inf
        # A factor of the loss only renames λ. Learned within a fit, it could run to infinity.
        pilot = best if family.is_scaled else self.asked
        lams = default_lams(self.penalty, best.start(self.penalty))[::_PILOT_STEP]
        for lam in tracked(lams, rising=True):
            fit = pilot.fit(self.penalty, float(lam))
            if least < np.inf and fit.solution.df > self.asked.design.n / 3:
                break
            model, deviance = fit.model, fit.deviance
            if family.is_scaled:
                found = family.settled(partial(model.columns.total, fit.point))
                model, deviance = replace(model, family=found), deviance * found.nuisance
            aic = 2 * (fit.solution.df - float(model.columns.log_likelihood(deviance)))
            if aic < least:
                best, least = model, aic
        return best

    @lazy
    def problem(self) -> WorkingProblem:
        """The least-squares problem at θ = 0. A quadratic likelihood has it at every fit."""
        return self.model.start(self.penalty)

    @lazy
    def folds(self) -> Folds:
        return self.make_folds()

    def undefined(self, name: str) -> str | None:
        """Why a criterion does not exist for these data."""
        model, family = self.asked, self.asked.family
        if model.pooled and name == "loo":
            return f"{name} has no closed form with pooled or a smooth. Use 'cv' or 'aic'."
        in_memory = isinstance(model.rows, Rows)
        if name in (*FOLDED, "cv_se") and not (in_memory or model.is_least_squares):
            return (
                f"Cross-validating a {family.words.model} model would take thousands of passes "
                "over Dask partitions. Use 'aic' or 'bic', give lam or tau, or call .compute() on "
                "the data."
            )
        if name not in ("cp", "aic", "bic") or self.sigma:
            return unavailable(self.penalty, family, name)
        if model.design.is_sparse:
            return f"On a sparse design, {name} needs sigma. Pass it, or use 'cv'."
        if ols_exists(self.problem.design) and not LeastSquares(self.problem, None).is_exact_fit:
            return None
        why = "needs σ from OLS" if name == "cp" else "with σ profiled out falls without bound"
        return f"{name} {why}, because the columns can fit y exactly. Pass sigma, or use 'cv'."

    def criterion(self, name: str, curves: "Curves") -> Array:
        """One that needs no folds."""
        if name in ("loo", "log_evidence"):
            return self._of_smoother(name, curves)
        design, fits = self.model.design, curves.fits
        k = fits.df + design.terms.fit_intercept
        if name == "gcv":
            return design.n * fits.rss / fits.spare**2
        if name == "cp":
            return fits.rss / LeastSquares(self.problem, self.sigma).sigma ** 2 + 2 * k
        price = 2 if name == "aic" else np.log(design.n)
        return price * (k + self.unknowns) - 2 * self._log_likelihood(fits)

    def _log_likelihood(self, fits: Path) -> Any:
        if not self.model.family.has_sigma:
            return self.model.columns.log_likelihood(fits.rss + getattr(fits, "log_volume", 0))
        n, log_weight = self.model.design.n, self.problem.log_weight
        variance = self.sigma**2 if self.sigma else fits.rss / n
        return (log_weight - n * np.log(2 * np.pi * variance) - fits.rss / variance) / 2

    @lazy
    def _near_the_best(self) -> tuple[WorkingProblem, float]:
        """One quadratic for all λ, and how far the log-likelihood lies above it at that fit."""
        penalty, local = self.penalty, self.problem
        assert isinstance(penalty, Smoother)
        for _ in range(2):
            lams = default_lams(self.penalty, local)
            lam = lams[[np.nanargmax(penalty.log_evidence(local, lams, 1.0))]]
            fitted = self.model.fit(self.penalty, float(lam[0]))
            local = fitted.local
        rss = np.square(local.y - local.design.A @ fitted.solution.theta).sum()
        quadratic = (local.log_weight - local.design.n * np.log(2 * np.pi) - rss) / 2
        return local, float(self._log_likelihood(self.model.path(self.penalty, lam))[0] - quadratic)

    def _of_smoother(self, name: str, curves: "Curves") -> Array:
        """Exact for a quadratic likelihood, and otherwise from the curvature at each fit."""
        model, penalty, lams = self.model, self.penalty, curves.lams
        assert isinstance(penalty, Smoother)
        if (
            name == "log_evidence"
            and not model.family.is_quadratic
            and (model.pooled or is_tall(model.design))
        ):
            local, gap = self._near_the_best
            return penalty.log_evidence(local, lams, 1.0) + gap
        if not model.family.is_quadratic:
            approximate: Any = curvature.leave_one_out if name == "loo" else curvature.log_evidence
            return approximate(curves.fits, lams)
        if name == "loo":
            return penalty.leave_one_out(self.problem, model.reduced, model.rows, lams)
        return penalty.log_evidence(self.problem, lams, self.sigma)


@dataclass(frozen=True)
class Curves:
    """The criteria on one grid of λ, each computed when first asked for."""

    tuning: Tuning
    lams: Array
    _known: dict[str, Array] = field(default_factory=dict, init=False)

    @lazy
    def fits(self) -> Path:
        model, penalty = self.tuning.model, self.tuning.penalty
        return phase("Following the path", lambda: model.path(penalty, self.lams), 6 * model.cost)

    @lazy
    def validation(self) -> Validation:
        tuning = self.tuning
        return cross_validate(tuning.penalty, tuning.model, tuning.folds, self.lams)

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
