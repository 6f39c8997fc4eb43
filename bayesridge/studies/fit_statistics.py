"""The estimate's deviance on its own rows, and on rows that were held out."""

from collections.abc import Callable
from dataclasses import replace
from math import fsum

import numpy as np
import pandas as pd
from scipy.special import entr

from bayesridge.comparison.analysis import Analysis
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.estimate import start_of
from bayesridge.frequentist.families.problem import FamilyProblem
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.frequentist.tuning.crossval import UndefinedError
from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.messages import warn
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import make_problem
from bayesridge.studies.held_out import CrossValidated


def fit_statistics(analysis: Analysis, cross_validated: Callable[[], CrossValidated]) -> pd.Series:
    """The error per row, and the share of the null model's that is explained."""
    family, design = analysis.family, analysis.data.design
    share, error = ("r2", "mse") if family.is_quadratic else ("deviance_explained", "deviance")
    has_trials = "trials" in analysis.data.observations.extras
    within = analysis.data.observations.rows.reduce(_among_trials, fsum) if has_trials else 0.0
    null = (_null_error(analysis) + within) / design.n
    own = (np.mean([each.fitted.deviance for each in analysis.members]) + within) / design.n
    found = {share: 1 - own / null, error: own}
    found |= dict.fromkeys([f"cv_{share}", f"cv_{error}", f"cv_{error}_se"], np.nan)
    try:
        held = cross_validated() if isinstance(analysis.data.observations.rows, Rows) else None
    except UndefinedError as reason:
        held = None
        warn(f"The cross-validated statistics are NaN. {reason}")
    if held:
        tested = [held.rows[fold.which] for fold in held.folds]
        sizes = np.array([rows.n for rows in tested])
        totals, nulls = np.transpose([fold.partial for fold in held.folds])
        if family.is_additive:
            pairs = zip(tested, held.folds, strict=True)
            totals = [
                r.w @ deviances(family, r.y, fold.predicted) + _among_trials(r) for r, fold in pairs
            ]
        errors = totals / sizes
        mean = float(np.average(errors, weights=sizes))
        null = null if family.is_additive else nulls.sum() / sizes.sum()
        # Repeats of the folds test the same rows again, so they do not count as more folds.
        spread = np.average((errors - mean) ** 2, weights=sizes)
        se = np.sqrt(spread / max(len(errors) / held.repeats - 1, 1))
        found |= {f"cv_{share}": 1 - mean / null, f"cv_{error}": mean, f"cv_{error}_se": se}
    return pd.Series(found, name="fit_statistics")


def deviances(family: Family, y: Array, predicted: Array) -> Array:
    """Of each row, from its predicted mean or its classes' probabilities."""
    if predicted.ndim > 1:
        return -2 * np.log(np.maximum(predicted[np.arange(len(y)), y.astype(int)], EPS))
    return family.deviance(y, linked(family, predicted))


def linked(family: Family, predicted: Array) -> Array:
    """Finite, even where a probability has rounded to 1."""
    if family.is_quadratic:
        return predicted
    return family.link(np.clip(predicted, 1e-300, family.largest * (1 - EPS)))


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
