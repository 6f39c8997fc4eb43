"""One expression of a formula, such as ``x`` or ``bs(log(x), df=4)``, evaluated on a table."""

import ast
from bisect import bisect_left
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec
from formulaic.transforms import TRANSFORMS
from formulaic.utils.cast import as_columns
from formulaic.utils.layered_mapping import LayeredMapping
from formulaic.utils.stateful_transforms import stateful_eval

from bayesridge.ground.arrays import Array
from bayesridge.inputs.columns import is_number_type, require_finite
from bayesridge.inputs.syntax import as_text, read_syntax, syntax_tree

UNDEFINED = "A transform in the formula is undefined there, as log is below 0. Change or filter it."
ALLOWED = (
    "A formula may use the table's columns, np and formulaic's transforms, with C(...) around "
    "text. Compute anything else as a column first."
)


@dataclass(frozen=True)
class Categories:
    """The value of a factor's expression. This class is the formula's ``C``."""

    data: Any
    contrasts: Any = None
    levels: Any = None
    spans_intercept: bool = True  # formulaic's word for dropping a level, which only contrasts do


@dataclass(frozen=True)
class Numbers:
    """The value of any other expression."""

    matrix: Array
    labels: list[str]
    categorical: bool = False  # indicators that formulaic made itself, as hashed() does


# formulaic's own exp10 raises its argument to the tenth power.
_FUNCTIONS = TRANSFORMS | {"C": Categories, "exp10": lambda x: np.power(10.0, x)}


@dataclass(frozen=True)
class Expression:
    text: str
    variables: list[str]  # the names that it reads, each of which must be a column
    is_name: bool = False
    subject: str | None = None  # the column, if the expression is that or C() of it
    summed: frozenset[str] = frozenset()  # columns that it adds or subtracts
    whole: frozenset[str] = frozenset()  # columns whose digits or bits it reads
    code: str | None = None  # what is evaluated, where that is not the text

    def evaluate(self, frame: pd.DataFrame, state: dict[str, Any]) -> Categories | Numbers:
        """Transforms such as ``scale`` learn into an empty ``state``, and reuse a filled one."""
        try:
            value = self._value(frame, state)
        except Exception as error:  # the expression is the user's Python, so it may raise anything
            self._blame_an_inner_call(frame, state)
            raise ValueError(self._failure(frame, state, error)) from error
        if isinstance(value, Numbers) and not np.isfinite(value.matrix).all():
            self._blame_an_inner_call(frame, state)
            names = [self.text] * len(value.labels)
            if self.is_name:
                require_finite(value.matrix, names, frame.index, UNDEFINED)
            self._require_defined(value.matrix, self.text, frame.index)
        return value

    def _value(self, frame: pd.DataFrame, state: dict[str, Any]) -> Categories | Numbers:
        data = {name: self._plain(name, frame[name]) for name in self.variables}
        if self.is_name:
            value = data[self.text]
        else:
            names = LayeredMapping(LayeredMapping(data, name="data"), _FUNCTIONS)
            with np.errstate(all="ignore"):
                value = stateful_eval(self.code or self.text, names, None, state, None)
        if isinstance(value, pd.Series) and not is_number_type(value.dtype):
            value = Categories(value)
        if not isinstance(value, Categories):
            return _numbers(self.text, value, len(frame))
        column = pd.Series(getattr(value.data, "__wrapped__", value.data)).set_axis(frame.index)
        return Categories(column, value.contrasts, value.levels)

    def _plain(self, name: str, column: pd.Series) -> pd.Series:
        """NumPy types, with floats wherever integers could overflow or True + True would be 1."""
        if not is_number_type(column.dtype):
            return column.reset_index(drop=True)
        if column.dtype.kind in "iu" and not self.is_name:
            loses_digits = "%" in self.text and (column.abs() > 2**53).any()
            # C(year) has the level 2020, and year.astype(str) is not "2020.0".
            if name == self.subject or name in self.whole or loses_digits:
                values = column.to_numpy()
                return pd.Series(values.astype(np.int64) if values.itemsize < 8 else values)
        logical = column.dtype.kind == "b" and name not in self.summed
        return pd.Series(column.to_numpy(bool if logical else float))

    def _require_defined(self, matrix: Array, text: str, index: pd.Index) -> None:
        if (bad := ~np.isfinite(matrix).all(axis=1)).any():
            fault = "missing values (NaN)" if np.isnan(matrix[bad][0]).any() else "infinite values"
            within = "" if text == self.text else f", in {self.text!r},"
            raise ValueError(
                f"The term {text!r}{within} has {fault} in {bad.sum():,} of {len(index):,} rows, "
                f"first in row {index[bad].tolist()[0]!r}. {UNDEFINED}"
            )

    def _blame_an_inner_call(self, frame: pd.DataFrame, state: dict[str, Any]) -> None:
        """One NaN from the log in ``scale(log(x))`` spreads to every row, which hides its own."""
        if self.is_name:
            return
        tree, aliases = syntax_tree(self.text)
        if not isinstance(tree, ast.Call) or not tree.args:
            return
        text = as_text(tree.args[0], aliases)
        inner = replace(self, text=text, subject=None, code=None)
        inner._blame_an_inner_call(frame, state)
        try:
            value = inner._value(frame, deepcopy(state))
        except Exception:  # the whole expression's failure is reported instead
            return
        if isinstance(value, Numbers) and isinstance(tree.args[0], ast.Call | ast.BinOp):
            self._require_defined(value.matrix, text, frame.index)

    def _failure(self, frame: pd.DataFrame, state: dict[str, Any], error: Exception) -> str:
        if "xor" in str(error):
            return f"The formula's term {self.text!r} cannot be evaluated. For a power, write **."
        splines = [learned for learned in state.values() if "lower_bound" in learned]
        if not splines or "extend beyond" not in str(error):
            return f"The formula's term {self.text!r} cannot be evaluated: {error}. {ALLOWED}"

        def fails_by(row: int) -> bool:
            try:
                self._value(frame.iloc[: row + 1], deepcopy(state))
            except ValueError as problem:
                return "extend beyond" in str(problem)
            return False

        row = frame[self.variables].iloc[[bisect_left(range(len(frame)), True, key=fails_by)]]
        values = ", ".join(f"{name} is {row[name].iloc[0]}" for name in self.variables)
        return (
            f"The spline {self.text!r} reaches from {splines[0]['lower_bound']:g} to "
            f"{splines[0]['upper_bound']:g}, and row {row.index.tolist()[0]!r}, where {values}, "
            "lies outside. Leave such rows out, or fit the spline with a wider lower_bound= and "
            "upper_bound=, or with extrapolation='extend' or 'clip'."
        )


def read_expression(text: str, is_name: bool, columns: set[str]) -> Expression:
    if is_name:
        return Expression(text, [text], True, text)
    return Expression(text, is_name=False, **read_syntax(text, columns, _FUNCTIONS)._asdict())


def _numbers(text: str, value: Any, count: int) -> Numbers:
    encoder = getattr(getattr(value, "__formulaic_metadata__", None), "encoder", None)
    if encoder is not None:
        value = encoder(value, False, [], {}, ModelSpec(formula=[], output="numpy"))
    columns = _named_columns(text, as_columns(value))
    matrix = np.column_stack([np.asarray(column, dtype=float) for column in columns.values()])
    if len(matrix) != count:
        raise ValueError("it does not give one value for each row")
    return Numbers(matrix, list(columns), encoder is not None)


def _named_columns(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {name: getattr(value, "__wrapped__", value)}
    columns: dict[str, Any] = {}
    for key, column in value.items():
        if not str(key).startswith("__"):  # formulaic's own notes
            columns |= _named_columns(f"{name}[{key}]", column)
    return columns
