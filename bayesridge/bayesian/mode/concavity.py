"""Tests that the point where the search ended is the only mode. They sample; they do not prove."""

import numpy as np

from bayesridge.bayesian.mode.curvature import Curvature, NotConcaveError
from bayesridge.bayesian.mode.density import Density, Piece, Point
from bayesridge.bayesian.mode.graph import NoModeError
from bayesridge.ground.arrays import Array

_DISTANCES = 2.0 ** np.arange(-1, 10)  # along a ray, in posterior sds
_MOST_AXES = 40


def require_concave(density: Density, top: Point, curvature: Curvature) -> None:
    """A sum of concave pieces is concave. Any other density is followed along rays."""
    sd = 1 / np.maximum(curvature.norms, density.kinks.slope)  # of each coordinate, given the rest
    rng = np.random.default_rng(0)
    rays = [sd * rng.standard_normal(density.size) for _ in range(2)]
    if density.others or not all(_is_concave(piece, top.x) for piece in density.pieces):
        axes = np.argsort(-np.abs(top.x - density.kinks.centre) / sd)[:_MOST_AXES]
        for ray in [*rays, *(sd * np.eye(1, density.size, j)[0] for j in axes)]:
            _follow(density, top, ray)
            _follow(density, top, -ray)
    for distance in (1, -1, 30, -30):
        if density.at(top.x + distance * rays[0]).value > top.value + _rounding(top):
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
