"""One expression of a formula, such as ``x`` or ``bs(log(x), df=4)``.

Its syntax tells what it does with the table's columns, and formulaic evaluates it.
"""

import ast
import builtins
import re
import unicodedata
from collections.abc import Container, Iterable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from keyword import iskeyword
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.limits import TooLargeError
from bayesridge.inputs.columns import is_number_type, refuse_nonfinite, refuse_rows, require_finite

QUOTED = r"""`[^`]*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
ALLOWED = (
    "A formula may use the table's columns, np and formulaic's transforms, with C(...) around "
    "text. Compute anything else as a column first."
)
_UNDEFINED = (
    "A transform in the formula is undefined there, as log is below 0. Change or filter it."
)

# The names of formulaic's that an expression may use without calling them.
_PROVIDED = {"np", "contr", "Treatment", "Sum", "Helmert", "Poly", "Diff"}
_PROVIDED |= {"log", "log2", "log10", "exp", "exp2", "exp10"}
_CARET = r"\^(?=\s*-?\.?\d)(?!\s*1(?![\d.]))"  # R's power; flag ^ 1 is Python's "not"
_FROM_R = {"factor(": "C(...)", "as.factor(": "C(...)", "ns(": "cr(...)"}
_FROM_R |= {"s(": "as a term of its own, such as s(x) or s(x, by=g), and outside any brackets"}
_SPLINES = ("bs", "cr", "cs", "cc")

Bounds = dict[str, list[float]]  # the lower and the upper one, by the text of a spline's call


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
        is_word = self.text.isidentifier() and not iskeyword(self.text)
        return f"`{self.text}`" if self.is_name and not is_word else self.text

    @property
    def is_logarithm(self) -> bool:
        """Whether it is the natural logarithm of something."""
        tree = None if self.is_name else syntax_tree(self.text)[0]
        return isinstance(tree, ast.Call) and ast.unparse(tree.func) in ("log", "np.log")

    def evaluate(
        self, frame: pd.DataFrame, state: dict[str, Any], bounds: Bounds
    ) -> Categories | Numbers:
        """Transforms such as ``scale`` learn into an empty ``state``, and reuse a filled one.

        Only formulaic reads the state. The splines' ``bounds`` serve to explain a failure.
        """
        if self.is_name:
            column = frame[self.text]
            if not is_number_type(column.dtype):
                return Categories(column)
            matrix = column.to_numpy(float)[:, None]
            require_finite(matrix, [self.text], frame.index)
            return Numbers(matrix, [self.text])
        try:
            value = self._run(self.text, frame, state)
        except Exception as error:  # the expression is the user's Python, so it may raise anything
            if isinstance(error.__cause__ or error, MemoryError):
                raise TooLargeError(f"The term {self.text!r} does not fit in memory.") from error
            self._require_defined_argument(self.text, frame, state)
            self._require_within(self.spline_bounds(frame, state) | bounds, frame, state)
            failed = f"The formula's term {self.text!r} cannot be evaluated"
            if " ^ " in self.text:
                raise ValueError(f"{failed}. For a power, write **.") from error
            for ours in (_FROM_R[name] for name in _FROM_R if self.text.startswith(name)):
                raise ValueError(f"{failed}. Here it is written {ours}.") from error
            raise ValueError(f"{failed}: {error.__cause__ or error}. {ALLOWED}") from error
        subject = f"The term {self.text!r}"
        if isinstance(value, Categories):
            refuse_rows(subject, "missing values", value.data.isna(), frame.index, _UNDEFINED)
        elif not np.isfinite(value.matrix).all():
            self._require_defined_argument(self.text, frame, state)
            refuse_nonfinite(subject, value.matrix, frame.index, _UNDEFINED, _UNDEFINED)
        return value

    def spline_bounds(self, frame: pd.DataFrame, state: dict[str, Any]) -> Bounds:
        """As they were typed, or else the range of the spline's argument in these rows."""
        return {
            call: [float(values[:, 1].min()), float(values[:, 2].max())]
            for call, values in self._splines(frame, state).items()
        }

    def _splines(self, frame: pd.DataFrame, state: dict[str, Any]) -> dict[str, Array]:
        """For each spline's call, its arguments as :func:`_spline_arguments` gives them."""
        found = {}
        tree, aliases = syntax_tree(self.text)
        for node in ast.walk(tree):
            match node:
                case ast.Call(func=ast.Name(id=name)) if name in _SPLINES and len(frame):
                    call = as_text(node, aliases)
                    probe = call.replace(name, "_spline_arguments_", 1)
                    if (values := self._numbers(probe, frame, state)) is not None:
                        found[call] = values
        return found

    def _require_within(self, bounds: Bounds, frame: pd.DataFrame, state: dict[str, Any]) -> None:
        for call, arguments in self._splines(frame, state).items():
            low, high = bounds[call]
            if len(rows := frame[(arguments[:, 0] < low) | (arguments[:, 0] > high)]):
                values = ", ".join(f"{name} is {rows[name].iloc[0]}" for name in self.variables)
                raise ValueError(
                    f"The spline {self.text!r} reaches from {low:g} to {high:g}, and row "
                    f"{rows.index.tolist()[0]!r}, where {values}, lies outside. Leave such rows "
                    "out, or fit the spline with a wider lower_bound= and upper_bound=, or with "
                    "extrapolation='extend' or 'clip'."
                )

    def _require_defined_argument(
        self, text: str, frame: pd.DataFrame, state: dict[str, Any]
    ) -> None:
        """One NaN from the log in ``scale(log(x))`` spreads to every row, which hides its own."""
        tree, aliases = syntax_tree(text)
        match tree:
            case ast.Call(args=[ast.Call() | ast.BinOp() as argument, *_]):
                inner = as_text(argument, aliases)
                self._require_defined_argument(inner, frame, state)
                if (matrix := self._numbers(inner, frame, state)) is not None:
                    subject = f"The term {inner!r}, in {self.text!r},"
                    refuse_nonfinite(subject, matrix, frame.index, _UNDEFINED, _UNDEFINED)

    def _numbers(self, text: str, frame: pd.DataFrame, state: dict[str, Any]) -> Array | None:
        """The value of a piece of this expression, if it has one and that is numbers."""
        with suppress(Exception):  # the whole expression's failure is reported instead
            if isinstance(value := self._run(text, frame, deepcopy(state)), Numbers):
                return value.matrix
        return None

    def _run(self, text: str, frame: pd.DataFrame, state: dict[str, Any]) -> Categories | Numbers:
        """Have formulaic evaluate ``text``, and divert a factor before it is encoded."""
        from formulaic import FactorValues, ModelSpec
        from formulaic.parser.types import Factor, Term

        tree, aliases = _runnable_tree(text)
        columns = {name: self._operand(name, frame[name]) for name in self.variables}
        columns |= {word: columns[name] for word, name in aliases.items() if name in columns}
        factors: list[Categories] = []

        def divert(value: Any) -> Any:
            if isinstance(value, pd.Series) and not is_number_type(value.dtype):
                value = Categories(value)
            if isinstance(value, Categories):
                data = np.array(value.data) if isinstance(value.data, FactorValues) else value.data
                column = pd.Series(data).set_axis(frame.index)
                factors.append(Categories(column, value.contrasts, value.levels))
                return np.zeros(len(frame))
            if isinstance(value, FactorValues | dict):
                return value
            if np.shape(value)[:1] != (len(frame),):
                raise ValueError("it does not give one value for each row")
            is_table = isinstance(value, pd.DataFrame)
            return value.astype(float) if is_table else np.asarray(value, float)

        functions = {
            "C": Categories,
            "Q": columns.__getitem__,
            "sqrt": np.sqrt,
            "offset": lambda x: x,
            "exp10": lambda x: np.power(10.0, x),  # formulaic's raises x to the tenth power
            "_divert_": divert,
            "_spline_arguments_": _spline_arguments,
        }
        term = f"_divert_({ast.unparse(tree)})"
        spec = ModelSpec(
            [Term([Factor(term, eval_method="python")])],
            ensure_full_rank=False,
            na_action="ignore",
            output="numpy",
            transform_state=state,
        )
        with np.errstate(all="ignore"):
            matrix = spec.get_model_matrix(pd.DataFrame(columns, range(len(frame))), functions)
        state.update(matrix.model_spec.transform_state)
        if factors:
            return factors[0]
        labels = [text + name.removeprefix(term) for name in matrix.model_spec.column_names]
        return Numbers(np.array(matrix, dtype=float), labels, text.startswith("hashed("))

    def _operand(self, name: str, column: pd.Series) -> pd.Series:
        """NumPy types, with floats wherever integers could overflow or True + True would be 1."""
        if not is_number_type(column.dtype):
            return column.reset_index(drop=True)
        if column.dtype.kind in "iu":
            loses_digits = "%" in self.text and (column.abs() > 2**53).any()
            # C(year) has the level 2020, and year.astype(str) is not "2020.0".
            if name == self.subject or name in self.whole or loses_digits:
                values = column.to_numpy()
                return pd.Series(values.astype(np.int64) if values.itemsize < 8 else values)
        logical = column.dtype.kind == "b" and name not in self.summed
        return pd.Series(column.to_numpy(bool if logical else float))


def _spline_arguments(
    x: Any, *_: Any, lower_bound: Any = None, upper_bound: Any = None, **__: Any
) -> Array:
    """Called in place of a spline. It gives three columns: x, and each bound or else x."""
    columns = [x if value is None else value for value in (x, lower_bound, upper_bound)]
    return np.column_stack(np.broadcast_arrays(*columns))


def contrast_matrix(contrasts: Any, levels: list[Any]) -> pd.DataFrame:
    """A row for each level. The columns are named by what follows the factor's name."""
    from formulaic import model_matrix

    term = "C(factor, coding, levels=levels)"
    context = {"coding": contrasts() if callable(contrasts) else contrasts, "levels": levels}
    table = model_matrix(
        term, pd.DataFrame({"factor": pd.Categorical(levels, levels)}), context=context
    )
    return table.drop(columns="Intercept").rename(columns=lambda name: name.removeprefix(term))


def read_expression(text: str, is_name: bool, columns: Container[str]) -> Expression:
    """A column is read bare, in backticks or in ``Q("...")``."""
    if is_name:
        return Expression(text, [text], True, text)
    tree, aliases = syntax_tree(text)
    nodes = list(ast.walk(tree))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}

    def column(node: ast.AST) -> str | None:
        match node:
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
                return name
            case ast.Name(id=word) if node not in called and word not in local:
                name = aliases.get(word, word)
                provided = word in _PROVIDED or hasattr(builtins, word)
                return name if name in columns or not provided else None
        return None

    def names(operands: Iterable[ast.AST]) -> list[str]:
        return list(dict.fromkeys(filter(None, map(column, operands))))

    match tree:
        case ast.Call(func=ast.Name(id="C"), args=[first, *_]):
            subject = column(first)
        case _:
            subject = None
    by_value = [tree, *(each for node in nodes for each in _read_by_value(node))]
    return Expression(
        text,
        variables=names(nodes),
        subject=subject,
        summed=frozenset(names(each for node in nodes for each in _summands(node))),
        whole=frozenset(names(each for node in nodes for each in _integers(node))),
        ranked=frozenset(names(node for node in nodes if node not in by_value)),
        makes_classes=_makes_classes(tree),
    )


def syntax_tree(text: str) -> tuple[ast.expr, dict[str, str]]:
    """The syntax tree, and the column behind each name that stands in for one in backticks."""
    stand_ins: dict[str, str] = {}
    words = set(re.findall(r"\w+", re.sub(QUOTED, " ", text)))

    def stand_in(quoted: re.Match[str]) -> str:
        if not quoted[0].startswith("`"):
            return "**" if quoted[0] == "^" else quoted[0]
        if (name := quoted[0][1:-1]) not in stand_ins:
            # Saved files know a transform's state by this spelling of its call.
            word = "".join(c if f"_{c}".isidentifier() else "_" for c in name)
            word = unicodedata.normalize("NFKC", word if word.isidentifier() else f"_{word}")
            while iskeyword(word) or word in stand_ins.values() or (word in words and word != name):
                word += "_"
            stand_ins[name] = word
        return f" {stand_ins[name]} "

    tree = ast.parse(re.sub(f"{QUOTED}|{_CARET}", stand_in, text).strip(), mode="eval").body
    return tree, {word: name for name, word in stand_ins.items()}


def as_text(tree: ast.expr, aliases: dict[str, str]) -> str:
    """With the names in backticks again."""
    tree = deepcopy(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id in aliases:
            node.id = f"`{aliases[node.id]}`"
    return ast.unparse(tree)


def _runnable_tree(text: str) -> tuple[ast.expr, dict[str, str]]:
    """As :func:`syntax_tree`. ``(a > 0) + (b > 0)`` becomes a count, where NumPy's is an "or"."""
    tree, aliases = syntax_tree(text)
    for node in list(ast.walk(tree)):
        operands = _summands(node)
        if isinstance(node, ast.BinOp) and operands and all(map(_may_be_logical, operands)):
            node.left = ast.BinOp(ast.Constant(1), ast.Mult(), node.left)
    return tree, aliases


def _makes_classes(tree: ast.expr) -> bool:
    match tree:
        case ast.Call(func=ast.Name(id="I"), args=[inner]):
            return _makes_classes(inner)
        case ast.Call(func=ast.Name(id="C" | "hashed")):
            return True
    return not isinstance(tree, ast.Call) and _may_be_logical(tree)


def _read_by_value(node: ast.AST) -> list[ast.expr]:
    """The operands for which it is certain that the order of their categories does not matter."""
    match node:
        case ast.Attribute(attr="str" | "dt" | "isin" | "map" | "apply" | "astype" | "eq" | "ne"):
            return [node.value]
        case ast.Compare(ops=[ast.Eq() | ast.NotEq()]):
            return [node.left, *node.comparators]
        case ast.Call(func=ast.Name(id="C" | "I" | "hashed"), args=[first, *_]):
            return [first]
    return []


def _summands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.BinOp(op=ast.Add() | ast.Sub()):
            return [node.left, node.right]
        case ast.UnaryOp(op=ast.USub()):
            return [node.operand]
    return []


def _integers(node: ast.AST) -> list[ast.AST]:
    """The operands for which 1 and 1.0 differ: those turned into text, and those of bit logic."""
    match node:
        case ast.Call(func=ast.Attribute(value=value, attr="astype" | "map" | "apply")):
            words = " ".join(map(ast.unparse, [*node.args, *node.keywords]))
            if "str" in words or "format" in words:
                return list(ast.walk(value))
            return [] if "float" in words or "**" in words else [value]
        case ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
            return [node.left, node.right]
    return []


def _may_be_logical(node: ast.AST) -> bool:
    match node:
        case (
            ast.Compare() | ast.UnaryOp(op=ast.Invert()) | ast.BinOp(op=ast.BitAnd() | ast.BitOr())
        ):
            return True
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)  # g.isin(...)
