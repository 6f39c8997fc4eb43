"""Everything that is known of the user's data once they are read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.inputs.by_column import keys, select
from bayesridge.inputs.new_rows import NewRowReader
from bayesridge.inputs.observations import Observations
from bayesridge.linear.reduced import ReducedRows
from bayesridge.linear.stacking import StackedDesign, Stacking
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
    plain: "Dataset | None" = None  # that of the user's rows, if this is of stacked ones

    @property
    def unstacked(self) -> "Dataset":
        return self.plain or self

    @property
    def stacking(self) -> Stacking | None:
        return self.design.stacking if isinstance(self.design, StackedDesign) else None

    def stacked_columns(self, plain: Any) -> Array:
        """The positions of the coefficients that belong to these columns of the user's."""
        return np.array(self.stacking.columns(plain) if self.stacking else plain, int)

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

    def columns_of(self, terms: Any, argument: str) -> list[int]:
        """The positions that a name, or a list of them, stands for. Errors cite ``argument``."""
        layout = self.terms.layout
        return list(dict.fromkeys(j for key in keys(terms) for j in select(layout, key, argument)))

    @lazy
    def reader(self) -> NewRowReader:
        """What encodes new rows, for a result that does not keep the data."""
        if self.plain:
            return self.plain.reader
        observations, sd = self.observations, self.design.sd.copy()
        sd[self.design.constant] = 0
        return NewRowReader(
            observations.encoding,
            observations.named,
            self.terms,
            sd,
            observations.offset_arguments,
            observations.pooling,
        )
