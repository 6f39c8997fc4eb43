"""The signatures of a likelihood's two compiled steps, and the pieces that likelihoods share.

``terms(eta, table, dispersion, slope)`` returns the part that η changes, and writes its derivative
in each η to ``slope``. ``normalizer(tally, dispersion)`` returns the rest of the log-density of the
dispersion's logarithm, prior included. Each family has them in a module of its own. ``terms`` sees
all the rows at once, so a row's term may depend on the others.

The sampler spends most of its time here. A call to the C library's exp or log would keep a loop
from taking several rows at once, so both are written out as series, good to 1e-13. With the
library's, the logistic, Poisson and negative binomial benchmarks take 1.8 to 2.2 times as long.
"""

import math
from functools import partial
from typing import Any

import numba
import numpy as np

from bayesridge.bayesian.likelihoods.base import Compiled
from bayesridge.ground.arrays import Array
from bayesridge.ground.compiled import callback, inlined, kernel

_NUMBER, _VECTOR, _MATRIX = numba.float64, numba.float64[::1], numba.float64[:, ::1]
terms_step = partial(callback, signature=_NUMBER(_VECTOR, _MATRIX, _NUMBER, _VECTOR))
normalizer_step = partial(callback, signature=_NUMBER(_MATRIX, _NUMBER))

_LOG_2 = math.log(2)
_EXP_SERIES = np.array([1 / math.factorial(k) for k in range(12, -1, -1)])
_ATANH_SERIES = 1 / np.arange(29.0, 0, -2)


@inlined
def exp(x: float) -> float:
    """2ᵏ·exp(x − k·log 2), with 2ᵏ made from its bits. x is held within ±700."""
    x = -700.0 if x < -700 else 700.0 if x > 700 else x
    k = np.floor(x * (1 / _LOG_2) + 0.5)
    rest, total = x - k * _LOG_2, 0.0
    for i in range(13):
        total = total * rest + _EXP_SERIES[i]
    return total * np.int64(np.float64(k + (2.0**52 + 1023)).view(np.int64) << 52).view(np.float64)


@inlined
def log(x: float) -> float:
    """k·log 2 + 2·atanh((m − 1)/(m + 1)), where x = 2ᵏ·m is positive and m lies from 1 to 2."""
    bits = np.float64(x).view(np.int64)
    m = np.int64((bits & (2**52 - 1)) | (1023 << 52)).view(np.float64)
    k = np.int64((bits >> 52) | (1075 << 52)).view(np.float64) - (2.0**52 + 1023)
    ratio, total = (m - 1) / (m + 1), 0.0
    for i in range(15):
        total = total * (ratio * ratio) + _ATANH_SERIES[i]
    return k * _LOG_2 + 2 * ratio * total


@inlined
def logistic(x: float, ups: float, downs: float) -> tuple[float, float]:
    """ups·log p + downs·log(1 − p) at log-odds x, and its derivative."""
    small = exp(-abs(x))
    ratio, total = small / (2 + small), 0.0
    for i in range(15):  # log(1 + small) is 2·atanh(ratio)
        total = total * (ratio * ratio) + _ATANH_SERIES[i]
    value = -(ups + downs) * 2 * ratio * total - (downs * x if x > 0 else -ups * x)
    return value, (ups * small - downs if x > 0 else ups - downs * small) / (1 + small)


@normalizer_step
def no_normalizer(tally: Array, dispersion: float) -> float:
    return 0.0


@kernel
def _call(terms: Any, eta: Array, table: Array, dispersions: Array, slope: Array) -> float:
    total = 0.0
    for k in range(len(eta)):
        total += terms(eta[k], table, dispersions[k], slope[k])
    return total


def log_likelihood(compiled: Compiled, eta: Array, dispersion: Any) -> tuple[float, Array]:
    """``terms`` from Python: the value, and the derivative in each η.

    Several draws may stand as rows, each with its dispersion. Their values are then summed.
    """
    draws, dispersions = (
        np.atleast_2d(np.ascontiguousarray(eta)),
        np.array(dispersion, float).ravel(),
    )
    slope = np.empty(draws.shape)
    return _call(compiled.terms, draws, compiled.table, dispersions, slope), slope.reshape(
        eta.shape
    )
