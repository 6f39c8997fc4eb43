"""Each view on its own: the penalized fits, the PyMC models, and a model's mode."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from bayesridge.api.options import DataOptions, prepared
from bayesridge.api.shown import Shown
from bayesridge.bayesian.hyperpriors import require_proper
from bayesridge.comparison.analysis import build_model
from bayesridge.comparison.request import read_tau
from bayesridge.comparison.summaries import term_index
from bayesridge.display.document import Document
from bayesridge.display.study_reports import fit_report
from bayesridge.frequentist.solution import Solution, solve, zero_lam_warnings
from bayesridge.ground.arguments import optional_positive, positive
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import warn
from bayesridge.ground.parallel import computing
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.encoding import Encoding
from bayesridge.inputs.reading import read_new
from bayesridge.linear.targets import predictions


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Shown):
    """A point estimate from :func:`ols`, :func:`ridge` or :func:`lasso`.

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


def make_fit(data: Dataset, solution: Solution) -> Fit:
    design, source = data.design, data.observations
    values = data.coefficients.at(data.problem, solution.theta)
    level = float(predictions(design, design.shift[None]).at(data.problem, solution.theta)[0])
    title = (
        f"{data.terms.penalty.capitalize()} at λ = {solution.lam:.6g}"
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
        source.encoding,
        source.named,
        line,
    )


def _fit(X: Any, y: Any, penalty: str, lam: Any, options: DataOptions) -> Fit:
    lam = positive("lam", lam, or_zero=True)
    with computing():
        data = prepared(X, y, penalty, options if lam else {"standardize": False} | options)
        warn(*zero_lam_warnings(data.problem, np.array([lam])))
        solution = solve(data.problem, lam)
        warn(*solution.warnings)
        return make_fit(data, solution)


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
    return _fit(X, y, "ridge", 0, options)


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
    return _fit(X, y, "ridge", lam, options)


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
    return _fit(X, y, "lasso", lam, options)


def _model(X: Any, y: Any, penalty: str, tau: Any, sigma: Any, options: DataOptions) -> Any:
    tau, sigma = read_tau(tau), optional_positive("sigma", sigma)
    with computing():
        data = prepared(X, y, penalty, options)
        if sigma is None:
            require_proper(data.problem)
        return build_model(data, tau, sigma)


def ridge_model(
    X: Any, y: Any, tau: float | str, *, sigma: float | None = None, **options: Unpack[DataOptions]
) -> Any:
    """The PyMC model y ~ Normal(α + Xβ, σ), βⱼ ~ Normal(0, τ), with a flat prior on α.

    Parameters
    ----------
    X, y, **options
        The data and the data options, as in :func:`compare`.
    tau : float or "infer"
    sigma : float, optional
        The noise sd, if known. Otherwise σ ~ HalfStudentT(4, sd(y)).

    Returns
    -------
    pymc.Model
        With ``beta`` (dimension ``feature``), ``intercept``, and ``sigma`` and ``tau`` if unknown.

    Examples
    --------
    >>> model = ridge_model([0, 1, 2, 3], [1, 3, 4, 7], tau=1)
    >>> sorted(variable.name for variable in model.free_RVs)
    ['beta', 'intercept', 'sigma']
    """
    return _model(X, y, "ridge", tau, sigma, options)


def lasso_model(
    X: Any, y: Any, tau: float | str, *, sigma: float | None = None, **options: Unpack[DataOptions]
) -> Any:
    """As :func:`ridge_model`, with βⱼ ~ Laplace(0, scale τ).

    Examples
    --------
    >>> lasso_model([0, 1, 2, 3], [1, 3, 4, 7], tau=1, sigma=1).coords["feature"]
    ('x0',)
    """
    return _model(X, y, "lasso", tau, sigma, options)


def posterior_mode(
    model: Any, *, sigma: float | None = None, tau: float | None = None
) -> pd.Series:
    """The slopes at which a PyMC model's own log-density is highest, given σ and τ.

    Parameters
    ----------
    model : pymc.Model
        From :func:`ridge_model`, :func:`lasso_model` or ``result.model``. It may have further
        smooth, concave terms.
    sigma, tau : float, optional
        Each is needed if, and only if, the model leaves it free.

    Raises
    ------
    ValueError
        If the model has a term or variable for which the search cannot vouch.

    Examples
    --------
    >>> model = ridge_model([0, 1, 2, 3], [1, 3, 5, 7], tau=1, sigma=5**0.5)
    >>> posterior_mode(model).round(8).tolist()
    [1.0]
    """
    from bayesridge.bayesian.mode.search import find_mode

    with computing():
        slopes = find_mode(
            model, optional_positive("sigma", sigma), optional_positive("tau", tau)
        ).slopes
    dims = model.named_vars_to_dims.get("beta") or [None]
    names = model.coords.get(dims[0]) or [f"x{j}" for j in range(len(slopes))]
    return pd.Series(slopes, index=term_index(list(names)), name="mode")
