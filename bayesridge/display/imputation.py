"""What the report and the methods say of completed tables."""

import numpy as np

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.combined import imputed_cells, imputed_responses
from bayesridge.ground.messages import counted, listed

_FEW = 10  # tables


def imputation_lines(analysis: Analysis) -> list[str]:
    if not analysis.members[1:]:
        return []
    count = len(analysis.members)
    found = [f"Imputed: {_gaps(analysis)}; {count} tables are combined by Rubin's rules"]
    if count < _FEW:
        found.append(f"With only {count} tables, the results move with the imputations. Use 20.")
    if rows := imputed_responses(analysis):
        found.append(
            f"The response differs between the tables in {counted(rows, 'row')}. An imputed "
            "response mostly adds noise: consider leaving those rows out."
        )
    return found


def imputation_methods(analysis: Analysis) -> list[str]:
    if not analysis.members[1:]:
        return []
    count = len(analysis.members)
    first = f"We analysed {count} completed tables, with imputations of {_gaps(analysis)}."
    if analysis.data.observations.gaps:
        first = (
            f"We imputed {_gaps(analysis)} {count} times, by chained equations on the other "
            "variables and the response, taking them as missing at random. These use ridge "
            "regression for a number and logistic for a category, with Bayesian bootstrap weights."
        )
    return [
        first,
        "We fitted each table as follows, averaged the estimates, mixed the posterior draws, and "
        "combined the frequentist intervals by Rubin's rules (Rubin 1987; Barnard and Rubin 1999). "
        "λ, τ and any tests of smooths or of proportionality are medians over the tables; "
        "the mode check and the diagnostics are the worst table's.",
    ]


def _gaps(analysis: Analysis) -> str:
    if not (cells := imputed_cells(analysis)):
        return "no predictor's values"
    rows = int(np.any(list(cells.values()), axis=0).sum())
    values = sum(int(gaps.sum()) for gaps in cells.values())
    return f"{counted(values, 'value')} of {listed(cells)} in {counted(rows, 'row')}"
