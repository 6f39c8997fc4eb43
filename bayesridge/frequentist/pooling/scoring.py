"""Maximizing a family's penalized marginal likelihood given the scales, by the method of scoring.

Each step solves a least-squares problem that has the marginal likelihood's gradient, so every
penalty's own solver serves. Its curvature is that of the joint density with the levels taken out,
which is only near the marginal likelihood's. ``information.py`` corrects it for the intervals.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesridge.frequentist import newton
from bayesridge.frequentist.pooling.marginal import Marginal
from bayesridge.frequentist.pooling.problem import (
    EXACT,
    LOOSE,
    Joint,
    PooledProblem,
    joint_mode,
)
from bayesridge.ground.arrays import Array
from bayesridge.linear.absorbed import Absorbed, absorb
from bayesridge.linear.random_terms import Root

_MEMORY = 6  # steps


def maximize(
    problem: PooledProblem,
    columns: Array,
    root: Root,
    solve: Callable[[Absorbed], Array],
    cost: Callable[[Array], float],
    start: Joint | None = None,
    tolerance: float = EXACT,
) -> Joint:
    """Minimize the marginal deviance/2 + cost(coefficients); z is then the conditional mode.

    The arguments are those of ``joint_mode``, which is the answer if the problem has no nodes.
    """
    if not problem.nodes:
        return joint_mode(problem, columns, root, solve, cost, start, tolerance)
    start = start or joint_mode(problem, columns, root, solve, cost, None, LOOSE)
    modes = [start.z]  # each search for the levels starts from the last accepted one

    def expand(coefficients: Array) -> tuple[float, Callable[[], newton.Step[Joint]]]:
        here = Marginal(problem, root, columns @ coefficients, modes[0], tolerance)

        def step() -> newton.Step[Joint]:
            scores, modes[0] = here.scores(), here.z
            absorbed = absorb(problem.stacked(columns, here.working(scores)), root)
            target = solve(absorbed)
            move = columns @ (target - coefficients)
            eta = columns @ target + problem.Z.at(root @ here.z)
            # As for a Gaussian response, log_volume is what integrating adds to the joint deviance.
            excess = here.deviance - 2 * scores @ move - problem.deviance(eta) - here.z @ here.z
            joint = Joint(target, here.z, eta, replace(absorbed, log_volume=float(excess)), True)
            return newton.Step(target, move / np.sqrt(len(move)), joint)

        return here.deviance / 2 + cost(coefficients), step

    last, converged = newton.minimize(expand, start.coefficients, tolerance, memory=_MEMORY)
    return last.state._replace(converged=converged)
