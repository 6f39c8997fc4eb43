"""What varies from level to level of a pooled factor: an intercept, slopes, or both."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed
from bayesridge.inputs.levels import Coded
from bayesridge.inputs.notation import Product
from bayesridge.inputs.products import Term, Values
from bayesridge.linear.random_terms import RandomTerm

INTERCEPT = "intercept"


class Bracket(NamedTuple):
    """One such as ``(1 + x | g)``, left of its bar. The intercept is the empty product."""

    products: list[Product]
    is_correlated: bool = True


@dataclass(frozen=True)
class Slopes:
    """A column that is correlated with the intercept is centred, so that its origin cannot matter.

    The intercept is then each level's effect at the columns' means.
    """

    terms: list[Term]  # one with no parts is the intercept
    kept: list[int]  # of their columns, which leaves out the levels that are references
    groups: tuple[int, ...]  # as in ``RandomTerm``
    centres: Array

    @property
    def names(self) -> list[str]:
        names = [name or INTERCEPT for term in self.terms for name in term.names]
        return [names[j] for j in self.kept]

    def columns(self, values: Values, rows: int) -> Array:
        for part in (part for term in self.terms for part in term.parts):
            if isinstance(coded := values[part.name], Coded) and coded.others:
                raise ValueError(
                    f"{part.name!r} has the level {listed(coded.others)}, which no fitted row has, "
                    "so no pooled level has a slope for it. Recode or remove those rows."
                )
        columns = [
            term.columns(values) if term.parts else np.ones((rows, 1)) for term in self.terms
        ]
        return np.hstack(columns, dtype=float)[:, self.kept] - self.centres

    def uncentring(self) -> Array:
        """From a level's effects to those with the intercept at 0."""
        return np.eye(len(self.kept)) - np.outer(np.array(self.names) == INTERCEPT, self.centres)


INTERCEPT_ONLY = Slopes([Term("1", [], 0)], [0], (1,), np.zeros(1))


def learn_slopes(
    factor: str,
    brackets: list[tuple[list[Term], bool]],
    values: Values,
    codes: Array,
    weights: Array,
) -> Slopes:
    """``brackets`` holds each one's terms, and whether their effects are correlated."""
    terms: list[Term] = []
    kept: list[int] = []
    groups: list[int] = []
    centred, width = [], 0
    for members, is_correlated in brackets:
        own, present = [], {frozenset(p.name for p in term.parts) for term in terms + members}
        for term in members:
            own += [width + j for j in _without_references(term, present)]
            width += len(term.positions)
        is_centred = is_correlated and not members[0].parts
        centred += [is_centred and j != own[0] for j in own]
        terms, kept = terms + members, kept + own
        groups += [len(own)] if is_correlated else [1] * len(own)
    plain = Slopes(terms, kept, tuple(groups), np.zeros(len(kept)))
    columns = plain.columns(values, len(codes))
    found = Slopes(terms, kept, plain.groups, np.average(columns, 0, weights) * centred)
    _require_identified(factor, found, columns, codes)
    return found


def _without_references(term: Term, present: set[frozenset[str]]) -> list[int]:
    """A factor's first level has no column if the term without that factor is there."""
    names = frozenset(part.name for part in term.parts)
    shape = [len(part.labels) for part in term.parts]
    is_kept = np.ones(shape, dtype=bool)
    for axis, part in enumerate(term.parts):
        if part.has_indicators and names - {part.name} in present:
            np.moveaxis(is_kept, axis, 0)[0] = False
    return np.flatnonzero(is_kept.ravel(order="F")).tolist()


def _require_identified(factor: str, slopes: Slopes, columns: Array, codes: Array) -> None:
    example = np.empty(codes.max() + 1, dtype=np.int64)
    example[codes] = np.arange(len(codes))
    is_constant = (columns == columns[example[codes]]).all(axis=0)
    whole = RandomTerm(np.zeros_like(codes), 1, columns - slopes.centres)
    is_repeated = np.diag(whole.orthonormal(np.ones(len(codes)))[1][:, :, 0]) == 0
    for name, constant, repeated in zip(slopes.names, is_constant, is_repeated, strict=True):
        if constant and name != INTERCEPT:
            raise ValueError(
                f"{name!r} is constant within every level of {factor!r}, so no level has a slope "
                f"on it. Keep it among the other terms, and take it out of (... | {factor})."
            )
        if repeated:
            raise ValueError(
                f"The terms that vary by {factor!r} hold {name!r} twice, or as a combination of "
                f"the others. Each bracket has an intercept unless it says 0, as in "
                f"(0 + x | {factor})."
            )
