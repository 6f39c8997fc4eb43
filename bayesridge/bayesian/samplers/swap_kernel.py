"""Handing a large slope from one column to another, compiled.

Under a sparse prior, correlated columns take turns at one effect, and each turn is a mode that
small steps seldom leave. Exchanging two slopes, each with its latent variable, jumps between modes.
The prior treats all columns and both signs alike, so the likelihood alone judges the exchange. A
pair is proposed in proportion to the sum of its squares, which the exchange leaves as it was.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from bayesridge.bayesian.likelihoods.terms_kernel import terms_step
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import kernel


@terms_step
def normal_terms(eta: Array, table: Array, sigma: float, slope: Array) -> float:
    """The Gaussian log-likelihood, without its slope."""
    total = 0.0
    for i in range(len(eta)):
        total -= ((table[0, i] - eta[i]) / sigma) ** 2 / 2
    return total


@kernel
def swap(
    columns: Array,
    eta: Array,
    table: Array,
    terms: Any,
    dispersion: float,
    theta: Array,
    latent: Array,
    rng: Generator,
) -> None:
    """Propose one exchange per column, in place. A unit of θⱼ adds ``columns[j]`` to ``eta``."""
    p, n = columns.shape
    new, slope, cumulative = np.empty(n), np.empty(n), np.empty(p)
    place, held = np.empty(p, np.int64), np.empty(p, np.int64)  # of each slope, and at each column
    for j in range(p):
        cumulative[j] = theta[j] ** 2 + (cumulative[j - 1] if j else 0.0)
        place[j] = held[j] = j
    fit = terms(eta, table, dispersion, slope)
    for _ in range(p):
        low, high, wanted = 0, p - 1, rng.random() * cumulative[-1]
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if cumulative[middle] < wanted else (low, middle)
        j, k, product = place[low], int(rng.random() * p), 0.0
        for i in range(n):
            product += columns[j, i] * columns[k, i]
        sign = 1.0 if product >= 0 else -1.0
        at_j, at_k = sign * theta[k], sign * theta[j]
        for i in range(n):
            new[i] = eta[i] + (at_j - theta[j]) * columns[j, i] + (at_k - theta[k]) * columns[k, i]
        new_fit = terms(new, table, dispersion, slope)
        if new_fit - fit > -rng.standard_exponential():
            fit, theta[j], theta[k] = new_fit, at_j, at_k
            latent[j], latent[k], held[j], held[k] = latent[k], latent[j], held[k], held[j]
            place[held[j]], place[held[k]] = j, k
            for i in range(n):
                eta[i] = new[i]
