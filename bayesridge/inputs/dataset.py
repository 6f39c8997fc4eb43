"""Everything that is known of the user's data once they are read."""

from dataclasses import dataclass
from typing import Any

from bayesridge.ground.lazy import lazy
from bayesridge.inputs.by_column import keys, select
from bayesridge.inputs.new_rows import NewRowReader, NewRows
from bayesridge.inputs.observations import Observations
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

    def columns_of(self, terms: Any, argument: str) -> list[int]:
        """The positions that a name, or a list of them, stands for. Errors cite ``argument``."""
        layout = self.terms.layout
        return list(dict.fromkeys(j for key in keys(terms) for j in select(layout, key, argument)))

    @lazy
    def reader(self) -> NewRowReader:
        """What encodes new rows, for a result that does not keep the data."""
        observations, sd = self.observations, self.design.sd.copy()
        sd[self.design.constant] = 0
        return NewRowReader(
            observations.encoding, observations.named, self.terms, sd, observations.offset_arguments
        )

    def encode_new(
        self, X: Any, unseen: str = "raise", offset: Any = None, exposure: Any = None
    ) -> NewRows:
        """New rows in the training encoding, with the columns that new levels would have had.

        A level that no fitted row has gets no column in ``X``, so its effect is 0. It gets one in
        ``novel`` instead, as :class:`NewRows` describes. A level that a Categorical declared is
        always treated so. Any other is an error, unless ``unseen`` is ``"prior"``. A level whose
        term has no single prior, such as an unpenalized factor's, is always an error.

        ``exposure`` and ``offset`` are each a column, a column's name or one number. Each is
        demanded if the fit had it, unless X has the column that the fit named, and refused if not.
        """
        return self.reader.read(X, unseen, offset, exposure)
