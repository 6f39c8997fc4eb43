"""The frequentist view on its own: one penalized estimate."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from bayesridge.api.options import DataOptions, family_in, prepared
from bayesridge.api.shown import Shown
from bayesridge.comparison.analysis import make_fitter
from bayesridge.comparison.fitting import Fitted, Setting
from bayesridge.comparison.pairs import read_pair
from bayesridge.comparison.summaries import term_index
from bayesridge.display.document import Document
from bayesridge.display.study_reports import fit_report
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.ground.arguments import option, positive
from bayesridge.ground.messages import warn
from bayesridge.ground.parallel import computing
from bayesridge.inputs.new_rows import NewRowReader
from bayesridge.linear.predictor import Line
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
        The residual sum of squares, weighted if the rows are; in another family, the deviance.
    dispersion : float or None
        The negative binomial's, given or learned.
    """

    estimate: pd.Series
    intercept: float
    df: float
    rss: float
    dispersion: float | None
    _title: str
    _reader: NewRowReader
    _line: Line
    _family: Family | None

    def predict(
        self,
        X: Any,
        offset: Any = None,
        scale: str = "response",
        unseen: str = "raise",
        *,
        exposure: Any = None,
    ) -> pd.Series:
        """The fitted mean at each row of X. The arguments are those of ``Comparison.predict``."""
        rows, (shift, level, slopes) = self._reader.read(X, unseen, offset, exposure), self._line
        eta = level + (rows.X - shift) @ slopes + (0 if rows.offset is None else rows.offset)
        eta += rows.novel @ self._reader.terms.prior_mean[rows.like]
        if option("scale", scale, ("response", "link")) == "response" and self._family:
            eta = self._family.mean(eta)
        return pd.Series(eta, index=rows.index, name="estimate")

    def _document(self) -> Document:
        figures = {"df": float(f"{self.df:.4g}"), "deviance" if self._family else "RSS": self.rss}
        figures |= {"dispersion": self.dispersion} if self.dispersion else {}
        return fit_report(self._title, self.estimate, self.intercept, figures)


def make_fit(penalty: Penalty, fitted: Fitted) -> Fit:
    data, solution, family = fitted.data, fitted.solution, fitted.family
    design, at = data.design, (data.problem, solution.theta, solution.phi)
    values = data.coefficients.at(*at)
    level = float(predictions(design, design.shift[None]).at(*at)[0])
    title = "Maximum likelihood" if family else "Least squares"
    if solution.lam:
        title = f"{penalty.name.capitalize()} at λ = {solution.lam:.6g}"
    return Fit(
        estimate=pd.Series(values[1:].copy(), index=term_index(data.terms.names), name="estimate"),
        intercept=float(values[0]),
        df=solution.df,
        rss=solution.rss,
        dispersion=fitted.dispersion,
        _title=f"{title}, {family.words.model}" if family else title,
        _reader=data.reader,
        _line=Line(design.shift, level, values[1:]),
        _family=family,
    )


def fit(
    X: Any,
    y: Any,
    lam: float,
    *,
    penalty: str = "ridge",
    l1_ratio: float | None = None,
    column_groups: Any = None,
    **options: Unpack[DataOptions],
) -> Fit:
    """The penalized estimate alone, for any penalty and family.

    Parameters
    ----------
    X, y, penalty, l1_ratio, column_groups, **options
        As in :func:`compare`.
    lam : float
        λ, at least 0.

    Examples
    --------
    >>> fit([0, 1, 2, 3], [1, 3, 5, 7], lam=2, penalty="elastic_net").estimate.round(6).tolist()
    [1.5]
    """
    lam = positive("lam", lam, or_zero=True)
    kind = read_pair(penalty, l1_ratio=l1_ratio, column_groups=column_groups).penalty
    with computing():
        given = options if lam else {"standardize": False} | options
        data = prepared(X, y, kind, given, needs_penalty=False)
        if lam and not len(data.design.penalized):
            warn("Every column is unpenalized, so lam has no effect.")
        fitter = make_fitter(data, family_in(options), Setting())
        warn(*fitter.zero_lam_warnings(kind, np.array([lam])))
        fitted = fitter.fit(kind, lam)
        warn(*fitted.warnings)
        return make_fit(kind, fitted)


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
    if family_in(options).family:
        raise ValueError("ols is for a Gaussian y. For maximum likelihood, use fit(X, y, 0, ...).")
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
