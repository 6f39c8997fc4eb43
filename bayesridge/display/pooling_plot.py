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
from bayesridge.studies.level_lines import LevelLines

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


def lines(found: LevelLines, unit: str, ax: Any) -> Any:
    """Dotted links at the right show where pooling moved each line's end."""
    ax, count = panel(ax), len(found.x)
    shown = np.argsort(found.after[:, 1])[
        np.linspace(0, count - 1, min(count, _MOST_NAMED)).astype(int)
    ]
    x, before, after = found.x[shown].T, found.before[shown].T, found.after[shown].T
    ax.plot(x, before, color=GREY, linewidth=0.8, linestyle="--")[0].set_label("before pooling")
    ax.plot(x, after, color=COLOURS["credible"], linewidth=1.2)[0].set_label(
        "after pooling (estimate)"
    )
    ends = found.x.argmin(), found.x.argmax()
    ax.plot(
        found.x.flat[list(ends)],
        found.average.flat[list(ends)],
        "k",
        linewidth=2.5,
        label="average",
    )
    tips = x[1] + 0.03 * np.ptp(found.x)
    ax.plot(
        [x[1], tips, x[1]],
        [before[1], (before[1] + after[1]) / 2, after[1]],
        ":",
        color=GREY,
        linewidth=0.8,
    )
    ax.set_xlabel(wrapped(found.slope, 60), **plain())
    what = f"{unit}, by {found.factor}" if found.is_whole else f"effect of {found.factor} on {unit}"
    ax.set_ylabel(wrapped(what, 45), **plain())
    notes = [f"{len(shown)} of {count:,} levels shown"] * (len(shown) < count)
    if lacking := int(np.isnan(before[0]).sum()):
        notes.append(f"{lacking} with too few rows for a line before pooling")
    ax.text(0.01, 0.99, "; ".join(notes), transform=ax.transAxes, va="top", fontsize="small")
    legend_above(ax, 3)
    return ax
