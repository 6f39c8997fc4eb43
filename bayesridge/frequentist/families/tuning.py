"""The criteria for choosing a family's λ. Its errors are deviances."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesridge.frequentist.families.crossval import Split, cross_validate
from bayesridge.frequentist.families.curvature import leave_one_out, log_evidence
from bayesridge.frequentist.families.estimate import FamilyPath, estimate, path, start_of
from bayesridge.frequentist.families.linearization import linearize
from bayesridge.frequentist.families.problem import FamilyProblem
from bayesridge.frequentist.penalties.base import Penalty, default_lams
from bayesridge.frequentist.tuning.criteria import FOLDED, Curves, unavailable
from bayesridge.frequentist.tuning.crossval import Validation
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import phase, tracked
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingProblem

MakeSplits = Callable[[], tuple[list[Split], float]]  # and how often they test each row

GAUSSIAN_ONLY = ("cp", "gcv")
_PILOT_STEP = 9  # grid points between the fits that compete to give the dispersion


def family_curves(
    penalty: Penalty, problem: FamilyProblem, make_splits: MakeSplits, lams: Array | None
) -> Curves:
    """The criteria along ``lams``, or along the default grid."""
    tuning = FamilyTuning(penalty, problem, make_splits)
    return Curves(tuning, default_lams(penalty, tuning.problem) if lams is None else lams)


@dataclass(frozen=True)
class FamilyTuning:
    """The ``Tuning`` of a response that is not Gaussian."""

    penalty: Penalty
    asked: FamilyProblem
    make_splits: MakeSplits
    sigma = 1.0

    @lazy
    def settled(self) -> FamilyProblem:
        """Deviances compare only under one dispersion, so all λs and folds share one.

        It is learned at a few λs, and taken from the one with the best AIC. Fits that use up a
        third of the rows would take overdispersion for signal, and do not compete.
        """
        if not self.asked.family.unknowns:
            return self.asked
        return phase("Learning the dispersion", self._best_pilot, self.cost)

    def _best_pilot(self) -> FamilyProblem:
        first = self.asked.under(self.asked.family.settled(None))
        best, least = first, np.inf
        lams = default_lams(self.penalty, self._at_start(first))[::_PILOT_STEP]
        for lam in tracked(lams, rising=True):
            fit = estimate(self.penalty, self.asked, float(lam))
            if least < np.inf and fit.solution.df > self.asked.design.n / 3:
                break
            aic = 2 * (fit.solution.df - float(fit.problem.log_likelihood(fit.solution.rss)))
            if aic < least:
                best, least = fit.problem, aic
        return best

    @lazy
    def problem(self) -> WorkingProblem:
        return self._at_start(self.settled)

    def _at_start(self, problem: FamilyProblem) -> WorkingProblem:
        return linearize(problem, start_of(self.penalty, problem)).problem

    @lazy
    def splits(self) -> tuple[list[Split], float]:
        return self.make_splits()

    @property
    def cost(self) -> float:
        return 100 * self.asked.pass_cost

    def undefined(self, name: str) -> str | None:
        model = self.asked.family.words.model
        if name in GAUSSIAN_ONLY:
            return f"{name} is defined only for a Gaussian response. Use 'aic' for a {model} model."
        if name in (*FOLDED, "cv_se") and not isinstance(self.asked.rows, Rows):
            return (
                f"Cross-validating a {model} model would take thousands of passes over Dask "
                "partitions. Use 'aic' or 'bic', give lam or tau, or call .compute() on the data."
            )
        return unavailable(self.penalty, name)

    def path(self, lams: Array) -> FamilyPath:
        return path(self.penalty, self.settled, lams)

    def validate(self, lams: Array) -> Validation:
        splits, passes = self.splits
        return cross_validate(self.penalty, self.settled, splits, lams, passes)

    def criterion(self, name: str, curves: Curves) -> Array:
        fits, design = curves.fits, self.asked.design
        assert isinstance(fits, FamilyPath)
        if name == "loo":
            return leave_one_out(fits, curves.lams)
        if name == "log_evidence":
            return log_evidence(fits, curves.lams)
        k = fits.df + design.terms.fit_intercept + self.asked.family.unknowns
        price = 2 if name == "aic" else np.log(design.n)
        return price * k - 2 * self.settled.log_likelihood(fits.rss)
