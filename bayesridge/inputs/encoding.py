"""The encoding of a table's columns as a design matrix, reapplied to new rows in ``predict``."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse

from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.inputs.columns import as_numbers, is_declared, require_finite
from bayesridge.inputs.frames import require_design_memory
from bayesridge.inputs.levels import Coded, Levels, column_levels
from bayesridge.inputs.products import Term, Values, factor_part
from bayesridge.inputs.text import require_categories
from bayesridge.linear.terms import Layout


@dataclass(frozen=True)
class Encoding:
    """Numbers as they are, and one indicator column per level. A formula has a subclass."""

    inputs: list[str]
    levels: dict[str, Levels]  # of each input that is not numbers
    offsets: list[str] = field(default_factory=list, kw_only=True)  # a formula's offset(...) terms
    is_sparse: bool = field(default=False, kw_only=True)  # whether its matrices are CSR arrays

    @property
    def is_sealed(self) -> bool:
        """Whether it is a formula from a file, which the caller has not allowed to run."""
        return False

    def made_from(self, column: str) -> list[Term]:
        """A formula's terms that read this column of the table."""
        return []

    @lazy
    def factor_terms(self) -> list[Term]:
        terms, start = [], 0
        for name in self.inputs if self.levels else ():
            if name in self.levels:
                terms.append(Term(name, [factor_part(self.levels[name])], start))
            start += len(self.levels[name].values) if name in self.levels else 1
        return terms

    @lazy
    def layout(self) -> Layout:
        if not self.levels:
            return Layout(self.inputs, {}, [])
        labels = {term.name: term.names for term in self.factor_terms}
        names = [label for name in self.inputs for label in labels.get(name, [name])]
        aliases = {term.name: term.positions for term in self.factor_terms}
        return Layout(names, aliases, list(aliases.values()))

    def encode(self, frame: pd.DataFrame) -> tuple[Array, Values]:
        """A new matrix from a tidy frame, and the values of the offsets and the factor terms."""
        width = len(self.layout.names)
        if self.is_sparse:
            return self._encode_sparse(frame)
        require_design_memory(len(frame), width)
        if not self.levels:
            return as_numbers(frame), {}
        values = {name: levels.match(frame[name]) for name, levels in self.levels.items()}
        matrix = np.zeros((len(frame), width))
        plain = np.ones(width, dtype=bool)
        for name, columns in self.layout.aliases.items():
            plain[columns] = False
            rows = np.flatnonzero(values[name].codes < len(columns))
            matrix[rows, columns[0] + values[name].codes[rows]] = 1
        matrix[:, plain] = as_numbers(frame.drop(columns=list(self.levels)))
        return matrix, values

    def _encode_sparse(self, frame: pd.DataFrame) -> tuple[Array, Values]:
        values = {name: levels.match(frame[name]) for name, levels in self.levels.items()}
        parts = [sparse.csr_array(as_numbers(frame.drop(columns=list(self.levels))))]
        parts += [term.sparse_columns(values) for term in self.factor_terms]
        levels = np.array([j for term in self.factor_terms for j in term.positions], int)
        order = np.r_[np.setdiff1d(range(len(self.layout.names)), levels), levels]
        return sparse.hstack(parts, "csr")[:, np.argsort(order)], values


def learn_table(
    inputs: list[str], counts: Mapping[str, pd.Series], tabulated: bool = False
) -> Encoding:
    """The encoding of these columns, given :func:`level_counts` of their rows."""
    levels = {}
    for name, seen in counts.items():
        if is_declared(seen.index.dtype):
            levels[name] = column_levels(name, pd.Series(seen.index))
        else:
            require_categories(name, seen, tabulated)
            levels[name] = Levels(name, sorted(seen.index.tolist(), key=str))
    return Encoding(inputs, levels)


def level_counts(frame: pd.DataFrame, names: list[str]) -> dict[str, pd.Series]:
    """How often each value occurs. The index keeps a Categorical's dtype."""
    counts = {name: frame[name].value_counts(sort=False) for name in names}
    return {name: count[count > 0] for name, count in counts.items()}


def formula_offsets(encoding: Encoding, values: Values) -> list[Array]:
    """The value of each ``offset(...)`` in some rows."""
    return [np.ravel(np.asarray(values[text])) for text in encoding.offsets]


def encode_known(encoding: Encoding, frame: pd.DataFrame) -> Array:
    """The finite matrix of rows whose levels all have a column."""
    matrix, values = encoding.encode(frame)
    for part in (part for term in encoding.factor_terms for part in term.parts):
        coded = values[part.name]
        if part.levels and isinstance(coded, Coded) and coded.others:
            raise ValueError(part.levels.unseen_message(coded.others))
    require_finite(matrix, encoding.layout.names, frame.index)
    return matrix
