"""Arguments that name columns, or that give a number for each."""

import re
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import hint, listed
from bayesridge.linear.terms import Layout


def select(layout: Layout, key: Any, argument: str) -> list[int]:
    """The columns that a name stands for. A factor's name stands for all its levels."""
    name = str(key)
    if name in layout.aliases:
        return layout.aliases[name]
    if name in layout.names:
        return [layout.names.index(name)]
    if set(name) & set(":(*^"):
        for alias, columns in layout.aliases.items():
            if _as_typed(alias) == _as_typed(name):
                return columns
    if isinstance(key, Integral) and not isinstance(key, bool) and f"x{key}" in layout.names:
        position = layout.names.index(f"x{key}")
        if position == key:  # an array's columns are known by position
            return [position]
    if any(line.startswith((f"s({name})", f"{name}.line")) for line in layout.lines):
        raise ValueError(
            f"{argument} names {name!r}, which is a smooth. It has no one slope, and learns its "
            "own penalty. Leave it out: result.smooths tests it, and curve() shows it."
        )
    known = [*layout.aliases, *layout.names]
    raise ValueError(f"{argument} names {name!r}, which is not a column. {hint(name, known)}")


def _as_typed(term: str) -> list[str]:
    """x:g is the term g:x, bs(x,df=4) is bs(x, df=4), and x^2 is I(x ** 2)."""
    parts = "".join(term.split()).replace('"', "'").replace("^", "**").split(":")
    return sorted(re.sub(r"^I\((.*\*\*.*)\)$", r"\1", part) for part in parts)


def keys(given: Any) -> list[Any]:
    """One name, or several, as a list."""
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def penalty_factors(layout: Layout, unpenalized: Any, penalty_factor: Any) -> Array:
    """Each column's factor, with 0 for those named in ``unpenalized``."""
    factors = per_column(layout, penalty_factor, "penalty_factor", 1.0)
    if (factors < 0).any():
        bad = listed(np.array(layout.names)[factors < 0])
        raise ValueError(f"penalty_factor is negative for {bad}. Use 0 or more.")
    if unpenalized is not None:
        for key in keys(unpenalized):
            columns = select(layout, key, "unpenalized")
            if not np.isin(factors[columns], (0, 1)).all():
                raise ValueError(
                    f"{key!r} is unpenalized and also has a penalty_factor. Give only one of them."
                )
            factors[columns] = 0
    return factors


def read_bounds(layout: Layout, given: Any, factors: Array) -> dict[str, tuple[float, float]]:
    """By column, from a mapping of pairs or from one pair for all the penalized columns."""
    if given is None:
        return {}
    if isinstance(given, Mapping):
        pairs = {j: pair for key, pair in given.items() for j in select(layout, key, "bounds")}
    else:
        pairs = dict.fromkeys(np.flatnonzero(factors).tolist(), given)
    found, levels = {}, {j for columns in layout.factors for j in columns}
    for j, pair in pairs.items():
        name = layout.names[j]
        is_pair = isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2
        if not (is_pair and all(isinstance(end, Real | None) for end in pair)):
            raise TypeError(
                f"bounds gives {pair!r} for {name!r}. Give (low, high), with None for no limit."
            )
        low, high = (
            -np.inf if pair[0] is None else float(pair[0]),
            np.inf if pair[1] is None else float(pair[1]),
        )
        if not low < high:
            raise ValueError(
                f"bounds gives {pair!r} for {name!r}. The first must be the lower. "
                "To fix a slope, use an offset."
            )
        if j in levels:
            raise ValueError(
                f"bounds reaches the level {name!r}, but only the differences between levels have "
                "a meaning. Name the numeric columns, or code the level as a column of 0s and 1s."
            )
        if not factors[j]:
            raise ValueError(
                f"bounds names the unpenalized {name!r}, which has no prior to truncate. Give it a "
                "small penalty_factor instead."
            )
        found[name] = low, high
    return {name: pair for name, pair in found.items() if np.isfinite(pair).any()}


def per_column(layout: Layout, given: Any, argument: str, default: float) -> Array:
    """One finite number per column, from a number, a sequence, or a mapping by name."""
    values = np.full(len(layout.names), default)
    if given is None:
        return values
    positional = isinstance(given, pd.Series) and isinstance(given.index, pd.RangeIndex)
    if isinstance(given, Mapping | pd.Series) and not positional:
        position = {name: [j] for j, name in enumerate(layout.names)}
        for key, value in given.items():
            columns = position.get(str(key)) or select(layout, key, argument)
            values[columns] = _numbers(value, argument, len(columns))
    else:
        values[:] = _numbers(given, argument, len(values))
    return values


def _numbers(given: Any, argument: str, count: int) -> Array:
    try:
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{argument} must hold numbers, not {given!r}.") from error
    if values.shape not in ((), (count,)):
        raise ValueError(
            f"{argument} has shape {values.shape} for {count:,} columns (a factor has one per "
            "level). Give one value per column, or a dict by name."
        )
    if not np.isfinite(values).all():
        raise ValueError(f"{argument} must be finite. To exclude a column, drop it from X.")
    return values
