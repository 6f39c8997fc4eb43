"""This layer's front door: the user's arguments in, a validated problem out."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from bayesridge.ground.arguments import flag, option
from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.messages import counted, listed
from bayesridge.inputs.by_column import penalty_factors, per_column
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.frames import is_dask
from bayesridge.inputs.observations import Observations, blame
from bayesridge.inputs.reading import read
from bayesridge.linear.reduced import ReducedRows, reduce_rows
from bayesridge.linear.rows import Rows
from bayesridge.linear.terms import Layout, Terms
from bayesridge.linear.working import WorkingDesign, WorkingProblem, make_problem

_UNEVEN = 20  # the ratio of column sds that draws a warning


def prepare(
    X: Any,
    y: Any,
    degree: int,
    *,
    standardize: bool | None = None,
    fit_intercept: bool = True,
    weights: Any = None,
    unpenalized: Any = None,
    penalty_factor: Any = None,
    prior_mean: Any = None,
    missing: str = "raise",
    groups: Any = None,
) -> Dataset:
    """Read, check and reduce the data. ``degree`` is the penalty's, as in :class:`Terms`."""
    option("missing", missing, ("raise", "drop"))
    scaled = standardize is not None and flag("standardize", standardize)
    fit_intercept = flag("fit_intercept", fit_intercept)
    reduced = None
    if any(map(is_dask, (X, y, weights))):
        observations, reduced = _from_dask(X, y, weights, groups, missing)
    else:
        observations = read(X, y, weights, groups, missing)
    fit_intercept &= observations.has_intercept
    if isinstance(X, str):
        from bayesridge.inputs.formula import require_margins

        require_margins(observations.encoding, fit_intercept)
    layout, renamed = _distinct_names(observations.encoding.layout)
    factors = penalty_factors(layout, unpenalized, penalty_factor)
    means = per_column(layout, prior_mean, "prior_mean", 0.0)
    if np.ndim(prior_mean) == 0 and not hasattr(prior_mean, "items"):
        means[factors == 0] = 0  # one number for all means all that have a prior
    if (clash := (means != 0) & (factors == 0)).any():
        raise ValueError(
            f"{listed(np.array(layout.names)[clash])} is unpenalized, so its prior is flat and has "
            "no mean. Remove it from prior_mean or from unpenalized."
        )
    if isinstance(observations.rows, Rows) and len(observations.rows):
        reduced = reduce_rows(observations.rows)
    if reduced is None or reduced.n < 2 + fit_intercept:
        raise ValueError(_too_few(observations, reduced.n if reduced else 0, 2 + fit_intercept))
    problem = make_problem(reduced, Terms(layout, degree, factors, means, scaled, fit_intercept))
    try:
        _require_something_to_fit(problem, reduced, observations)
    except ValueError as error:
        if observations.incomplete <= reduced.n:
            raise
        raise ValueError(
            f"{error} Only {reduced.n:,} rows are complete.{blame(observations.gaps)}"
        ) from None
    warnings = observations.warnings + renamed + _column_warnings(problem.design, standardize)
    return Dataset(observations, reduced, problem, warnings)


def _from_dask(
    X: Any, y: Any, weights: Any, groups: Any, missing: str
) -> tuple[Observations, ReducedRows | None]:
    from bayesridge.inputs.partitions import read_partitions

    if isinstance(X, str):
        raise TypeError(
            "A formula needs a table in memory. With Dask, compute the columns first and pass X "
            "and y; categorical columns are encoded as usual."
        )
    if groups is not None:
        raise TypeError(
            "groups needs the rows in memory. With Dask, pass cv= as a number of folds."
        )
    return read_partitions(X, y, weights, missing)


def _distinct_names(layout: Layout) -> tuple[Layout, list[str]]:
    """Tables have a row called ``intercept``, so a column cannot."""
    if len(set(layout.names)) < len(layout.names):
        twice = [name for name, count in Counter(layout.names).items() if count > 1]
        raise ValueError(
            f"A column and a factor's level are both called {listed(twice)}. Rename one."
        )
    if "intercept" not in layout.names:
        return layout, []
    new = "intercept_"
    while new in layout.names:
        new += "_"
    names = [new if name == "intercept" else name for name in layout.names]
    aliases = layout.aliases | {"intercept": [names.index(new)]}
    message = f"The column 'intercept' appears as {new!r}, apart from the model's own intercept."
    return replace(layout, names=names, aliases=aliases), [message]


def _too_few(observations: Observations, n: int, least: int) -> str:
    why = ""
    if left_out := observations.incomplete + observations.weightless:
        why = f" after leaving out {left_out:,} that are incomplete or have zero weight"
    return (
        f"Too few rows: the data have {counted(n, 'row')}{why}, and the fit needs {least}."
        + blame(observations.gaps)
    )


def _require_something_to_fit(
    problem: WorkingProblem, reduced: ReducedRows, observations: Observations
) -> None:
    design, terms = problem.design, problem.design.terms
    if problem.y_sd <= 4 * EPS * abs(problem.y_shift):
        raise ValueError("y is constant, so there is nothing to explain. Check which column it is.")
    if not len(design.fitted):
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
    if not len(design.penalized):
        raise ValueError("No column is left to penalize. Penalize at least one, or use ols().")
    if observations.named:
        alike = np.isclose(
            reduced.shift[:-1], reduced.shift[-1], rtol=1e-12, atol=1e-12 * problem.y_sd
        )
        for j in np.flatnonzero(alike):
            gap = np.linalg.norm(reduced.matrix[:, 1 + j] - reduced.matrix[:, -1])
            if len(terms.names) > 1 and gap <= 1e-12 * np.sqrt(problem.y_squares):
                raise ValueError(f"Column {terms.names[j]!r} of X is y itself. Drop it from X.")


def _collinear(design: WorkingDesign, observations: Observations) -> Array:
    """The redundant unpenalized columns that a factor's reference level does not account for."""
    collinear = design.redundant
    expected = design.terms.indicator
    for term in observations.encoding.factor_terms:
        if not all(part.has_indicators for part in term.parts):
            count = np.isin(collinear, term.positions).sum()
            expected[term.positions] = count <= len(term.references)
    return collinear[~expected[collinear]]


def _column_warnings(design: WorkingDesign, standardize: bool | None) -> list[str]:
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
