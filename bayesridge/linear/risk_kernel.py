"""The two sums of ``risk_sets.py``, compiled. Each takes time linear in the rows."""

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner, kernel
from bayesridge.linear.risk_sets import BEFORE, EVENT, FRACTION, GROUP, LAST, RESTART, SIZES


@inner
def totals(table: Array, values: Array, out: Array) -> None:
    groups = int(table[SIZES, 0])
    at_risk, tied = np.zeros(groups + 1), np.zeros(groups + 1)
    for i in range(len(values)):
        last, before = np.uint64(table[LAST, i]), np.uint64(table[BEFORE, i])
        at_risk[last] += values[i]
        tied[last] += table[EVENT, i] * values[i]
        if before < groups:
            at_risk[before] -= values[i]
    total = 0.0
    for g in range(groups - 1, -1, -1):
        total = at_risk[g] + (0.0 if table[RESTART, g] else total)
        at_risk[g] = total
    for t in range(len(out)):
        group = np.uint64(table[GROUP, t])
        out[t] = at_risk[group] - table[FRACTION, t] * tied[group]


@inner
def exposures(table: Array, values: Array, out: Array) -> None:
    groups = int(table[SIZES, 0])
    so_far, spared = np.zeros(groups + 1), np.zeros(groups + 1)
    for t in range(len(values)):
        group = np.uint64(table[GROUP, t])
        so_far[group] += values[t]
        spared[group] += table[FRACTION, t] * values[t]
    total = 0.0
    for g in range(groups):
        total += so_far[g]
        so_far[g], total = total, 0.0 if table[RESTART, g] else total
    for i in range(len(out)):
        last, before = np.uint64(table[LAST, i]), np.uint64(table[BEFORE, i])
        out[i] = so_far[last] - so_far[before] - table[EVENT, i] * spared[last]


@kernel
def totals_of_each(table: Array, values: Array, out: Array) -> None:
    for k in range(len(values)):
        totals(table, values[k], out[k])


@kernel
def exposures_of_each(table: Array, values: Array, out: Array) -> None:
    for k in range(len(values)):
        exposures(table, values[k], out[k])
