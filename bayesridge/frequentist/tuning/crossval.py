"""K-fold cross-validation along λ. Each fold centres and scales its own training rows."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayesridge.frequentist.adaptive import piloted
from bayesridge.frequentist.families.problem import with_offset
from bayesridge.frequentist.families.separation import SeparationError
from bayesridge.frequentist.model import Model
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.frequentist.pooling.estimate import PooledPath
from bayesridge.ground.arrays import Array, column_squares
from bayesridge.ground.messages import listed
from bayesridge.ground.parallel import run
from bayesridge.inputs.folds import Fold
from bayesridge.linear.rows import Rows, Split, together
from bayesridge.linear.targets import combinations, fitted_values


class UndefinedError(ValueError):
    """The criterion cannot choose a λ for these data."""


class Folds(NamedTuple):
    folds: list[Any]  # each a ``Split``, or a ``Fold`` for a model that ``has_cross_products``
    passes: float  # how often they test each row


class Score(NamedTuple):
    """One fold's."""

    error: Array  # the mean over its test rows, at each λ
    size: int
    converged: bool


class Validation(NamedTuple):
    error: Array
    se: Array
    folds: int
    converged: bool
    notes: tuple[str, ...] = ()  # warnings about single folds


def cross_validate(penalty: Penalty, model: Model, folds: Folds, lams: Array) -> Validation:
    """The mean deviance of a test row. Each fold keeps λ/Σw."""
    score = _on_cross_products if model.has_cross_products else _on_rows
    work = partial(score, penalty, model, lams / model.design.weight)
    results = run(work, folds.folds, "Cross-validating")
    scores = [result for result in results if isinstance(result, Score)]
    if len(scores) == len(results):
        return averaged(scores, folds.passes)
    failures = [result for result in results if isinstance(result, SeparationError)]
    names = list(dict.fromkeys(name for failure in failures for name in failure.columns))
    why = [model.family.words.cause(names, "the unpenalized ")] * bool(names)
    if absent := list(dict.fromkeys(name for failure in failures for name in failure.absent)):
        why.append(f"no row has the rare outcome {listed(absent)}")
    cause = (
        f"In the training rows of {len(failures)} of {len(results)} folds, {' or '.join(why)}, so "
        "they have no finite estimate."
    )
    if len(scores) < max(2, len(results) / 2):
        remedy = "Use other folds" if names == ["intercept"] else "Penalize such a column"
        remedy = "Merge such a class with another" if absent else remedy
        raise UndefinedError(f"{cause} {remedy}, or use 'aic'.")
    note = f"{cause} Cross-validation leaves those out."
    return averaged(scores, folds.passes)._replace(notes=(note,))


def _on_rows(penalty: Penalty, model: Model, rates: Array, split: Split) -> Score | SeparationError:
    """A test row is predicted with its level's effect, or with 0 if no training row has it.

    Where the levels are integrated out, it is scored by its marginal likelihood given the training
    rows. To plug in an uncertain effect there would reward slopes that are too near 0. A partial
    likelihood is scored likewise, by what the test rows add (Verweij and van Houwelingen 1993).
    """
    try:
        train = model.on(split[0])
        fits: Any = train.path(piloted(penalty, train), rates * train.design.weight, rough=True)
    except SeparationError as error:
        return error

    assert isinstance(train.rows, Rows)
    adds = model.is_marginal or not model.family.is_additive
    rows, pooled = model.part(together(*split) if adds else split[1])
    size = rows.n - adds * train.rows.n
    if model.is_marginal:
        deviance = fits.added_deviance(replace(train, rows=rows, pooled=pooled).mixed)
        return Score(deviance / size, size, fits.converged)
    rows = model.family.centred(rows if pooled else rows.alike(), 0.0)
    eta = fitted_values(train.problem, rows.X, fits.thetas, getattr(fits, "phis", None))
    if pooled and isinstance(fits, PooledPath):
        eta += pooled.Z.at(fits.effects)
    eta = with_offset(rows, eta)
    deviance = rows.w @ model.family.on(rows).deviance(rows.y[:, None], eta)
    if adds:
        own = train.rows
        deviance -= own.w @ train.family.deviance(own.y[:, None], eta[: len(own)])
    return Score(deviance / size, size, fits.converged)


def _on_cross_products(penalty: Penalty, model: Model, rates: Array, fold: Fold) -> Score:
    """The test rows' reduction gives their squared error, so all folds take one pass together."""
    train, test = fold()
    design = train.design
    fits = piloted(penalty, replace(model, problem=train)).path(train, rates * design.weight)
    rows = test.shifted(np.r_[design.shift, train.y_shift])
    targets = combinations(design, rows[:, 0], rows[:, 1:-1])
    left = rows[:, -1] - targets.fixed - targets.free @ train.free_y
    residuals = left[:, None] - targets.loading @ fits.thetas
    return Score(column_squares(residuals) / test.n, test.n, fits.converged)


def averaged(scores: list[Score], passes: float) -> Validation:
    """Testing a row again adds no precision, so repeats of the folds do not count as more."""
    errors, sizes, converged = zip(*scores, strict=True)
    mean = np.average(errors, axis=0, weights=sizes)
    unit = np.where(mean > 0, mean, 1)  # the errors are squares, and theirs could overflow
    spread = np.average(((np.array(errors) - mean) / unit) ** 2, axis=0, weights=sizes)
    se = unit * np.sqrt(spread / max(len(scores) / passes - 1, 1))
    return Validation(mean, se, len(scores), all(converged))
