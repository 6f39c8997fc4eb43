"""Which confidence interval the data allow, and what the user must know of it."""

from dataclasses import dataclass

import numpy as np

from bayesridge.frequentist.intervals.base import (
    Columns,
    LeastSquares,
    confidence_columns,
    ols_exists,
    ols_variance,
)
from bayesridge.frequentist.intervals.debiased import Debiased
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.linear.targets import Targets, coefficients
from bayesridge.linear.working import WorkingDesign, WorkingProblem


@dataclass(frozen=True)
class NoConfidence:
    """All NaN."""

    def at(self, targets: Targets, level: float) -> Columns:
        nothing = np.full(len(targets), np.nan)
        return confidence_columns(nothing, nothing, level, np.inf)


Confidence = LeastSquares | Debiased | NoConfidence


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
    problem: WorkingProblem, method: str | None, sigma: float | None, nodewise: Nodewise
) -> Confidence:
    if method == "debiased":
        return Debiased(problem, nodewise, sigma)
    return LeastSquares(problem, sigma) if method else NoConfidence()
