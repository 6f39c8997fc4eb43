"""Least squares with sandwich standard errors."""

from dataclasses import dataclass

import numpy as np

from bayesridge.frequentist.intervals import joint
from bayesridge.frequentist.intervals.base import confidence_columns
from bayesridge.frequentist.intervals.least_squares import LeastSquares, ols_variance, ols_weights
from bayesridge.frequentist.intervals.sandwich import Sandwich, SandwichRows, Spread
from bayesridge.ground.arrays import Array, Columns
from bayesridge.ground.lazy import lazy
from bayesridge.linear.targets import Targets, coefficients


@dataclass(frozen=True)
class RobustLeastSquares:
    """The estimate is OLS's. No σ enters the intervals, known or not."""

    rows: SandwichRows
    approximate = False

    @property
    def label(self) -> str:
        return f"OLS, {self.rows.errors.kind}"

    @lazy
    def plain(self) -> LeastSquares:
        return LeastSquares(self.rows.problem, None)

    @lazy
    def sandwich(self) -> Sandwich:
        return self.rows.around(self.plain.theta, self.rows.problem.design.balanced.U)

    def _weights(self, targets: Targets) -> Array:
        """NaN for a target that the data do not identify."""
        design = self.rows.problem.design
        return ols_weights(design, targets) + 0 * ols_variance(design, targets)[:, None]

    def spread(self, targets: Targets) -> Spread:
        return self.sandwich.spread(self._weights(targets))

    def at(self, targets: Targets, level: float) -> Columns:
        estimate = self.plain.at(targets, level)["confidence_estimate"]
        se, df = self.spread(targets)
        return confidence_columns(estimate, se, level, df) | {"confidence_df": df}

    def test(self, columns: Array) -> joint.JointTest:
        return joint.sandwich_test(*joint.beyond_others(self.rows.problem, columns), self.sandwich)

    def promise(self, level: str) -> str:
        return (
            f"from OLS with {self.sandwich.words}, which allow for {self.rows.errors.allows}. It "
            f"covers the true, fixed coefficient in about {level} of samples, whatever the prior. "
            "p tests that the coefficient is 0."
        )

    @property
    def warnings(self) -> list[str]:
        design = self.rows.problem.design
        weights = np.nan_to_num(self._weights(coefficients(design)))
        return self.plain.warnings + self.sandwich.gaps(design, weights, "confidence")
