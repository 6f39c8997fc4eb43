"""Does the PyMC model's mode equal the penalized estimate?"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bayesridge.comparison.fitting import Fitted
from bayesridge.comparison.on_rows import RowScores, distance_on_rows, intercept_rounding
from bayesridge.comparison.pairs import Pair
from bayesridge.comparison.posterior import is_long
from bayesridge.comparison.twins import describe_twins, find_twins
from bayesridge.ground.arrays import Array, factoring
from bayesridge.ground.parallel import phase
from bayesridge.inputs.dataset import Dataset

TOLERANCE = 1e-8
_ROUNDING = 1e-11


@dataclass(frozen=True)
class Check:
    """The verdict of the mode check. It is true when the check passed.

    Attributes
    ----------
    passed : bool
    error : float
        The largest |mode − estimate|·sd(xⱼ), over the larger of the largest |estimate|·sd(xⱼ)
        and 1e-4·sd(y).
    tolerance : float
    sigma : float
        The σ given which the mode was found.
    reason : str
        Why the check failed, how it differed from the usual one, and which columns the data
        cannot tell apart. Empty otherwise.
    """

    passed: bool
    error: float
    tolerance: float
    sigma: float
    reason: str

    def __bool__(self) -> bool:
        return self.passed


@dataclass(frozen=True)
class MatchedFit:
    """An estimate, with the scales at which it should be the posterior mode."""

    pair: Pair
    fitted: Fitted
    estimate: Array  # the intercept, then the slopes
    tau: float
    sigma: float


def checked_mode(
    data: Dataset, matched: MatchedFit, build: Callable[[bool], Any]
) -> tuple[Array, Check]:
    """The mode of the model that ``build`` makes, given its free scales, and the verdict."""
    from bayesridge.bayesian.mode.search import NoModeError, find_mode

    mode = np.zeros(len(matched.estimate))
    model = build(is_long(data))
    scales = {"sigma": matched.sigma, "tau": matched.tau, "dispersion": matched.fitted.dispersion}
    given: dict[str, Any] = {
        name: scales[name] if name in model.named_vars else None for name in scales
    }
    rows = data.design.n if matched.fitted.family else len(data.design.A)
    cost = (30 if matched.fitted.family else 10) * factoring(rows, len(mode))
    try:
        found = phase("Checking the mode", partial(find_mode, model, **given), cost)
    except NoModeError as error:
        twins = find_twins(data, used=np.ones(len(data.design.sd), dtype=bool))
        advice = "With collinear columns, a tiny penalty does that: raise it."
        reason = f"{error} {describe_twins(data, twins) or advice}"
        return mode + np.nan, Check(False, np.inf, TOLERANCE, matched.sigma, reason)
    mode[0], mode[1 + data.design.fitted] = found.intercept, found.slopes
    return mode, check(data, matched, mode)


def check(
    data: Dataset,
    matched: MatchedFit,
    mode: Array,
    scores: RowScores | None = None,
    spread: float = 0.0,
) -> Check:
    """``mode`` holds the intercept, then the slopes.

    Pooled levels bring the rows' ``scores``, and their largest effect as the ``spread``. The
    intercept trades against those effects, so it is judged on their scale.
    """
    design, problem, penalty = data.design, data.problem, matched.pair.penalty
    estimate, lam = matched.estimate, matched.fitted.solution.lam
    scale = max(np.abs(estimate[1:] * design.sd).max(initial=0), 1e-4 * problem.y_sd)
    gap = mode[1:] - estimate[1:]
    prior_mean = data.terms.prior_mean
    twins = find_twins(data, used=(estimate[1:] != prior_mean) | (mode[1:] != prior_mean))
    error, remark = _error(data, matched, mode, scale, twins)
    twin_note, faults = describe_twins(data, twins), []
    matching = matched.pair.lam(matched.tau, matched.sigma)
    if abs(lam / matching - 1) > TOLERANCE:
        faults.append(
            f"λ = {lam:.6g} does not match σ = {matched.sigma:.6g} and τ = "
            f"{matched.tau:.6g}: lam={matching:.12g} would."
        )
    elif not error <= TOLERANCE:
        faults.append("The model's mode is not the estimate.")
        if not twin_note:
            faults.append(
                "If columns are collinear and the penalty is tiny, rounding error alone can part "
                "them: raise the penalty."
            )
    allowed = TOLERANCE * max(scale, 1e-3 * problem.y_sd, spread)
    allowed += intercept_rounding(matched.fitted, estimate)
    if not faults and not abs(mode[0] - estimate[0] + gap @ design.shift) <= allowed:
        faults.append(f"The intercepts differ: {mode[0]:.10g} against {estimate[0]:.10g}.")
    slopes, level = distance_on_rows(matched.fitted, penalty, estimate, scores)
    if not (slopes <= TOLERANCE * scale and level <= allowed):
        faults.append(
            f"On the original rows the estimate is {max(slopes, level) / scale:.1e} from the "
            "optimum, so the data were centred, weighted or reduced wrongly."
        )
    reason = " ".join(filter(None, [*faults, twin_note, remark]))
    return Check(not faults, error, TOLERANCE, matched.sigma, reason)


def _error(
    data: Dataset, matched: MatchedFit, mode: Array, scale: float, twins: list[list[int]]
) -> tuple[float, str]:
    """The distance from the mode to the estimate, and how it was measured if not as usual."""
    penalty, instead = matched.pair.penalty, "the check compares fitted values and objectives."
    if not penalty.is_unique(matched.fitted.local, matched.fitted.solution):
        cause = f"The {penalty.name} solution is not unique here, because some columns are tied"
        return _fit_error(data, matched, mode) / scale, f"{cause}, so {instead}"
    errors = np.abs((mode - matched.estimate)[1:] * data.design.sd) / scale
    # Twins are excused only if the mode is as optimal on the rows as rounding can show.
    if twins and errors.max(initial=0) > TOLERANCE:
        slopes, _ = distance_on_rows(matched.fitted, penalty, mode)
        if slopes <= _ROUNDING * scale:
            others = np.delete(errors, np.concatenate(twins))
            error = others.max(initial=_fit_error(data, matched, mode) / scale)
            return float(error), f"Rounding error decides the twin columns' shares, so {instead}"
    return float(errors.max(initial=0)), ""


def _fit_error(data: Dataset, matched: MatchedFit, mode: Array) -> float:
    """The larger gap, in y's units, between the two fits and between the two objectives."""
    design, estimate = data.design, matched.estimate
    thetas = np.array([design.theta_of(estimate[1:]), design.theta_of(mode[1:])])
    local = matched.fitted.local
    objectives = ((local.y - thetas @ local.design.A.T) ** 2).sum(axis=1) / 2
    objectives += matched.fitted.solution.lam * matched.pair.penalty.shape(design).value(thetas)
    fits = data.reduced.shifted(np.r_[design.shift, 0])[:, 1:-1] @ (mode - estimate)[1:]
    apart = abs(objectives[0] - objectives[1]) / np.sqrt(2 * objectives[0])
    return float(np.max([np.linalg.norm(fits), apart]) / np.sqrt(design.weight))
