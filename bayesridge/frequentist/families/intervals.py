"""Intervals from a linearized problem, to which all that is written for least squares applies."""

from dataclasses import dataclass, field
from typing import Any

from bayesridge.frequentist.families.linearization import Linearization
from bayesridge.frequentist.families.maximum import Maximum
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.frequentist.intervals.joint import JointTest
from bayesridge.frequentist.intervals.least_squares import LeastSquares
from bayesridge.frequentist.intervals.robust import RobustLeastSquares
from bayesridge.frequentist.solution import stalls
from bayesridge.ground.arrays import Array, Columns
from bayesridge.linear.targets import Targets


@dataclass(frozen=True)
class Rebased:
    """``inner`` was built on the linearized problem. This takes the reference's targets.

    The other fields make it ``ConfidenceIntervals``. ``wording`` has {level} for the level.
    """

    inner: Any  # ``Intervals``, or ``ConfidenceIntervals`` if it is to be tested
    local: Linearization
    label: str = ""
    wording: str = ""
    approximate: bool = False
    notes: list[str] = field(default_factory=list)

    def at(self, targets: Targets, level: float) -> Columns:
        return self.inner.at(self.local.rebased(targets), level)

    def test(self, columns: Array) -> JointTest:
        return self.inner.test(columns)

    def promise(self, level: str) -> str:
        return self.wording.replace("{level}", level)

    @property
    def warnings(self) -> list[str]:
        return [*self.inner.warnings, *self.notes]


def wald(maximum: Maximum, errors: Errors | None = None, by_pearson: bool = False) -> Rebased:
    """estimate ± z·se, from the expected information at the maximum, with any dispersion fixed.

    ``by_pearson`` takes the variance's scale from the Pearson residuals, and t for z.
    """
    notes, source = stalls(maximum.fit.converged), "maximum likelihood"
    return wald_around(maximum.linearization, errors, "ML", source, notes, by_pearson)


def wald_around(
    local: Linearization,
    errors: Errors | None,
    label: str,
    source: str,
    notes: list[str],
    by_pearson: bool = False,
) -> Rebased:
    """Around the estimate that least squares gives in ``local``, which ``source`` names."""
    wording = (
        f"from {source} (Wald){{errors}}. Given enough data it covers the true, fixed "
        "coefficient in {level} of samples, whatever the prior. p tests that the coefficient is 0."
    )
    if (rows := local.sandwich_rows(errors)) is None:
        inner = LeastSquares(local.problem, None if by_pearson else 1.0)
        return Rebased(inner, local, label, wording.replace("{errors}", ""), notes=notes)
    robust = RobustLeastSquares(rows)
    words = f" with {robust.sandwich.words}, which allow for {rows.errors.allows}"
    label = f"{label}, {rows.errors.kind}"
    return Rebased(robust, local, label, wording.replace("{errors}", words), notes=notes)
