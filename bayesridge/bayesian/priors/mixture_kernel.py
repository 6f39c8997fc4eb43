"""The signatures of a prior's two compiled steps, and the pieces that priors share."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.random import Generator

from bayesridge.ground.compiled import callback, inner

_NUMBER, _VECTOR = numba.float64, numba.float64[::1]
_RNG = numba.typeof(np.random.default_rng(0))


def redraw_step(function: Callable[..., float]) -> Any:
    """``(theta, latent, constants, tau, tau_scale, df, rng)`` updates ``latent`` and returns τ.

    ``tau_scale`` and ``df`` are those of τ's half-t prior. The scale is 0 if τ is known, and must
    be returned as it is.
    """
    return callback(function, _NUMBER(_VECTOR, _VECTOR, _VECTOR, _NUMBER, _NUMBER, _NUMBER, _RNG))


def variances_step(function: Callable[..., float]) -> Any:
    """``(latent, constants, tau, out)`` fills ``out`` and returns log p(latent | τ)."""
    return callback(function, _NUMBER(_VECTOR, _VECTOR, _NUMBER, _VECTOR))


@inner
def log_half_t(value: float, scale: float, df: float) -> float:
    """The log density of the log of a half-t variable, up to a constant."""
    return np.log(value) - (df + 1) / 2 * np.log1p((value / scale) ** 2 / df)


@inner
def accept_scale(new: float, old: float, scale: float, df: float, rng: Generator) -> float:
    """Metropolis's rule, for a proposal drawn as if log τ had a flat prior."""
    gain = log_half_t(new, scale, df) - log_half_t(old, scale, df)
    return new if new > 0 and gain > -rng.standard_exponential() else old


@inner
def mixing_variance(size: float, rng: Generator) -> float:
    """Draw u given |x| = size, where x ~ N(0, u) and u ~ Exponential(mean 2) make x Laplace.

    1/u is inverse Gaussian. This form of its draw never cancels.
    """
    half = rng.standard_normal() ** 2 / 2
    root = size + half + np.sqrt(half * (2 * size + half))
    u = root if rng.random() * (root + size) <= root else size * size / root
    return 1e-100 if u < 1e-100 else u
