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
    tail = (1 - level) / 2
    return _lower(means, sds, weights, tail), -_lower(-means, sds, weights, tail)


def _lower(means: Array, sds: Array, weights: Array, tail: float) -> Array:
    """The point with probability ``tail`` below it.

    This is Newton's method on the probit of the CDF, which is nearly straight, inside a bracket.
    It needs two or three passes over the components, a fraction of what SciPy's bracketing takes.
    """
    z = ndtri(tail)
    mean, sd = moments(means, sds, weights)
    own = means + z * sds  # the mixture's quantile lies between those of its components
    low, high = own.min(axis=1), own.max(axis=1)
    x = np.clip(mean + z * sd, low, high)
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
