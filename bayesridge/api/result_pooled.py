"""What a ``Comparison`` shows of its pooled factors."""

from typing import Any

import pandas as pd

from bayesridge.api.result_plots import Plots
from bayesridge.comparison.pooled_tables import levels_table, scales_table
from bayesridge.ground.arguments import option


class PooledParts(Plots):
    """The plots, and the members that need pooled factors."""

    @property
    def pooled(self) -> pd.DataFrame | None:
        """The sd of each pooled factor's effects: the estimate's, and the posterior's.

        The column ``reml`` is by REML for a Gaussian response, and else by maximum likelihood.
        """
        analysis = self._analysis
        return scales_table(analysis) if analysis.pooling else None

    @property
    def pooled_levels(self) -> pd.DataFrame | None:
        """Each pooled level's effect: ``unpooled``, the ``estimate`` (BLUP), and its posterior."""
        analysis = self._analysis
        return levels_table(analysis) if analysis.pooling else None

    def plot_pooling(self, factor: str | None = None, *, ax: Any = None) -> Any:
        """Draw a pooled factor's levels before and after pooling, and return the axes.

        By default it is the first factor.
        """
        from bayesridge.display import pooling_plot

        analysis = self._analysis
        if not analysis.pooling:
            raise ValueError("plot_pooling needs a pooled factor. Pass pooled= to compare.")
        names, unit = analysis.pooling.names, analysis.family.words.link
        name = option("factor", names[0] if factor is None else factor, tuple(names))
        table = levels_table(analysis).loc[name]
        return pooling_plot.pooling(table, str(name), unit, analysis.request.level, ax)
