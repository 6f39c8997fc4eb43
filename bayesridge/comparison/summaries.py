"""An analysis as labelled tables, in the user's units."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy
from scipy import sparse

from bayesridge.bayesian.priors.base import Hierarchical
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.reference import Coding
from bayesridge.frequentist.intervals.sampling import Refits
from bayesridge.frequentist.intervals.selective import selective
from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.messages import listed
from bayesridge.inputs.by_column import per_column, select
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.targets import combinations, predictions
from bayesridge.linear.terms import Layout, Terms
from bayesridge.linear.working import NEEDS_DENSE, WorkingDesign

_POSTERIOR = ["mean", "sd", "credible_low", "credible_high", "prob_positive"]
_UNITLESS = (
    "prob_positive",
    "p_value",
    "naive_p_value",
    "confidence_df",
    "shrinkage",
    "missing_information",
)


def term_index(names: list[str]) -> pd.Index:
    return pd.Index(names, name="term")


def by_term(terms: Terms, values: Array, name: str) -> pd.Series:
    """A value for each slope: not for the smooths' lines, nor for cutpoints or intercepts."""
    others = terms.layout.lines + terms.layout.leads
    return pd.Series(values.copy(), term_index(terms.names), name=name).drop(others)


def coefficients(data: Dataset, values: Array, name: str) -> tuple[Any, pd.Series]:
    """The intercept and the slopes of a fit. A model of classes has a series of intercepts."""
    if not (stacking := data.stacking):
        return float(values[0]), by_term(data.terms, values[1:], name)
    values = (
        stacking.recoding(sparse.eye_array(1 + len(stacking.plain.names), format="csr"), None)
        @ values
    )[1:]
    leads = pd.Series(values[stacking.leads], term_index(data.terms.layout.leads), name=name)
    return leads if len(leads) else 0.0, by_term(data.terms, values, name)


def per_sd(design: WorkingDesign) -> Array:
    """What a slope is multiplied by to standardize it. A factor's levels stay as they are."""
    return np.where(design.terms.indicator | (design.sd == 0), 1, design.sd)


def summary(analysis: Analysis, rows: Coding) -> pd.DataFrame:
    """The intercept, if there is one, then each column."""
    data, which = analysis.data, rows.shown
    table = pd.DataFrame(analysis.columns(rows.targets[which]), index=which)
    table = table.reindex(np.arange(len(analysis.estimate)))
    table.insert(0, "estimate", rows.matrix @ analysis.estimate)
    table.insert(1, "mode", pd.Series((rows.matrix @ analysis.mode)[which], index=which))
    if isinstance(prior := analysis.prior, Hierarchical):
        kappa = prior.shrinkage(analysis.posterior.draws, analysis.fitted.local.design)
        table["shrinkage"] = pd.Series(kappa, index=1 + data.design.penalized)
    table.loc[analysis.withholds(rows.matrix), _POSTERIOR] = np.nan
    if len(rows.references):
        table.iloc[rows.references] = np.where(table.columns.isin(_UNITLESS), np.nan, 0)
    table = table.set_axis(term_index(["intercept", *data.terms.names]))
    if bounds := data.terms.bounds:  # a sandwich may have stretched them past a bound
        names, ends = list(bounds), ["credible_low", "credible_high"]
        low, high = np.transpose(list(bounds.values()))
        table.loc[names, ends] = table.loc[names, ends].clip(low, high, axis=0)
        positive = table.loc[names, "prob_positive"]
        table.loc[names, "prob_positive"] = positive.mask(low >= 0, 1).mask(high <= 0, 0)
    return table.iloc[int(not data.terms.fit_intercept) :]


def reference_names(analysis: Analysis, rows: Coding) -> list[str]:
    return analysis.data.terms.named(rows.references - 1)


def with_adjusted(table: pd.DataFrame, leads: Sequence[str] = ()) -> pd.DataFrame:
    """Add Benjamini and Hochberg's p-values. This is apart because scipy.stats is slow to load."""
    p, adjusted = table["p_value"].to_numpy(), np.full(len(table), np.nan)
    if (tested := ~np.isnan(p) & ~table.index.isin(["intercept", *leads], level=0)).any():
        adjusted[tested] = scipy.stats.false_discovery_control(p[tested])
    return table.assign(p_adjusted=adjusted)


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
    row = {"estimate": estimate, "mode": mode} | analysis.columns(target)
    if analysis.withholds(np.r_[lead, centred + lead * data.design.shift]):
        row |= {name: estimate * np.nan for name in _POSTERIOR}
    return row


def contrast(analysis: Analysis, weights: Any, as_ratio: bool = False) -> pd.DataFrame:
    """One row for Σ weight·term, or for its exponential."""
    if as_ratio:
        require_ratios(analysis)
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
    lead = per_column(Layout(["intercept"], {}, []), lead, "contrast", 0.0)[0]
    if len(constant := design.constant[vector[design.constant] != 0]):
        raise ValueError(f"{listed(design.terms.named(constant))} is constant, so it has no slope.")
    stacking = analysis.data.stacking
    if (
        stacking
        and stacking.has_reference_class
        and abs(vector[stacking.positions].sum(axis=0)).max() > 1e-9
    ):
        raise ValueError(
            "Only differences between classes are determined, so a column's weights must add up to "
            "0. Name both classes, as in {'b: x': 1, 'a: x': -1}."
        )
    if not (lead or vector.any()):
        raise ValueError("contrast needs at least one nonzero weight.")
    parts = []
    for key, weight in weights.items():
        if weight:
            factor = "" if abs(weight) == 1 else f"{abs(weight):g}·"
            parts.append(f"{'−' if weight < 0 else '+'} {factor}{key}")
    label = " ".join(parts).removeprefix("+ ")
    centred = vector - lead * design.shift
    row = pd.DataFrame(_one_row(analysis, lead, centred), pd.Index([label], name="contrast"))
    if not as_ratio:
        return row
    target = combinations(design, np.array([lead]), centred[None])
    return as_ratios(row, ratio_moments(analysis.posterior.draws.of(analysis.stretched(target))))


def exponentiated(
    analysis: Analysis, rows: Coding, table: pd.DataFrame, in_sds: bool
) -> pd.DataFrame:
    """Odds or rate ratios. ``mean`` and ``sd`` are the ratio's own; an se is the delta method's."""
    require_ratios(analysis)
    data = analysis.data
    targets, units = analysis.stretched(rows.targets), np.r_[1, per_sd(data.design)] ** in_sds
    moments, draws = np.empty((2, len(targets))), analysis.posterior.draws
    for part in slices(len(targets), 1e6 / len(draws.sigma)):
        values = draws.of(targets[part]) * units[part, None]
        if in_sds and not part.start:
            values[0] = draws.of(
                analysis.stretched(predictions(data.design, data.design.shift[None]))
            )
        moments[:, part] = ratio_moments(values)
    return as_ratios(table, moments[:, -len(table) :])


def ratio_moments(values: Array) -> Array:
    """The mean and the sd of the exponentials of each row of draws."""
    with np.errstate(over="ignore", invalid="ignore"):  # a ratio's tail may be too long for a mean
        return np.array([np.exp(values).mean(axis=1), np.exp(values).std(axis=1, ddof=1)])


def as_ratios(table: pd.DataFrame, moments: Array) -> pd.DataFrame:
    ratios = table.copy()
    with np.errstate(over="ignore", invalid="ignore"):
        moments = moments + 0 * table["sd"].to_numpy()
        points = table.columns[table.columns.str.contains("estimate$|^mode$|_low$|_high$")]
        ratios[points], ratios[["mean", "sd"]] = np.exp(table[points]), moments.T
        ratios["sampling_se"] *= ratios["estimate"]
        ratios["confidence_se"] *= ratios["confidence_estimate"]
    return ratios


def require_ratios(analysis: Analysis) -> str:
    """The name of a slope's exponential."""
    ratio = analysis.request.family.family.words.ratio
    if not ratio and analysis.data.observations.is_logged:
        return "geometric mean ratio"
    if not ratio:
        raise ValueError(
            'exponentiate gives odds or rate ratios, and family="gaussian" has neither. If y is a '
            "logarithm, take it in the formula, as in np.log(y) ~ x."
        )
    return ratio


def selection(analysis: Analysis) -> pd.Series:
    """The share of the sampling interval's refits in which each slope is not 0."""
    _require_sparse(analysis, "selection() needs")
    if analysis.members[1:]:
        return sum(map(selection, analysis.members)) / len(analysis.members)
    design, refits = analysis.data.design, getattr(analysis.sampling, "inner", analysis.sampling)
    assert isinstance(refits, Refits)
    shares = np.zeros(len(design.sd))
    counts = (refits.thetas != 0).sum(axis=1)  # a sparse array's own mean() is not exact
    shares[design.free], shares[design.penalized] = 1, counts / refits.thetas.shape[1]
    return by_term(design.terms, shares, "selection")


def _require_sparse(analysis: Analysis, what: str) -> None:
    if not analysis.penalty.sparse:
        raise ValueError(
            f'{analysis.penalty.name.capitalize()} selects nothing. {what} penalty="lasso", or '
            "another that sets slopes to 0."
        )


def selective_table(analysis: Analysis, in_sds: bool) -> pd.DataFrame:
    """One row for each column that the penalty kept, and each unpenalized one."""
    data, theta = analysis.data, analysis.solution.theta
    design = data.design
    _require_sparse(analysis, "Selective intervals need")
    if design.is_sparse:
        raise ValueError(f"A selective interval {NEEDS_DENSE}")
    shape = analysis.penalty.shape(design)
    if not isinstance(shape, Shape):
        raise ValueError(
            f"Selective intervals are not defined for the {analysis.penalty.name}, whose selection "
            "is no set of linear constraints on y. Use the confidence intervals."
        )
    if not shape.is_plain:
        raise ValueError(
            "Selective intervals allow neither for bounds nor for adaptive weights. Use the "
            "confidence intervals, which need no selection."
        )
    if not analysis.request.is_quadratic:
        raise ValueError(
            'Selective intervals are defined only for family="gaussian". Use the confidence '
            "intervals, which need no selection."
        )
    if data.observations.pooling:
        raise ValueError(
            "Selective intervals assume a known covariance of the rows, so they cannot follow "
            "pooled or a smooth. Use the confidence intervals, which need no selection."
        )
    if analysis.request.errors or data.observations.weight_kind == "sampling":
        raise ValueError(
            "Selective intervals assume independent rows of equal variance, and here "
            f"{analysis.variance.reason}. Use the confidence intervals, which need no selection."
        )
    kept = np.sort(np.r_[design.free, design.penalized[theta != 0]])
    targets, sigma = data.coefficients[1 + kept], analysis.sigma
    level = analysis.request.level
    columns = selective(data.problem, shape, analysis.solution, targets, sigma, level)
    table = pd.DataFrame(columns, index=term_index(data.terms.named(kept)))
    return _scaled(table, per_sd(design)[kept]) if in_sds else table
