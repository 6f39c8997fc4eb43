"""The rows that are fitted, where they came from, and what became of the others."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.inputs.encoding import Encoding
from bayesridge.inputs.levels import Levels
from bayesridge.inputs.pooling import Pooling
from bayesridge.linear.rows import Rows, RowSource

FEW = 5  # distinct values


@dataclass(frozen=True)
class Tally:
    """What became of the user's rows, or of one partition's."""

    fitted: int
    incomplete: int  # the number of rows left out for missing values,
    weightless: int  # and for a weight of 0 or no trials
    gaps: dict[str, int]  # each column's count of missing values
    distinct: dict[str, set[Any]]  # the few_values of y and of each column of clusters
    copies: set[int]  # the design's columns that equal y as it was given
    empty: int = 0  # the number of rows left out because they hold nothing at all


@dataclass(frozen=True)
class Observations:
    encoding: Encoding
    rows: RowSource
    named: bool  # whether the columns' names are the user's
    tally: Tally
    response: str = "numbers"  # or another kind of ``responses.py``
    response_name: str = "y"
    classes: list[Any] = field(default_factory=list)  # those that y numbers from 0
    labels: tuple[Any, Any] | None = None  # the non-event and the event
    is_logged: bool = False  # whether a formula's response is a natural logarithm
    has_intercept: bool = True  # False if a formula removes it
    warnings: list[str] = field(default_factory=list)
    weight_kind: str | None = None  # "precision", "frequency" or "sampling", if there are weights
    by_trial: bool = False  # whether the rows are a small table, whose trials are the observations

    # The per-row arguments that were given, each with its column's name if it was given by name.
    # "offset" is among them whenever the rows have one, and "trials" likewise.
    extras: dict[str, str | None] = field(default_factory=dict)
    # The same for those that new rows need too: "offset" and "exposure", if they were passed.
    offset_arguments: dict[str, str | None] = field(default_factory=dict)

    # What is said of work that needs the rows in memory, if they are not.
    elsewhere: str = (
        "needs the rows in memory, and these stay in Dask partitions. Fit a sample of the rows "
        "that fits in memory for it."
    )

    # These exist only for rows in memory.
    index: pd.Index | None = None
    kept: Array | None = None  # which of the user's rows are fitted
    groups: Array | None = None  # codes from 0; rows with one code stay in one fold
    pooling: Pooling | None = None
    strata: Levels | None = None  # of a survival response
    variables: dict[str, Array] = field(default_factory=dict)  # as in ``variables.py``
    gaps: dict[str, Array] = field(default_factory=dict)  # the rows in which each was imputed

    @property
    def weighted(self) -> bool:
        """Whether the user gave weights. Trials alone do not count."""
        return "weights" in self.extras

    @property
    def clustered(self) -> int:
        """The number of columns of clusters: 0, 1 or 2."""
        return len(self.tally.distinct.keys() - {"y"})

    @property
    def distinct_values(self) -> int:
        """How many values a response has that was read as numbers; 0 if more than a few."""
        count = len(self.tally.distinct["y"])
        return count if self.response == "numbers" and count <= FEW else 0

    @property
    def incomplete(self) -> int:
        return self.tally.incomplete

    @property
    def weightless(self) -> int:
        return self.tally.weightless

    def in_memory(self, purpose: str) -> Rows:
        """The rows, for work that cannot do without them."""
        if not isinstance(self.rows, Rows):
            raise ValueError(f"{purpose} {self.elsewhere}")
        return self.rows


def few_values(values: Array) -> set[Any]:
    """The distinct values, up to one more than ``FEW``."""
    found = pd.unique(values[:100])
    return set((found if len(found) > FEW else pd.unique(values))[: FEW + 1].tolist())


def add_tallies(tallies: list[Tally]) -> Tally:
    distinct: dict[str, set[Any]] = {}
    for tally in tallies:
        for name, values in tally.distinct.items():
            distinct.setdefault(name, set()).update(values)
    copies = [tally.copies for tally in tallies if tally.fitted]
    return Tally(
        fitted=sum(tally.fitted for tally in tallies),
        incomplete=sum(tally.incomplete for tally in tallies),
        weightless=sum(tally.weightless for tally in tallies),
        gaps=sum((Counter(tally.gaps) for tally in tallies), Counter()),
        distinct=distinct,
        copies=set.intersection(*copies) if copies else set(),
        empty=sum(tally.empty for tally in tallies),
    )


def missing_summary(gaps: dict[str, int]) -> str:
    """A sentence to append to an error, on the columns whose missing values cost the most rows."""
    if not gaps:
        return ""
    worst = sorted(gaps, key=lambda name: -gaps[name])[:5]
    counts = ", ".join(f"{name!r} ({gaps[name]:,})" for name in worst)
    return f" The most missing values are in {counts}. Fill them in, or drop such a column."
