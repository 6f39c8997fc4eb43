"""The posterior mode, by Newton's method on the PyMC model's own log-density.

Each step goes to the top of a quadratic with the density's kinks. It starts from a fresh gradient,
so an error in H, or in solving with it, costs time and not accuracy.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesridge.bayesian.compat import interpreted
from bayesridge.bayesian.mode.climb import climb, climb_within
from bayesridge.bayesian.mode.climb_groups import climb_groups
from bayesridge.bayesian.mode.curvature import Curvature, NotConcaveError
from bayesridge.bayesian.mode.density import Density, Piece, Point
from bayesridge.bayesian.mode.graph import NoModeError
from bayesridge.ground.arrays import Array

__all__ = ["Mode", "NoModeError", "find_mode", "interpreted"]

_MOST_STEPS = 200
_MOST_HALVINGS = 100
_EXACT = 1e-14  # a step this small beside x ends the search
_CLOSE = 1e-7  # a step that moves the fit this little needs no line search and no fresh H
_DWARFS = 1e4
_UNSETTLED = "the search did not settle, so a term may have a kink or a bound, or rise for ever"
_DISTANCES = 2.0 ** np.arange(-1, 10)  # along a ray, in posterior sds
_MOST_AXES = 40


@dataclass(frozen=True)
class Mode:
    slopes: Array
    intercept: float
    effects: Array  # of any pooled levels


def find_mode(
    model: Any,
    sigma: float | None = None,
    tau: float | None = None,
    dispersion: float | None = None,
    pooled_tau: Array | None = None,
    pooled_partial: Array | None = None,
) -> Mode:
    """The mode given those of these scales that the model leaves free."""
    given: dict[str, Any] = {"sigma": sigma, "tau": tau, "dispersion": dispersion}
    if pooled_tau is not None:
        given["pooled_tau"] = pooled_tau
    if pooled_partial is None and "pooled_share" in getattr(model, "named_vars", ()):
        raise ValueError("The model has correlated slopes. Pass pooled_partial= as well.")
    if pooled_partial is not None:
        given["pooled_share"] = (1 + pooled_partial) / 2
    with np.errstate(all="ignore"):
        with interpreted():
            density = Density(model, given)
        try:
            top, curvature = _newton(density)
            if (far := _far_from_zero(density, top, curvature)).any():
                with interpreted():
                    density = Density(model, given, origin=top.x * far)
                top, curvature = _newton(density)
            if not density.is_quadratic:
                _require_concave(density, top, curvature)
        except NotConcaveError:
            reason = "its log-density is not strictly concave, so it may have no mode or several"
            raise NoModeError(reason) from None
        return Mode(*density.coefficients(top.x), density.effects(top.x))


def _far_from_zero(density: Density, top: Point, curvature: Curvature) -> Array:
    """Marks a coordinate that dwarfs the rest, as the intercept does when y is far from 0.

    Its rounding error would swamp them, so the density is read again with x measured from there.
    """
    sizes = np.abs(top.x) * curvature.norms
    rest = np.sort(sizes)[:-1].max(initial=0)
    return (
        (sizes > _DWARFS * rest) & (density.kinks.slope == 0) & (rest > 0) & (not density.coupled)
    )


def _newton(density: Density) -> tuple[Point, Curvature]:
    """Step until the steps vanish, or are small and have stopped shrinking for rounding error."""
    point, kinks = _start(density), density.kinks
    if kinks.has_groups and np.isfinite(density.bounds).any():
        raise NoModeError("it has both group norms and bounds")
    # Steps are measured by the first H too: where the density rises for ever, later ones fade to 0.
    curvature = first = density.curvature(point)
    last, stalls = np.inf, 0
    for _ in range(_MOST_STEPS):
        z = point.x - kinks.centre
        if np.isfinite(density.bounds).any():
            low, high = density.bounds - kinks.centre
            z = climb_within(
                curvature, point.gradient, np.clip(z, low, high), kinks.slope, low, high
            )
        elif kinks.has_groups:
            z = climb_groups(curvature, point.gradient, z, kinks)
        else:
            z = climb(curvature, point.gradient, z, kinks.slope)
        target = kinks.centre + z
        step = target - point.x
        size, scale = (np.abs(v * curvature.norms).max() for v in (step, target))
        is_close = all(_is_small(step, point, ruler) for ruler in {first, curvature})
        if is_close or density.is_quadratic:
            point = density.at(target)
        else:
            point = _line_search(density, curvature, point, target)
        if not point.is_finite:
            break
        stalls += bool(is_close and size > last / 2)
        if is_close and (size <= _EXACT * scale or stalls == 2):
            return point, curvature
        if not (is_close or density.is_quadratic):
            curvature = density.curvature(point)
        last = size
    raise NoModeError(_UNSETTLED)


def _is_small(step: Array, point: Point, ruler: Curvature) -> bool:
    """Beside x; or, where x is near 0, beside the residuals, whose squares are in the value."""
    scale = np.abs(point.x * ruler.norms).max() + 1e-2 * np.sqrt(1 + abs(point.value))
    return bool(ruler.length(step) <= _CLOSE * scale)


def _start(density: Density) -> Point:
    """The kinks, where few coordinates move; or 0, if a curved density is higher there."""
    point = density.at(np.clip(density.kinks.centre + density.start, *density.bounds))
    if density.kinks.centre.any() and not density.is_quadratic:
        origin = density.at(np.clip(density.start, *density.bounds))
        if not point.is_finite or origin.value > point.value:
            point = origin
    if not point.is_finite:
        raise NoModeError("its density is zero or undefined where the search starts")
    return point


def _line_search(density: Density, curvature: Curvature, point: Point, target: Array) -> Point:
    """Halve the step to ``target`` until it climbs, and for as long as that climbs higher."""
    best = point
    for _ in range(_MOST_HALVINGS):
        trial, step = density.at(target), target - point.x
        # Near the top, rounding hides the gain. The gradient shows that the quadratic held.
        expected = curvature.length(step) ** 2
        held = abs((point.gradient - trial.gradient) @ step - expected) < 0.01 * expected
        is_level = abs(trial.value - point.value) < 1e-3 * (1 + abs(point.value))
        if held and is_level and best is point:
            return trial
        if trial.is_finite and trial.value > best.value:
            best = trial
        elif best is not point or not step.any():
            break
        target = point.x + step / 2
    if best is point:
        raise NoModeError(_UNSETTLED)
    return best


def _require_concave(density: Density, top: Point, curvature: Curvature) -> None:
    """A sum of concave pieces is concave. Any other density is followed along rays.

    That is evidence that the search ended at the only mode, and not a proof.
    """
    sd = 1 / np.maximum(curvature.norms, density.kinks.slope)  # of each coordinate, given the rest
    rng = np.random.default_rng(0)
    rays = [sd * rng.standard_normal(density.size) for _ in range(2)]
    if density.others or not all(_is_concave(piece, top.x) for piece in density.pieces):
        axes = np.argsort(-np.abs(top.x - density.kinks.centre) / sd)[:_MOST_AXES]
        for ray in [*rays, *(sd * np.eye(1, density.size, j)[0] for j in axes)]:
            _follow(density, top, ray)
            _follow(density, top, -ray)
    for distance in (1, -1, 30, -30):
        if density.at(
            np.clip(top.x + distance * rays[0], *density.bounds)
        ).value > top.value + _rounding(top):
            raise NoModeError("its log-density has a jump")


def _is_concave(piece: Piece, x: Array) -> bool:
    """Whether every term of the piece curves down, near the mode and far from it."""
    base = piece.base(x)
    second = piece.at(base).second
    if piece.curve.degree <= 2:
        return bool((second <= 0).all())
    bend = np.abs(second).max()
    sd = bend**-0.5 if bend > 0 else 1.0
    for distance in (0, 1, -1, 4, -4, 16, -16, 256, -256):
        jet = piece.at(base + distance * sd)
        if (np.isfinite(jet.value) & (jet.second > 1e-6 * bend)).any():
            return False
    return True


def _follow(density: Density, top: Point, ray: Array) -> None:
    """A concave density falls ever more steeply. Far out, rounding may ease the fall a little."""
    values = np.array([top.value, *(density.at(top.x + t * ray).value for t in _DISTANCES)])
    falls = -np.diff(values) / np.diff(np.r_[0, _DISTANCES])
    falls = falls[np.isfinite(falls)]
    steepest = np.maximum.accumulate(np.maximum(falls, 0))
    if (falls < 0.9 * steepest - _rounding(top)).any():
        raise NotConcaveError


def _rounding(top: Point) -> float:
    return 1e-10 * (1 + abs(top.value))
