"""The λ that a criterion picks."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy

from bayesridge.frequentist.penalties.base import Smoother, largest_lam
from bayesridge.frequentist.solution import stalls
from bayesridge.frequentist.tuning.criteria import Curves
from bayesridge.frequentist.tuning.crossval import UndefinedError
from bayesridge.ground.arrays import Array

# A smoother's criteria are so smooth in log λ that a spline through such steps has 8 digits.
_FINE = 0.3
_DEGREE = 7
_EXTENSIONS = 5  # each by a factor of 1,000
_LITTLE = "These data want little or no penalty."


@dataclass(frozen=True)
class Choice:
    """A chosen λ, and what the user should know of it."""

    lam: float
    criterion: str
    folds: int  # 0 without K-fold cross-validation
    warnings: list[str]


def choose(curves: Curves, criterion: str, extends: bool = False) -> Choice:
    """With ``extends``, the grid goes on past its low end while the optimum lies there."""
    for _ in range(_EXTENSIONS * extends):
        choice, low = _within_grid(curves, criterion), curves.lams.min()
        if choice.lam > low:
            return choice
        if _is_unpenalized(curves):
            return replace(choice, warnings=[w for w in choice.warnings if _LITTLE not in w])
        curves = replace(curves, lams=np.r_[curves.lams, low * np.geomspace(1, 1e-3, 26)[1:]])
    return _within_grid(curves, criterion)


def _is_unpenalized(curves: Curves) -> bool:
    """Whether the last fit is within a tenth of a standard error of the fit at λ = 0.

    The loss in excess of that fit's falls as λ², which the last two λs extrapolate.
    """
    last, before = np.argsort(curves.lams)[:2]
    rss, spare = curves.fits.rss, curves.fits.spare[last]
    excess = (rss[before] - rss[last]) / ((curves.lams[before] / curves.lams[last]) ** 2 - 1)
    sigma = curves.tuning.sigma
    return bool(excess <= 0.01 * (sigma**2 if sigma else rss[last] / max(spare, 1)))


def _within_grid(curves: Curves, criterion: str) -> Choice:
    """With σ unknown, only fits with n − k ≥ 1 compete."""
    name = "cv" if criterion == "cv_1se" else criterion
    if reason := curves.tuning.undefined(name):
        raise UndefinedError(reason)
    warnings = stalls(name != "cv" or curves.validation.converged)
    if name == "cv":
        warnings.extend(curves.validation.notes)
    lams, loss = curves.lams, _loss(curves, name)
    allowed = np.ones(len(lams), bool) if curves.tuning.sigma else curves.fits.spare >= 1
    if not allowed.any():
        raise UndefinedError(
            "Every λ leaves less than one residual degree of freedom, so σ cannot be estimated. "
            "Pass sigma, larger lams or more rows."
        )
    if np.isnan(loss[allowed]).all():
        raise UndefinedError(
            f"{name} is not defined at any λ: some row alone determines an unpenalized term, so it "
            f"cannot be left out. Use {'aic' if curves.tuning.undefined('gcv') else 'gcv'!r}, or "
            "merge that row's level with another."
        )
    best = int(np.nanargmin(np.where(allowed, loss, np.nan)))
    lam = float(lams[best])
    below = lams < lam
    at_floor = below.any() and not allowed[below].any()
    if (
        isinstance(curves.tuning.penalty, Smoother)
        and lam > 0
        and len(np.unique(lams[lams > 0])) > 1
    ):
        lam, at_floor = _refine(curves, name, lam, bool(at_floor))
    if criterion == "cv_1se":
        lam, at_floor = _one_se(curves, best, lam), False
    if at_floor:
        warnings = [*warnings, _floor_message(criterion)]
    elif _too_saturated(curves, criterion, best):
        message = f"{criterion} picks a nearly saturated fit, where it is unreliable. Use 'cv'."
        warnings = [*warnings, message]
    elif len(lams) > 1 and lam in (lams.min(), lams.max()):
        warnings = [*warnings, _edge_message(curves, criterion, lam)]
    return Choice(lam, criterion, curves.validation.folds if name == "cv" else 0, warnings)


def _too_saturated(curves: Curves, criterion: str, best: int) -> bool:
    """These criteria judge σ by the fit's own residual, of which little may be left."""
    tuning = curves.tuning
    fragile = (criterion in ("aic", "bic") and not tuning.sigma) or (
        criterion == "gcv" and tuning.penalty.sparse
    )
    return fragile and bool(curves.fits.spare[best] < min(10, tuning.problem.design.dof / 5))


def _loss(curves: Curves, name: str) -> Array:
    return -curves[name] if name == "log_evidence" else curves[name]


def _spline(curves: Curves, name: str, low: float, high: float) -> "scipy.interpolate.PPoly":
    """The loss against log λ between two grid points, from a finer grid if this one is coarse."""
    lams, first = np.unique(curves.lams, return_index=True)
    loss = _loss(curves, name)[first]
    smooth = len(lams) > _DEGREE and lams[0] > 0 and np.isfinite(loss).all()
    if not (smooth and np.diff(np.log(lams)).max() <= _FINE):
        lams = np.geomspace(low, high, 12 + int(np.log(high / low) / 0.15))
        loss = _loss(replace(curves, lams=lams), name)
    spline = scipy.interpolate.make_interp_spline(np.log(lams), loss - loss.min(), k=_DEGREE)
    return scipy.interpolate.PPoly.from_spline(spline, extrapolate=False)


def _refine(curves: Curves, name: str, lam: float, floor_is_next: bool) -> tuple[float, bool]:
    lams = curves.lams[curves.lams > 0]
    low = float(lams[lams < lam].max()) if lam > lams.min() else lam
    high = float(lams[lams > lam].min()) if lam < lams.max() else lam
    spline = _spline(curves, name, low, high)
    floor = None
    if floor_is_next and low < lam:
        path = partial(curves.tuning.model.path, curves.tuning.penalty)
        root = scipy.optimize.brentq(
            lambda x: path(np.array([x])).spare[0] - 1, low, lam, xtol=1e-300
        )
        low = floor = min(root * (1 + 1e-9), lam)
    turns = np.exp(spline.derivative().roots())
    candidates = np.r_[lam, low, high, turns[(turns > low) & (turns < high)]]
    losses = spline(np.log(candidates), extrapolate=True)
    best = float(candidates[losses.argmin()])
    return best, best == floor


def _one_se(curves: Curves, best: int, lam: float) -> float:
    """The largest λ whose error is within one standard error of the least, as on glmnet's grid."""
    within = curves["cv"] <= curves["cv"][best] + curves["cv_se"][best]
    return max(float(curves.lams[within].max()), lam)


def _floor_message(criterion: str) -> str:
    return (
        f"{criterion} wants a fit that nearly interpolates, so λ stops where one residual degree "
        "of freedom is left. These data do not separate σ from τ: pass sigma if you know it."
    )


def _edge_message(curves: Curves, criterion: str, lam: float) -> str:
    where = f"The optimum of {criterion} is at the edge of the grid: λ = {lam:.4g} is the "
    if lam < curves.lams.max():
        return where + f"smallest tried. {_LITTLE}"
    empty = lam >= largest_lam(curves.tuning.penalty, curves.tuning.problem)
    if empty or curves.fits.df.min() - len(curves.tuning.problem.design.free) < 0.01:
        return (
            where + "largest tried. By this criterion the penalized columns do not help predict y."
        )
    return where + "largest tried. Pass larger lams to penalty_path."
