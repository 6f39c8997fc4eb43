"""The scales that maximize the likelihood of ``criterion.py``: REML's, if there are no nodes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.pooling.criterion import Criterion
from bayesridge.frequentist.pooling.problem import PooledProblem
from bayesridge.ground.arrays import Array
from bayesridge.linear.random_terms import Root

STEP = 1e-4  # in t, for derivatives by differences
_GAIN = 1e-6  # in the deviance, below which the first search stops


class Neighbour(NamedTuple):
    root: Root
    sigma: float
    family: Family


@dataclass(frozen=True)
class Scales:
    """What the search found."""

    t: Array
    root: Root  # of the effects' covariance over σ²
    sigma: float
    family: Family  # with its dispersion learned
    shrunk: bool  # whether the penalized columns had a normal prior
    unbounded: Array  # marks an sd that grew for ever
    converged: bool
    dof: int  # behind σ
    covariance: Array  # of those t that are not at a bound
    neighbours: list[Neighbour]  # at each such t + STEP, then − STEP
    nodes: int  # of ``PooledProblem``
    fixed: Array | None  # the columns' part of a family's η
    runs_off: bool = False  # whether these are REML's because the likelihood has no maximum

    @property
    def warnings(self) -> list[str]:
        found: list[str] = []
        if not self.converged:
            found.append(
                "The search for the pooled sds did not settle, so they, the estimate and the "
                "confidence intervals are not exact. The posterior does not rest on them."
            )
        if self.runs_off:
            found.append(
                "The marginal likelihood keeps rising with the pooled sd, as it does when the "
                "columns and the levels all but separate the responses, or each level has one yes "
                "or no. The estimate and the confidence intervals hold the sd at REML's, and may "
                "be too near 0. Read the credible intervals, which average over it."
            )
        return found


def learn_scales(
    problem: PooledProblem, sigma: float | None, shrunk: bool, start: Array | None = None
) -> Scales:
    """A ``sigma`` of None is learned too."""
    criterion = Criterion(problem, sigma, shrunk)
    low, high = criterion.bounds.T

    known: dict[bytes, float] = {}  # a family's fit starts from the last, so it is never skipped

    def deviance(t: Array) -> float:
        if not (problem.family.is_quadratic and t.tobytes() in known):
            known[t.tobytes()] = criterion.at(t).deviance
        return known[t.tobytes()]

    coordinates, count = criterion.coordinates, len(criterion.coordinates)
    # With few levels, or for a smooth, the likelihood can have several peaks.
    starts = [np.r_[t, np.ones(len(low) - count)] for t in coordinates.starts()]
    height, t = _best(deviance, starts if start is None else [start])
    for j, others in coordinates.alternatives() * (start is None) * min(count, 2):
        height, t = _best(
            deviance, [np.where(np.arange(len(t)) == j, v, t) for v in (t[j], *others)]
        )
    # The first step is as long as the slope, which grows with the levels and would leave a start.
    unit = float(max(problem.Z.sizes))
    t = scipy.optimize.minimize(
        lambda t: deviance(t) / unit,
        t,
        method="L-BFGS-B",
        bounds=criterion.bounds,
        options={"eps": 1e-6, "ftol": _GAIN / max(abs(height), unit), "gtol": 1e-4 / unit},
    ).x
    t[:count] = coordinates.settled(t[:count])

    # Rounding soon hides any further gain. Newton's method on the slope goes further.
    for _ in range(20):
        inside = np.flatnonzero((t > low) & (t < high))
        moves = np.eye(len(t))[inside] * np.minimum(STEP, (t - low) / 2)
        slope, bend = _derivatives(deviance, t, moves, low)
        values, vectors = np.linalg.eigh(bend)  # their sizes alone lead downhill from a saddle too
        step = vectors @ np.linalg.pinv(np.diag(np.abs(values)), 1e-6) @ vectors.T @ slope
        height, whole = deviance(t), np.eye(len(t))[:, inside] @ step
        trials = (np.clip(t - whole / 4**k, low, high) for k in range(4))
        better = next((trial for trial in trials if deviance(trial) < height + 1e-7), None)
        t = t if better is None else better
        if np.abs(step).max(initial=0) < 2e-5 or better is None or slope @ step < 1e-10:
            break
    t[:count] = coordinates.settled(t[:count])
    kept = t[inside] > low[inside] + STEP
    near = [t + sign * STEP * np.eye(len(t))[j] for sign in (1, -1) for j in inside[kept]]
    neighbours = [
        Neighbour(criterion.root(point), criterion.at(point).sigma, criterion.family(point))
        for point in near
    ]
    return Scales(
        t=t,
        root=criterion.root(t),
        sigma=float(criterion.at(t).sigma),
        family=criterion.family(t),
        shrunk=shrunk,
        unbounded=np.bincount(coordinates.rows, (np.abs(t) > high - 1)[:count]) > 0,
        converged=bool(criterion.converged and abs(slope @ step) < 1e-3),
        dof=criterion.dof,
        covariance=2 * np.linalg.pinv(bend[np.ix_(kept, kept)], 1e-9, hermitian=True),
        neighbours=neighbours,
        nodes=problem.nodes,
        fixed=criterion.fixed,
    )


def _best(function: Any, points: list[Array]) -> tuple[float, Array]:
    return min(((function(t), t) for t in points), key=lambda pair: pair[0])


def _derivatives(function: Any, t: Array, moves: Array, low: Array) -> tuple[Array, Array]:
    """The slope and the curvature along these moves, by central differences."""
    sizes = moves.sum(axis=1)
    slope = np.array([function(t + move) - function(t - move) for move in moves]) / (2 * sizes)
    # A second difference needs longer moves, and so a centre that is clear of the bounds.
    wide = moves * (20 * STEP / sizes)[:, None]
    centre = np.maximum(t, low + 2 * wide.sum(axis=0))
    middle, bend = function(centre), np.zeros((len(moves),) * 2)

    def second(move: Array) -> float:
        return (function(centre + move) + function(centre - move) - 2 * middle) / (20 * STEP) ** 2

    np.fill_diagonal(bend, [second(move) for move in wide])
    for i, j in zip(*np.tril_indices(len(moves), -1), strict=True):
        bend[i, j] = bend[j, i] = (second(wide[i] + wide[j]) - bend[i, i] - bend[j, j]) / 2
    return slope, bend
