"""A likelihood with random terms, and its joint mode given their scales."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesridge.frequentist import newton
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.problem import with_offset
from bayesridge.frequentist.families.stacked import Coupled
from bayesridge.ground.arrays import Array, factoring
from bayesridge.linear.absorbed import Absorbed, absorb
from bayesridge.linear.mixed_rows import MixedRows
from bayesridge.linear.random_terms import RandomDesign, Root
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingProblem

EXACT, LOOSE = 1e-11, 1e-3  # the change in η at which Newton's method stops


@dataclass(frozen=True)
class PooledProblem:
    """``reference`` is the working problem without Z, and ``rows`` are centred on it.

    ``nodes`` is like lme4's ``nAGQ``. With 0 the coefficients are the joint mode's, which for a
    Gaussian response maximize the marginal likelihood too. 1 is Laplace's approximation to that
    likelihood, and more are for quadrature.
    """

    reference: WorkingProblem
    rows: Rows
    Z: RandomDesign
    family: Family
    nodes: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "family", self.family.on(self.rows))

    @property
    def pass_cost(self) -> float:
        """Of one reduction of the rows, in the operations of ``phase``."""
        n, p = len(self.rows), self.rows.X.shape[1] + self.Z.basis.shape[1]
        return 2 * factoring(n, p) + 600.0 * n * (p + 5 + 2 * self.nodes)

    def working(self, eta: Array | None = None) -> tuple[Array, Array]:
        """The working weights and response at an η without the offset, or at the family's start.

        A coupled family's are its diagonal curvature and η itself.
        """
        rows, family = self.rows, self.family
        offset = 0.0 if rows.offset is None else rows.offset
        eta = family.start(rows.y) if eta is None or family.is_quadratic else eta + offset
        score = family.score(rows.y, eta)
        curvature = np.maximum(family.curvature(rows.y, eta), 1e-10 * np.abs(score) + 1e-100)
        return rows.w * curvature, eta - offset + (0 if family.is_coupled else score / curvature)

    def stacked(self, columns: Array, working: tuple[Array, Array], own: bool = False) -> MixedRows:
        """[Z, columns, y], under these working weights and response.

        A coupled family mixes the rows, which makes Z dense. ``own`` is as in its working rows.
        """
        matrix = np.column_stack([columns, working[1]])
        if not isinstance(self.family, Coupled):
            return MixedRows(self.Z, working[0], matrix)
        eta, matrix = with_offset(self.rows, working[1]), np.c_[self.Z.matrix.toarray(), matrix]
        matrix, weights = self.family.working_rows(eta, matrix, own)
        return MixedRows(self.Z.holding(matrix), weights, matrix[:, self.Z.count :])

    def deviance(self, eta: Array) -> float:
        return float(self.rows.w @ self.family.deviance(self.rows.y, with_offset(self.rows, eta)))


class Joint(NamedTuple):
    """The columns' coefficients with the effects' z."""

    coefficients: Array
    z: Array
    eta: Array  # without the offset, and less ``y_shift``
    absorbed: Absorbed  # the least-squares problem that they solve
    converged: bool

    @property
    def effects(self) -> Array:
        return self.absorbed.root @ self.z


def joint_mode(
    problem: PooledProblem,
    columns: Array,
    root: Root,
    solve: Callable[[Absorbed], Array],
    cost: Callable[[Array], float],
    start: Joint | None = None,
    tolerance: float = EXACT,
) -> Joint:
    """Minimize deviance/2 + ‖z‖²/2 + cost(coefficients).

    ``solve`` does that for a least-squares problem.
    """
    k = columns.shape[1]

    def predictor(x: Array) -> Array:
        return columns @ x[:k] + problem.Z.at(root @ x[k:])

    def step(eta: Array | None) -> newton.Step[Absorbed]:
        absorbed = absorb(problem.stacked(columns, problem.working(eta)), root)
        coefficients = solve(absorbed)
        x = np.r_[coefficients, absorbed.z @ np.r_[-coefficients, 1]]
        move = predictor(x) - (0 if eta is None else eta)
        return newton.Step(x, move / np.sqrt(len(move)), absorbed)

    def expand(x: Array) -> tuple[float, Callable[[], newton.Step[Absorbed]]]:
        eta = predictor(x)
        return (problem.deviance(eta) + x[k:] @ x[k:]) / 2 + cost(x[:k]), partial(step, eta)

    last, converged = step(start and start.eta), True
    if not problem.family.is_quadratic:
        last, converged = newton.minimize(expand, last.target, tolerance)
    x = last.target
    return Joint(x[:k], x[k:], predictor(x), last.state, converged)
