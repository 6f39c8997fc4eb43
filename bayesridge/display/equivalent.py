"""The scikit-learn call that reproduces an estimate, where there is one."""

from bayesridge.comparison.analysis import Analysis
from bayesridge.frequentist.penalties.base import Equivalent


def in_scikit_learn(analysis: Analysis) -> str:
    """The call, and what it must be given."""
    data, equivalent = analysis.data.unstacked, analysis.penalty.equivalent
    terms = data.terms
    if data.observations.pooling:
        return "scikit-learn has no equivalent with pooled"
    if (terms.penalty_factor != 1).any() or terms.prior_mean.any():
        return "scikit-learn has no equivalent with unpenalized, penalty_factor or prior_mean"
    if terms.bounds:
        return "scikit-learn has no equivalent with bounds"
    if extras := sorted({"offset", "trials"} & data.observations.extras.keys()):
        return f"scikit-learn has no equivalent with {' or '.join(extras)}"
    if not (call := equivalent and _call(analysis, equivalent)):
        return "scikit-learn has no equivalent"
    weighted, columns = data.observations.weighted, []
    if terms.standardize and not terms.indicator.all():
        kind = "numeric columns" if terms.indicator.any() else "columns"
        spread = "sd" if terms.fit_intercept else "root mean square"
        if weighted or not terms.fit_intercept:
            columns.append(f"{kind} divided by their {'weighted ' if weighted else ''}{spread}")
        else:
            columns.append(f"standardized {kind}")
    if terms.indicator.any():
        columns.append("an unscaled 0/1 column for each level in the table")
    if columns:
        call += f" on {' and '.join(columns)}"
    return f"in scikit-learn this is {call}{', with sample_weight' if weighted else ''}"


def _call(analysis: Analysis, equivalent: Equivalent) -> str | None:
    lam, weight, family = analysis.solution.lam, analysis.data.design.weight, analysis.family
    rest = "" if analysis.data.unstacked.terms.fit_intercept else ", fit_intercept=False"
    call = family.in_scikit_learn(lam, weight, equivalent)
    return call and f"{call[:-1]}{rest})"
