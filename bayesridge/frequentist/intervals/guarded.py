"""A sandwich that is never narrower than the model's interval where it cannot be trusted.

A sandwich from a few events, or from a few rows, is often far too small. The model's own variance
does not have that fault.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesridge.frequentist.intervals.joint import JointTest
from bayesridge.ground.arrays import Array, Columns
from bayesridge.ground.lazy import lazy
from bayesridge.linear.targets import Targets

LEAST_EFFECTIVE_DF = 10  # with fewer, a 95% interval from the normal's quantile covers under 92%

_WIDER = {"low": np.minimum, "high": np.maximum, "se": np.maximum, "value": np.maximum}


@dataclass(frozen=True)
class Guarded:
    """Sampling or confidence intervals, whichever ``sandwich`` and ``make_model`` give."""

    sandwich: Any
    make_model: Callable[[], Any]
    effective_df: Callable[[Targets], Array]
    coefficients: Targets
    fills_gaps: bool  # whether the model's interval stands in where the sandwich has none

    @lazy
    def _model(self) -> Any:
        return self.make_model()

    def at(self, targets: Targets, level: float) -> Columns:
        found = {
            name: np.array(values) for name, values in self.sandwich.at(targets, level).items()
        }
        absent = np.isnan(found["confidence_se" if "confidence_se" in found else "sampling_se"])
        doubtful = np.where(
            absent, self.fills_gaps, self.effective_df(targets) < LEAST_EFFECTIVE_DF
        )
        if len(which := np.flatnonzero(doubtful)):
            for name, own in self._model.at(targets[which], level).items():
                if wider := _WIDER.get(name.rpartition("_")[2]):
                    theirs = found[name][which]
                    found[name][which] = np.where(np.isnan(theirs), own, wider(theirs, own))
        return found

    def test(self, columns: Array) -> JointTest:
        try:
            found = self.sandwich.test(columns)
        except ValueError:
            if not self.fills_gaps:
                raise
            return self._model.test(columns)
        if (self.effective_df(self.coefficients[1 + columns]) < LEAST_EFFECTIVE_DF).any():
            return max(found, self._model.test(columns), key=lambda test: test.p_value)
        return found

    @property
    def inner(self) -> Any:
        """The refits, for whatever reads them."""
        return getattr(self.sandwich, "inner", self.sandwich)

    @property
    def label(self) -> str:
        return self.sandwich.label

    @property
    def approximate(self) -> bool:
        return self.sandwich.approximate

    def promise(self, level: str) -> str:
        return self.sandwich.promise(level)

    @property
    def warnings(self) -> list[str]:
        """A sandwich adds only those on its gaps."""
        found = self.sandwich.warnings
        return self._model.warnings if found and self.fills_gaps else found
