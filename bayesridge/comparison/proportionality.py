"""The check of proportional hazards or proportional odds, as labelled tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.comparison.analysis import Analysis
from bayesridge.comparison.reference import coding
from bayesridge.comparison.rubin import median_table
from bayesridge.comparison.summaries import term_index
from bayesridge.frequentist.families.problem import with_offset
from bayesridge.frequentist.intervals.base import quantile
from bayesridge.frequentist.proportionality import Proportional, Proportionality
from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed

MOST_COLUMNS = 200
_RUNS = 6
OVERALL = "(all terms)"


@dataclass(frozen=True)
class Checked:
    analysis: Analysis
    work: Proportionality
    columns: Array  # the user's, in the order of the check's
    slopes: Array  # of the user's columns, at the fit that is checked

    def table(self) -> pd.DataFrame:
        """A row for each term, and one for all. A smooth is tested by its straight part."""
        layout = self.analysis.data.unstacked.terms.layout
        pooling = self.analysis.pooling
        smooths = [each.name for each in pooling.smooths] if pooling else []
        names = dict(zip(layout.lines, smooths, strict=True))
        terms = {
            names.get(name, name): own
            for name, members in layout.by_term.items()
            if len(own := np.flatnonzero(np.isin(self.columns, members)))
        }
        terms |= {OVERALL: np.arange(len(self.columns))} if terms else {}
        found = self.work.tests(list(terms.values())) if terms else []
        return pd.DataFrame(found, term_index(list(terms)), ["statistic", "df", "p_value"])

    def by_phase(self, terms: Any, most: int) -> dict[str, pd.DataFrame]:
        """Each column's slope in runs of phases. By default, those of the least p-values."""
        data = self.analysis.data.unstacked
        if terms is None:
            order = self.table()["p_value"].drop(OVERALL, errors="ignore").sort_values().index
            by_term = data.terms.layout.by_term
            wanted = [j for name in order for j in by_term.get(name, [])]
        else:
            wanted = data.columns_of(terms, "terms")
        wanted = [j for j in wanted if j in self.columns][: most if terms is None else None]
        if not wanted:
            raise ValueError(
                "There is no such slope to check. The check has the columns "
                f"{listed(data.terms.named(self.columns)) or 'of no term'}."
            )
        middles, steps, se = self.work.changes(np.searchsorted(self.columns, wanted), _RUNS)
        half = quantile(self.analysis.request.level, np.inf) * se
        return {
            data.terms.names[j]: pd.DataFrame(
                {"overall": self.slopes[j], "slope": self.slopes[j] + steps[i], "half": half[i]},
                middles,
            )
            for i, j in enumerate(wanted)
        }


def proportionality_tests(analysis: Analysis) -> pd.DataFrame:
    return median_table([proportionality(own).table() for own in analysis.members])


def proportionality(analysis: Analysis) -> Checked:
    """At the unpenalized fit; or where there is none, at that of a few selected columns."""
    family, data, free = analysis.family, analysis.data, analysis.fitter.unpenalized
    if not (isinstance(family, Proportional) and data.stacking):
        raise ValueError(
            'Only family="cox" and family="ordinal" assume proportional hazards or odds. To check '
            "this model, use plot_residuals() and plot_calibration()."
        )
    rows, plain, own = family.rows, data.unstacked, data.stacking.positions[0]
    levels, method = coding(plain), free.method("auto")
    columns = np.union1d(np.setdiff1d(levels.columns, levels.references - 1), plain.design.free)
    fit = free.coefficients(method) if len(columns) <= MOST_COLUMNS else None
    if fit is None:
        chosen, line = free.sparse_fit
        columns = np.union1d(np.flatnonzero(np.isin(own, chosen)), plain.design.free)
        fit = line.vector, analysis.fitted.effects
    slopes, effects = fit[0][1:], analysis.pooling.Z.at(fit[1]) if analysis.pooling else 0
    eta = with_offset(rows, (rows.X - data.design.shift) @ slopes + effects)
    X = plain.observations.in_memory("The check of proportionality").X[:, columns]
    work = Proportionality(family, eta, X, analysis.errors is not None)
    return Checked(analysis, work, columns, (levels.matrix @ np.r_[0, slopes[own]])[1:])
