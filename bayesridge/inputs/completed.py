"""Several completed tables as data sets that share one encoding, so that their fits combine."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.ground.parallel import run
from bayesridge.ground.seeds import stream
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.extras import EXTRAS, is_one_number, pieces
from bayesridge.inputs.fitted_table import fitted_variables, with_variables
from bayesridge.inputs.frames import (
    Table,
    are_tables,
    read_table,
    require_design_memory,
    require_same_rows,
)
from bayesridge.inputs.imputation import Imputer
from bayesridge.inputs.subsets import subset
from bayesridge.inputs.survival import read_survival

_FEWEST, _MOST = 20, 50  # tables, by default


def imputed(data: Dataset, count: int | None, seed: int) -> list[Dataset]:
    """By default a table for each percent of the rows that are incomplete."""
    if data.observations.weight_kind == "frequency":
        raise ValueError(
            'missing="impute" draws one value for each row, and with weight_kind="frequency" a row '
            "is many. Repeat the rows instead."
        )
    gaps = data.observations.gaps
    imputer = Imputer(data, fitted_variables(data, "Imputation"), gaps)
    count = count or int(np.clip(100 * np.any(list(gaps.values()), axis=0).mean(), _FEWEST, _MOST))

    require_design_memory(data.observations.tally.fitted, len(data.terms.names), copies=count)

    def table(number: int) -> Dataset:
        return with_variables(data, imputer.complete(stream(seed, "imputation", number)))

    return run(table, range(count), "Imputing")


def one_after_another(arguments: dict[str, Any]) -> tuple[dict[str, Any], int]:
    """``X``, ``y`` and the per-row arguments, with the tables' rows joined; and how many tables."""
    name = "y" if isinstance(arguments["X"], str) else "X"
    tables = [read_table(each, f"Table {k}") for k, each in enumerate(arguments[name], 1)]
    first, count = tables[0], len(tables)
    if count < 2:
        raise ValueError("The list has one table. Pass the table itself, or two or more.")
    for k, table in enumerate(tables, 1):
        if set(table.frame.columns) != set(first.frame.columns) or len(table.frame) != len(
            first.frame
        ):
            raise ValueError(
                f"Table {k} differs from the first in its columns or in its number of rows. "
                "Completed tables are copies of one table, with other values in its gaps."
            )

        index = table.frame.index
        if not index.equals(first.frame.index) and index.isin(first.frame.index).all():
            raise ValueError(
                f"Table {k} has its rows in another order than the first. Sort them alike."
            )

    def joined(parts: list[Table]) -> Table:
        frame = pd.concat([part.frame.set_axis(first.frame.index) for part in parts])
        return Table(frame, parts[0].named, first.indexed)

    def repeated(argument: str, value: Any) -> Table:
        column = (
            read_survival(value)
            if getattr(getattr(value, "dtype", 0), "names", 0)
            else read_table(value, argument)
        )
        require_same_rows({"the table": first, argument: column})
        return joined([column] * count)

    found: dict[str, Any] = {name: joined(tables)}
    if name == "X" and (y := arguments["y"]) is not None:
        is_each = isinstance(y, list | tuple) and len(y) == count and np.ndim(y[0]) > 0
        if is_each:
            found["y"] = joined(columns := [read_table(each, "y") for each in y])
            for table, column in zip(tables, columns, strict=True):
                require_same_rows({"X": table, "y": column})
        else:
            found["y"] = y if isinstance(y, str) else repeated("y", y)
    for key in EXTRAS.keys() - {"pooled"}:
        if (
            (value := arguments[key]) is None
            or is_one_number(key, value)
            or are_names(value, first)
        ):
            continue
        parts = pieces(key, value, first.frame.columns)
        parts = [each if isinstance(each, str) else repeated(key, each).frame for each in parts]
        found[key] = parts if parts[1:] else parts[0]
    return found, count


def are_names(value: Any, table: Table) -> bool:
    names = value if isinstance(value, list | tuple) and len(value) != len(table.frame) else [value]
    return all(isinstance(name, str) for name in names)


def parted(data: Dataset, count: int) -> list[Dataset]:
    """The reverse, once the rows are read."""
    whole = data.observations
    assert whole.kept is not None and whole.index is not None
    kept, size = whole.kept.reshape(count, -1), whole.tally.fitted // count
    if (kept != kept[0]).any():
        raise ValueError(
            "The tables differ in which rows are incomplete or have no weight. Fill the same cells "
            "in every table."
        )
    lost = {k: getattr(whole.tally, k) // count for k in ("incomplete", "weightless", "empty")}
    found = []
    for start in range(0, count * size, size):
        own = subset(data, np.arange(start, start + size))
        tally = replace(own.observations.tally, **lost)
        observations = replace(
            own.observations, kept=kept[0], index=whole.index[:size], tally=tally
        )
        found.append(replace(own, observations=observations, warnings=data.warnings))
    return found


def is_list(X: Any, y: Any) -> bool:
    return are_tables(y if isinstance(X, str) else X)
