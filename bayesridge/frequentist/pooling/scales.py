"""A family's sds and dispersion by maximum marginal likelihood, with as many nodes as it needs."""

from dataclasses import replace

import numpy as np

from bayesridge.frequentist.pooling.marginal import Marginal
from bayesridge.frequentist.pooling.problem import PooledProblem
from bayesridge.frequentist.pooling.reml import Scales, learn_scales

_NODES = (3, 7, 15, 25, 50, 100)
_REFERENCE = 200  # nodes
_ACCURATE, _USABLE = 1e-3, 0.1  # errors of the quadrature in the deviance


def maximum_likelihood_scales(problem: PooledProblem, pilot: Scales) -> Scales:
    """``pilot`` is REML at the joint mode. Several factors get Laplace's approximation."""
    if len(problem.factors.sizes) > 1:
        found = learn_scales(replace(problem, nodes=1), None, pilot.shrunk, pilot.t)
        return replace(pilot, nodes=1, runs_off=True) if found.unbounded.any() else found
    found, (first, error) = pilot, _enough_nodes(problem, pilot)
    nodes = first
    while nodes > found.nodes:
        found = learn_scales(replace(problem, nodes=nodes), None, pilot.shrunk, found.t)
        nodes, error = _enough_nodes(problem, found)
    # The sd has grown until each level's integrand is a step, which no quadrature follows.
    if error > _USABLE or found.unbounded.any():
        return replace(pilot, nodes=first, runs_off=True)
    return found


def _enough_nodes(problem: PooledProblem, scales: Scales) -> tuple[int, float]:
    """The fewest that are accurate at this fit, or else the most; and their error."""
    fixed, z = scales.fixed, np.zeros(problem.factors.count)
    assert fixed is not None

    def deviance(nodes: int) -> float:
        model = replace(problem, family=scales.family, nodes=nodes)
        return Marginal(model, scales.ratios, fixed, z).deviance

    exact = deviance(_REFERENCE)
    for nodes in _NODES:
        if (error := abs(deviance(nodes) - exact)) < _ACCURATE:
            break
    return nodes, error
