"""This layer's front door: the user's arguments in, a validated problem out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesridge.ground.arguments import flag, option
from bayesridge.ground.messages import counted, listed
from bayesridge.inputs.by_column import penalty_factors, per_column, read_bounds
from bayesridge.inputs.checks import (
    column_warnings,
    enough_rows,
    offset_warnings,
    require_something_to_fit,
)
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.formula import FormulaEncoding, require_margins
from bayesridge.inputs.frames import dense, is_dask
from bayesridge.inputs.observations import Observations, missing_summary
from bayesridge.inputs.reading import read_arrays, read_formula
from bayesridge.inputs.responses import STACKED, Response, read_response
from bayesridge.inputs.weights import apply_weight_kind
from bayesridge.linear.reduced import ReducedRows, reduce_rows
from bayesridge.linear.rows import Rows
from bayesridge.linear.terms import Layout, Terms
from bayesridge.linear.working import make_problem

MISSING = ("raise", "drop", "impute")
_MOST_FREE = 100  # unpenalized columns of a sparse design, which are held dense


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
    clusters: Any = None,
    offset: Any = None,
    exposure: Any = None,
    weight_kind: str | None = None,
    response: str = "numbers",
    trials: Any = None,
    event: Any = None,
    pooled: Sequence[str] = (),
    strata: Any = None,
    bounds: Any = None,
    may_be_sparse: bool = False,
) -> Dataset:
    """Read, check and reduce the data. ``degree`` is the penalty's, as in :class:`Terms`.

    ``pooled`` is without a formula's own terms. ``response`` is a kind of ``responses.py``. The
    reduction and the working problem are of ``Rows.y``, so for all but numbers only their design is
    the model's.
    """
    option("missing", missing, MISSING)
    scaled = standardize is not None and flag("standardize", standardize)
    fit_intercept = flag("fit_intercept", fit_intercept)
    extras = dict(weights=weights, groups=groups, clusters=clusters, offset=offset, trials=trials)
    extras |= {"exposure": exposure, "strata": _crossed(strata)}
    if strata is not None and response != "survival":
        raise ValueError(
            'strata belongs to family="cox", where each stratum has its own baseline hazard. In '
            "this family, add the factor as a column."
        )
    given = {name: value for name, value in extras.items() if value is not None}
    rule = read_response(response, event, has_trials=trials is not None)
    if exposure is not None and response != "counts":
        other = "trials= for the number of trials" if response == "labels" else "weights="
        raise ValueError(
            'exposure belongs to family="poisson" and family="negative_binomial", where it '
            f"multiplies the expected count. Pass one of those, or use offset= or {other}."
        )
    observations, reduced = _read(X, y, given, missing, rule, pooled, may_be_sparse)
    observations = _with_arguments(observations, given)
    observations, reduced = apply_weight_kind(observations, reduced, weight_kind)
    fit_intercept &= observations.has_intercept
    fit_intercept |= response == "survival"  # the baseline hazard centres the columns, as one does
    if isinstance(observations.encoding, FormulaEncoding):
        require_margins(observations.encoding, fit_intercept)
    layout, renamed = _distinct_names(observations.encoding.layout)
    lines = np.zeros(len(layout.lines))
    factors = np.r_[penalty_factors(layout.plain, unpenalized, penalty_factor), lines]
    means = np.r_[per_column(layout.plain, prior_mean, "prior_mean", 0.0), lines]
    if np.ndim(prior_mean) == 0 and not hasattr(prior_mean, "items"):
        means[factors == 0] = 0  # one number for all means all that have a prior
    if (clash := (means != 0) & (factors == 0)).any():
        raise ValueError(
            f"{listed(np.array(layout.names)[clash])} is unpenalized, so its prior is flat and has "
            "no mean. Remove it from prior_mean or from unpenalized."
        )
    if (
        isinstance(rows := observations.rows, Rows)
        and rows.is_sparse
        and (factors == 0).sum() > _MOST_FREE
    ):
        encoding = replace(observations.encoding, is_sparse=False)
        observations = replace(observations, rows=replace(rows, X=dense(rows.X)), encoding=encoding)
    if isinstance(observations.rows, Rows) and len(observations.rows):
        reduced = reduce_rows(observations.rows)
    reduced = enough_rows(observations, reduced, 2 + fit_intercept)
    limits = read_bounds(layout.plain, bounds, factors)
    problem = make_problem(
        reduced, Terms(layout, degree, factors, means, scaled, fit_intercept, limits)
    )
    try:
        require_something_to_fit(problem, observations)
    except ValueError as error:
        if observations.incomplete <= reduced.n:
            raise
        raise ValueError(
            f"{error} Only {reduced.n:,} rows are complete."
            + missing_summary(observations.tally.gaps)
        ) from None
    warnings = observations.warnings + renamed + column_warnings(problem.design, standardize)
    if empty := observations.tally.empty:
        warnings.append(f"Left out {counted(empty, 'row')} with nothing in any column.")
    return Dataset(observations, reduced, problem, warnings + offset_warnings(observations))


def _read(
    X: Any,
    y: Any,
    given: dict[str, Any],
    missing: str,
    response: Response,
    pooled: Sequence[str],
    may_be_sparse: bool,
) -> tuple[Observations, ReducedRows | None]:
    """The observations and, if they are in Dask, their reduction."""
    if y is None and not isinstance(X, str):
        raise TypeError("y is missing. Pass X and y, or a formula and a table.")
    lazy = [name for name, value in {"X": X, "y": y, **given}.items() if is_dask(value)]
    if not lazy:
        read = read_formula if isinstance(X, str) else read_arrays
        return read(X, y, given, missing, response, pooled, may_be_sparse), None
    if response.kind in STACKED:
        raise TypeError(
            f"The Cox, ordinal and multinomial families need the rows in memory, and {lazy[0]} is "
            "a Dask collection. Call .compute() on it."
        )
    if missing == "impute":
        raise TypeError(
            f'missing="impute" needs the rows in memory, and {lazy[0]} is a Dask collection. Call '
            '.compute() on it, or pass missing="drop".'
        )
    if pooled:
        raise TypeError(
            f"pooled needs the rows in memory, and {lazy[0]} is a Dask collection. Call .compute() "
            "on it, or pass the factor as clusters instead."
        )
    from bayesridge.inputs.partitions import read_partitions

    if isinstance(X, str):
        raise TypeError(
            "A formula needs a table in memory. With Dask, compute the columns first and pass X "
            "and y; categorical columns are encoded as usual."
        )
    if "groups" in given:
        raise TypeError(
            "groups needs the rows in memory. With Dask, pass cv= as a number of folds."
        )
    if lazy[0] != "X":
        raise TypeError(f"{lazy[0]} is a Dask collection but X is not. Call .compute() on it.")
    return read_partitions(X, y, given, missing, response)


def _crossed(strata: Any) -> Any:
    """A short list of names stands for their combinations."""
    are_names = isinstance(strata, list | tuple) and all(isinstance(each, str) for each in strata)
    return ":".join(strata) if are_names and 0 < len(set(strata)) == len(strata) < 6 else strata


def _with_arguments(observations: Observations, given: dict[str, Any]) -> Observations:
    """Note the per-row arguments. An offset that is more than a column as it stands has no name."""
    names = {name: value if isinstance(value, str) else None for name, value in given.items()}
    needed = {name: column for name, column in names.items() if name in ("exposure", "offset")}
    if "exposure" in names or observations.encoding.offsets:
        names["offset"] = None
    return replace(observations, extras=observations.extras | names, offset_arguments=needed)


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
    aliases = {name: [names.index(new)] for name in (new, "intercept")} | layout.aliases
    message = f"The column 'intercept' appears as {new!r}, apart from the model's own intercept."
    return replace(layout, names=names, aliases=aliases), [message]
