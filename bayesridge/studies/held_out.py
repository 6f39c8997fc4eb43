"""Predictions of each row from the others, by the whole pipeline run again in every fold.

λ is chosen afresh in each fold. The error that chose λ on all the rows would be too low, because it
is the least of many. Gaps are imputed afresh too, since the fit's imputations saw every response.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.combined import imputed_cells, imputed_responses
from bayesridge.comparison.pipeline import Pipeline
from bayesridge.comparison.request import Request
from bayesridge.frequentist.families.problem import with_offset
from bayesridge.frequentist.tuning.crossval import UndefinedError
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed
from bayesridge.ground.parallel import run
from bayesridge.ground.seeds import stream
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.fitted_table import fitted_variables, with_variables
from bayesridge.inputs.folds import passes, splits, takes_groups
from bayesridge.inputs.imputation import Imputer
from bayesridge.inputs.observations import Observations
from bayesridge.inputs.subsets import subset
from bayesridge.linear.rows import Rows, Selection, Split, together
from bayesridge.studies.fold_fit import FoldFit

_DRAWS = 250  # for each of two chains, where the estimate needs the posterior median of a scale
_TABLES = 5  # that each fold completes
_FEWEST_UNITS = 3


class HeldOut(NamedTuple):
    """One fold's test rows."""

    which: Selection  # among the fitted rows
    predicted: Array  # as ``FoldFit.predicted``
    log_hazard: Array  # in a Cox model
    partial: tuple[float, float]  # what they add to its deviance, with the slopes and without


class CrossValidated(NamedTuple):
    rows: Rows  # all the fitted ones, without X, with y as given and the folds' units as clusters
    folds: list[HeldOut]
    repeats: float  # how often each row is tested
    kept_whole: list[str]


def cross_validate(analysis: Analysis, cv: Any) -> CrossValidated:
    """A λ that was given shrinks with the training rows' weight, so that it acts as it did."""
    data, request = analysis.data.unstacked, analysis.request
    rows = data.observations.in_memory("Cross-validating the whole fit")
    if imputed_responses(analysis):
        raise UndefinedError(
            "The response differs between the completed tables, and an imputed response cannot "
            "judge a prediction. Leave those rows out."
        )
    chains = replace(request.chains, draws=min(request.chains.draws, _DRAWS), chains=2)
    within = replace(request, chains=chains, sampler="auto", errors=None, until_converged=False)

    def fit(whole: Dataset, training: Selection) -> FoldFit:
        train = request.family.adapted(subset(whole.unstacked, training))
        lam = request.lam and request.lam * train.unstacked.design.weight / data.design.weight
        return FoldFit(
            whole, Pipeline(train, replace(within, lam=lam, cv=_inner_cv(request, train))), training
        )

    def predict(split: Split) -> HeldOut:
        stacking, (training, test) = analysis.data.stacking, split
        if stacking and (absent := stacking.absent(rows[training])):
            raise UndefinedError(f"One fold holds every row of the outcome {listed(absent)}.")
        return judged(analysis, [fit(each, training) for each in _tables(analysis, training)], test)

    units, kept_whole = _units(data.observations, cv)
    if units is None and analysis.members[1:] and rows.is_divisible and takes_groups(cv):
        units = np.arange(len(rows))  # a row's copies share their imputed values
    grouped = (
        data
        if units is None
        else replace(data, observations=replace(data.observations, groups=units))
    )
    seed = request.chains.seed + 1  # so that these are not the folds that chose λ
    folds = run(predict, splits(grouped, cv, seed), "Cross-validating")
    if units is not None:
        rows = replace(
            rows, clusters=units[:, None] if rows.clusters is None else np.c_[units, rows.clusters]
        )
    y = with_offset(rows, rows.y) if request.is_quadratic else rows.y
    return CrossValidated(
        replace(rows, X=rows.X[:, :0], y=y), folds, passes(grouped, cv, seed), kept_whole
    )


def judged(analysis: Analysis, fits: list[FoldFit], test: Selection) -> HeldOut:
    """Averaged over the fits to completed tables."""
    predicted = np.mean([own.predicted(test) for own in fits], axis=0)
    if analysis.family.is_additive:
        return HeldOut(test, predicted, np.zeros(len(test)), (np.nan, np.nan))

    def deviances(which: Selection) -> Array:
        rows, eta = (
            analysis.fitted.model.part(which)[0],
            np.mean([own.eta(which)[0] for own in fits], axis=0),
        )
        etas = eta, with_offset(rows, 0 * eta)
        return np.array([rows.w @ analysis.family.on(rows).deviance(rows.y, each) for each in etas])

    training = fits[0].training
    own, null = deviances(together(training, test)) - deviances(training)
    return HeldOut(
        test, predicted, np.mean([each.eta(test)[0] for each in fits], axis=0), (own, null)
    )


def _tables(analysis: Analysis, training: Selection) -> Iterator[Dataset]:
    """All the rows, with any gaps filled from what the training rows alone teach."""
    data, request = analysis.data.unstacked, analysis.request
    if not (gaps := imputed_cells(analysis)):
        yield analysis.data
        return
    imputer = Imputer(data, fitted_variables(data, "Imputation"), gaps)
    is_training = np.isin(range(data.observations.tally.fitted), training)
    for number in range(_TABLES):
        rng = stream(request.chains.seed, "imputation in folds", number)
        yield request.family.adapted(with_variables(data, imputer.complete(rng, is_training)))


def _units(observations: Observations, cv: Any) -> tuple[Array | None, list[str]]:
    """The codes of the rows that stay together, and what that keeps whole.

    Each factor in turn joins the units that share a level of it, unless that leaves too few, as a
    crossed factor does.
    """
    rows, pooling, units, names = observations.in_memory(""), observations.pooling, None, []
    if observations.groups is not None:
        units, names = observations.groups, ["the groups"]
    elif rows.clusters is not None:
        units, names = rows.clusters[:, 0], ["the clusters"]
    if not takes_groups(cv):
        return observations.groups, names
    for name, term in zip(pooling.names, pooling.Z.terms, strict=False) if pooling else ():
        joined = term.codes
        if units is not None:
            size = units.max() + term.size + 1
            links = sparse.coo_array(
                (np.ones(len(units)), (units, size - 1 - term.codes)), (size, size)
            )
            joined = pd.factorize(connected_components(links, directed=False)[1][units])[0]
        if joined.max() + 1 >= _FEWEST_UNITS:
            units, names = joined, [*names, f"the levels of {name!r}"]
    return units, names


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
