"""Least squares, and its exact confidence intervals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.intervals import joint
from bayesridge.frequentist.intervals.base import confidence_columns
from bayesridge.ground.arrays import Array, Columns, row_squares
from bayesridge.ground.lazy import lazy
from bayesridge.linear.targets import Targets, coefficients
from bayesridge.linear.working import WorkingDesign, WorkingProblem


class LeastSquaresFit(NamedTuple):
    theta: Array
    rss: float


def least_squares(problem: WorkingProblem) -> LeastSquaresFit:
    """One solution, to the same accuracy in any units."""
    design = problem.design
    inside, rss = design.balanced.split(problem.y)
    return LeastSquaresFit(design.balanced.expand(inside / design.balanced.s) / design.lengths, rss)


def ols_exists(design: WorkingDesign) -> bool:
    """Whether n exceeds the rank of [1, X]."""
    return design.dof > design.rank


def ols_serves(design: WorkingDesign) -> bool:
    """Repeated rows can leave wide data a residual, but still few slopes that they identify."""
    design = design.unstacked
    if not (ols_exists(design) and design.is_wide):
        return ols_exists(design)
    slopes = coefficients(design)[1 + design.penalized]
    return bool(np.isnan(ols_variance(design, slopes)).mean() <= 0.5)


def ols_variance(design: WorkingDesign, targets: Targets) -> Array:
    """Per unit of σ²; NaN for a target that the data do not identify."""
    spectrum = design.balanced
    V = spectrum.V / design.lengths[:, None]
    variance = row_squares(targets.loading @ V / spectrum.s) + targets.free_variance
    # Only columns that take part in a dependency matter, so a huge loading elsewhere hides nothing.
    tangled = row_squares(spectrum.V) < 1 - 1e-13
    if spectrum.rank < len(V):
        total = targets.loading_squares(tangled / design.lengths**2)
        seen = row_squares(targets.loading @ (V * tangled[:, None]))
        variance[total - seen > 1e-12 * total + 1e-20 * variance] = np.nan
    return variance


def ols_weights(design: WorkingDesign, targets: Targets) -> Array:
    """Each target's weights in the basis of ``row_basis.py``."""
    spectrum = design.balanced
    on_y = targets.loading @ (spectrum.V / design.lengths[:, None]) / spectrum.s
    return np.hstack([targets.free, on_y])


@dataclass(frozen=True)
class LeastSquares:
    """OLS with its own residual sd and t, or with a known σ and the normal."""

    problem: WorkingProblem
    known_sigma: float | None
    label = "OLS"
    approximate = False

    @lazy
    def _fit(self) -> LeastSquaresFit:
        return least_squares(self.problem)

    @property
    def theta(self) -> Array:
        return self._fit.theta

    @property
    def dof(self) -> float:
        design = self.problem.design
        return np.inf if self.known_sigma else design.dof - design.rank

    @property
    def sigma(self) -> float:
        return self.known_sigma or float(np.sqrt(self._fit.rss / self.dof))

    @property
    def is_exact_fit(self) -> bool:
        return self.problem.is_rounding(self._fit.rss)

    def variance(self, targets: Targets) -> Array:
        return ols_variance(self.problem.design, targets)

    def at(self, targets: Targets, level: float) -> Columns:
        se = self.sigma * np.sqrt(self.variance(targets))
        estimate = np.where(np.isnan(se), np.nan, targets.at(self.problem, self._fit.theta))
        return confidence_columns(estimate, se, level, self.dof)

    def test(self, columns: Array) -> joint.JointTest:
        estimate, _ = joint.beyond_others(self.problem, columns)
        return joint.wald(estimate, self.sigma**2 * np.eye(len(estimate)), self.dof)

    def promise(self, level: str) -> str:
        return (
            f"from OLS. It covers the true, fixed coefficient in {level} of samples, whatever the "
            "prior. p tests that the coefficient is 0."
        )

    @property
    def warnings(self) -> list[str]:
        if self.is_exact_fit and not self.known_sigma:
            return ["OLS fits y exactly, so its confidence intervals have no width."]
        return []
