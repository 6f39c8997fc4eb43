"""Whether the data, once read, leave anything to fit, and what in them deserves a warning."""

from typing import Any

import numpy as np
from scipy.special import xlogy

from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.messages import counted, listed
from bayesridge.inputs.observations import Observations, missing_summary
from bayesridge.inputs.responses import one_class_message
from bayesridge.linear.reduced import ReducedRows
from bayesridge.linear.rows import Rows, RowSource, add_up
from bayesridge.linear.working import WorkingDesign, WorkingProblem

_UNEVEN = 20  # the ratio of column sds that draws a warning
# Spans of the offset. At the first, one row's exposure is 7e10 times another's.
_DOUBTFUL, _ABSURD = 25.0, 100.0


def enough_rows(observations: Observations, reduced: ReducedRows | None, least: int) -> ReducedRows:
    if reduced is not None and reduced.n >= least:
        return reduced
    n, why = reduced.n if reduced else 0, ""
    if left_out := observations.incomplete + observations.weightless:
        why = f" after leaving out {left_out:,} that are incomplete or have zero weight"
    raise ValueError(
        f"Too few rows: the data have {counted(n, 'row')}{why}, and the fit needs {least}."
        + missing_summary(observations.tally.gaps)
    )


def require_something_to_fit(problem: WorkingProblem, observations: Observations) -> None:
    design, terms = problem.design, problem.design.terms
    _require_variety(observations)
    varying_rate = observations.response != "numbers" and "offset" in observations.extras
    # Equal shares of successes still hold both outcomes.
    varies = varying_rate or "trials" in observations.extras or observations.response == "survival"
    if problem.y_sd <= 4 * EPS * abs(problem.y_shift) and not varies:
        raise ValueError("y is constant, so there is nothing to explain. Check which column it is.")
    if not len(design.fitted) and not observations.pooling:
        raise ValueError(
            f"Every column of X is constant: {listed(terms.names)}. Add one that varies."
        )
    if design.dof < 1:
        raise ValueError(
            f"Too few rows: {design.n:,} rows cannot fit the unpenalized columns with any to "
            "spare. Penalize more of them."
        )
    if len(collinear := _collinear(design, observations)):
        raise ValueError(
            f"The unpenalized column {listed(terms.named(collinear))} is a combination of other "
            "unpenalized ones, so nothing determines its coefficient. Drop it or penalize it."
        )
    if observations.named and len(terms.names) > 1:
        for j in sorted(observations.tally.copies):
            raise ValueError(f"Column {terms.names[j]!r} of X is y itself. Drop it from X.")


def _require_variety(observations: Observations) -> None:
    """Two classes, a count above 0, and two clusters."""
    distinct = dict(observations.tally.distinct)
    y = distinct.pop("y")
    if observations.response == "labels" and observations.labels and y in ({0}, {1}):
        raise ValueError(one_class_message("y", f"is a {observations.labels[y == {1}]}"))
    if observations.response == "counts" and y == {0}:
        raise ValueError("Every count in y is 0, so there is no rate. Check which column it is.")
    for name, labels in distinct.items():
        if len(labels) == 1:
            raise ValueError(
                f"{name} puts every row in one cluster, but clustered errors come from how "
                "clusters differ. Cluster by a column that varies, or leave clusters out."
            )


def _collinear(design: WorkingDesign, observations: Observations) -> Array:
    """The redundant unpenalized columns that a factor's reference level does not account for."""
    collinear = design.redundant
    expected = design.terms.indicator
    for term in observations.encoding.factor_terms:
        if not all(part.has_indicators for part in term.parts):
            count = np.isin(collinear, term.positions).sum()
            expected[term.positions] = count <= len(term.first_levels)
    return collinear[~expected[collinear]]


def column_warnings(design: WorkingDesign, standardize: bool | None) -> list[str]:
    terms, warnings = design.terms, []
    if len(design.constant):
        warnings.append(
            f"Constant, so left out of the fit with an estimate of 0: "
            f"{listed(terms.named(design.constant))}."
        )
    for name in {"Unnamed: 0", "__index_level_0__"}.intersection(terms.names):
        warnings.append(
            f"The column {name!r} is used as a predictor, but is probably a saved row index. "
            "Drop it."
        )
    numeric = design.penalized[~terms.indicator[design.penalized]]
    if standardize is None and len(numeric):
        low, high = numeric[design.sd[numeric].argmin()], numeric[design.sd[numeric].argmax()]
        if (ratio := design.sd[high] / design.sd[low]) > _UNEVEN:
            warnings.append(
                f"The sd of {terms.names[high]!r} is {ratio:,.0f} times that of "
                f"{terms.names[low]!r}, so one penalty shrinks them very unequally. Pass "
                "standardize=True, or standardize=False to keep these units."
            )
    return warnings


def offset_warnings(observations: Observations) -> list[str]:
    """Under a log or logit link, refuse an absurd offset, and warn of a doubtful one."""
    if observations.response == "numbers" or "offset" not in observations.extras:
        return []
    if "offset" not in observations.offset_arguments and not observations.encoding.offsets:
        return []  # it is an exposure's logarithm
    remedy = "pass it as exposure=, which takes the logarithm"
    if observations.response != "counts":
        remedy = "take its logarithm"
    low, high = observations.rows.reduce(lambda rows: _ends([rows.offset]), _ends)
    message = (
        f"offset runs from {low:.4g} to {high:.4g}, a span of {high - low:.4g} on the link's "
        f"scale, so it multiplies one row's rate or odds by 10^{(high - low) / np.log(10):.0f} "
        f"against another's. If it is an exposure, {remedy}."
    )
    if high - low > _ABSURD:
        raise ValueError(message)
    if high - low > _DOUBTFUL and low >= 0:
        return [message]
    if observations.response == "counts" and low > 0 and _is_better_as_log(observations.rows):
        return [f"The counts are about proportional to offset. If it is an exposure, {remedy}."]
    return []


def _is_better_as_log(rows: RowSource) -> bool:
    """By the Poisson deviance of an intercept beside the offset, and beside its logarithm."""

    def sums(block: Rows) -> tuple[Array, ...]:
        assert block.offset is not None
        both, wy = np.array([block.offset, np.log(block.offset)]), block.w * block.y
        return wy.sum(), block.w @ xlogy(block.y, block.y), both @ wy, np.exp(both) @ block.w

    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        total, saturated, linear, means = rows.reduce(sums, add_up)
        as_given, as_log = saturated - linear - xlogy(total, total / means)
    return bool(as_given > 4 * as_log + 25)


def _ends(parts: list[Any]) -> Array:
    """The least and the greatest value."""
    values = np.concatenate(parts)
    return np.array([values.min(), values.max()])
