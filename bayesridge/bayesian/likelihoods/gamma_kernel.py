"""The gamma log-likelihood, compiled. ``terms_kernel.py`` has the signatures."""

import math

from bayesridge.bayesian.hyperpriors import DISPERSION_RATE, DISPERSION_SHAPE
from bayesridge.bayesian.likelihoods.terms_kernel import exp, normalizer_step, terms_step
from bayesridge.ground.arrays import Array


@terms_step
def terms(eta: Array, table: Array, dispersion: float, slope: Array) -> float:
    """``table`` holds w and log y."""
    total = 0.0
    for i in range(len(eta)):
        shape, excess = dispersion * table[0, i], table[1, i] - eta[i]
        slope[i] = shape * (exp(excess) - 1)
        total += shape * excess - slope[i]
    return total


@normalizer_step
def normalizer(tally: Array, dispersion: float) -> float:
    """``tally`` holds the distinct precisions, and how many observations have each."""
    total, count, summed = -DISPERSION_SHAPE * math.log(dispersion), 0.0, 0.0
    for i in range(tally.shape[1]):
        shape = dispersion * tally[0, i]
        total += tally[1, i] * (shape * (math.log(shape) - 1) - math.lgamma(shape))
        count, summed = count + tally[1, i], summed + tally[1, i] * shape
    return total - DISPERSION_RATE * count / summed
