"""What every frequentist interval shares."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from bayesridge.frequentist.intervals.joint import JointTest
from bayesridge.ground.arrays import Array, Columns
from bayesridge.linear.targets import Targets


class Intervals(Protocol):
    """Limits, and p-values where they exist, for linear targets."""

    def at(self, targets: Targets, level: float) -> Columns: ...

    @property
    def warnings(self) -> list[str]: ...


class ConfidenceIntervals(Intervals, Protocol):
    """They give the columns of :func:`confidence_columns`, and the words that go with them."""

    @property
    def label(self) -> str:
        """For a legend, such as ``"OLS"``. Empty if there are no intervals."""

    @property
    def approximate(self) -> bool: ...

    def promise(self, level: str) -> str:
        """What the intervals promise at a level such as ``"95%"``, for the report."""

    def test(self, columns: Array) -> JointTest:
        """That the slopes of these columns of X are all 0."""


def quantile(level: float, dof: float) -> float:
    """Student's two-sided quantile; the normal's if ``dof`` is infinite."""
    tail = (1 - level) / 2
    return float(-special.ndtri(tail) if np.isinf(dof) else -special.stdtrit(dof, tail))


def quantiles(level: float, dof: Array | float) -> Array:
    """The same where each target has its own ``dof``."""
    tail = (1 - level) / 2
    return -np.where(np.isinf(dof), special.ndtri(tail), special.stdtrit(dof, tail))


def confidence_columns(estimate: Array, se: Array, level: float, dof: Array | float) -> Columns:
    """The interval estimate ± q·se, and the two-sided test of zero that goes with it."""
    half = quantiles(level, dof) * se
    with np.errstate(divide="ignore", invalid="ignore"):
        score = -np.abs(estimate / se)
    return {
        "confidence_estimate": estimate,
        "confidence_se": se,
        "confidence_low": estimate - half,
        "confidence_high": estimate + half,
        "p_value": 2 * np.where(np.isinf(dof), special.ndtr(score), special.stdtr(dof, score)),
    }


@dataclass(frozen=True)
class NoConfidence:
    """All NaN. ``obstacle`` says why, unless the caller asked for that."""

    obstacle: str | None = None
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
        why = "; see the warning" if self.obstacle else ", because confidence=None"
        return f"not computed{why}."

    @property
    def warnings(self) -> list[str]:
        if not self.obstacle:
            return []
        return [
            f"There are no confidence intervals, because {self.obstacle}. The penalized estimate "
            "and the posterior stand."
        ]
