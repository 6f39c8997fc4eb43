"""Summaries of mixtures of normals: one mixture per row, one component per column."""

import numpy as np
from scipy.special import ndtr, ndtri

from bayesridge.ground.arrays import Array


def moments(means: Array, sds: Array, weights: Array) -> tuple[Array, Array]:
    """The mean and the sd."""
    mean = means @ weights
    apart = means - mean[:, None]
    # Each row is squared in a unit of its own size, so that a tiny sd does not vanish.
    unit = np.maximum(np.abs(apart), sds).max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
    return mean, unit[:, 0] * np.sqrt(((apart / unit) ** 2 + (sds / unit) ** 2) @ weights)


def above(means: Array, sds: Array, weights: Array, threshold: Array) -> Array:
    """The probability of exceeding ``threshold``."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.minimum(ndtr((means - threshold[:, None]) / sds) @ weights, 1)


def interval(means: Array, sds: Array, weights: Array, level: float) -> tuple[Array, Array]:
    """The limits that leave (1 − level)/2 in each tail."""
    z, (mean, sd) = ndtri((1 - level) / 2), moments(means, sds, weights)
    # Cornish and Fisher's expansion gives a start from which one step often suffices.
    unit = np.where(sd > 0, sd, 1)[:, None]
    apart, excess = (means - mean[:, None]) / unit, (sds / unit) ** 2 - 1
    squares = apart * apart
    skewness = (apart * (squares + 3 * excess)) @ weights
    kurtosis = (squares * (squares + 6 * excess) + 3 * excess * excess) @ weights
    even, odd = skewness * (z**2 - 1) / 6, z + kurtosis * (z**3 - 3 * z) / 24
    is_near = np.abs(even) + np.abs(odd - z) < 0.1
    even, odd = np.where(is_near, even, 0), np.where(is_near, odd, z)
    low = _lower(means, sds, weights, z, mean + sd * (odd + even), sd)
    return low, -_lower(-means, sds, weights, z, sd * (odd - even) - mean, sd)


def _lower(means: Array, sds: Array, weights: Array, z: float, start: Array, sd: Array) -> Array:
    """The point with probability Φ(z) below it. ``sd`` is the mixture's.

    This is Newton's method on the probit of the CDF, which is nearly straight, inside a bracket.
    It needs one to three passes over the components, a fraction of what SciPy's bracketing takes.
    """
    own = means + z * sds  # the mixture's quantile lies between those of its components
    low, high = own.min(axis=1), own.max(axis=1)
    x = np.clip(start, low, high)
    todo = np.flatnonzero(high - low > 1e-13 * sd)
    for _ in range(200):
        if not len(todo):
            break
        at, scale = x[todo], sds[todo]
        scores = (at[:, None] - means[todo]) / scale
        probit = ndtri(ndtr(scores) @ weights)
        low[todo] = np.where(probit < z, at, low[todo])
        high[todo] = np.where(probit > z, at, high[todo])
        with np.errstate(all="ignore"):
            step = (
                (z - probit)
                * np.exp(-(probit**2) / 2)
                / ((np.exp(-(scores**2) / 2) / scale) @ weights)
            )
        inside = (at + step >= low[todo]) & (at + step <= high[todo])
        x[todo] = np.where(inside, at + step, (low[todo] + high[todo]) / 2)
        # Newton's error is about the square of its last step.
        todo = todo[np.abs(x[todo] - at) > np.where(inside, 1e-6, 1e-13) * sd[todo]]
    return x
