"""Iteratively reweighted least squares, for any penalty and any source of rows.

Each iteration is one pass. It linearizes the likelihood and solves that problem exactly, which is
a Newton step that keeps the penalty whole. A step that raises the objective is halved.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from bayesridge.frequentist.families.linearization import Linearization, linearize
from bayesridge.frequentist.families.problem import FamilyProblem, Point
from bayesridge.frequentist.families.separation import require_free_maximum
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import advance
from bayesridge.linear.working import WorkingProblem

PASSES = 200

# Where no maximum exists, some η moves by about 1 in each step until rounding hides it, after 30
# steps or more. So convergence within this many shows that there is one.
PROVING_PASSES = 18

SMALL = 1e-8  # the error that is left after a Newton step is about the square of that step
_ROUNDING = 1e-6  # a step below this that has stopped shrinking is rounding error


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
    passes: int = PASSES,
    small: float = SMALL,
) -> Fitted:
    """Minimize deviance/2 + cost(θ). ``solve`` does that for a linearized problem.

    It ends after a step that moves η by less than ``small``.
    """
    if start is None:
        local = linearize(problem, None)
        start = local.point(solve(local.problem).theta)
    trial, best, least, last_size = start, None, np.inf, np.inf
    for _ in range(passes):
        advance(0)
        local = linearize(problem, trial, observed=True)
        objective = local.deviance / 2 + cost(trial.theta)
        if best and not objective <= least + 1e-9 * (abs(least) + 1):
            trial = Point((best.phi + trial.phi) / 2, (best.theta + trial.theta) / 2)
            continue
        best, least, deviance, step = trial, objective, local.deviance, solve(local.problem)
        trial = local.point(step.theta)
        size = _distance(problem, best, trial)
        if size < small or _ROUNDING > size > last_size:
            deviance += _deviance_change(local, best, trial)
            return Fitted(trial, deviance, step.df(), step.converged)
        last_size = size
    assert best is not None
    return Fitted(best, deviance, step.df(), False)


def penalized(
    penalty: Penalty, problem: FamilyProblem, lam: float, start: Point, small: float = SMALL
) -> Fitted:
    shape = penalty.shape(problem.design)

    def solve(local: WorkingProblem) -> Step:
        path = penalty.path(local, np.array([lam]))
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


def _distance(problem: FamilyProblem, old: Point, new: Point) -> float:
    """The root mean square of the change in η."""
    moved = np.r_[new.phi - old.phi, problem.design.A @ (new.theta - old.theta)]
    return float(np.sqrt(moved @ moved / problem.design.weight))


def _deviance_change(local: Linearization, old: Point, new: Point) -> float:
    """Over a last, tiny step the linearized problem's RSS changes as the deviance does."""
    reference, design = local.reference, local.problem.design
    moved = new.theta - old.theta
    free = new.phi - old.phi - reference.C @ moved
    free = design.R @ (solve_triangular(reference.R, free) if len(free) else free)
    free, rest = free + design.C @ moved, design.A @ moved
    residual = local.problem.y - design.A @ new.theta
    return float(-2 * residual @ rest - rest @ rest - free @ free)
