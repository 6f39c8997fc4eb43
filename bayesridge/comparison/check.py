"""Does the PyMC model's mode equal the penalized estimate?"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayesridge.comparison.on_rows import distance_on_rows, gaps_of_effects, intercept_rounding
from bayesridge.comparison.pairs import Pair
from bayesridge.comparison.posterior import BayesianModel
from bayesridge.comparison.twins import describe_twins, find_twins
from bayesridge.frequentist.model import Fitted
from bayesridge.ground.arrays import Array, factoring
from bayesridge.ground.limits import require_memory
from bayesridge.ground.parallel import phase
from bayesridge.inputs.dataset import Dataset

TOLERANCE = 1e-8
_ROUNDING = 1e-11
_MOST_NUMBERS = 2e6  # rows times coefficients, which the search holds as one matrix
_MOST_DENSE = 300  # coefficients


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


class Mode(NamedTuple):
    """The PyMC model's, and the verdict on it."""

    coefficients: Array  # the intercept, then the slopes
    effects: Array  # of the pooled levels
    check: Check | None


@dataclass(frozen=True)
class MatchedFit:
    """An estimate, with the scales at which it should be the posterior mode."""

    pair: Pair
    fitted: Fitted
    estimate: Array  # the intercept, then the slopes
    tau: float
    sigma: float
    level_scales: Array
    partials: Array


def unchecked(fitted: Fitted, check: Check | None = None) -> Mode:
    """No mode: NaN throughout."""
    return Mode(np.full(1 + len(fitted.model.design.sd), np.nan), fitted.effects * np.nan, check)


def checked_mode(model: BayesianModel, matched: MatchedFit) -> Mode:
    """Where the estimate integrates the levels out, it is no mode.

    The joint mode is then checked against the solver's, and is withheld, being biased toward 0.
    """
    fitted, penalty, data = matched.fitted, matched.pair.penalty, model.data
    if not fitted.model.is_marginal:
        return _checked(model, matched)
    joint = fitted.model.joint.fit(penalty, fitted.solution.lam)
    estimate = data.coefficients.at(data.problem, joint.solution.theta, joint.solution.phi)
    verdict = _checked(model, replace(matched, fitted=joint, estimate=estimate)).check
    assert verdict is not None
    distance = max(distance_on_rows(fitted, penalty, matched.estimate))
    if not distance <= TOLERANCE * np.abs(matched.estimate[1:] * data.design.sd).max(initial=1):
        fault = f"The estimate is {distance:.1e} from the marginal likelihood's maximum."
        verdict = replace(verdict, passed=False, reason=f"{fault} {verdict.reason}".strip())
    return unchecked(fitted, verdict)


def _checked(model: BayesianModel, matched: MatchedFit) -> Mode:
    """The mode given the model's free scales."""
    from bayesridge.bayesian.mode.graph import NoModeError
    from bayesridge.bayesian.mode.search import find_mode

    data, fitted, mode = model.data, matched.fitted, np.zeros(len(matched.estimate))
    size, n, cells = len(mode) + len(fitted.effects), data.design.n, None
    if fitted.model.pooled:
        # Many levels make the model on the rows sparse, and the search then needs no dense matrix.
        is_sparse = (
            size > max(_MOST_DENSE, 20 * len(mode))
            and matched.pair.is_separable
            and not data.stacking
        )
        require_memory(
            6 * size * min(size, n) * (not is_sparse), "The mode check", "Pool fewer levels."
        )
        if (n * size > _MOST_NUMBERS or model.is_long) and not (data.stacking or is_sparse):
            mixed = fitted.model.mixed
            cells = mixed.stacked(mixed.working(fitted.line.vector, fitted.z))
    graph = model.build(cells=cells)
    scales = {"sigma": matched.sigma, "tau": matched.tau, "dispersion": fitted.dispersion}
    given: dict[str, Any] = scales | {
        "pooled_tau": matched.level_scales,
        "pooled_partial": matched.partials,
    }
    find = partial(find_mode, graph, **{k: given[k] for k in given if k in graph.named_vars})
    try:
        found = phase("Checking the mode", find, 2 * fitted.model.cost + factoring(size, size))
    except NoModeError as error:
        twins = find_twins(data, used=np.ones(len(data.design.sd), dtype=bool))
        advice = "With collinear columns, a tiny penalty does that: raise it."
        reason = f"{error} {describe_twins(data, twins) or advice}"
        return unchecked(fitted, Check(False, np.inf, TOLERANCE, matched.sigma, reason))
    mode[0], mode[1 + data.design.fitted] = found.intercept, found.slopes
    verdict = check(data, matched, mode)
    if not fitted.model.pooled:
        return Mode(mode, fitted.effects, verdict)
    verdict = _with_levels(verdict, data, matched, found.effects)
    if cells and not fitted.family.is_quadratic:
        remark = (
            "With so many rows and levels, the search ran on the likelihood's quadratic "
            "approximation at the estimate, and the gradient was checked on the rows."
        )
        verdict = replace(verdict, reason=f"{verdict.reason} {remark}".strip())
    return Mode(mode, found.effects, verdict)


def _units(data: Dataset) -> Array:
    """What each effect is multiplied by to put it on η's scale."""
    if not (pooling := data.observations.pooling):
        return np.zeros(0)
    weights = data.observations.in_memory("pooled").w
    terms = ((weights @ term.values**2 / weights.sum(), term.size) for term in pooling.Z.terms)
    return np.sqrt(np.concatenate([np.repeat(*each) for each in terms]))


def _with_levels(verdict: Check, data: Dataset, matched: MatchedFit, at_mode: Array) -> Check:
    fitted, faults, units = matched.fitted, [], _units(data)
    sizes = np.r_[
        units * fitted.effects, matched.estimate[1:] * data.design.sd, 1e-4 * data.problem.y_sd
    ]
    scale = np.abs(sizes).max()
    if not (error := float(np.abs(units * (at_mode - fitted.effects)).max() / scale)) <= TOLERANCE:
        faults.append("The levels' effects at the mode are not the estimate's.")
    distance = np.abs(units * gaps_of_effects(fitted, matched.estimate)).max() / scale
    if not distance <= TOLERANCE:
        faults.append(f"On the original rows the levels are {distance:.1e} from the optimum.")
    reason, passed = " ".join([verdict.reason, *faults]).strip(), verdict.passed and not faults
    return replace(verdict, passed=passed, error=max(verdict.error, error), reason=reason)


def check(data: Dataset, matched: MatchedFit, mode: Array) -> Check:
    """``mode`` holds the intercept, then the slopes.

    The intercept trades against any pooled levels' effects, so it is judged on their scale.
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
    allowed = TOLERANCE * np.abs(_units(data) * matched.fitted.effects).max(
        initial=max(scale, 1e-3 * problem.y_sd)
    )
    allowed += intercept_rounding(matched.fitted, estimate)
    if (
        data.terms.fit_intercept
        and not faults
        and not abs(mode[0] - estimate[0] + gap @ design.shift) <= allowed
    ):
        faults.append(f"The intercepts differ: {mode[0]:.10g} against {estimate[0]:.10g}.")
    slopes, level = distance_on_rows(matched.fitted, penalty, estimate)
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
        if data.design.is_sparse:
            cause = (
                f"Sparse columns are often tied, which leaves the {penalty.name} several solutions"
            )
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
    objectives = ((local.y - (local.design.A @ thetas.T).T) ** 2).sum(axis=1) / 2
    objectives += matched.fitted.solution.lam * matched.pair.penalty.shape(design).value(thetas)
    if data.stacking or design.is_sparse:
        fits = design.A @ (thetas[1] - thetas[0])
    else:
        fits = data.reduced.shifted(np.r_[design.shift, 0])[:, 1:-1] @ (mode - estimate)[1:]
    apart = abs(objectives[0] - objectives[1]) / np.sqrt(2 * objectives[0])
    return float(np.max([np.linalg.norm(fits), apart]) / np.sqrt(design.weight))
