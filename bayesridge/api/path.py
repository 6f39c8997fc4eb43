"""Estimates and criteria along λ."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from bayesridge.api.options import DataOptions, chosen_terms, options_of, penalized_data, read_lams
from bayesridge.api.shown import Shown
from bayesridge.comparison.summaries import by_term, per_sd, term_index
from bayesridge.display.document import Document
from bayesridge.display.study_reports import path_report
from bayesridge.frequentist.adaptive import piloted
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.fitter import Fitter
from bayesridge.frequentist.penalties.base import Penalty, Smoother
from bayesridge.frequentist.solution import stalls
from bayesridge.frequentist.tuning.choice import choose
from bayesridge.frequentist.tuning.criteria import CRITERIA, Curves, default_criterion, unavailable
from bayesridge.ground import arguments
from bayesridge.ground.arrays import Array
from bayesridge.ground.limits import require_memory
from bayesridge.ground.messages import warn
from bayesridge.ground.parallel import computing
from bayesridge.inputs.dataset import Dataset
from bayesridge.inputs.folds import read_cv
from bayesridge.linear.predictor import rebased
from bayesridge.linear.targets import Targets

_CLOSED_FORM = ("loo", "gcv", "cp", "aic", "bic", "log_evidence")


@dataclass(frozen=True, repr=False, eq=False)
class PenaltyPath(Shown):
    """What :func:`penalty_path` returns. Each table is computed when first asked for."""

    _data: Dataset
    _curves: Curves
    _folded: bool
    _progressbar: bool
    _extends: bool = True  # whether the grid is ours, so that a choice may go beyond it
    _chosen: tuple[float, str] | None = None  # a comparison's λ, and its label in plots
    _band: tuple[float, float, str] | None = None  # the posterior interval of an inferred λ

    @property
    def estimate(self) -> pd.DataFrame:
        """The slopes, with a row for each λ and a column for each term."""
        with computing():
            return self._by_term(self._along(self._data.coefficients)[1:])

    @property
    def intercept(self) -> pd.Series:
        """The intercept at each λ."""
        with computing():
            values = self._along(self._data.coefficients[0:1])
        return pd.Series(values[0], index=self._index, name="intercept")

    @property
    def dispersion(self) -> float | None:
        """The negative binomial's, which all λs share. Pass it with a λ to get that row again."""
        with computing():
            return getattr(self._curves.tuning.model.family, "dispersion", None)

    @property
    def criteria(self) -> pd.DataFrame:
        """``df``, ``rss`` and the criteria at each λ. One that is not defined is NaN.

        Outside the Gaussian family, ``rss`` and the errors of prediction are deviances. With pooled
        factors, ``rss`` includes the penalty on their levels.
        """
        names = ["df", "rss", *self._names]
        if "cv" in names:
            names.append("cv_se")
        with computing(self._progressbar):
            table = pd.DataFrame({name: self._curves[name] for name in names}, index=self._index)
        warn(*stalls("cv" not in names or self._curves.validation.converged))
        return table

    @property
    def sampling_se(self) -> pd.DataFrame:
        """Ridge's sampling standard errors, with σ given or √(RSS/(n − k)) at each λ."""
        if not (isinstance(self._penalty, Smoother) and self._is_linear):
            raise AttributeError(
                "sampling_se has a closed form only for ridge on a Gaussian y and a dense design. "
                "Use compare() at one lam."
            )
        data, fits, lams = self._data, self._curves.fits, self._curves.lams
        estimated = np.sqrt(fits.rss / np.where(fits.spare >= 1, fits.spare, np.nan))
        se = np.full((len(data.design.sd), len(lams)), np.nan)
        with computing():
            local = self._curves.tuning.problem.design  # with any pooled levels taken out
            slopes = data.coefficients[1 + data.design.fitted]
            slopes = slopes if local is data.design else rebased(slopes, data.design, local)
            se[data.design.fitted] = np.sqrt(self._penalty.sampling_variance(local, slopes, lams))
        return self._by_term(se * (self._curves.tuning.sigma or estimated))

    def best(self, criterion: str | None = None) -> float:
        """The λ that a criterion picks, refined between grid points for ridge.

        Parameters
        ----------
        criterion : {"loo", "gcv", "cp", "aic", "bic", "log_evidence", "cv", "cv_1se"}, optional
            By default ``"loo"`` for ridge, and ``"cv"`` for the others or where folds were given.
        """
        name = arguments.option("criterion", criterion or self._default, CRITERIA)
        with computing(self._progressbar):
            choice = choose(self._curves, name, self._extends)
        warn(*choice.warnings)
        return choice.lam

    def plot_trace(
        self,
        x: str = "lam",
        y: str = "estimate",
        *,
        lam: float | str | None = None,
        terms: Any = None,
        ax: Any = None,
    ) -> Any:
        """Draw each coefficient along the path, and return the axes.

        Parameters
        ----------
        x : {"lam", "df"}
        y : {"estimate", "estimate/se"}
            The estimate per sd of its column, or over its sampling standard error (ridge).
        lam : float or str, optional
            The λ to mark, or the criterion that picks it. By default as in :meth:`best`.
        terms : list of str, optional
            The curves to label. By default the 15 strongest.
        ax : matplotlib.axes.Axes, optional
        """
        from bayesridge.display import path_plots

        arguments.option("x", x, ("lam", "df"))
        if arguments.option("y", y, ("estimate", "estimate/se")) == "estimate":
            units = by_term(self._data.terms, per_sd(self._data.design), "sd")
            values, ylabel = self.estimate * units, "estimate per sd of its column"
        elif self._is_linear:
            values, ylabel = self.estimate / self.sampling_se, "estimate / sampling se"
        else:
            raise ValueError(
                'y="estimate/se" needs the closed-form standard errors of Gaussian ridge.'
            )
        order = np.argsort(-self._curves.lams)
        values, lams, df = values.iloc[order], self._curves.lams[order], self._curves["df"][order]
        mark, label = self._mark(lam)
        strength = values.abs().max().reindex(self._data.terms.names).to_numpy()
        labelled = chosen_terms(
            self._data.terms, terms, np.where(strength > 0, strength, np.nan), 15
        )
        if x == "df":
            return path_plots.trace(
                values, df, "df", ylabel, labelled, (np.interp(-mark, -lams, df), label), ax
            )
        return path_plots.trace(values, lams, "λ", ylabel, labelled, (mark, label), ax)

    def plot_criteria(self, *, ax: Any = None) -> Any:
        """Draw the criteria against λ with their optima, and return the axes.

        Estimates of prediction error share one panel; Cp, AIC, BIC and the evidence share
        another. A single ``ax`` gets the first.
        """
        from bayesridge.display import path_plots

        table = self.criteria
        error = self._family.words.error
        with computing():
            best = {
                n: choose(self._curves, n, self._extends).lam
                for n in self._names
                if table[n].notna().any()
            }
        return path_plots.criteria(table, best, self._chosen, self._band, error, ax)

    def _along(self, targets: Targets) -> Array:
        fits = self._curves.fits
        return targets.at(self._data.problem, fits.thetas, getattr(fits, "phis", None))

    @property
    def _family(self) -> Family:
        return self._curves.tuning.asked.family

    @property
    def _is_linear(self) -> bool:
        """Whether the estimate is linear in y."""
        return isinstance(self._penalty, Smoother) and self._family.is_quadratic

    def _mark(self, lam: float | str | None) -> tuple[float, str]:
        if lam is None and self._chosen:
            return self._chosen
        if lam is None or isinstance(lam, str):
            value = self.best(lam)
            return value, f"λ = {value:.4g}, by {lam or self._default}"
        return arguments.positive("lam", lam, or_zero=True), f"λ = {lam:.4g}"

    @property
    def _default(self) -> str:
        return default_criterion(self._penalty, self._family, self._folded)

    @property
    def _penalty(self) -> Penalty:
        return self._curves.tuning.penalty

    @property
    def _names(self) -> list[str]:
        names = [n for n in _CLOSED_FORM if not unavailable(self._penalty, self._family, n)]
        return [*names, "cv"] if self._default == "cv" else names

    @property
    def _index(self) -> pd.Index:
        return pd.Index(self._curves.lams, name="lam", copy=True)

    def _by_term(self, values: Array) -> pd.DataFrame:
        names = self._data.terms.layout.plain.names
        table = pd.DataFrame(values[: len(names)].T, self._index, term_index(names), copy=False)
        return table.drop(columns=leads) if (leads := self._data.terms.layout.leads) else table

    def _document(self) -> Document:
        reasons = [self._curves.tuning.undefined(name) for name in self._names]
        if self._data.terms.standardize:
            reasons.append("λ is for standardized columns. To fit at one, pass standardize=True.")
        return path_report(self._penalty.name, self.criteria, [r for r in reasons if r])


def penalty_path(
    X: Any,
    y: Any,
    *,
    penalty: str = "ridge",
    lams: Any = None,
    sigma: float | None = None,
    cv: Any = None,
    groups: Any = None,
    random_seed: int | None = 0,
    progressbar: bool = True,
    l1_ratio: float | None = None,
    column_groups: Any = None,
    adaptive: bool = False,
    bounds: Any = None,
    **options: Unpack[DataOptions],
) -> PenaltyPath:
    """The penalized estimate along λ, with the criteria for choosing it.

    Parameters
    ----------
    X, y, penalty, l1_ratio, column_groups, adaptive, bounds, cv, groups, random_seed, \
progressbar, **options
        As in :func:`compare`. Ridge's criteria include ``cv`` only if you ask for folds.
    lams : array-like, optional
        By default 100 values, on a log grid that comes from the data. The columns are then
        standardized, unless ``standardize`` is False.
    sigma : float, optional
        The noise sd, if known, for ``cp``, ``aic``, ``bic``, ``log_evidence`` and ``sampling_se``.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> path = penalty_path(*load_diabetes(return_X_y=True))
    >>> path.estimate.shape, round(path.best("gcv"), 2)
    ((100, 10), 3.27)
    """
    given = options_of(locals()).standardizing(lams)
    lams, cv, sigma = read_lams(lams), read_cv(cv), given.known_sigma
    seed = arguments.seed(random_seed)
    with computing(given.shows_progress):
        data = penalized_data(given, sparse=lams is None or lams.all())
        fitter = Fitter(data, given.response.family, sigma, cv, seed)
        kind = piloted(given.pair.suited_to(data).penalty, fitter.model)
        curves = fitter.curves(kind, lams)
        p, count = len(data.design.sd), len(curves.lams)
        require_memory(3 * p * count, f"{p:,} slopes at {count:,} λ", "Pass fewer lams.")
        warn(*fitter.zero_lam_warnings(kind, curves.lams))
        warn(*stalls(curves.fits.converged))
    folded = cv is not None or groups is not None or bool(given.factors)
    return PenaltyPath(data, curves, folded, progressbar, lams is None)
