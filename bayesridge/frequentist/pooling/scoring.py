"""Maximizing a family's penalized marginal likelihood given the ratios, by the method of scoring.

Each step solves a least-squares problem that has the marginal likelihood's gradient, so every
penalty's own solver serves. Its curvature is that of the joint density with the levels taken out,
which is only near the marginal likelihood's. ``information.py`` corrects it for the intervals.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesridge.frequentist.pooling.marginal import Marginal
from bayesridge.frequentist.pooling.problem import (
    EXACT,
    LOOSE,
    PASSES,
    ROUNDING,
    Joint,
    PooledProblem,
    joint_mode,
)
from bayesridge.ground.arrays import Array
from bayesridge.linear.absorbed import Absorbed, absorb
from bayesridge.linear.cells import reduce_cells

_MEMORY = 6  # steps


def maximize(
    problem: PooledProblem,
    columns: Array,
    ratios: Array,
    solve: Callable[[Absorbed], Array],
    cost: Callable[[Array], float],
    start: Joint | None = None,
    tolerance: float = EXACT,
) -> Joint:
    """Minimize the marginal deviance/2 + cost(coefficients); z is then the conditional mode.

    The arguments are those of ``joint_mode``, which is the answer if the problem has no nodes.
    """
    if not problem.nodes:
        return joint_mode(problem, columns, ratios, solve, cost, start and start.eta, tolerance)
    start = start or joint_mode(problem, columns, ratios, solve, cost, None, LOOSE)
    coefficients, last_size = start.coefficients, np.inf
    here = Marginal(problem, ratios, columns @ coefficients, start.z, tolerance)
    targets: list[Array] = []
    moves: list[Array] = []
    for _ in range(PASSES):
        scores = here.scores()
        absorbed = working_problem(here, scores, columns)
        target = solve(absorbed)
        move = columns @ (target - coefficients)
        size = float(np.sqrt(np.mean(move**2)))
        if converged := size < tolerance or ROUNDING > size > last_size:
            break
        targets, moves = [*targets[-_MEMORY:], target], [*moves[-_MEMORY:], move]
        least, trial = here.deviance / 2 + cost(coefficients), _accelerated(targets, moves)
        for halvings in range(50):
            there = Marginal(problem, ratios, columns @ trial, here.z, tolerance)
            if size < ROUNDING or there.deviance / 2 + cost(trial) <= least + 1e-9 * (least + 1):
                break
            trial = coefficients + (target - coefficients) / 2**halvings
            targets, moves = targets[-1:], moves[-1:]
        here, coefficients, last_size = there, trial, size
    eta = columns @ target + problem.factors.at(here.roots * here.z)
    # As for a Gaussian response, log_volume is what integrating adds to the joint deviance.
    excess = here.deviance - 2 * scores @ move - problem.deviance(eta) - here.z @ here.z
    return Joint(target, here.z, eta, replace(absorbed, log_volume=float(excess)), converged)


def working_problem(marginal: Marginal, scores: Array, columns: Array) -> Absorbed:
    """Its response is η + V·scores, where V = W⁻¹ + ZS²Zᵀ is the working covariance."""
    factors = marginal.problem.factors
    weights = np.maximum(marginal.weights, 1e-10 * np.abs(scores) + 1e-100)
    between = factors.at(marginal.roots**2 * (factors.indicators @ scores))
    y = marginal.fixed + scores / weights + between
    return absorb(reduce_cells(factors, weights, np.column_stack([columns, y])), marginal.ratios)


def _accelerated(targets: list[Array], moves: list[Array]) -> Array:
    """The mix of the last steps whose moves cancel best (Anderson 1965).

    With an inexact curvature, the plain steps would shrink only by a constant factor each.
    """
    if len(targets) == 1:
        return targets[0]
    mix = np.linalg.lstsq(np.diff(moves, axis=0).T, moves[-1], rcond=1e-10)[0]
    return targets[-1] - mix @ np.diff(targets, axis=0)
