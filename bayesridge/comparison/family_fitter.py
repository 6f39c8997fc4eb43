"""The ``Fitter`` of a yes-or-no or a count response."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from bayesridge.comparison.confidence import NoConfidence, method_for
from bayesridge.comparison.fitting import Fitted, Misfit, Setting
from bayesridge.frequentist.families import intervals
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.crossval import Split
from bayesridge.frequentist.families.debiasing import debiased
from bayesridge.frequentist.families.estimate import estimate
from bayesridge.frequentist.families.firth import Firth, firth, has_few_events, is_affordable
from bayesridge.frequentist.families.maximum import Maximum, maximum_likelihood
from bayesridge.frequentist.families.overdispersion import Overdispersion, overdispersion
from bayesridge.frequentist.families.problem import FamilyProblem
from bayesridge.frequentist.families.separation import require_free_maximum
from bayesridge.frequentist.families.tuning import family_curves
from bayesridge.frequentist.intervals.base import ConfidenceIntervals, Intervals
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.frequentist.intervals.least_squares import ols_exists
from bayesridge.frequentist.intervals.sampling import Noise
from bayesridge.frequentist.intervals.variance_test import variance_test
from bayesridge.frequentist.penalties.base import Penalty, zero_lam_warnings
from bayesridge.frequentist.tuning.criteria import Curves
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import phase
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.folds import passes, splits
from bayesridge.linear.rows import Rows

FIRTH_PREDICTIONS = "firth, for predictions"  # the method to ask for in place of "firth"


@dataclass(frozen=True)
class FamilyFitter:
    data: Dataset
    family: Family
    setting: Setting
    _known: dict[object, ConfidenceIntervals] = field(default_factory=dict, init=False)

    @lazy
    def _problem(self) -> FamilyProblem:
        return FamilyProblem(self.data.design, self.data.observations.rows, self.family)

    @lazy
    def maximum(self) -> Maximum:
        find = partial(maximum_likelihood, self._problem)
        return phase("Maximizing the likelihood", find, 15 * self._problem.pass_cost)

    @lazy
    def firth(self) -> Firth:
        cause = self.maximum.cause if self.maximum.separating else None
        find = partial(firth, self._problem, cause)
        return phase("Finding Firth's estimate", find, 30 * self._problem.pass_cost)

    @lazy
    def _has_few_events(self) -> bool:
        return has_few_events(self.maximum)

    def _splits(self) -> tuple[list[Split], float]:
        cv, seed = self.setting.cv, self.setting.seed
        return splits(self.data, cv, seed), passes(self.data, cv, seed)

    def curves(self, penalty: Penalty, lams: Array | None) -> Curves:
        return family_curves(penalty, self._problem, self._splits, lams)

    def fit(self, penalty: Penalty, lam: float) -> Fitted:
        find = partial(estimate, penalty, self._problem, lam)
        found = phase("Fitting", find, 15 * self._problem.pass_cost)
        return Fitted(self.data, found.solution, found.warnings, found)

    def require_maximum(self) -> None:
        if len(self.data.design.free):
            require_free_maximum(self._problem.under(self.family.settled(None)))

    def zero_lam_warnings(self, penalty: Penalty, lams: Array) -> list[str]:
        found = zero_lam_warnings(penalty, self.data.design, lams)
        return [text.replace("Least squares", "Maximum likelihood") for text in found]

    def sampling(
        self, penalty: Penalty, fitted: Fitted, noise: Noise, errors: Errors | None
    ) -> Intervals:
        assert fitted.linked is not None
        return intervals.sampling(penalty, fitted.linked, noise, errors)

    def method(self, asked: str | None) -> str | None:
        design = self.data.design
        if asked in ("ml", "firth") and not ols_exists(design):
            raise ValueError(
                f"confidence={asked!r} needs more rows than independent columns, and there are "
                f'{design.n:,} rows. Use confidence="debiased" or None.'
            )
        if asked == "ml":
            self.maximum.required('confidence="ml"', 'Use confidence="firth", or "auto".')
        if asked != "auto":
            return asked
        if method_for(design, "auto") == "debiased":
            return "debiased"
        if not self.maximum.separating:
            return "firth" if self._has_few_events else "ml"
        in_memory = isinstance(self._problem.rows, Rows)
        return "debiased" if in_memory and not is_affordable(design) else "firth"

    def confidence(self, method: str | None, errors: Errors | None) -> ConfidenceIntervals:
        if (method, errors) not in self._known:
            self._known[method, errors] = self._confidence(method, errors)
        return self._known[method, errors]

    def _confidence(self, method: str | None, errors: Errors | None) -> ConfidenceIntervals:
        if method is None:
            return NoConfidence()
        if method == "debiased":
            return debiased(self._problem, errors)
        if method == "ml":
            return intervals.wald(self.maximum, errors)
        # New rows may be thousands, each with a profile. Only separation makes those worth it.
        is_brief = method == FIRTH_PREDICTIONS and not self.maximum.separating
        if errors or is_brief or not self.firth.is_profiled:
            return self.firth.wald(errors)
        return self.firth

    def misfit(self, fit: Callable[[], Fitted]) -> Misfit:
        """What a penalty leaves unfitted would pass for overdispersion, so ML's fit is judged."""
        design, observations = self.data.design, self.data.observations
        if observations.by_trial:
            return Misfit()
        if design.dof > 2 * design.rank and not self.maximum.separating:
            point, df = self.maximum.fit.point, float(design.dof - design.rank)
            local = self.maximum.linearization
        else:
            penalized = fit().linked
            assert penalized is not None
            point, df, local = penalized.point, penalized.solution.spare, penalized.linearization
        overall = Overdispersion()
        if self.family.can_overdisperse("trials" in observations.extras):
            overall = overdispersion(self._problem, point, df)
        return Misfit(variance_test(local.problem, local.reduced, local.rows), *overall)
