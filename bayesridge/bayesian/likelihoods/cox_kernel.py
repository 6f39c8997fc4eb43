"""Cox's log partial likelihood, compiled. ``terms_kernel.py`` has the signature."""

import numpy as np

from bayesridge.bayesian.likelihoods.terms_kernel import exp, log, terms_step
from bayesridge.ground.arrays import Array
from bayesridge.linear.risk_kernel import exposures, totals
from bayesridge.linear.risk_sets import EVENT, SIZES, TERM_WEIGHT, WEIGHT


@terms_step
def terms(eta: Array, table: Array, dispersion: float, slope: Array) -> float:
    """``table`` is that of ``linear/risk_sets.py``."""
    risks, sums = np.empty(len(eta)), np.empty(int(table[SIZES, 1]))
    largest, total, least = eta[0], 0.0, 1.0
    for i in range(len(eta)):
        largest = eta[i] if eta[i] > largest else largest
    for i in range(len(eta)):
        risks[i] = table[WEIGHT, i] * exp(eta[i] - largest)
        total += table[WEIGHT, i] * table[EVENT, i] * (eta[i] - largest)
    totals(table, risks, sums)
    for t in range(len(sums)):
        least = sums[t] if sums[t] < least else least
    if not least > 1e-280:  # so far out, the risks have lost their digits
        return -np.inf
    for t in range(len(sums)):
        total -= table[TERM_WEIGHT, t] * log(sums[t])
        sums[t] = table[TERM_WEIGHT, t] / sums[t]
    exposures(table, sums, slope)
    for i in range(len(eta)):
        slope[i] = table[WEIGHT, i] * table[EVENT, i] - risks[i] * slope[i]
    return total
