"""What the report must say about rows that are not independent and alike."""

import numpy as np

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.confidence import make_confidence
from bayesridge.frequentist.intervals.debiased import Debiased
from bayesridge.frequentist.intervals.least_squares import ols_exists
from bayesridge.frequentist.intervals.robust import RobustLeastSquares
from bayesridge.frequentist.intervals.unequal import is_understated, unequal_variance
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed

_CHANCE = 0.05  # of a false alarm, once the user has said that the model's errors are in doubt


def assumptions(analysis: Analysis) -> list[str]:
    """What the intervals assume of the rows, where the call suggests a doubt. Above the table."""
    errors, found = analysis.request.errors, []
    if analysis.data.observations.groups is not None and not (errors and errors.clustered):
        found.append(
            "All intervals assume independent rows: groups only keeps rows together in the folds. "
            "If the rows of a group are related, pass clusters instead."
        )
    if errors:
        which = "confidence and sampling" if analysis.confidence_method else "sampling"
        found.append(
            f"The {which} intervals allow for {errors.allows} ({errors.kind}). The credible ones "
            "are the model's own, and do not."
        )
    if errors and errors.clustered and analysis.choice and not analysis.request.folded:
        found.append(
            f"λ was chosen by {analysis.request.criterion}, which takes the rows as independent. "
            'lam="cv" keeps each cluster together.'
        )
    return found


def credible_too_narrow(analysis: Analysis) -> list[str]:
    """Where the sandwich that was asked for shows that the model's noise is wrong."""
    data, errors = analysis.data, analysis.request.errors
    if errors is None:
        return []
    method = analysis.confidence_method or ("ols" if ols_exists(data.design) else None)
    robust = analysis.confidence
    if method != analysis.confidence_method:
        robust = make_confidence(
            data.problem, method, None, analysis.scores, analysis.sandwich_rows
        )
    slopes = data.coefficients[1 + data.design.fitted]
    if isinstance(robust, RobustLeastSquares) and not robust.plain.is_exact_fit:
        plain = robust.plain.at(slopes, 0.5)["confidence_se"]
    elif isinstance(robust, Debiased):
        plain = Debiased(data.problem, robust.nodewise, None).spread(slopes).se
    else:
        return []
    se, df = robust.spread(slopes)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = se / plain
    # A normal column's sandwich is as noisy as a variance from n/3 rows.
    ratio[~is_understated(ratio, np.minimum(df, data.design.n / 3), _CHANCE)] = np.nan
    if np.isnan(ratio).all():
        return []
    remedy = (
        "give the clusters a random intercept with pooled="
        if errors.clustered
        else "model the variance with weights= or a transformation of y"
    )
    return [
        f"The credible intervals ignore the {errors.allows}, and are too narrow for "
        f"{_worst(analysis, ratio)}: {errors.kind} standard errors are up to "
        f"{np.nanmax(ratio):.1f} times the model's. Read the confidence intervals, or {remedy}."
    ]


def unasked_errors(analysis: Analysis) -> list[str]:
    """Where no errors were asked for, but unequal variance makes a slope's intervals too narrow."""
    data = analysis.data
    if analysis.request.errors or data.design.is_wide or not ols_exists(data.design):
        return []
    slopes = data.coefficients[1 + data.design.fitted]
    ratio = unequal_variance(data.problem, data.observations.rows, slopes)
    if np.isnan(ratio).all():
        return []
    return [
        f"The residuals have unequal variance, so the intervals are too narrow for "
        f"{_worst(analysis, ratio)}: robust standard errors are up to {np.nanmax(ratio):.1f} times "
        'the model\'s. Pass errors="robust", or model the variance with weights= or a '
        "transformation of y."
    ]


def _worst(analysis: Analysis, ratio: Array) -> str:
    """The slopes whose ratio is not NaN, the largest first."""
    order = np.argsort(-ratio)[: np.count_nonzero(~np.isnan(ratio))]
    return listed(analysis.data.terms.named(analysis.data.design.fitted[order]))
