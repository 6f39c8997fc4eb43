"""From the user's X, y and weights to an encoding and validated rows."""

from typing import Any

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import counted, hint, listed
from bayesridge.inputs.columns import as_numbers, fault_message, require_finite, tidy
from bayesridge.inputs.encoding import Encoding, learn_table
from bayesridge.inputs.frames import Table, read_column, read_table, require_same_rows
from bayesridge.inputs.observations import Observations
from bayesridge.linear.rows import Rows

DROP = 'Fill them in, or leave those rows out, as compare(..., missing="drop") does.'
_TRANSFORM = (
    "A transform in the formula is undefined there, as log is below 0. Change or filter it."
)


def read(
    X: Any, y: Any, weights: Any, groups: Any, missing: str, encoding: Encoding | None = None
) -> Observations:
    """Read tables, or a formula and its table. A Dask partition brings its ``encoding``."""
    if isinstance(X, str):
        return _read_formula(X, y, weights, groups, missing)
    frames, kept, incomplete, named = usable_frames(X, y, weights, groups, missing)
    if encoding is None:
        _require_rows(read_table(X, "X").frame if not kept.any() else frames["X"], kept)
        encoding = learn_table(frames["X"])
    matrix = _encoded(encoding, frames["X"], DROP)
    rows = Rows(matrix, _values(frames["y"], "y"), _weights(frames))
    return _observations(encoding, rows, frames, kept, incomplete, named=named)


def _observations(
    encoding: Encoding,
    rows: Rows,
    frames: dict[str, pd.DataFrame],
    kept: Array,
    incomplete: int,
    *,
    named: bool,
    has_intercept: bool = True,
) -> Observations:
    return Observations(
        encoding=encoding,
        rows=rows,
        named=named,
        weighted=rows.weights is not None,
        incomplete=incomplete,
        weightless=len(kept) - len(rows) - incomplete,
        has_intercept=has_intercept,
        index=next(iter(frames.values())).index,
        kept=kept,
        groups=_groups(frames),
    )


def usable_frames(
    X: Any, y: Any, weights: Any, groups: Any, missing: str
) -> tuple[dict[str, pd.DataFrame], Array, int, bool]:
    """Each argument's rows that count, which those are, how many had gaps, and if X has names."""
    if y is None:
        raise TypeError("y is missing. Pass X and y, or a formula and a table.")
    table = read_table(X, "X")
    if not len(table.frame.columns):
        raise ValueError("X has no columns. Pass at least one predictor.")
    tables = {"X": table, "y": read_column(y, "y"), **_extras(weights, groups)}
    return *_usable(tables, missing), table.named


def read_new(encoding: Encoding, named: bool, X: Any) -> tuple[Array, pd.Index]:
    """New rows in the training encoding: by name if both tables have names, else by position."""
    inputs = encoding.inputs
    if isinstance(X, pd.Series) and named and set(inputs) <= set(map(str, X.index)):
        X = X.to_frame().T.infer_objects()  # one row of a table
    table = read_table(X, "X")
    frame = table.frame
    if table.named and (named or set(inputs) <= set(frame.columns)):
        if absent := [name for name in inputs if name not in frame.columns]:
            raise ValueError(
                f"X lacks the column {listed(absent)}, which the fit used. "
                f"Its columns are {listed(frame.columns)}."
            )
        frame = frame[inputs]
    elif frame.shape[1] == len(inputs):
        frame = frame.set_axis(pd.Index(inputs, dtype=object), axis=1)
    else:
        raise ValueError(
            f"X has {counted(frame.shape[1], 'column')}, but the fit used {len(inputs):,}: "
            f"{listed(inputs)}. Pass a single row as [[...]]."
        )
    return _encoded(encoding, tidy(frame), "Fill them in, or leave those rows out."), frame.index


def new_weights(weights: Any, count: int) -> Array:
    """The precisions of new rows: one number for all, or one each."""
    given = np.full(count, weights) if np.isscalar(weights) else weights
    values = _values(tidy(read_column(given, "weights").frame), "weights", "Fill them in.")
    if len(values) != count or (values <= 0).any():
        raise ValueError(f"weights must be one positive number, or one for each of {count:,} rows.")
    return values


def _read_formula(text: str, data: Any, weights: Any, groups: Any, missing: str) -> Observations:
    from bayesridge.inputs import formula

    table = None if data is None else read_table(data, "The table")
    if table is None or not table.named:
        raise TypeError(
            f"X is the text {text!r}, so it is read as a formula, and the second argument must be "
            "a table with named columns: compare('y ~ a + b', frame)."
        )
    columns = table.frame.columns.tolist()
    extras = {"weights": weights, "groups": groups}
    by_name = {key: value for key, value in extras.items() if isinstance(value, str)}
    for key, name in by_name.items():
        if name not in columns:
            raise ValueError(f"{key} names {name!r}, which is not a column. {hint(name, columns)}")
        extras[key] = table.frame[name]
    parsed = formula.parse(text, columns, besides=list(by_name.values()))
    used = Table(table.frame[parsed.variables], True, table.indexed)
    frames, kept, incomplete = _usable({"the table": used, **_extras(**extras)}, missing)
    frame = frames["the table"]
    _require_rows(used.frame, kept)
    y = formula.response(parsed, frame, DROP)
    require_finite(y[:, None], ["The response"], frame.index, _TRANSFORM, "{}")
    encoding, matrix = formula.learn_formula(parsed, frame, DROP)
    if not encoding.layout.names:
        raise ValueError(f"The formula {text!r} has no predictors. Add at least one.")
    require_finite(matrix, encoding.layout.names, frame.index, _TRANSFORM)
    rows = Rows(matrix, y, _weights(frames))
    return _observations(
        encoding, rows, frames, kept, incomplete, named=True, has_intercept=parsed.has_intercept
    )


def _require_rows(frame: pd.DataFrame, kept: Array) -> None:
    if kept.any():
        return
    if len(frame) and len(empty := frame.columns[tidy(frame).isna().all().to_numpy()]):
        raise ValueError(
            f"Column {listed(empty)} is empty, so no row is complete. Drop the column."
        )
    raise ValueError(f"Too few rows: of {len(kept):,}, each is incomplete or has zero weight.")


def _extras(weights: Any, groups: Any) -> dict[str, Table]:
    given = {"weights": weights, "groups": groups}
    return {name: read_column(value, name) for name, value in given.items() if value is not None}


def _usable(tables: dict[str, Table], missing: str) -> tuple[dict[str, pd.DataFrame], Array, int]:
    """Tidy frames without the incomplete rows, if asked, and without rows of zero weight."""
    require_same_rows(tables)
    index = next((t.frame.index for t in tables.values() if t.indexed), None)
    frames = {}
    for name, table in tables.items():
        frame = table.frame if index is None or table.indexed else table.frame.set_axis(index)
        label = name if name in ("y", "weights") else None
        frames[name] = (
            frame if name == "groups" else tidy(frame.set_axis([label], axis=1) if label else frame)
        )
    kept = np.ones(len(frame), dtype=bool)
    if missing == "drop":
        for frame in frames.values():
            kept &= ~_gaps(frame)
    incomplete = int((~kept).sum())
    if "weights" in frames:
        complete = frames["weights"][kept]
        weights = _values(complete, "weights")
        if (negative := weights < 0).any():
            advice = "Weights are precisions, so they must be 0 or more."
            raise ValueError(
                fault_message("weights", "negative values", negative, complete.index, advice)
            )
        kept[kept] = weights > 0
    if not kept.all():
        frames = {name: frame[kept] for name, frame in frames.items()}
    return frames, kept, incomplete


def _gaps(frame: pd.DataFrame) -> Array:
    """Arrow and nullable floats can hold NaN beside their own missing value."""
    gaps = frame.isna().to_numpy().any(axis=1)
    for name, dtype in frame.dtypes.items():
        if not isinstance(dtype, np.dtype) and dtype.kind == "f":
            gaps |= np.isnan(frame[name].to_numpy(dtype=float, na_value=np.nan))
    return gaps


def _encoded(encoding: Encoding, frame: pd.DataFrame, remedy: str) -> Array:
    matrix = encoding.encode(frame, remedy)
    require_finite(matrix, encoding.layout.names, frame.index, remedy)
    return matrix


def _values(frame: pd.DataFrame, name: str, remedy: str = DROP) -> Array:
    values = as_numbers(frame, name)
    require_finite(values, [name], frame.index, remedy, "{}")
    return values[:, 0]


def _weights(frames: dict[str, pd.DataFrame]) -> Array | None:
    return _values(frames["weights"], "weights") if "weights" in frames else None


def _groups(frames: dict[str, pd.DataFrame]) -> Array | None:
    if "groups" not in frames:
        return None
    labels = frames["groups"].iloc[:, 0]
    if (gaps := labels.isna().to_numpy()).any():
        raise ValueError(fault_message("groups", "missing values", gaps, labels.index, DROP))
    return pd.factorize(labels, sort=True)[0]
