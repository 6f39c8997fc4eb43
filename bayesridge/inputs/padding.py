"""What spreadsheets save around a table: empty rows, and an empty column for a last separator."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed
from bayesridge.inputs.columns import other_columns
from bayesridge.inputs.frames import Table

# What pandas, Polars and PyArrow call a column that has no header.
_UNNAMED = re.compile(r"\s*|Unnamed: \d+|_duplicated_\d+")


def unnamed(columns: Iterable[Any]) -> list[str]:
    return [name for name in columns if isinstance(name, str) and _UNNAMED.fullmatch(name)]


def padding_columns(frame: pd.DataFrame) -> list[str]:
    """Those with neither a name nor a value."""
    return [name for name in unnamed(frame.columns.tolist()) if _blank(frame[[name]]).all()]


def padding_warnings(names: list[str]) -> list[str]:
    return [f"Left out the empty column {listed(names)}, which has no name."] if names else []


def without_padding(table: Table) -> tuple[Table, list[str]]:
    """The table without its padding columns, and the warning that says so."""
    if not (table.named and (names := padding_columns(table.frame))):
        return table, []
    return replace(table, frame=table.frame.drop(columns=names)), padding_warnings(names)


def empty_rows(frames: list[pd.DataFrame]) -> Array:
    """Which rows are blank in every column of these frames. One column settles it for most."""
    empty = np.asarray(_blank(frames[0].iloc[:, :1]).all(axis=1))
    for frame in frames if empty.any() else ():
        empty[empty] = _blank(frame[empty]).all(axis=1)
    return empty


def with_integers(frame: pd.DataFrame) -> pd.DataFrame:
    """An empty row makes pandas read integers as floats, which would name a level 2020.0."""
    floats = frame.select_dtypes(np.float64)
    is_whole = ((floats == floats.round()) & (floats.abs() < 2**53)).all()
    return frame.astype(dict.fromkeys(floats.columns[is_whole], np.int64))


def _blank(frame: pd.DataFrame) -> Array:
    """Which cells are missing, or are text of nothing but spaces."""
    blank = frame.isna().to_numpy(dtype=bool, copy=True)
    for name in (name for name in other_columns(frame) if frame[name].dtype.kind not in "mM"):
        spaces = [isinstance(value, str) and not value.strip() for value in frame[name].tolist()]
        blank[:, frame.columns.get_loc(name)] |= np.array(spaces, dtype=bool)
    return blank
