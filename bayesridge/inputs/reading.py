"""From the user's X, y and per-row arguments to an encoding and validated rows.

``given`` holds those of the arguments in ``extras.py`` that the user passed, by name.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.inputs.columns import DROP, as_vector, tidy
from bayesridge.inputs.encoding import Encoding, encode_known, formula_offsets, learn_table
from bayesridge.inputs.extras import EXTRAS, named_columns, offsets, read_extra
from bayesridge.inputs.frames import Table, read_column, read_table
from bayesridge.inputs.observations import Observations, Tally, few_values
from bayesridge.inputs.padding import padding_columns, padding_warnings, without_padding
from bayesridge.inputs.pooling import label_table, learn_pooling, pooled_columns
from bayesridge.inputs.responses import Response, read_response
from bayesridge.inputs.usable import Usable, usable_rows
from bayesridge.linear.rows import Rows


def read(
    X: Any,
    y: Any,
    given: Mapping[str, Any],
    missing: str,
    response: Response,
    pooled: Sequence[str] = (),
) -> Observations:
    """Read tables in memory, or a formula and its table."""
    if isinstance(X, str):
        return _read_formula(X, y, given, missing, response, pooled)
    table, warnings = without_padding(read_table(X, "X"))
    factors = pooled_columns(pooled, table)
    usable, named = usable_frames(table, y, given, missing, factors)
    usable.require_rows()
    encoding = learn_table(usable.frames["X"])
    matrix = encode_known(encoding, usable.frames["X"], DROP)
    observations = _observations(encoding, matrix, usable, response, named, factors)
    return replace(observations, warnings=warnings)


def usable_frames(
    X: Any,
    y: Any,
    given: Mapping[str, Any],
    missing: str,
    factors: dict[str, list[str]] | None = None,
) -> tuple[Usable, bool]:
    """Each argument's rows that count, and whether X has names."""
    if y is None:
        raise TypeError("y is missing. Pass X and y, or a formula and a table.")
    table, column = read_table(X, "X"), read_column(y, "y")
    labels = label_table(factors or {}, table)
    tables = {
        "X": predictors(table, given, labels["pooled"].frame.columns if labels else ()),
        **labels,
        "y": replace(column, frame=column.frame.set_axis(["y"], axis=1)),
        **{name: read_extra(name, value, table) for name, value in given.items()},
    }
    return usable_rows(tables, missing, [column.frame, table.frame]).with_trials(), table.named


def predictors(table: Table, given: Mapping[str, Any], pooled: Collection[str] = ()) -> Table:
    """X without the columns that other arguments name."""
    if taken := [*named_columns(given, table), *pooled]:
        table = replace(table, frame=table.frame.drop(columns=taken))
    if not len(table.frame.columns) and not len(pooled):
        raise ValueError("X has no columns to fit. Pass at least one predictor.")
    return table


def make_rows(
    matrix: Array, usable: Usable, response: Response, in_partition: bool = False
) -> tuple[Rows, Tally]:
    """The rows that are fitted, and what became of the user's."""
    values = {}
    for name in (
        name for name in usable.frames if name in EXTRAS and name not in ("groups", "pooled")
    ):
        special = EXTRAS[name].partition_values if in_partition else None
        values[name] = (special or EXTRAS[name].values)(usable.frames[name])
    if "exposure" in values:
        values["offset"] = values.pop("exposure") + values.get("offset", 0)
    y = response.values(usable.frames["y"], values.get("trials"))
    suspects = np.flatnonzero((matrix[:20] == y[:20, None]).all(axis=0))
    copies = {int(j) for j in suspects if np.array_equal(matrix[:, j], y)}
    if "trials" in values:
        y, values["weights"] = y / values["trials"], values.get("weights", 1) * values["trials"]
    distinct = {"y": few_values(y)}
    if "clusters" in values:
        labels = zip(usable.frames["clusters"], values["clusters"].T, strict=True)
        distinct |= {name: few_values(column) for name, column in labels}
    if "offset" in values and response.kind == "numbers":
        y = y - values["offset"]
    weightless = len(usable.kept) - len(y) - usable.incomplete - usable.empty
    rows = replace(Rows(matrix, y), **values)
    counts = len(y), usable.incomplete, weightless
    return rows, Tally(*counts, usable.gaps, distinct, copies, usable.empty)


def new_weights(weights: Any, count: int, name: str = "weights") -> Array:
    """The precisions or the trials of new rows: one number for all, or one each."""
    given = np.full(count, weights) if np.isscalar(weights) else weights
    values = as_vector(tidy(read_column(given, name).frame), name, "Fill them in.")
    if len(values) != count or (values <= 0).any():
        raise ValueError(f"{name} must be one positive number, or one for each of {count:,} rows.")
    return values


def _read_formula(
    text: str,
    data: Any,
    given: Mapping[str, Any],
    missing: str,
    response: Response,
    pooled: Sequence[str],
) -> Observations:
    from bayesridge.inputs import formula, parsing

    table = None if data is None else read_table(data, "The table")
    if table is None or not table.named:
        raise TypeError(
            f"X is the text {text!r}, so it is read as a formula, and the second argument must be "
            "a table with named columns: compare('y ~ a + b', frame)."
        )
    factors = pooled_columns(pooled, table)
    labels = label_table(factors, table)
    besides = [*named_columns(given, table), *(labels["pooled"].frame.columns if labels else ())]
    padding = padding_columns(table.frame)
    parsed = parsing.parse(
        text, table.frame, [*besides, *padding], factors, response.kind == "labels"
    )
    if parsed.failures:
        if "trials" in given:
            raise ValueError(f"The cbind in {text!r} gives the trials, so leave trials= out.")
        response = read_response(response.kind, response.event, has_trials=True)
    used = replace(table, frame=table.frame[parsed.variables])
    extras = {name: read_extra(name, value, table) for name, value in given.items()}
    usable = usable_rows({"the table": used, **labels, **extras}, missing, [table.frame])
    usable.require_rows()
    left = formula.response(parsed, usable.frames["the table"], DROP)
    usable = replace(usable, frames=usable.frames | left).with_trials()
    usable.require_rows()
    frames = usable.frames
    encoding, matrix, values = formula.learn_formula(parsed, frames["the table"], DROP)
    if parts := formula_offsets(encoding, values):
        parts += [offsets(frames["offset"])] if "offset" in frames else []
        total = pd.DataFrame({"offset": np.sum(parts, axis=0)}, index=frames["y"].index)
        usable = replace(usable, frames=frames | {"offset": total})
    return replace(
        _observations(encoding, matrix, usable, response, True, factors),
        has_intercept=parsed.has_intercept,
        warnings=parsed.warnings + padding_warnings(padding if parsed.has_dot else []),
        extras={"trials": None} if parsed.failures else {},
    )


def _observations(
    encoding: Encoding,
    matrix: Array,
    usable: Usable,
    response: Response,
    named: bool,
    factors: dict[str, list[str]],
) -> Observations:
    frames = usable.frames
    response = response.learn(frames["y"])
    rows, tally = make_rows(matrix, usable, response)
    return Observations(
        encoding=encoding,
        rows=rows,
        named=named,
        tally=tally,
        response=response.kind,
        labels=response.labels,
        index=frames["y"].index,
        kept=usable.kept,
        groups=EXTRAS["groups"].values(frames["groups"]) if "groups" in frames else None,
        pooling=learn_pooling(factors, frames["pooled"]) if factors else None,
    )
