"""A pooled factor's levels, before and after pooling."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from bayesridge.display.canvas import (
    COLOURS,
    GREY,
    legend_above,
    panel,
    plain,
    term_axis,
    term_panel,
    wrapped,
)
from bayesridge.display.document import percent

_MOST_NAMED = 40


def pooling(table: pd.DataFrame, factor: str, unit: str, level: float, ax: Any) -> Any:
    """``table`` has a row for each of the factor's levels. The largest effect is on top."""
    table = table.sort_values(["estimate", "unpooled"], ascending=False)
    is_named, rows = len(table) <= _MOST_NAMED, np.arange(len(table))
    names = [f"{name} (n = {count:,})" for name, count in table["rows"].items()]
    ax = term_panel(ax, names, 0.2, 1.8) if is_named else panel(ax, height=6)
    size, width = (5, 1.2) if is_named else (2, 0.4)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.hlines(
        rows, table["unpooled"], table["estimate"], color=GREY, linewidth=width / 2, alpha=0.6
    )
    ax.plot(
        table["unpooled"],
        rows,
        "o",
        color=GREY,
        mfc="white",
        ms=size,
        mew=width,
        label="before pooling",
    )
    ax.plot(table["estimate"], rows, "o", color="black", ms=size, label="after pooling (estimate)")
    ax.hlines(
        rows,
        table["credible_low"],
        table["credible_high"],
        color=COLOURS["credible"],
        linewidth=5 * width,
        alpha=0.3 if is_named else min(0.3, 50 / len(table)),
        zorder=1,
        label=f"{percent(level)} credible",
    )
    if is_named:
        term_axis(ax, names)
    else:
        ax.invert_yaxis()
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set_ylabel(f"{len(table):,} levels, in order of their estimates")
    ax.set_xlabel(wrapped(f"effect of {factor} on {unit}", 60), **plain())
    legend_above(ax, 3)
    return ax
