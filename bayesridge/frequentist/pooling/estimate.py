"""The penalized estimate and the levels' effects (the BLUPs), given the factors' ratios."""

from dataclasses import dataclass, replace

import numpy as np

from bayesridge.frequentist.penalties.base import Penalty, solve
from bayesridge.frequentist.pooling.problem import EXACT, Joint, PooledProblem
from bayesridge.frequentist.pooling.scoring import maximize
from bayesridge.frequentist.solution import Solution
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import tracked
from bayesridge.linear.absorbed import Absorbed, absorb, marginal_problem
from bayesridge.linear.predictor import line, phi_of
from bayesridge.linear.working import WorkingProblem


@dataclass(frozen=True)
class Mixed:
    """A pooled problem with its ratios, and with any dispersion settled."""

    problem: PooledProblem
    ratios: Array

    def columns(self, X: Array) -> Array:
        return np.column_stack([np.ones(len(X)), X - self.problem.reference.design.shift])

    def coefficients(self, local: WorkingProblem, theta: Array) -> Array:
        """Of ``columns``: the level at the columns' means, and the slopes."""
        design = self.problem.reference.design
        fit = line(design, phi_of(design, local, theta), theta)
        return np.r_[fit.level, fit.slopes]

    def absorbed(self, eta: Array | None = None) -> Absorbed:
        """With the expected information at η, which a Gaussian response does not need."""
        columns = self.columns(self.problem.rows.X)
        return absorb(self.problem.cells(columns, eta, observed=False), self.ratios)

    def local(self, eta: Array | None = None) -> WorkingProblem:
        return marginal_problem(self.problem.reference, self.absorbed(eta))


@dataclass(frozen=True)
class PooledFit:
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
    joint = maximize(problem, columns, mixed.ratios, step, cost, start, tolerance)
    solution = replace(steps[-1], converged=steps[-1].converged and joint.converged)
    if problem.family is not None:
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
    roots: Array

    @lazy
    def effects(self) -> Array:
        return self.roots[:, None] * self.z


def path(penalty: Penalty, mixed: Mixed, lams: Array, tolerance: float = EXACT) -> PooledPath:
    """The estimate at each λ, in the order given."""
    reference = mixed.problem.reference
    if mixed.problem.family is None:
        absorbed = mixed.absorbed()
        local = marginal_problem(reference, absorbed)
        fits = penalty.path(local, lams)
        phis = np.array([phi_of(reference.design, local, theta) for theta in fits.thetas.T])
        coefficients = np.array([mixed.coefficients(local, theta) for theta in fits.thetas.T]).T
        return PooledPath(
            thetas=fits.thetas,
            phis=(phis - reference.free_y).T,
            df=fits.df,
            rss=fits.rss,
            spare=fits.spare,
            converged=fits.converged,
            log_volume=np.full(len(lams), absorbed.log_volume),
            coefficients=coefficients,
            z=absorbed.z[:, -1:] - absorbed.z[:, :-1] @ coefficients,
            roots=absorbed.roots,
        )
    found: dict[int, PooledFit] = {}
    last: list[Joint] = []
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
        roots=joints[0].absorbed.roots,
    )


def _ahead(last: list[Joint]) -> Joint | None:
    """A start for the next λ, on the line through the last two fits if they are near each other."""
    if len(last) < 2 or np.abs(last[1].eta - last[0].eta).max() > 1:
        return last[-1] if last else None
    a, b = last
    return b._replace(coefficients=2 * b.coefficients - a.coefficients, z=2 * b.z - a.z)
