"""The fitted response along one variable, with its two bands and a rug."""

from typing import Any

import numpy as np

from bayesridge.display.canvas import COLOURS, GREY, band_legend, palette, panel, plain, wrapped
from bayesridge.studies.curve import Curve

_MOST_TICKS = 1_000  # in a rug


def plot(curve: Curve, ylabel: str, level: float, ax: Any) -> Any:
    """One curve has the intervals' usual colours, and several have one each."""
    ax, table, count = panel(ax), curve.table, len(curve.rugs)
    kind = "ols_confidence" if "ols_confidence_low" in table else "confidence"
    handles: dict[str, Any] = {}
    for k, ((label, rug), colour) in enumerate(
        zip(curve.rugs.items(), palette(count), strict=True)
    ):
        own = table.iloc[k * len(table) // count : (k + 1) * len(table) // count]
        x = own.iloc[:, 0]
        line, edge = (colour, colour) if label else ("black", COLOURS["confidence"])
        ax.fill_between(
            x, own["credible_low"], own["credible_high"], color=colour, alpha=0.22, linewidth=0
        )
        ax.plot(x, own[[f"{kind}_low", f"{kind}_high"]], color=edge, linestyle="--", linewidth=1)
        name = wrapped(label, 30) or "estimate"
        (handles[name],) = ax.plot(x, own["estimate"], color=line, linewidth=1.8)
        ticks = np.unique(np.sort(rug)[:: len(rug) // _MOST_TICKS + 1])
        floor = 0.015 + 0.025 * k * (count <= 4)
        ax.plot(
            ticks, 0 * ticks + floor, "|", color=line, alpha=0.5, transform=ax.get_xaxis_transform()
        )
    ax.margins(y=0.08 + 0.03 * min(count, 4))
    shade, edge = (COLOURS["credible"], COLOURS["confidence"]) if count == 1 else (GREY, GREY)
    band_legend(ax, handles, level, (shade, edge if table[f"{kind}_low"].notna().any() else None))
    ax.set_xlabel(wrapped(table.columns[0], 60), **plain())
    ax.set_ylabel(ylabel + ", with the rest at typical values" * curve.is_typical)
    return ax
