"""The calibration plot."""

from typing import Any

import pandas as pd

from bayesridge.display.canvas import COLOURS, GREY, legend_above, panel
from bayesridge.display.document import percent


def calibration(table: pd.DataFrame, mean: str, level: float, ax: Any) -> Any:
    """``mean`` is what the predictions are, such as ``"probability"``."""
    ax, colour = panel(ax, 5.2, 5.2), COLOURS["sampling"]
    label = f"bins of held-out rows, with {percent(level)} intervals"
    ax.plot(table["predicted"], table["observed"], "o-", color=colour, label=label)
    ax.vlines(table["predicted"], table["low"], table["high"], colour)
    ends = [table.min().min(), table.max().max()]
    ax.plot(ends, ends, "--", color=GREY, linewidth=1, label="perfect calibration")
    ax.set(xlabel=f"predicted {mean}", ylabel="observed mean response", aspect="equal")
    legend_above(ax, 1)
    return ax
