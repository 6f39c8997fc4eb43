"""The test that a model's own standard errors are too small.

An estimate is Σaᵢyᵢ, and its model-based variance is wrong just when the squared residuals
correlate with aᵢ². That correlation is tested for each term, one-sided, and the p-value is that of
the worst term among them all.
"""

import numpy as np
from scipy import special

from bayesridge.frequentist.intervals.least_squares import LeastSquares, ols_variance, ols_weights
from bayesridge.frequentist.intervals.robust import RobustLeastSquares
from bayesridge.frequentist.intervals.row_sample import sample_rows
from bayesridge.frequentist.intervals.sandwich import SandwichRows
from bayesridge.ground.arrays import Array, row_squares
from bayesridge.ground.seeds import stream
from bayesridge.linear.reduced import ReducedRows
from bayesridge.linear.rows import RowSource
from bayesridge.linear.targets import Targets, coefficients
from bayesridge.linear.working import WorkingProblem

_LEAST_DF = 10  # residual degrees of freedom; with fewer, nothing could be shown
_FEW_ROWS = 1_000
_SIMULATIONS = 2_000


def variance_test(
    problem: WorkingProblem, reduced: ReducedRows, rows: RowSource, terms: Targets | None = None
) -> float:
    """The p-value, or NaN if too little of a residual is left. By default it is for the slopes."""
    design, ols = problem.design, LeastSquares(problem, None)
    if ols.dof < _LEAST_DF or ols.is_exact_fit:
        return np.nan
    sample = sample_rows(problem, reduced, rows)
    weights = ols_weights(design, terms or coefficients(design)[1 + design.fitted])
    slack = 1 - row_squares(sample.Z)
    seen = slack > 1e-4
    Z, slack, residual = sample.Z[seen], slack[seen], sample.residual[seen]
    if slack.sum() < _LEAST_DF - 1e-6 or not residual.any():
        return np.nan
    influence = _standardized_squares(weights @ Z.T)
    influence = influence[influence.any(axis=1)]  # a balanced term's errors cannot be wrong
    if not len(influence):
        return 1.0

    squares = _standardized_squares(residual[None] / np.sqrt(slack))[0]
    worst = _normal_scores(influence, squares).max()
    alone, overall = special.ndtr(-worst), -np.expm1(len(influence) * special.log_ndtr(worst))
    # Among few rows, high leverage ties the residuals together. It matters only in a close call.
    if len(Z) > _FEW_ROWS or alone > 0.2 or overall < 1e-4:
        return float(overall)
    noise = stream(0, "variance test").standard_normal((_SIMULATIONS, len(Z)))
    simulated = _standardized_squares((noise - noise @ Z @ Z.T) / np.sqrt(slack)) @ influence.T
    as_large = np.sum(simulated.max(axis=1) >= (influence @ squares).max())
    return float((as_large + 1) / (_SIMULATIONS + 1))


def cluster_test(rows: SandwichRows, sigma: float) -> float:
    """The p-value that some slope's CR2 variance exceeds the model's, in which σ is ``sigma``.

    If the model holds, their ratio is about F, with Satterthwaite's degrees of freedom.
    """
    design = rows.problem.design
    if not len(design.fitted):
        return np.nan
    slopes = coefficients(design)[1 + design.fitted]
    se, df = RobustLeastSquares(rows).spread(slopes)
    ratios = (se / sigma) ** 2 / ols_variance(design, slopes)
    p_values = special.fdtrc(df, max(design.dof - design.rank, 1), ratios)
    p_values = p_values[np.isfinite(p_values)]
    return min(float(len(p_values) * p_values.min()), 1.0) if len(p_values) else np.nan


def _standardized_squares(values: Array) -> Array:
    """Each row's squares, with mean 0 and sd 1; or zeros if they are all alike."""
    largest = np.abs(values).max(axis=1, keepdims=True)
    squares = np.square(values / np.where(largest > 0, largest, 1))
    squares -= squares.mean(axis=1, keepdims=True)
    sd = np.sqrt(row_squares(squares) / squares.shape[1])[:, None]
    return squares / np.where(sd > 1e-6, sd, np.inf)


def _normal_scores(influence: Array, squares: Array) -> Array:
    """Of each term's correlation with the squared residuals.

    Both variables are skewed, and so is the sum of their products. Wilson and Hilferty's cube root
    takes that out.
    """
    root = np.sqrt(influence.shape[1])
    z = influence @ squares / root
    skew = np.maximum((influence**2 * influence).mean(axis=1) * np.mean(squares**3) / root, 1e-6)
    return 6 / skew * (np.cbrt(1 + skew * z / 2) - 1) + skew / 6
