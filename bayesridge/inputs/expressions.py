"""One expression of a formula, such as ``x`` or ``bs(log(x), df=4)``, evaluated on a table."""

import ast
from collections.abc import Container
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from keyword import iskeyword
from typing import Any

import numpy as np
import pandas as pd
from formulaic import FactorValues, ModelSpec
from formulaic.parser.types import Factor, Term
from formulaic.transforms import TRANSFORMS

from bayesridge.ground.arrays import Array
from bayesridge.inputs.columns import is_number_type, require_finite
from bayesridge.inputs.syntax import as_text, read_syntax, runnable_tree, syntax_tree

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
_OURS = {"C": Categories, "exp10": lambda x: np.power(10.0, x), "offset": lambda x: x}


@dataclass(frozen=True)
class Expression:
    text: str
    variables: list[str] = field(compare=False)  # the names that it reads, which must be columns
    is_name: bool = False
    subject: str | None = None  # the column, if the expression is that or C() of it
    summed: frozenset[str] = frozenset()  # columns that it adds or subtracts
    whole: frozenset[str] = frozenset()  # columns whose digits or bits it reads
    ranked: frozenset[str] = frozenset()  # columns whose order of categories may matter to it
    makes_classes: bool = False  # whether it is C(...) or a condition

    @property
    def quoted(self) -> str:
        """Its text as it would stand inside another expression."""
        return f"`{self.text}`" if self.is_name and not _is_word(self.text) else self.text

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
        if not self.is_name:
            value = _run(self.text, pd.DataFrame(data, pd.RangeIndex(len(frame))), state)
        elif is_number_type((column := data[self.text]).dtype):
            value = Numbers(column.to_numpy(float)[:, None], [self.text])
        else:
            value = Categories(column)
        if isinstance(value, Numbers):
            return value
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
        inner = replace(self, text=text, subject=None)
        inner._blame_an_inner_call(frame, state)
        try:
            value = inner._value(frame, deepcopy(state))
        except Exception:  # the whole expression's failure is reported instead
            return
        if isinstance(value, Numbers) and isinstance(tree.args[0], ast.Call | ast.BinOp):
            self._require_defined(value.matrix, text, frame.index)

    def _failure(self, frame: pd.DataFrame, state: dict[str, Any], error: Exception) -> str:
        tree, aliases = runnable_tree(self.quoted)
        failed = f"The formula's term {self.text!r} cannot be evaluated"
        for node in ast.walk(tree):
            if isinstance(node, ast.BitXor):
                return f"{failed}. For a power, write **."
            if isinstance(node, ast.Call) and node.args and (bounds := _bounds(node, state)):
                inner = replace(self, text=as_text(node.args[0], aliases), subject=None)
                if outside := self._outside(inner, frame, state, *bounds):
                    return outside
        return f"{failed}: {error.__cause__ or error}. {ALLOWED}"

    def _outside(
        self, inner: "Expression", frame: pd.DataFrame, state: dict[str, Any], low: Any, high: Any
    ) -> str | None:
        """Words for the first row at which a spline's argument is beyond its bounds."""
        value = inner.evaluate(frame, deepcopy(state))
        if not isinstance(value, Numbers):
            return None
        rows = frame[(value.matrix[:, 0] < low) | (value.matrix[:, 0] > high)]
        if rows.empty:
            return None
        values = ", ".join(f"{name} is {rows[name].iloc[0]}" for name in self.variables)
        return (
            f"The spline {self.text!r} reaches from {low:g} to {high:g}, and row "
            f"{rows.index.tolist()[0]!r}, where {values}, lies outside. Leave such rows out, or "
            "fit the spline with a wider lower_bound= and upper_bound=, or with "
            "extrapolation='extend' or 'clip'."
        )


def read_expression(text: str, is_name: bool, columns: Container[str]) -> Expression:
    if is_name:
        return Expression(text, [text], True, text)
    syntax = read_syntax(text, columns, {*TRANSFORMS, *_OURS})
    return Expression(text, is_name=False, **syntax._asdict())


def _bounds(call: ast.Call, state: dict[str, Any]) -> list[float] | None:
    """A spline's bounds, as it learned them or as they were typed. None for any other call."""
    known = dict(state.get(ast.unparse(call), {}))
    for keyword in call.keywords:
        with suppress(TypeError, ValueError):  # it is not a plain number
            known.setdefault(keyword.arg, float(ast.literal_eval(keyword.value)))
    bounds = [known.get("lower_bound", -np.inf), known.get("upper_bound", np.inf)]
    return bounds if np.isfinite(bounds).any() else None


def _is_word(name: str) -> bool:
    return name.isidentifier() and not iskeyword(name)


def _run(text: str, data: pd.DataFrame, state: dict[str, Any]) -> Categories | Numbers:
    """Have formulaic evaluate the expression, and divert a factor before it is encoded."""
    tree, aliases = runnable_tree(text)
    factors: list[Categories] = []

    def divert(value: Any) -> Any:
        if isinstance(value, pd.Series) and not is_number_type(value.dtype):
            value = Categories(value)
        if isinstance(value, Categories):
            factors.append(value)
            return np.zeros(len(data))
        if isinstance(value, FactorValues | dict):
            return value
        if np.shape(value)[:1] != (len(data),):
            raise ValueError("it does not give one value for each row")
        return value.astype(float) if isinstance(value, pd.DataFrame) else np.asarray(value, float)

    term = f"_divert_({ast.unparse(tree)})"
    spec = ModelSpec(
        [Term([Factor(term, eval_method="python")])],
        ensure_full_rank=False,
        na_action="ignore",
        output="numpy",
        transform_state=state,
    )
    data = data.assign(**{word: data[name] for word, name in aliases.items() if name in data})
    functions = _OURS | {"Q": lambda name: data[name], "_divert_": divert}
    with np.errstate(all="ignore"):
        matrix = spec.get_model_matrix(data, context=functions)
    state.update(matrix.model_spec.transform_state)
    if factors:
        return factors[0]
    labels = [text + name.removeprefix(term) for name in matrix.model_spec.column_names]
    return Numbers(np.array(matrix, dtype=float), labels, text.startswith("hashed("))
