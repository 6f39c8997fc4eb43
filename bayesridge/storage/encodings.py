"""How new rows become the design's columns: a table's levels, or a formula's learned terms.

Reading parses a formula's expressions, but evaluates none of them.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.inputs.columns import is_declared
from bayesridge.inputs.encoding import Encoding
from bayesridge.inputs.expressions import read_expression
from bayesridge.inputs.formula import FormulaEncoding, Learned
from bayesridge.inputs.levels import Levels
from bayesridge.inputs.products import Part, Term, Values
from bayesridge.inputs.smooths import Smooth
from bayesridge.linear.splines import Spline
from bayesridge.storage.concealing import Digested, is_digest, revealed


@dataclass(frozen=True)
class _Allowed(FormulaEncoding):
    """The new rows fill in the categories that the file has only as digests."""

    def encode(self, frame: pd.DataFrame) -> tuple[Array, Values]:
        dtypes = dict(self.dtypes)
        for name in self.ranked:
            categories = revealed(dtypes[name].categories.tolist(), frame[name])
            dtypes[name] = pd.CategoricalDtype(categories, dtypes[name].ordered)
        return FormulaEncoding.encode(replace(self, dtypes=dtypes), frame)


@dataclass(frozen=True)
class _Sealed(FormulaEncoding):
    """A formula that the caller has not allowed to run."""

    @property
    def is_sealed(self) -> bool:
        return True

    def encode(self, frame: pd.DataFrame) -> tuple[Array, Values]:
        raise ValueError(
            "Predicting evaluates the stored formula, which is Python code from the file. If you "
            "trust the file, load it with load(path, allow_formula=True). The formula's "
            f"expressions are {', '.join(map(repr, self.learned))}."
        )


def write_encoding(encoding: Encoding) -> dict[str, Any]:
    levels = {name: write_levels(each) for name, each in encoding.levels.items()}
    found = {"inputs": encoding.inputs, "levels": levels, "formula": None}
    if not isinstance(encoding, FormulaEncoding):
        return found
    dtypes = encoding.dtypes
    formula = {
        "terms": write_terms(encoding.terms),
        "smooths": [{**vars(each), "spline": vars(each.spline)} for each in encoding.smooths],
        "expressions": {text: _write_learned(each) for text, each in encoding.learned.items()},
        "offsets": encoding.offsets,
        "row_wise": encoding.row_wise,
        "boolean": [name for name, dtype in dtypes.items() if dtype.kind == "b"],
        "categorical": {
            name: {"categories": dtype.categories.tolist(), "ordered": dtype.ordered}
            for name, dtype in dtypes.items()
            if is_declared(dtype)
        },
    }
    return found | {"formula": formula}


def read_encoding(found: dict[str, Any], allow_formula: bool) -> Encoding:
    inputs, formula = found["inputs"], found["formula"]
    levels = {name: read_levels(each) for name, each in found["levels"].items()}
    if formula is None:
        return Encoding(inputs, levels)
    dtypes: dict[str, Any] = {name: np.dtype("O" if name in levels else "d") for name in inputs}
    dtypes |= dict.fromkeys(formula["boolean"], np.dtype(bool))
    for name, each in formula["categorical"].items():
        dtypes[name] = pd.CategoricalDtype(each["categories"], each["ordered"])
    columns = set(inputs)
    learned = {text: _read_learned(text, e, columns) for text, e in formula["expressions"].items()}
    terms, offsets = read_terms(formula["terms"], learned), formula.get("offsets", [])
    smooths = [Smooth(**e | {"spline": Spline(**e["spline"])}) for e in formula.get("smooths", [])]
    make = _Allowed if allow_formula else _Sealed
    return make(
        inputs, levels, dtypes, learned, terms, formula["row_wise"], smooths, offsets=offsets
    )


def write_terms(terms: list[Term]) -> dict[str, list[str]]:
    return {term.name: [part.name for part in term.parts] for term in terms}


def read_terms(found: dict[str, list[str]], learned: dict[str, Learned]) -> list[Term]:
    terms, width = [], 0
    for name, texts in found.items():
        terms.append(Term(name, [learned[text].part for text in texts], width))
        width += len(terms[-1].positions)
    return terms


def write_levels(levels: Levels) -> dict[str, Any]:
    return {"name": levels.name, "fitted": levels.values, "unused": levels.declared}


def read_levels(found: dict[str, Any]) -> Levels:
    make = Digested if any(map(is_digest, found["fitted"])) else Levels
    return make(found["name"], found["fitted"], found["unused"])


def _write_learned(learned: Learned) -> dict[str, Any]:
    part = learned.part
    return {
        "is_column": learned.expression.is_name,
        "state": learned.state,
        "bounds": learned.bounds,
        "columns": part.labels,
        "levels": part.levels and write_levels(part.levels),
        "contrasts": part.contrasts,
        "categorical": part.categorical,
    }


def _read_learned(text: str, found: dict[str, Any], columns: set[str]) -> Learned:
    levels = found["levels"] and read_levels(found["levels"])
    part = Part(text, found["columns"], levels, found["contrasts"], found["categorical"])
    expression = read_expression(text, found["is_column"], columns)
    return Learned(expression, found["state"], found.get("bounds", {}), part)
