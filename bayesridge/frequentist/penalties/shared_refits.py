"""Choosing how refits share their work. Each way checks the optimality conditions."""

from collections.abc import Callable

import numpy as np

from bayesridge.frequentist.intervals.sampling import Noise, Solver
from bayesridge.frequentist.penalties.pivoting import Pivoting
from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.frequentist.penalties.tableau import Scaled, scaled
from bayesridge.frequentist.solution import Solution
from bayesridge.ground.arrays import GRAM_CONDITION, Array
from bayesridge.ground.parallel import run
from bayesridge.ground.seeds import stream
from bayesridge.linear.working import WorkingProblem

_MANY = 50  # with fewer columns, or active ones on wide data, one refit at a time is faster
_TRIALS = 4, 4  # pieces of work, and refits in each
# Active columns that nearly fill the rows are seldom as well conditioned as a tall design's.
_WIDE_CONDITION = 100 * GRAM_CONDITION


# From responses as rows, to their scaled θs and a mask of those that are optimal.
Together = Callable[[Array], tuple[Array, Array]]


def shared(
    problem: WorkingProblem, shape: Shape, solution: Solution, noise: Noise, one_by_one: Solver
) -> Solver:
    """A solver that shares work where that pays, and leaves the rest to ``one_by_one``."""
    fit = scaled(problem.design, shape, solution)
    together = _wide(fit, problem.y, noise, one_by_one) if problem.design.is_wide else _tall(fit)
    if together is None:
        return one_by_one

    def solver(ys: Array) -> tuple[Array, bool]:
        thetas, optimal = together(ys)
        thetas, converged = thetas / fit.lengths, True
        if not optimal.all():
            thetas[~optimal], converged = one_by_one(ys[~optimal])
        return thetas, converged

    return solver


def _tall(fit: Scaled) -> Together | None:
    pays = len(fit.theta) >= _MANY and fit.theta.any() and fit.has_condition(GRAM_CONDITION)
    return Pivoting(fit).solve if pays else None


def _wide(fit: Scaled, y: Array, noise: Noise, one_by_one: Solver) -> Together | None:
    from bayesridge.frequentist.penalties import homotopy

    active = np.count_nonzero(fit.theta)
    if not (_MANY <= active <= 2 * len(y) and fit.has_condition(_WIDE_CONDITION)):
        return None
    ys = y + stream(noise.seed, "trial refits").normal(0, noise.sigma, (*_TRIALS, len(y)))
    thetas = run(lambda some: one_by_one(some)[0] * fit.lengths, list(ys), "Planning the refits")
    plan = homotopy.plan(fit, y, np.vstack(list(ys)), np.vstack(thetas))
    return plan.solve if plan else None
