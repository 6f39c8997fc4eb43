"""Everything that is known of the user's data once they are read."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.inputs.observations import Observations
from bayesridge.inputs.reading import read_new
from bayesridge.linear.reduced import ReducedRows
from bayesridge.linear.targets import Targets, coefficients
from bayesridge.linear.terms import Terms
from bayesridge.linear.working import WorkingDesign, WorkingProblem


@dataclass(frozen=True)
class Dataset:
    """The observations, their reduction and its working problem, with warnings about them."""

    observations: Observations
    reduced: ReducedRows
    problem: WorkingProblem
    warnings: list[str]

    @property
    def design(self) -> WorkingDesign:
        return self.problem.design

    @property
    def terms(self) -> Terms:
        return self.design.terms

    @lazy
    def coefficients(self) -> Targets:
        """The intercept, then each column's slope."""
        return coefficients(self.design)

    def new_rows(self, X: Any) -> tuple[Array, pd.Index]:
        """New rows in the training encoding, and their index."""
        return read_new(self.observations.encoding, self.observations.named, X)
