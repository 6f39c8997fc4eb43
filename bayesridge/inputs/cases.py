"""Which rows count: those that are complete, if so asked, and that have weight and trials.

What spreadsheets save around a table is left out unasked: empty rows, and an empty column for a
last separator.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import counted, listed
from bayesridge.inputs.columns import missing_cells, other_columns, refuse_rows, tidy
from bayesridge.inputs.extras import EXTRAS
from bayesridge.inputs.frames import Table, require_same_rows
from bayesridge.inputs.observations import missing_summary
from bayesridge.inputs.responses import successes

_MARKS = {"NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", ".", "?"}  # of a missing value
# What pandas, Polars and PyArrow call a column that has no header.
_UNNAMED = re.compile(r"\s*|Unnamed: \d+|_duplicated_\d+")


@dataclass(frozen=True)
class Cases:
    """The rows that count, as a tidy frame for each argument."""

    frames: dict[str, pd.DataFrame]
    kept: Array  # which of the user's rows those are
    incomplete: int
    gaps: dict[str, int]
    empty: int = 0  # the number of rows that hold nothing at all
    filled: dict[str, Array] = field(default_factory=dict)  # by column, among the user's rows

    def where(self, keep: Array) -> "Cases":
        if keep.all():
            return self
        kept = self.kept.copy()
        kept[self.kept] = keep
        return replace(self, frames={k: f[keep] for k, f in self.frames.items()}, kept=kept)

    def with_trials(self) -> "Cases":
        """A row of no trials has a weight of 0. It is left out once it shows no successes."""
        if "trials" not in self.frames:
            return self
        trials = EXTRAS["trials"].values(self.frames["trials"])
        successes(self.frames["y"], trials)
        return self.where(trials > 0)

    def require_complete(self, fillable: Collection[str]) -> None:
        """``fillable`` are the predictors."""
        cells = [
            (f"Column {name!r}" if name != key else name, name in fillable, gaps, frame.index)
            for key, frame in self.frames.items()
            for name, gaps in missing_cells(frame).items()
        ]
        if not cells:
            return
        subjects, are_fillable, gaps, indexes = zip(*cells, strict=True)
        lost = np.any(gaps, axis=0).sum()
        left = np.any(np.array(gaps)[~np.array(are_fillable)], axis=0).sum()
        remedy = f'Pass missing="drop" to leave out the {counted(lost, "incomplete row")}'
        if left < lost:
            kept = f"{lost - left:,} of them" if left else "them"
            remedy += f', or compare(..., missing="impute") to keep {kept}'
        else:
            remedy += '. missing="impute" fills in only predictors'
        refuse_rows(subjects[0], "missing values (NaN)", gaps[0], indexes[0], f"{remedy}.")

    def with_stand_ins(self, key: str, fillable: Collection[str]) -> "Cases":
        """Observed values in the predictors' gaps, from which an encoding can be learned."""
        frame, filled = self.frames[key].copy(deep=False), {}
        for name in other_columns(frame[list(fillable)]):
            is_text = pd.api.types.is_string_dtype(frame[name].dtype)
            labels = {str(label).strip() for label in frame[name].dropna().unique()}
            if is_text and (marks := labels.intersection(_MARKS)):
                raise ValueError(
                    f"Column {name!r} holds the text {listed(sorted(marks))}. If that marks a gap, "
                    "read it as missing. If it is a level, use .astype('category')."
                )
        for name, gaps in missing_cells(frame[list(fillable)]).items():
            if gaps.all():
                raise ValueError(f"Column {name!r} is empty, so it cannot be imputed. Drop it.")
            rows, seen = np.arange(len(gaps)), np.flatnonzero(~gaps)
            rows[gaps] = seen[np.linspace(0, len(seen) - 1, gaps.sum()).astype(int)]
            frame[name] = _with_integers(frame[[name]].iloc[rows])[name].array
            filled[name] = np.zeros_like(self.kept)
            filled[name][self.kept] = gaps
        return replace(self, frames=self.frames | {key: frame}, filled=filled)

    def require_rows(self) -> None:
        total = len(self.kept)
        if self.kept.any():
            return
        if not total:
            raise ValueError("Too few rows: the table has none. Check how it was read or filtered.")
        if empty := [name for name, count in self.gaps.items() if count == total]:
            raise ValueError(
                f"Column {listed(empty)} is empty, so no row is complete. Drop the column."
            )
        raise ValueError(
            f"Too few rows: of {total:,}, each is incomplete or has zero weight."
            + missing_summary(self.gaps)
        )


def select_cases(
    tables: dict[str, Table], missing: str, sheet: list[pd.DataFrame], fillable: Collection[str]
) -> Cases:
    """Tidy frames without the incomplete rows, if asked, and without rows of zero weight.

    A row that is empty in all of ``sheet``, the user's own columns, is left out unasked.
    ``fillable`` are the columns of the first table that may be imputed.
    """
    require_same_rows(tables)
    index = next((t.frame.index for t in tables.values() if t.indexed), None)
    frames = {}
    for name, table in tables.items():
        frame = table.frame if index is None or table.indexed else table.frame.set_axis(index)
        frames[name] = EXTRAS[name].tidy(frame) if name in EXTRAS else tidy(frame)
    complete = np.ones(len(frame), dtype=bool)
    gaps: Counter[str] = Counter()
    first = next(iter(frames))
    for name, frame in frames.items() if missing != "raise" else ():
        for column, cells in missing_cells(frame).items():
            if missing == "drop" or name != first or column not in fillable:
                complete &= ~cells
                gaps[column] = int(cells.sum())
    cases = Cases(frames, np.ones_like(complete), int((~complete).sum()), gaps).where(complete)
    if missing == "raise" and (empty := _empty_rows(sheet)).any():
        cases = cases.where(~empty)
        restored = {name: _with_integers(frame) for name, frame in cases.frames.items()}
        cases = replace(cases, frames=restored, empty=int(empty.sum()))
    if "weights" in frames:
        cases = cases.where(EXTRAS["weights"].values(cases.frames["weights"]) > 0)
    if missing == "impute" and cases.kept.any():
        return cases.with_stand_ins(first, fillable)
    return cases


def unnamed(columns: Iterable[Any]) -> list[str]:
    return [name for name in columns if isinstance(name, str) and _UNNAMED.fullmatch(name)]


def padding_columns(frame: pd.DataFrame) -> list[str]:
    """Those with neither a name nor a value."""
    return [name for name in unnamed(frame.columns.tolist()) if _blank(frame[[name]]).all()]


def padding_warnings(names: list[str]) -> list[str]:
    what = "columns {}, which have" if names[1:] else "column {}, which has"
    return [f"Left out the empty {what.format(listed(names))} no name."] if names else []


def _empty_rows(frames: list[pd.DataFrame]) -> Array:
    """Which rows are blank in every column of these frames. One column settles it for most."""
    empty = np.asarray(_blank(frames[0].iloc[:, :1]).all(axis=1))
    for frame in frames if empty.any() else ():
        empty[empty] = _blank(frame[empty]).all(axis=1)
    return empty


def _with_integers(frame: pd.DataFrame) -> pd.DataFrame:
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
