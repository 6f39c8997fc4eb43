"""What kind each column is, and its values as float64."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse

from bayesridge.ground.arrays import Array
from bayesridge.ground.blocks import weighted_sums
from bayesridge.ground.messages import listed
from bayesridge.inputs.text import date_message, number_message

_FILL = 'Fill them in, or leave those rows out, as compare(..., missing="drop") does.'
_REMOVE = "Correct or remove those rows."

_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATES = {"datetime64", "datetime", "date", "time", "timedelta64", "timedelta", "period"}


def is_number_type(dtype: Any) -> bool:
    """NumPy, nullable and Arrow numbers and booleans."""
    numeric = types.is_numeric_dtype(dtype) and not types.is_complex_dtype(dtype)
    return numeric or (types.is_bool_dtype(dtype) and not is_declared(dtype))


def is_declared(dtype: Any) -> bool:
    """Whether the dtype itself says that the column is categorical."""
    return isinstance(dtype, pd.CategoricalDtype)


def other_columns(frame: pd.DataFrame) -> list[str]:
    """The columns whose dtype is not a number's."""
    dtypes = frame.dtypes.tolist()
    other = {dtype for dtype in set(dtypes) if not is_number_type(dtype)}
    if not other:
        return []
    return [name for name, dtype in zip(frame.columns, dtypes, strict=True) if dtype in other]


def tidy(frame: pd.DataFrame) -> pd.DataFrame:
    """Leave only number, categorical and object columns, with blank text made missing."""
    names = other_columns(frame)
    if not names:
        return frame
    columns = {name: frame[name].array for name in frame.columns}
    columns |= {name: _tidy_column(name, frame[name]).array for name in names}
    return pd.DataFrame(columns, index=frame.index, copy=False)


def _tidy_column(name: str, column: pd.Series) -> pd.Series:
    if is_declared(column.dtype):
        return column
    values = column.astype(object)
    present = values.dropna()
    kind = types.infer_dtype(present)
    if kind == "boolean" or (kind == "integer" and present.abs().max() < 2**63):
        exact = "boolean" if kind == "boolean" else "Int64"  # as a factor, 1 is not named 1.0
        return values.where(values.notna(), None).astype(exact)
    if kind in _NUMBERS:
        return values.where(values.notna(), np.nan).astype(float)
    if kind in _DATES:
        raise ValueError(date_message(name, present.iloc[0]))
    if kind == "complex" or not all(types.is_scalar(value) for value in present.iloc[:100]):
        raise TypeError(
            f"Column {name!r} holds values such as {present.iloc[0]!r}. Each cell must be one real "
            "number or one category."
        )
    blanks = [value for value in present.unique() if isinstance(value, str) and not value.strip()]
    return values.mask(values.isin(blanks))


def as_numbers(frame: pd.DataFrame, subject: str | None = None) -> Array:
    """A tidy frame's values in a new float64 array, with NaN for missing ones."""
    for name in other_columns(frame):
        values = [str(value) for value in frame[name].dropna().unique()] or ["nan"]
        who = subject or f"Column {name!r}"
        if is_declared(frame[name].dtype):
            remedy = "Use .astype(float)."
            if pd.to_numeric(pd.Series(values), errors="coerce").isna().any():
                remedy = f"Give {listed(values)} a number each, as with .map({{...}})."
            raise ValueError(f"{who} is categorical but must be numbers. {remedy}")
        raise ValueError(number_message(who, values))
    return frame.to_numpy(dtype=float, na_value=np.nan, copy=True)


def as_vector(frame: pd.DataFrame, subject: str, infinite: str = _REMOVE) -> Array:
    """One finite column. ``infinite`` is the advice for infinity."""
    values = as_numbers(frame, subject)
    refuse_nonfinite(subject, values, frame.index, infinite=infinite)
    return values[:, 0]


def as_counts(frame: pd.DataFrame, subject: str, advice: str) -> Array:
    """One column of whole numbers, 0 or more. A rate times its exposure may be off by rounding."""
    values = as_vector(frame, subject)
    counts = np.rint(values)
    refuse_rows(subject, "negative values", values < 0, frame.index, advice)
    fractional = np.abs(values - counts) > 1e-14 * counts
    refuse_rows(subject, "fractional values", fractional, frame.index, advice)
    remedy = (
        "That is the most that PyMC's 32-bit integers hold. Split such rows, or fit the logarithm "
        'of the count or of the odds with family="gaussian".'
    )
    most = np.iinfo(np.int32).max
    refuse_rows(subject, f"values above {most:,}", counts > most, frame.index, remedy)
    return counts


def require_finite(values: Any, names: list[str], index: pd.Index) -> None:
    """Name the first column of ``values`` that holds NaN or infinity."""
    if sparse.issparse(values):
        for j in np.unique(values.indices[~np.isfinite(values.data)]):
            refuse_nonfinite(f"Column {names[j]!r}", values[:, [j]].toarray(), index, _REMOVE)
        return
    with np.errstate(all="ignore"):
        suspects = np.flatnonzero(~np.isfinite(weighted_sums(np.ones(len(values)), values)))
    for j in suspects:
        refuse_nonfinite(f"Column {names[j]!r}", values[:, [j]], index)


def refuse_nonfinite(
    subject: str, matrix: Array, index: pd.Index, missing: str = _FILL, infinite: str = _REMOVE
) -> None:
    """``missing`` and ``infinite`` are the advice for each."""
    refuse_rows(subject, "missing values (NaN)", np.isnan(matrix).any(axis=1), index, missing)
    refuse_rows(subject, "infinite values (inf)", np.isinf(matrix).any(axis=1), index, infinite)


def require_complete(frame: pd.DataFrame, subject: str | None = None) -> None:
    """Name the first column that has a missing value."""
    for name, gaps in missing_cells(frame).items():
        refuse_rows(subject or f"Column {name!r}", "missing values (NaN)", gaps, frame.index, _FILL)


def missing_cells(frame: pd.DataFrame) -> dict[str, Array]:
    """Where each column that has missing values has them."""
    gaps = frame.isna().to_numpy(dtype=bool, copy=True)
    for j, dtype in enumerate(frame.dtypes):
        # Arrow and nullable floats can hold NaN beside their own missing value.
        if not isinstance(dtype, np.dtype) and dtype.kind == "f":
            gaps[:, j] |= np.isnan(frame.iloc[:, j].to_numpy(dtype=float, na_value=np.nan))
    return {frame.columns[j]: gaps[:, j] for j in np.flatnonzero(gaps.any(axis=0))}


def refuse_rows(subject: str, fault: str, bad: Any, index: pd.Index, remedy: str) -> None:
    """If any rows of a column are bad, say how many, and where the first is."""
    if bad.any():
        raise ValueError(
            f"{subject} has {fault} in {bad.sum():,} of {len(bad):,} rows, first in row "
            f"{index[[bad.argmax()]].tolist()[0]!r}. {remedy}"
        )
