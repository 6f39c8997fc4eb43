"""The multinomial log-likelihood on its stacked rows, compiled, as ``terms_kernel.py`` has it."""

import numpy as np

from bayesridge.bayesian.likelihoods.terms_kernel import exp, log, terms_step
from bayesridge.ground.arrays import Array


@terms_step
def terms(eta: Array, table: Array, dispersion: float, slope: Array) -> float:
    """``table`` holds w, w·y, and the number of observations."""
    n, total = int(table[2, 0]), 0.0
    largest, sums = eta[:n].copy(), np.zeros(n)
    for start in range(n, len(eta), n):
        block = eta[start:]
        for i in range(n):
            largest[i] = block[i] if block[i] > largest[i] else largest[i]
    for start in range(0, len(eta), n):
        block, own, out = eta[start:], table[1][start:], slope[start:]
        for i in range(n):
            out[i] = exp(block[i] - largest[i])
            sums[i] += out[i]
            total += own[i] * (block[i] - largest[i])
    for i in range(n):
        total -= table[0, i] * log(sums[i])
        sums[i] = table[0, i] / sums[i]
    for start in range(0, len(eta), n):
        own, out = table[1][start:], slope[start:]
        for i in range(n):
            out[i] = own[i] - out[i] * sums[i]
    return total
