"""The pairs of tables whose average predictions a marginal effect compares."""

from collections.abc import Iterator, Mapping
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import hint, listed, warn
from bayesridge.inputs.by_column import keys
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.fitted_table import Variables, as_table
from bayesridge.inputs.frames import read_column
from bayesridge.inputs.levels import Coded, column_levels
from bayesridge.inputs.variables import Variable

_STEP = 1e-4  # in sds, for a derivative
_MOST_GROUPS = 50


class Change(NamedTuple):
    """Of one variable, between two values or codes. Without them it is a derivative."""

    name: str
    variable: str
    ends: tuple[Any, Any] | None = None

    def tables(
        self, data: Dataset, known: Variables, whole: Variable
    ) -> tuple[Variables, Variables, Array]:
        """Before and after, and each row's step. ``whole`` is the variable in all fitted rows."""
        values, labels = known[self.variable]
        if self.ends:
            low, high = (np.full(len(values), end) for end in self.ends)
        else:
            low, high = values - (h := _STEP * whole.values.std()), values + h
            if not all(_is_defined(data, known, self.variable, each) for each in (low, high)):
                low, high = (
                    np.clip(each, whole.values.min(), whole.values.max()) for each in (low, high)
                )
        before, after = (known | {self.variable: Variable(each, labels)} for each in (low, high))
        return before, after, np.ones(len(values)) if self.ends else high - low


def read_changes(data: Dataset, known: Variables, of: Any) -> list[Change]:
    """By default, of every variable that has a slope or a curve."""
    encoding, found = data.observations.encoding, []
    learned = getattr(encoding, "learned", {})
    used = {
        k for text in learned.keys() - encoding.offsets for k in learned[text].expression.variables
    }
    inputs = [name for name in encoding.inputs if name in used or not learned]
    for key in inputs if of is None else keys(of):
        if (name := str(key)) not in inputs:
            what = (
                "is pooled, so it has no effect to average"
                if name in known
                else "is no variable of the model"
            )
            raise ValueError(f"of names {name!r}, which {what}. {hint(name, inputs)}")
        (values, labels), distinct = known[name], np.unique(known[name].values)
        if isinstance(of, Mapping) and of[key] is not None:
            if np.shape(of[key]) != (2,):
                raise ValueError(
                    f"of gives {of[key]!r} for {name!r}. Give two values, as (from, to)."
                )
            low, high = (_code("of", name, known[name], end) for end in of[key])
            found.append(Change(f"{name}[{of[key][1]} vs {of[key][0]}]", name, (low, high)))
        elif labels is not None:
            found += [Change(f"{name}[{labels[k]}]", name, (0, k)) for k in range(1, len(labels))]
        elif distinct.tolist() == [0, 1]:
            found.append(Change(name, name, (0.0, 1.0)))
        elif len(distinct) > 1 and not _has_steps(data, known, name, values):
            found.append(Change(name, name))
        else:
            why = "enters the model in steps" if len(distinct) > 1 else "is constant"
            message = f"{name!r} {why}, so it has no derivative. "
            message += f"Compare two values, with of={{{name!r}: (a, b)}}."
            if of is not None:
                raise ValueError(message)
            warn(f"Left out: {message}")
    if not found:
        raise ValueError("There is no variable whose effect could be averaged. Name one with of=.")
    return found


def read_settings(known: Variables, at: Any) -> Iterator[tuple[dict[str, Any], Variables]]:
    """For each combination of ``at``'s values: those that were listed, and the table."""
    if not isinstance(at := {} if at is None else at, Mapping):
        raise TypeError(
            "at must map variables to values, such as {'age': 50} or {'age': [40, 60]}."
        )
    for name in (str(key) for key in at if str(key) not in known):
        raise ValueError(
            f"at names {name!r}, which is no variable of the model. {hint(name, known)}"
        )
    if not all(len(keys(each)) for each in at.values()):
        raise ValueError("at has an empty list. Give at least one value for each variable.")
    for values in product(*map(keys, at.values())):
        fixed = dict(known)
        for name, value in zip(map(str, at), values, strict=True):
            code = _code("at", name, known[name], value)
            fixed[name] = Variable(np.full(len(known[name].values), code), known[name].labels)
        yield {str(k): v for k, v in zip(at, values, strict=True) if np.ndim(at[k])}, fixed


def read_groups(data: Dataset, known: Variables, by: Any) -> list[tuple[dict[str, Any], Array]]:
    """Each group's label under the name of ``by``, and its rows."""
    kept = data.observations.kept
    assert kept is not None
    if by is None:
        return [({}, np.arange(kept.sum()))]
    if isinstance(by, str):
        if by not in known:
            raise ValueError(
                f"by names {by!r}, which is no variable of the model. {hint(by, known)} For any "
                "other column, pass the column itself."
            )
        name, column = by, as_table({by: known[by]})[by]
    else:
        table = read_column(by, "by")
        if len(table.frame) != len(kept):
            raise ValueError(f"by has {len(table.frame):,} values for {len(kept):,} rows.")
        name, column = table.frame.columns[0] if table.named else "by", table.frame.iloc[kept, 0]
    levels = column_levels(name, column)
    if len(levels.values) > _MOST_GROUPS:
        raise ValueError(
            f"by takes up to {_MOST_GROUPS} groups, and {name!r} has {len(levels.values):,} "
            f"values. Group them, or fix some with at={{{name!r}: [...]}}."
        )
    codes = levels.match(column).codes
    return [({name: label}, np.flatnonzero(codes == k)) for k, label in enumerate(levels.values)]


def _code(argument: str, name: str, variable: Variable, value: Any) -> Any:
    if variable.labels is None:
        if not (isinstance(value, Real | np.bool_) and np.isfinite(float(value))):
            raise ValueError(f"{argument} gives {value!r} for {name!r}, which holds numbers.")
        return float(value)
    if value not in variable.labels:
        raise ValueError(
            f"{argument} gives {value!r} for {name!r}, whose levels are {listed(variable.labels)}."
        )
    return variable.labels.index(value)


def _expressions(data: Dataset, known: Variables, name: str, values: Array) -> list[Any]:
    """The formula's expressions that read a variable, at these values of it."""
    learned = getattr(data.observations.encoding, "learned", {}).values()
    table: pd.DataFrame = as_table(known | {name: Variable(values)})
    with np.errstate(all="ignore"):
        return [each.values(table) for each in learned if name in each.expression.variables]


def _is_defined(data: Dataset, known: Variables, name: str, values: Array) -> bool:
    """A root or a spline may have no value just beyond the variable's range."""
    try:
        return all(np.isfinite(each).all() for each in _expressions(data, known, name, values))
    except ValueError:
        return False


def _has_steps(data: Dataset, known: Variables, name: str, values: Array) -> bool:
    """Whether some expression jumps or stands still, in every row, when the variable is nudged."""
    nudged = values + _STEP * values.std() * np.where(values < values.max(), 1, -1)
    try:
        pairs = zip(*(_expressions(data, known, name, x) for x in (values, nudged)), strict=True)
    except ValueError:
        return True
    for before, after in pairs:
        if isinstance(before, Coded):
            return True
        moves = np.abs(1.0 * after - before).max(axis=1)
        if np.ptp(1.0 * before) and not ((moves > 0) & (moves < 0.01 * np.std(before))).any():
            return True
    return False
