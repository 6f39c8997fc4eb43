"""The ``Fitter`` of a Gaussian response."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from bayesridge.comparison.confidence import make_confidence, method_for
from bayesridge.comparison.fitting import Fitted, Misfit, Setting
from bayesridge.frequentist.intervals.base import ConfidenceIntervals, Intervals
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.intervals.sampling import Noise
from bayesridge.frequentist.intervals.sandwich import SandwichRows
from bayesridge.frequentist.intervals.variance_test import variance_test
from bayesridge.frequentist.penalties.base import Penalty, default_lams, solve, zero_lam_warnings
from bayesridge.frequentist.solution import stalls
from bayesridge.frequentist.tuning.criteria import Curves, TuningData
from bayesridge.ground.arrays import Array, factoring
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import phase
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.folds import Fold, make_folds, passes


@dataclass(frozen=True)
class GaussianFitter:
    data: Dataset
    setting: Setting
    _known: dict[object, ConfidenceIntervals] = field(default_factory=dict, init=False)
    _rows: dict[Errors, SandwichRows] = field(default_factory=dict, init=False)

    def _folds(self) -> tuple[list[Fold], float]:
        cv, seed = self.setting.cv, self.setting.seed
        return make_folds(self.data, cv, seed), passes(self.data, cv, seed)

    def _sandwich_rows(self, errors: Errors | None) -> SandwichRows | None:
        if errors and errors not in self._rows:
            self._rows[errors] = SandwichRows(
                self.data.problem, self.data.observations.rows, errors
            )
        return self._rows[errors] if errors else None

    @lazy
    def _nodewise(self) -> Nodewise:
        return self.setting.nodewise or Nodewise(self.data.design)

    def curves(self, penalty: Penalty, lams: Array | None) -> Curves:
        data, folds, sigma = self.data, self.setting.folds or self._folds, self.setting.sigma
        rows = data.observations.rows
        tuning = TuningData(penalty, data.problem, data.reduced, rows, folds, sigma)
        return Curves(tuning, default_lams(penalty, data.problem) if lams is None else lams)

    def fit(self, penalty: Penalty, lam: float) -> Fitted:
        cost = 15 * factoring(*self.data.design.A.shape)
        solution = phase("Fitting", partial(solve, penalty, self.data.problem, lam), cost)
        return Fitted(self.data, solution, stalls(solution.converged))

    def require_maximum(self) -> None:
        """Least squares always has one."""

    def zero_lam_warnings(self, penalty: Penalty, lams: Array) -> list[str]:
        return zero_lam_warnings(penalty, self.data.design, lams)

    def sampling(
        self, penalty: Penalty, fitted: Fitted, noise: Noise, errors: Errors | None
    ) -> Intervals:
        noise = replace(noise, rows=self._sandwich_rows(errors))
        return penalty.sampling(self.data.problem, fitted.solution, noise)

    def method(self, asked: str | None) -> str | None:
        return method_for(self.data.design, asked)

    def confidence(self, method: str | None, errors: Errors | None) -> ConfidenceIntervals:
        """A given σ has no part in a sandwich."""
        if (method, errors) not in self._known:
            sigma = None if errors else self.setting.sigma
            rows = self._sandwich_rows(errors)
            made = make_confidence(self.data.problem, method, sigma, self._nodewise, rows)
            self._known[method, errors] = made
        return self._known[method, errors]

    def misfit(self, fit: Callable[[], Fitted]) -> Misfit:
        data = self.data
        return Misfit(variance_test(data.problem, data.reduced, data.observations.rows))
