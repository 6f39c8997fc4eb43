"""The binomial log-likelihood, compiled. ``terms_kernel.py`` has the signatures."""

from bayesridge.bayesian.likelihoods.terms_kernel import logistic, terms_step
from bayesridge.ground.arrays import Array


@terms_step
def terms(eta: Array, table: Array, dispersion: float, slope: Array) -> float:
    """``table`` holds the weighted successes and failures."""
    total = 0.0
    for i in range(len(eta)):
        value, slope[i] = logistic(eta[i], table[0, i], table[1, i])
        total += value
    return total
