"""Whether a model's standard errors are too small, beyond doubt and by enough to matter."""

from functools import partial

import numpy as np
from scipy import special

from bayesridge.frequentist.intervals.least_squares import LeastSquares, ols_variance, ols_weights
from bayesridge.frequentist.intervals.row_basis import RowBasis, row_basis
from bayesridge.ground.arrays import Array, row_squares
from bayesridge.ground.messages import listed
from bayesridge.linear.rows import Rows, RowSource, add_up
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import WorkingProblem

MATTERS = 1.25  # a 95% interval that is too narrow by this factor covers 88%

_CHANCE = 0.001  # of a false alarm under normal noise, over all the targets
_WORK = 5e7  # a sample has this over k² rows, or _FEWEST_ROWS
_FEWEST_ROWS = 2_000
_LEAST_DOF = 20


def is_understated(ratio: Array, df: Array, chance: float) -> Array:
    """For ratios of standard errors whose squares are χ²/df by chance alone."""
    p = special.chdtrc(df, df * ratio**2)
    return (ratio > MATTERS) & (p < chance / max(np.isfinite(ratio).sum(), 1))


def unequal_variance(
    problem: WorkingProblem,
    rows: RowSource,
    targets: Targets,
    chance: float = _CHANCE,
    sigma: float | None = None,
) -> Array:
    """HC2's standard error over OLS's for each target where that is alarming, and NaN elsewhere.

    The ratio's square is a weighted mean of the squared, standardized residuals over their plain
    mean. Its degrees of freedom follow from the weights and the residuals' kurtosis, so heavy
    tails alone raise few alarms. Large data are judged by evenly spaced rows. A known ``sigma``
    takes the place of the plain mean.
    """
    design, ols = problem.design, LeastSquares(problem, None)
    if ols.dof < _LEAST_DOF or ols.is_exact_fit:
        return np.full(len(targets), np.nan)
    weights = ols_weights(design, targets) + 0 * ols_variance(design, targets)[:, None]
    step = int(np.ceil(design.n / max(_WORK / weights.shape[1] ** 2, _FEWEST_ROWS)))
    with np.errstate(divide="ignore", invalid="ignore"):  # a target that no sampled row moves
        weights /= np.sqrt(row_squares(weights))[:, None]
        sums = partial(_sums, row_basis(problem), weights, sigma or ols.sigma, step)
        count, second, fourth, influence, squares, weighted = rows.reduce(sums, add_up)
        ratio = np.sqrt(weighted / influence / (1 if sigma else second / count))
        df = influence**2 / squares * 2 / max(fourth * count / second**2 - 1, 2)
        return np.where((influence > 1e-12) & is_understated(ratio, df, chance), ratio, np.nan)


def _sums(
    basis: RowBasis, weights: Array, sigma: float, step: int, block: Rows
) -> tuple[Array, ...]:
    """Σ1, Σu and Σu², then Σa, Σa² and Σau. u is a squared residual and a a squared weight."""
    mapped = basis(block[np.arange(-block.start % step, len(block), step)])
    slack = 1 - row_squares(mapped[:, :-1])
    mapped, slack = mapped[slack > 1e-4], slack[slack > 1e-4]
    u, a = (mapped[:, -1] / sigma) ** 2 / slack, (mapped[:, :-1] @ weights.T) ** 2
    return np.array(len(u)), u.sum(), u @ u, a.sum(axis=0), (a * a).sum(axis=0), u @ a


def worst_slopes(names: list[str], ratio: Array) -> str:
    """The slopes whose ratio is not NaN, the largest first."""
    return listed(names[j] for j in np.argsort(-ratio)[: np.count_nonzero(~np.isnan(ratio))])
