"""An analysis as labelled tables, in the user's units."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.confidence import make_confidence
from bayesridge.frequentist.intervals.base import quantile
from bayesridge.frequentist.intervals.least_squares import LeastSquares, ols_exists
from bayesridge.frequentist.intervals.selective import selective
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed
from bayesridge.inputs.by_column import per_column, select
from bayesridge.inputs.reading import new_weights
from bayesridge.linear.targets import combinations, predictions
from bayesridge.linear.working import WorkingDesign

_UNITLESS = ("prob_positive", "p_value", "naive_p_value", "confidence_df")


def term_index(names: list[str]) -> pd.Index:
    return pd.Index(names, name="term")


def per_sd(design: WorkingDesign) -> Array:
    """What a slope is multiplied by to standardize it. A factor's levels stay as they are."""
    return np.where(design.terms.indicator | (design.sd == 0), 1, design.sd)


def summary(analysis: Analysis) -> pd.DataFrame:
    """The intercept, if there is one, then each column."""
    data = analysis.data
    skip = int(not data.terms.fit_intercept)
    which = np.r_[0, 1 + data.design.fitted][skip:]
    table = pd.DataFrame(analysis.columns(data.coefficients[which]), index=which)
    table = table.reindex(np.arange(len(analysis.estimate)))
    table.insert(0, "estimate", analysis.estimate)
    table.insert(1, "mode", pd.Series(analysis.mode[which], index=which))
    return table.set_axis(term_index(["intercept", *data.terms.names])).iloc[skip:]


def with_adjusted(table: pd.DataFrame) -> pd.DataFrame:
    """Add Benjamini and Hochberg's p-values. This is apart because scipy.stats is slow to load."""
    tested = table["p_value"].drop("intercept", errors="ignore").dropna()
    adjusted = scipy.stats.false_discovery_control(tested) if len(tested) else []
    return table.assign(p_adjusted=pd.Series(adjusted, index=tested.index, dtype=float))


def standardized(analysis: Analysis, table: pd.DataFrame) -> pd.DataFrame:
    """Slopes per sd. The intercept becomes the mean response at the columns' means."""
    design = analysis.data.design
    if not design.terms.fit_intercept:
        return _scaled(table, per_sd(design))
    table = _scaled(table, np.r_[1, per_sd(design)])
    row = _one_row(analysis, 1.0, np.zeros(len(design.sd)))
    table.loc["intercept", list(row)] = [values[0] for values in row.values()]
    return table


def _scaled(table: pd.DataFrame, factors: Array) -> pd.DataFrame:
    return table * np.where(table.columns.isin(_UNITLESS), 1, factors[:, None])


def _one_row(analysis: Analysis, lead: float, centred: Array) -> dict[str, Array]:
    data = analysis.data
    target = combinations(data.design, np.array([lead]), centred[None])
    estimate = analysis.estimate_at(target)
    gap = analysis.mode - analysis.estimate
    mode = estimate + lead * (gap[0] + data.design.shift @ gap[1:]) + centred @ gap[1:]
    return {"estimate": estimate, "mode": mode} | analysis.columns(target)


def contrast(analysis: Analysis, weights: Any) -> pd.DataFrame:
    """One row for Σ weight·term."""
    design, layout = analysis.data.design, analysis.data.terms.layout
    if not isinstance(weights, Mapping | pd.Series):
        raise TypeError("contrast takes weights by term, such as {'x1': 1, 'x2': -1}.")
    slopes = dict(weights.items())
    lead = slopes.pop("intercept", 0) if design.terms.fit_intercept else 0
    for key in slopes:
        if len(columns := select(layout, key, "contrast")) > 1:
            levels = listed(design.terms.named(columns))
            raise ValueError(
                f"contrast names {key!r}, which has several columns. Pick from {levels}."
            )
    vector = per_column(layout, slopes, "contrast", 0.0)
    lead = per_column(layout, lead, "contrast", 0.0)[0]
    if len(constant := design.constant[vector[design.constant] != 0]):
        raise ValueError(f"{listed(design.terms.named(constant))} is constant, so it has no slope.")
    if not (lead or vector.any()):
        raise ValueError("contrast needs at least one nonzero weight.")
    parts = []
    for key, weight in weights.items():
        if weight:
            factor = "" if abs(weight) == 1 else f"{abs(weight):g}·"
            parts.append(f"{'−' if weight < 0 else '+'} {factor}{key}")
    label = " ".join(parts).removeprefix("+ ")
    row = _one_row(analysis, lead, vector - lead * design.shift)
    return pd.DataFrame(row, index=pd.Index([label], name="contrast"))


def predict(analysis: Analysis, X: Any, weights: Any) -> pd.DataFrame:
    """The mean response and a new response at each row of X."""
    data, level, posterior = analysis.data, analysis.request.level, analysis.posterior
    matrix, index = data.new_rows(X)
    targets, w = predictions(data.design, matrix), new_weights(weights, len(index))
    credible = posterior.at(targets, level)
    table = {"estimate": analysis.estimate_at(targets)}
    table |= {name: credible[name] for name in ("mean", "credible_low", "credible_high")}
    table["predictive_low"], table["predictive_high"] = posterior.predictive(targets, level, w)
    centre = narrow = wide = np.full(len(index), np.nan)
    if analysis.confidence_method and ols_exists(data.design):
        ols = LeastSquares(data.problem, analysis.request.sigma)
        view = analysis.confidence
        if analysis.confidence_method != "ols":
            rows = analysis.sandwich_rows
            view = make_confidence(data.problem, "ols", ols.known_sigma, analysis.scores, rows)
        fit = view.at(targets, level)
        centre, narrow = (
            fit["confidence_estimate"],
            (fit["confidence_high"] - fit["confidence_low"]) / 2,
        )
        # Whatever the errors, a new response is taken to have the rows' average variance.
        wide = np.hypot(narrow, quantile(level, ols.dof) * ols.sigma / np.sqrt(w))
    for name, half in (("ols_confidence", narrow), ("ols_prediction", wide)):
        table[f"{name}_low"], table[f"{name}_high"] = centre - half, centre + half
    return pd.DataFrame(table, index=index)


def selective_table(analysis: Analysis, in_sds: bool) -> pd.DataFrame:
    """One row for each column that the penalty kept, and each unpenalized one."""
    data, theta = analysis.data, analysis.solution.theta
    design = data.design
    if not analysis.penalty.sparse:
        raise ValueError(
            f"{analysis.penalty.name.capitalize()} selects nothing. Selective intervals need "
            'penalty="lasso" or "elastic_net".'
        )
    if errors := analysis.request.errors:
        raise ValueError(
            "Selective intervals assume independent rows of equal variance, so they cannot follow "
            f"{'clusters' if errors.clustered else f'errors={errors.kind!r}'}. Use the confidence "
            "intervals, which need no selection."
        )
    kept = np.sort(np.r_[design.free, design.penalized[theta != 0]])
    targets, sigma = data.coefficients[1 + kept], analysis.sigma
    shape, level = analysis.penalty.shape(design), analysis.request.level
    columns = selective(data.problem, shape, analysis.solution, targets, sigma, level)
    table = pd.DataFrame(columns, index=term_index(data.terms.named(kept)))
    return _scaled(table, per_sd(design)[kept]) if in_sds else table
