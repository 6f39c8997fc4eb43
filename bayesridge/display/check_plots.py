"""The plots that check a model: its prior predictive draws, its residuals and its calibration."""

from typing import Any

import numpy as np
import pandas as pd

from bayesridge.display.canvas import (
    COLOURS,
    GREY,
    OTHERS,
    legend_above,
    named_legend,
    palette,
    panel,
    panels,
    wrapped,
)
from bayesridge.display.document import percent
from bayesridge.ground.arrays import Array
from bayesridge.studies.prior_predictive import PriorPredictive
from bayesridge.studies.residuals import Residuals


def prior_predictive(found: PriorPredictive, response: str, ax: Any) -> Any:
    ax, count = panel(ax), len(found.simulated)
    faint = {"color": OTHERS[0], "linewidth": 0.8, "alpha": float(np.clip(20 / count, 0.05, 0.8))}
    lines = ax.plot(found.simulated.T, found.shares, **faint)
    lines[0].set_label(f"each of {count:,} draws from the prior")
    ax.plot(found.observed, found.shares, color="black", linewidth=2, label=found.reference)
    if found.reads == "amounts":  # a vague prior reaches hundreds of powers of ten
        ax.set(xlim=(found.observed[0] / 1e3, found.observed[-1] * 1e3), xscale="log")
    if found.reads == "counts":
        ax.set_xscale("symlog", linthresh=1, linscale=0.5)
        ax.set_xlim(left=-0.1)
    held = f"\nflat priors: the estimate stands in for {' and '.join(found.held)}"
    ax.set_xlabel(
        (response if found.what == "y" else f"{found.what} ({response})")
        + (held if found.held else ""),
        wrap=True,
    )
    ax.set(ylabel="share of rows at or below", ylim=(0, 1))
    legend_above(ax, 2)
    ax.get_legend().legend_handles[0].set_alpha(1)
    return ax


def residuals(found: Residuals, response: str, level: float, ax: Any) -> Any:
    ax, bins, count = panel(ax), found.bins, len(found.values)
    ax.axhline(0, color=GREY, linewidth=0.8)
    dots = {"alpha": float(np.clip(10 / count**0.5, 0.05, 0.8)), "rasterized": count > 5000}
    ax.plot(found.fitted, found.values, ".", color=COLOURS["sampling"], label="rows", **dots)
    label = f"means in bins, with {percent(level)} intervals"
    ax.errorbar(bins["fitted"], bins["residual"], bins["half"], fmt="ko-", ms=4, lw=1, label=label)
    if found.has_log_link and found.fitted.max() > 30 * found.fitted.min():
        ax.set_xscale("log")
    ax.set(xlabel=f"{found.fitted_name} ({response})", ylabel=found.name)
    legend_above(ax, 2)
    ax.get_legend().legend_handles[0].set_alpha(1)
    return ax


def calibration(tables: dict[str, pd.DataFrame], mean: str, level: float, ax: Any) -> Any:
    """``mean`` is what the predictions are, such as ``"probability"``."""
    ax, handles, every = panel(ax, 5.2, 5.2), {}, pd.concat(tables.values())
    label = f"bins of held-out rows, with {percent(level)} intervals"
    colours = palette(len(tables)) if len(tables) > 1 else [COLOURS["sampling"]]
    for (name, table), colour in zip(tables.items(), colours, strict=True):
        (line,) = ax.plot(table["predicted"], table["observed"], "o-", color=colour)
        ax.vlines(table["predicted"], table["low"], table["high"], colour)
        handles[wrapped(name, 20) or label] = line
    ends = [every.min().min(), every.max().max()]
    (handles["perfect calibration"],) = ax.plot(ends, ends, "--", color=GREY, linewidth=1)
    xlabel = f"predicted {mean}" + f"\n{label}" * (len(tables) > 1)
    ax.set(
        xlabel=xlabel, ylabel=f"observed {mean.replace('probability', 'share', 1)}", aspect="equal"
    )
    named_legend(ax, handles, 3 if len(tables) > 1 else 1)
    return ax


def validation(
    curves: dict[str, Array], tables: dict[str, pd.DataFrame], mean: str, level: float, ax: Any
) -> Any:
    """The ROC ``curves``, if there are any, and then the calibration."""
    axes, handles = panels(ax, 1 + bool(curves), 2, (4.8, 5.2)), {}
    colours = palette(len(curves)) if len(curves) > 1 else [COLOURS["sampling"]]
    for (name, rates), colour in zip(curves.items(), colours, strict=False):
        (handles[wrapped(name, 20) or "held-out rows"],) = axes[0].plot(*rates, color=colour)
    if curves:
        (handles["chance"],) = axes[0].plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
        axes[0].set(xlabel="1 − specificity", ylabel="sensitivity", aspect="equal")
        named_legend(axes[0], handles, 3 if len(curves) > 1 else 1)
    calibration(tables, mean, level, axes[-1])
    return axes
