"""Survival curves, and the check that slopes are the same at all times or at all cutpoints."""

from typing import Any

import pandas as pd

from bayesridge.display.canvas import (
    COLOURS,
    GREY,
    band_legend,
    legend_for_panels,
    palette,
    panel,
    plain,
    titled_panels,
    wrapped,
)
from bayesridge.display.document import percent


def survival(
    curves: dict[str, pd.DataFrame], xlabel: str, ylabel: str, level: float, ax: Any
) -> Any:
    """Each table is indexed by time."""
    ax, handles = panel(ax), {}
    for (name, table), colour in zip(curves.items(), palette(len(curves)), strict=True):
        times, step = table.index, {"color": colour, "drawstyle": "steps-post"}
        low, high = table["credible_low"], table["credible_high"]
        ax.fill_between(times, low, high, step="post", color=colour, alpha=0.18, linewidth=0)
        limits = table[["confidence_low", "confidence_high"]].cummin()  # survival cannot rise
        ax.plot(times, limits, ls="--", lw=0.8, **step)
        (handles[wrapped(name, 30)],) = ax.plot(times, table["estimate"], lw=1.8, **step)
    ax.set(ylabel=ylabel, ylim=(0, 1.02))
    ax.set_xlim(left=0)
    ax.set_xlabel(wrapped(xlabel, 60), **plain())
    has_confidence = any(table["confidence_low"].notna().any() for table in curves.values())
    band_legend(ax, handles, level, (GREY, GREY if has_confidence else None))
    return ax


def proportionality(
    tables: dict[str, pd.DataFrame],
    cutpoints: list[str],
    time: str,
    ylabel: str,
    level: float,
    ax: Any,
) -> Any:
    """A panel for each column. Without ``cutpoints``, the tables are indexed by time."""
    size = 2.7 if len(tables) > 2 else 7 / len(tables), 2.4 + 0.8 * (len(tables) < 5)
    axes, handles = titled_panels(ax, list(tables), size), {}
    style = {"fmt": "o-", "color": COLOURS["confidence"], "ms": 4, "lw": 1.2}
    for axis, table in zip(axes, tables.values(), strict=True):
        axis.axhline(0, color=GREY, linewidth=0.6)
        overall = axis.axhline(table["overall"].iloc[0], color="black", ls="--", lw=1)
        bars = axis.errorbar(table.index, table["slope"], table["half"], **style)
        handles = {
            "the one slope": overall,
            f"allowed to vary, with {percent(level)} intervals": bars,
        }
        axis.set_xlabel("cutpoint" if cutpoints else time)
        if cutpoints:
            names = [wrapped(cutpoints[int(k)], 14) for k in table.index]
            slant = {"rotation": 40, "ha": "right"} if len(table) > 2 else {}
            axis.set_xticks(table.index, names, fontsize="small", **slant, **plain())
            axis.margins(x=0.3)
    for axis in axes[::4]:
        axis.set_ylabel(ylabel)
    legend_for_panels(axes, handles, ax, "")
    return axes
