"""The ``Fitter`` of any response that has pooled factors."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from bayesridge.comparison.confidence import NoConfidence
from bayesridge.comparison.fitting import Fitted, Misfit, Setting
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.crossval import Split
from bayesridge.frequentist.families.overdispersion import overdispersion
from bayesridge.frequentist.families.problem import FamilyProblem, Point
from bayesridge.frequentist.intervals.base import ConfidenceIntervals, Intervals
from bayesridge.frequentist.intervals.debiased import Debiased
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.intervals.sampling import Noise
from bayesridge.frequentist.penalties.base import Penalty, default_lams, zero_lam_warnings
from bayesridge.frequentist.pooling.estimate import Mixed, estimate
from bayesridge.frequentist.pooling.identified import needs_shrinking, require_bounded
from bayesridge.frequentist.pooling.information import observed_problem
from bayesridge.frequentist.pooling.intervals import MixedIntervals, OnMarginal
from bayesridge.frequentist.pooling.problem import Joint, PooledProblem
from bayesridge.frequentist.pooling.reml import Scales, learn_scales
from bayesridge.frequentist.pooling.scales import maximum_likelihood_scales
from bayesridge.frequentist.pooling.tuning import PooledTuning
from bayesridge.frequentist.solution import Solution, stalls
from bayesridge.frequentist.tuning.criteria import Curves
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import phase
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.folds import passes, splits
from bayesridge.inputs.pooling import Pooling
from bayesridge.linear.absorbed import marginal_problem
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingProblem


@dataclass(frozen=True)
class PooledFitted(Fitted):
    """The rows of ``data`` have the levels' effects as an offset."""

    mixed: Mixed = field(kw_only=True)
    joint: Joint = field(kw_only=True)

    @lazy
    def _local(self) -> WorkingProblem:
        return marginal_problem(self.data.problem, self.joint.absorbed)

    @property
    def local(self) -> WorkingProblem:
        return self._local

    @property
    def family(self) -> Family | None:
        return self.mixed.problem.family

    @property
    def deviance(self) -> float:
        return self.solution.rss - float(self.joint.z @ self.joint.z)


@dataclass(frozen=True)
class PooledFitter:
    data: Dataset
    pooling: Pooling
    family: Family | None
    setting: Setting
    integrates: bool = True  # False for a file that was saved with a family's joint mode
    _known: dict[object, ConfidenceIntervals] = field(default_factory=dict, init=False)

    @property
    def rows(self) -> Rows:
        return self.data.observations.in_memory("pooled")

    @lazy
    def scales(self) -> Scales:
        problem = PooledProblem(self.data.problem, self.rows, self.pooling.factors, self.family)
        names, sigma = self.pooling.names, self.setting.sigma

        def find() -> Scales:
            shrunk = needs_shrinking(problem, names, learns_sigma=sigma is None)
            found = learn_scales(problem, sigma, shrunk)
            require_bounded(found, names)
            if self.family and self.integrates:
                return maximum_likelihood_scales(problem, found)
            return found

        cost = (400 if self.family else 25) * problem.pass_cost
        return phase("Learning the pooled sds", find, cost)

    @lazy
    def mixed(self) -> Mixed:
        factors, scales = self.pooling.factors, self.scales
        problem = PooledProblem(self.data.problem, self.rows, factors, scales.family, scales.nodes)
        return Mixed(problem, scales.ratios)

    def _splits(self) -> tuple[list[Split], float]:
        cv, seed = self.setting.cv, self.setting.seed
        return splits(self.data, cv, seed), passes(self.data, cv, seed)

    def curves(self, penalty: Penalty, lams: Array | None) -> Curves:
        unknowns = len(self.pooling.names) + (self.family.unknowns if self.family else 0)
        tuning = PooledTuning(penalty, self.mixed, self._splits, self.setting.sigma, unknowns)
        return Curves(tuning, default_lams(penalty, tuning.problem) if lams is None else lams)

    def fit(self, penalty: Penalty, lam: float) -> PooledFitted:
        cost = (8 if self.family else 2) * self.mixed.problem.pass_cost
        found = phase("Fitting", partial(estimate, penalty, self.mixed, lam), cost)
        warnings = stalls(found.solution.converged) + self.scales.warnings
        return self.fitted(found.solution, found.joint, warnings)

    def joint_fit(self, penalty: Penalty, fitted: PooledFitted) -> PooledFitted:
        """The joint mode of the coefficients and the levels, at the same λ and scales."""
        if not self.mixed.problem.nodes:
            return fitted
        mixed = replace(self.mixed, problem=replace(self.mixed.problem, nodes=0))
        found = estimate(penalty, mixed, fitted.solution.lam, fitted.joint)
        return replace(self.fitted(found.solution, found.joint, []), mixed=mixed)

    def fitted(self, solution: Solution, joint: Joint, warnings: list[str]) -> PooledFitted:
        rows, shifts = self.rows, self.pooling.factors.at(joint.effects)
        offset = shifts if rows.offset is None else rows.offset + shifts
        rows = replace(rows, y=rows.y if self.family else rows.y - shifts, offset=offset)
        data = replace(self.data, observations=replace(self.data.observations, rows=rows))
        return PooledFitted(data, solution, warnings, mixed=self.mixed, joint=joint)

    def require_maximum(self) -> None:
        """Finding the scales refuses all data whose posterior would be improper."""
        _ = self.scales

    def zero_lam_warnings(self, penalty: Penalty, lams: Array) -> list[str]:
        return zero_lam_warnings(penalty, self.data.design, lams)

    def sampling(
        self, penalty: Penalty, fitted: Fitted, noise: Noise, errors: Errors | None
    ) -> Intervals:
        """Each sample has new effects for the levels, as well as new noise."""
        assert isinstance(fitted, PooledFitted)
        local, problem = fitted.local, self.mixed.problem
        if problem.nodes:
            find = partial(observed_problem, self.mixed, fitted.joint, self.scales)
            local = phase("Sampling intervals", find, 2 * self.rows.X.shape[1] * problem.pass_cost)
        inner = penalty.sampling(local, replace(fitted.solution, phi=None), noise)
        return OnMarginal(inner, self.data.design, local.design)

    def method(self, asked: str | None) -> str | None:
        if asked not in (None, "auto") and (self.family or asked != "debiased"):
            where = " in this family" if asked == "debiased" else ""
            raise ValueError(
                f"confidence={asked!r} does not work with pooled{where}. "
                'Use "auto" for the mixed model\'s intervals.'
            )
        if asked != "auto":
            return asked
        return "debiased" if self.scales.shrunk and not self.family else "mixed"

    def confidence(self, method: str | None, errors: Errors | None) -> ConfidenceIntervals:
        if method not in self._known:
            self._known[method] = self._confidence(method)
        return self._known[method]

    def _confidence(self, method: str | None) -> ConfidenceIntervals:
        if method == "debiased":
            local = self.mixed.local()
            inner = Debiased(local, Nodewise(local.design), self.setting.sigma)
            return OnMarginal(inner, self.data.design, local.design)
        if method is None:
            return NoConfidence()
        if self.scales.shrunk:
            return NoConfidence(
                "the mixed model has no fit without a penalty: the columns are too many, or they "
                "separate the responses"
            )
        return MixedIntervals(self.mixed, self.scales, self.setting.sigma is not None)

    def misfit(self, fit: Callable[[], Fitted]) -> Misfit:
        """Overdispersion around the fit with the levels, each of which uses under one df."""
        has_trials = "trials" in self.data.observations.extras
        if not (self.family and self.family.can_overdisperse(has_trials)):
            return Misfit()
        fitted = fit()
        assert (
            isinstance(fitted, PooledFitted) and fitted.family and fitted.solution.phi is not None
        )
        cells = self.mixed.problem.cells(self.rows.X[:, :0], fitted.joint.eta)
        used = np.sum(1 - 1 / (1 + cells.counts * fitted.joint.absorbed.roots**2))
        problem = FamilyProblem(self.data.design, fitted.data.observations.rows, fitted.family)
        point = Point(fitted.solution.phi, fitted.solution.theta)
        found = overdispersion(problem, point, fitted.solution.spare - used)
        return Misfit(p_overdispersed=found.p_value, inflation=found.ratio)
