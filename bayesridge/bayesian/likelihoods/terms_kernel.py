"""Each family's log-likelihood, compiled, to be passed to the sampler.

``terms(eta, table, dispersion, slope)`` returns the part that η changes, and writes its derivative
in each η to ``slope``. ``normalizer(tally, dispersion)`` returns the rest of the log-density of the
dispersion's logarithm, prior included.

The sampler spends most of its time here. A call to the C library's exp or log1p would keep a loop
from taking several rows at once, so both are written out as series, good to 1e-13.
"""

import math
from functools import partial

import numba
import numpy as np

from bayesridge.bayesian.hyperpriors import DISPERSION_RATE, DISPERSION_SHAPE
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import callback, kernel

_NUMBER, _VECTOR, _MATRIX = numba.float64, numba.float64[::1], numba.float64[:, ::1]
_terms = partial(callback, signature=_NUMBER(_VECTOR, _MATRIX, _NUMBER, _VECTOR))
_normalizer = partial(callback, signature=_NUMBER(_MATRIX, _NUMBER))

_LOG_2 = math.log(2)
_EXP_SERIES = np.array([1 / math.factorial(k) for k in range(12, -1, -1)])
_ATANH_SERIES = 1 / np.arange(29.0, 0, -2)


@kernel
def _exp(x: float) -> float:
    """2ᵏ·exp(x − k·log 2), with 2ᵏ made from its bits. x is held within ±700."""
    x = -700.0 if x < -700 else 700.0 if x > 700 else x
    k = np.floor(x * (1 / _LOG_2) + 0.5)
    rest, total = x - k * _LOG_2, 0.0
    for i in range(13):
        total = total * rest + _EXP_SERIES[i]
    return total * np.int64(np.float64(k + (2.0**52 + 1023)).view(np.int64) << 52).view(np.float64)


@kernel
def _logistic(x: float, ups: float, downs: float) -> tuple[float, float]:
    """ups·log p + downs·log(1 − p) at log-odds x, and its derivative."""
    small = _exp(-abs(x))
    ratio, total = small / (2 + small), 0.0
    for i in range(15):  # log(1 + small) is 2·atanh(ratio)
        total = total * (ratio * ratio) + _ATANH_SERIES[i]
    value = -(ups + downs) * 2 * ratio * total - (downs * x if x > 0 else -ups * x)
    return value, (ups * small - downs if x > 0 else ups - downs * small) / (1 + small)


@_terms
def binomial(eta: Array, table: Array, dispersion: float, slope: Array) -> float:
    """``table`` holds the weighted successes and failures."""
    total = 0.0
    for i in range(len(eta)):
        value, slope[i] = _logistic(eta[i], table[0, i], table[1, i])
        total += value
    return total


@_terms
def poisson(eta: Array, table: Array, dispersion: float, slope: Array) -> float:
    """``table`` holds w, y and each term's maximum, without which large counts cost digits."""
    total = 0.0
    for i in range(len(eta)):
        weight, y, mean = table[0, i], table[1, i], _exp(eta[i])
        total += weight * (y * eta[i] - mean - table[2, i])
        slope[i] = weight * (y - mean)
    return total


@_terms
def negative_binomial(eta: Array, table: Array, dispersion: float, slope: Array) -> float:
    """``table`` holds w and y."""
    total, shift = 0.0, math.log(dispersion)
    for i in range(len(eta)):
        weight = table[0, i]
        value, slope[i] = _logistic(eta[i] - shift, weight * table[1, i], weight * dispersion)
        total += value
    return total


@_normalizer
def no_normalizer(tally: Array, dispersion: float) -> float:
    return 0.0


@kernel
def _log_beta(a: float, b: float) -> float:
    small, large = min(a, b), max(a, b)
    if large < 1e4:
        return math.lgamma(small) + math.lgamma(large) - math.lgamma(a + b)
    # The last two would cancel, so their difference comes from Stirling's series.
    rise = (a + b - 0.5) * math.log1p(small / large) + small * (math.log(large) - 1)
    return math.lgamma(small) - rise + small / (12 * large * (a + b))


@_normalizer
def negative_binomial_normalizer(tally: Array, dispersion: float) -> float:
    """``tally`` holds the distinct counts and the total weight of each."""
    total = -DISPERSION_SHAPE * math.log(dispersion) - DISPERSION_RATE / dispersion
    for i in range(tally.shape[1]):
        count = tally[0, i]
        total -= tally[1, i] * (math.log(count + dispersion) + _log_beta(count + 1, dispersion))
    return total
