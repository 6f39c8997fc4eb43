"""Intervals from a linearized problem, to which all that is written for least squares applies."""

from dataclasses import dataclass, field, replace

from bayesridge.frequentist.families.estimate import Estimate
from bayesridge.frequentist.families.linearization import Linearization
from bayesridge.frequentist.families.maximum import Maximum
from bayesridge.frequentist.intervals.base import Intervals
from bayesridge.frequentist.intervals.least_squares import LeastSquares
from bayesridge.frequentist.intervals.sampling import Noise
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.frequentist.solution import stalls
from bayesridge.ground.arrays import Columns
from bayesridge.linear.targets import Targets


@dataclass(frozen=True)
class Rebased:
    """``inner`` was built on the linearized problem with σ = 1. This takes the reference's targets.

    The other fields make it ``ConfidenceIntervals``. ``wording`` has {level} for the level.
    """

    inner: Intervals
    local: Linearization
    label: str = ""
    wording: str = ""
    approximate: bool = False
    notes: list[str] = field(default_factory=list)

    def at(self, targets: Targets, level: float) -> Columns:
        return self.inner.at(self.local.rebased(targets), level)

    def promise(self, level: str) -> str:
        return self.wording.replace("{level}", level)

    @property
    def warnings(self) -> list[str]:
        return [*self.inner.warnings, *self.notes]


def wald(maximum: Maximum) -> Rebased:
    """estimate ± z·se, from the expected information at the maximum, with any dispersion fixed."""
    local = maximum.linearization
    wording = (
        "from maximum likelihood (Wald). In large samples it covers the true, fixed coefficient in "
        "{level} of them, whatever the prior. p tests that the coefficient is 0."
    )
    inner = LeastSquares(local.problem, 1.0)
    return Rebased(inner, local, "ML", wording, notes=stalls(maximum.fit.converged))


def sampling(penalty: Penalty, fit: Estimate, refits: int, seed: int) -> Rebased:
    """The penalty's own sampling interval, on the problem linearized at the estimate."""
    local, noise = fit.linearization, Noise(1.0, True, refits, seed)
    return Rebased(penalty.sampling(local.problem, replace(fit.solution, phi=None), noise), local)
