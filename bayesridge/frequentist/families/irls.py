"""A family's fit by ``newton.py``, for any penalty and any source of rows, in one pass a step."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from bayesridge.frequentist import newton
from bayesridge.frequentist.families.linearization import Linearization, linearize
from bayesridge.frequentist.families.problem import FamilyProblem, Point
from bayesridge.frequentist.families.separation import require_free_maximum
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.frequentist.penalties.iterative import Iterative
from bayesridge.frequentist.solution import Path
from bayesridge.ground.arrays import Array
from bayesridge.linear.working import WorkingProblem

# Where no maximum exists, some η moves by about 1 in each step until rounding hides it, after 30
# steps or more. So convergence within this many shows that there is one.
PROVING_PASSES = 18

SMALL = 1e-8  # the error that is left after a Newton step is about the square of that step


class Fitted(NamedTuple):
    point: Point
    deviance: float
    df: float
    converged: bool


class Step(NamedTuple):
    """The solution of a linearized problem."""

    theta: Array
    df: Callable[[], float]  # only the last step's is wanted
    converged: bool = True


def irls(
    problem: FamilyProblem,
    solve: Callable[[WorkingProblem], Step],
    start: Point | None,
    cost: Callable[[Array], float] = lambda theta: 0.0,
    passes: int = newton.PASSES,
    small: float = SMALL,
) -> Fitted:
    """Minimize deviance/2 + cost(θ). ``solve`` does that for a linearized problem.

    It ends after a step that moves η by less than ``small``.
    """
    if start is None:
        local = linearize(problem, None)
        start = local.point(solve(local.problem).theta)
    q = len(start.phi)

    def expand(x: Array) -> tuple[float, Callable[[], newton.Step[tuple[Step, float]]]]:
        here = Point(x[:q], x[q:])
        local = linearize(problem, here, observed=True)

        def step() -> newton.Step[tuple[Step, float]]:
            solved = solve(local.problem)
            there = local.point(solved.theta)
            moved = np.r_[there.phi - here.phi, problem.design.A @ (there.theta - here.theta)]
            deviance = local.deviance + _deviance_change(local, here, there)
            move = moved / np.sqrt(problem.design.weight)
            return newton.Step(np.concatenate(there), move, (solved, deviance))

        return local.deviance / 2 + cost(here.theta), step

    last, converged = newton.minimize(expand, np.concatenate(start), small, passes)
    (solved, deviance), point = last.state, Point(last.target[:q], last.target[q:])
    return Fitted(point, deviance, solved.df(), converged and solved.converged)


def penalized(
    penalty: Penalty, problem: FamilyProblem, lam: float, start: Point, small: float = SMALL
) -> Fitted:
    shape, lams, thetas = penalty.shape(problem.design), np.array([lam]), [start.theta]

    def solve(local: WorkingProblem) -> Step:
        if isinstance(penalty, Iterative):
            path: Path = penalty.path_from(local, lams, thetas[0], rough=small > SMALL)
        else:
            path = penalty.path(local, lams)
        thetas[0] = path.thetas[:, 0]
        return Step(path.thetas[:, 0], lambda: float(path.df[0]), path.converged)

    return irls(problem, solve, start, lambda theta: lam * float(shape.value(theta)), small=small)


def empty_fit(problem: FamilyProblem) -> Fitted:
    """The fit of the free columns alone, with θ = 0."""
    step = Step(np.zeros(len(problem.design.penalized)), lambda: len(problem.design.free))
    fit = irls(problem, lambda _: step, None, passes=PROVING_PASSES)
    if fit.converged:
        return fit
    require_free_maximum(problem)
    return irls(problem, lambda _: step, fit.point)


def _deviance_change(local: Linearization, old: Point, new: Point) -> float:
    """Over a last, tiny step the linearized problem's RSS changes as the deviance does."""
    reference, design = local.reference, local.problem.design
    moved = new.theta - old.theta
    free = new.phi - old.phi - reference.C @ moved
    free = design.R @ (solve_triangular(reference.R, free) if len(free) else free)
    free, rest = free + design.C @ moved, design.A @ moved
    residual = local.problem.y - design.A @ new.theta
    return float(-2 * residual @ rest - rest @ rest - free @ free)
