"""The plot of a comparison over a range of τ."""

from typing import Any

import numpy as np

from bayesridge.display.canvas import COLOURS, GREY, left_out, legend_for_panels, titled_panels
from bayesridge.display.document import percent
from bayesridge.studies.sensitivity import Sweep


def plot(
    found: Sweep, level: float, own: float, method: str, response: str, shown: list[str], ax: Any
) -> Any:
    axes = titled_panels(ax, shown, (2.7 if len(shown) > 2 else 7 / len(shown), 2.4))
    for axis, name in zip(axes, shown, strict=True):
        table, taus, handles = found.table.xs(name, level="term"), found.taus, {}
        axis.axhline(0, color=GREY, linewidth=0.8)
        low, high = table[["confidence_low", "confidence_high"]].iloc[0]
        if np.isfinite([low, high]).all():
            band = axis.axhspan(low, high, color=COLOURS["confidence"], alpha=0.15, linewidth=0)
            handles[f"{percent(level)} confidence ({method})"] = band
        limits, blue = (table["credible_low"], table["credible_high"]), COLOURS["credible"]
        draw, width = (axis.fill_between, 0) if len(taus) > 1 else (axis.vlines, 6)
        handles[f"{percent(level)} credible"] = draw(
            taus, *limits, color=blue, alpha=0.3, linewidth=width
        )
        (handles["mean"],) = axis.plot(taus, table["mean"], ".-", color=blue)
        (handles["estimate"],) = axis.plot(
            taus, table["estimate"], "k--" if len(taus) > 1 else "k_", linewidth=1
        )
        handles["this fit's τ"] = axis.axvline(own, color="black", linestyle=":", linewidth=1)
        if found.rejected:
            means = table.loc[found.rejected, "mean"]
            (handles["prior rejected"],) = axis.plot(means, "x", color="#D55E00")
        axis.set(xscale="log", xlabel="τ")
        low, high = min(taus[0], own), max(taus[-1], own)
        if high < 10 * low:  # within a decade, the minor ticks would get labels, which overlap
            ticks = np.unique([low, high])
            axis.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
            axis.minorticks_off()
    slopes = found.table.query("sd > 0").index.unique("term").difference(["intercept"])
    legend_for_panels(
        axes,
        handles,
        ax,
        left_out(len(shown), len(slopes)),
        f"Coefficients for {response}, against the prior's scale τ",
    )
    return axes
