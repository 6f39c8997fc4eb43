"""A likelihood with pooled factors, and its joint mode given their ratios."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.problem import with_offset
from bayesridge.ground.arrays import Array, factoring
from bayesridge.ground.parallel import advance
from bayesridge.linear.absorbed import Absorbed, absorb
from bayesridge.linear.cells import Cells, Factors, reduce_cells
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingProblem

EXACT, LOOSE = 1e-11, 1e-3  # the change in η at which Newton's method stops
PASSES = 100
ROUNDING = 1e-7  # a change below this that has stopped shrinking is rounding error


@dataclass(frozen=True)
class PooledProblem:
    """``reference`` is the working problem without the factors. A family of None is Gaussian.

    ``nodes`` is like lme4's ``nAGQ``. With 0 the coefficients are the joint mode's, which for a
    Gaussian response maximize the marginal likelihood too. 1 is Laplace's approximation to that
    likelihood, and more are for quadrature.
    """

    reference: WorkingProblem
    rows: Rows
    factors: Factors
    family: Family | None
    nodes: int = 0

    @property
    def pass_cost(self) -> float:
        """Of one reduction of the rows, in the operations of ``phase``."""
        n, p = self.rows.X.shape
        return 2 * factoring(n, p) + 600.0 * n * (p + 5 + 2 * self.nodes)

    def cells(self, columns: Array, eta: Array | None = None, observed: bool = True) -> Cells:
        """The reduction of [columns, y], with a family's working weights and response at η.

        η is without the offset. None stands for the family's start.
        """
        rows, family = self.rows, self.family
        weights, y = rows.w, rows.y - self.reference.y_shift
        if family is not None:
            offset = 0.0 if rows.offset is None else rows.offset
            eta = family.start(y) if eta is None else eta + offset
            score = family.score(y, eta)
            bend = family.curvature(y, eta) if observed else family.working_weights(eta)
            bend = np.maximum(bend, 1e-10 * np.abs(score) + 1e-100)  # keeps score/bend in range
            weights, y = weights * bend, eta - offset + score / bend
        return reduce_cells(self.factors, weights, np.column_stack([columns, y]))

    def deviance(self, eta: Array) -> float:
        """Of a family's fit."""
        assert self.family is not None
        return float(self.rows.w @ self.family.deviance(self.rows.y, with_offset(self.rows, eta)))


class Joint(NamedTuple):
    """The columns' coefficients with the levels' z."""

    coefficients: Array
    z: Array
    eta: Array  # without the offset, and less ``y_shift``
    absorbed: Absorbed  # the least-squares problem that they solve
    converged: bool

    @property
    def effects(self) -> Array:
        return self.absorbed.roots * self.z


def joint_mode(
    problem: PooledProblem,
    columns: Array,
    ratios: Array,
    solve: Callable[[Absorbed], Array],
    cost: Callable[[Array], float],
    start: Array | None = None,
    tolerance: float = EXACT,
) -> Joint:
    """Minimize deviance/2 + ‖z‖²/2 + cost(coefficients), from the η in ``start``.

    ``solve`` does that for a least-squares problem. A step that raises the objective is halved.
    """
    last: Joint | None = None
    eta, least, last_size = start, np.inf, np.inf
    for _ in range(PASSES):
        advance(0)
        absorbed = absorb(problem.cells(columns, eta), ratios)
        coefficients = solve(absorbed)
        z = absorbed.z @ np.r_[-coefficients, 1]
        for _ in range(50):
            fit = columns @ coefficients + problem.factors.at(absorbed.roots * z)
            if problem.family is None:
                return Joint(coefficients, z, fit, absorbed, True)
            objective = (problem.deviance(fit) + z @ z) / 2 + cost(coefficients)
            if last is None or objective <= least + 1e-9 * (abs(least) + 1):
                break
            coefficients, z = (coefficients + last.coefficients) / 2, (z + last.z) / 2
        size = np.inf if eta is None else float(np.sqrt(np.mean((fit - eta) ** 2)))
        last = Joint(
            coefficients, z, fit, absorbed, size < tolerance or ROUNDING > size > last_size
        )
        if last.converged:
            break
        eta, least, last_size = fit, objective, size
    assert last is not None
    return last
