"""Pooled factors: their levels, their sds, and the levels' effects."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bayesridge.comparison.analysis import Analysis
from bayesridge.ground.arrays import Array
from bayesridge.inputs.pooling import Pooling
from bayesridge.linear.cells import Factors
from bayesridge.storage.encodings import read_levels, write_levels
from bayesridge.storage.netcdf import Groups


def write_pooling(pooling: Pooling) -> dict[str, Any]:
    factors = zip(pooling.columns.items(), pooling.known, strict=True)
    return {
        "columns": [write_levels(levels) for levels in pooling.levels.values()],
        "factors": [
            {"name": name, "columns": columns, "levels": list(map(list, known))}
            for (name, columns), known in factors
        ],
    }


def read_pooling(found: dict[str, Any], groups: Groups) -> Pooling:
    codes = np.ascontiguousarray(groups["constant_data"]["row_level"].values.T, np.int64)
    factors = Factors(codes, np.array([len(each["levels"]) for each in found["factors"]]))
    return Pooling(
        columns={each["name"]: each["columns"] for each in found["factors"]},
        levels={each["name"]: read_levels(each) for each in found["columns"]},
        known=[
            {tuple(level): first + i for i, level in enumerate(each["levels"])}
            for each, first in zip(found["factors"], factors.bounds.tolist(), strict=False)
        ],
        factors=factors,
    )


def write_effects(analysis: Analysis) -> Any:
    """The group ``pooled``."""
    assert analysis.pooling and analysis.fitted.model.pooled
    variables = {
        "reml": ("factor", analysis.level_scales),
        "estimate": ("level", analysis.fitted.effects),
        "mode": ("level", analysis.checked.effects),
    }
    labels = {"factor": analysis.pooling.names, "level": analysis.pooling.labels}
    coords = {name: np.array(labels[name], object) for name in labels}
    return xr.Dataset(variables, coords, {"nodes": analysis.fitted.model.pooled.nodes})


class Effects(NamedTuple):
    """All are empty without pooled factors."""

    scales: Array
    estimate: Array
    mode: Array
    nodes: int


def read_effects(groups: Groups) -> Effects:
    if (group := groups.get("pooled")) is None:
        return Effects(np.zeros(0), np.zeros(0), np.zeros(0), 0)
    scales, estimate, mode = (group[name].values for name in ("reml", "estimate", "mode"))
    return Effects(scales, estimate, mode, int(group.attrs["nodes"]))
