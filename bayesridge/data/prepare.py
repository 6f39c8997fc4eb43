"""The data layer's front door: the user's arguments in, a validated problem out."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.data.compact import Compact, compress
from bayesridge.data.design import Design, Problem, make_problem
from bayesridge.data.encoding import Encoding, Layout
from bayesridge.data.reading import read, read_new
from bayesridge.data.rows import Rows, RowSource
from bayesridge.data.tables import is_dask
from bayesridge.data.targets import Targets, coefficients
from bayesridge.data.terms import Terms, penalty_factors, per_column
from bayesridge.ground.arguments import flag, option
from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.messages import counted, listed
from bayesridge.ground.penalty import PENALTIES

_UNEVEN = 20  # the ratio of column sds that draws a warning


@dataclass(frozen=True)
class Source:
    """Where the rows came from."""

    encoding: Encoding
    rows: RowSource
    named: bool
    incomplete: int
    weightless: int
    weighted: bool
    index: pd.Index | None = None  # these three exist only for rows in memory
    kept: Array | None = None
    groups: Array | None = None


@dataclass(frozen=True)
class Data:
    """The encoding, the rows and the reduction, with what the user should be told of them."""

    source: Source
    compact: Compact
    problem: Problem
    warnings: list[str]

    @property
    def design(self) -> Design:
        return self.problem.design

    @property
    def terms(self) -> Terms:
        return self.design.terms

    @cached_property
    def coefficients(self) -> Targets:
        return coefficients(self.design)

    def rows_in_memory(self, purpose: str) -> Rows:
        """The rows, for work that cannot do without them."""
        if not isinstance(self.source.rows, Rows):
            raise ValueError(
                f"{purpose} needs the rows in memory, and these stay in Dask partitions. "
                "Fit a sample of the rows that fits in memory for it."
            )
        return self.source.rows

    def new_rows(self, X: Any) -> tuple[Array, pd.Index]:
        """New rows in the training encoding, and their index."""
        return read_new(self.source.encoding, self.source.named, X)


def prepare(
    X: Any,
    y: Any,
    penalty: str,
    *,
    standardize: bool | None = None,
    fit_intercept: bool = True,
    weights: Any = None,
    unpenalized: Any = None,
    penalty_factor: Any = None,
    prior_mean: Any = None,
    missing: str = "raise",
    groups: Any = None,
) -> Data:
    """Read, check and reduce the data."""
    option("penalty", penalty, PENALTIES)
    option("missing", missing, ("raise", "drop"))
    scaled = standardize is not None and flag("standardize", standardize)
    fit_intercept = flag("fit_intercept", fit_intercept)
    compact = None
    if any(map(is_dask, (X, y, weights))):
        source, compact = _from_dask(X, y, weights, groups, missing)
    else:
        r = read(X, y, weights, groups, missing)
        counts = r.incomplete, r.weightless, weights is not None
        source = Source(r.encoding, r.rows, r.named, *counts, r.index, r.kept, r.groups)
        fit_intercept &= r.has_intercept
    layout, warnings = _distinct_names(source.encoding.layout)
    factors = penalty_factors(layout, unpenalized, penalty_factor)
    means = per_column(layout, prior_mean, "prior_mean", 0.0)
    if np.ndim(prior_mean) == 0 and not hasattr(prior_mean, "items"):
        means[factors == 0] = 0  # one number for all means all that have a prior
    if (clash := (means != 0) & (factors == 0)).any():
        raise ValueError(
            f"{listed(np.array(layout.names)[clash])} is unpenalized, so its prior is flat and has "
            "no mean. Remove it from prior_mean or from unpenalized."
        )
    if isinstance(source.rows, Rows) and len(source.rows):
        compact = compress(source.rows)
    if compact is None or compact.n < 2 + fit_intercept:
        raise ValueError(_too_few(source, compact.n if compact else 0, 2 + fit_intercept))
    problem = make_problem(compact, Terms(layout, penalty, factors, means, scaled, fit_intercept))
    _require_something_to_fit(problem, compact, source)
    warnings += _column_warnings(problem.design, standardize)
    return Data(source, compact, problem, warnings)


def _from_dask(
    X: Any, y: Any, weights: Any, groups: Any, missing: str
) -> tuple[Source, Compact | None]:
    from bayesridge.data.partitions import read_partitions

    if isinstance(X, str):
        raise TypeError(
            "A formula needs a table in memory. With Dask, compute the columns first and pass X "
            "and y; categorical columns are encoded as usual."
        )
    if groups is not None:
        raise TypeError(
            "groups needs the rows in memory. With Dask, pass cv= as a number of folds."
        )
    parts, compact, *dropped = read_partitions(X, y, weights, missing)
    named = hasattr(X, "columns")
    return Source(
        parts.encoding, parts, named, dropped[0], dropped[1], weights is not None
    ), compact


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
    groups = layout.groups | {"intercept": [names.index(new)]}
    message = f"The column 'intercept' appears as {new!r}, apart from the model's own intercept."
    return replace(layout, names=names, groups=groups), [message]


def _too_few(source: Source, n: int, least: int) -> str:
    left_out = source.incomplete + source.weightless
    why = f" after leaving out {left_out:,} that are incomplete or have zero weight" * bool(
        left_out
    )
    return f"Too few rows: the data have {counted(n, 'row')}{why}, and the fit needs {least}."


def _require_something_to_fit(problem: Problem, compact: Compact, source: Source) -> None:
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
    if len(collinear := design.redundant[~terms.indicator[design.redundant]]):
        raise ValueError(
            f"The unpenalized column {listed(terms.named(collinear))} is a combination of other "
            "unpenalized ones, so nothing determines its coefficient. Drop it or penalize it."
        )
    if not len(design.penalized):
        raise ValueError("No column is left to penalize. Penalize at least one, or use ols().")
    if source.named:
        alike = np.isclose(
            compact.shift[:-1], compact.shift[-1], rtol=1e-12, atol=1e-12 * problem.y_sd
        )
        for j in np.flatnonzero(alike):
            gap = np.linalg.norm(compact.matrix[:, 1 + j] - compact.matrix[:, -1])
            if len(terms.names) > 1 and gap <= 1e-12 * np.sqrt(problem.y_squares):
                raise ValueError(f"Column {terms.names[j]!r} of X is y itself. Drop it from X.")


def _column_warnings(design: Design, standardize: bool | None) -> list[str]:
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
