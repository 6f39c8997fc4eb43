"""The mode check with pooled factors: given their scales, it covers the levels' effects too."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayesridge.comparison.check import TOLERANCE, Check, MatchedFit, check
from bayesridge.comparison.on_rows import RowScores, centred_level, distance_on_rows, row_scores
from bayesridge.comparison.pooled_fitter import PooledFitted
from bayesridge.comparison.posterior import is_long
from bayesridge.frequentist.pooling.marginal import Marginal
from bayesridge.ground.arrays import Array
from bayesridge.ground.limits import require_memory
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.predictor import Line

_SHORTEN_FROM = 2e6  # rows times coefficients, which the search holds as one matrix


class PooledMode(NamedTuple):
    coefficients: Array  # the intercept, then the slopes
    effects: Array
    check: Check | None


def pooled_mode(
    data: Dataset, matched: MatchedFit, scales: Array, build: Callable[[bool], Any]
) -> PooledMode:
    from bayesridge.bayesian.mode.search import NoModeError, find_mode

    fitted, mode = matched.fitted, np.zeros(len(matched.estimate))
    assert isinstance(fitted, PooledFitted)
    effects, size = fitted.joint.effects, len(fitted.joint.effects) + len(mode)
    require_memory(6 * size * min(size, data.design.n), "The mode check", "Pool fewer levels.")
    shortened = data.design.n * size > _SHORTEN_FROM or (is_long(data) and not fitted.family)
    model = build(shortened)
    values = {"sigma": matched.sigma, "tau": matched.tau, "dispersion": fitted.dispersion}
    given = {name: values[name] if name in model.named_vars else None for name in values}
    try:
        found = find_mode(model, **given, pooled_tau=scales)
    except NoModeError as error:
        failed = Check(False, np.inf, TOLERANCE, matched.sigma, str(error))
        return PooledMode(mode + np.nan, effects + np.nan, failed)
    mode[0], mode[1 + data.design.fitted] = found.intercept, found.slopes

    spread, reasons = np.abs(effects).max(), []
    verdict = check(data, matched, mode, _joint_scores(fitted, matched.estimate), spread)
    slopes = np.abs(matched.estimate[1:] * data.design.sd).max(initial=0)
    scale = max(spread, slopes, 1e-4 * data.problem.y_sd)
    error_of_levels = float(np.abs(found.effects - effects).max() / scale)
    if not error_of_levels <= TOLERANCE:
        reasons.append("The levels' effects at the mode are not the estimate's.")
    pull, firmness = level_pulls(fitted, matched.estimate)
    roots = fitted.joint.absorbed.roots
    distance = np.abs((roots**2 * pull - effects) / (1 + roots**2 * firmness)).max()
    if not distance <= TOLERANCE * scale:
        reasons.append(
            f"On the original rows the levels are {distance / scale:.1e} from the optimum."
        )
    passed = verdict.passed and not reasons
    if shortened and fitted.family:
        reasons.append(
            "With so many rows and levels, the search ran on the likelihood's quadratic "
            "approximation at the estimate, and the gradient was checked on the rows."
        )
    reason, largest = (
        " ".join([verdict.reason, *reasons]).strip(),
        max(verdict.error, error_of_levels),
    )
    return PooledMode(
        mode, found.effects, replace(verdict, passed=passed, error=largest, reason=reason)
    )


def with_marginal(verdict: Check, reported: MatchedFit) -> Check:
    """Add to the verdict on the joint modes: is the marginal likelihood's score 0 on the rows?"""
    fitted, estimate = reported.fitted, reported.estimate
    assert isinstance(fitted, PooledFitted)
    mixed, design = fitted.mixed, fitted.data.design
    marginal = Marginal(mixed.problem, mixed.ratios, _fixed(fitted, estimate), fitted.joint.z)
    scores = RowScores(marginal.scores(), marginal.weights)
    distance = max(distance_on_rows(fitted, reported.pair.penalty, estimate, scores))
    if distance <= TOLERANCE * max(np.abs(estimate[1:] * design.sd).max(initial=0), 1):
        return verdict
    fault = f"The estimate is {distance:.1e} from the marginal likelihood's maximum."
    return replace(verdict, passed=False, reason=f"{fault} {verdict.reason}".strip())


def level_pulls(fitted: PooledFitted, estimate: Array) -> tuple[Array, Array]:
    """For each level, Σw·score and Σw·curvature over its rows, at the estimate."""
    indicators, scores = fitted.mixed.problem.factors.indicators, _joint_scores(fitted, estimate)
    return indicators @ scores.score, indicators @ scores.information


def _joint_scores(fitted: PooledFitted, estimate: Array) -> RowScores:
    problem = fitted.mixed.problem
    eta = _fixed(fitted, estimate) + problem.factors.at(fitted.joint.effects)
    return row_scores(fitted.family, problem.rows, eta, problem.reference.y_shift)


def _fixed(fitted: PooledFitted, estimate: Array) -> Array:
    """The columns' part of each row's η, less ``y_shift``."""
    fit = Line(fitted.data.design.shift, centred_level(fitted, estimate), estimate[1:])
    return fit.at(fitted.mixed.problem.rows.X)
