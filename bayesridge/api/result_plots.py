"""The plots of a ``Comparison``. Each loads Matplotlib when it is first drawn."""

from typing import Any

import pandas as pd

from bayesridge.api.result_tables import Tables
from bayesridge.comparison.pooled_tables import levels_table
from bayesridge.comparison.proportionality import proportionality
from bayesridge.comparison.summaries import reference_names, require_ratios
from bayesridge.display.naming import (
    link_words,
    mean_words,
    predicted_words,
    response_words,
    time_words,
)
from bayesridge.ground.arguments import flag, option, whole
from bayesridge.ground.parallel import computing
from bayesridge.studies.calibration import calibration
from bayesridge.studies.curve import curve
from bayesridge.studies.geometry import geometry
from bayesridge.studies.level_lines import level_lines
from bayesridge.studies.prior_predictive import prior_predictive
from bayesridge.studies.residuals import residuals
from bayesridge.studies.survival_curves import survival_curves
from bayesridge.studies.update import marginals, update


class Plots(Tables):
    def _left_out(self, asked: Any, shown: pd.DataFrame) -> str:
        from bayesridge.display.canvas import left_out

        data, shown_columns = self._analysis.data, self._analysis.coding.columns
        total = len(set(data.terms.named(shown_columns)) - set(data.terms.layout.leads))
        return left_out(len(shown), total) if asked is None else ""

    def plot_intervals(
        self,
        terms: Any = None,
        *,
        standardized: bool = False,
        exponentiate: bool = False,
        reference: Any = None,
        ax: Any = None,
    ) -> Any:
        """Draw the three intervals side by side, and return the axes.

        By default it shows up to 20 slopes, in the units of :meth:`summary`, and says if there are
        more. With ``standardized`` they are per sd of their columns, so that they share a scale.
        With ``exponentiate`` they are ratios, on a logarithmic axis.
        ``reference`` is as in :meth:`summary`.
        """
        from bayesridge.display import interval_plots

        analysis = self._analysis
        what = f"change in {link_words(analysis)}"
        if flag("exponentiate", exponentiate):
            what = f"{require_ratios(analysis)} ({response_words(analysis)})"
        whole = self.summary(standardized, reference=reference)
        references = reference_names(analysis, analysis.coding_for(reference))
        table = whole.loc[[name for name in self._terms(terms, 20) if name in whole.index]]
        if not (note := self._left_out(terms, table)) and terms is None and len(references) <= 20:
            table = whole[whole.index.isin([*table.index, *references])]
        table = table.rename({name: f"{name} (reference)" for name in references})
        xlabel = f"{what} per {'sd' if standardized else 'unit'} of the variable"
        if analysis.data.terms.layout.factors:
            xlabel += " (or per level)"
        level, method = analysis.request.level, analysis.confidence.label
        return interval_plots.intervals(table, level, method, xlabel, note, ax, exponentiate)

    def plot_posterior(self, terms: Any = None, *, ax: Any = None) -> Any:
        """Draw up to 16 posterior densities with the estimate and the other two intervals.

        An exact posterior's densities are exact; others are kernel estimates from the draws.
        ``ax`` holds one axes for each term. Returns the array of axes.
        """
        from bayesridge.display import interval_plots

        analysis, data = self._analysis, self._analysis.data
        table = self._table.loc[self._terms(terms, 16)].query("sd > 0")
        if table.empty:
            raise ValueError(
                "These terms were left out of the fit or are references, so they have no posterior."
            )
        with computing(analysis.progressbar):
            rows = 1 + pd.Index(data.terms.names).get_indexer(table.index)
            densities = marginals(analysis, analysis.coding.targets[rows])
        level, method = analysis.request.level, analysis.confidence.label
        return interval_plots.posterior(
            table, densities, level, method, link_words(analysis), self._left_out(terms, table), ax
        )

    def plot_geometry(self, first: str, second: str, *, ax: Any = None) -> Any:
        """Draw where the RSS contours of two coefficients touch the penalty's contour.

        The prior and the posterior are drawn too. All are slices through the estimate, with the
        other penalized coefficients and σ held there. Returns the axes.
        """
        from bayesridge.display import teaching_plots

        return teaching_plots.geometry(geometry(self._plain("plot_geometry"), first, second), ax)

    def plot_update(self, term: str, *, ax: Any = None) -> Any:
        """Draw the prior, the likelihood and the posterior of one slope, and return the axes.

        The three are slices: the other slopes, σ and τ are held at the estimate, and the intercept
        is refitted. So the posterior is the product of the other two, and it peaks at the
        estimate. The marginal posterior, which gives the credible interval, is drawn beside them.
        """
        from bayesridge.display import update_plot

        with computing(self._analysis.progressbar):
            picture = update(self._plain("plot_update"), term, self.summary)
        return update_plot.update(picture, ax)

    def plot_prior_predictive(self, draws: int = 100, *, ax: Any = None) -> Any:
        """Draw responses simulated from the prior beside the observed ones, and return the axes.

        A flat prior cannot be drawn from, so the estimate stands in for the unpenalized slopes and
        for the fit at the columns' means. For yes or no, the curves are of the rows' probabilities.
        """
        from bayesridge.display import check_plots

        with computing(self._analysis.progressbar):
            simulated = prior_predictive(
                self._alone("plot_prior_predictive"), whole("draws", draws, 1)
            )
        return check_plots.prior_predictive(simulated, response_words(self._analysis), ax)

    def plot_residuals(self, *, ax: Any = None) -> Any:
        """Draw the estimate's residuals against its fit, with their means in bins.

        Outside the Gaussian family they are randomized quantile residuals, which are standard
        normal if the model is right. A Cox model has martingale residuals. Returns the axes.
        """
        from bayesridge.display import check_plots

        with computing(self._analysis.progressbar):
            found = residuals(self._alone("plot_residuals"))
        return check_plots.residuals(
            found, response_words(self._analysis), self._analysis.request.level, ax
        )

    def plot_calibration(self, bins: int = 10, *, ax: Any = None) -> Any:
        """Draw the observed mean response against the predicted one, in bins of equal size.

        Each row is predicted by the penalized estimate from the other folds. Returns the axes.
        """
        from bayesridge.display import check_plots

        with computing(self._analysis.progressbar):
            bins = whole("bins", bins, 2)
            self._analysis.data.observations.in_memory("plot_calibration")
            table = calibration(self._analysis, self._cross_validated(), bins)
        return check_plots.calibration(
            table, predicted_words(self._analysis), self._analysis.request.level, ax
        )

    def plot_survival(
        self, X: Any = None, *, by: str | None = None, strata: Any = None, ax: Any = None
    ) -> Any:
        """Draw a Cox model's survival curves with both their bands, and return the axes.

        There is one for each row of X, named by its index. Without X there is one for each stratum
        and each value of the variable ``by``, with the rest at typical values as in :meth:`curve`.
        """
        from bayesridge.display import survival_plots

        analysis = self._analysis
        with computing(analysis.progressbar):
            curves = survival_curves(analysis, X, by, strata)
        time = time_words(analysis)
        ylabel = "probability of survival" + ", for a typical row" * (X is None)
        return survival_plots.survival(curves, time, ylabel, analysis.request.level, ax)

    def plot_proportionality(self, terms: Any = None, *, ax: Any = None) -> Any:
        """Draw slopes that are free to change with time, or from cutpoint to cutpoint.

        They stay level if hazards or odds are proportional. By default it shows the 8 that
        :meth:`proportionality` doubts most. Returns the array of axes.
        """
        from bayesridge.display import survival_plots

        analysis = self._analysis
        with computing(analysis.progressbar):
            tables = proportionality(self._alone("plot_proportionality")).by_phase(terms, 8)
        cutpoints, ylabel = analysis.data.terms.layout.leads, f"log {analysis.family.words.ratio}"
        time = "" if cutpoints else time_words(analysis)
        return survival_plots.proportionality(
            tables, cutpoints, time, ylabel, analysis.request.level, ax
        )

    def plot_pooling(self, factor: str | None = None, *, ax: Any = None) -> Any:
        """Draw a pooled factor's levels before and after pooling, and return the axes.

        By default it is the first factor. With random slopes each level is a line, along the first
        slope's column or the one that ``factor`` names, as in ``"g: x"``.
        """
        from bayesridge.display import pooling_plot

        analysis, pooling = self._analysis, self._analysis.pooling
        if not (pooling and pooling.factors):
            raise ValueError("plot_pooling needs a pooled factor. Pass pooled= to compare.")
        owners = {
            n: f for f, each in enumerate(pooling.factors) for n in (each.name, *each.sd_names)
        }
        name = str(option("factor", pooling.names[0] if factor is None else factor, tuple(owners)))
        table, unit = levels_table(analysis), link_words(analysis)
        if pooling.factors[owners[name]].sd_names == [name] == [pooling.names[owners[name]]]:
            return pooling_plot.pooling(table.loc[name], name, unit, analysis.request.level, ax)
        lines = level_lines(analysis, owners[name], name, table, self._table["estimate"])
        return pooling_plot.lines(lines, unit, ax)

    def plot_curve(
        self, x: str, by: str | None = None, *, scale: str = "response", ax: Any = None
    ) -> Any:
        """Draw :meth:`curve` with its credible and confidence bands and a rug. Returns the axes."""
        from bayesridge.display import curve_plot

        analysis = self._analysis
        with computing(analysis.progressbar):
            found = curve(analysis, x, by, scale)
        ylabel = link_words(analysis) if scale == "link" else mean_words(analysis)
        return curve_plot.plot(found, ylabel, analysis.request.level, ax)
