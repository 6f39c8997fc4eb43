"""The pooled sds: by REML, or by maximum marginal likelihood with as many nodes as it needs."""

from dataclasses import replace

import numpy as np

from bayesridge.frequentist.pooling.identified import needs_shrinking, require_bounded
from bayesridge.frequentist.pooling.marginal import Marginal
from bayesridge.frequentist.pooling.problem import PooledProblem
from bayesridge.frequentist.pooling.reml import Scales, learn_scales
from bayesridge.inputs.pooling import Pooling

_NODES = (3, 7, 15, 25, 50, 100)
_REFERENCE = 200  # nodes
_ACCURATE = 1e-3  # the quadrature's error in the deviance
_STRETCH = 1.5


def find_scales(
    problem: PooledProblem, pooling: Pooling, sigma: float | None, integrates: bool
) -> Scales:
    """It refuses all data whose posterior would be improper."""
    found = learn_scales(
        problem, sigma, needs_shrinking(problem, pooling, learns_sigma=sigma is None)
    )
    if sigma is None and problem.reference.is_rounding(found.dof * found.sigma**2):
        raise ValueError(
            "The columns fit y exactly, so there is no noise to learn from. Pass sigma."
        )
    require_bounded(found, pooling)
    # With only smooths, many rows bear on each effect, so the joint mode has no bias to speak of.
    is_final = problem.family.is_quadratic or not problem.Z.factors.terms
    is_final |= problem.family.is_coupled  # no quadrature parts its levels
    return found if is_final or not integrates else _maximum_likelihood_scales(problem, found)


def _maximum_likelihood_scales(problem: PooledProblem, pilot: Scales) -> Scales:
    """``pilot`` is REML at the joint mode. Quadrature needs one effect to each row."""
    is_single = len(problem.Z.lengths) == 1
    found = pilot
    nodes = first = _enough_nodes(problem, pilot) if is_single else 1
    while nodes > found.nodes:
        found = learn_scales(replace(problem, nodes=nodes), None, pilot.shrunk, found.t)
        nodes = _enough_nodes(problem, found) if is_single else 1
    # Under separation the sd and the slopes grow together, until the quadrature's error stops them.
    is_rising = (
        nodes >= _NODES[-2]
        and not pilot.shrunk
        and (
            _deviance(problem, found, _REFERENCE, _STRETCH) < _deviance(problem, found, _REFERENCE)
        )
    )
    if not (is_rising or found.unbounded.any()):
        return found
    if first == _NODES[-1] and not pilot.shrunk and len(problem.reference.design.penalized):
        # The pilot ran off too. A prior on the slopes keeps them finite, and with them the sd.
        return _maximum_likelihood_scales(problem, learn_scales(problem, None, True))
    return replace(pilot, nodes=first, runs_off=True)


def _enough_nodes(problem: PooledProblem, scales: Scales) -> int:
    """The fewest that are accurate at this fit, or else the most."""
    exact = _deviance(problem, scales, _REFERENCE)
    accurate = (k for k in _NODES if abs(_deviance(problem, scales, k) - exact) < _ACCURATE)
    return next(accurate, _NODES[-1])


def _deviance(problem: PooledProblem, scales: Scales, nodes: int, stretch: float = 1.0) -> float:
    """Of the fit behind these scales, with its coefficients and its sd multiplied by a stretch."""
    assert scales.fixed is not None
    model, z = replace(problem, family=scales.family, nodes=nodes), np.zeros(problem.Z.count)
    return Marginal(model, scales.root * stretch, stretch * scales.fixed, z).deviance
