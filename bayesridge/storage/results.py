"""A whole result, to a file and back."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bayesridge.comparison.analysis import Analysis, Result
from bayesridge.comparison.combined import combined
from bayesridge.comparison.request import suited
from bayesridge.comparison.summaries import term_index
from bayesridge.storage import netcdf
from bayesridge.storage.absent import INCLUDED, MissingRows
from bayesridge.storage.arguments import read_request, write_request
from bayesridge.storage.covariance import Wald, find_wald, read_wald, write_wald
from bayesridge.storage.data import read_data, write_data
from bayesridge.storage.fit import read_fit, write_fit
from bayesridge.storage.migration import migrated
from bayesridge.storage.netcdf import OWN, Contents, Groups
from bayesridge.storage.pooling import write_effects
from bayesridge.storage.rowless import Rowless
from bayesridge.storage.stretch import read_stretch, write_stretch

# Each table's name in the file, with the ``reference`` and ``standardized`` of ``summary``.
TABLES = {
    "summary": (None, False),
    "standardized": (None, True),
    "symmetric": (False, False),
    "symmetric_standardized": (False, True),
}
_EACH = "imputed_"  # leads the names of the groups that hold every completed table's
_TEXTS = ("alarms", "cautions", "report", "brief", "methods")


class Saved(NamedTuple):
    analysis: Analysis
    tables: dict[str, pd.DataFrame]  # by the names in ``TABLES``
    alarms: list[str]
    cautions: list[str]
    report: dict[str, Any]
    brief: dict[str, Any]
    methods: str
    draws: Any  # ArviZ's groups by name, or its container
    each_draws: list[Any]  # the same of each completed table, if there are several


def save(saved: Saved, path: Path, with_rows: bool, version: str) -> None:
    analysis = saved.analysis
    if analysis.pooling and not with_rows:
        raise ValueError(
            "rows=False does not work with pooled or with a smooth: a small level's effect gives "
            "its rows away, and knots are values of x. Save the rows too, or share the tables."
        )
    if not with_rows:
        analysis.request.family.refuse_stacked("rows=False", "Save the rows, or share the tables.")
    needs_rows = (
        analysis.members[1:] or analysis.request.pair.plug_in or analysis.data.design.is_sparse
    )
    if needs_rows and not with_rows:
        raise ValueError(
            "rows=False does not work with completed tables, adaptive or a sparse design. Save the "
            "rows too, or share the summary."
        )
    description, groups, _ = _contents(analysis, saved.draws, with_rows)
    groups[OWN] = groups[OWN].merge(_tables(saved))
    description |= {name: getattr(saved, name) for name in _TEXTS}
    pairs = zip(analysis.members, saved.each_draws, strict=False)
    if each := [_contents(member, draws, with_rows) for member, draws in pairs]:
        description["imputations"] = [own.description for own in each]
        for name in each[0].groups:
            groups[_EACH + name] = xr.concat(
                [own.groups[name] for own in each], "imputation", "all"
            )
    netcdf.write(path, Contents(description, groups), version)


def _contents(analysis: Analysis, draws: Any, with_rows: bool) -> Contents:
    """What ``_result`` reads."""
    data, groups, _ = write_data(analysis.data, analysis.request, with_rows)
    wanted = ["posterior", "sample_stats", *(["observed_data"] if data["rows"] == INCLUDED else [])]
    for name in (name for name in wanted if name in draws):
        groups[name] = xr.Dataset(dict(draws[name].data_vars), attrs=draws[name].attrs)
    points = {name: ("coefficient", getattr(analysis, name)) for name in ("estimate", "mode")}
    names = np.array(["intercept", *analysis.data.terms.names], object)
    groups[OWN] = xr.Dataset(points, {"coefficient": names})
    if analysis.pooling:
        groups["pooled"] = write_effects(analysis)
    if "cross_products" in groups and (wald := _wald(analysis)):
        attributes = {"method": wald.method, "df": wald.df}
        groups["confidence"] = xr.Dataset(write_wald(wald), attrs=attributes)
    if data["rows"] != INCLUDED and analysis.stretch:
        groups["stretch"] = write_stretch(analysis, "cross_products" in groups)
    description = {
        "arguments": write_request(analysis.request, analysis.likelihood.tau_df),
        "data": data,
        "fit": write_fit(analysis),
    }
    return Contents(description, groups)


def _wald(analysis: Analysis) -> Wald | None:
    return analysis.wald if isinstance(analysis, Rowless) else find_wald(analysis)


def _tables(saved: Saved) -> Any:
    table = saved.tables["summary"]
    variables = {
        name: (("term", "statistic"), saved.tables[name].to_numpy(float)) for name in TABLES
    }
    labels = {"term": table.index, "statistic": table.columns}
    return xr.Dataset(variables, {name: np.array(labels[name], object) for name in labels})


def load(path: Path, allow_formula: bool) -> Saved:
    contents = netcdf.read(path)
    with netcdf.undamaged(path):
        description, groups, _ = migrated(contents)
        members = [
            _result(own, _of_imputation(groups, k), allow_formula)
            for k, own in enumerate(description.get("imputations", []))
        ]
        analysis = combined(members) if members else _result(description, groups, allow_formula)
        terms, own = analysis.data.terms, groups[OWN]
        index = term_index(["intercept", *terms.names][int(not terms.fit_intercept) :])
        statistics = own["statistic"].values.tolist()
        tables = {name: pd.DataFrame(own[name].values, index, statistics) for name in TABLES}
        description.setdefault("brief", description["report"])  # format 1 has only the full one
        alarms, cautions, report, brief, methods = (description[name] for name in _TEXTS)
        draws = {"posterior": groups["posterior"]}
        return Saved(analysis, tables, alarms, cautions, report, brief, methods, draws, [])


def _of_imputation(groups: Groups, number: int) -> Groups:
    names = (name for name in groups if name.startswith(_EACH))
    return {name.removeprefix(_EACH): groups[name].isel(imputation=number) for name in names}


def _result(description: dict[str, Any], groups: Groups, allow_formula: bool) -> Result:
    found = description["data"]
    request = read_request(description["arguments"], found, groups.get("constant_data"))
    data = read_data(found, groups, request, allow_formula)
    if data.observations.pooling:
        data, request = suited(data, request)
    else:
        request = replace(request, pair=request.pair.suited_to(data))
    fields = read_fit(data, request, description, groups)
    if not isinstance(rows := data.observations.rows, MissingRows):
        return Result(**fields)
    wald = read_wald(groups["confidence"]) if "confidence" in groups else None
    stretch = read_stretch(groups["stretch"], data.design) if "stretch" in groups else None
    words = description["fit"]["confidence"]
    return Rowless(**fields, rows=rows, stored_stretch=stretch, wald=wald, words=words)
