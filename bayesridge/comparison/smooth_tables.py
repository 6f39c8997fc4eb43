"""What an analysis says of its smooths."""

import numpy as np
import pandas as pd

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.pooled_tables import credible_limits, pooled_parts
from bayesridge.comparison.rubin import median_table
from bayesridge.frequentist.intervals.joint import JointTest, wald
from bayesridge.frequentist.pooling.smooths import SmoothFit, lack_of_fit, line_columns, smooth_fit
from bayesridge.ground.arrays import Array

_FULL = 0.9  # of its most degrees of freedom, beyond which the basis limits a curve and not λ
_PATTERN = 1e-4  # a p-value


def smooths_table(analysis: Analysis) -> pd.DataFrame:
    """A λ of infinity makes the curve a straight line."""
    pooling, posterior = pooled_parts(analysis)
    own, tests = slice(-len(pooling.smooths), None), smooth_tests(analysis)
    with np.errstate(divide="ignore"):
        lams = (analysis.sigma / analysis.level_scales[own]) ** 2
    draws = posterior.level_scales[own]
    low, high = credible_limits(draws, analysis.request.level).values()
    taus = {"tau_median": np.median(draws, axis=1), "tau_low": low, "tau_high": high}
    return pd.DataFrame({"df": tests["edf"], "lam": lams, **taus, "p_value": tests["p_value"]})


def smooth_tests(analysis: Analysis) -> pd.DataFrame:
    """Each smooth's degrees of freedom, ``edf``, and its test against no effect."""
    return median_table([_tests(own) for own in analysis.members])


def _tests(analysis: Analysis) -> pd.DataFrame:
    pooling, rows = pooled_parts(analysis)[0], []
    df = _residual_df(analysis)
    for number, (term, line) in enumerate(_places(analysis)):
        fit = smooth_fit(analysis.fitter.unpenalized.mixed, term, line)
        rows.append({"edf": fit.df, **_test(analysis, fit, number, df)._asdict()})
    return pd.DataFrame(
        rows, pd.Index([each.name for each in pooling.smooths], name="smooth"), dtype=float
    )


def small_bases(analysis: Analysis) -> list[str]:
    """A warning for each smooth whose curve bends more than its knots allow."""
    if not (pooling := analysis.pooling):
        return []
    # Related rows leave patterns of their own.
    are_related, found = analysis.errors and analysis.errors.clustered, []
    for smooth, (term, line) in zip(pooling.smooths, _places(analysis), strict=True):
        k, df = (
            len(smooth.spline.knots),
            smooth_fit(analysis.fitter.unpenalized.mixed, term, line).df,
        )
        most = (k - 1) * max(len(line) - 1, 1)
        cause = f"it uses {df:.1f} of the {most} degrees of freedom that its knots allow"
        if df < _FULL * most:
            has_pattern = (
                not are_related and lack_of_fit(analysis.fitted, term, line, df) < _PATTERN
            )
            cause = f"the residuals still follow a pattern in {smooth.x}" * has_pattern
        if cause and smooth.could_bend_more:
            found.append(
                f"k = {k} is too small for {smooth.name}: {cause}, so the curve and its bands may "
                f"miss some bends. Raise it, as in s({smooth.x}, k={2 * k})."
            )
    return found


def _places(analysis: Analysis) -> list[tuple[int, Array]]:
    """Of each smooth: its term in Z, and its line's columns."""
    pooling = pooled_parts(analysis)[0]
    lines = line_columns(analysis.data.terms, len(pooling.smooths))
    return list(enumerate(lines, len(pooling.factors)))


def _residual_df(analysis: Analysis) -> float:
    mixed, fitted = analysis.fitter.unpenalized.mixed, analysis.fitted
    if mixed.known_sigma:
        return np.inf
    return max(mixed.scales.dof - mixed.mixed.level_df(fitted.line.vector, fitted.z), 1)


def _test(analysis: Analysis, fit: SmoothFit, number: int, df: float) -> JointTest:
    """Few clusters cannot estimate the contrasts' whole covariance, so a sandwich is not inverted.

    The sum of their squares is compared with its expectation instead, by Box's approximation. The
    sandwich may raise that, and never lowers it.
    """
    if not (count := len(fit.estimates)) or analysis.confidence_method is None:
        return JointTest(np.nan, 0, np.nan, np.nan)
    if not (curves := analysis.curve_sandwich):
        return wald(fit.estimates, np.eye(count), df)
    weights = np.zeros((count, len(curves.columns.local.reference.sd)))
    weights[:, curves.columns.smooths[number]] = fit.contrasts
    stretch = curves.confidence
    weights = stretch.weights(curves.columns.of_columns(weights))
    covariance = np.eye(count) - stretch.sigma**2 * weights @ weights.T
    covariance += weights @ stretch.sandwich.meat.matrix @ weights.T
    df = np.nanmin([df, *stretch.sandwich.spread(weights).df])
    rank = max(round(np.trace(covariance) ** 2 / (covariance**2).sum()), 1)
    statistic = fit.estimates @ fit.estimates / max(np.trace(covariance), count)
    return wald(np.full(rank, np.sqrt(statistic)), np.eye(rank), df)
