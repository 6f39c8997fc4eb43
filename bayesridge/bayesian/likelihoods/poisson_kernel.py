"""The Poisson log-likelihood, compiled. ``terms_kernel.py`` has the signatures."""

from bayesridge.bayesian.likelihoods.terms_kernel import exp, terms_step
from bayesridge.ground.arrays import Array


@terms_step
def terms(eta: Array, table: Array, dispersion: float, slope: Array) -> float:
    """``table`` holds w, y and each term's maximum, without which large counts cost digits."""
    total = 0.0
    for i in range(len(eta)):
        weight, y, mean = table[0, i], table[1, i], exp(eta[i])
        total += weight * (y * eta[i] - mean - table[2, i])
        slope[i] = weight * (y - mean)
    return total
