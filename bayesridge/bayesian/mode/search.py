"""The posterior mode, found from the PyMC model alone.

Newton's method, with Hessian products taken as differences of the model's own gradient. Each
restart begins from a fresh gradient, so errors in those products cost time and not accuracy.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bayesridge.bayesian.mode.climb import (
    Curvature,
    NotConcaveError,
    active_set_step,
    conjugate_step,
)
from bayesridge.bayesian.mode.density import Density, NoModeError, pytensor
from bayesridge.ground.arrays import Array

# A quadratic's gradient differences are exact at any step, and round least at a long one.
_LEAP = 2.0**120
_RESTARTS = 60


@dataclass(frozen=True)
class Mode:
    slopes: Array
    intercept: float


def interpreted() -> Any:
    """A scope in which PyTensor compiles nothing, not even for constants or its own loop."""
    return pytensor.config.change_flags(cxx="", mode="FAST_COMPILE", traceback__limit=0)


def find_mode(model: Any, sigma: float | None, tau: float | None) -> Mode:
    """The mode given σ and τ, where the model leaves them free."""
    with interpreted(), np.errstate(all="ignore"):
        density = Density(model, {"sigma": sigma, "tau": tau})
        try:
            x = _as_quadratic(density)
        except NotConcaveError:
            x = _as_concave(density)
        return Mode(*density.coefficients(x))


def _as_quadratic(density: Density) -> Array:
    """The usual case. Raises NotConcaveError unless the density proves to be what was assumed."""
    x, at_start = density.start, density.gradient(density.start)
    curvature = Curvature(partial(_difference, density, x, at_start, _LEAP), density.size)
    far, near = (
        _difference(density, x, at_start, h, np.ones(density.size)) for h in (_LEAP, _LEAP / 4)
    )
    if not np.allclose(far, near, rtol=1e-6, atol=1e-12 * np.abs(near).max()):
        raise NotConcaveError
    gradient, last = at_start, np.inf
    for _ in range(_RESTARTS):
        new = _newton(density, curvature, x, gradient)
        reach = _reach(density, curvature)
        size = np.abs((new - x) / reach).max()
        x, gradient = new, density.gradient(new)
        if not np.isfinite(gradient).all():
            raise NotConcaveError
        if size <= 1e-14 * np.abs(x / reach).max() or size > last / 2:
            break
        last = size
    signs = np.sign(x - density.kink)
    unmet = np.abs(gradient - density.slope * signs) - density.slope * (signs == 0)
    if (unmet * reach).max() > 1e-6 * np.abs(at_start * reach).max():
        raise NotConcaveError
    top = density.value(x)
    for step in [density.start - x, *_probes(reach)]:
        expected = curvature.times(step) if step.any() else step
        moved = density.gradient(x + step)
        error = np.abs((gradient - moved - expected) * reach).max()
        size = np.abs(np.array([expected, gradient, at_start]) * reach).max()
        if not (error <= 1e-6 * size and _is_below(density.value(x + step), top)):
            raise NotConcaveError
    return x


def _as_concave(density: Density) -> Array:
    """For a model with further terms: local curvature, a line search, then tests of concavity."""
    x = density.start
    if not np.isfinite(density.value(x)):
        raise NoModeError("its density is zero or undefined at the prior's centre")
    reach = np.where(
        density.prior_sd > 0, density.prior_sd, 1 / (density.slope + (density.slope == 0))
    )
    try:
        for _ in range(_RESTARTS):
            gradient = density.gradient(x)
            curvature = Curvature(partial(_local, density, x, gradient, reach), density.size)
            step = _newton(density, curvature, x, gradient) - x
            reach = _reach(density, curvature)
            if np.abs(step / reach).max() <= 1e-11 * max(np.abs(x / reach).max(), 1):
                x = x + step
                break
            here = density.value(x)
            for _ in range(60):
                if _is_below(here, density.value(x + step)):
                    break
                step /= 2
            x = x + step
        else:
            raise NoModeError("the search did not settle, so a term may have a kink or a bound")
    except NotConcaveError:
        raise NoModeError("its log-density is not concave, so it may have several modes") from None
    axes = [reach * np.eye(1, density.size, j)[0] for j in list(curvature.known)[:40]]
    for ray in [*_probes(reach)[:4], *axes, *(-axis for axis in axes)]:
        slopes = np.array(
            [density.gradient(x + t * ray) @ ray for t in np.r_[0, 2.0 ** np.arange(-2, 9)]]
        )
        slopes = slopes[np.isfinite(slopes)]
        if (np.diff(slopes) > 1e-8 * np.abs(slopes[1:])).any():
            raise NoModeError("its log-density is not concave, so it may have several modes")
    if not all(_is_below(density.value(x + step), density.value(x)) for step in _probes(reach)):
        raise NoModeError("its log-density has a jump")
    return x


def _newton(density: Density, curvature: Curvature, x: Array, gradient: Array) -> Array:
    """The maximum of the quadratic model around x."""
    if density.prior_sd.any() and not density.slope.any() and density.size > density.observations:
        for j in np.flatnonzero(density.prior_sd == 0):
            curvature.column(int(j))
        return x + conjugate_step(curvature, gradient, _reach(density, curvature) ** 2)
    return density.kink + active_set_step(curvature, gradient, x - density.kink, density.slope)


def _reach(density: Density, curvature: Curvature) -> Array:
    """Each coordinate's scale: from its curvature where that is known, else from its prior."""
    reach = np.where(density.slope > 0, 1 / density.slope, density.prior_sd)
    for j, column in curvature.known.items():
        if column[j] > 0:
            reach[j] = column[j] ** -0.5
    if not (reach > 0).all():
        raise NotConcaveError
    return reach


def _difference(density: Density, x: Array, gradient: Array, length: float, v: Array) -> Array:
    h = length / np.abs(v).max()
    return (gradient - density.gradient(x + h * v)) / h


def _local(density: Density, x: Array, gradient: Array, reach: Array, v: Array) -> Array:
    length = 1e-4 * np.abs(v).max() / np.abs(v / (reach + 1e-3 * np.abs(x))).max()
    return _difference(density, x, gradient, length, v)


def _probes(reach: Array) -> list[Array]:
    """Steps from about one posterior sd to a thousand, each way."""
    rng = np.random.default_rng(0)
    steps = [size * reach * rng.standard_normal(len(reach)) for size in (1, 30, 1000)]
    return [sign * step for step in steps for sign in (1, -1)]


def _is_below(value: float, top: float) -> bool:
    return bool(np.isfinite(top) and value <= top + 1e-10 * (1 + abs(top)))
