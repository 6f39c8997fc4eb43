"""Where the credible and the confidence intervals agree, where they differ, and why."""

import numpy as np
import pandas as pd

from bayesridge.comparison.analysis import Analysis
from bayesridge.frequentist.intervals.least_squares import ols_variance
from bayesridge.ground.messages import joined

_COLLINEAR = 2.5  # a variance inflation factor
_ALIKE, _SHIFTED = 3 / 4, 1 / 8  # of the confidence interval's width


def agreement(analysis: Analysis, slopes: pd.DataFrame, null: int) -> str:
    """``null`` is how the table writes no effect. Empty if no slope has both intervals."""
    free = slopes.drop(list(analysis.data.terms.bounds), errors="ignore")  # a bound fixes a sign
    both = free.dropna(subset=["credible_low", "confidence_low"]).sort_values("p_value")
    if both.empty:
        return ""
    credible, confident = (
        (both[f"{kind}_low"] > 0).astype(int) - (both[f"{kind}_high"] < 0)
        for kind in ("credible", "confidence")
    )
    width = both["confidence_high"] - both["confidence_low"]
    widths = (both["credible_high"] - both["credible_low"]) / width
    shifts = (both["mean"] - both["confidence_estimate"]).abs() / width
    shared, differ = _shared(credible[credible == confident], null), credible != confident
    if differ.any():
        is_close = (shifts[differ] < 0.1).all() and widths[differ].between(0.85, 1.2).all()
        why = (
            ", but the two nearly coincide"
            if is_close
            else _why(analysis, both[differ], widths[differ])
        )
        return f"{shared}{_disputed(credible[differ], confident[differ], null)}{why}."
    kinds = {
        "narrower": widths < _ALIKE,
        "wider": widths > 1 / _ALIKE,
        "shifted": shifts > _SHIFTED,
    }
    for how, apart in kinds.items():
        if apart.any():
            why = _why(analysis, both[apart], widths[apart])
            return f"{shared}The credible interval is {how} for {_few(both.index[apart])}{why}."
    return f"{shared}The two are much alike, so the prior matters little."


def _why(analysis: Analysis, slopes: pd.DataFrame, widths: pd.Series) -> str:
    """A prior seldom widens an interval. ``widths`` are the credible over the confidence one's."""
    if widths.median() < 1.2:
        return f", {_cause(analysis, slopes)}"
    if analysis.errors:
        return ", because a sandwich may narrow only the confidence interval"
    return ", because the posterior averages over the pooled sds" * bool(analysis.pooling)


def outside(analysis: Analysis, slopes: pd.DataFrame) -> str:
    """A chosen λ and a learned τ can shrink by very different amounts."""
    beyond = slopes.query("estimate < credible_low or estimate > credible_high").index
    beyond = beyond.difference(list(analysis.data.terms.bounds), sort=False)
    if beyond.empty or not (analysis.learns_tau and analysis.choice and analysis.request.from_lam):
        return ""
    return (
        f"The estimate is outside the credible interval for {_few(beyond)}: a criterion chose λ, "
        "while the posterior learns its own shrinkage."
    )


def moved(analysis: Analysis, slopes: pd.DataFrame) -> str:
    """The table has no unpenalized estimate, and a reader may take the penalized one for it."""
    design = analysis.data.design
    if analysis.confidence_method == "debiased":  # which has no unpenalized fit either
        return ""
    clear = slopes.query("confidence_low > 0 or confidence_high < 0").sort_values("p_value")
    far = clear.query("abs(estimate - confidence_estimate) > confidence_se").index
    far = far.difference([*design.terms.bounds, *design.terms.named(design.free)], sort=False)
    if far.empty or not analysis.is_penalized:
        return ""
    return (
        f"The penalty moves the estimate for {_few(far)} by over a standard error. "
        "To spare a variable, list it in unpenalized=."
    )


def _few(names: pd.Index, most: int = 3) -> str:
    quoted = [repr(str(name)) for name in names]
    if len(quoted) > most:
        quoted[most - 1 :] = [f"{len(quoted) - most + 1:,} more"]
    return joined(quoted)


def _shared(signs: pd.Series, null: int) -> str:
    """A sign is 0 where both intervals include the null."""
    clear, unclear = signs.index[signs != 0], signs.index[signs == 0]
    if not len(clear):
        return f"Both intervals include {null} for {_few(unclear)}. " if len(unclear) else ""
    others = _few(unclear) if len(unclear) == 1 else f"{len(unclear):,} others"
    rest = f"; both include it for {others}" if len(unclear) else ""
    return f"Both intervals exclude {null} for {_few(clear, 4)}{rest}. "


def _disputed(credible: pd.Series, confident: pd.Series, null: int) -> str:
    cases = {
        f"only the credible interval excludes {null}": confident == 0,
        f"only the confidence interval excludes {null}": credible == 0,
        "the two have opposite signs": credible * confident < 0,
    }
    text = ", and ".join(
        f"{how} for {_few(mask.index[mask])}" for how, mask in cases.items() if mask.any()
    )
    return text[0].upper() + text[1:]


def _cause(analysis: Analysis, slopes: pd.DataFrame) -> str:
    """The first that applies, of those that make a prior matter."""
    design, names = analysis.data.design, slopes.index
    tails = slopes[["credible_low", "credible_high"]].sub(slopes["mean"], axis=0).abs()
    is_skewed = (tails.max(axis=1) / tails.min(axis=1)).median() > 1.15
    if analysis.conflict:
        return "because the prior is too narrow for these data"
    if analysis.confidence_method in ("firth", "weak_ridge"):
        return "because with few events per column the prior decides much"
    if design.unstacked.is_wide:
        return "because with more columns than rows the prior decides much"
    if np.median(_inflation(analysis, names)) > _COLLINEAR:
        return "because the prior steadies slopes that collinearity leaves uncertain"
    if design.terms.bounds:
        return "because only the posterior obeys the bounds"
    if analysis.confidence_method == "ml" and is_skewed:
        return "because the posterior is skewed, and the confidence interval is symmetric"
    if np.isin(names, design.terms.named(design.free)).all():
        return "because the prior shrinks the other slopes"
    return "because of the prior's shrinkage"


def _inflation(analysis: Analysis, names: pd.Index) -> np.ndarray:
    """The variance inflation factors of numeric columns, and 1 for all others."""
    data = analysis.data.unstacked
    design, found = data.design, np.ones(len(names))
    if design.is_sparse:
        return found
    own = names.str.split(": ", n=1).str[-1] if analysis.data.observations.classes else names
    columns = pd.Index(data.terms.names).get_indexer(own)
    known = (columns >= 0) & ~data.terms.indicator[columns]
    variances = ols_variance(design, data.coefficients[1 + columns[known]])
    found[known] = np.nan_to_num(
        variances * design.weight * design.sd[columns[known]] ** 2, nan=np.inf
    )
    return found
