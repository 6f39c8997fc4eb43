"""Twins: columns that are the same but for their units, their sign and the last few digits.

The data fix the twins' joint effect. How it is shared is left to the penalty, or to rounding.
"""

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.inputs.dataset import Dataset

_APART = 1e-5  # between two standardized columns; a copy in single precision is closer
_MOST_NAMED = 4


def find_twins(data: Dataset, used: Array) -> list[list[int]]:
    """The sets of twins in which some column is ``used``, as positions among the columns."""
    if data.stacking:
        plain = find_twins(data.unstacked, used[data.stacking.positions].max(axis=0))
        return [own[twins].tolist() for own in data.stacking.positions for twins in plain]
    if (design := data.design).is_sparse:
        return []
    fitted = design.fitted
    columns = data.reduced.shifted(np.r_[design.shift, 0])[:, 1 + fitted]
    columns /= np.linalg.norm(columns, axis=0)
    # Twins have nearly the same length along any direction, so few pairs need be compared.
    directions = np.random.default_rng(0).standard_normal((2, len(columns)))
    first, second = np.abs(directions @ columns) / np.linalg.norm(directions, axis=1)[:, None]
    order = np.argsort(first)
    starts, ends = np.searchsorted(first[order], [first - _APART, first + _APART])
    sets, taken = [], np.zeros(len(fitted), dtype=bool)
    for j in np.flatnonzero(used[fitted] & (ends - starts > 1)):
        near = order[starts[j] : ends[j]]
        near = near[(np.abs(second[near] - second[j]) <= _APART) & ~taken[near]]
        if taken[j] or len(near) < 2:
            continue
        near = near[np.abs(columns[:, j] @ columns[:, near]) >= 1 - _APART**2 / 2]
        if len(near) > 1:
            taken[near] = True
            sets.append(sorted(fitted[near].tolist()))
    return sets


def describe_twins(data: Dataset, sets: list[list[int]]) -> str:
    """A sentence that names them. The two levels of one factor are twins by design, and no news."""
    factors = [sorted(levels) for levels in data.terms.layout.factors]
    named = [data.terms.named(twins) for twins in sets if twins not in factors]
    if not named:
        return ""
    pairs = [f"{first!r} from {_listed(others)}" for first, *others in named[:_MOST_NAMED]]
    if len(named) > _MOST_NAMED:
        pairs.append(f"the columns of {len(named) - _MOST_NAMED:,} more such sets")
    return (
        f"The data cannot tell {', nor '.join(pairs)}: they fix only the joint effect. "
        "Keep one column of each set."
    )


def _listed(names: list[str]) -> str:
    shown = [repr(name) for name in names[:_MOST_NAMED]]
    if len(names) > _MOST_NAMED:
        shown.append(f"{len(names) - _MOST_NAMED:,} more")
    return " or ".join(shown)
