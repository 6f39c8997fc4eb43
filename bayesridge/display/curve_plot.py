"""The fitted response along one variable, with its two bands and a rug."""

from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bayesridge.display.canvas import COLOURS, GREY, OTHERS, legend_above, panel, plain, wrapped
from bayesridge.display.document import percent
from bayesridge.studies.curve import Curve

_MOST_TICKS = 1_000  # in a rug


def plot(curve: Curve, ylabel: str, level: float, ax: Any) -> Any:
    """One curve has the intervals' usual colours, and several have one each."""
    ax, table, count = panel(ax), curve.table, len(curve.rugs)
    palette = [*COLOURS.values(), *OTHERS]
    palette = palette if count <= len(palette) else list(mpl.colormaps["tab20"](range(count)))
    kind = "ols_confidence" if "ols_confidence_low" in table else "confidence"
    handles: dict[str, Any] = {}
    for k, (label, rug) in enumerate(curve.rugs.items()):
        own = table.iloc[k * len(table) // count : (k + 1) * len(table) // count]
        x, colour = own.iloc[:, 0], palette[k]
        line, edge = ("black", COLOURS["confidence"]) if label is None else (colour, colour)
        ax.fill_between(
            x, own["credible_low"], own["credible_high"], color=colour, alpha=0.22, linewidth=0
        )
        ax.plot(x, own[[f"{kind}_low", f"{kind}_high"]], color=edge, linestyle="--", linewidth=1)
        name = "estimate" if label is None else wrapped(f"{table.columns[1]} = {_text(label)}", 30)
        (handles[name],) = ax.plot(x, own["estimate"], color=line, linewidth=1.8)
        ticks = np.unique(np.sort(rug)[:: len(rug) // _MOST_TICKS + 1])
        floor = 0.015 + 0.025 * k * (count <= 4)
        ax.plot(
            ticks, 0 * ticks + floor, "|", color=line, alpha=0.5, transform=ax.get_xaxis_transform()
        )
    ax.margins(y=0.08 + 0.03 * min(count, 4))
    shade, edge = (COLOURS["credible"], COLOURS["confidence"]) if count == 1 else (GREY, GREY)
    handles[f"{percent(level)} credible"] = Patch(color=shade, alpha=0.22, linewidth=0)
    if table[f"{kind}_low"].notna().any():
        handles[f"{percent(level)} confidence"] = Line2D(
            [], [], color=edge, linestyle="--", linewidth=1
        )
    ax.set_xlabel(wrapped(table.columns[0], 60), **plain())
    ax.set_ylabel(ylabel + ", with the rest at typical values" * curve.is_typical)
    legend = legend_above(ax, 4, handles.values(), [" "] * len(handles))
    for text, name in zip(legend.get_texts(), handles, strict=True):
        text.set(text=name, **plain())
    return ax


def _text(label: Any) -> str:
    return f"{label:.4g}" if isinstance(label, float) else str(label)
