"""Does the PyMC model's mode equal the penalized estimate?"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesridge.comparison.settle import MatchedFit
from bayesridge.frequentist.penalties import lasso
from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.penalty import POWER
from bayesridge.inputs.dataset import Dataset
from bayesridge.linear.rows import Rows, add_up

TOLERANCE = 1e-8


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
        Why the check failed, or how it differed from the usual one. Empty otherwise.
    """

    passed: bool
    error: float
    tolerance: float
    sigma: float
    reason: str

    def __bool__(self) -> bool:
        return self.passed


def check(data: Dataset, matched: MatchedFit, estimate: Array, mode: Array) -> Check:
    """``estimate`` and ``mode`` hold the intercept, then the slopes."""
    design, problem, penalty = data.design, data.problem, data.terms.penalty
    scale = max(np.abs(estimate[1:] * design.sd).max(), 1e-4 * problem.y_sd)
    gap = mode[1:] - estimate[1:]
    error, remark = float(np.abs(gap * design.sd).max() / scale), ""
    if penalty == "lasso" and not lasso.is_unique(problem, matched.solution.theta, matched.lam):
        error = _fit_error(data, matched.lam, estimate, mode) / scale
        remark = (
            "The lasso solution is not unique here, because some columns are tied, so the check "
            "compares fitted values and objectives."
        )
    faults = []
    matching = matched.sigma**2 / matched.tau ** POWER[penalty]
    if abs(matched.lam / matching - 1) > TOLERANCE:
        faults.append(
            f"λ = {matched.lam:.6g} does not match σ = {matched.sigma:.6g} and τ = "
            f"{matched.tau:.6g}: lam={matching:.12g} would."
        )
    elif not error <= TOLERANCE:
        faults.append(
            "The model's mode is not the estimate. If columns are collinear and the penalty is "
            "tiny, rounding error alone can part them: raise the penalty."
        )
    # Far from the origin the intercept is a difference of large numbers, and is only so exact.
    rounding = 8 * EPS * (abs(estimate[0]) + np.abs(estimate[1:]) @ np.abs(design.shift))
    allowed = TOLERANCE * max(scale, 1e-3 * problem.y_sd) + rounding
    if not faults and not abs(mode[0] - estimate[0] + gap @ design.shift) <= allowed:
        faults.append(f"The intercepts differ: {mode[0]:.10g} against {estimate[0]:.10g}.")
    slopes, level = distance_on_rows(data, matched.lam, estimate)
    if not (slopes <= TOLERANCE * scale and level <= allowed):
        faults.append(
            f"On the original rows the estimate is {max(slopes, level) / scale:.1e} from the "
            "optimum, so the data were centred, weighted or reduced wrongly."
        )
    return Check(not faults, error, TOLERANCE, matched.sigma, " ".join([*faults, remark]).strip())


def _fit_error(data: Dataset, lam: float, estimate: Array, mode: Array) -> float:
    """The larger gap, in y's units, between the two fits and between the two objectives."""
    design = data.design
    thetas = [
        (x[1:] - data.terms.prior_mean)[design.penalized] / design.unit for x in (estimate, mode)
    ]
    residuals = [data.problem.y - design.A @ theta for theta in thetas]
    objectives = [r @ r / 2 + lam * np.abs(t).sum() for r, t in zip(residuals, thetas, strict=True)]
    fits = data.reduced.shifted(np.r_[design.shift, 0])[:, 1:-1] @ (mode - estimate)[1:]
    apart = abs(objectives[0] - objectives[1]) / np.sqrt(2 * objectives[0])
    return float(np.max([np.linalg.norm(fits), apart]) / np.sqrt(design.weight))


def distance_on_rows(data: Dataset, lam: float, estimate: Array) -> tuple[float, float]:
    """How far any one slope (times its sd), and the intercept, are from their optimum.

    This is one gradient pass over the user's rows. It takes nothing from the reduction but a
    point to measure from, so the means and sds are found afresh.
    """
    terms, beta, origin = data.terms, estimate[1:], data.design.shift
    sums = partial(_sums, origin, estimate[0] + origin @ beta, beta)
    weight, residual, first, second, gradient = data.observations.rows.reduce(sums, add_up)
    if terms.fit_intercept:
        second, gradient = second - first**2 / weight, gradient - first * residual / weight
    sd = np.sqrt(np.maximum(second, 0) / weight)
    varies = sd > 8 * EPS * np.abs(origin)
    scales = np.where(terms.indicator | (not terms.standardize), 1, sd)
    strength = lam * terms.penalty_factor * scales ** POWER[terms.penalty]
    away = beta - terms.prior_mean
    if terms.penalty == "ridge":
        excess, second = np.abs(gradient - strength * away), second + strength
    else:
        on_slope = np.abs(gradient - strength * np.sign(away))
        excess = np.where(away == 0, np.maximum(np.abs(gradient) - strength, 0), on_slope)
    distance = np.max(excess[varies] / second[varies] * sd[varies], initial=0)
    return float(distance), float(abs(residual / weight)) * terms.fit_intercept


def _sums(origin: Array, level: float, beta: Array, block: Rows) -> tuple[Array, ...]:
    parts: list[tuple[Array, ...]] = []
    for strip in block.strips():
        X, w = strip.X - origin, strip.w
        pull = w * (strip.y - level - X @ beta)
        first, gradient = w @ X, pull @ X
        parts.append((w.sum(), pull.sum(), first, w @ np.square(X, out=X), gradient))
    return add_up(parts)
