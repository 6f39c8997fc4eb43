"""The model without its penalty: its confidence intervals, and the tests of its variance."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from math import nan
from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.families.debiasing import debiased, sparse_fit
from bayesridge.frequentist.families.firth import Firth, firth, has_few_events, is_affordable
from bayesridge.frequentist.families.intervals import Rebased, wald, wald_around
from bayesridge.frequentist.families.linearization import Linearization
from bayesridge.frequentist.families.maximum import Maximum, maximum_likelihood
from bayesridge.frequentist.families.overdispersion import Overdispersion, overdispersion
from bayesridge.frequentist.families.weak_ridge import weak_ridge
from bayesridge.frequentist.intervals.absorbing import sparse_least_squares
from bayesridge.frequentist.intervals.base import ConfidenceIntervals, NoConfidence
from bayesridge.frequentist.intervals.debiased import Debiased
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.frequentist.intervals.least_squares import LeastSquares, ols_exists, ols_serves
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.intervals.robust import RobustLeastSquares
from bayesridge.frequentist.intervals.variance_test import cluster_test, variance_test
from bayesridge.frequentist.model import Fitted, Model
from bayesridge.frequentist.pooling.basis_columns import as_columns
from bayesridge.frequentist.pooling.intervals import MixedIntervals
from bayesridge.frequentist.pooling.reml import Scales
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import phase
from bayesridge.linear.predictor import Line
from bayesridge.linear.rows import Rows


class Misfit(NamedTuple):
    """The evidence against the model's variance. A test that cannot be made is NaN."""

    p_unequal: float = nan
    p_overdispersed: float = nan
    inflation: float = nan  # the variance of y, as a multiple of the family's
    p_by_factor: tuple[float, ...] = ()  # that a pooled factor's levels differ in more than level


@dataclass(frozen=True)
class Unpenalized:
    model: Model
    sigma: float | None
    scales: Scales | None = None  # of the pooled factors
    nodewise: Nodewise | None = None
    _known: dict[object, ConfidenceIntervals] = field(default_factory=dict, init=False)

    @lazy
    def maximum(self) -> Maximum:
        """Of the columns' likelihood."""
        find = partial(maximum_likelihood, self.model.columns)
        return phase("Maximizing the likelihood", find, 15 * self.model.columns.pass_cost)

    @lazy
    def firth(self) -> Firth:
        """Or the weak ridge, in a family without Firth's fit."""
        cause = self.maximum.cause if self.maximum.separating else None
        find = partial(self._finite_fit, self.model.columns, cause)
        return phase("Finding Firth's estimate", find, 30 * self.model.columns.pass_cost)

    @property
    def _finite_fit(self) -> Callable[..., Firth]:
        return firth if "firth" in self.model.family.confidence else weak_ridge

    @lazy
    def by_cluster(self) -> Firth:
        """Firth's fit with each cluster counted as one observation.

        A column that separates the responses leaves no residuals, so no sandwich can see how alike
        a cluster's rows are. This takes those that share its value to be wholly alike.
        """
        rows = self.model.rows
        assert isinstance(rows, Rows) and rows.clusters is not None
        observations = rows.copies * (1 if rows.trials is None else rows.trials)
        values = rows.X[:, np.isin(self.model.design.terms.names, self.maximum.separating)]
        if rows.stack > 1:  # a column has its value in some of an observation's rows, and else 0
            values = np.abs(values).reshape(rows.stack, len(rows) // rows.stack, -1).max(axis=0)
        sizes, observations = np.ones(len(values)), observations[: len(values)]
        for way in rows.clusters[: len(values)].T:
            cells = np.unique(np.c_[way, values], axis=0, return_inverse=True)[1].ravel()
            sizes = np.maximum(sizes, np.bincount(cells, observations)[cells])
        problem = replace(
            self.model.columns, rows=replace(rows, weights=rows.w / np.tile(sizes, rows.stack))
        )
        return self._finite_fit(problem, self.maximum.cause)

    @lazy
    def sparse_fit(self) -> tuple[Array, Line]:
        """The few columns that predict y, and their fit."""
        columns, problem, point = sparse_fit(self.model.columns)
        return columns, problem.line(point)

    @lazy
    def mixed(self) -> MixedIntervals:
        assert self.scales is not None
        return MixedIntervals(self.model.mixed, self.scales, self.sigma is not None)

    def method(self, asked: str | None) -> str | None:
        """The confidence interval's method, once ``"auto"`` is settled."""
        design, family = self.model.design, self.model.family
        if asked == "auto":
            return self._best_method
        if self.scales and asked and not (asked == "debiased" and family.is_quadratic):
            raise ValueError(
                f"confidence={asked!r} does not work with pooled or a smooth"
                f"{' in this family' if asked == 'debiased' else ''}. "
                'Use "auto" for the mixed model\'s intervals.'
            )
        if asked in family.confidence and not ols_exists(design):
            raise ValueError(
                f"confidence={asked!r} needs more rows than independent columns, but these columns "
                f'fit all {design.n:,} rows exactly. Use confidence="debiased" or None.'
            )
        if asked == "ml":
            others = '"firth", or ' * ("firth" in family.confidence)
            self.maximum.required('confidence="ml"', f'Use confidence={others}"auto".')
        return asked

    @lazy
    def _best_method(self) -> str:
        design, family = self.model.design, self.model.family
        if self.scales:
            return "debiased" if self.scales.shrunk and family.is_quadratic else "mixed"
        if not (design.is_sparse or ols_serves(design)):
            return "debiased"
        has_firth = "firth" in family.confidence
        if family.is_quadratic or not family.words.separation:
            return family.confidence[0]
        if not self.maximum.separating:
            return "firth" if has_firth and has_few_events(self.maximum) else "ml"
        if isinstance(self.model.rows, Rows) and not is_affordable(design):
            return "debiased"
        return "firth" if has_firth else "weak_ridge"

    def confidence(
        self, method: str | None, errors: Errors | None, many: bool = False
    ) -> ConfidenceIntervals:
        """``many`` says that the targets may be thousands, as new rows are."""
        if method is None:
            return NoConfidence()
        # Each target has a profile of its own. Only separation makes thousands of them worth it.
        if many and (method == "weak_ridge" or (method == "firth" and not self.maximum.separating)):
            method = "firth_wald"
        if (method, errors) not in self._known:
            self._known[method, errors] = _METHODS[method](self, errors)
        return self._known[method, errors]

    def coefficients(self, method: str | None) -> tuple[Array, Array] | None:
        """``Line.vector`` and any effects, at the fit that a method's intervals surround."""
        if method == "mixed" and not self.mixed.scales.shrunk:
            coefficients, z = self.mixed.fit
            assert coefficients is not None and z is not None
            return coefficients, self.mixed.mixed.root @ z
        if method not in ("ml", "firth", "weak_ridge"):
            return None
        point = self.maximum.fit.point if method == "ml" else self.firth.point
        return self.model.columns.line(point).vector, np.zeros(0)

    def _ols(self, errors: Errors | None) -> ConfidenceIntervals:
        if self.model.design.is_sparse:
            return sparse_least_squares(self.model.problem, self.sigma)
        rows = self.model.least_squares.sandwich_rows(errors)
        return RobustLeastSquares(rows) if rows else LeastSquares(self.model.problem, self.sigma)

    def _ml(self, errors: Errors | None) -> ConfidenceIntervals:
        family = self.model.family
        return wald(self.maximum, errors, family.is_scaled and bool(family.unknowns))

    def _firth(self, errors: Errors | None) -> ConfidenceIntervals:
        return self.firth if self.firth.is_profiled and not errors else self._firth_wald(errors)

    def _firth_wald(self, errors: Errors | None) -> ConfidenceIntervals:
        return self.firth.wald(errors)

    def _mixed(self, errors: Errors | None) -> ConfidenceIntervals:
        if self.mixed.scales.shrunk:
            return NoConfidence(
                f"the {self.mixed.label} has no fit without a penalty: the columns are too many, "
                "or they separate the responses"
            )
        if errors is None:
            return self.mixed
        source = f"the {self.mixed.label} with no penalty on the columns"
        return wald_around(self.mixed.linearization, errors, self.mixed.label, source, [])

    def _debiased(self, errors: Errors | None) -> ConfidenceIntervals:
        """A given σ has no part in a sandwich."""
        model = self.model
        if not model.family.is_quadratic:
            return debiased(model.columns, errors)
        local, nodewise = self._for_debiasing
        sigma = None if errors else self.sigma
        inner = Debiased(local.problem, nodewise, sigma, local.sandwich_rows(errors))
        return Rebased(inner, local, inner.label, inner.promise("{level}"), approximate=True)

    @lazy
    def _for_debiasing(self) -> tuple[Linearization, Nodewise]:
        """A sandwich and the model's own interval share the regressions of the columns."""
        model = self.model
        if not model.pooled:
            return model.least_squares, self.nodewise or Nodewise(model.design)
        local = model.mixed.linearize()
        return local, Nodewise(local.problem.design)

    def misfit(self, fit: Callable[[], Fitted]) -> Misfit:
        """What a penalty leaves unfitted would pass for noise, so the unpenalized fit is judged.

        Where that does not exist, or leaves too few rows, ``fit`` gives the penalized one.
        """
        model, design, overall = self.model, self.model.design, Overdispersion()
        if model.is_least_squares:
            return Misfit(variance_test(model.problem, model.reduced, model.rows))
        if model.pooled:
            return self._pooled_misfit(fit)
        if design.dof > 2 * design.rank and not self.maximum.separating:
            point, df = self.maximum.fit.point, float(design.dof - design.rank)
            local = self.maximum.linearization
        else:
            point, df, local = fit().point, fit().solution.spare, fit().linearization
        if model.family.can_overdisperse:
            overall = overdispersion(model.columns, point, df)
        return Misfit(variance_test(local.problem, local.reduced, local.rows), *overall)

    def _pooled_misfit(self, fit: Callable[[], Fitted]) -> Misfit:
        """Counts are judged around the fit with the levels, each of which uses under one df."""
        family, scales, overall = self.model.family, self.mixed.scales, Overdispersion()
        if family.can_overdisperse:
            fitted = fit()
            df = fitted.solution.spare - self.model.mixed.level_df(fitted.line.vector, fitted.z)
            overall = overdispersion(fitted.conditional, fitted.point, df)
        if scales.shrunk:
            return Misfit(nan, *overall)
        local, p_unequal, Z = self.mixed.linearization, nan, self.mixed.mixed.problem.Z
        by_factor = [Errors("CR2", factor=f) for f in range(len(Z.factors.terms))]
        p_by_factor = tuple(cluster_test(local.under(each), scales.sigma) for each in by_factor)
        if family.is_quadratic and Z.basis.size:
            p_unequal = as_columns(fit()).variance_test()
        elif family.is_quadratic:
            p_unequal = variance_test(local.problem, local.reduced, local.rows)
        return Misfit(p_unequal, *overall, p_by_factor)


_METHODS = {
    "ols": Unpenalized._ols,
    "ml": Unpenalized._ml,
    "firth": Unpenalized._firth,
    "weak_ridge": Unpenalized._firth,
    "firth_wald": Unpenalized._firth_wald,
    "mixed": Unpenalized._mixed,
    "debiased": Unpenalized._debiased,
}
