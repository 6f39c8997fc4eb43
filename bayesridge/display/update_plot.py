"""The prior, the likelihood and the posterior of one slope."""

from typing import Any

import numpy as np

from bayesridge.display.canvas import COLOURS, OTHERS, legend_above, panel, plain, wrapped
from bayesridge.studies.update import Update

_MARKS = -0.05  # the height of the row of markers


def update(picture: Update, ax: Any) -> Any:
    ax, grid, blue = panel(ax), picture.grid, COLOURS["credible"]
    # A pole has no height to scale by, so it runs off the top.
    scaled_by = np.full(len(grid), True)
    if picture.has_pole:
        scaled_by = np.abs(grid - picture.centre) > np.ptp(grid) / 200
    prior = "prior (flat)" if np.isnan(picture.centre) else "prior"
    for label, log_density, colour, style in (
        (prior, picture.prior, OTHERS[0], ":"),
        ("likelihood", picture.likelihood, COLOURS["confidence"], "-."),
        ("posterior ∝ prior × likelihood", picture.prior + picture.likelihood, blue, "-"),
    ):
        height = np.exp(np.minimum(log_density - log_density[scaled_by].max(), 1))
        ax.plot(grid, height, style, color=colour, linewidth=2, label=label)
    x, density = picture.marginal
    shade = {"color": blue, "alpha": 0.15, "linewidth": 0}
    ax.fill_between(x, density / density.max(), label="marginal posterior", **shade)

    ax.axvline(picture.estimate, color="black", linestyle="--", linewidth=0.8)
    ax.plot(picture.estimate, _MARKS, "ko", ms=5, label=f"estimate: {picture.estimate:.4g}")
    if not np.isnan(picture.mode):
        ring = {"color": blue, "fillstyle": "none", "ms": 12}
        ax.plot(picture.mode, _MARKS, "o", label=f"mode: {picture.mode:.4g}", **ring)
    if not np.isnan(free := picture.unpenalized):
        marker = "<" if free < grid[0] else ">" if free > grid[-1] else "D"
        label = f"{picture.method}: {free:.4g}{'' if marker == 'D' else ', off the axis'}"
        at = np.clip(free, grid[0], grid[-1])
        ax.plot(at, _MARKS, marker, color=COLOURS["confidence"], clip_on=False, label=label)
    held = "lines are slices, with the other slopes held at the estimate"
    held += " and the intercept refitted" if picture.refits_intercept else ""
    slope = wrapped(f"slope of {picture.term}", 80)
    ax.set_xlabel(f"{slope}\n{held}", **plain())
    ax.set(ylabel="height, relative to each curve's peak", xlim=grid[[0, -1]], ylim=(-0.1, 1.1))
    legend_above(ax, 3)
    return ax
