"""The factors' ratios by restricted maximum likelihood (REML), or by its Laplace approximation.

The restricted likelihood integrates over the levels' effects and over all the columns'
coefficients, which get a flat prior. So the ratios do not depend on the penalty or on λ. Where the
penalized columns would leave nothing to learn from, they get a normal prior instead, whose variance
is learned as one more ratio.

The search is over t = log(1 + ratio·count), where count is a level's mean weight. That is like a
logarithm far from 0, and can reach 0 itself.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy
from scipy.linalg import solve_triangular

from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.pooling.problem import PooledProblem, joint_mode
from bayesridge.ground.arrays import Array
from bayesridge.linear.absorbed import Absorbed, absorb
from bayesridge.linear.predictor import predictor
from bayesridge.linear.reduced import shortened

STEP = 1e-4  # in t, for derivatives by differences
_HIGHEST = 30.0
_MOST_EXPLAINED = np.log(100)  # the columns' t: wide data could otherwise leave σ at 0
_LEAST_EXCESS = 1e-3  # the dispersion's t, which is log(1 + mean(y)/dispersion)


class Value(NamedTuple):
    deviance: float  # −2·log of the restricted likelihood, up to a constant
    sigma: float


class Criterion:
    """As a function of t: the factors', then any of the columns, then any of the dispersion."""

    def __init__(self, problem: PooledProblem, sigma: float | None, shrunk: bool) -> None:
        design, rows, family = problem.reference.design, problem.rows, problem.family
        base, F, B = predictor(design, rows.X)
        if shrunk:
            B = B @ design.spectrum.V / np.sqrt(design.spectrum.d.mean())
        else:
            B = B @ (design.balanced.V / design.lengths[:, None] / design.balanced.s)
        if family is None:
            rows = replace(rows, y=rows.y - base)
        else:
            rows = replace(rows, offset=base if rows.offset is None else base + rows.offset)
        self.problem, self.sigma, self.shrunk = replace(problem, rows=rows), sigma, shrunk
        self.columns, self.flat = np.hstack([F, B]), F.shape[1] + (0 if shrunk else B.shape[1])
        self.dof, self._eta = design.n - self.flat, None
        self._cells = self._with(self._family(1.0)).cells(self.columns)
        self.typical = float(self._cells.weights.sum() / design.weight)  # a working weight
        self.counts = self._cells.weights.sum() / problem.factors.sizes
        bounds = [(0.0, _HIGHEST)] * len(self.counts) + [(0.0, _MOST_EXPLAINED)] * shrunk
        self.bounds = np.array(
            bounds + [(_LEAST_EXCESS, _HIGHEST)] * (family.unknowns if family else 0)
        )
        self.converged = True

    def ratios(self, t: Array) -> Array:
        return np.expm1(t[: len(self.counts)]) / self.counts

    def family(self, t: Array) -> Family | None:
        return self._family(float(t[-1]))

    def _family(self, t: float) -> Any:
        family: Any = self.problem.family
        if family is None or not family.unknowns:
            return family
        mean = np.average(self.problem.rows.y, weights=self.problem.rows.w)
        return replace(family, dispersion=float(mean / np.expm1(t)), at_limit=t <= _LEAST_EXCESS)

    def _with(self, family: Family | None) -> PooledProblem:
        return replace(self.problem, family=family)

    def at(self, t: Array) -> Value:
        size, units = self.columns.shape[1], np.ones(self.columns.shape[1] + 1)
        if self.shrunk:  # in these units the columns' prior is N(0, σ²)
            units[self.flat : size] = np.sqrt(np.expm1(t[len(self.counts)]) / self.typical)
        prior_rows = np.eye(size, size + 1)[self.flat :]

        def triangle(absorbed: Absorbed) -> Array:
            return shortened(
                np.vstack([absorbed.matrix * units, prior_rows, np.zeros((2, size + 1))])
            )

        def log_volume(absorbed: Absorbed, R: Array) -> float:
            return absorbed.log_volume + 2 * float(np.log(np.abs(np.diag(R)[:size])).sum())

        if (family := self.family(t)) is None:
            absorbed = absorb(self._cells, self.ratios(t))
            R = triangle(absorbed)
            sigma = self.sigma or abs(R[size, size]) / np.sqrt(self.dof)
            misfit = 2 * self.dof * np.log(sigma / self.problem.reference.sigma_scale)
            return Value(log_volume(absorbed, R) + misfit + (R[size, size] / sigma) ** 2, sigma)

        def solve(absorbed: Absorbed) -> Array:
            R = triangle(absorbed)
            return units[:size] * solve_triangular(R[:size, :size], R[:size, size])

        def cost(x: Array) -> float:
            return float(((x / np.where(units > 0, units, 1)[:size])[self.flat :] ** 2).sum()) / 2

        problem, rows = self._with(family), self.problem.rows
        fit = joint_mode(problem, self.columns, self.ratios(t), solve, cost, self._eta)
        self._eta, self.converged = fit.eta if fit.converged else None, fit.converged
        loss = family.loss(rows.y, fit.eta + rows.offset) + family.constant(rows.y, rows.trials)
        misfit = 2 * (rows.w @ loss + cost(fit.coefficients)) + fit.z @ fit.z
        return Value(log_volume(fit.absorbed, triangle(fit.absorbed)) + misfit, 1.0)


@dataclass(frozen=True)
class Scales:
    """What REML found."""

    ratios: Array  # each factor's τ_f²/σ²
    sigma: float
    family: Family | None  # with its dispersion learned
    shrunk: bool  # whether the penalized columns had a normal prior
    unbounded: Array  # marks a factor whose ratio grew for ever
    converged: bool
    dof: int  # behind σ
    covariance: Array  # of those t that are not at a bound
    neighbours: list[tuple[Array, float]]  # the ratios and σ at each such t + STEP, then − STEP

    @property
    def warnings(self) -> list[str]:
        found = list(self.family.warnings) if self.family else []
        if not self.converged:
            found.append(
                "REML did not settle, so the pooled sds, the estimate and the confidence intervals "
                "are not exact. The posterior does not rest on them."
            )
        return found


def reml(problem: PooledProblem, sigma: float | None, shrunk: bool) -> Scales:
    """A ``sigma`` of None is learned too."""
    criterion = Criterion(problem, sigma, shrunk)
    low, high = criterion.bounds.T

    def deviance(t: Array) -> float:
        return criterion.at(t).deviance

    # With few levels the likelihood can have two peaks, so the start is the best of several.
    is_ratio = np.arange(len(low)) < len(criterion.counts)
    starts = [np.where(is_ratio, t, 1.0) for t in (0.0, 0.5, 1.5, 3.0, 6.0)]
    options = {"eps": 1e-6, "ftol": 1e-12, "gtol": 1e-4}
    t = scipy.optimize.minimize(
        deviance,
        min(starts, key=deviance),
        method="L-BFGS-B",
        bounds=criterion.bounds,
        options=options,
    ).x

    # The search stops where rounding hides any gain. Newton's method on the slope goes further.
    for _ in range(8):
        inside = np.flatnonzero((t > low) & (t < high))
        moves = np.eye(len(t))[inside] * np.minimum(STEP, (t - low) / 2)
        slope, bend = _derivatives(deviance, t, moves, low)
        step = np.linalg.pinv(bend, 1e-6, hermitian=True) @ slope
        trial = t.copy()
        trial[inside] = np.clip(t[inside] - step, low[inside], high[inside])
        if deviance(trial) < deviance(t) + 1e-7:
            t = trial
        if np.abs(step).max(initial=0) < 1e-6 or t is not trial:
            break
    kept = t[inside] > low[inside] + STEP
    near = [t + sign * STEP * np.eye(len(t))[j] for sign in (1, -1) for j in inside[kept]]
    neighbours = [(criterion.ratios(point), criterion.at(point).sigma) for point in near]
    return Scales(
        ratios=criterion.ratios(t),
        sigma=float(criterion.at(t).sigma),
        family=criterion.family(t),
        shrunk=shrunk,
        unbounded=t[is_ratio] > _HIGHEST - 1,
        converged=bool(criterion.converged and abs(slope @ step) < 1e-3),
        dof=criterion.dof,
        covariance=2 * np.linalg.pinv(bend[np.ix_(kept, kept)], 1e-9, hermitian=True),
        neighbours=neighbours,
    )


def _derivatives(function: Any, t: Array, moves: Array, low: Array) -> tuple[Array, Array]:
    """The slope and the curvature along these moves, by central differences."""
    sizes = moves.sum(axis=1)
    slope = np.array([function(t + move) - function(t - move) for move in moves]) / (2 * sizes)
    # A second difference needs longer moves, and so a centre that is clear of the bounds.
    wide = moves * (10 * STEP / sizes)[:, None]
    centre, bend = np.maximum(t, low + 2 * wide.sum(axis=0)), np.empty((len(moves),) * 2)
    for i, j in zip(*np.tril_indices(len(moves)), strict=True):
        corners = (
            a * b * function(centre + a * wide[i] + b * wide[j]) for a in (1, -1) for b in (1, -1)
        )
        bend[i, j] = bend[j, i] = sum(corners) / (20 * STEP) ** 2
    return slope, bend
