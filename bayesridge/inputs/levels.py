"""A factor's levels, and matching a column's values to them whatever their dtype."""

from contextlib import suppress
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.ground.messages import listed
from bayesridge.inputs.columns import refuse_rows
from bayesridge.inputs.text import spelling


@dataclass(frozen=True)
class Coded:
    """Each row's position among a factor's levels, followed by the ``others`` that it lacks."""

    codes: Array
    others: list[Any]


@dataclass(frozen=True)
class Levels:
    """``values`` have a column each. ``declared`` are known levels that no fitted row has."""

    name: str
    values: list[Any]
    declared: list[Any] = field(default_factory=list)

    @lazy
    def _positions(self) -> dict[Any, int]:
        """A dict, unlike a pandas index, takes True, 1 and 1.0 for one value."""
        return {value: position for position, value in enumerate(self.values)}

    def match(self, column: pd.Series, remedy: str) -> Coded:
        """Find each row's level. ``remedy`` is the advice for missing values."""
        codes, uniques = pd.factorize(column)
        refuse_rows(f"Column {self.name!r}", "missing values", codes < 0, column.index, remedy)
        positions: list[int] = []
        others: list[Any] = []
        for value in uniques.tolist():
            level = value if value in self._positions else self._identify(value)
            if level in self._positions:
                positions.append(self._positions[level])
            else:
                positions.append(len(self.values) + len(others))
                others.append(level)
        return Coded(np.array(positions, dtype=int)[codes], others)

    def unseen_message(self, others: list[Any]) -> str:
        """Say that these levels are new."""
        return (
            f"Column {self.name!r} has the level {listed(others)}, which the fit never saw. Its "
            f"levels are {listed(self.values)}. Recode or remove those rows, or pass "
            'unseen="prior" to give a new level the effect that its prior expects.'
        )

    @lazy
    def _lookalikes(self) -> dict[Any, Any]:
        return {_appearance(level): level for level in [*self.declared, *self.values]}

    @lazy
    def _kinds(self) -> set[str]:
        return {_kind(level) for level in [*self.declared, *self.values]}

    def _identify(self, value: Any) -> Any:
        """A value that equals no fitted level is new, unless it is one in another form."""
        if value in self.declared:
            return value
        twin = self._lookalikes.get(_appearance(value))
        if self._kinds and _kind(value) not in self._kinds:
            raise ValueError(
                f"Column {self.name!r} holds {_kind(value)}, such as {value!r}, but its levels in "
                f"the fit are {' or '.join(sorted(self._kinds))}: {listed(self.values)}. Give the "
                "column the type that it had in the fit, as with .astype()."
            )
        if isinstance(value, str) and twin is not None:
            raise ValueError(
                f"Column {self.name!r} has the level {value!r}, which differs from the fit's "
                f"{twin!r} only in how it is written. Write it as in the fit."
            )
        if isinstance(value, float) and isinstance(twin, float) and not value.is_integer():
            single = _appearance(value)
            return twin if single in (value, twin) else value  # one of them was a float32
        return value


def _kind(value: Any) -> str:
    if isinstance(value, str):
        return "text"
    return "numbers" if isinstance(value, Number | np.bool_) else f"{type(value).__name__} values"


def _appearance(value: Any) -> Any:
    """Text without its case and spacing, and a fraction in single precision."""
    if isinstance(value, str):
        return spelling(value)
    return float(np.float32(value)) if isinstance(value, float) and abs(value) < 1e30 else value


def ranked_levels(name: str, dtype: Any, seen: list[Any]) -> Levels:
    """The levels ``seen``, in the order of a Categorical's dtype, or else in the order given."""
    if not isinstance(dtype, pd.CategoricalDtype):
        return Levels(name, seen)
    present, categories = set(seen), dtype.categories.tolist()
    if not present <= set(categories):  # Dask may not know the categories
        return Levels(name, sorted(seen))
    used = [level for level in categories if level in present]
    return Levels(name, used, [level for level in categories if level not in present])


def common_dtype(dtypes: list[pd.CategoricalDtype]) -> pd.CategoricalDtype:
    """The categories of all Dask's partitions, in an order that agrees with each partition's."""
    orders = [dtype.categories for dtype in dtypes]
    ordered = all(dtype.ordered for dtype in dtypes)
    if not all(order.is_monotonic_increasing for order in orders):
        sorter: TopologicalSorter[Any] = TopologicalSorter()
        for order in orders:
            for position, level in enumerate(levels := order.tolist()):
                sorter.add(level, *levels[max(position - 1, 0) : position])
        with suppress(CycleError):  # the partitions disagree, so no order was declared
            return pd.CategoricalDtype(list(sorter.static_order()), ordered)
    return pd.CategoricalDtype(pd.Categorical([v for o in orders for v in o]).categories, ordered)


def column_levels(name: str, column: pd.Series) -> Levels:
    """A column's levels, in category or sorted order."""
    ranked = column.astype("category")
    return ranked_levels(name, ranked.dtype, ranked.dropna().unique().tolist())
