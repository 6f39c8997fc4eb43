"""Whatever holds the user's columns, viewed as a pandas table with text names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from bayesridge.ground.limits import require_memory
from bayesridge.ground.messages import listed

_SPARSE_COLUMNS, _SPARSE_CELLS = 2000, 3e7


@dataclass(frozen=True)
class Table:
    """``frame`` may share memory with the caller's data, so nothing writes to it."""

    frame: pd.DataFrame
    named: bool  # the column names are the user's
    indexed: bool  # the row index is the user's


def is_dask(value: Any) -> bool:
    """Whether ``value`` is a Dask collection, without importing Dask."""
    return type(value).__module__.partition(".")[0] in ("dask", "dask_expr")


STAYS_SPARSE = (
    "A sparse X or a factor with many levels stays sparse in fit and penalty_path, and for a "
    "Gaussian y in compare. That needs ridge, the lasso or the elastic net, a λ that is above 0 or "
    'chosen by "cv", and none of adaptive, prior, pooled, errors, clusters or a named confidence.'
)


def require_design_memory(n: int, p: int, copies: int = 1) -> None:
    """A fit keeps one float64 copy of the design, and works on a few of its reduction."""
    require_memory(
        copies * n * p + 5 * min(n, p) * p,
        f"A dense design of {n:,} rows and {p:,} columns",
        "Use fewer columns or levels, or pass many rows as a Dask array or DataFrame. "
        + STAYS_SPARSE,
    )


def is_worth_sparse(n: int, p: int, nonzeros: float) -> bool:
    """Smaller designs are made dense, since every method is then at hand."""
    return p > _SPARSE_COLUMNS and n * p > _SPARSE_CELLS and nonzeros < n * p / 20


def read_table(data: Any, name: str) -> Table:
    """View an array, list, mapping, series or data frame as a :class:`Table`."""
    if isinstance(data, Table):
        return data
    if isinstance(data, pd.Categorical | pd.CategoricalIndex):
        return Table(pd.DataFrame({"x0": pd.Categorical(data)}), False, False)
    if isinstance(data, pd.Series):
        frame = data.to_frame("x0" if data.name is None else data.name)
        return Table(_with_text_names(frame, name), data.name is not None, True)
    if isinstance(data, pd.DataFrame):
        return Table(_with_text_names(data, name), True, True)
    if isinstance(data, Mapping) and not scipy.sparse.issparse(data):
        return _from_mapping(data, name)
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        return Table(_with_text_names(pd.DataFrame(data), name), True, False)
    if is_dask(data):
        raise TypeError(f"{name} cannot be a Dask collection here. Call .compute() on it first.")
    data = dense(data)
    if not isinstance(data, np.ndarray | list | tuple):
        import narwhals as nw

        native = nw.from_native(_arrow_table(data), pass_through=True, allow_series=True)
        if isinstance(native, nw.LazyFrame):
            raise TypeError(f"{name} is a lazy frame. Call .collect() on it first.")
        if isinstance(native, nw.Series):
            named = bool(native.name)
            return Table(pd.DataFrame({native.name or "x0": _from_narwhals(native)}), named, False)
        if isinstance(native, nw.DataFrame):
            columns = {column.name: _from_narwhals(column) for column in native.iter_columns()}
            return Table(pd.DataFrame(columns, copy=False), True, False)
    return _from_array(data, name)


def are_tables(data: Any) -> bool:
    """Whether it is a list of tables, and not of one table's rows."""
    if not (isinstance(data, list | tuple) and data):
        return False
    return len(getattr(data[0], "shape", ())) == 2


def as_csr(X: Any) -> Any:
    """Our own copy, with one entry for each cell."""
    X = scipy.sparse.csr_array(X, dtype=float, copy=True)
    X.sum_duplicates()
    return X


def dense(data: Any) -> Any:
    """A sparse matrix as an array, and anything else as it is."""
    if not hasattr(type(data), "todense"):
        return data
    require_design_memory(data.shape[0], data.shape[-1], copies=2)
    return np.asarray(data.todense())


def read_column(data: Any, name: str) -> Table:
    """As :func:`read_table`, for an argument that must be a single column."""
    if isinstance(data, str):
        raise TypeError(
            f"{name} must hold one value per row, not the text {data!r}. Pass the column itself, "
            "or name columns in a formula call such as compare('y ~ a + b', frame)."
        )
    table = read_table(data, name)
    if table.frame.shape[1] != 1:
        raise ValueError(
            f"{name} must be a single column, but its shape is {table.frame.shape}. "
            "Pass one column, with one value per row."
        )
    return table


def require_same_rows(tables: Mapping[str, Table]) -> None:
    """Rows are paired by position, so lengths and pandas indexes must agree."""
    (first, length), *others = ((name, len(table.frame)) for name, table in tables.items())
    for name, other in others:
        if other != length:
            raise ValueError(
                f"{first} has {length:,} rows but {name} has {other:,}. They must have the same "
                "length, with one row per observation."
            )
    indexes = [(name, table.frame.index) for name, table in tables.items() if table.indexed]
    for name, index in indexes[1:]:
        if not index.equals(indexes[0][1]):
            raise ValueError(
                f"{indexes[0][0]} and {name} have different pandas indexes, so their rows may not "
                f"match. Align them with .loc, or pass {name}.to_numpy() to pair them by position."
            )


def _with_text_names(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    names = pd.Index([str(label) for label in frame.columns.tolist()], dtype=object)
    if names.has_duplicates:
        raise ValueError(
            f"{name} has more than one column named {listed(names[names.duplicated()].unique())}. "
            "Give each column its own name."
        )
    view = frame.copy(deep=False)
    view.columns = names
    dtypes = view.dtypes.tolist()
    if coded := {dtype for dtype in set(dtypes) if _is_arrow_dictionary(dtype)}:
        for label in names[[dtype in coded for dtype in dtypes]]:
            view[label] = _from_arrow_dictionary(view[label].array)
    return view


def _is_arrow_dictionary(dtype: Any) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type")


def _from_arrow_dictionary(column: Any) -> pd.Categorical:
    """The dictionary's values are the categories, in its order. ``to_pandas`` fails on bands."""
    import pyarrow as pa

    column = pa.table({"values": column})["values"].combine_chunks()
    positions, categories = pd.factorize(column.dictionary.to_pandas())  # it may hold a null
    codes = np.append(positions, -1)[column.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
    return pd.Categorical.from_codes(codes, categories, column.type.ordered)


def _from_mapping(data: Mapping[Any, Any], name: str) -> Table:
    columns = {
        f"{name}[{key!r}]": read_column(
            [value] if np.isscalar(value) else value, f"{name}[{key!r}]"
        )
        for key, value in data.items()
    }
    if columns:
        require_same_rows(columns)
    index = next((table.frame.index for table in columns.values() if table.indexed), None)
    values = [table.frame.iloc[:, 0].array for table in columns.values()]
    frame = pd.DataFrame(dict(zip(data, values, strict=True)), index=index)
    return Table(_with_text_names(frame, name), True, index is not None)


def _arrow_table(data: Any) -> Any:
    """Narwhals reads PyArrow's tables and chunked arrays, but not the pieces they are made of."""
    if type(data).__module__.partition(".")[0] != "pyarrow":
        return data
    import pyarrow as pa

    if isinstance(data, pa.RecordBatch):
        data = pa.table(data)
    if isinstance(data, pa.Table) and data.column_names.count("") > 1:  # trailing separators
        return data.rename_columns([n or f"Unnamed: {j}" for j, n in enumerate(data.column_names)])
    return pa.chunked_array([data]) if isinstance(data, pa.Array) else data


def _from_narwhals(column: Any) -> Any:
    """One column at a time, because ``to_pandas`` would make Polars users install PyArrow."""
    import narwhals as nw

    if column.dtype.is_integer() or column.dtype == nw.Boolean:
        if not column.null_count():
            return column.to_numpy()
    elif column.dtype.is_numeric():
        return column.cast(nw.Float64).to_numpy()
    elif column.dtype == nw.Categorical and column.implementation.is_pyarrow():
        return _from_arrow_dictionary(column.to_native())
    values = pd.Series(column.to_list(), dtype=object)
    if column.dtype == nw.Enum:
        return values.astype(pd.CategoricalDtype(list(column.dtype.categories), ordered=True))
    return values.astype("category") if column.dtype == nw.Categorical else values


def _from_array(data: Any, name: str) -> Table:
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(float), np.nan)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"The rows of {name} differ in length. Make it rectangular.") from error
    if array.dtype.names:
        return read_table({field: array[field] for field in array.dtype.names}, name)
    if array.dtype.kind in "US":
        array = np.asarray(data, dtype=object)  # keeps the numbers of a mixed list as numbers
    if array.ndim not in (1, 2):
        found = f"{array.ndim} dimensions" if array.ndim else f"a {type(data).__name__}"
        raise ValueError(f"{name} must be a table or an array of 1 or 2 dimensions, not {found}.")
    array = array[:, None] if array.ndim == 1 else array
    names = pd.Index([f"x{j}" for j in range(array.shape[1])], dtype=object)
    return Table(pd.DataFrame(array, columns=names, copy=False), False, False)
