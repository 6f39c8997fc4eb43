"""The frequentist view on its own: one penalized estimate."""

from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import logit

from bayesridge.api.options import DataOptions, announced, options_of
from bayesridge.api.shown import Shown
from bayesridge.comparison.class_prediction import by_row
from bayesridge.comparison.summaries import coefficients
from bayesridge.display.document import Document
from bayesridge.display.pooled_report import in_words
from bayesridge.display.study_reports import fit_report
from bayesridge.frequentist.adaptive import piloted
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.stacked import Stacked
from bayesridge.frequentist.fitter import Fitter
from bayesridge.frequentist.model import Fitted
from bayesridge.frequentist.penalties.base import Penalty
from bayesridge.ground.arguments import option, positive
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import warn
from bayesridge.ground.parallel import computing
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.new_rows import NewRowReader
from bayesridge.inputs.stacked import stacked_rows
from bayesridge.linear.predictor import Line
from bayesridge.linear.stacking import Stacking


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Shown):
    """A point estimate from :func:`fit`, :func:`ols`, :func:`ridge` or :func:`lasso`.

    Attributes
    ----------
    estimate : pandas.Series
        The slopes, by column name, in the data's units.
    intercept : float or pandas.Series
        An ordinal model has its cutpoints here, and a multinomial one each class's intercept.
    df : float
        The slopes' degrees of freedom.
    rss : float
        The residual sum of squares, weighted if the rows are; in another family, the deviance.
    dispersion : float or None
        The negative binomial's or the gamma's, given or learned.
    """

    estimate: pd.Series
    intercept: Any
    df: float
    rss: float
    dispersion: float | None
    _title: str
    _reader: NewRowReader
    _line: Line
    _effects: Array  # of the pooled levels
    _family: Family
    _stacking: Stacking | None
    _classes: list[Any]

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
        rows = self._reader.read(X, unseen, offset, exposure)
        rows = stacked_rows(rows, self._stacking) if self._stacking else rows
        eta = self._line.at(rows.X) + (0 if rows.offset is None else rows.offset)
        eta += rows.novel @ (self._stacking or self._reader).terms.prior_mean[rows.like]
        eta += rows.levels.seen.at(self._effects) if rows.levels else 0
        on_link = option("scale", scale, ("response", "link")) == "link"
        if not self._classes:
            return pd.Series(
                eta if on_link else self._family.mean(eta), rows.index, name="estimate"
            )
        shares = self._family.mean(eta.reshape(-1, len(rows.index))).T.ravel()
        index = by_row(rows.index, self._classes, "class")
        return pd.Series(logit(shares) if on_link else shares, index, name="estimate")

    def _document(self) -> Document:
        figures = {"df": float(f"{self.df:.4g}"), self._family.words.deviance: self.rss}
        figures |= {"dispersion": self.dispersion} if self.dispersion else {}
        if not self._stacking:
            return fit_report(self._title, self.estimate, self.intercept, figures)
        leads = [self.intercept] if np.ndim(self.intercept) else []
        return fit_report(self._title, pd.concat([*leads, self.estimate]), None, figures)


def make_fit(data: Dataset, penalty: Penalty, fitted: Fitted) -> Fit:
    solution, family, line = fitted.solution, fitted.family, fitted.line
    values = data.coefficients.at(data.problem, solution.theta, solution.phi)
    title = family.words.unpenalized
    if solution.lam:
        title = f"{penalty.name.capitalize()} at λ = {solution.lam:.6g}"
    title += family.words.suffix
    if pooling := data.observations.pooling:
        title += f", with {in_words(pooling)}"
    intercept, slopes = coefficients(data, values, "estimate")
    return Fit(
        estimate=slopes,
        intercept=intercept,
        df=solution.df,
        rss=fitted.deviance,
        dispersion=fitted.dispersion,
        _title=title,
        _reader=data.reader,
        _line=Line(line.shift, line.level + data.problem.y_shift, values[1:]),
        _effects=fitted.effects,
        _family=replace(family, rows=None) if isinstance(family, Stacked) else family,
        _stacking=data.stacking,
        _classes=data.observations.classes,
    )


def fit(
    X: Any,
    y: Any,
    lam: float,
    *,
    penalty: str = "ridge",
    l1_ratio: float | None = None,
    column_groups: Any = None,
    adaptive: bool = False,
    bounds: Any = None,
    **options: Unpack[DataOptions],
) -> Fit:
    """The penalized estimate alone, for any penalty and family.

    Parameters
    ----------
    X, y, penalty, l1_ratio, column_groups, adaptive, bounds, **options
        As in :func:`compare`.
    lam : float
        λ, at least 0.

    Examples
    --------
    >>> fit([0, 1, 2, 3], [1, 3, 5, 7], lam=2, penalty="elastic_net").estimate.round(6).tolist()
    [1.5]
    """
    lam = positive("lam", lam, or_zero=True)
    given = options_of(locals())
    if not lam and given.standardize is None:  # units matter only to a penalty
        given = replace(given, standardize=False)
    with computing():
        data = announced(given.read_data(sparse=lam > 0))
        if lam and not len(data.design.penalized):
            warn("Every column is unpenalized, so lam has no effect.")
        fitter = Fitter(data, given.response.family)
        kind = piloted(given.pair.suited_to(data).penalty, fitter.model)
        warn(*fitter.zero_lam_warnings(kind, np.array([lam])))
        fitted = fitter.fit(kind, lam)
        warn(*fitted.warnings)
        return make_fit(data, kind, fitted)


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
    if not options_of(locals()).response.family.is_quadratic:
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
