"""Arguments with a value for each row, given as a column or as the name of one in the table."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import hint
from bayesridge.inputs.columns import as_counts, as_vector, refuse_rows, tidy
from bayesridge.inputs.frames import Table, read_column, read_table, require_same_rows
from bayesridge.inputs.levels import combined, exact_codes, label_codes, tidy_labels


@dataclass(frozen=True)
class Extra:
    """How to read one argument. Its frame's columns are named after it, for error messages."""

    values: Callable[[pd.DataFrame], Array]  # checks the rows that count, and converts them
    tidy: Callable[[pd.DataFrame], pd.DataFrame] = tidy
    columns: int = 1  # the most that it may have
    scalar: bool = False  # whether one number may stand for every row
    crossed: bool = False  # whether a:b names the combinations of two columns' labels


def _weights(frame: pd.DataFrame) -> Array:
    weights = as_vector(frame, "weights")
    advice = "A weight must be 0 or more."
    refuse_rows("weights", "negative values", weights < 0, frame.index, advice)
    return weights


def _offsets(frame: pd.DataFrame) -> Array:
    advice = "The log of an exposure of 0 is -inf: leave such rows out, or correct them."
    return as_vector(frame, "offset", infinite=advice)


def _log_exposures(frame: pd.DataFrame) -> Array:
    exposures = as_vector(frame, "exposure")
    advice = (
        "It is the time or size at risk itself, not its logarithm. A row with none can have no "
        "count, so leave such rows out."
    )
    refuse_rows("exposure", "values of 0 or less", exposures <= 0, frame.index, advice)
    return np.log(exposures)


def _trials(frame: pd.DataFrame) -> Array:
    return as_counts(frame, "trials", "Give each row's number of trials, a whole number.")


EXTRAS = {
    "weights": Extra(_weights),
    "groups": Extra(lambda frame: exact_codes(frame)[:, 0], tidy=lambda frame: frame, crossed=True),
    "clusters": Extra(label_codes, tidy_labels, columns=2, crossed=True),
    "strata": Extra(label_codes, tidy_labels, crossed=True),
    "pooled": Extra(label_codes, tidy_labels),  # ``pooling.py`` reads its levels
    "offset": Extra(_offsets, scalar=True),
    "exposure": Extra(_log_exposures, scalar=True),
    "trials": Extra(_trials, scalar=True),
}


def pieces(name: str, value: Any, columns: Iterable[str]) -> list[Any]:
    """The members of a list of names or of columns. Any other value, labels too, is one piece."""
    if EXTRAS[name].columns == 1 or not isinstance(value, list | tuple) or not value:
        return [value]
    if len(value) <= EXTRAS[name].columns:
        several = all(isinstance(piece, str) or hasattr(piece, "__len__") for piece in value)
    else:
        names = all(isinstance(piece, str) for piece in value)
        several = names and len(set(value) & set(columns)) == len(value)
    return list(value) if several else [value]


def is_one_number(name: str, value: Any) -> bool:
    return EXTRAS[name].scalar and isinstance(value, Real) and not isinstance(value, bool)


def named_columns(given: Mapping[str, Any], table: Table) -> list[str]:
    """The table's columns that these arguments name, which are therefore not predictors."""
    found, columns = [], table.frame.columns
    for name, value in given.items():
        for piece in pieces(name, value, columns):
            if not isinstance(piece, str):
                continue
            if not table.named:
                raise TypeError(
                    f"{name} is the text {piece!r}, but X has no column names. Pass the column "
                    "itself, with one value per row."
                )
            for column in _members(name, piece, columns):
                if column not in columns:
                    raise ValueError(
                        f"{name} names {column!r}, which is not a column. {hint(column, columns)}"
                    )
                found.append(column)
    return list(dict.fromkeys(found))


def _members(name: str, piece: str, columns: pd.Index) -> list[str]:
    if piece in columns or not EXTRAS[name].crossed:
        return [piece]
    return [member if member in columns else member.strip() for member in piece.split(":")]


def read_extra(name: str, value: Any, table: Table) -> Table:
    """One argument's columns. :func:`named_columns` has checked the names in it."""
    most = EXTRAS[name].columns
    parts = [_piece(name, piece, table) for piece in pieces(name, value, table.frame.columns)]
    require_same_rows({f"{name}[{j}]": part for j, part in enumerate(parts)})
    arrays = [column.array for part in parts for _, column in part.frame.items()]
    if not 1 <= len(arrays) <= most:
        raise ValueError(
            f"{name} has {len(arrays):,} columns. Pass one, or at most {most}, with one value "
            "per row."
        )
    labels = [name] if len(arrays) == 1 else [f"{name}[{j}]" for j in range(len(arrays))]
    index = next((part.frame.index for part in parts if part.indexed), None)
    frame = pd.DataFrame(dict(zip(labels, arrays, strict=True)), index=index, copy=False)
    return Table(frame, True, index is not None)


def _piece(name: str, piece: Any, table: Table) -> Table:
    if isinstance(piece, str):
        frame = table.frame[list(dict.fromkeys(_members(name, piece, table.frame.columns)))]
        if frame.shape[1] > 1:
            frame = combined(frame).to_frame(piece)
        return Table(frame, True, table.indexed)
    if is_one_number(name, piece):
        piece = np.full(len(table.frame), float(piece))
    return read_column(piece, name) if EXTRAS[name].columns == 1 else read_table(piece, name)
