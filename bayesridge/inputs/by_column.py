"""Arguments that name columns, or that give a number for each."""

import re
from collections.abc import Iterable, Mapping
from numbers import Integral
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
