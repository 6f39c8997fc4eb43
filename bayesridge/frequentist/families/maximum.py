"""The maximum likelihood fit, or the columns that leave it without one."""

from dataclasses import dataclass

import numpy as np

from bayesridge.frequentist.families.irls import PROVING_PASSES, Fitted, Step, irls
from bayesridge.frequentist.families.linearization import Linearization, linearize
from bayesridge.frequentist.families.problem import FamilyProblem, Point
from bayesridge.frequentist.families.separation import SeparationError, separating
from bayesridge.frequentist.families.unknowns import alternate
from bayesridge.frequentist.intervals.least_squares import least_squares
from bayesridge.ground.lazy import lazy
from bayesridge.linear.working import WorkingProblem


@dataclass(frozen=True)
class Maximum:
    """If ``separating`` names any column, ``fit`` is only a point on the way to infinity."""

    problem: FamilyProblem  # with the family's unknowns learned
    fit: Fitted
    separating: list[str]

    @property
    def cause(self) -> str:
        """Why there is no maximum, as a clause."""
        return self.problem.family.words.cause(self.separating)

    def required(self, what: str, remedy: str) -> Point:
        if self.separating:
            raise SeparationError(
                f"{what} needs the maximum likelihood estimate, which does not exist because "
                f"{self.cause}. {remedy}",
                self.separating,
            )
        return self.fit.point

    @lazy
    def linearization(self) -> Linearization:
        point = self.required("This interval", 'Use confidence="firth".')
        return linearize(self.problem, point)


def maximum_likelihood(problem: FamilyProblem) -> Maximum:
    """Of every column, with no penalty."""
    design, first = problem.design, problem.under(problem.family.settled(None))
    fits = [irls(first, _least_squares, None, passes=PROVING_PASSES)]
    columns = np.sort(np.r_[design.fitted, design.redundant])
    if not fits[0].converged and (names := separating(first, columns)):
        return Maximum(first, fits[0], names)
    if fits[0].converged and not problem.family.unknowns:
        return Maximum(first, fits[0], [])

    def fit(given: FamilyProblem) -> Fitted:
        fits.append(irls(given, _least_squares, fits[-1].point))
        return fits[-1]

    settled, found, agreed = alternate(problem, fit)
    return Maximum(settled, found._replace(converged=found.converged and agreed), [])


def _least_squares(local: WorkingProblem) -> Step:
    return Step(least_squares(local).theta, lambda: len(local.design.free) + local.design.rank)
