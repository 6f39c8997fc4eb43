"""Predictions of each row from the others, by the whole pipeline run again in every fold.

λ is chosen afresh in each fold. The error that chose λ on all the rows would be too low, because it
is the least of many.
"""

from dataclasses import dataclass, replace
from math import fsum
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from scipy.special import entr

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.pipeline import Pipeline
from bayesridge.comparison.request import Request
from bayesridge.comparison.survival_prediction import Baseline
from bayesridge.frequentist.families.cox import Cox
from bayesridge.frequentist.families.estimate import start_of
from bayesridge.frequentist.families.problem import FamilyProblem, with_offset
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.frequentist.tuning.crossval import UndefinedError
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.ground.messages import listed, warn
from bayesridge.ground.parallel import run
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.folds import passes, splits
from bayesridge.inputs.observations import Observations
from bayesridge.linear.random_terms import RandomDesign
from bayesridge.linear.reduced import reduce_rows
from bayesridge.linear.rows import Rows, Selection, Split, together
from bayesridge.linear.targets import predictions
from bayesridge.linear.working import make_problem

_DRAWS = 250  # for each of two chains, where the estimate needs the posterior median of a scale


class HeldOut(NamedTuple):
    """One fold's test rows."""

    positions: Array  # among the fitted rows
    rows: Rows
    predicted: Array  # from the other rows: the mean, each class's probability, or a risk
    deviance: float  # what they add to that of the training rows
    null: float  # the same with no slopes, in a partial likelihood; or else NaN


def subset(data: Dataset, which: Selection) -> Dataset:
    observations = observations_of(data.observations, which)
    reduced = reduce_rows(observations.rows)
    return Dataset(observations, reduced, make_problem(reduced, data.terms), [])


def observations_of(observations: Observations, which: Selection) -> Observations:
    """As if the user had given just these rows."""
    rows = observations.in_memory("Cross-validating the whole fit")[which]
    if rows.clusters is not None:
        codes = [pd.factorize(column)[0] for column in rows.clusters.T]
        rows = replace(rows, clusters=np.column_stack(codes))
    groups = None if observations.groups is None else pd.factorize(observations.groups[which])[0]
    tally, kept = replace(observations.tally, fitted=len(rows)), np.ones(len(rows), bool)
    pooling = observations.pooling.of_rows(which)[0] if observations.pooling else None
    subset = replace(observations, rows=rows, groups=groups, tally=tally, kept=kept)
    return replace(subset, pooling=pooling, variables={})


def held_out(analysis: Analysis) -> list[HeldOut]:
    """A λ that was given shrinks with the training rows' weight, so that it acts as it did."""
    data, request = analysis.data.unstacked, analysis.request
    rows = data.observations.in_memory("Cross-validating the whole fit")
    chains = replace(request.chains, draws=min(request.chains.draws, _DRAWS), chains=2)
    within = replace(request, chains=chains, sampler="auto", errors=None, until_converged=False)

    def predict(split: Split) -> HeldOut:
        stacking = analysis.data.stacking
        if stacking and (absent := stacking.absent(rows[split[0]])):
            raise UndefinedError(f"One fold holds every row of the outcome {listed(absent)}.")
        train, test = request.family.adapted(subset(data, split[0])), rows[split[1]]
        lam = request.lam and request.lam * train.design.weight / data.design.weight
        inner = replace(within, lam=lam, cv=_inner_cv(request, train))
        fold = FoldFit(analysis, Pipeline(train, inner), split[0])
        return HeldOut(
            np.asarray(split[1]), test, fold.predicted(split[1]), *fold.deviances(split[1])
        )

    # Another seed, so that these are not the folds that chose λ.
    return run(predict, splits(data, request.cv, request.chains.seed + 1), "Cross-validating")


@dataclass(frozen=True)
class FoldFit:
    """What the fit to some of an analysis's rows says of any of them."""

    whole: Analysis
    fit: Analysis
    training: Selection

    @lazy
    def _effects(self) -> Array:
        """Of all the levels, with 0 for one that no training row has."""
        pooling, stacking = self.whole.pooling, self.whole.data.stacking
        assert pooling
        is_seen = np.isin(
            range(pooling.unstacked.Z.count), pooling.unstacked.of_rows(self.training)[1]
        )
        effects = np.zeros(pooling.Z.count)
        effects[is_seen.repeat(len(stacking.positions) if stacking else 1)] = (
            self.fit.fitted.effects
        )
        return effects

    def _eta(self, X: Array, Z: RandomDesign | None) -> Array:
        eta = self.fit.estimate_at(predictions(self.fit.data.design, X))
        return eta + Z.at(self._effects) if Z else eta

    def eta(self, which: Selection) -> Array:
        """With the offset, and with a row for each linear predictor."""
        observations, stacking = self.whole.data.unstacked.observations, self.whole.data.stacking
        rows, pooling = observations.in_memory("Held-out rows")[which], observations.pooling
        X, Z = rows.X, pooling.Z[which] if pooling else None
        if stacking:
            X, Z = stacking.predictors(X), Z and stacking.random_predictors(Z)
        return with_offset(rows, self._eta(X, Z).reshape(-1, len(rows)).T).T

    def predicted(self, which: Selection) -> Array:
        """(row, class) for classes. In a Cox model, the risk of an event by the ``horizon``."""
        family, eta = self.fit.family, self.eta(which)
        if self.whole.data.observations.classes:
            return family.mean(eta).T
        if not isinstance(family, Cox):
            return family.mean(eta[0])
        rows = cast(Cox, self.whole.family).rows
        strata, own = np.unique(rows.times[which, 2], return_inverse=True)
        baseline = Baseline(family, strata, np.full(len(strata), horizon(rows)))
        return -np.expm1(-np.exp(eta[0]) * baseline.at(self.eta(self.training)[0])[own])

    def deviances(self, which: Selection) -> tuple[float, float]:
        """The last two fields of ``HeldOut``."""
        if self.whole.family.is_additive:
            return self._deviance(which, 1), np.nan
        both = together(self.training, which)
        own, null = (self._deviance(both, k) - self._deviance(self.training, k) for k in (1, 0))
        return own, null

    def _deviance(self, which: Selection, share: int) -> float:
        rows, pooled = self.whole.fitted.model.part(which)
        family, eta = self.whole.family.on(rows), share * self._eta(rows.X, pooled and pooled.Z)
        rows = family.centred(rows, 0.0)
        return float(rows.w @ family.deviance(rows.y, with_offset(rows, eta))) + _among_trials(rows)


def horizon(rows: Rows) -> float:
    """The median time of the events, at which a Cox model's predictions are judged."""
    assert rows.times is not None
    return float(np.median(rows.times[rows.y > 0, 1].repeat(rows.copies[rows.y > 0])))


def _inner_cv(request: Request, train: Dataset) -> Any:
    """The caller's folds, unless a fold's training rows have too few groups or rows for them."""
    rows, groups = (
        train.unstacked.observations.in_memory("A list of folds"),
        train.observations.groups,
    )
    labels = groups if groups is not None or rows.clusters is None else rows.clusters[:, 0]
    units = rows.n if labels is None else len(np.unique(labels))
    if units < 2 and request.folded and request.from_lam:
        raise UndefinedError(
            "Held-out predictions need 3 groups or clusters, so that λ can be chosen without the "
            "one held out. Pass lam or tau."
        )
    count = getattr(request.cv, "n_splits", request.cv)
    if isinstance(count, int) and count > units:
        return units
    return None if hasattr(request.cv, "test_fold") else request.cv


def fit_statistics(analysis: Analysis) -> pd.Series:
    """The error per row, and the share of the null model's that is explained."""
    family, design = analysis.family, analysis.data.design
    share, error = ("r2", "mse") if family.is_quadratic else ("deviance_explained", "deviance")
    has_trials = "trials" in analysis.data.observations.extras
    within = analysis.data.observations.rows.reduce(_among_trials, fsum) if has_trials else 0.0
    null = (_null_error(analysis) + within) / design.n
    own = (analysis.fitted.deviance + within) / design.n
    found = {share: 1 - own / null, error: own}
    found |= dict.fromkeys([f"cv_{share}", f"cv_{error}", f"cv_{error}_se"], np.nan)
    try:
        folds = held_out(analysis) if isinstance(analysis.data.observations.rows, Rows) else []
    except UndefinedError as reason:
        folds = []
        warn(f"The cross-validated statistics are NaN. {reason}")
    if folds:
        sizes = np.array([fold.rows.n for fold in folds])
        errors = np.array([fold.deviance for fold in folds]) / sizes
        mean = float(np.average(errors, weights=sizes))
        null = null if family.is_additive else sum(fold.null for fold in folds) / sizes.sum()
        # Repeats of the folds test the same rows again, so they do not count as more folds.
        repeats = passes(analysis.data, analysis.request.cv, analysis.request.chains.seed + 1)
        spread = np.average((errors - mean) ** 2, weights=sizes)
        se = np.sqrt(spread / max(len(folds) / repeats - 1, 1))
        found |= {f"cv_{share}": 1 - mean / null, f"cv_{error}": mean, f"cv_{error}_se": se}
    return pd.Series(found, name="fit_statistics")


def _among_trials(rows: Rows) -> float:
    """Where the trials are the observations, their deviance about their own rows' shares."""
    return 2 * float(rows.w @ (entr(rows.y) + entr(1 - rows.y))) if rows.by_trial else 0.0


def _null_error(analysis: Analysis) -> float:
    """Of the intercept and the offset alone."""
    data, family = analysis.data, analysis.family
    if family.is_quadratic:
        return data.problem.y_squares
    data = data.unstacked
    ones, zeros = np.ones(len(data.design.sd)), np.zeros(len(data.design.sd))
    terms = replace(data.terms, penalty_factor=ones, prior_mean=zeros, standardize=True)
    data = analysis.request.family.adapted(replace(data, problem=make_problem(data.reduced, terms)))
    problem = FamilyProblem(data.design, data.observations.rows, family)
    return problem.total(start_of(Ridge(), problem), family.deviance)
