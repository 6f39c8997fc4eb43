"""Formulas, through formulaic."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula
from formulaic.errors import DataMismatchWarning, FormulaicError

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import hint
from bayesridge.inputs.columns import as_numbers, fault_message, other_columns
from bayesridge.inputs.encoding import level_codes
from bayesridge.inputs.frames import require_design_memory
from bayesridge.inputs.text import require_categories
from bayesridge.linear.terms import Layout

# Without full rank, each level has a column. An empty context keeps our own variables out.
_OPTIONS: dict[str, Any] = {"ensure_full_rank": False, "na_action": "ignore", "output": "numpy"}
# A name in backticks, in Q(...), or bare and not a keyword or a function.
_NAME = re.compile(
    r"""`([^`]+)`|Q\(['"](.+?)['"]\)|(?<![\w.'"])([^\W\d]\w*+(?!\()[\w.]*+)(?!\s*=[^=])"""
)


@dataclass(frozen=True)
class Parsed:
    """A formula checked against a table's column names."""

    text: str
    response: Any
    predictors: Any
    variables: list[str]

    @property
    def has_intercept(self) -> bool:
        return any(str(term) == "1" for term in self.predictors)


@dataclass(frozen=True)
class FormulaEncoding:
    """The right-hand side with what its transforms learned from the training rows."""

    inputs: list[str]
    layout: Layout
    spec: Any
    numeric: list[str]
    levels: dict[str, list[Any]]  # of the columns that are used as factors
    row_wise: bool  # whether a row's values depend on that row alone

    def encode(self, frame: pd.DataFrame, remedy: str) -> Array:
        require_design_memory(len(frame), len(self.layout.names), copies=2)
        _require_complete(frame, remedy)
        as_numbers(frame[other_columns(frame[self.numeric])])  # refuses text where numbers were
        for name, levels in self.levels.items():
            level_codes(name, frame[name], levels, remedy)
        if not self.row_wise:
            raise ValueError(
                "The formula uses a statistic of a whole column, such as b.mean(), which new rows "
                "would change. Refit with center(b) or scale(b), or compute that column first."
            )
        return _evaluate(self.spec, frame)


def _evaluate(spec: Any, frame: pd.DataFrame) -> Array:
    with _explained(str(spec.formula)):
        matrix = spec.get_model_matrix(_plain(frame, spec.formula), context={})
        return np.asarray(matrix, dtype=float)[:, _slopes(spec)]


def _is_row_wise(spec: Any, frame: pd.DataFrame, matrix: Array) -> bool:
    """Whether a few rows come out the same on their own as among all the others."""
    if all(
        factor.eval_method.value != "python" for term in spec.formula for factor in term.factors
    ):
        return True
    samples = [[0], [len(frame) - 1], list(range(0, len(frame), len(frame) // 5 + 1))]
    try:
        return all(np.allclose(_evaluate(spec, frame.iloc[rows]), matrix[rows]) for rows in samples)
    except ValueError:
        return False


def parse(text: str, columns: list[str], besides: list[str]) -> Parsed:
    """Read ``y ~ ...``, where ``.`` stands for all other columns ``besides`` these."""
    others = [name for name in columns if name not in besides]
    with _explained(text):
        formula = Formula.from_spec(text, context={"__formulaic_variables_available__": others})
    if not hasattr(formula, "lhs") or any(isinstance(s, tuple) for s in (formula.lhs, formula.rhs)):
        raise ValueError(f"The formula {text!r} must have the form 'y ~ a + b'.")
    if re.search(r"\bcontr\.", text):
        raise ValueError(
            "Each level gets its own column, so a formula takes no contr. coding. An unpenalized "
            "factor's reference is its first level: set the order with C(name, levels=[...])."
        )
    needed = _variables(formula.lhs, columns) | _variables(formula.rhs, columns)
    for name in sorted(needed - set(columns)):
        raise ValueError(
            f"The formula uses {name!r}, which is not a column of the table. {hint(name, columns)} "
            "Put a name with spaces or signs in `backticks`."
        )
    return Parsed(text, formula.lhs, formula.rhs, [name for name in columns if name in needed])


def response(parsed: Parsed, frame: pd.DataFrame, remedy: str) -> Array:
    """The left-hand side's values."""
    used = frame[sorted(_variables(parsed.response, parsed.variables))]
    as_numbers(used)
    _require_complete(used, remedy)
    with _explained(parsed.text):
        values = parsed.response.get_model_matrix(
            _plain(used, parsed.response), context={}, **_OPTIONS
        )
    if values.shape[1] != 1:
        raise ValueError(f"The formula {parsed.text!r} must have one numeric response left of ~.")
    return np.array(values, dtype=float)[:, 0]


def learn_formula(
    parsed: Parsed, frame: pd.DataFrame, remedy: str
) -> tuple[FormulaEncoding, Array]:
    """The encoding of the right-hand side, and these rows in it."""
    needed = _variables(parsed.predictors, parsed.variables)
    inputs = [name for name in parsed.variables if name in needed]
    frame = frame[inputs]
    _require_complete(frame, remedy)
    expressions = [factor.expr for term in parsed.predictors for factor in term.factors]
    for name in other_columns(frame):
        declared = isinstance(frame[name].dtype, pd.CategoricalDtype)
        wrapped = any(e.startswith("C(") and name in e for e in expressions)
        if not declared and (name in expressions or not wrapped):
            require_categories(name, frame[name].value_counts(sort=False))
    require_design_memory(len(frame), _width(parsed, frame), copies=2)
    with _explained(parsed.text):
        plain = _plain(frame, parsed.predictors)
        whole = parsed.predictors.get_model_matrix(plain, context={}, **_OPTIONS)
        spec = whole.model_spec
        matrix = np.asarray(whole, dtype=float)[:, _slopes(spec)]

    categorical = {e for e, (_, state) in spec.encoder_state.items() if "categories" in state}
    position = {old: new for new, old in enumerate(_slopes(spec))}
    groups, factors = {}, []
    for term, columns in spec.term_indices.items():
        if str(term) != "1":
            groups[str(term)] = [position[j] for j in columns]
            if all(factor.expr in categorical for factor in term.factors):
                factors.append(groups[str(term)])
    levels = {}
    for name in inputs:
        for expression in (e for e in categorical if e == name or _wraps(e, name)):
            levels[name] = list(spec.encoder_state[expression][1]["categories"])
            if expression in groups:
                groups.setdefault(name, groups[expression])
    names = [spec.column_names[j] for j in position]
    numeric = [name for name in inputs if name not in {*other_columns(frame), *levels}]
    layout, row_wise = Layout(names, groups, factors), _is_row_wise(spec, frame, matrix)
    return FormulaEncoding(inputs, layout, spec, numeric, levels, row_wise), matrix


def _variables(side: Any, columns: list[str]) -> set[str]:
    """The columns that one side uses, and any other names that formulaic would look for."""
    names = set()
    for expression in (factor.expr for term in side for factor in term.factors):
        # formulaic's own list misses the arguments of stateful transforms, such as scale(a).
        words = {expression, *("".join(match) for match in _NAME.findall(expression))}
        names |= {word if word in columns else word.partition(".")[0] for word in words}
    found = names & set(columns)
    roots = {name.partition(".")[0] for name in found}
    return found | {
        str(name) for name in side.required_variables if name.partition(".")[0] not in roots
    }


def _width(parsed: Parsed, frame: pd.DataFrame) -> int:
    """About how many columns the factors will make."""
    counts = {}
    for name in frame.columns:
        if any(str(term).count(f"C({name})") for term in parsed.predictors):
            counts[f"C({name})"] = frame[name].nunique()
    counts |= {name: frame[name].nunique() for name in other_columns(frame)}
    sizes = [[counts.get(factor.expr, 1) for factor in term.factors] for term in parsed.predictors]
    return int(sum(np.prod(size, dtype=float) for size in sizes))


def _slopes(spec: Any) -> list[int]:
    return [j for term, columns in spec.term_indices.items() if str(term) != "1" for j in columns]


def _wraps(expression: str, name: str) -> bool:
    return bool(re.match(rf"C\(`?{re.escape(name)}`?[,)]", expression))


def _plain(frame: pd.DataFrame, side: Any) -> pd.DataFrame:
    """NumPy types, with floats for arithmetic that could overflow, and no level that no row has."""
    other, columns = set(other_columns(frame)), {}
    expressions = [factor.expr for term in side for factor in term.factors]
    for name in frame.columns:
        column = frame[name].reset_index(drop=True)
        if isinstance(column.dtype, pd.CategoricalDtype):
            columns[name] = column.cat.remove_unused_categories()
        elif name in other:
            columns[name] = column.astype(object)
        else:
            # So that C(year) has the level 2020, and not 2020.0.
            whole = column.dtype.kind in "iu" and any(_wraps(e, name) for e in expressions)
            columns[name] = column.to_numpy(
                bool if column.dtype.kind == "b" else int if whole else float
            )
    return pd.DataFrame(columns, index=pd.RangeIndex(len(frame)))


def _require_complete(frame: pd.DataFrame, remedy: str) -> None:
    for name in frame.columns[frame.isna().any().to_numpy()]:
        gaps = frame[name].isna().to_numpy()
        raise ValueError(
            fault_message(f"Column {name!r}", "missing values (NaN)", gaps, frame.index, remedy)
        )


@contextmanager
def _explained(text: str) -> Iterator[None]:
    """Values that a transform cannot make, such as log(−1), are named later as NaN."""
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)
            yield
    except DataMismatchWarning as error:
        raise ValueError(
            f"A factor in {text!r} has a level that the fit never saw: {error}"
        ) from None
    except (FormulaicError, SyntaxError, TypeError, ValueError) as error:
        raise ValueError(
            f"The formula {text!r} cannot be evaluated: {error} A formula may use the table's "
            "columns, np and formulaic's transforms, with C(...) around text. Compute anything "
            "else as a column first."
        ) from error
