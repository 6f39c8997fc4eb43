"""The part of a ``Comparison`` that its plots and write-ups rest on: its table and its report."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.api.options import chosen_terms
from bayesridge.api.shown import Report, Shown
from bayesridge.comparison import summaries as tables
from bayesridge.comparison.analysis import Analysis
from bayesridge.display.brief import brief
from bayesridge.display.document import Document
from bayesridge.display.report import report
from bayesridge.ground.arguments import flag, option
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import computing
from bayesridge.inputs.folds import DEFAULT_FOLDS
from bayesridge.linear.working import NEEDS_DENSE
from bayesridge.studies.held_out import CrossValidated, cross_validate


@dataclass(frozen=True, repr=False, eq=False)
class Tables(Shown):
    _analysis: Analysis
    _table: pd.DataFrame
    _alarms: list[str]
    _cautions: list[str]

    def summary(
        self, standardized: bool = False, exponentiate: bool = False, reference: Any = None
    ) -> pd.DataFrame:
        """The estimate, the posterior and the three intervals, with a row for each term.

        Parameters
        ----------
        standardized : bool
            Slopes are per sd of their column, and the intercept is the mean response at the
            columns' means.
        exponentiate : bool
            Odds, rate or hazard ratios.
        reference : mapping or bool, optional
            A level's row is its difference from the factor's reference level, whose row is 0. That
            is the first, unless this names another, as in ``{"region": "north"}``. A multinomial
            model's reference class goes by the response's name. False gives the fit's own
            coefficients, which treat all levels and classes alike.
        """
        analysis, in_sds = self._analysis, flag("standardized", standardized)
        with computing(analysis.progressbar):
            rows, table = analysis.coding_for(reference), self._summary(reference, in_sds)
            if flag("exponentiate", exponentiate):
                table = tables.exponentiated(analysis, rows, table, in_sds)
        return tables.with_adjusted(table.drop(rows.hidden), analysis.data.terms.layout.leads)

    def _summary(self, reference: Any, in_sds: bool) -> pd.DataFrame:
        analysis, table = self._analysis, self._table
        rows = analysis.coding_for(reference)
        is_same = np.array_equal(rows.references, analysis.coding.references)
        if not is_same or rows.hidden != analysis.coding.hidden:
            table = tables.summary(analysis, rows)
        return tables.standardized(analysis, table) if in_sds else table

    def _alone(self, what: str) -> Analysis:
        """For work that has a meaning only on one table."""
        if self._analysis.members[1:]:
            raise ValueError(
                f"{what} belongs to the fit of one table, and this result combines several. Use "
                "it on one of result.imputations."
            )
        return self._analysis

    def _plain(self, what: str) -> Analysis:
        """For work that is also written only for a dense design and a penalty that is fixed."""
        analysis = self._alone(what)
        if analysis.data.design.is_sparse:
            raise ValueError(f"{what} {NEEDS_DENSE}")
        if analysis.data.terms.bounds or analysis.request.pair.plug_in:
            raise ValueError(f"{what} does not work with bounds or adaptive. Fit again without.")
        return analysis

    @lazy
    def _held(self) -> dict[Any, CrossValidated]:
        return {}

    def _cross_validated(self, cv: Any = None) -> CrossValidated:
        """The fits to each number of folds are kept, and so are those to the fit's own splitter."""
        own = self._analysis.request.cv
        cv = own if cv is None or cv == (own or DEFAULT_FOLDS) else cv
        if cv is not own and hasattr(cv, "split"):
            return cross_validate(self._analysis, cv)
        if (key := None if cv is own else cv) not in self._held:
            self._held[key] = cross_validate(self._analysis, cv)
        return self._held[key]

    def _terms(self, asked: Any, most: int) -> list[str]:
        """By default the estimate, the confidence interval and the posterior take turns to pick."""
        design = self._analysis.data.design
        if not (names := design.terms.layout.plain.names):
            raise ValueError(
                "This model has no slopes to show. plot_pooling() draws pooled levels, and "
                "plot_curve() a smooth."
            )
        slopes, free = self._table.loc[names], design.free[design.free < len(names)]
        leads = design.terms.layout.leads
        views = {
            "estimate": (slopes["estimate"].abs() * design.sd[: len(names)]).replace(0, np.nan),
            "confidence": -slopes["p_value"],
            "posterior": (slopes["mean"] / slopes["sd"]).abs(),
        }
        ranks = pd.DataFrame(views).rank(ascending=False, method="first") + np.arange(3) / 3
        strength = -ranks.min(axis=1).mask(ranks.index.isin(leads)).to_numpy()
        free = free[~np.isnan(strength[free])] if leads else free
        return chosen_terms(design.terms, asked, strength, most, free)

    def report(self, detail: str = "brief") -> str:
        """The report as text. Printing the result shows the brief one.

        Parameters
        ----------
        detail : {"brief", "full"}
            The full report adds the posterior means, the sampling intervals, the p-values, every
            scale and diagnostic, and what each interval promises.
        """
        with computing():
            return Report.of(self._document(option("detail", detail, ("brief", "full")) == "full"))

    def _document(self, is_full: bool = False) -> Document:
        table = self._table.drop(self._analysis.coding.hidden)
        shown = table.index.tolist()
        if len(shown) > 41:
            leads = ["intercept", *self._analysis.data.terms.layout.leads]
            shown = [name for name in shown if name in leads][:10] + self._terms(None, 20)
        return (report if is_full else brief)(
            self._analysis, table, shown, self._alarms, self._cautions
        )
