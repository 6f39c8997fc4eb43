"""A formula's design matrix. formulaic evaluates the expressions, and the levels are ours."""

from copy import deepcopy
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.ground.messages import listed, warn
from bayesridge.inputs.columns import (
    as_counts,
    as_numbers,
    is_declared,
    other_columns,
    require_complete,
    require_finite,
    tidy,
)
from bayesridge.inputs.encoding import Encoding
from bayesridge.inputs.expressions import Bounds, Categories, Expression, Numbers, contrast_matrix
from bayesridge.inputs.frames import is_worth_sparse, require_design_memory
from bayesridge.inputs.levels import Coded, Levels, column_levels
from bayesridge.inputs.parsing import Parsed
from bayesridge.inputs.products import Part, Term, Values, factor_part
from bayesridge.inputs.smooths import Smooth, learn_smooth
from bayesridge.inputs.text import require_categories
from bayesridge.linear.terms import Layout


@dataclass(frozen=True)
class Learned:
    """An expression, with what it learned from the training rows."""

    expression: Expression
    state: dict[str, Any]
    bounds: Bounds
    part: Part

    def values(self, frame: pd.DataFrame) -> Array | Coded:
        state = deepcopy(self.state)
        value = self.expression.evaluate(frame, state, self.bounds)
        # A transform that does not find its state learns anew, from these rows.
        if repr(state) != repr(self.state):
            raise ValueError(
                f"This version of formulaic does not recognize what {self.expression.text!r} "
                "learned in the fit. Fit again, or use the version that saved the file."
            )
        return self.read(value)

    def read(self, value: Categories | Numbers) -> Array | Coded:
        if self.part.levels is None:
            if isinstance(value, Categories):
                return as_numbers(tidy(value.data.astype(object).to_frame(self.part.name)))
            return value.matrix
        column = value.data if isinstance(value, Categories) else pd.Series(value.matrix[:, 0])
        return self.part.levels.match(column)

    def is_row_wise(self, frame: pd.DataFrame, whole: Array | Coded) -> bool:
        """Whether a few rows come out the same on their own as among all the others."""
        if self.expression.subject is not None:
            return True
        expected = whole.codes if isinstance(whole, Coded) else whole
        slack = 1e-8 * np.abs(expected).max()
        for rows in [0], [len(frame) - 1], list(range(0, len(frame), len(frame) // 5 + 1)):
            try:
                alone = self.values(frame.iloc[rows])
            except ValueError:
                return False
            found = alone.codes if isinstance(alone, Coded) else alone
            if found.shape != expected[rows].shape or np.abs(found - expected[rows]).max() > slack:
                return False
        return True


@dataclass(frozen=True)
class FormulaEncoding(Encoding):
    """The right-hand side with what its transforms learned from the training rows."""

    dtypes: dict[str, Any]  # of the inputs
    learned: dict[str, Learned]
    terms: list[Term]
    row_wise: bool  # whether a row's values depend on that row alone
    smooths: list[Smooth] = field(default_factory=list)  # their lines follow the terms' columns

    @lazy
    def factor_terms(self) -> list[Term]:
        return [term for term in self.terms if any(part.levels for part in term.parts)]

    @lazy
    def layout(self) -> Layout:
        aliases = {term.name: term.positions for term in self.terms}
        for term in self.factor_terms:  # g and g:x also name C(g) and C(g):x
            bare = (part.levels.name if part.levels else part.name for part in term.parts)
            aliases.setdefault(":".join(bare), term.positions)
        factors = [t.positions for t in self.terms if all(part.categorical for part in t.parts)]
        names = [name for term in self.terms for name in term.names]
        firsts = {j: count for term in self.factor_terms for j, count in term.first_levels.items()}
        lines = [smooth.line_name for smooth in self.smooths]
        return Layout(names + lines, aliases, factors, firsts, lines)

    @lazy
    def ranked(self) -> set[str]:
        """The categorical inputs whose order an expression may read, as ``size > "small"`` does."""
        names = {name for each in self.learned.values() for name in each.expression.ranked}
        return {name for name in names if is_declared(self.dtypes[name])}

    def made_from(self, column: str) -> list[Term]:
        texts = {text for text, each in self.learned.items() if column in each.expression.variables}
        return [term for term in self.terms if any(part.name in texts for part in term.parts)]

    def encode(self, frame: pd.DataFrame) -> tuple[Array, Values]:
        require_design_memory(len(frame), len(self.layout.names) * (not self.is_sparse), copies=2)
        require_complete(frame)
        if not self.row_wise:
            raise ValueError(
                "The formula uses a statistic of a whole column, such as b.mean(), which new rows "
                "would change. Refit with center(b) or scale(b), or compute that column first."
            )
        columns = {name: self._as_in_the_fit(name, frame[name]) for name in self.inputs}
        frame = pd.DataFrame(columns, index=frame.index)
        values = {text: learned.values(frame) for text, learned in self.learned.items()}
        return self.matrix(values, len(frame)), values

    def matrix(self, values: Values, rows: int) -> Array:
        if self.is_sparse:
            return sparse.hstack([term.sparse_columns(values) for term in self.terms], "csr")
        columns = [term.columns(values) for term in self.terms]
        columns += [smooth.line(values) for smooth in self.smooths]
        return np.hstack(columns, dtype=float) if columns else np.empty((rows, 0))

    def _as_in_the_fit(self, name: str, column: pd.Series) -> Any:
        """An expression such as ``size > "small"`` or ``~flag`` depends on its column's dtype."""
        dtype = self.dtypes[name]
        if name in self.levels:
            coded = self.levels[name].match(column)
            values = pd.Series(self.levels[name].values + coded.others, dtype=object)
            if is_declared(dtype):
                categories = list(dict.fromkeys([*dtype.categories, *coded.others]))
                if name in self.ranked and (new := categories[len(dtype.categories) :]):
                    raise ValueError(
                        f"Column {name!r} has the level {listed(new)}, which has no known place "
                        "in the order that the formula reads. Recode or remove those rows."
                    )
                return pd.Categorical(values, categories, dtype.ordered)[coded.codes]
            return values.array[coded.codes]
        if is_declared(column.dtype):
            column = tidy(column.astype(object).to_frame(name))[name]
        numbers = as_numbers(column.to_frame(name))[:, 0]
        if dtype.kind == "b" and np.isin(numbers, (0, 1)).all():
            return numbers == 1
        if dtype.kind not in "iu":
            return numbers
        if column.dtype.kind in "iu":
            return column.array
        is_whole = ((numbers == np.rint(numbers)) & (np.abs(numbers) <= 2**53)).all()
        return numbers.astype(np.int64) if is_whole else numbers


def response(parsed: Parsed, frame: pd.DataFrame, is_survival: bool) -> dict[str, pd.DataFrame]:
    """The left-hand side as ``y``, with the ``trials`` if it is ``cbind(successes, failures)``."""
    columns = [_column(parsed, each, frame) for each in parsed.responses]
    if len(columns) == 1 or is_survival:
        return {"y": pd.concat(columns, axis=1)}
    advice = "cbind takes the counts of successes and of failures, as in cbind(k, n - k)."
    trials = sum(
        as_counts(column, f"The count of {outcome}, {column.columns[0]!r},", advice)
        for outcome, column in zip(("successes", "failures"), columns, strict=True)
    )
    return {"y": columns[0], "trials": pd.DataFrame({"trials": trials}, index=frame.index)}


def _column(parsed: Parsed, left: Expression, frame: pd.DataFrame) -> pd.DataFrame:
    """Its numbers or labels, as one column that is named after it."""
    used = frame[left.variables]
    require_complete(used)
    if left.is_name:
        return used
    value, name = left.evaluate(used, {}, {}), left.text
    if isinstance(value, Categories) and value.contrasts is None:
        order = _factor(left, value).levels
        assert order is not None
        is_ordered = value.levels is not None or getattr(value.data.dtype, "ordered", False)
        dtype = pd.CategoricalDtype(order.values, is_ordered)
        return value.data.astype(object).astype(dtype).to_frame(name)
    if isinstance(value, Categories) or value.matrix.shape[1] != 1:
        raise ValueError(f"The formula {parsed.text!r} must have one numeric response left of ~.")
    return pd.DataFrame({name: value.matrix[:, 0]}, index=frame.index)


def learn_formula(
    parsed: Parsed, frame: pd.DataFrame, tabulated: bool, weights: Array, may_be_sparse: bool
) -> tuple[FormulaEncoding, Array, Values]:
    """The encoding of the right-hand side, these rows in it, and its expressions' values."""
    frame = frame[parsed.inputs]
    require_complete(frame)
    expressions = parsed.expressions
    wrapped = {
        name
        for text, each in expressions.items()
        for name in each.variables
        if text.startswith("C(") or f"{name}.str." in text
    }
    for name in other_columns(frame):
        if not is_declared(frame[name].dtype) and (name in expressions or name not in wrapped):
            require_categories(name, frame[name].value_counts(sort=False), tabulated)
    learned, values = {}, {}
    for text, expression in expressions.items():
        learned[text], values[text] = _learn(expression, frame)
    for part in (learned[each.text].part for each in parsed.offsets):
        if part.categorical or len(part.labels) != 1:
            raise ValueError(f"The formula's {part.name!r} must be one column of numbers.")
    terms, width = [], 0
    for name, members in parsed.terms.items():
        terms.append(Term(name, [learned[each.text].part for each in members], width))
        width += prod(len(part.labels) for part in terms[-1].parts)
    nonzeros = len(frame) * sum(term.nonzeros for term in terms)
    is_sparse = (
        may_be_sparse and not parsed.smooths and is_worth_sparse(len(frame), width, nonzeros)
    )
    require_design_memory(len(frame), width * (not is_sparse), copies=2)
    smooths = []
    for each in parsed.smooths:
        by = learned[each.by.text].part if each.by else None
        smooths += learn_smooth(each, learned[each.x.text].part, by, values, weights)
    encoding = FormulaEncoding(
        inputs=parsed.inputs,
        levels={name: column_levels(name, frame[name]) for name in other_columns(frame)},
        dtypes=frame.dtypes.to_dict(),
        learned=learned,
        terms=terms,
        row_wise=all(learned[text].is_row_wise(frame, values[text]) for text in learned),
        offsets=[each.text for each in parsed.offsets],
        smooths=smooths,
        is_sparse=is_sparse,
    )
    matrix = encoding.matrix(values, len(frame))
    require_finite(matrix, encoding.layout.names, frame.index)
    return encoding, matrix, values


def require_margins(encoding: FormulaEncoding, has_intercept: bool) -> None:
    """Contrasts are differences from the term without their factor, so it must be in the model."""
    if encoding.smooths and not (has_intercept or encoding.layout.factors):
        raise ValueError(
            f"{encoding.smooths[0].name} is centred, so without an intercept the fit would average "
            "0. Keep the intercept."
        )
    present = {frozenset(part.name for part in term.parts) for term in encoding.terms}
    for term in encoding.factor_terms:
        for part in (part for part in term.parts if part.contrasts is not None):
            rest = [other.name for other in term.parts if other is not part]
            if not (frozenset(rest) in present if rest else has_intercept):
                margin = f"the term {':'.join(rest)!r}" if rest else "the intercept"
                raise ValueError(
                    f"The contrasts in {term.name!r} are differences from {margin}, which the "
                    "model lacks. Add it, or leave the contrasts out for one column per level."
                )


def _learn(expression: Expression, frame: pd.DataFrame) -> tuple[Learned, Array | Coded]:
    state: dict[str, Any] = {}
    value = expression.evaluate(frame, state, {})
    if isinstance(value, Numbers):
        part = Part(expression.text, value.labels, categorical=value.categorical)
    else:
        part = _factor(expression, value)
    bounds = {} if expression.is_name else expression.spline_bounds(frame, state)
    learned = Learned(expression, state, bounds, part)
    return learned, learned.read(value)


def _are_sorted_words(values: list[Any], dtype: Any) -> bool:
    """Letters and codes are named for their order. Words, such as low and high, are not."""
    are_words = all(isinstance(value, str) and value[1:].isalpha() for value in values)
    return are_words and values == sorted(values) and not is_declared(dtype)


def _factor(expression: Expression, value: Categories) -> Part:
    text = expression.text
    levels = column_levels(expression.subject or text, value.data)
    if value.levels is not None:
        given = list(value.levels)
        if len(set(given)) < len(given) or not set(levels.values) <= set(given):
            raise ValueError(
                f"The levels= of {text!r} must name each of {listed(levels.values)} once."
            )
        levels = Levels(levels.name, given)
    elif "Poly" in text and _are_sorted_words(levels.values, value.data.dtype):
        warn(
            f"{text!r} takes its levels in the alphabet's order: {listed(levels.values)}. To give "
            "another, pass levels=, or make the column a pandas Categorical or a Polars Enum."
        )
    if value.contrasts is None:
        return Part(text, factor_part(Levels(text, levels.values)).labels, levels, categorical=True)
    require_design_memory(len(levels.values), len(levels.values))
    try:
        table = contrast_matrix(value.contrasts, levels.values)
    except Exception as error:  # the contrasts are the user's Python
        raise ValueError(
            f"The contrasts of {text!r} do not fit its levels, {listed(levels.values)}: {error}"
        ) from error
    if table.empty:
        raise ValueError(f"{text!r} has one level, so it has no contrasts. Drop it.")
    labels = [text + suffix for suffix in table.columns]
    return Part(text, labels, levels, table.to_numpy(dtype=float), categorical=True)
