"""The joint test of a factor, a spline or a list of columns."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.smooth_tables import smooth_tests
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed
from bayesridge.inputs.by_column import select
from bayesridge.inputs.formula import FormulaEncoding


def joint_test(analysis: Analysis, terms: Any) -> pd.Series:
    """That all these terms' slopes are 0, by the confidence interval's method and errors."""
    design, pooling = analysis.data.design, analysis.data.observations.pooling
    if isinstance(terms, Mapping):
        raise TypeError(
            "test takes names, and tests that all their slopes are 0. For a weighted sum of "
            "slopes, pass these weights to contrast()."
        )
    keys = [terms] if isinstance(terms, str) or not isinstance(terms, Iterable) else list(terms)
    if not keys:
        raise ValueError("terms is empty. Name at least one.")
    for key in keys:
        if curves := _smooths(analysis, str(key)):
            plain = [t.name for t in analysis.data.observations.encoding.made_from(str(key))]
            if len(keys) + len(curves) + len(plain) > 2:
                raise ValueError(
                    f"{key!r} has a smooth, and each curve is tested alone. Test "
                    f"{listed(curves + plain)} one by one, or read result.smooths."
                )
            return smooth_tests(analysis).loc[curves[0]].drop("edf").rename(curves[0])
        if pooling and key in pooling.names:
            raise ValueError(
                f"{key!r} is pooled, and a pooled factor cannot be tested: it has a variance, not "
                "slopes. Read its sd in result.pooled, or fit it as an ordinary factor."
            )
    named = {name: found for key in keys for name, found in _meant(analysis, key).items()}
    columns = np.unique([j for found in named.values() for j in found])
    if not np.isin(columns, design.fitted).any():
        raise ValueError(
            f"{listed(design.terms.named(columns))} has no slope to test: it is constant, or a "
            "reference level. Name another term, or the whole factor."
        )
    columns = np.intersect1d(columns, design.fitted)
    test = analysis.confidence.test(columns)
    if test.df < len(columns):
        _require_whole_terms(analysis, columns)
    return pd.Series(test._asdict(), dtype=float, name=", ".join(named))


def _smooths(analysis: Analysis, key: str) -> list[str]:
    """The curves that a name stands for: its own, or its variable's."""
    if not isinstance(encoding := analysis.data.observations.encoding, FormulaEncoding):
        return []
    return [
        each.name
        for each in encoding.smooths
        if key in (each.name, f"s({each.x})", *encoding.learned[each.x].expression.variables)
    ]


def _meant(analysis: Analysis, key: Any) -> dict[str, list[int]]:
    """The columns of a group, or of each term that is made from a column of the table."""
    layout, name = analysis.data.terms.layout, str(key)
    groups = analysis.request.pair.arguments.get("column_groups") or {}
    if name in groups:
        return {name: [j for member in groups[name] for j in select(layout, member, "terms")]}
    terms = analysis.data.observations.encoding.made_from(name)
    found = {term.name: analysis.data.stacked_columns(term.positions).tolist() for term in terms}
    if len(terms) > 1:
        return found
    return {name: found[terms[0].name] if terms else select(layout, key, "terms")}


def _require_whole_terms(analysis: Analysis, columns: Array) -> None:
    """Levels with no slopes of their own would be tested only against each other."""
    data = analysis.data
    for name, members in data.terms.layout.by_term.items():
        named = np.intersect1d(members, columns)
        if not 0 < len(named) < len(np.intersect1d(members, data.design.fitted)):
            continue
        found = analysis.confidence.at(data.coefficients[1 + named], 0.5)
        if (lost := np.isnan(found["confidence_estimate"])).any():
            raise ValueError(
                f"The data determine only the differences within {name!r}, so they cannot test "
                f"that {listed(data.terms.named(named[lost]))} is 0. Name the whole of {name!r}, "
                "compare levels with contrast(), or make it unpenalized to get a reference level."
            )
