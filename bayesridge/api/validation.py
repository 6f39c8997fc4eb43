"""The result of ``Comparison.validate``."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayesridge.api.shown import Shown
from bayesridge.comparison.analysis import Analysis
from bayesridge.display.document import Document
from bayesridge.display.naming import predicted_words
from bayesridge.display.validation_report import report
from bayesridge.ground.arguments import whole
from bayesridge.studies.calibration import calibration
from bayesridge.studies.held_out import CrossValidated
from bayesridge.studies.validation import predictions, roc_curves


@dataclass(frozen=True, repr=False, eq=False)
class Validation(Shown):
    """How well the estimate predicts its own rows, and rows that it has not seen."""

    _analysis: Analysis
    _held: CrossValidated
    _table: pd.DataFrame

    @property
    def table(self) -> pd.DataFrame:
        """By measure: ``apparent``, ``held_out``, and the latter's ``low`` and ``high``."""
        return self._table.copy()

    @property
    def predictions(self) -> pd.DataFrame:
        """Each row's ``fold``, its ``observed`` response, and what the other folds ``predicted``.

        Classes have a column each. A Cox model has ``time``, ``event`` and ``log_hazard``, and
        predicts the risk of an event by the median time of the events.
        """
        return predictions(self._analysis, self._held)

    def plot(self, bins: int = 10, *, ax: Any = None) -> Any:
        """Draw the held-out calibration curve and, for classes, the ROC curve before it.

        ``ax`` holds one axes for each. Returns the array of axes.
        """
        from bayesridge.display import check_plots

        analysis = self._analysis
        tables = calibration(analysis, self._held, whole("bins", bins, 2))
        curves, words = roc_curves(analysis, self._held), predicted_words(analysis)
        return check_plots.validation(curves, tables, words, analysis.request.level, ax)

    def _document(self) -> Document:
        return report(self._analysis, self._held, self._table)
