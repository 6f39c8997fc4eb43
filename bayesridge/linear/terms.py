"""The columns of the design matrix, and what the user asked for each."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from bayesridge.ground.arrays import Array


@dataclass(frozen=True)
class Layout:
    """The columns of a design matrix."""

    names: list[str]
    aliases: dict[str, list[int]]  # other names that select columns: a factor, a formula's term
    factors: list[list[int]]  # the indicator columns of each factor
    first_levels: dict[int, int] = field(default_factory=dict)  # how many a column involves
    lines: list[str] = field(default_factory=list)  # the smooths' straight parts, which come last
    leads: list[str] = field(default_factory=list)  # columns that are cutpoints or intercepts

    @property
    def plain(self) -> "Layout":
        """Without the lines among its names. They are free columns that no table shows."""
        return replace(self, names=[name for name in self.names if name not in self.lines])

    @property
    def by_term(self) -> dict[str, list[int]]:
        """Each column in exactly one term: its factor, spline or interaction, or else itself."""
        owners = list(self.names)
        for name, columns in reversed(self.aliases.items()):  # a term's own name comes first
            for j in columns:
                owners[j] = name
        terms: dict[str, list[int]] = {}
        for j, name in enumerate(owners):
            terms.setdefault(name, []).append(j)
        return terms


@dataclass(frozen=True)
class Terms:
    """Each array has one entry per column. A penalty factor of 0 means unpenalized.

    ``degree`` says how the penalty grows with a slope, 2 for a square and 1 for an absolute
    value. It decides how a penalty factor is folded into the column's unit.
    """

    layout: Layout
    degree: int
    penalty_factor: Array
    prior_mean: Array
    standardize: bool
    fit_intercept: bool
    bounds: dict[str, tuple[float, float]] = field(default_factory=dict)  # by the column's name

    @property
    def names(self) -> list[str]:
        return self.layout.names

    @property
    def indicator(self) -> Array:
        """Which columns are a factor's levels."""
        mask = np.zeros(len(self.names), dtype=bool)
        mask[[j for columns in self.layout.factors for j in columns]] = True
        return mask

    def scales(self, sd: Array) -> Array:
        """What each slope is multiplied by before it is penalized, given the columns' sds."""
        return np.where(self.indicator | (not self.standardize), 1.0, sd)

    def named(self, columns: Iterable[int]) -> list[str]:
        return [self.names[j] for j in columns]
