"""The likelihood of the random terms' scales.

The restricted likelihood integrates over the effects and over all the columns'
coefficients, which get a flat prior; for a family, by Laplace's approximation at their joint mode.
A problem with nodes has the marginal likelihood instead, maximized over those coefficients. Either
way the scales do not depend on the penalty or on λ. Where the penalized columns would leave nothing
to learn from, they get a normal prior, whose variance is learned as one more scale.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.problem import with_offset
from bayesridge.frequentist.pooling.coordinates import Coordinates
from bayesridge.frequentist.pooling.problem import EXACT, Joint, PooledProblem
from bayesridge.frequentist.pooling.scoring import maximize
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.linear.absorbed import Absorbed, absorb
from bayesridge.linear.mixed_rows import MixedRows
from bayesridge.linear.predictor import predictor
from bayesridge.linear.random_terms import Root
from bayesridge.linear.reduced import shortened

_LARGEST_SD = 100.0  # on a link's scale, where the levels are integrated out
_MOST_EXPLAINED = np.log(100)  # the columns' t: wide data could otherwise leave σ at 0


class Value(NamedTuple):
    deviance: float  # −2·log of the likelihood, up to a constant
    sigma: float


class Criterion:
    """As a function of t: the random terms', then any of the columns and of the dispersion."""

    def __init__(self, problem: PooledProblem, sigma: float | None, shrunk: bool) -> None:
        design, rows, family = problem.reference.design, problem.rows, problem.family
        base, F, B = predictor(design, rows.X)
        if shrunk:
            B = B @ design.spectrum.V / np.sqrt(design.spectrum.d.mean())
        else:
            B = B @ (design.balanced.V / design.lengths[:, None] / design.balanced.s)
        rows = replace(rows, offset=with_offset(rows, base))
        self.problem, self.sigma, self.shrunk = replace(problem, rows=rows), sigma, shrunk
        self.columns, self.flat = np.hstack([F, B]), F.shape[1] + (0 if shrunk else B.shape[1])
        self.dof = design.n - self.flat
        self.fit: Joint | None = None  # a family's last, from which the next one starts
        self._base = base
        self._working = self._with(self._family(1.0)).working()
        self.typical = float(self._working[0].sum() / design.weight)  # a working weight
        largest = _LARGEST_SD if problem.nodes else np.inf
        self.coordinates = Coordinates(problem.Z, self._working[0], largest)
        bounds = [*self.coordinates.bounds, *[(0.0, _MOST_EXPLAINED)] * shrunk]
        self.bounds = np.array([*bounds, family.search_bounds] if family.unknowns else bounds)

    @lazy
    def _least_squares(self) -> MixedRows:
        return self.problem.stacked(self.columns, self._working).shortened()

    @property
    def converged(self) -> bool:
        return self.fit is None or self.fit.converged

    @property
    def fixed(self) -> Array | None:
        """The columns' part of η in a family's last fit."""
        return None if self.fit is None else self._base + self.columns @ self.fit.coefficients

    def root(self, t: Array) -> Root:
        return self.coordinates.root(t[: len(self.coordinates)])

    def family(self, t: Array) -> Family:
        return self._family(float(t[-1]))

    def _family(self, t: float) -> Family:
        family = self.problem.family
        return family.searched(t, self.problem.rows) if family.unknowns else family

    def _with(self, family: Family) -> PooledProblem:
        return replace(self.problem, family=family)

    def at(self, t: Array) -> Value:
        size, units = self.columns.shape[1], np.ones(self.columns.shape[1] + 1)
        if self.shrunk:  # in these units the columns' prior is N(0, σ²)
            units[self.flat : size] = np.sqrt(np.expm1(t[len(self.coordinates)]) / self.typical)
        prior_rows = np.eye(size, size + 1)[self.flat :]

        def triangle(absorbed: Absorbed) -> Array:
            return shortened(
                np.vstack([absorbed.matrix * units, prior_rows, np.zeros((2, size + 1))])
            )

        def log_volume(absorbed: Absorbed, R: Array) -> float:
            integrated = np.diag(R)[self.flat if self.problem.nodes else 0 : size]
            return absorbed.log_volume + 2 * float(np.log(np.abs(integrated)).sum())

        if (family := self.family(t)).has_sigma:
            absorbed = absorb(self._least_squares, self.root(t))
            R = triangle(absorbed)
            sigma = self.sigma or abs(R[size, size]) / np.sqrt(self.dof)
            misfit = 2 * self.dof * np.log(sigma / self.problem.reference.sigma_scale)
            return Value(log_volume(absorbed, R) + misfit + (R[size, size] / sigma) ** 2, sigma)

        def solve(absorbed: Absorbed) -> Array:
            R = triangle(absorbed)
            return units[:size] * solve_triangular(R[:size, :size], R[:size, size])

        def cost(x: Array) -> float:
            return float(((x / np.maximum(units, 1e-100)[:size])[self.flat :] ** 2).sum()) / 2

        problem, rows = self._with(family), self.problem.rows
        is_profile = problem.nodes and not self.shrunk  # then its error is the square of the fit's
        start, tolerance = self.fit if self.converged else None, 1e-7 if is_profile else EXACT
        self.fit = fit = maximize(
            problem, self.columns, self.root(t), solve, cost, start, tolerance
        )
        loss = family.loss(rows.y, fit.eta + rows.offset) + family.constant(rows)
        misfit = 2 * (rows.w @ loss + cost(fit.coefficients)) + fit.z @ fit.z
        return Value(log_volume(fit.absorbed, triangle(fit.absorbed)) + misfit, 1.0)
