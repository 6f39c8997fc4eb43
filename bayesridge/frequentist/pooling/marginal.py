"""The marginal likelihood of a family, with the levels' effects integrated out.

Given the columns' part of η, the levels' z have the log density h(z) = −deviance/2 − ‖z‖²/2, up to
a constant. Laplace's approximation replaces h by its quadratic at the conditional mode ẑ, where its
curvature is the K of ``linear/absorbed.py``. With one factor's intercepts the integral splits into
one for each level, and adaptive Gauss-Hermite quadrature corrects each (Liu and Pierce 1994).
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesridge.frequentist.families.problem import with_offset
from bayesridge.frequentist.pooling.problem import PooledProblem
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.parallel import advance
from bayesridge.linear.absorbed import Precision
from bayesridge.linear.mixed_rows import MixedRows
from bayesridge.linear.random_terms import RandomDesign, Root

_PASSES = 200
_SETTLED = 1e-6  # Newton's step in η; the error that it leaves is about its square
_STEP = 1e-4  # in η, for the loss's third derivative


class Marginal:
    """At ``fixed``, the columns' part of η. The search for ẑ starts from ``z``."""

    def __init__(
        self, problem: PooledProblem, root: Root, fixed: Array, z: Array, tolerance: float = 0.0
    ) -> None:
        self.problem, self.family, self.root, self.fixed = problem, problem.family, root, fixed
        self._find_mode(z, max(tolerance, _SETTLED))
        # −2·log of the marginal likelihood, less that of a perfect fit
        self.deviance = self._precision.log_volume
        if problem.nodes > 1:
            self._quadrature = self._integrate()
            self.deviance += self._quadrature.deviance
        else:
            self.deviance += self._joint_deviance(self.z)

    def scores(self) -> Array:
        """The derivative of the log marginal likelihood in each row's η.

        It is exact for the approximation, whose nodes move with ẑ and spread with K.
        """
        rows, Z = self.problem.rows, self.problem.Z
        direct, by_mode, by_spread = self._partials()
        above, below = (self.family.curvature(rows.y, self._eta + h) for h in (_STEP, -_STEP))
        third = rows.w * (above - below) / (2 * _STEP)
        through_spread = -by_spread * self._precision.row_variances(Z) * third / 2
        by_mode = by_mode + self.root.T @ Z.totals(through_spread)
        through_mode = -self.weights * Z.at(self.root @ self._precision.solve(by_mode))
        return direct + through_spread + through_mode

    def working(self, scores: Array) -> tuple[Array, Array]:
        """Weights W and a response η + V·scores, where V = W⁻¹ + ZSSᵀZᵀ is the working covariance.

        Their least-squares problem has the marginal likelihood's gradient.
        """
        Z = self.problem.Z
        weights = np.maximum(self.weights, 1e-10 * np.abs(scores) + 1e-100)
        between = Z.at(self.root @ (self.root.T @ Z.totals(scores)))
        return weights, self.fixed + scores / weights + between

    def _at(self, z: Array) -> Array:
        """η with its offset, for a vector z or for each column of a matrix."""
        shifts = self.problem.Z.at(self.root @ z)
        return (with_offset(self.problem.rows, self.fixed) + shifts.T).T

    def _joint_deviance(self, z: Array) -> float:
        rows = self.problem.rows
        return float(rows.w @ self.family.deviance(rows.y, self._at(z)) + z @ z)

    def _find_mode(self, z: Array, tolerance: float) -> None:
        """Newton's method. A long step is halved while it raises the deviance."""
        rows, Z, size = self.problem.rows, self.problem.Z, np.inf
        for _ in range(_PASSES):
            advance(0)
            self.z, self._eta = z, self._at(z)
            self.weights = rows.w * self.family.curvature(rows.y, self._eta)
            self._precision = Precision(MixedRows.of_weights(Z, self.weights), self.root)
            if size < tolerance:
                return
            totals = Z.totals(rows.w * self.family.score(rows.y, self._eta))
            step = self._precision.solve(self.root.T @ totals - z)
            size = np.abs(Z.at(self.root @ step)).max()
            least = self._joint_deviance(z) if size > 0.1 else np.inf
            while size > 0.1 and not self._joint_deviance(z + step) <= least:
                step, size = step / 2, size / 2
            z = z + step

    def _integrate(self) -> "_Quadrature":
        rows = self.problem.rows
        abscissas, log_weights = _gauss_hermite(self.problem.nodes)
        z = self.z[:, None] + abscissas * np.sqrt(self._precision.inverses[0].T)
        logs = log_weights + (abscissas**2 - z**2) / 2
        for part in self._parts:
            deviances = self.family.deviance(rows.y[:, None], self._at(z[:, part]))
            logs[:, part] -= self._members.totals(rows.w[:, None] * deviances) / 2
        highest = logs.max(axis=1, keepdims=True)
        totals = (shares := np.exp(logs - highest)).sum(axis=1, keepdims=True)
        return _Quadrature(float(-2 * (highest + np.log(totals)).sum()), z, shares / totals)

    def _partials(self) -> tuple[Array, Array | float, Array | float]:
        """The log likelihood's derivatives in η at fixed nodes, in ẑ, and in the nodes' log sd."""
        rows, Z = self.problem.rows, self.problem.Z
        if self.problem.nodes == 1:
            return rows.w * self.family.score(rows.y, self._eta), 0.0, 1.0
        _, z, shares = self._quadrature
        direct, slopes = np.zeros(len(rows)), -z
        for part in self._parts:
            scores = rows.w[:, None] * self.family.score(rows.y[:, None], self._at(z[:, part]))
            direct += np.einsum("ik,ik->i", self._members.at(shares[:, part]), scores)
            slopes[:, part] += self.root.T @ Z.totals(scores)
        by_spread = 1 + (shares * slopes * (z - self.z[:, None])).sum(axis=1)
        return direct, (shares * slopes).sum(axis=1), self._members.at(by_spread)

    @property
    def _members(self) -> RandomDesign:
        """Which rows each level has, whatever its effect is multiplied by in them."""
        return self.problem.Z.indicators

    @property
    def _parts(self) -> list[slice]:
        """Of the nodes, so that long data take little memory."""
        return slices(self.problem.nodes, 1e5 / len(self.fixed))


class _Quadrature(NamedTuple):
    deviance: float  # without log det K
    z: Array  # (level, node)
    shares: Array  # each node's part of its level's integral


@cache
def _gauss_hermite(nodes: int) -> tuple[Array, Array]:
    """The abscissas and the log weights, for the standard normal density."""
    abscissas, weights = special.roots_hermitenorm(nodes)
    return abscissas, np.log(weights / weights.sum())
