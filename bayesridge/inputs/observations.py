"""The rows that are fitted, where they came from, and what became of the others."""

from dataclasses import dataclass, field

import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.inputs.encoding import Encoding
from bayesridge.linear.rows import Rows, RowSource


@dataclass(frozen=True)
class Observations:
    encoding: Encoding
    rows: RowSource
    named: bool  # whether the columns' names are the user's
    weighted: bool
    incomplete: int  # the number of rows left out for missing values,
    weightless: int  # and for a weight of 0
    has_intercept: bool = True  # False if a formula removes it
    gaps: dict[str, int] = field(default_factory=dict)  # each column's count of missing values
    warnings: list[str] = field(default_factory=list)

    # These exist only for rows in memory.
    index: pd.Index | None = None
    kept: Array | None = None  # which of the user's rows are fitted
    groups: Array | None = None  # codes from 0; rows with one code stay in one fold

    def in_memory(self, purpose: str) -> Rows:
        """The rows, for work that cannot do without them."""
        if not isinstance(self.rows, Rows):
            raise ValueError(
                f"{purpose} needs the rows in memory, and these stay in Dask partitions. "
                "Fit a sample of the rows that fits in memory for it."
            )
        return self.rows


def blame(gaps: dict[str, int]) -> str:
    """A sentence to append to an error, on the columns whose missing values cost the most rows."""
    if not gaps:
        return ""
    worst = sorted(gaps, key=lambda name: -gaps[name])[:5]
    counts = ", ".join(f"{name!r} ({gaps[name]:,})" for name in worst)
    return f" The most missing values are in {counts}. Fill them in, or drop such a column."
