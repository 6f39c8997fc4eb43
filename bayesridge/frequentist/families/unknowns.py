"""Learning a family's own parameters, such as a dispersion, by alternating maximum likelihood."""

from collections.abc import Callable
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from bayesridge.frequentist.families.problem import FamilyProblem, Point

_ROUNDS = 200


class _HasPoint(Protocol):
    @property
    def point(self) -> Point: ...


Fit = TypeVar("Fit", bound=_HasPoint)


def alternate(
    problem: FamilyProblem, fit: Callable[[FamilyProblem], Fit]
) -> tuple[FamilyProblem, Fit, bool]:
    """The problem with its unknowns settled, its fit, and whether the two came to agree."""
    family = problem.family.settled(None)
    for _ in range(_ROUNDS):
        given = problem.under(family)
        found = fit(given)
        family = problem.family.settled(partial(given.total, found.point))
        if agreed := np.allclose(family.nuisance, given.family.nuisance, rtol=1e-10, atol=0):
            break
    return given, found, agreed
