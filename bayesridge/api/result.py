"""The result of ``compare``. Its methods hand on to the layers."""

from dataclasses import asdict, dataclass, fields
from importlib import import_module
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.api.marginal_effects import MarginalEffects
from bayesridge.api.path import PenaltyPath
from bayesridge.api.result_plots import Plots
from bayesridge.api.result_writing import Writing
from bayesridge.api.sensitivity import Sensitivity
from bayesridge.api.studies import Coverage, run_coverage
from bayesridge.api.validation import Validation
from bayesridge.bayesian.conflict import PriorConflict
from bayesridge.bayesian.inference_data import to_container
from bayesridge.comparison import findings, prediction
from bayesridge.comparison import summaries as tables
from bayesridge.comparison import survival_prediction as survival
from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.check import Check
from bayesridge.comparison.forecast import forecast
from bayesridge.comparison.joint_test import joint_test
from bayesridge.comparison.pooled_tables import levels_table, scales_table
from bayesridge.comparison.proportionality import proportionality_tests
from bayesridge.comparison.smooth_tables import smooths_table
from bayesridge.display import html
from bayesridge.display.document import percent
from bayesridge.display.effects_report import captions
from bayesridge.display.sensitivity_report import doubts
from bayesridge.frequentist.adaptive import Adaptive
from bayesridge.ground.arguments import flag, whole
from bayesridge.ground.lazy import lazy
from bayesridge.ground.messages import warn
from bayesridge.ground.parallel import computing
from bayesridge.inputs.folds import read_cv
from bayesridge.studies.curve import curve, smoothed
from bayesridge.studies.fit_statistics import fit_statistics
from bayesridge.studies.marginal_effects import marginal_effects
from bayesridge.studies.sensitivity import read_taus, sweep
from bayesridge.studies.study import study_of
from bayesridge.studies.validation import performance


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Plots, Writing):
    """What :func:`compare` returns. Print it for the report."""

    @property
    def tau(self) -> float:
        """The τ that is tied to ``lam``; the posterior median under ``tau="infer"``."""
        return self._analysis.tau if self._analysis.is_penalized else np.nan

    @property
    def lam(self) -> float:
        """The penalty of the estimate."""
        return self._analysis.solution.lam if self._analysis.is_penalized else np.nan

    @property
    def sigma(self) -> float:
        """The one σ at which λ and τ are tied and the mode is checked; 1 in other families."""
        return self._analysis.sigma

    @property
    def df(self) -> float:
        """The slopes' degrees of freedom."""
        return self._analysis.solution.df

    @property
    def intercept(self) -> Any:
        """The estimate's intercept, or 0; a series of cutpoints, or of each class's intercept."""
        return tables.coefficients(self._analysis.data, self._analysis.estimate, "estimate")[0]

    @property
    def estimate(self) -> pd.Series:
        """The penalized slopes, with one for every level of a factor and no reference."""
        return self._slopes(self._analysis.estimate, "estimate")

    @property
    def penalty_factor(self) -> pd.Series:
        """What multiplies λ for each slope: as it was given, times any adaptive weight."""
        problem, penalty = self._analysis.data.problem, self._analysis.penalty
        if isinstance(penalty, Adaptive):
            problem = penalty.weighted(self._alone("penalty_factor").data.problem)
        return tables.by_term(terms := problem.design.terms, terms.penalty_factor, "penalty_factor")

    @property
    def mode(self) -> pd.Series:
        """The slopes at the PyMC model's mode, given ``sigma``."""
        return self._slopes(self._analysis.mode, "mode")

    @property
    def check(self) -> Check | None:
        """Whether the mode is the estimate. None for a prior that no penalty matches."""
        return self._analysis.check

    @property
    def prior_conflict(self) -> PriorConflict | None:
        """None unless the data reject the prior. Its ``tau`` is then a scale that they support."""
        return self._analysis.conflict

    @property
    def dispersion(self) -> float | None:
        """The negative binomial's θ or the gamma's shape. If λ was chosen, it is the path's."""
        return self._analysis.fitted.dispersion

    @property
    def confidence_method(self) -> str | None:
        """One of "ols", "ml", "firth", "weak_ridge", "mixed" and "debiased", or None."""
        return self._analysis.confidence_method

    @property
    def errors(self) -> str:
        """The standard errors in force: ``"model"``, or a sandwich such as ``"HC3"``."""
        return self._analysis.variance.name

    @property
    def pooled(self) -> pd.DataFrame | None:
        """The sd of each pooled factor's effects: the estimate's, and the posterior's.

        With random slopes, ``g: x`` is a slope's sd and ``g: intercept, x`` a correlation.
        The column ``reml`` is by REML for a Gaussian response, and else by maximum likelihood.
        """
        analysis = self._analysis
        return scales_table(analysis) if analysis.pooling and analysis.pooling.factors else None

    @property
    def pooled_levels(self) -> pd.DataFrame | None:
        """Each pooled level's effect: ``unpooled``, the ``estimate`` (BLUP), and its posterior."""
        analysis = self._analysis
        return levels_table(analysis) if analysis.pooling and analysis.pooling.factors else None

    @property
    def smooths(self) -> pd.DataFrame | None:
        """Each smooth's ``df`` and ``lam``, its τ's posterior, and the test against no effect."""
        analysis = self._analysis
        with computing():
            return (
                smooths_table(analysis) if analysis.pooling and analysis.pooling.smooths else None
            )

    @lazy
    def imputations(self) -> list["Comparison"]:
        """The result of each completed table. It is empty unless there are several."""
        members = self._analysis.members
        with computing():
            return list(map(_comparison, members)) if members[1:] else []

    @lazy
    def model(self) -> Any:
        """The ``pm.Model`` on your rows. For Dask data, the same on their triangle."""
        return self._alone("model").model()

    @lazy
    def idata(self) -> Any:
        """The posterior draws, in the container that ``pm.sample`` returns."""
        return self.to_arviz(log_likelihood=False, posterior_predictive=False, prior=False)

    @lazy
    def path(self) -> PenaltyPath:
        """The path of these data. Its plots mark this λ, and its posterior if inferred."""
        analysis, request, band = self._alone("path"), self._analysis.request, None
        with computing():
            if analysis.learns_tau and request.pair.is_tied:
                band = *analysis.lam_interval(), f"posterior of λ, {percent(request.level)}"
            curves = analysis.curves()
        chosen = self.lam, f"this fit: λ = {self.lam:.4g}"
        folded = request.folded or bool(analysis.pooling)
        return PenaltyPath(analysis.data, curves, folded, analysis.progressbar, True, chosen, band)

    def predict(
        self,
        X: Any,
        offset: Any = None,
        scale: str = "response",
        unseen: str = "raise",
        *,
        weights: Any = 1.0,
        trials: Any = None,
        exposure: Any = None,
        times: Any = None,
        strata: Any = None,
    ) -> pd.DataFrame:
        """Intervals for the mean response, and for a new response, at each row of X.

        A model of classes gives each one's probability, indexed by (row, class). A Cox model gives
        the hazard relative to a row at the columns' means, or with ``times`` survival.

        Parameters
        ----------
        X
            Named columns are matched by name.
        exposure, offset : array-like or str, optional
            Each is required if the fit had one, unless X holds the column that it named.
        scale : {"response", "link"}
            Of a probability or a rate; or of its log-odds or logarithm.
        unseen : {"raise", "prior"}
            With ``"prior"``, a new level's effect is 0, with its prior's spread.
        weights : array-like
            The new rows' precisions, for a Gaussian or gamma y.
        trials : array-like or str, optional
            For the predictive interval of a count of successes.
        times : array-like, optional
            For the probability of surviving past each, indexed by (row, time).
        strata : array-like or str, optional
            With ``times``, if the fit had strata and X lacks the column that it named.
        """
        analysis = self._analysis
        if times is None and strata is not None:
            raise ValueError("strata matter only to survival. Pass times, or leave strata out.")
        if times is not None and scale != "response":
            raise ValueError("times gives probabilities of survival, so leave scale out.")
        with computing(analysis.progressbar):
            new = forecast(analysis, X, offset, unseen, weights, trials, exposure)
            if times is None:
                return prediction.table(new, scale)
            survival.survival_family(analysis, "times")
            codes = survival.read_strata(analysis, X, strata)
            table = survival.survival_table(new, codes, survival.read_times(times))
        warn(*survival.unknown_times(table))
        return table

    def predict_draws(
        self,
        X: Any,
        offset: Any = None,
        unseen: str = "raise",
        *,
        weights: Any = 1.0,
        trials: Any = None,
        exposure: Any = None,
    ) -> Any:
        """Posterior draws of the ``mean`` response and of a new ``y``, as an xarray Dataset.

        Its dimensions are ``chain``, ``draw`` and ``row``. The arguments are :meth:`predict`'s.
        Probabilities of classes have ``class`` too. A Cox model has only its relative hazards.
        """
        import xarray

        with computing(self._analysis.progressbar):
            new = forecast(self._analysis, X, offset, unseen, weights, trials, exposure)
            draws = prediction.simulated(new)
        chains, count, *_ = draws["mean"].shape
        rows = new.rows.index.to_flat_index().to_numpy()
        coords = {"chain": range(chains), "draw": range(count), "row": rows}
        if classes := self._analysis.data.observations.classes:
            coords["class"] = classes
        return xarray.Dataset({k: (list(coords)[: v.ndim], v) for k, v in draws.items()}, coords)

    def curve(self, x: str, by: str | None = None, *, scale: str = "response") -> pd.DataFrame:
        """:meth:`predict`'s table at 100 values of a numeric variable, across its range.

        Any other number is held at its median, and any other factor at its commonest level. Pooled
        levels have the effect 0, and a rate is per unit of exposure.

        Parameters
        ----------
        x : str
            A column of the table.
        by : str, optional
            Another, which may be a pooled factor. Each of its levels gets a curve. So does each
            value of a number that has up to five, and otherwise each quartile.
        scale : {"response", "link"}
        """
        with computing(self._analysis.progressbar):
            return curve(self._analysis, x, by, scale).table

    def marginal_effects(
        self,
        of: Any = None,
        at: Any = None,
        by: Any = None,
        comparison: str = "difference",
        *,
        time: float | None = None,
    ) -> MarginalEffects:
        """The average change in the predicted response with each variable, over the fitted rows.

        A number's is a derivative. A factor's levels are compared with its first, and a column of
        0s and 1s goes from 0 to 1. Pooled levels are averaged over their distribution.

        Parameters
        ----------
        of : str, list or mapping, optional
            Columns of the table; by default all. ``{"age": (40, 60)}`` compares two values.
        at : mapping, optional
            Values that every row is given, as ``{"age": 50}``. A list gives a row for each.
        by : str or array-like, optional
            A variable of the model, or labels for the rows. Each group gets its own average.
        comparison : {"difference", "ratio"}
            Of the average predictions.
        time : float, optional
            A Cox model's response is the risk of an event by this time; by default the events'
            median time.
        """
        analysis = self._analysis
        with computing(analysis.progressbar):
            found = marginal_effects(analysis, of, at, by, comparison, time)
        table = MarginalEffects(found.table)
        fixed = {name: value for name, value in (at or {}).items() if not np.ndim(value)}
        table._captions = captions(analysis, found, fixed)
        return table

    def validate(self, cv: Any = None) -> Validation:
        """How well the estimate predicts, on the fitted rows and on rows that are held out.

        Each fold repeats the imputation, the scaling, the choice of λ and the smoothing, and keeps
        groups, clusters and pooled levels whole.

        Parameters
        ----------
        cv : int or scikit-learn splitter, optional
            By default the fit's, or else 10 folds.
        """
        with computing(self._analysis.progressbar):
            held = self._cross_validated(read_cv(cv))
            return Validation(self._analysis, held, performance(self._analysis, held))

    def test(self, terms: Any) -> pd.Series:
        """The joint test that a factor, a spline or a list of columns has no effect.

        It follows the confidence interval's method and errors. ``statistic`` is F; where
        ``df_denominator`` is infinite, it is a χ² divided by ``df``.
        """
        with computing(self._analysis.progressbar):
            return joint_test(self._analysis, terms)

    def proportionality(self) -> pd.DataFrame:
        """The χ² test of proportional hazards or odds, for each term and for all together.

        A small ``p_value`` says that the term's slope changes with time, or between cutpoints.
        """
        with computing(self._analysis.progressbar):
            return proportionality_tests(self._analysis)

    def selection(self) -> pd.Series:
        """The share of the sampling interval's refits in which each slope is selected."""
        with computing(self._analysis.progressbar):
            return tables.selection(self._analysis)

    def sensitivity(self, taus: Any = None) -> Sensitivity:
        """This comparison at each of several τ, to show which conclusions depend on the prior.

        By default they run from a tenth of the posterior's τ to ten times it, or to ten times the τ
        that the data support if they reject this one.
        """
        self._alone("sensitivity").require_penalized("sensitivity")
        with computing(self._analysis.progressbar):
            found = sweep(self._analysis, read_taus(self._analysis, taus))
        warn(*doubts(found))
        return Sensitivity(self._analysis, found)

    def fit_statistics(self) -> pd.Series:
        """How well the estimate fits its own rows, and how well it predicts rows held out.

        ``r2`` and ``mse`` are on the training rows; outside the Gaussian family they are
        ``deviance_explained`` and ``deviance``. The ``cv_`` entries come from folds, in each of
        which λ is chosen afresh, so they are free of the optimism of the error that chose λ.
        """
        with computing(self._analysis.progressbar):
            return fit_statistics(self._analysis, self._cross_validated)

    def contrast(self, weights: Any, exponentiate: bool = False) -> pd.DataFrame:
        """One row like the summary's for Σ weight·term, such as ``{"x1": 1, "x2": -1}``.

        The weights are on the coefficients of ``estimate``, so a difference names both its levels.
        With ``exponentiate`` it is an odds or rate ratio, as in :meth:`summary`.
        """
        with computing(self._analysis.progressbar):
            return tables.contrast(self._analysis, weights, flag("exponentiate", exponentiate))

    def selective_intervals(self, standardized: bool = False) -> pd.DataFrame:
        """Intervals that stay valid after a sparse penalty's selection, beside the naive ones.

        Their targets are the coefficients of the selected submodel, given that selection and its
        signs (Lee et al. 2016). They are exact if the data chose neither λ nor σ; otherwise this
        warns. A selected level of a factor is compared with the levels that were not selected, and
        not with the reference. A limit may be infinite. ``p_value`` is two-sided.
        """
        with computing():
            table = tables.selective_table(
                self._alone("selective_intervals"), flag("standardized", standardized)
            )
        warn(*findings.selection_caveat(self._analysis))
        return table

    def coverage(
        self,
        true_beta: Any = None,
        true_sigma: Any = None,
        *,
        repeats: int = 500,
        true_icc: float = 0.0,
        true_clusters: Any = None,
        true_pooled_sd: Any = None,
    ) -> Coverage:
        """Run :func:`bayesridge.coverage` on this design, with the arguments of this comparison.

        By default the true β is the unpenalized estimate where that exists, else the penalized
        one. The true σ, intercept, dispersion and pooled sds are this fit's.
        """
        with computing(self._analysis.progressbar):
            repeats = whole("repeats", repeats, 2)
            return run_coverage(
                study_of(
                    self._plain("coverage"),
                    true_beta,
                    true_sigma,
                    repeats,
                    true_icc,
                    true_clusters,
                    true_pooled_sd,
                )
            )

    def to_arviz(
        self,
        log_likelihood: bool | None = None,
        posterior_predictive: bool | None = None,
        prior: bool = True,
        log_prior: bool = False,
    ) -> Any:
        """A new container like ``idata``, with more groups.

        The first two are there by default, except in a Cox model, whose rows have no such terms.
        Flat priors have no draws: the prior group lacks the intercept, and has NaN for
        unpenalized slopes. ``log_prior`` is what ArviZ's power-scaling check needs.
        """
        asked = {
            "log_likelihood": log_likelihood,
            "posterior_predictive": posterior_predictive,
            "prior": prior,
            "log_prior": log_prior,
        }
        usual = self._analysis.family.is_additive and not self._analysis.members[1:]
        extras = [name for name, on in asked.items() if (usual if on is None else flag(name, on))]
        for name in (name for name in extras if name != "prior"):
            self._alone(name)
        analysis, seed = self._analysis, self._analysis.request.chains.seed
        with computing(analysis.progressbar):
            data, draws = analysis.data, analysis.posterior.draws
            return to_container(
                data, analysis.prior, draws, analysis.unknown, extras, seed, analysis.likelihood
            )

    def to_html(self) -> str:
        """One self-contained page with the verdict, the table, the plots and the notes."""
        from matplotlib.figure import Figure

        figures = {}
        if len(self._analysis.coding.columns):
            figures = {
                "The three intervals of each term": self.plot_intervals(ax=Figure()).figure,
                "The posterior density of each term": self.plot_posterior(ax=Figure())[0].figure,
            }
        pooling, encoding = self._analysis.pooling, self._analysis.data.observations.encoding
        for name in pooling.names if pooling else []:
            figures[f"The levels of {name}"] = self.plot_pooling(name, ax=Figure()).figure
        for x, by in [] if encoding.is_sealed else smoothed(self._analysis):
            figures[f"The curve of {x}"] = self.plot_curve(x, by, ax=Figure()).figure
        return html.page(self._document(is_full=True), figures)

    def save(self, path: str | PathLike[str], *, rows: bool = True) -> None:
        """Write one netCDF file, which ArviZ opens as it is and :func:`bayesridge.load` restores.

        An existing file is replaced only once the new one is complete.

        Parameters
        ----------
        path : str or Path
        rows : bool
            The file holds the training rows unless this is False. Without them it keeps the
            tables, the report and the draws, and still predicts, but nothing can be refitted.
            A result with pooled factors or smooths needs them.
        """
        from bayesridge.storage import netcdf, results

        target, rows = netcdf.read_path(path), flag("rows", rows)
        draws = self.to_arviz(log_likelihood=False, posterior_predictive=False, prior=False)
        with computing(self._analysis.progressbar):
            saved = results.Saved(
                analysis=self._analysis,
                tables={name: self._summary(*how) for name, how in results.TABLES.items()},
                alarms=self._alarms,
                cautions=self._cautions,
                report=asdict(self._document(is_full=True)),
                brief=asdict(self._document()),
                methods=self.methods(),
                draws=draws,
                each_draws=[own.idata for own in self.imputations],
            )
            results.save(saved, target, rows, import_module("bayesridge").__version__)

    def _slopes(self, values: Any, name: str) -> pd.Series:
        return tables.coefficients(self._analysis.data, values, name)[1]

    def __getstate__(self) -> dict[str, Any]:
        """A ``pm.Model`` does not pickle, so what is cached is rebuilt when next asked for."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def make_comparison(result: Analysis) -> Comparison:
    """All errors and warnings come from this call."""
    found = _comparison(result)
    warn(*found._alarms, *findings.failure(result), *found._cautions)
    return found


def _comparison(result: Analysis) -> Comparison:
    table = tables.summary(result, result.coding)
    return Comparison(result, table, findings.alarms(result), findings.cautions(result))
