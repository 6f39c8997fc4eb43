"""From the user's X, y and weights to an encoding and validated rows."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import hint, listed
from bayesridge.inputs.columns import as_numbers, fault_message, missing_cells, require_finite, tidy
from bayesridge.inputs.encoding import Encoding, encode_known, learn_table
from bayesridge.inputs.frames import Table, read_column, read_table, require_same_rows
from bayesridge.inputs.new_rows import FILL, input_frame, new_table
from bayesridge.inputs.observations import Observations, blame
from bayesridge.linear.rows import Rows

DROP = 'Fill them in, or leave those rows out, as compare(..., missing="drop") does.'


@dataclass(frozen=True)
class Usable:
    """The rows that count, as a tidy frame for each argument."""

    frames: dict[str, pd.DataFrame]
    kept: Array  # which of the user's rows those are
    incomplete: int
    gaps: dict[str, int]


def read(
    X: Any, y: Any, weights: Any, groups: Any, missing: str, encoding: Encoding | None = None
) -> Observations:
    """Read tables, or a formula and its table. A Dask partition brings its ``encoding``."""
    if isinstance(X, str):
        return _read_formula(X, y, weights, groups, missing)
    usable, named = usable_frames(X, y, weights, groups, missing)
    frames = usable.frames
    if encoding is None:
        _require_rows(usable)
        encoding = learn_table(frames["X"])
    matrix = encode_known(encoding, frames["X"], DROP)
    rows = Rows(matrix, _values(frames["y"], "y"), _weights(frames))
    return _observations(encoding, rows, usable, named)


def _observations(encoding: Encoding, rows: Rows, usable: Usable, named: bool) -> Observations:
    return Observations(
        encoding=encoding,
        rows=rows,
        named=named,
        weighted=rows.weights is not None,
        incomplete=usable.incomplete,
        weightless=len(usable.kept) - len(rows) - usable.incomplete,
        gaps=usable.gaps,
        index=next(iter(usable.frames.values())).index,
        kept=usable.kept,
        groups=_groups(usable.frames),
    )


def usable_frames(X: Any, y: Any, weights: Any, groups: Any, missing: str) -> tuple[Usable, bool]:
    """Each argument's rows that count, and whether X has names."""
    if y is None:
        raise TypeError("y is missing. Pass X and y, or a formula and a table.")
    table = read_table(X, "X")
    if not len(table.frame.columns):
        raise ValueError("X has no columns. Pass at least one predictor.")
    tables = {"X": table, "y": read_column(y, "y"), **_extras(weights, groups)}
    return _usable(tables, missing), table.named


def read_new(encoding: Encoding, named: bool, X: Any) -> tuple[Array, pd.Index]:
    """New rows in the training encoding, and their index. Each level must have a column."""
    frame = input_frame(encoding, named, new_table(encoding, named, X))
    return encode_known(encoding, frame, FILL), frame.index


def new_weights(weights: Any, count: int) -> Array:
    """The precisions of new rows: one number for all, or one each."""
    given = np.full(count, weights) if np.isscalar(weights) else weights
    values = _values(tidy(read_column(given, "weights").frame), "weights", "Fill them in.")
    if len(values) != count or (values <= 0).any():
        raise ValueError(f"weights must be one positive number, or one for each of {count:,} rows.")
    return values


def _read_formula(text: str, data: Any, weights: Any, groups: Any, missing: str) -> Observations:
    from bayesridge.inputs import formula, parsing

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
    parsed = parsing.parse(text, table.frame, besides=list(by_name.values()))
    used = Table(table.frame[parsed.variables], True, table.indexed)
    usable = _usable({"the table": used, **_extras(**extras)}, missing)
    frame = usable.frames["the table"]
    _require_rows(usable)
    y = formula.response(parsed, frame, DROP)
    encoding, matrix = formula.learn_formula(parsed, frame, DROP)
    observations = _observations(encoding, Rows(matrix, y, _weights(usable.frames)), usable, True)
    return replace(observations, has_intercept=parsed.has_intercept, warnings=parsed.warnings)


def _require_rows(usable: Usable) -> None:
    total = len(usable.kept)
    if usable.kept.any():
        return
    if empty := [name for name, count in usable.gaps.items() if count == total]:
        raise ValueError(
            f"Column {listed(empty)} is empty, so no row is complete. Drop the column."
        )
    raise ValueError(
        f"Too few rows: of {total:,}, each is incomplete or has zero weight.{blame(usable.gaps)}"
    )


def _extras(weights: Any, groups: Any) -> dict[str, Table]:
    given = {"weights": weights, "groups": groups}
    return {name: read_column(value, name) for name, value in given.items() if value is not None}


def _usable(tables: dict[str, Table], missing: str) -> Usable:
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
    gaps: Counter[str] = Counter()
    if missing == "drop":
        for name, frame in frames.items():
            for column, cells in missing_cells(frame).items():
                kept &= ~cells
                gaps[name if name == "groups" else column] = int(cells.sum())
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
    return Usable(frames, kept, incomplete, gaps)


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
