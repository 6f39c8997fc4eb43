"""The result of ``Comparison.sensitivity``."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesridge.api.options import chosen_terms
from bayesridge.api.shown import Shown
from bayesridge.comparison.analysis import Analysis
from bayesridge.display.document import Document
from bayesridge.display.naming import link_words
from bayesridge.display.sensitivity_report import report
from bayesridge.studies.sensitivity import Sweep, conclusions


@dataclass(frozen=True, repr=False, eq=False)
class Sensitivity(Shown):
    """A comparison over a range of τ. Printing it says which conclusions change, and where."""

    _analysis: Analysis
    _sweep: Sweep

    @property
    def table(self) -> pd.DataFrame:
        """The columns of ``Comparison.summary``, indexed by ``tau`` and ``term``."""
        return self._sweep.table.copy()

    def plot(self, terms: Any = None, *, ax: Any = None) -> Any:
        """Draw each term's credible interval against τ, over its confidence interval as a band.

        By default it shows up to 12 slopes, first those whose conclusion changes. ``ax`` holds one
        axes for each term. Returns the array of axes.
        """
        from bayesridge.display.sensitivity_plot import plot

        analysis, shown = self._analysis, self._terms(terms, 12)
        own, method = analysis.posterior.tau_median, analysis.confidence.label
        return plot(
            self._sweep, analysis.request.level, own, method, link_words(analysis), shown, ax
        )

    def _terms(self, asked: Any, most: int) -> list[str]:
        terms, table = self._analysis.data.terms, self._sweep.table
        strength = (table["mean"] / table["sd"]).abs().groupby("term").max().reindex(terms.names)
        changes = (conclusions(self._sweep).nunique() > 1).reindex(terms.names, fill_value=False)
        return chosen_terms(terms, asked, strength.to_numpy(), most, np.flatnonzero(changes))

    def _document(self) -> Document:
        return report(self._sweep, self._analysis.request.level, self._terms(None, 20))
