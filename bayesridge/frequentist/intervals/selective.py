"""Exact inference for the columns that a sparse penalty kept (Lee, Sun, Sun and Taylor 2016).

Given the selected columns and their signs, a least-squares coefficient of that submodel is a
normal variable, truncated to the range in which the estimate keeps those columns and signs.
"""

import numpy as np
import scipy
from scipy import special
from scipy.linalg import solve_triangular

from bayesridge.frequentist.intervals.base import quantile
from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.frequentist.solution import Solution
from bayesridge.ground.arrays import DEPENDENT, Array, Columns
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import WorkingProblem

_FAR = 1e12  # standard errors; a limit beyond it is reported as infinite


def selective(
    problem: WorkingProblem,
    shape: Shape,
    solution: Solution,
    targets: Targets,
    sigma: float,
    level: float,
) -> Columns:
    """Selective and naive intervals for targets of the submodel on θ's nonzero columns."""
    theta, design = solution.theta, problem.design
    active = np.flatnonzero(theta)
    Q, R = np.linalg.qr(design.A[:, active])
    if len(R) < len(active) or (np.abs(np.diag(R)) < DEPENDENT * design.norms[active] / 10).any():
        raise ValueError(
            f"The {len(active):,} selected columns are linearly dependent, so their submodel has "
            "no coefficients to give intervals for. Raise lam or l1_ratio."
        )
    inverse = solve_triangular(R, np.eye(len(active))) if len(active) else R
    refit = np.zeros_like(theta)
    refit[active] = inverse @ (Q.T @ problem.y)
    estimate = targets.at(problem, refit)
    weights = targets.loading[:, active] @ inverse
    spread = np.sqrt((weights**2).sum(axis=1) + targets.free_variance)
    se = sigma * spread

    margins, rates = _constraints(problem, shape, solution, Q, R)
    limits = np.empty((3, len(targets)))
    for i in range(len(targets)):
        # As the estimate rises by one standard error, each margin changes by this much.
        rate = rates @ weights[i] * sigma / spread[i]
        below = np.min(margins[rate > 0] / rate[rate > 0], initial=np.inf)
        above = np.min(margins[rate < 0] / -rate[rate < 0], initial=np.inf)
        limits[:, i] = truncated_inference(estimate[i] / se[i], below, above, level)
    half = quantile(level, np.inf) * se
    return {
        "estimate": estimate,
        "se": se,
        "selective_low": estimate + se * limits[0],
        "selective_high": estimate + se * limits[1],
        "p_value": limits[2],
        "naive_low": estimate - half,
        "naive_high": estimate + half,
        "naive_p_value": 2 * special.ndtr(-np.abs(estimate / se)),
    }


def _constraints(
    problem: WorkingProblem, shape: Shape, solution: Solution, Q: Array, R: Array
) -> tuple[Array, Array]:
    """The selection stands while margins + rates·(a change in Qᵀy) stays positive.

    QR factors the selected columns. Each must keep its sign, and each other column's pull must
    stay within its bound.
    """
    A, theta, lam = problem.design.A, solution.theta, solution.lam
    active, count = theta != 0, len(R)
    basis, triangle = np.linalg.qr(np.vstack([R, np.diag(np.sqrt(lam * shape.square[active]))]))
    moves = solve_triangular(triangle, basis[:count].T) if count else R
    margins, rates = np.abs(theta[active]), np.sign(theta[active])[:, None] * moves
    if not shape.square.any():  # the fit then follows Qᵀy in full, and the pulls stand still
        return margins, rates
    others, bound = A[:, ~active], lam * shape.absolute
    pull, drift = (problem.y - A @ theta) @ others, (others.T @ Q) @ (np.eye(count) - R @ moves)
    margins = np.r_[margins, np.maximum(bound - pull, 0), np.maximum(bound + pull, 0)]
    return margins, np.vstack([rates, -drift, drift])


def truncated_inference(z: float, below: float, above: float, level: float) -> list[float]:
    """For z ~ N(μ, 1) kept within [z − below, z + above]: limits for μ − z, and the p of μ = 0."""
    tail = np.log((1 - level) / 2)
    low, high = -_distance(above, below, tail), _distance(below, above, tail)
    smaller = min(_log_cdf(-z, below, above), _log_cdf(z, above, below))
    return [low, high, min(1.0, 2 * float(np.exp(smaller)))]


def _distance(below: float, above: float, tail: float) -> float:
    """The μ − z at which P(Z ≤ z) has this log."""

    def excess(t: float) -> float:
        return _log_cdf(np.sinh(t), below, above) - tail

    reach = np.arcsinh(_FAR)
    if excess(reach) > 0 or excess(-reach) < 0:
        return float(np.copysign(np.inf, excess(0)))
    return float(np.sinh(scipy.optimize.brentq(excess, -reach, reach, xtol=1e-13)))


def _log_cdf(mean: float, below: float, above: float) -> float:
    """log P(Z ≤ 0) for Z ~ N(mean, 1) within [−below, above]."""
    lower, upper = _log_mass(mean, below), _log_mass(-mean, above)
    return float(-np.logaddexp(0, upper - lower))


def _log_mass(x: float, width: float) -> float:
    """log ∫ φ over [x, x + width], relative to φ(x): that factor would underflow far out."""
    if width * (abs(x) + width) < 1e-6:
        return float(np.log(max(width, 1e-300)) - x * width / 2)
    end = x + width
    if x < 0 < end:
        mass = (special.erf(end / np.sqrt(2)) - special.erf(x / np.sqrt(2))) / 2
        return float(np.log(mass * np.sqrt(2 * np.pi)) + x * x / 2)
    drop = width * (x + width / 2)  # log φ(x) − log φ(end)
    if end <= 0:
        return _log_mass(-end, width) - drop
    beyond = special.erfcx(end / np.sqrt(2)) * np.exp(-drop)
    return float(np.log(np.sqrt(np.pi / 2) * (special.erfcx(x / np.sqrt(2)) - beyond)))
