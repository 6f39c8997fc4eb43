"""Why the lasso reaches zero and ridge never does."""

from typing import Any

import numpy as np
import pandas as pd

from bayesridge.display.canvas import COLOURS, GREY, OTHERS, legend_above, panel, plain, wrapped
from bayesridge.studies.geometry import Geometry


def geometry(picture: Geometry, ax: Any) -> Any:
    ax = panel(ax, 6.4, 6.8)
    ax.axhline(0, color="0.8", linewidth=0.8)
    ax.axvline(0, color="0.8", linewidth=0.8)
    ax.fill(*picture.boundary.T, color=OTHERS[0], alpha=0.25, label="penalty ≤ the estimate's")
    rss_levels = (picture.touching or picture.rss.max() / 100) * np.array([0.25, 1, 2.25])
    for values, levels, colour, style, label in (
        (picture.rss, rss_levels, COLOURS["confidence"], "solid", f"{picture.loss} contours"),
        (*picture.prior, OTHERS[0], "dotted", "prior, 50% and 95%"),
        (*picture.posterior, COLOURS["credible"], "dashed", "posterior, 50% and 95%"),
    ):
        ax.contour(
            picture.x,
            picture.y,
            values,
            np.unique(levels),
            colors=colour,
            linestyles=style,
            linewidths=1.2,
        )
        ax.plot([], [], color=colour, linestyle=style, label=label)
    ax.plot(*picture.least_squares, "D", color=COLOURS["confidence"], label=f"least {picture.loss}")
    ax.plot(*picture.estimate, "o", color="black", label="estimate = mode")
    ax.set(aspect="equal", xlim=picture.x[[0, -1]], ylim=picture.y[[0, -1]])
    ax.set_xlabel(wrapped(picture.labels[0], 50), **plain())
    ax.set_ylabel(wrapped(picture.labels[1], 50), **plain())
    legend_above(ax, 2)
    return ax


def shrinkage(rule: pd.DataFrame, lam: float, ax: Any) -> Any:
    ax = panel(ax, 6.4, 5.2)
    ax.axvspan(-lam, lam, color=OTHERS[0], alpha=0.08, linewidth=0)
    ax.axhline(0, color="0.8", linewidth=0.8)
    ax.plot(rule.index, rule.index, ":", color=GREY, label="OLS: z")
    ax.plot(rule["ridge"], "-.", color="black", label="ridge mode and mean: z/(1 + λ)")
    ax.plot(rule["lasso"], color=OTHERS[0], linewidth=2, label="lasso mode: 0 while |z| ≤ λ")
    ax.plot(rule["lasso_mean"], "--", color=COLOURS["credible"], label="lasso posterior mean")
    ax.set(xlabel=f"least-squares estimate z (λ = {lam:g})", ylabel="penalized estimate", xmargin=0)
    legend_above(ax, 2)
    return ax
