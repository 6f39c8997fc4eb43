"""Each level of a factor as its difference from a reference level.

The fit has a column for every level, so that no level is special. A table shows the same fitted
values in R's treatment coding. A column that the simpler ones add up to is a reference, and its
coefficient moves into theirs: g[a] = 1 − g[b] − g[c] moves into the intercept and the other levels.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import hint, listed
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.products import Part, Term
from bayesridge.linear.stacking import Stacking
from bayesridge.linear.targets import Targets

# A column as a sum of products of numeric columns and of levels that are not references.
Sum = dict[frozenset[Any], float]


@dataclass(frozen=True)
class Coding:
    """The rows of a table: the intercept's, and one for each column."""

    matrix: Any  # sparse, from the fit's coefficients to the table's
    targets: Targets
    references: Array  # the positions of the rows that are 0 by definition
    shown: Array  # and of those that have a posterior
    hidden: list[str]  # the rows that no table shows: the smooths' lines, and a reference class's

    @property
    def columns(self) -> Array:
        """The positions in X of the slopes that are shown."""
        return self.shown[self.shown > 0] - 1


def coding(data: Dataset, reference: Any = True) -> Coding:
    """``reference`` is True for the first levels, False for none, or a mapping of some others."""
    if data.stacking:
        return _stacked(data, data.stacking, reference)
    design, count = data.design, len(data.coefficients)
    moves = (
        dict(_dependent_columns(data, _levels(data, reference))) if reference is not False else {}
    )
    cells = [(j, j, 1.0) for j in range(count) if j not in moves]
    cells += [(k, j, share) for j, shares in moves.items() for k, share in shares.items()]
    rows, columns, values = zip(*cells, strict=True)
    matrix = sparse.csr_array((values, (rows, columns)), (count, count))
    is_fitted = np.zeros(count)
    is_fitted[0], is_fitted[1 + design.fitted] = design.terms.fit_intercept, 1
    shown = np.setdiff1d(np.flatnonzero(abs(matrix) @ is_fitted), 1 + design.constant)
    shown = shown[shown <= len(data.terms.layout.plain.names)] if data.terms.layout.lines else shown
    targets = mixed(matrix, data.coefficients) if moves else data.coefficients
    return Coding(matrix, targets, np.array(sorted(moves), int), shown, data.terms.layout.lines)


def _stacked(data: Dataset, stacking: Stacking, reference: Any) -> Coding:
    """A multinomial model's classes are differences from a reference too, by default the first."""
    first = 0 if stacking.has_reference_class and reference is not False else None
    if first is not None and isinstance(reference, Mapping):
        names, reference = (data.observations.response_name, "y"), dict(reference)
        for name in (n for n in names if n in reference and n not in data.reader.encoding.inputs):
            if (label := str(reference.pop(name))) not in stacking.classes:
                raise ValueError(
                    f"reference gives {label!r} for {name!r}, whose classes are "
                    f"{listed(stacking.classes)}."
                )
            first = stacking.classes.index(label)
    plain, hidden = coding(data.unstacked, reference), data.terms.layout.lines
    if first is not None:
        own = np.r_[stacking.leads[first : first + 1], stacking.positions[first]]
        hidden = list(dict.fromkeys(hidden + data.terms.named(own)))
    rows = (
        stacking.columns(plain.references - 1),
        [*stacking.leads, *stacking.columns(plain.columns)],
    )
    gone = np.flatnonzero(np.isin(data.terms.names, hidden))
    references, shown = (1 + np.setdiff1d(each, gone).astype(int) for each in rows)
    matrix = stacking.recoding(plain.matrix, first)
    return Coding(matrix, mixed(matrix, data.coefficients), references, shown, hidden)


def mixed(matrix: Any, targets: Targets) -> Targets:
    """The combinations of targets that the rows of a sparse matrix give."""
    parts = targets.lead, targets.fixed, targets.loading, targets.free
    return Targets(*(matrix @ part for part in parts))


def _factors(data: Dataset) -> list[Part]:
    terms = data.observations.encoding.factor_terms
    return [part for term in terms for part in term.parts if part.has_indicators]


def _levels(data: Dataset, reference: Any) -> dict[str, int]:
    """The position of each reference level that is not the first, by the factor's own name."""
    if reference is True:
        return {}
    if not isinstance(reference, Mapping):
        raise TypeError(
            "reference must name a level for each factor, such as {'region': 'north'}, or be "
            f"False for no reference, not {reference!r}."
        )
    factors = {
        name: p.levels for p in _factors(data) if p.levels for name in (p.name, p.levels.name)
    }
    found = {}
    for name, level in reference.items():
        if name not in factors:
            known = hint(name, factors) if factors else "There is none."
            raise ValueError(
                f"reference names {name!r}, which is not a factor with a column for each level. "
                f"{known}"
            )
        texts = [str(value) for value in factors[name].values]
        if level not in factors[name].values and str(level) not in texts:
            raise ValueError(
                f"reference gives {level!r} for {name!r}, whose fitted levels are "
                f"{listed(factors[name].values)}. Pick one of them."
            )
        is_value = level in factors[name].values
        position = factors[name].values.index(level) if is_value else texts.index(str(level))
        found[factors[name].name] = position
    return found


def _dependent_columns(
    data: Dataset, levels: dict[str, int]
) -> Iterator[tuple[int, dict[int, float]]]:
    """By Gaussian elimination: each column that earlier ones add up to, with their shares in it."""
    if not _factors(data):
        return
    encoding = data.observations.encoding
    terms = sorted(getattr(encoding, "terms", encoding.factor_terms), key=lambda t: len(t.parts))
    columns: list[tuple[int, Sum]] = [(0, {frozenset(): 1})] if data.terms.fit_intercept else []
    columns += [column for term in terms for column in _sums(term, levels)]
    pivots: dict[frozenset[Any], tuple[Sum, dict[int, float]]] = {}
    for j, column in columns:
        left: Any = Counter(column)
        shares: Any = Counter()
        while known := [key for key, value in left.items() if value and key in pivots]:
            for key in known:
                ratio = left[key] / pivots[key][0][key]
                left.subtract({k: ratio * value for k, value in pivots[key][0].items()})
                shares.update({k: ratio * value for k, value in pivots[key][1].items()})
        if left := {key: value for key, value in left.items() if value}:
            pivots[min(left, key=len)] = left, {j: 1} | {k: -value for k, value in shares.items()}
        else:
            yield j, {k: value for k, value in shares.items() if value}


def _sums(term: Term, levels: dict[str, int]) -> list[tuple[int, Sum]]:
    """A term's columns with their positions, those with the fewest reference levels first."""
    found = []
    choices = product(*(_part_sums(part, levels) for part in reversed(term.parts)))
    for j, choice in zip(term.positions, choices, strict=True):
        column: Sum = {}
        for pieces in product(*(piece.items() for piece in choice)):
            keys, signs = zip(*pieces, strict=True)
            column[frozenset().union(*keys)] = prod(signs)
        found.append((sum(frozenset() in piece for piece in choice), 1 + j, column))
    return [(j, column) for _, j, column in sorted(found, key=lambda each: each[:2])]


def _part_sums(part: Part, levels: dict[str, int]) -> list[Sum]:
    if not (part.levels and part.has_indicators):
        return [{frozenset([label]): 1} for label in part.labels]
    keys = [frozenset([(part.levels.name, value)]) for value in part.levels.values]
    own = keys[levels.get(part.levels.name, 0)]
    rest: Sum = {frozenset(): 1} | {key: -1 for key in keys if key != own}
    return [rest if key == own else {key: 1} for key in keys]
