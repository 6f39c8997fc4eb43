"""The table's own columns in the fitted rows: numbers, or a factor's codes.

Most can be read back from the design. Those that a formula only transforms are kept beside it.
"""

from typing import Any, NamedTuple

import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.inputs.encoding import Encoding
from bayesridge.inputs.formula import FormulaEncoding


class Variable(NamedTuple):
    values: Array
    labels: list[Any] | None = None  # of a factor, whose values are positions among these


def hidden_variables(encoding: FormulaEncoding, frame: pd.DataFrame) -> dict[str, Array]:
    """The inputs that the design does not show."""
    shown, levels = _in_design(encoding), encoding.levels
    return {
        name: levels[name].match(frame[name]).codes
        if name in levels
        else frame[name].to_numpy(float, copy=True)
        for name in encoding.inputs
        if name not in shown
    }


def variables(encoding: Encoding, X: Array, hidden: dict[str, Array]) -> dict[str, Variable]:
    """Each input that is known in these rows."""
    levels = {name: each.values for name, each in encoding.levels.items()}
    found = {name: Variable(values, levels.get(name)) for name, values in hidden.items()}
    for name, (columns, labels) in _in_design(encoding).items():
        values = X[:, columns[0]] if labels is None else X[:, columns].argmax(axis=1)
        found[name] = Variable(values, labels)
    return found


def _in_design(encoding: Encoding) -> dict[str, tuple[list[int], list[Any] | None]]:
    """The columns of each input that is a term as it stands, and a factor's labels."""
    if not isinstance(encoding, FormulaEncoding):
        layout = encoding.layout
        plain: dict[str, Any] = {
            name: ([j], None) for j, name in enumerate(layout.names) if name in encoding.inputs
        }
        return {n: (layout.aliases[n], each.values) for n, each in encoding.levels.items()} | plain
    found = {}
    for term in (term for term in encoding.terms if len(term.parts) == 1):
        part = term.parts[0]
        if (name := encoding.learned[part.name].expression.subject) and part.contrasts is None:
            found[name] = term.positions, part.levels.values if part.levels else None
    return found
