"""Maximizing a concave quadratic less a sum of absolute values, with exact zeros.

The function is g·(z − z₀) − ½(z − z₀)ᵀH(z − z₀) − Σ slopeⱼ·|zⱼ|, where g is the gradient at z₀.
Given the sign of each zⱼ it is a plain quadratic, so the task is to find the signs.
"""

import numpy as np

from bayesridge.bayesian.mode.curvature import Curvature
from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.parallel import advance

_FIRST_BATCH = 8


def climb(curvature: Curvature, gradient: Array, z: Array, slope: Array) -> Array:
    """The maximum, from z₀ = ``z``.

    In turn: go to the top for the present signs, and release from 0 the coordinates whose
    gradient exceeds their slope. Each round climbs, so only rounding can repeat a set of signs.
    """
    signs = np.sign(z) * (slope > 0)
    visited = set()
    while True:
        z, gradient, signs = _top_for_signs(curvature, gradient, z, slope, signs)
        pattern = signs.astype(np.int8).tobytes()
        released = _released(curvature, gradient, slope, signs)
        if not len(released) or pattern in visited:
            return z
        visited.add(pattern)
        signs[released] = np.sign(gradient[released])


def climb_within(
    curvature: Curvature, gradient: Array, z: Array, slope: Array, low: Array, high: Array
) -> Array:
    """The same between bounds, which z₀ obeys.

    A coordinate is held where it meets its bound, and released when its gradient points inward.
    """
    held = (z == low) | (z == high)
    for _ in range(10 * len(z)):
        # To ``climb``, a held coordinate is at a kink too steep to leave.
        step = climb(curvature, gradient, z * ~held, np.where(held, 1e300, slope)) - z * ~held
        ends = np.where(step > 0, high, low)
        reach = np.where(step != 0, (ends - z) / step, np.inf)
        share = min(reach.min(), 1)
        z, gradient = (
            np.where(reach <= share, ends, z + share * step),
            gradient - curvature.times(share * step),
        )
        held |= reach <= share
        if share == 1:
            inward = np.where(z == low, 1, -1)
            gains = (
                held
                * (inward * gradient - slope * np.where(z == 0, 1, inward * np.sign(z)))
                / curvature.norms
            )
            if not gains.max() > 16 * EPS * np.abs(z * curvature.norms).max():
                break
            held[gains.argmax()] = False
    return z


def _released(curvature: Curvature, gradient: Array, slope: Array, signs: Array) -> Array:
    """The zeros with the largest scores: enough to double the others, if the rows can hold them."""
    held = (slope > 0) & (signs == 0)
    entering = np.flatnonzero(held & (np.abs(gradient) > slope * (1 + 16 * EPS)))
    entering = entering[np.argsort(-np.abs(gradient[entering]) / slope[entering], kind="stable")]
    count = max(_FIRST_BATCH, int((~held).sum()))
    flat = curvature.diagonal == 0
    if flat[entering].any():
        count = min(count, max(1, curvature.rows.shape[0] - int((flat & ~held).sum())))
    return entering[:count]


def _top_for_signs(
    curvature: Curvature, gradient: Array, z: Array, slope: Array, signs: Array
) -> tuple[Array, Array, Array]:
    """Take Newton steps, holding at 0 whatever would change sign, until one step is whole."""
    while True:
        advance(0)
        score = gradient - slope * signs
        step = curvature.solve((slope == 0) | (signs != 0), score)
        if (backward := (z == 0) & (signs * step < 0)).any():
            signs = np.where(backward, 0, signs)
            continue
        crossing = signs * (z + step) < 0
        if crossing.any():
            step = _shortened(curvature, score, z, step, signs)
        z, gradient = z + step, gradient - curvature.times(step)
        signs = np.where(z == 0, 0, signs)
        if not crossing.any():
            return z, gradient, signs


def _shortened(curvature: Curvature, score: Array, z: Array, step: Array, signs: Array) -> Array:
    """The step as far as the first kink, or further, stopping at several, if that gains more."""
    toward = signs * step < 0
    reach = np.full(len(z), np.inf)  # the share of the step at which each coordinate is 0
    reach[toward] = -z[toward] / step[toward]

    def stopped(share: float) -> Array:
        return np.where(reach <= share, -z, share * step)

    def gain(move: Array) -> float:
        return float(score @ move - curvature.length(move) ** 2 / 2)

    kinks = np.sort(reach[reach <= 1])
    if not len(kinks):
        return stopped(1.0)
    counts = np.unique(np.geomspace(1, len(kinks), 5).astype(int))
    return max((stopped(share) for share in [*kinks[counts - 1], 1.0]), key=gain)
