"""The pooled factors and the smooths: their names, their levels, and their columns at new rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from operator import lt
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import hint, listed
from bayesridge.inputs.frames import Table
from bayesridge.inputs.levels import Levels, column_levels, require_consistent_labels, tidy_labels
from bayesridge.inputs.notation import tokenize
from bayesridge.inputs.products import Term, Values
from bayesridge.inputs.slopes import INTERCEPT, INTERCEPT_ONLY, Slopes, learn_slopes
from bayesridge.inputs.smooths import Smooth
from bayesridge.linear.random_terms import RandomDesign, RandomTerm, Root, cell_codes
from bayesridge.linear.rows import Selection


def read_pooled(X: Any, pooled: Any) -> list[str]:
    """The names of all that is pooled, with a formula's terms such as ``(1 | firm)``."""
    names = [] if pooled is None else [pooled] if isinstance(pooled, str) else pooled
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise TypeError(
            "pooled takes a column's name, or a list of them, such as pooled=['firm']. Put the "
            "labels in the table as a column."
        )
    tokens = tokenize(X) if isinstance(X, str) else []
    return [*names, *(token.value for token in tokens if token.kind == "random")]


def pooled_columns(names: Sequence[str], table: Table) -> dict[str, list[str]]:
    """Each factor's columns."""
    if names and not table.named:
        raise TypeError(
            f"pooled names {names[0]!r}, but X has no column names. Pass X as a DataFrame that "
            "holds the factor."
        )
    found = (factor_columns(name, table.frame.columns) for name in names)
    return {factor: columns for each in found for factor, columns in each.items()}


def factor_columns(name: str, known: Collection[str]) -> dict[str, list[str]]:
    """``a:b`` has a level for each pair, and ``a/b`` is a and a:b."""
    if name in known:
        return {name: [name]}
    nested = list(accumulate(part.split(":") for part in name.split("/")))
    for column in (column for column in nested[-1] if column not in known):
        raise ValueError(f"pooled names {column!r}, which is not a column. {hint(column, known)}")
    return {":".join(columns): columns for columns in nested}


class NewLevels(NamedTuple):
    """The columns of Z at new rows: for the fitted effects, and for levels that the fit lacks."""

    seen: RandomDesign
    unseen: RandomDesign


@dataclass(frozen=True)
class Factor:
    """A level is a tuple, with a position among the levels of each of the factor's columns."""

    name: str
    columns: list[str]
    known: dict[tuple[int, ...], int]  # the levels, with their numbers
    slopes: Slopes

    @property
    def sd_names(self) -> list[str]:
        return [self.name + f": {name}" * (name != INTERCEPT) for name in self.slopes.names]


@dataclass(frozen=True)
class Pooling:
    """The random terms, in the order of Z's."""

    factors: list[Factor]
    smooths: list[Smooth]
    levels: dict[str, Levels]  # of the factors' columns
    Z: RandomDesign  # of the fitted rows
    units: Array  # for each sd, the sd that a unit of it gives a typical row's η
    plain: "Pooling | None" = None  # that of the user's rows, if this is of stacked ones

    @property
    def unstacked(self) -> "Pooling":
        return self.plain or self

    @property
    def names(self) -> list[str]:
        return [factor.name for factor in self.factors]

    @property
    def has_slopes(self) -> bool:
        return any(factor.slopes.names != [INTERCEPT] for factor in self.factors)

    @property
    def sd_names(self) -> list[str]:
        """Such as ``g``, ``g: x`` and ``s(x)``."""
        names = [name for factor in self.factors for name in factor.sd_names]
        return names + [smooth.name for smooth in self.smooths]

    @property
    def pair_names(self) -> list[str]:
        """Such as ``g: intercept, x``."""
        each = [(factor.name, name) for factor in self.factors for name in factor.slopes.names]
        return [f"{each[i][0]}: {each[j][1]}, {each[i][1]}" for i, j in self.Z.pairs]

    @property
    def model_names(self) -> list[str]:
        """Of the sds as the PyMC model has them, where an intercept may be at the slopes' means."""
        names = self.sd_names
        for factor, span in zip(self.factors, self.Z.sd_spans, strict=False):
            if factor.slopes.centres.any():
                names[span.start + factor.slopes.names.index(INTERCEPT)] += " at the means"
        return names

    def owners(self, sd_names: list[str]) -> list[tuple[str, Any]]:
        """For each effect, the name of its sd, and its level's label or its number in a basis."""
        labels: list[Any] = []
        for factor in self.factors:
            values = [self.levels[column].values for column in factor.columns]
            parts = ([v[i] for v, i in zip(values, key, strict=True)] for key in factor.known)
            own = [each[0] if len(each) == 1 else ":".join(map(str, each)) for each in parts]
            labels += own * len(factor.slopes.kept)
        labels += [j for term in self.Z.terms if term.is_smooth for j in range(term.width)]
        return list(zip((sd_names[k] for k in self.Z.owner), labels, strict=True))

    @property
    def labels(self) -> list[str]:
        return [f"{name}[{level}]" for name, level in self.owners(self.model_names)]

    @property
    def coords(self) -> dict[str, list[str]]:
        """Of the PyMC model."""
        pairs = {"pair": self.pair_names} if self.Z.pairs else {}
        return {"factor": self.model_names, "level": self.labels} | pairs

    @property
    def uncentring(self) -> Root:
        """From the factors' effects to those with each intercept at 0, as tables show them."""
        return Root(tuple(each.slopes.uncentring() for each in self.factors), self.Z.factors.sizes)

    def of_rows(self, which: Selection) -> tuple["Pooling", Array]:
        """For some of the fitted rows, and the old positions of the effects that those have."""
        Z, factors, positions = self.Z[which], [], np.arange(self.Z.count)
        terms, kept = list(Z.terms), [positions[span] for span in Z.spans]
        for f, factor in enumerate(self.factors):
            used, codes = np.unique(terms[f].codes, return_inverse=True)
            keys = list(factor.known)
            factors.append(replace(factor, known={keys[old]: new for new, old in enumerate(used)}))
            kept[f] = kept[f].reshape(-1, terms[f].size)[:, used].ravel()
            terms[f] = replace(terms[f], codes=codes, size=len(used))
        return replace(self, factors=factors, Z=replace(Z, terms=tuple(terms))), np.hstack(kept)

    def read_new(
        self, table: Table, values: Values, unseen: str, typical: Collection[str]
    ) -> NewLevels:
        """A new level is an error unless ``unseen`` is ``"prior"`` or its dtype declared it.

        A factor with a column in ``typical`` adds nothing.
        """
        given, count = [name for name in self.levels if name not in typical], len(table.frame)
        if absent := [name for name in given if name not in table.frame]:
            raise ValueError(
                f"X lacks the pooled column {listed(absent)}. Add it. To predict for a level that "
                'the fit never saw, give it any new label and pass unseen="prior".'
            )
        frame, positions = tidy_labels(table.frame[given]), {}
        for name in given:
            coded, levels = self.levels[name].match(frame[name]), self.levels[name]
            positions[name] = coded.codes
            if unseen == "raise" and (new := [v for v in coded.others if v not in levels.declared]):
                raise ValueError(levels.unseen_message(new))
        seen: list[RandomTerm] = []
        strangers: list[RandomTerm] = []
        for factor in self.factors:
            size, columns = len(factor.known), factor.slopes.columns(values, count)
            if set(factor.columns) <= set(given):
                codes = self._numbers(factor, positions, unseen)
            else:
                codes, columns = np.zeros(count, dtype=np.int64), 0 * columns
            is_new, others = codes >= size, int(max(codes.max(initial=0) + 1 - size, 0))
            for found, own, first, length in (
                (seen, ~is_new, 0, size),
                (strangers, is_new, size, others),
            ):
                found.append(
                    RandomTerm(
                        own * (codes - first), length, own[:, None] * columns, factor.slopes.groups
                    )
                )
        curves = [smooth.term(values) for smooth in self.smooths]
        strangers += [replace(term, size=0, values=0 * term.values) for term in curves]
        return NewLevels(
            RandomDesign((*seen, *curves), count), RandomDesign(tuple(strangers), count)
        )

    def _numbers(self, factor: Factor, positions: dict[str, Array], unseen: str) -> Array:
        """Of new rows' levels. Those that the fit never saw are numbered after all that it did."""
        distinct, which = _distinct(positions, factor.columns)
        numbers, sizes = dict(factor.known), [len(self.levels[c].values) for c in factor.columns]
        for level in (level for level in distinct if level not in factor.known):
            if unseen == "raise" and all(map(lt, level, sizes)):
                raise ValueError(
                    f"X has a combination of {listed(factor.columns)} that the fit never saw. "
                    'Pass unseen="prior" to draw its effect from the pooled prior.'
                )
            numbers[level] = len(numbers)
        return np.array([numbers[level] for level in distinct], dtype=np.int64)[which]


def learn_pooling(
    columns: dict[str, list[str]],
    frame: pd.DataFrame,
    weights: Array,
    brackets: Mapping[str, list[tuple[list[Term], bool]]],
    smooths: list[Smooth],
    values: Values,
) -> Pooling:
    """From the fitted rows' labels. A factor without ``brackets`` has intercepts."""
    require_consistent_labels(frame)
    levels = {name: column_levels(name, frame[name]) for name in frame}
    positions = {name: each.match(frame[name]).codes for name, each in levels.items()}
    factors, terms = [], []
    for name, members in columns.items():
        distinct, codes = _distinct(positions, members)
        if len(distinct) < 2:
            raise ValueError(
                f"The pooled factor {name!r} has one level, so it has no spread to learn. Leave it "
                "out of pooled."
            )
        slopes = INTERCEPT_ONLY
        if name in brackets:
            slopes = learn_slopes(name, brackets[name], values, codes, weights)
        factors.append(Factor(name, members, {key: i for i, key in enumerate(distinct)}, slopes))
        terms.append(
            RandomTerm(codes, len(distinct), slopes.columns(values, len(codes)), slopes.groups)
        )
    Z = RandomDesign((*terms, *(smooth.term(values) for smooth in smooths)), len(weights))
    return Pooling(factors, smooths, levels, Z, np.sqrt(Z.typical_squares(weights)))


def _distinct(positions: dict[str, Array], columns: list[str]) -> tuple[list[Any], Array]:
    """The combinations that occur, in order, and which of them each row has."""
    stack = np.array([positions[name] for name in columns])
    cell = cell_codes(list(stack), stack.shape[1])
    return list(map(tuple, stack.T[np.unique(cell, return_index=True)[1]].tolist())), cell
