"""Pooled factors: their levels, their sds, and the levels' effects."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from bayesridge.bayesian.draws import Draws
from bayesridge.bayesian.pooling.draws import PooledDraws
from bayesridge.comparison.fitting import Fitted
from bayesridge.comparison.pooled import PooledAnalysis
from bayesridge.comparison.pooled_check import PooledMode
from bayesridge.frequentist.pooling.estimate import Mixed
from bayesridge.frequentist.pooling.marginal import Marginal
from bayesridge.frequentist.pooling.problem import Joint, PooledProblem
from bayesridge.frequentist.pooling.scoring import working_problem
from bayesridge.inputs.pooling import Pooling
from bayesridge.linear.absorbed import absorb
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


def write_effects(analysis: PooledAnalysis) -> Any:
    """The group ``pooled``."""
    variables = {
        "reml": ("factor", analysis.level_scales),
        "estimate": ("level", analysis.pooled_fit.joint.effects),
        "mode": ("level", analysis.pooled_mode.effects),
    }
    labels = {"factor": analysis.pooling.names, "level": analysis.pooling.labels}
    coords = {name: np.array(labels[name], object) for name in labels}
    return xr.Dataset(variables, coords, {"nodes": analysis.fitter.mixed.problem.nodes})


def restore_pooled(analysis: PooledAnalysis, groups: Groups) -> None:
    """Add the levels to the stages that were restored without them."""
    scales, effects, mode = (groups["pooled"][name].values for name in ("reml", "estimate", "mode"))
    nodes = int(groups["pooled"].attrs.get("nodes", 0))
    data, factors = analysis.data, analysis.pooling.factors
    fitter = replace(analysis.fitter, integrates=nodes > 0)
    plain: Fitted = analysis.fitted
    problem = PooledProblem(data.problem, fitter.rows, factors, plain.family, nodes)
    mixed = Mixed(problem, (scales / analysis.sigma) ** 2)
    vars(fitter).update(mixed=mixed)

    intercept, slopes = analysis.estimate[0], analysis.estimate[1:]
    coefficients = np.r_[intercept + data.design.shift @ slopes - data.problem.y_shift, slopes]
    columns = mixed.columns(fitter.rows.X)
    eta = columns @ coefficients + factors.at(effects)
    absorbed = absorb(problem.cells(columns, eta), mixed.ratios)
    z = effects / np.where(absorbed.roots > 0, absorbed.roots, 1)
    if nodes:
        marginal = Marginal(problem, mixed.ratios, columns @ coefficients, z)
        absorbed = working_problem(marginal, marginal.scores(), columns)
    joint = Joint(coefficients, z, eta, absorbed, plain.solution.converged)

    others: Draws = analysis.posterior.draws
    drawn = (groups["posterior"][name].values for name in ("pooled", "pooled_tau"))
    of_levels, of_factors = (values.reshape(len(others.sigma), -1).T for values in drawn)
    draws = PooledDraws(**vars(others), effects=of_levels, level_scales=of_factors)
    vars(analysis).update(
        fitter=fitter,
        level_scales=scales,
        fitted=fitter.fitted(plain.solution, joint, plain.warnings),
        pooled_mode=PooledMode(analysis.mode, mode, analysis.check),
        sampled=replace(analysis.sampled, posterior=draws, every_chain=draws),
    )
