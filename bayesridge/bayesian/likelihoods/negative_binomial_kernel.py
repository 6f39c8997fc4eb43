"""The negative binomial log-likelihood, compiled. ``terms_kernel.py`` has the signatures."""

import math

from bayesridge.bayesian.hyperpriors import DISPERSION_RATE, DISPERSION_SHAPE
from bayesridge.bayesian.likelihoods.terms_kernel import logistic, normalizer_step, terms_step
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import inner


@terms_step
def terms(eta: Array, table: Array, dispersion: float, slope: Array) -> float:
    """``table`` holds w and y."""
    total, shift = 0.0, math.log(dispersion)
    for i in range(len(eta)):
        weight = table[0, i]
        value, slope[i] = logistic(eta[i] - shift, weight * table[1, i], weight * dispersion)
        total += value
    return total


@inner
def _log_beta(a: float, b: float) -> float:
    small, large = min(a, b), max(a, b)
    if large < 1e4:
        return math.lgamma(small) + math.lgamma(large) - math.lgamma(a + b)
    # The last two would cancel, so their difference comes from Stirling's series.
    rise = (a + b - 0.5) * math.log1p(small / large) + small * (math.log(large) - 1)
    return math.lgamma(small) - rise + small / (12 * large * (a + b))


@normalizer_step
def normalizer(tally: Array, dispersion: float) -> float:
    """``tally`` holds the distinct counts and the total weight of each."""
    total = -DISPERSION_SHAPE * math.log(dispersion) - DISPERSION_RATE / dispersion
    for i in range(tally.shape[1]):
        count = tally[0, i]
        total -= tally[1, i] * (math.log(count + dispersion) + _log_beta(count + 1, dispersion))
    return total
