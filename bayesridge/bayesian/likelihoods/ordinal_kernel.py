"""The ordinal log-likelihood on its stacked rows, compiled, as ``terms_kernel.py`` has it."""

import math

from bayesridge.bayesian.likelihoods.terms_kernel import logistic, terms_step
from bayesridge.ground.arrays import Array


@terms_step
def terms(eta: Array, table: Array, dispersion: float, slope: Array) -> float:
    """``table`` holds each row's weight as one above a cutpoint, below one, or between two."""
    total = 0.0
    for i in range(len(eta)):
        value, slope[i] = logistic(eta[i], table[0, i], table[1, i])
        total += value
    gap, value, rise = -1.0, -math.inf, 0.0
    for i in range(len(eta)):
        if table[2, i] > 0:
            if eta[i] <= 0:
                return -math.inf
            if eta[i] != gap:
                gap, value, rise = eta[i], math.log(-math.expm1(-eta[i])), 1 / math.expm1(eta[i])
            total += table[2, i] * value
            slope[i] = table[2, i] * rise
    return total
