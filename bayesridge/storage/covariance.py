"""The unpenalized estimate and its covariance, which give confidence intervals without the rows.

In the covariance the intercept is the linear predictor at the columns' centres, so that columns
far from 0 cost no digits.
"""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.family_fitter import FIRTH_PREDICTIONS, FamilyFitter
from bayesridge.frequentist.families.intervals import Rebased
from bayesridge.frequentist.intervals.base import confidence_columns
from bayesridge.frequentist.intervals.least_squares import (
    LeastSquares,
    ols_exists,
    ols_variance,
    ols_weights,
)
from bayesridge.frequentist.intervals.robust import RobustLeastSquares
from bayesridge.ground.arrays import Array, Columns
from bayesridge.linear.targets import Targets, combinations
from bayesridge.linear.working import WorkingProblem
from bayesridge.storage.coefficients import to_working


@dataclass(frozen=True)
class Wald:
    """estimate ± q·se. Both arrays cover the intercept, then each column."""

    method: str
    estimate: Array
    covariance: Array
    df: float

    def at(self, problem: WorkingProblem, targets: Targets, level: float) -> Columns:
        design = problem.design
        weights = np.zeros((len(targets), len(self.estimate)))
        free = np.r_[np.zeros(int(design.terms.fit_intercept), int), 1 + design.free]
        weights[:, free] = targets.free @ design.R
        weights[:, 1 + design.penalized] = (targets.loading + targets.free @ design.C) / design.unit
        variance = np.einsum("ij,ij->i", weights @ self.covariance, weights)
        identified = ~np.isnan(ols_variance(design, targets))
        estimate = targets.at(problem, *to_working(problem, self.estimate[:, None]))[:, 0]
        se = np.sqrt(np.where(identified & (variance >= 0), variance, np.nan))
        return confidence_columns(np.where(identified, estimate, np.nan), se, level, self.df)


def find_wald(analysis: Analysis) -> Wald | None:
    """None where the cross-products suffice, or where no one covariance gives the intervals.

    Firth's profile needs the rows. Wald's limits stand in for it, except under separation.
    """
    design, fitter, errors = analysis.data.design, analysis.fitter, analysis.errors
    method = analysis.confidence_method
    if analysis.request.is_gaussian:
        method = "ols" if method and errors and ols_exists(design) else None
    if method not in ("ols", "ml", "firth") or (errors and errors.kind == "CR2"):
        return None
    if method == "firth" and cast(FamilyFitter, fitter).maximum.separating:
        return None
    view: Any = fitter.confidence(FIRTH_PREDICTIONS if method == "firth" else method, errors)
    p, raw = len(design.sd), analysis.data.coefficients
    centred = combinations(design, np.eye(p + 1)[0], np.eye(p + 1)[:, 1:])
    if isinstance(view, Rebased):
        raw, centred, view = view.local.rebased(raw), view.local.rebased(centred), view.inner
    plain: LeastSquares = view.plain if isinstance(view, RobustLeastSquares) else view
    weights, estimate = (
        ols_weights(plain.problem.design, centred),
        raw.at(plain.problem, plain.theta),
    )
    if plain is view:
        return Wald(method, estimate, plain.sigma**2 * weights @ weights.T, plain.dof)
    meat = view.sandwich.meat
    if len(meat.blind):
        return None
    return Wald(method, estimate, weights @ meat.matrix @ weights.T, meat.df)


def write_wald(wald: Wald) -> dict[str, Any]:
    return {
        "estimate": ("coefficient", wald.estimate),
        "covariance": (("coefficient", "other_coefficient"), wald.covariance),
    }


def read_wald(group: Any) -> Wald:
    estimate, covariance = group["estimate"].values, group["covariance"].values
    return Wald(group.attrs["method"], estimate, covariance, float(group.attrs["df"]))
