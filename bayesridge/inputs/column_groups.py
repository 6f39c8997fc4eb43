"""The groups of columns that enter or leave a model together."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed
from bayesridge.inputs.by_column import select
from bayesridge.linear.terms import Terms
from bayesridge.linear.working import WorkingDesign

ColumnGroups = tuple[tuple[str, tuple[Any, ...]], ...]  # each group's name and its columns' names


class Partition(NamedTuple):
    """The groups of a design's penalized columns."""

    labels: Array  # each column's group, numbered from 0
    weights: Array  # each group's √|g|

    def norms(self, theta: Array) -> Array:
        """‖θ_g‖ for each group, along the last axis."""
        order = np.argsort(self.labels, kind="stable")
        starts = np.searchsorted(self.labels[order], np.arange(len(self.weights)))
        return np.sqrt(np.add.reduceat(theta[..., order] ** 2, starts, axis=-1))

    @property
    def sizes(self) -> Array:
        return np.bincount(self.labels)


def read_column_groups(given: Any) -> ColumnGroups:
    """Our own copy of the argument. Its names are looked up once the columns are known."""
    if given is None:
        return ()
    if not isinstance(given, Mapping):
        raise TypeError(
            "column_groups must map each group's name to a list of its columns, such as "
            f"{{'age': ['age1', 'age2']}}, not be a {type(given).__name__}."
        )
    groups = []
    for name, keys in given.items():
        keys = (keys,) if isinstance(keys, str) or not isinstance(keys, Iterable) else tuple(keys)
        if not keys:
            raise ValueError(f"column_groups[{name!r}] is empty. Name its columns, or remove it.")
        groups.append((str(name), keys))
    return tuple(groups)


def partition(design: WorkingDesign, groups: ColumnGroups) -> Partition:
    """A column that no group names stays with its factor or spline, or stands alone."""
    terms, labels = design.terms, np.empty(len(design.sd), int)
    for number, columns in enumerate(terms.layout.by_term.values()):
        labels[columns] = len(groups) + number
    for number, (name, keys) in enumerate(groups):
        columns = _columns(terms, name, keys)
        if taken := [j for j in columns if labels[j] < number]:
            raise ValueError(
                f"column_groups puts {listed(terms.named(taken))} in both "
                f"{groups[labels[taken[0]]][0]!r} and {name!r}. Groups must not overlap."
            )
        labels[columns] = number
    # A column that is constant in one fold still counts, so that every fold has the same penalty.
    sizes = np.bincount(labels, terms.penalty_factor > 0)
    present, labels = np.unique(labels[design.penalized], return_inverse=True)
    return Partition(labels, np.sqrt(sizes[present]))


def _columns(terms: Terms, name: str, keys: tuple[Any, ...]) -> list[int]:
    columns = [j for key in keys for j in select(terms.layout, key, f"column_groups[{name!r}]")]
    if free := [j for j in columns if not terms.penalty_factor[j]]:
        raise ValueError(
            f"{listed(terms.named(free))} is unpenalized and also in column_groups[{name!r}]. "
            "Leave it out of one of them."
        )
    return columns
