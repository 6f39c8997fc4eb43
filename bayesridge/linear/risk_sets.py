"""Who is at risk at each event time, so that any sum over the risk sets takes one pass.

A *group* holds the events of one stratum at one time. With Efron's method a group of d events has
d *terms* in the partial likelihood. In term j = 0, …, d − 1 the group's own rows count for only
1 − j/d, and each term has the events' mean weight. A row with a count is that many events.
"""

from dataclasses import dataclass

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.ground.limits import require_memory
from bayesridge.linear.rows import Rows

# The rows of ``RiskSets.table``: for each row of data, for each term, for each group; and sizes.
WEIGHT, EVENT, LAST, BEFORE, GROUP, FRACTION, TERM_WEIGHT, RESTART, SIZES = range(9)


@dataclass(frozen=True)
class RiskSets:
    """The groups are in order of stratum, and then of time."""

    w: Array
    is_event: Array
    first: Array  # a row is at risk in the groups from ``first``
    end: Array  # up to, but without, this one
    stratum: Array  # of each group,
    time: Array
    size: Array  # and its number of events

    @lazy
    def group(self) -> Array:
        """Of each term."""
        return np.arange(len(self.size)).repeat(self.size)

    @lazy
    def fraction(self) -> Array:
        """j/d of each term."""
        earlier = (np.cumsum(self.size) - self.size)[self.group]
        return (np.arange(len(earlier)) - earlier) / self.size[self.group]

    @lazy
    def term_weight(self) -> Array:
        totals = np.bincount(self.end[self.is_event] - 1, self.w[self.is_event], len(self.size))
        return (totals / self.size)[self.group]

    @lazy
    def table(self) -> Array:
        """For compiled code. One more group than there are stands for none.

        Sums restart where no row stays at risk, so that a stratum loses no digits to the others.
        """
        none, is_at_risk = len(self.size), self.first < self.end
        first, last = self.first[is_at_risk], self.end[is_at_risk] - 1
        staying = np.cumsum(np.bincount(first, None, none) - np.bincount(last, None, none))
        restart = np.r_[staying == 0, True]
        table = np.zeros((SIZES + 1, max(len(self.w), len(self.group), none + 2)))
        for row, values in {
            WEIGHT: self.w,
            EVENT: self.is_event,
            LAST: np.where(is_at_risk, self.end - 1, none),
            BEFORE: np.where(is_at_risk & ~restart[self.first - 1], self.first - 1, none),
            GROUP: self.group,
            FRACTION: self.fraction,
            TERM_WEIGHT: self.term_weight,
            RESTART: restart,
            SIZES: [none, len(self.group)],
        }.items():
            table[row, : len(values)] = values
        return table

    def totals(self, values: Array) -> Array:
        """Along the last axis: from a value for each row, to their sum in each term's risk set."""
        from bayesridge.linear.risk_kernel import totals_of_each

        flat = np.ascontiguousarray(values, float).reshape(-1, len(self.w))
        out = np.empty((len(flat), len(self.group)))
        totals_of_each(self.table, flat, out)
        return out.reshape(*values.shape[:-1], len(self.group))

    def exposures(self, values: Array) -> Array:
        """The transpose: from a value for each term, to their sum over each row's time at risk."""
        from bayesridge.linear.risk_kernel import exposures_of_each

        flat = np.ascontiguousarray(values, float).reshape(-1, len(self.group))
        out = np.empty((len(flat), len(self.w)))
        exposures_of_each(self.table, flat, out)
        return out.reshape(*values.shape[:-1], len(self.w))

    def at_events(self, values: Array) -> Array:
        """From a value for each term, to the mean in each event's group; 0 for a censored row."""
        means = np.add.reduceat(values, np.cumsum(self.size) - self.size, axis=-1) / self.size
        return means[..., self.end - 1] * self.is_event

    def risks(self, eta: Array) -> Array:
        """Each row's weight times its hazard, as a share of the largest."""
        return self.w * np.exp(np.maximum(eta - eta.max(axis=-1, keepdims=True), -500))


def risk_sets(rows: Rows) -> RiskSets:
    assert rows.times is not None
    is_event, strata = rows.y > 0, rows.times[:, 2].astype(np.int64)
    times, ranks = np.unique(rows.times[:, :2], return_inverse=True)
    start, stop = ranks.reshape(-1, 2).T + strata * len(times)
    groups, which = np.unique(stop[is_event], return_inverse=True)
    size = np.bincount(which, rows.copies[is_event]).astype(np.int64)
    remedy = 'Use weight_kind="precision", which counts each row as one event in a tie.'
    require_memory(size.sum() * (12 + rows.X.shape[1]), f"{size.sum():,} events", remedy)
    first, end = (np.searchsorted(groups, each, "right") for each in (start, stop))
    stratum, rank = np.divmod(groups, len(times))
    return RiskSets(rows.w, is_event, first, end, stratum, times[rank], size)


def kaplan_meier(sets: RiskSets) -> tuple[Array, Array]:
    """In a single stratum: survival past each group's time, and Greenwood's variance of its log."""
    at_risk = sets.totals(sets.w)[np.cumsum(sets.size) - sets.size]
    events = np.bincount(sets.group, sets.term_weight)
    left = np.maximum(at_risk - events, 0)
    return np.cumprod(left / at_risk), np.cumsum(
        events / at_risk / np.where(left > 0, left, np.inf)
    )
