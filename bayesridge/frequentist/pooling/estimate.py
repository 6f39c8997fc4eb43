"""The penalized estimate and the effects (the BLUPs), given their scales."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.families.linearization import Linearization, as_rows
from bayesridge.frequentist.penalties.base import Penalty, solve
from bayesridge.frequentist.pooling.marginal import Marginal
from bayesridge.frequentist.pooling.problem import EXACT, LOOSE, Joint, PooledProblem
from bayesridge.frequentist.pooling.scoring import maximize
from bayesridge.frequentist.solution import Solution
from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import tracked
from bayesridge.linear.absorbed import (
    Absorbed,
    Precision,
    absorb,
    marginal_problem,
    marginal_rows,
    whitened,
)
from bayesridge.linear.mixed_rows import MixedRows
from bayesridge.linear.predictor import line, phi_of
from bayesridge.linear.random_terms import Root
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingProblem

_ROUGH_MARGINAL = 1e-2  # in η, before the last step


@dataclass(frozen=True)
class Mixed:
    """A pooled problem with its scales, and with any dispersion settled."""

    problem: PooledProblem
    root: Root

    def columns(self, X: Array) -> Array:
        return np.column_stack([np.ones(len(X)), X - self.problem.reference.design.shift])

    def coefficients(self, local: WorkingProblem, theta: Array) -> Array:
        """Of ``columns``: the level at the columns' means, and the slopes."""
        design = self.problem.reference.design
        fit = line(design, phi_of(design, local, theta), theta)
        return np.r_[fit.level, fit.slopes]

    def eta(self, coefficients: Array, z: Array) -> Array:
        """Without the offset."""
        return self.columns(self.problem.rows.X) @ coefficients + self.problem.Z.at(self.root @ z)

    def working(self, coefficients: Array | None, z: Array | None) -> tuple[Array, Array]:
        """The working weights and response at a fit, which a quadratic likelihood does not need."""
        problem = self.problem
        if coefficients is None or z is None or problem.family.is_quadratic:
            return problem.working()
        if not problem.nodes:
            return problem.working(self.eta(coefficients, z))
        marginal = Marginal(problem, self.root, self.columns(problem.rows.X) @ coefficients, z)
        return marginal.working(marginal.scores())

    def stacked(self, working: tuple[Array, Array]) -> MixedRows:
        return self.problem.stacked(self.columns(self.problem.rows.X), working)

    def linearize(self, coefficients: Array | None = None, z: Array | None = None) -> Linearization:
        working = self.working(coefficients, z)
        return self.linearization(working, absorb(self.stacked(working), self.root))

    def linearization(self, working: tuple[Array, Array], absorbed: Absorbed) -> Linearization:
        """Generalized least squares, whose rows are made independent under the fitted scales."""
        problem, reference = self.problem, self.problem.reference
        return Linearization(
            reference.design,
            marginal_problem(reference, absorbed),
            marginal_rows(reference, absorbed),
            problem.rows,
            partial(self._independent, *working),
            has_sigma=problem.family.has_sigma,
            Z=problem.Z,
        )

    def _independent(self, weights: Array, y: Array, rows: Rows) -> Rows:
        """The column of ones is transformed too, and becomes the root of each row's weight."""
        reference = self.problem.reference
        matrix = whitened(self.problem.stacked(self.columns(rows.X), (weights, y), True), self.root)
        if self.problem.family.is_coupled:
            return as_rows(rows, matrix[:, 1:], np.ones(len(matrix)), reference.design.shift)
        ones = np.where(matrix[:, 0] == 0, 1e-100, matrix[:, 0])
        values = matrix[:, 1:] / ones[:, None] + np.r_[reference.design.shift, reference.y_shift]
        X, y = values[:, :-1], values[:, -1]
        return replace(rows, X=X, y=y, weights=ones**2, offset=None, trials=None, by_trial=False)

    def level_df(self, coefficients: Array, z: Array) -> float:
        """How many degrees of freedom the effects use at a fit, given the coefficients."""
        working = self.problem.working(self.eta(coefficients, z))
        rows = self.problem.stacked(self.problem.rows.X[:, :0], working)
        return float(rows.weights @ Precision(rows, self.root).row_variances(rows.Z))


class PooledFit(NamedTuple):
    """``solution.phi`` is the noise of the reference's ``Targets``.

    ``solution.rss`` includes the levels' penalty ‖z‖², and ``solution.df`` leaves the levels out.
    """

    solution: Solution
    joint: Joint


def estimate(
    penalty: Penalty, mixed: Mixed, lam: float, start: Joint | None = None, tolerance: float = EXACT
) -> PooledFit:
    problem, reference = mixed.problem, mixed.problem.reference
    design, steps = reference.design, []
    shape = penalty.shape(design)

    def step(absorbed: Absorbed) -> Array:
        local = marginal_problem(reference, absorbed)
        found = solve(penalty, local, lam)
        steps.append(replace(found, phi=phi_of(design, local, found.theta) - reference.free_y))
        return mixed.coefficients(local, found.theta)

    def cost(coefficients: Array) -> float:
        theta = design.theta_of(coefficients[1:])
        return lam * float(shape.value(theta)) if len(theta) else 0.0

    columns = mixed.columns(problem.rows.X)
    joint = maximize(problem, columns, mixed.root, step, cost, start, tolerance)
    solution = replace(steps[-1], converged=steps[-1].converged and joint.converged)
    if not problem.family.is_quadratic:
        solution = replace(solution, rss=problem.deviance(joint.eta) + joint.z @ joint.z)
    return PooledFit(solution, joint)


@dataclass(frozen=True)
class PooledPath:
    """A ``Path``. The matrices have a column for each λ."""

    thetas: Array
    phis: Array
    df: Array
    rss: Array
    spare: Array
    converged: bool
    log_volume: Array  # of ``linear/absorbed.py``
    coefficients: Array  # of ``Mixed.columns``
    z: Array
    effects: Array

    def added_deviance(self, more: Mixed) -> Array:
        """What the further rows of ``more`` add to each fit's marginal deviance."""
        problem, deviances = more.problem, []
        columns, apart = more.columns(problem.rows.X), np.zeros(problem.Z.count)
        for coefficients, z in zip(self.coefficients.T, self.z.T, strict=True):
            fixed = columns @ coefficients
            found = Marginal(problem, more.root, fixed, z + apart, _ROUGH_MARGINAL)
            deviances.append(found.deviance)
            apart = found.z - z
        return np.array(deviances) - self.rss - self.log_volume


def path(penalty: Penalty, mixed: Mixed, lams: Array, rough: bool = False) -> PooledPath:
    """The estimate at each λ, in the order given."""
    reference = mixed.problem.reference
    if mixed.problem.family.is_quadratic:
        absorbed = absorb(mixed.stacked(mixed.problem.working()), mixed.root)
        local = marginal_problem(reference, absorbed)
        fits = penalty.path(local, lams)
        phis = np.array([phi_of(reference.design, local, theta) for theta in fits.thetas.T])
        coefficients = np.array([mixed.coefficients(local, theta) for theta in fits.thetas.T]).T
        z = absorbed.z[:, -1:] - absorbed.z[:, :-1] @ coefficients
        return PooledPath(
            thetas=fits.thetas,
            phis=(phis - reference.free_y).T,
            df=fits.df,
            rss=fits.rss,
            spare=fits.spare,
            converged=fits.converged,
            log_volume=np.full(len(lams), absorbed.log_volume),
            coefficients=coefficients,
            z=z,
            effects=mixed.root @ z,
        )
    found: dict[int, PooledFit] = {}
    last: list[Joint] = []
    tolerance = (_ROUGH_MARGINAL if mixed.problem.nodes else LOOSE) if rough else EXACT
    for i in tracked(np.argsort(-lams)):
        found[i] = estimate(penalty, mixed, float(lams[i]), _ahead(last), tolerance)
        last = [*last[-1:], found[i].joint]
    solutions = [found[i].solution for i in range(len(lams))]
    joints = [found[i].joint for i in range(len(lams))]
    return PooledPath(
        thetas=np.array([solution.theta for solution in solutions]).T,
        phis=np.array([solution.phi for solution in solutions]).T,
        df=np.array([solution.df for solution in solutions]),
        rss=np.array([solution.rss for solution in solutions]),
        spare=np.array([solution.spare for solution in solutions]),
        converged=all(solution.converged for solution in solutions),
        log_volume=np.array([joint.absorbed.log_volume for joint in joints]),
        coefficients=np.array([joint.coefficients for joint in joints]).T,
        z=np.array([joint.z for joint in joints]).T,
        effects=np.array([joint.effects for joint in joints]).T,
    )


def _ahead(last: list[Joint]) -> Joint | None:
    """A start for the next λ, on the line through the last two fits if they are near each other."""
    if len(last) < 2 or np.abs(last[1].eta - last[0].eta).max() > 1:
        return last[-1] if last else None
    a, b = last
    return b._replace(coefficients=2 * b.coefficients - a.coefficients, z=2 * b.z - a.z)
