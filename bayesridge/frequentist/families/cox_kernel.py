"""Cox's partial likelihood, compiled. The table is that of ``linear/risk_sets.py``."""

import numpy as np

from bayesridge.frequentist.families.loss_kernel import (
    compiled_coupling,
    compiled_derivatives,
    compiled_loss,
)
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner
from bayesridge.linear.risk_kernel import exposures, totals
from bayesridge.linear.risk_sets import EVENT, SIZES, TERM_WEIGHT, WEIGHT


@inner
def _risks(table: Array, eta: Array) -> tuple[Array, Array, float]:
    """Those of the rows, their totals for the terms, and the η that has a risk of 1."""
    risks, sums, largest = np.empty(len(eta)), np.empty(int(table[SIZES, 1])), eta[0]
    for value in eta:
        largest = max(largest, value)
    for i in range(len(eta)):
        risks[i] = table[WEIGHT, i] * np.exp(eta[i] - largest)
    totals(table, risks, sums)
    return risks, sums, largest


@compiled_loss
def loss(table: Array, nuisance: float, eta: Array, out: Array) -> None:
    """The terms' part is given to the first row."""
    _, sums, largest = _risks(table, eta)
    for i in range(len(eta)):
        out[i] = table[WEIGHT, i] * table[EVENT, i] * (largest - eta[i])
    for t in range(len(sums)):
        out[0] += table[TERM_WEIGHT, t] * np.log(sums[t])


@compiled_derivatives
def derivatives(
    table: Array, nuisance: float, eta: Array, score: Array, information: Array
) -> None:
    risks, hazards, _ = _risks(table, eta)
    for t in range(len(hazards)):
        hazards[t] = table[TERM_WEIGHT, t] / hazards[t]
    exposures(table, hazards, information)
    for i in range(len(eta)):
        information[i] = max(information[i], 0.0) * risks[i]
        score[i] = table[WEIGHT, i] * table[EVENT, i] - information[i]


@compiled_coupling
def coupling(
    table: Array, eta: Array, information: Array, columns: Array, bounds: Array, out: Array
) -> None:
    (risks, factors, _), weighted = _risks(table, eta), np.empty(len(eta))
    for t in range(len(factors)):
        factors[t] = np.sqrt(table[TERM_WEIGHT, t]) / factors[t]
    for j in range(len(columns)):
        for i in range(len(eta)):
            weighted[i] = risks[i] * columns[j, i]
        totals(table, weighted, out[j])
        for t in range(len(factors)):
            out[j, t] *= factors[t]
