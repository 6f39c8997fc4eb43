"""Pooled factors and smooths: their levels and columns, their scales, and their effects."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bayesridge.comparison.analysis import Analysis
from bayesridge.ground.arrays import Array
from bayesridge.inputs.encoding import Encoding
from bayesridge.inputs.pooling import Factor, Pooling
from bayesridge.inputs.slopes import INTERCEPT_ONLY, Slopes
from bayesridge.linear.random_terms import RandomDesign, RandomTerm
from bayesridge.storage.encodings import read_levels, read_terms, write_levels, write_terms
from bayesridge.storage.netcdf import Groups


def write_pooling(pooling: Pooling) -> dict[str, Any]:
    def factor(each: Factor) -> dict[str, Any]:
        slopes = each.slopes
        varying = {"terms": write_terms(slopes.terms), "kept": slopes.kept}
        return {
            "name": each.name,
            "columns": each.columns,
            "levels": list(map(list, each.known)),
            "slopes": varying | {"groups": list(slopes.groups), "centres": slopes.centres},
        }

    return {
        "columns": [write_levels(levels) for levels in pooling.levels.values()],
        "factors": list(map(factor, pooling.factors)),
        "units": pooling.units,
    }


def write_pooled_rows(Z: RandomDesign) -> dict[str, Any]:
    """Variables of ``constant_data``."""
    found = {"row_values": (("row", "random_column"), np.hstack([t.values for t in Z.terms]))}
    return found | ({"row_level": (("row", "factor"), Z.row_levels)} if Z.factors.terms else {})


def read_pooling(found: dict[str, Any], encoding: Encoding, groups: Groups) -> Pooling:
    """A file without slopes or values has intercepts alone."""
    rows, smooths = groups["constant_data"], getattr(encoding, "smooths", [])
    factors, count = [_factor(each, encoding) for each in found["factors"]], rows.sizes["row"]
    values = rows["row_values"].values if "row_values" in rows else np.ones((count, len(factors)))
    widths = [len(each.slopes.kept) for each in factors]
    widths += [each.spline.at_knots.shape[1] for each in smooths]
    columns = [each.copy() for each in np.split(values, np.cumsum(widths)[:-1], axis=1)]
    terms, first = [], 0
    for f, factor in enumerate(factors):
        codes = rows["row_level"].values[:, f].astype(np.int64) - first
        terms.append(RandomTerm(codes, len(factor.known), columns[f], factor.slopes.groups))
        first += len(factor.known) * widths[f]
    terms += [RandomTerm(np.zeros(count, np.int64), 1, each) for each in columns[len(factors) :]]
    levels = {each["name"]: read_levels(each) for each in found["columns"]}
    units = found.get("units", np.ones(len(factors)))
    return Pooling(factors, smooths, levels, RandomDesign(tuple(terms), count), units)


def _factor(found: dict[str, Any], encoding: Encoding) -> Factor:
    known, slopes = {tuple(level): i for i, level in enumerate(found["levels"])}, INTERCEPT_ONLY
    if each := found.get("slopes"):
        terms = read_terms(each["terms"], getattr(encoding, "learned", {}))
        slopes = Slopes(terms, each["kept"], tuple(each["groups"]), each["centres"])
    return Factor(found["name"], found["columns"], known, slopes)


def write_effects(analysis: Analysis) -> Any:
    """The group ``pooled``."""
    assert analysis.pooling and analysis.fitted.model.pooled
    variables = {
        "reml": ("factor", analysis.level_scales),
        "estimate": ("level", analysis.fitted.effects),
        "mode": ("level", analysis.checked.effects),
    }
    if len(analysis.partials):
        variables["partial"] = "pair", analysis.partials
    coords = {name: np.array(labels, object) for name, labels in analysis.pooling.coords.items()}
    return xr.Dataset(variables, coords, {"nodes": analysis.fitted.model.pooled.nodes})


class Effects(NamedTuple):
    """All are empty without random terms."""

    scales: Array
    partials: Array
    estimate: Array
    mode: Array
    nodes: int


def read_effects(groups: Groups) -> Effects:
    group = groups.get("pooled", xr.Dataset(attrs={"nodes": 0}))
    names = "reml", "partial", "estimate", "mode"
    scales, partials, estimate, mode = (
        group[n].values if n in group else np.zeros(0) for n in names
    )
    return Effects(scales, partials, estimate, mode, int(group.attrs["nodes"]))
