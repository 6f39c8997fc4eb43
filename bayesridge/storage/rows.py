"""The training rows, encoded, with y and the weights as the user gave them."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse

from bayesridge.comparison.request import Request
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.rows import Rows
from bayesridge.storage.netcdf import Groups
from bayesridge.storage.pooling import write_pooled_rows
from bayesridge.storage.splitters import write_cv, write_folds


def write_rows(data: Dataset, request: Request) -> Any:
    """The group ``constant_data``. y is in ArviZ's ``observed_data``."""
    observations = data.observations
    rows = observations.in_memory("Saving the rows")
    pooling, inputs = observations.pooling, observations.encoding.inputs
    variables = {
        **_write_X(rows.X),
        "weights": ("row", rows.own_weights if observations.weighted else None),
        "offset": ("row", rows.offset),
        "trials": ("row", rows.trials),
        "times": (("row", "start_stop_stratum"), rows.times),
        "clusters": (("row", "way"), rows.clusters),
        "groups": ("row", observations.groups),
        **(write_pooled_rows(pooling.Z) if pooling else {}),
        **{f"variable_{inputs.index(k)}": ("row", v) for k, v in observations.variables.items()},
        "kept": ("given_row", observations.kept),
    }
    if write_cv(request.cv) == "folds":
        variables |= write_folds(data, request.cv, request.chains.seed)
    given = {name: variable for name, variable in variables.items() if variable[1] is not None}
    # netCDF has no booleans. A file without these attributes holds precisions, and counts rows.
    meaning = {
        "counted": rows.counts is not None,
        "sampled": rows.sampled,
        "by_trial": rows.by_trial,
        "saturated": rows.saturated,
    }
    attributes = {name: 1 for name, is_so in meaning.items() if is_so}
    return xr.Dataset(given, {"column": np.array(data.terms.names, object)}, attributes)


def _write_X(X: Any) -> dict[str, Any]:
    if not sparse.issparse(X):
        return {"X": (("row", "column"), X)}
    return {
        "X_values": ("entry", X.data),
        "X_columns": ("entry", X.indices),
        "X_starts": ("row_edge", X.indptr),
    }


def read_rows(groups: Groups, response: str, inputs: list[str]) -> dict[str, Any]:
    """The fields of ``Observations`` that exist only for rows in memory."""
    found = {name: array.values for name, array in groups["constant_data"].items()}
    y = groups["observed_data"]["y"].values.astype(float)
    weights, offset, trials = (found.get(name) for name in ("weights", "offset", "trials"))
    meaning = groups["constant_data"].attrs
    counts = found["weights"].astype(np.int64) if "counted" in meaning else None
    if trials is not None:
        y, weights = y / trials, trials if weights is None else weights * trials
    if offset is not None and response == "numbers":
        y = y - offset
    flags = "sampled" in meaning, "by_trial" in meaning, "saturated" in meaning
    if "X" not in found:
        parts = found["X_values"], found["X_columns"], found["X_starts"]
        found["X"] = sparse.csr_array(parts, (len(y), groups["columns"].sizes["column"]))
        found["X"].check_format()
    rows = Rows(found["X"], y, weights, 0, found.get("clusters"), offset, trials, counts, *flags)
    rows = replace(rows, times=found.get("times"))
    per_row = {"kept": found["kept"], "groups": found.get("groups")}
    variables = {n: found[key] for j, n in enumerate(inputs) if (key := f"variable_{j}") in found}
    return {"rows": rows, "variables": variables, "by_trial": rows.by_trial, **per_row}
