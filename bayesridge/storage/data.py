"""The data: what is known of each column, and the rows or whatever stands in for them."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import xarray as xr

from bayesridge.comparison.request import Request
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.observations import FEW, Observations, Tally
from bayesridge.linear.reduced import reduce_rows
from bayesridge.linear.rows import Rows
from bayesridge.linear.terms import Terms
from bayesridge.linear.working import WorkingProblem, make_problem
from bayesridge.storage.absent import IN_DASK, INCLUDED, LEFT_OUT, MissingRows, Outline
from bayesridge.storage.concealing import concealed
from bayesridge.storage.cross_products import read_reduced, shareable, write_reduced
from bayesridge.storage.encodings import read_encoding, read_levels, write_encoding, write_levels
from bayesridge.storage.netcdf import Contents, Groups
from bayesridge.storage.pooling import read_pooling, write_pooling
from bayesridge.storage.rows import read_rows, write_rows

_ROLES = ("penalized", "unpenalized", "reference", "constant")
_LEGEND = {"flag_values": np.arange(len(_ROLES), dtype=np.int8), "flag_meanings": " ".join(_ROLES)}


def write_data(data: Dataset, request: Request, with_rows: bool) -> Contents:
    data = data.unstacked
    observations, design, terms, rows = (
        data.observations,
        data.design,
        data.terms,
        data.observations.rows,
    )
    role = np.zeros(len(terms.names), np.int8)
    role[design.free], role[design.redundant], role[design.constant] = 1, 2, 3
    columns = {
        "role": ("column", role, _LEGEND),
        "penalty_factor": ("column", terms.penalty_factor),
        "prior_mean": ("column", terms.prior_mean),
        "centre": ("column", design.shift),
        "sd": ("column", design.sd),
    }
    groups = {"columns": xr.Dataset(columns, {"column": np.array(terms.names, object)})}
    if with_rows and isinstance(rows, Rows):
        state, groups["constant_data"] = INCLUDED, write_rows(data, request)
    else:
        state = (
            LEFT_OUT if not with_rows else rows.why if isinstance(rows, MissingRows) else IN_DASK
        )
        reduced = data.reduced if with_rows else shareable(data)
        if not (reduced is None or isinstance(design, Outline)):
            groups["cross_products"] = xr.Dataset(write_reduced(reduced))
    encoding = observations.encoding if with_rows else concealed(observations.encoding)
    description = {
        "rows": state,
        "names": terms.names,
        "terms": terms.layout.aliases,
        "factors": terms.layout.factors,
        "named": observations.named,
        "sparse": design.is_sparse,
        "bounds": {
            name: [None if np.isinf(end) else end for end in pair]
            for name, pair in terms.bounds.items()
        },
        "standardize": terms.standardize,
        "fit_intercept": terms.fit_intercept,
        "given": observations.extras,
        "offset_arguments": observations.offset_arguments,
        "cluster_columns": observations.clustered,
        "labels": observations.labels and list(observations.labels),
        "logged": observations.is_logged,
        "two_valued": observations.distinct_values == 2,
        "distinct_values": observations.distinct_values,
        "response_name": observations.response_name,
        "classes": observations.classes,
        "strata": observations.strata and write_levels(observations.strata),
        "weight_kind": observations.weight_kind,
        "fitted": observations.tally.fitted,
        "observations": design.n,
        "incomplete": observations.incomplete,
        "weightless": observations.weightless,
        "weight": design.weight,
        "log_weight": data.problem.log_weight,
        "y_centre": data.problem.y_shift,
        "y_squares": data.problem.y_squares,
        "rank": None if state == INCLUDED else design.rank + len(design.R),
        "encoding": write_encoding(encoding),
        "pooled": observations.pooling and write_pooling(observations.pooling),
        "warnings": data.warnings,
        "imputed": {k: np.flatnonzero(gaps).tolist() for k, gaps in observations.gaps.items()},
    }
    return Contents(description, groups)


def read_data(
    found: dict[str, Any], groups: Groups, request: Request, allow_formula: bool
) -> Dataset:
    columns, response = groups["columns"], request.family.reads
    encoding = read_encoding(found["encoding"], allow_formula)
    encoding = replace(encoding, is_sparse=True) if found.get("sparse") else encoding
    bounds = found.get("bounds", {}).items()
    terms = Terms(
        bounds={
            k: (-np.inf if a is None else a, np.inf if b is None else b) for k, (a, b) in bounds
        },
        layout=replace(
            encoding.layout, names=found["names"], aliases=found["terms"], factors=found["factors"]
        ),
        degree=request.pair.penalty.degree,
        penalty_factor=columns["penalty_factor"].values,
        prior_mean=columns["prior_mean"].values,
        standardize=found["standardize"],
        fit_intercept=found["fit_intercept"],
    )
    # Only the sizes of these sets are read once the data have been checked.
    values = found.get("distinct_values", 2 * found["two_valued"]) or FEW + 1
    distinct: dict[str, set[Any]] = {"y": set(range(values))}
    distinct |= {f"clusters {way}": {0, 1} for way in range(found["cluster_columns"])}
    common = {
        "encoding": encoding,
        "named": found["named"],
        "tally": Tally(
            found["fitted"], found["incomplete"], found["weightless"], {}, distinct, set()
        ),
        "response": response,
        "labels": found["labels"] and tuple(found["labels"]),
        "response_name": found.get("response_name", "y"),
        "classes": found.get("classes", []),
        "strata": found.get("strata") and read_levels(found["strata"]),
        "is_logged": found.get("logged", False),
        "has_intercept": terms.fit_intercept,
        "extras": found["given"],
        "offset_arguments": found["offset_arguments"],
        "weight_kind": found["weight_kind"],
        "gaps": {
            k: np.isin(range(found["fitted"]), v) for k, v in found.get("imputed", {}).items()
        },
    }
    if found["rows"] == INCLUDED:
        pooling = read_pooling(found["pooled"], encoding, groups) if found["pooled"] else None
        observations = Observations(
            **read_rows(groups, response, encoding.inputs), **common, pooling=pooling
        )
        reduced = reduce_rows(observations.rows)
    else:
        absent = MissingRows(found["rows"])
        observations = Observations(rows=absent, elsewhere=absent.needs, **common)
        if "cross_products" not in groups:
            return Dataset(
                observations,
                cast(Any, None),
                _outline(found, columns, terms, absent),
                found["warnings"],
            )
        reduced = read_reduced(groups["cross_products"], found)
    problem, role = make_problem(reduced, terms), columns["role"].values
    if not np.array_equal(problem.design.fitted, np.flatnonzero(role < 2)):
        raise ValueError("its rows do not give the columns that were fitted")
    return request.family.adapted(Dataset(observations, reduced, problem, found["warnings"]))


def _outline(
    found: dict[str, Any], columns: Any, terms: Terms, absent: MissingRows
) -> WorkingProblem:
    """Enough of a problem to turn coefficients into predictions. With R diagonal, φ is √Σw·γ."""
    role, sd = columns["role"].values, columns["sd"].values
    penalized, free, redundant, constant = (np.flatnonzero(role == k) for k in range(len(_ROLES)))
    count = len(free) + terms.fit_intercept
    design: Any = Outline(
        terms=terms,
        n=found["observations"],
        weight=found["weight"],
        shift=columns["centre"].values,
        sd=sd,
        constant=constant,
        redundant=redundant,
        free=free,
        penalized=penalized,
        unit=1 / (terms.scales(sd) * terms.penalty_factor ** (1 / terms.degree))[penalized],
        C=np.zeros((count, len(penalized))),
        R=np.sqrt(found["weight"]) * np.eye(count),
        rows=absent,
        rank=found["rank"] - count,
    )
    centre, squares = found["y_centre"], found["y_squares"]
    return WorkingProblem(
        design, np.zeros(0), np.zeros(count), centre, squares, found["log_weight"]
    )
