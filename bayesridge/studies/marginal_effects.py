"""Average marginal effects, as a table with the summary's columns."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesridge.bayesian.draws import SUMMARY
from bayesridge.comparison import summaries
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.combined import thinned_members
from bayesridge.comparison.rubin import pool, pooled_confidence
from bayesridge.comparison.survival_prediction import read_times, survival_family
from bayesridge.frequentist.families.cox import Cox
from bayesridge.frequentist.intervals.base import quantiles
from bayesridge.ground.arguments import option
from bayesridge.ground.arrays import Array, Columns
from bayesridge.ground.parallel import tracked
from bayesridge.inputs.fitted_table import Variables, encoded, fitted_variables
from bayesridge.inputs.variables import Variable
from bayesridge.studies.average_change import AverageChange, Found
from bayesridge.studies.fold_fit import horizon
from bayesridge.studies.scenarios import Change, read_changes, read_groups, read_settings


class Effects(NamedTuple):
    table: pd.DataFrame
    changes: list[Change]
    time: float | None
    is_ratio: bool


def marginal_effects(
    analysis: Analysis, of: Any, at: Any, by: Any, comparison: str, time: Any
) -> Effects:
    is_ratio = option("comparison", comparison, ("difference", "ratio")) == "ratio"
    data, time = analysis.data.unstacked, _read_time(analysis, time)
    changes = read_changes(data, fitted_variables(data, "marginal_effects"), of)
    found: dict[tuple[Any, ...], list[Found]] = {}
    for member in thinned_members(analysis):
        plain = member.data.unstacked
        known = fitted_variables(plain, "marginal_effects")
        offset = plain.observations.in_memory("").offset
        given = None if offset is None else offset - encoded(plain, known).offset
        groups = read_groups(plain, known, by)
        cases = [(c, s, g) for c in changes for s in read_settings(known, at) for g in groups]
        for change, (setting, fixed), (group, rows) in tracked(cases):
            own = {name: Variable(each.values[rows], each.labels) for name, each in fixed.items()}
            *tables, steps = change.tables(plain, own, known[change.variable])
            new = encoded(plain, _one_after_another(*tables))
            if given is not None:
                new = replace(new, offset=new.offset + np.tile(given[rows], 2))
            key = change.name, *setting.items(), *group.items()
            found.setdefault(key, []).append(
                AverageChange(member, new, rows, steps, is_ratio, time).found()
            )
    parts = [_rows(analysis, key, each, is_ratio) for key, each in found.items()]
    return Effects(summaries.with_adjusted(pd.concat(parts)), changes, time, is_ratio)


def _read_time(analysis: Analysis, time: Any) -> float | None:
    if time is None and not isinstance(analysis.family, Cox):
        return None
    rows = survival_family(analysis, "time").rows
    longest = pd.Series(rows.times[:, 1]).groupby(rows.times[:, 2]).max().min()
    time, *others = [min(horizon(rows), longest)] if time is None else read_times(time)
    if others or not rows.times[rows.y > 0, 1].min() <= time <= longest:
        raise ValueError(
            f"time must be one number, from the first event's up to {longest:g}, which is as long "
            "as every stratum was followed."
        )
    return float(time)


def _one_after_another(before: Variables, after: Variables) -> Variables:
    return {
        k: Variable(np.r_[each.values, after[k].values], each.labels) for k, each in before.items()
    }


def _rows(
    analysis: Analysis, key: tuple[Any, ...], each: list[Found], is_ratio: bool
) -> pd.DataFrame:
    """One effect's, with a row for each class. ``each`` has what each completed table gave."""
    level, draws = analysis.request.level, np.hstack([own.draws for own in each])
    columns = dict(each[0].columns) if len(each) == 1 else _combined(analysis, each)
    if "mean" not in columns:
        tails = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=1)
        values = draws.mean(axis=1), draws.std(axis=1, ddof=1), *tails, (draws > 0).mean(axis=1)
        columns |= dict(zip(SUMMARY, values, strict=True))
    order = ["estimate", "mode", *SUMMARY]
    table = pd.DataFrame({name: columns[name] for name in [*order, *columns]})
    table = summaries.as_ratios(table, summaries.ratio_moments(draws)) if is_ratio else table
    name, *labels = key
    terms = [f"{each}: {name}" for each in analysis.data.observations.classes] or [name]
    if not labels:
        return table.set_axis(summaries.term_index(terms))
    names, values = zip(*labels, strict=True)
    return table.set_axis(
        pd.MultiIndex.from_tuples([(t, *values) for t in terms], names=["term", *names])
    )


def _combined(analysis: Analysis, each: list[Found]) -> Columns:
    def stacked(name: str) -> Array:
        return np.array([own.columns[name] for own in each])

    level = analysis.request.level
    estimate, se, df, _ = pool(stacked("estimate"), stacked("sampling_se"), analysis.residual_df)
    half = np.where(se > 0, quantiles(level, df) * se, se)
    return {
        "estimate": estimate,
        "mode": stacked("mode").mean(axis=0),
        "sampling_se": se,
        "sampling_low": estimate - half,
        "sampling_high": estimate + half,
    } | pooled_confidence([own.columns for own in each], analysis.residual_df, level)
