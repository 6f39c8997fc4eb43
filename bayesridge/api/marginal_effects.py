"""The result of ``Comparison.marginal_effects``."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayesridge.display import html, text
from bayesridge.display.document import percent
from bayesridge.display.effects_report import Captions, flat, report
from bayesridge.display.latex import Heads, latex, require_float


class MarginalEffects(pd.DataFrame):
    """A table like the summary, which prints as a report. A part of it is a plain one."""

    _metadata: ClassVar[list[str]] = ["_captions"]
    _captions: Captions

    def __repr__(self) -> str:
        return text.render(report(self, self._captions))

    def _repr_html_(self) -> str:
        return html.fragment(report(self, self._captions))

    def plot(self, *, ax: Any = None) -> Any:
        """Draw each effect's intervals, and return the axes."""
        from bayesridge.display.interval_plots import intervals

        words, table = self._captions, flat(self).filter(regex="estimate$|^mean$|_low$|_high$")
        table = np.log(table) if words.is_ratio else table
        xlabel = f"{words.response}: average {words.what}"
        return intervals(table, words.level, words.method, xlabel, "", ax, words.is_ratio, False)

    def to_latex(self, *, caption: str | None = None, label: str | None = None) -> str:
        """A booktabs table, as :meth:`Comparison.to_latex` writes it."""
        require_float(caption, label)
        words = self._captions
        heads = Heads(
            words.response,
            words.what.capitalize(),
            words.method,
            percent(words.level),
        )
        return latex(flat(self), [], heads, words.is_ratio, caption, label)
