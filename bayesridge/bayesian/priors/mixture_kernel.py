"""The signatures of a prior's two compiled steps, and the pieces that priors share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.random import Generator

from bayesridge.ground.compiled import callback, inner


class HalfT(NamedTuple):
    """The half Student-t prior of σ, τ or a pooled factor's sd."""

    scale: float  # 0 if the parameter is known
    df: float


_NUMBER, _VECTOR = numba.float64, numba.float64[::1]
_HALF_T, _RNG = numba.typeof(HalfT(1.0, 1.0)), numba.typeof(np.random.default_rng(0))


def redraw_step(function: Callable[..., float]) -> Any:
    """``(theta, latent, constants, tau, prior, rng)`` updates ``latent`` and returns τ.

    ``prior`` is τ's. A τ that is known must be returned as it is.
    """
    return callback(function, _NUMBER(_VECTOR, _VECTOR, _VECTOR, _NUMBER, _HALF_T, _RNG))


def variances_step(function: Callable[..., float]) -> Any:
    """``(latent, constants, tau, out)`` fills ``out`` and returns log p(latent | τ)."""
    return callback(function, _NUMBER(_VECTOR, _VECTOR, _NUMBER, _VECTOR))


@inner
def log_half_t(value: float, prior: HalfT) -> float:
    """The log density of the log of a half-t variable, up to a constant."""
    return np.log(value) - (prior.df + 1) / 2 * np.log1p((value / prior.scale) ** 2 / prior.df)


@inner
def accept_scale(new: float, old: float, prior: HalfT, rng: Generator) -> float:
    """Metropolis's rule, for a proposal drawn as if log τ had a flat prior."""
    gain = log_half_t(new, prior) - log_half_t(old, prior)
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
