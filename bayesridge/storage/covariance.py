"""The unpenalized estimate and its covariance, which give confidence intervals without the rows.

In the covariance the intercept is the linear predictor at the columns' centres, so that columns
far from 0 cost no digits.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import null_space

from bayesridge.comparison.analysis import Analysis
from bayesridge.frequentist.families.intervals import Rebased
from bayesridge.frequentist.intervals import joint
from bayesridge.frequentist.intervals.base import confidence_columns
from bayesridge.frequentist.intervals.guarded import LEAST_EFFECTIVE_DF
from bayesridge.frequentist.intervals.least_squares import (
    LeastSquares,
    ols_exists,
    ols_variance,
    ols_weights,
)
from bayesridge.frequentist.intervals.robust import RobustLeastSquares
from bayesridge.ground.arrays import DEPENDENT, Array, Columns
from bayesridge.linear.targets import Targets, combinations, to_working
from bayesridge.linear.working import WorkingDesign, WorkingProblem


@dataclass(frozen=True)
class Wald:
    """estimate ± q·se. Both arrays cover the intercept, then each column."""

    method: str
    estimate: Array
    covariance: Array
    df: float

    def at(self, problem: WorkingProblem, targets: Targets, level: float) -> Columns:
        design = problem.design
        variance = variances(design, targets, self.covariance)
        identified = ~np.isnan(ols_variance(design, targets))
        estimate = targets.at(problem, *to_working(problem, self.estimate[:, None]))[:, 0]
        se = np.sqrt(np.where(identified & (variance >= 0), variance, np.nan))
        return confidence_columns(np.where(identified, estimate, np.nan), se, level, self.df)

    def test(self, design: WorkingDesign, columns: Array) -> joint.JointTest:
        """Of the combinations of these slopes that the data identify."""
        coordinates = np.vstack(
            [np.hstack([design.R, design.C]), np.pad(design.A, ((0, 0), (len(design.R), 0)))]
        )
        X = coordinates @ _to_working(design)
        others = np.delete(X, 1 + columns, axis=1)
        others /= np.maximum(np.linalg.norm(others, axis=0), np.finfo(float).tiny)
        beyond = null_space(others.T, DEPENDENT).T @ X[:, 1 + columns]
        lengths = np.linalg.norm(X[:, 1 + columns], axis=0)
        _, sizes, directions = np.linalg.svd(beyond / lengths, full_matrices=False)
        weights = directions[sizes > DEPENDENT] * lengths
        if not len(weights):
            raise ValueError("The other columns reproduce these, so there is nothing to test.")
        covariance = weights @ self.covariance[np.ix_(1 + columns, 1 + columns)] @ weights.T
        return joint.wald(weights @ self.estimate[1 + columns], covariance, self.df)


def centred_coefficients(design: WorkingDesign) -> Targets:
    each = np.eye(len(design.sd) + 1)
    return combinations(design, each[0], each[:, 1:])


def _to_working(design: WorkingDesign) -> Any:
    """The matrix from those coefficients to the free ones and then θ."""
    free = np.r_[np.zeros(int(design.terms.fit_intercept), int), 1 + design.free]
    columns, values = np.r_[free, 1 + design.penalized], np.r_[np.ones(len(free)), 1 / design.unit]
    shape = len(columns), len(design.sd) + 1
    return sparse.csr_array((values, (np.arange(len(columns)), columns)), shape)


def variances(design: WorkingDesign, targets: Targets, covariance: Array) -> Array:
    """Of the targets, given the covariance of ``centred_coefficients``."""
    on_theta = targets.loading + targets.free @ design.C
    weights = np.hstack([targets.free @ design.R, on_theta]) @ _to_working(design)
    return np.einsum("ij,ij->i", weights @ covariance, weights)


def find_wald(analysis: Analysis) -> Wald | None:
    """None where the cross-products suffice, or where no one covariance gives the intervals.

    Firth's profile needs the rows. Wald's limits stand in for it, except under separation.
    """
    design, fitter, errors = analysis.data.design, analysis.fitter.unpenalized, analysis.errors
    method = analysis.confidence_method
    if analysis.request.is_quadratic:
        method = "ols" if method and errors and ols_exists(design) else None
    if method not in ("ols", "ml", "firth") or (errors and errors.kind == "CR2"):
        return None
    if method == "firth" and fitter.maximum.separating:
        return None
    view: Any = fitter.confidence(method, errors, many=True)
    raw, centred = analysis.data.coefficients, centred_coefficients(design)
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
    if len(meat.blind) and analysis.request.errors:
        return None
    matrix, shown = meat.matrix, analysis.coding.targets[analysis.coding.shown]
    is_doubtful = len(meat.blind) or (analysis.effective_df(shown) < LEAST_EFFECTIVE_DF).any()
    if analysis.is_guarded and is_doubtful:  # then no target's variance is below the model's
        values, vectors = np.linalg.eigh(matrix)
        matrix = vectors * np.maximum(values, plain.sigma**2) @ vectors.T
    return Wald(method, estimate, weights @ matrix @ weights.T, meat.df)


def write_wald(wald: Wald) -> dict[str, Any]:
    return {
        "estimate": ("coefficient", wald.estimate),
        "covariance": (("coefficient", "other_coefficient"), wald.covariance),
    }


def read_wald(group: Any) -> Wald:
    estimate, covariance = group["estimate"].values, group["covariance"].values
    return Wald(group.attrs["method"], estimate, covariance, float(group.attrs["df"]))
