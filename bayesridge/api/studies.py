"""What shrinkage and each interval really do on a given design."""

from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from bayesridge.api.options import DataOptions, chosen_terms, options_of, penalized_data, read_lams
from bayesridge.api.shown import Shown
from bayesridge.comparison.options import Options
from bayesridge.comparison.request import suited
from bayesridge.display.document import Document
from bayesridge.display.study_reports import coverage_report
from bayesridge.ground import arguments
from bayesridge.ground.messages import hint, warn
from bayesridge.ground.parallel import computing
from bayesridge.ground.seeds import stream
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.extras import EXTRAS, named_columns
from bayesridge.inputs.frames import read_table
from bayesridge.studies import coverage as coverage_study
from bayesridge.studies import risk as risk_study
from bayesridge.studies.coverage import Outcome
from bayesridge.studies.geometry import shrinkage_rule
from bayesridge.studies.noise import read_level_root, read_noise
from bayesridge.studies.study import NOT_SIMULATED, Study, given_truth, read_truth, with_true_family


@dataclass(frozen=True, repr=False, eq=False)
class Coverage(Shown):
    """What :func:`coverage` returns. Printing it says which β was taken as true."""

    _study: Study
    _outcome: Outcome

    @property
    def table(self) -> pd.DataFrame:
        """By term: ``true_beta``, each interval's coverage, and its ``_se`` and mean ``_width``."""
        return self._outcome.table.copy()

    def plot(self, terms: Any = None, *, ax: Any = None) -> Any:
        """Draw each term's coverage, by default for the 30 largest, and return the axes."""
        from bayesridge.display import interval_plots

        return interval_plots.coverage(
            self.table.loc[self._terms(terms)], self._study.request.level, ax
        )

    def _terms(self, asked: Any) -> list[str]:
        design, table = self._study.data.design, self._outcome.table
        size = table["true_beta"].abs().fillna(0) * design.sd + 0 * table["credible_width"]
        return chosen_terms(design.terms, asked, size.to_numpy(), 30)

    def _document(self) -> Document:
        return coverage_report(self._study, self._outcome, self._terms(None))


def run_coverage(study: Study) -> Coverage:
    outcome = coverage_study.coverage(study)
    warn(*outcome.warnings)
    return Coverage(study, outcome)


def _design(options: Options) -> Dataset:
    """Studies simulate their own responses, so any y serves to prepare X."""
    if isinstance(options.X, str):
        raise TypeError("A study takes the columns X, not a formula. Use compare(...).coverage().")
    options.response.refuse_stacked("coverage", NOT_SIMULATED)
    if options.event is not None:
        raise ValueError("A study simulates its own 0s and 1s, so event has no label to name.")
    y = stream(0, "placeholder").standard_normal(len(read_table(options.X, "X").frame))
    if options.response.reads != "numbers":
        y = (y.argsort() % 2 + (options.response.reads == "amounts")).astype(float)
    return penalized_data(replace(options, y=y))


def _take_labels(options: Options, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """X without the column that ``true_clusters`` names, unless others name it; and that column."""
    table, pooled = read_table(options.X, "X"), options.factors
    frame = table.frame
    if name not in frame:
        raise ValueError(
            f"true_clusters names {name!r}, which is not a column. {hint(name, frame)}"
        )
    taken = named_columns({key: getattr(options, key, None) for key in EXTRAS}, table)
    return frame if name in taken or name in pooled else frame.drop(columns=name), frame[name]


def risk(
    X: Any,
    *,
    true_beta: Any,
    true_sigma: float,
    lams: Any = None,
    penalty: str = "ridge",
    repeats: int = 500,
    random_seed: int | None = 0,
    progressbar: bool = True,
    l1_ratio: float | None = None,
    column_groups: Any = None,
    **options: Unpack[DataOptions],
) -> pd.DataFrame:
    """E‖β̂ − β‖² along λ, split into squared bias and variance: exact for ridge, else simulated.

    Parameters
    ----------
    X, penalty, l1_ratio, column_groups, random_seed, progressbar, **options
        As in :func:`compare`.
    true_beta : array-like or mapping
        The slopes, in the data's units. A mapping leaves the columns that it omits at 0.
    true_sigma : float
    lams : array-like, optional
    repeats : int
        Simulated responses, for all but ridge.

    Returns
    -------
    pandas.DataFrame
        By ``lam``: ``bias2``, ``variance``, ``mse``, ``ols_mse`` (NaN where OLS is not unique),
        ``prediction_error`` and ``ols_prediction_error`` (for new responses at the same rows),
        and ``mse_se`` where it is simulated.

    Examples
    --------
    >>> risk([-1, 0, 1], true_beta=[1], true_sigma=1, lams=[0, 1])["mse"].round(3).tolist()
    [0.5, 0.333]
    """
    given = options_of(locals())
    if given.factors or not given.response.family.is_quadratic:
        raise ValueError(
            'risk is defined only for family="gaussian", without pooled. coverage() takes both.'
        )
    sigma, lams = arguments.positive("true_sigma", true_sigma), read_lams(lams)
    repeats, seed = arguments.whole("repeats", repeats, 2), arguments.seed(random_seed)
    with computing(given.shows_progress):
        kind, data = given.pair.penalty, _design(given)
        if data.observations.pooling:
            raise ValueError(
                "risk does not work with a smooth. Write a spline such as cr(x, df=5)."
            )
        table, warnings = risk_study.risk(
            data, kind, read_truth(data.terms, true_beta), sigma, lams, repeats, seed
        )
    warn(*warnings)
    return table


def coverage(
    X: Any,
    *,
    true_beta: Any,
    true_sigma: Any = None,
    tau: float | str | None = None,
    lam: float | str | None = None,
    sigma: float | None = None,
    penalty: str = "ridge",
    level: float = 0.95,
    confidence: str | None = "auto",
    cv: Any = None,
    groups: Any = None,
    repeats: int = 500,
    draws: int = 500,
    chains: int = 2,
    random_seed: int | None = 0,
    progressbar: bool = True,
    l1_ratio: float | None = None,
    errors: str | None = None,
    clusters: Any = None,
    true_icc: float = 0.0,
    true_clusters: Any = None,
    true_intercept: float | None = None,
    true_dispersion: float | None = None,
    true_pooled_sd: Any = None,
    column_groups: Any = None,
    prior: str | None = None,
    expected_nonzero: float | None = None,
    **options: Unpack[DataOptions],
) -> Coverage:
    """How often each interval covers the true slopes, over new responses y = Xβ + σε.

    Ridge at a fixed λ and a known ``sigma`` has a closed form under the model's own noise and
    errors. All else is simulated, and what ``compare`` would take from the data (σ, λ or τ) is
    taken afresh from each response.

    Parameters
    ----------
    true_beta : array-like, mapping or "prior"
        The slopes, in the data's units. ``"prior"`` draws them from the prior at each repeat.
    true_sigma : float or array-like
        The noise sd of the responses, or one for each row. The analysis knows it only if ``sigma``
        is given too. It is required for a Gaussian y, and refused in other families. It is the sd
        at a weight of 1: with ``weights``, a row's sd is its ``true_sigma`` over √weight.
    true_intercept : float, optional
        For the other families. By default the linear predictor is 0 at the columns' means.
    true_dispersion : float, optional
        The negative binomial's or the gamma's, by default ``dispersion``. With
        ``family="poisson"`` it shows what overdispersion costs.
    true_pooled_sd : float or mapping, optional
        With ``pooled``, the sd of each factor's effects, which are drawn afresh at each repeat.
    true_icc : float
        The correlation between the noise of two rows of one cluster.
    true_clusters : array-like or str, optional
        The labels of those clusters, by default ``clusters``. Alone, it shows what ignoring them
        costs.
    repeats : int
    X, tau, lam, sigma, penalty, l1_ratio, level, confidence, cv, groups, errors, clusters, \
column_groups, prior, expected_nonzero, draws, chains, random_seed, progressbar, **options
        As in :func:`compare`.

    Examples
    --------
    >>> study = coverage([-1, 0, 1], true_beta=[5], true_sigma=1, tau=1, sigma=1)
    >>> study.table.loc["x0", ["credible", "sampling", "confidence"]].round(2).tolist()
    [0.13, 0.06, 0.95]
    """
    given = options_of(locals()).standardizing(tau, lam)
    request, repeats = given.request, arguments.whole("repeats", repeats, 2)
    with computing(given.shows_progress):
        if isinstance(true_clusters, str) and not isinstance(X, str):
            X, true_clusters = _take_labels(given, true_clusters)
        data, request = suited(_design(replace(given, X=X)), request)
        request.family.refuse_sigma("true_sigma", true_sigma)
        sd = true_sigma if request.has_sigma else 1.0
        noise = read_noise(data.observations, sd, true_icc, true_clusters)
        scales = read_level_root(data.observations, true_pooled_sd)
        truth = given_truth(data, true_beta)
        study = Study(data, request, *truth, noise, scales, request.family.family, repeats)
        return run_coverage(with_true_family(study, true_intercept, true_dispersion))


def plot_risk(table: pd.DataFrame, *, ax: Any = None) -> Any:
    """Draw :func:`risk`'s squared bias, variance and MSE against OLS's. Returns the axes."""
    from bayesridge.display import path_plots

    if not (
        isinstance(table, pd.DataFrame)
        and np.isin(["bias2", "variance", "mse", "ols_mse"], table.columns).all()
    ):
        raise TypeError("table must be what bayesridge.risk returned.")
    return path_plots.risk(table, ax)


def plot_shrinkage(lam: float = 1.0, *, sigma: float = 1.0, ax: Any = None) -> Any:
    """Draw each estimate against OLS's, for one column of length 1. Returns the axes.

    Ridge scales the estimate by 1/(1 + λ), so it is 0 only where OLS is. The lasso subtracts λ
    and stops at 0. ``sigma`` matters only to the lasso's posterior mean, which is never 0.
    """
    from bayesridge.display import teaching_plots

    lam, sigma = arguments.positive("lam", lam), arguments.positive("sigma", sigma)
    return teaching_plots.shrinkage(shrinkage_rule(lam, sigma), lam, ax)
