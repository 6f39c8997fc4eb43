"""Which confidence interval the data allow."""

from dataclasses import dataclass

import numpy as np

from bayesridge.frequentist.intervals.base import ConfidenceIntervals, confidence_columns
from bayesridge.frequentist.intervals.debiased import Debiased
from bayesridge.frequentist.intervals.joint import JointTest
from bayesridge.frequentist.intervals.least_squares import LeastSquares, ols_exists, ols_variance
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.intervals.robust import RobustLeastSquares
from bayesridge.frequentist.intervals.sandwich import SandwichRows
from bayesridge.ground.arrays import Array, Columns
from bayesridge.linear.targets import Targets, coefficients
from bayesridge.linear.working import WorkingDesign, WorkingProblem


@dataclass(frozen=True)
class NoConfidence:
    """All NaN. ``obstacle`` says why, unless the caller asked for that."""

    obstacle: str | None = None
    unharmed: str = "The penalized estimate and the posterior stand."
    label = ""
    approximate = False

    def at(self, targets: Targets, level: float) -> Columns:
        nothing = np.full(len(targets), np.nan)
        return confidence_columns(nothing, nothing, level, np.inf)

    def test(self, columns: Array) -> JointTest:
        if self.obstacle:
            raise ValueError(f"There is no test, because {self.obstacle}.")
        raise ValueError("A test goes with the confidence intervals, so leave confidence=None out.")

    def promise(self, level: str) -> str:
        return (
            f"not computed{'; see the warning' if self.obstacle else ', because confidence=None'}."
        )

    @property
    def warnings(self) -> list[str]:
        if not self.obstacle:
            return []
        return [f"There are no confidence intervals, because {self.obstacle}. {self.unharmed}"]


def method_for(design: WorkingDesign, asked: str | None) -> str | None:
    """``"ols"``, ``"debiased"`` or None."""
    if asked == "ols" and not ols_exists(design):
        raise ValueError(
            f'confidence="ols" needs more rows than independent columns, but these columns fit all '
            f'{design.n:,} rows exactly. Use confidence="debiased" or None.'
        )
    if asked != "auto":
        return asked
    if not ols_exists(design):
        return "debiased"
    if design.is_wide:
        # Repeated rows leave OLS a residual, but still few slopes that it can identify.
        slopes = coefficients(design)[1 + design.penalized]
        return "debiased" if np.isnan(ols_variance(design, slopes)).mean() > 0.5 else "ols"
    return "ols"


def make_confidence(
    problem: WorkingProblem,
    method: str | None,
    sigma: float | None,
    nodewise: Nodewise,
    rows: SandwichRows | None = None,
) -> ConfidenceIntervals:
    """With ``rows``, the standard errors are the sandwich that those name."""
    if method == "debiased":
        return Debiased(problem, nodewise, sigma, rows)
    if method is None:
        return NoConfidence()
    return RobustLeastSquares(rows) if rows else LeastSquares(problem, sigma)
