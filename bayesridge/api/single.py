"""The frequentist view on its own: one penalized estimate."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from bayesridge.api.options import DataOptions, prepared
from bayesridge.api.shown import Shown
from bayesridge.comparison.pairs import read_pair
from bayesridge.comparison.summaries import term_index
from bayesridge.display.document import Document
from bayesridge.display.study_reports import fit_report
from bayesridge.frequentist.penalties.base import Penalty, solve, zero_lam_warnings
from bayesridge.frequentist.solution import Solution, stalls
from bayesridge.ground.arguments import positive
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import warn
from bayesridge.ground.parallel import computing
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.encoding import Encoding
from bayesridge.inputs.reading import read_new
from bayesridge.linear.targets import predictions


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Shown):
    """A point estimate from :func:`fit`, :func:`ols`, :func:`ridge` or :func:`lasso`.

    Attributes
    ----------
    estimate : pandas.Series
        The slopes, by column name, in the data's units.
    intercept : float
    df : float
        The slopes' degrees of freedom.
    rss : float
        The residual sum of squares, weighted if the rows are.
    """

    estimate: pd.Series
    intercept: float
    df: float
    rss: float
    _title: str
    _encoding: Encoding
    _named: bool
    _line: tuple[Array, float, Array]  # the columns' means, the response there, and the slopes

    def predict(self, X: Any) -> pd.Series:
        """The fitted mean response at each row of X."""
        matrix, index = read_new(self._encoding, self._named, X)
        shift, level, slopes = self._line
        return pd.Series(level + (matrix - shift) @ slopes, index=index, name="estimate")

    def _document(self) -> Document:
        return fit_report(self._title, self.estimate, self.intercept, self.df, self.rss)


def make_fit(data: Dataset, penalty: Penalty, solution: Solution) -> Fit:
    design, observations = data.design, data.observations
    values = data.coefficients.at(data.problem, solution.theta)
    level = float(predictions(design, design.shift[None]).at(data.problem, solution.theta)[0])
    title = (
        f"{penalty.name.capitalize()} at λ = {solution.lam:.6g}"
        if solution.lam
        else "Least squares"
    )
    estimate = pd.Series(values[1:].copy(), index=term_index(data.terms.names), name="estimate")
    line = design.shift, level, values[1:]
    return Fit(
        estimate,
        float(values[0]),
        solution.df,
        solution.rss,
        title,
        observations.encoding,
        observations.named,
        line,
    )


def fit(
    X: Any,
    y: Any,
    lam: float,
    *,
    penalty: str = "ridge",
    l1_ratio: float | None = None,
    **options: Unpack[DataOptions],
) -> Fit:
    """The penalized estimate alone, for any penalty.

    Parameters
    ----------
    X, y, penalty, l1_ratio, **options
        As in :func:`compare`.
    lam : float
        λ, at least 0.

    Examples
    --------
    >>> fit([0, 1, 2, 3], [1, 3, 5, 7], lam=2, penalty="elastic_net").estimate.round(6).tolist()
    [1.5]
    """
    lam, kind = positive("lam", lam, or_zero=True), read_pair(penalty, l1_ratio=l1_ratio).penalty
    with computing():
        data = prepared(X, y, kind, options if lam else {"standardize": False} | options)
        warn(*zero_lam_warnings(kind, data.design, np.array([lam])))
        solution = solve(kind, data.problem, lam)
        warn(*stalls(solution.converged))
        return make_fit(data, kind, solution)


def ols(X: Any, y: Any, **options: Unpack[DataOptions]) -> Fit:
    """Minimize ‖y − α − Xβ‖².

    Where that has many solutions, this warns and returns the one of smallest norm.

    Parameters
    ----------
    X, y, **options
        The data and the data options, as in :func:`compare`.

    Examples
    --------
    >>> ols([0, 1, 2, 3], [1, 3, 5, 7]).predict([10]).round(6).tolist()
    [21.0]
    """
    return fit(X, y, 0, penalty="ridge", **options)


def ridge(X: Any, y: Any, lam: float, **options: Unpack[DataOptions]) -> Fit:
    """Minimize ½‖y − α − Xβ‖² + (λ/2)‖β‖².

    Parameters
    ----------
    X, y, **options
        The data and the data options, as in :func:`compare`.
    lam : float
        λ, at least 0. It is scikit-learn's ``alpha``.

    Examples
    --------
    >>> ridge([0, 1, 2, 3], [1, 3, 5, 7], lam=5).estimate.round(6).tolist()
    [1.0]
    """
    return fit(X, y, lam, penalty="ridge", **options)


def lasso(X: Any, y: Any, lam: float, **options: Unpack[DataOptions]) -> Fit:
    """Minimize ½‖y − α − Xβ‖² + λ‖β‖₁, with exact zeros.

    Parameters
    ----------
    X, y, **options
        The data and the data options, as in :func:`compare`.
    lam : float
        λ, at least 0. It is n times scikit-learn's ``alpha``.

    Examples
    --------
    >>> lasso([0, 1, 2, 3], [1, 3, 5, 7], lam=11).estimate.tolist()
    [0.0]
    """
    return fit(X, y, lam, penalty="lasso", **options)
