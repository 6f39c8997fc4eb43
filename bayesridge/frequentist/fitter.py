"""This wing's front door: the estimates of one data set, at any penalty."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.intervals import Rebased
from bayesridge.frequentist.families.separation import require_free_maximum
from bayesridge.frequentist.intervals.base import Intervals
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.frequentist.intervals.least_squares import ols_exists
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.intervals.sampling import Noise
from bayesridge.frequentist.model import Fitted, Model, RandomTerms
from bayesridge.frequentist.penalties.base import Penalty, default_lams, zero_lam_warnings
from bayesridge.frequentist.pooling.information import with_observed_information
from bayesridge.frequentist.pooling.problem import PooledProblem
from bayesridge.frequentist.pooling.reml import Scales
from bayesridge.frequentist.pooling.scales import find_scales
from bayesridge.frequentist.tuning.criteria import Curves, Tuning
from bayesridge.frequentist.tuning.crossval import Folds
from bayesridge.frequentist.unpenalized import Unpenalized
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import phase
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.folds import make_folds, passes, splits


@dataclass(frozen=True)
class Fitter:
    """It keeps what does not depend on the penalty, so analyses of one data set can share it."""

    data: Dataset
    family: Family
    sigma: float | None = None
    cv: Any = None
    seed: int = 0
    integrates: bool = True  # False for a file that was saved with a pooled family's joint mode

    # A simulation passes these in, because they depend on X alone and serve every response.
    folds: Callable[[], Folds] | None = None
    nodewise: Nodewise | None = None

    @property
    def is_least_squares(self) -> bool:
        return self.family.is_quadratic and not self.data.observations.pooling

    @lazy
    def scales(self) -> Scales | None:
        """Of the random terms. They depend neither on the penalty nor on λ."""
        data = self.data
        if not (pooling := data.observations.pooling):
            return None
        rows = self.family.centred(data.observations.in_memory("pooled"), data.problem.y_shift)
        problem = PooledProblem(data.problem, rows, pooling.Z, self.family)
        find = partial(find_scales, problem, pooling, self.sigma, self.integrates)
        cost = (25 if self.family.is_quadratic else 400) * problem.pass_cost
        return phase("Learning the scales", find, cost)

    @lazy
    def model(self) -> Model:
        data, pooling = self.data, self.data.observations.pooling
        model = Model(self.family, data.problem, data.reduced, data.observations.rows)
        if not (pooling and (scales := self.scales)):
            return model
        term = RandomTerms(pooling.Z, scales.root, scales.nodes)
        return replace(model, family=scales.family, pooled=term)

    @lazy
    def unpenalized(self) -> Unpenalized:
        return Unpenalized(self.model, self.sigma, self.scales, self.nodewise)

    def _folds(self) -> Folds:
        data, cv, seed = self.data, self.cv, self.seed
        folds = make_folds if self.is_least_squares and not data.design.is_sparse else splits
        return Folds(folds(data, cv, seed), passes(data, cv, seed))

    def curves(self, penalty: Penalty, lams: Array | None) -> Curves:
        """The criteria along ``lams``, or along the default grid."""
        unknowns = self.family.unknowns
        if pooling := self.data.observations.pooling:
            unknowns += len(pooling.Z.lengths) + len(pooling.Z.pairs)
        sigma = self.sigma if self.family.has_sigma else 1.0
        tuning = Tuning(penalty, self.model, self.folds or self._folds, sigma, unknowns)
        return Curves(tuning, default_lams(penalty, tuning.problem) if lams is None else lams)

    @property
    def needs_pilot(self) -> bool:
        """Whether a fit could pass through every row, and so take its dispersion to infinity."""
        is_learned = self.family.unknowns and not self.data.observations.pooling
        return bool(self.family.is_scaled and is_learned and not ols_exists(self.data.design))

    def fit(self, penalty: Penalty, lam: float, family: Family | None = None) -> Fitted:
        """``family`` has unknowns that are not to be learned afresh."""
        model = self.model
        if family is None and self.needs_pilot:
            family = self.curves(penalty, None).tuning.model.family
        if family is not None and family != model.family:
            model = replace(model, family=family)
        found = phase("Fitting", partial(model.fit, penalty, lam), model.cost)
        notes = found.warnings + (self.scales.warnings if self.scales else [])
        return replace(found, warnings=list(dict.fromkeys(notes)))

    def require_maximum(self) -> None:
        """Refuse data whose unpenalized columns leave the likelihood without a maximum.

        Least squares always has one, and finding the pooled scales refuses such data.
        """
        model = self.model
        if len(model.design.free) and not (model.pooled or model.is_least_squares):
            require_free_maximum(model.columns.under(self.family.settled(None)))

    def zero_lam_warnings(self, penalty: Penalty, lams: Array) -> list[str]:
        return zero_lam_warnings(penalty, self.data.design, lams, self.family.words.unpenalized)

    def sampling(
        self, penalty: Penalty, fitted: Fitted, noise: Noise, errors: Errors | None
    ) -> Intervals:
        """The penalty's own interval, on the problem linearized at the estimate.

        Each sample has new effects for any pooled levels, as well as new noise.
        """
        local, model = fitted.linearization, fitted.model
        if model.is_marginal and self.scales:
            line, cost = fitted.line, len(model.design.sd) * model.cost / 4
            find = partial(
                with_observed_information, model.mixed, self.scales, line.vector, fitted.z
            )
            local = phase("Sampling intervals", find, cost)
        noise = replace(noise, rows=local.sandwich_rows(errors))
        inner = penalty.sampling(local.problem, replace(fitted.solution, phi=None), noise)
        return Rebased(inner, local)
