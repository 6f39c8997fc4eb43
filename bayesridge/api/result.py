"""The result of ``compare``. Its methods hand on to the layers."""

from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from bayesridge.api.options import chosen_terms
from bayesridge.api.path import PenaltyPath
from bayesridge.api.shown import Shown
from bayesridge.api.studies import Coverage, run_coverage
from bayesridge.bayesian import compat
from bayesridge.bayesian.inference_data import to_container
from bayesridge.comparison import findings
from bayesridge.comparison import summaries as tables
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.check import Check
from bayesridge.comparison.posterior import needs_chains
from bayesridge.display import html
from bayesridge.display.document import Document, percent
from bayesridge.display.report import report
from bayesridge.frequentist.tuning.criteria import FOLDED
from bayesridge.ground.arguments import flag, optional_positive, whole
from bayesridge.ground.lazy import lazy
from bayesridge.ground.messages import warn
from bayesridge.ground.parallel import computing
from bayesridge.studies.geometry import geometry
from bayesridge.studies.study import study_of


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Shown):
    """What :func:`compare` returns. Print it for the report."""

    _analysis: Analysis
    _table: pd.DataFrame
    _alarms: list[str]
    _cautions: list[str]

    @property
    def tau(self) -> float:
        """The prior's scale; its posterior median under ``tau="infer"``."""
        return self._analysis.tau

    @property
    def lam(self) -> float:
        """The penalty of the estimate."""
        return self._analysis.solution.lam

    @property
    def sigma(self) -> float:
        """The one σ at which λ and τ are tied and the mode is checked."""
        return self._analysis.sigma

    @property
    def df(self) -> float:
        """The slopes' degrees of freedom."""
        return self._analysis.solution.df

    @property
    def intercept(self) -> float:
        """The estimate's intercept; 0 if there is none."""
        return float(self._analysis.estimate[0])

    @property
    def estimate(self) -> pd.Series:
        """The penalized slopes."""
        return self._slopes(self._analysis.estimate, "estimate")

    @property
    def mode(self) -> pd.Series:
        """The slopes at the PyMC model's mode, given ``sigma``."""
        return self._slopes(self._analysis.mode, "mode")

    @property
    def check(self) -> Check:
        """Whether the mode is the estimate."""
        return self._analysis.check

    @property
    def confidence_method(self) -> str | None:
        """``"ols"``, ``"debiased"`` or None."""
        return self._analysis.confidence_method

    @lazy
    def model(self) -> Any:
        """The ``pm.Model`` on your rows. For Dask data, the same on their triangle."""
        return self._analysis.model()

    @lazy
    def idata(self) -> Any:
        """The posterior draws, in the container that ``pm.sample`` returns."""
        return self.to_arviz(log_likelihood=False, posterior_predictive=False, prior=False)

    @lazy
    def path(self) -> PenaltyPath:
        """The path of these data. Its plots mark this λ, and its posterior if inferred."""
        analysis, request, band = self._analysis, self._analysis.request, None
        with computing():
            if request.infer:
                band = *analysis.lam_interval(), f"posterior of λ, {percent(request.level)}"
            curves = analysis.curves()
        chosen = self.lam, f"this fit: λ = {self.lam:.4g}"
        folded = request.criterion in FOLDED
        return PenaltyPath(analysis.data, curves, folded, analysis.progressbar, chosen, band)

    def summary(self, standardized: bool = False) -> pd.DataFrame:
        """The estimate, the posterior and the three intervals, with a row for each term.

        With ``standardized``, slopes are per sd of their column, and the intercept is the mean
        response at the columns' means.
        """
        with computing():
            in_sds = flag("standardized", standardized)
            table = tables.standardized(self._analysis, self._table) if in_sds else self._table
        return tables.with_adjusted(table.copy())

    def predict(self, X: Any, *, weights: Any = 1.0) -> pd.DataFrame:
        """Intervals for the mean response, and for a new response, at each row of X.

        Named columns are matched by name. ``weights`` are the new rows' precisions.
        """
        with computing(self._analysis.progressbar):
            return tables.predict(self._analysis, X, weights)

    def contrast(self, weights: Any) -> pd.DataFrame:
        """One row like the summary's for Σ weight·term, such as ``{"x1": 1, "x2": -1}``."""
        with computing(self._analysis.progressbar):
            return tables.contrast(self._analysis, weights)

    def selective_intervals(self, standardized: bool = False) -> pd.DataFrame:
        """Intervals that stay valid after a sparse penalty's selection, beside the naive ones.

        Their targets are the coefficients of the selected submodel, given that selection and its
        signs (Lee et al. 2016). They are exact if the data chose neither λ nor σ; otherwise this
        warns. A limit may be infinite. ``p_value`` is two-sided.
        """
        with computing():
            table = tables.selective_table(self._analysis, flag("standardized", standardized))
        warn(*findings.selection_caveat(self._analysis))
        return table

    def coverage(
        self, true_beta: Any = None, true_sigma: float | None = None, *, repeats: int = 500
    ) -> Coverage:
        """Run :func:`bayesridge.coverage` on this design, with the arguments of this comparison.

        By default the true β is the OLS estimate where that exists, else the penalized one,
        and the true σ is ``sigma``.
        """
        true_sigma = optional_positive("true_sigma", true_sigma) or self.sigma
        with computing(self._analysis.progressbar):
            return run_coverage(
                study_of(self._analysis, true_beta, true_sigma, whole("repeats", repeats, 2))
            )

    def to_arviz(
        self, log_likelihood: bool = True, posterior_predictive: bool = True, prior: bool = True
    ) -> Any:
        """A new container like ``idata``, with more groups.

        Flat priors have no draws: the prior group lacks the intercept, and has NaN for
        unpenalized slopes.
        """
        asked = {
            "log_likelihood": log_likelihood,
            "posterior_predictive": posterior_predictive,
            "prior": prior,
        }
        extras = [name for name, wanted in asked.items() if flag(name, wanted)]
        analysis, request = self._analysis, self._analysis.request
        with computing(self._analysis.progressbar):
            draws = analysis.posterior.draws
            return to_container(
                analysis.data, analysis.prior, draws, request.unknown, extras, request.chains.seed
            )

    def to_html(self) -> str:
        """One self-contained page with the verdict, the table, the plots and the notes."""
        from matplotlib.figure import Figure

        figures = {
            "The three intervals of each term": self.plot_intervals(ax=Figure()).figure,
            "The posterior density of each term": self.plot_posterior(ax=Figure())[0].figure,
        }
        return html.page(self._document(), figures)

    def plot_intervals(
        self, terms: Any = None, *, standardized: bool = True, ax: Any = None
    ) -> Any:
        """Draw the three intervals side by side, and return the axes.

        By default it shows up to 20 slopes, per sd of their columns so that they share a scale.
        """
        from bayesridge.display import interval_plots

        table = self.summary(standardized).loc[self._terms(terms, 20)]
        xlabel = "change in y per sd of the column" if standardized else "coefficient"
        if standardized and self._analysis.data.terms.layout.factors:
            xlabel += " (or per level)"
        return interval_plots.intervals(
            table, self._analysis.request.level, self._analysis.confidence.label, xlabel, ax
        )

    def plot_posterior(self, terms: Any = None, *, ax: Any = None) -> Any:
        """Draw up to 16 posterior densities with the estimate and the other two intervals.

        ``ax`` holds one axes for each term. Returns the array of axes.
        """
        from bayesridge.display import interval_plots

        table, data = (
            self._table.loc[self._terms(terms, 16)].dropna(subset="sd"),
            self._analysis.data,
        )
        if table.empty:
            raise ValueError("These terms were left out of the fit, so they have no posterior.")
        with computing(self._analysis.progressbar):
            targets = data.coefficients[1 + pd.Index(data.terms.names).get_indexer(table.index)]
            densities = [compat.density(row) for row in self._analysis.posterior.draws.of(targets)]
        return interval_plots.posterior(
            table, densities, self._analysis.request.level, self._analysis.confidence.label, ax
        )

    def plot_geometry(self, first: str, second: str, *, ax: Any = None) -> Any:
        """Draw where the RSS contours of two coefficients touch the penalty's contour.

        The prior and the posterior are drawn too. All are slices through the estimate, with the
        other penalized coefficients and σ held there. Returns the axes.
        """
        from bayesridge.display import teaching_plots

        return teaching_plots.geometry(geometry(self._analysis, first, second), ax)

    def _slopes(self, values: Any, name: str) -> pd.Series:
        return pd.Series(
            values[1:].copy(), tables.term_index(self._analysis.data.terms.names), name=name
        )

    def _terms(self, asked: Any, most: int) -> list[str]:
        design = self._analysis.data.design
        slopes = self._table.iloc[int(design.terms.fit_intercept) :]
        # The mean only ranks those that the penalty set to zero.
        strength = (slopes["estimate"].abs() + 1e-9 * slopes["mean"].abs()) * design.sd
        return chosen_terms(design.terms, asked, strength.to_numpy(), most, design.free)

    def _document(self) -> Document:
        shown = self._table.index.tolist()
        if len(shown) > 41:
            shown = shown[: int(self._analysis.data.terms.fit_intercept)] + self._terms(None, 20)
        return report(self._analysis, self._table, shown, self._alarms, self._cautions)

    def __getstate__(self) -> dict[str, Any]:
        """A ``pm.Model`` does not pickle, so what is cached is rebuilt when next asked for."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def make_comparison(analysis: Analysis) -> Comparison:
    """Run every stage, so that all errors and warnings come from this call."""
    # What can be refused is refused before the long work.
    _ = analysis.confidence_method
    if needs_chains(analysis.request):
        analysis.request.chains.require_memory(len(analysis.data.design.sd))
    table, _ = tables.summary(analysis), analysis.rival
    alarms, cautions = findings.alarms(analysis), findings.cautions(analysis)
    warn(*alarms, *findings.failure(analysis), *cautions)
    return Comparison(analysis, table, alarms, cautions)
