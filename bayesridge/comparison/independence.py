"""What the report must say about rows that are not independent and alike."""

import numpy as np

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.family_fitter import FamilyFitter
from bayesridge.frequentist.intervals.unequal import is_understated, unequal_variance, worst_slopes
from bayesridge.ground.arrays import Array
from bayesridge.linear.rows import Rows
from bayesridge.linear.targets import Targets

_CHANCE = 0.05  # of a false alarm, once the user has said that the model's errors are in doubt


def assumptions(analysis: Analysis) -> list[str]:
    """What the intervals assume of the rows, where the call suggests a doubt. Above the table."""
    errors, found = analysis.request.errors, []
    observations = analysis.data.observations
    is_allowed_for = observations.pooling or (errors and errors.clustered)
    if observations.groups is not None and not is_allowed_for:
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


def variance_doubts(
    analysis: Analysis, columns: Array | None = None, can_pool: bool = True
) -> list[str]:
    """Where the model's own noise is wrong, and the intervals of some ``columns`` too narrow."""
    errors, fitter, data = analysis.request.errors, analysis.fitter, analysis.data
    columns = data.design.fitted if columns is None else columns
    if errors is None:
        return fitter.misfit(lambda: analysis.fitted, columns)
    method = analysis.confidence_method or (None if data.design.is_wide else fitter.method("auto"))
    slopes = data.coefficients[1 + columns]
    robust = fitter.confidence(method, errors).at(slopes, 0.5)
    if "confidence_df" not in robust:
        return []
    plain = fitter.confidence(method, None).at(slopes, 0.5)["confidence_se"]
    if data.problem.is_rounding(float(np.nansum((plain * data.design.sd[columns]) ** 2))):
        return []
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = robust["confidence_se"] / plain
    # A normal column's sandwich is as noisy as a variance from n/3 rows.
    df = np.minimum(robust["confidence_df"], data.design.n / 3)
    ratio[~is_understated(ratio, df, _CHANCE)] = np.nan
    if (
        method in ("ols", "ml")
        and not errors.clustered
        and isinstance(data.observations.rows, Rows)
    ):
        ratio[np.isnan(_beyond_leverage(analysis, slopes))] = np.nan
    if np.isnan(ratio).all():
        return []
    remedy = "give the clusters a random intercept with pooled=" if can_pool else ""
    if not errors.clustered:
        remedy = "model the variance with weights= or a transformation of y"
    if not (errors.clustered or analysis.request.is_gaussian):
        remedy = 'choose a family whose variance fits, such as "negative_binomial"'
        remedy = "" if analysis.fitted.dispersion else remedy  # it is the family already
    return [
        f"The credible intervals ignore the {errors.allows}, and are too narrow for "
        f"{worst_slopes(data.terms.named(columns), ratio)}: {errors.kind} standard errors are "
        f"up to {np.nanmax(ratio):.1f} times the model's. Read the confidence intervals"
        + (f", or {remedy}." if remedy else ".")
    ]


def _beyond_leverage(analysis: Analysis, slopes: Targets) -> Array:
    """NaN where leverage may be all: it makes a sandwich noisy, and HC3 large, under any noise."""
    data, fitter = analysis.data, analysis.fitter
    if not isinstance(fitter, FamilyFitter):
        return unequal_variance(data.problem, data.observations.rows, slopes, _CHANCE)
    local = fitter.maximum.linearization
    return unequal_variance(local.problem, local.rows, local.rebased(slopes), _CHANCE, sigma=1.0)
