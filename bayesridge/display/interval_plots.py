"""Plots of the three intervals: side by side, on the posterior, and by their coverage."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from bayesridge.display.canvas import (
    COLOURS,
    GREY,
    MARKERS,
    legend_above,
    legend_for_panels,
    plain,
    term_axis,
    term_panel,
    titled_panels,
)
from bayesridge.display.document import percent
from bayesridge.ground.arrays import Array

_CENTRES = {"credible": "mean", "sampling": "estimate", "confidence": "confidence_estimate"}
_SHIFTS = {"credible": -0.24, "sampling": 0.0, "confidence": 0.24}


def _labels(method: str, ratios: bool = False) -> dict[str, str]:
    """The exponential of a slope's mean is the ratio's geometric mean."""
    return {
        "credible": "credible (geometric mean)" if ratios else "credible (mean)",
        "sampling": "sampling (estimate)",
        "confidence": f"confidence ({method})",
    }


def intervals(
    table: pd.DataFrame,
    level: float,
    method: str,
    xlabel: str,
    note: str,
    ax: Any,
    ratios: bool,
    is_geometric: bool = True,
) -> Any:
    """With ``ratios``, the table's exponentials go on a logarithmic axis."""
    ax = term_panel(ax, table.index.tolist(), 0.38, 1.3)
    ax.axvline(int(ratios), color=GREY, linewidth=0.8)
    if ratios:
        table = np.exp(table.clip(-500, 500))
        ax.set_xscale("log")
        span = table.filter(regex="_(low|high)$").stack()
        if span.max() / span.min() < 1e3:
            steps = (1, 2, 5) if span.max() / span.min() > 8 else (1, 1.5, 2, 3, 5, 7)
            fine = span.max() / span.min() < 3
            ax.xaxis.set_major_locator(MaxNLocator(6) if fine else LogLocator(subs=steps))
            ax.xaxis.set(major_formatter="{x:g}", minor_locator=NullLocator())
    for kind, label in _labels(method, ratios and is_geometric).items():
        if table[f"{kind}_low"].notna().any():
            rows = np.arange(len(table)) + _SHIFTS[kind]
            ax.hlines(rows, table[f"{kind}_low"], table[f"{kind}_high"], COLOURS[kind], linewidth=2)
            ax.plot(
                table[_CENTRES[kind]], rows, MARKERS[kind], color=COLOURS[kind], ms=4, label=label
            )
    term_axis(ax, table.index.tolist())
    ax.set_xlabel(
        f"{xlabel}, with {percent(level)} intervals\n{note}".strip(), wrap=True, **plain()
    )
    legend_above(ax, 3)
    return ax


def posterior(
    table: pd.DataFrame,
    densities: list[tuple[Array, Array]],
    level: float,
    method: str,
    response: str,
    note: str,
    ax: Any,
) -> Any:
    size = 2.5 if len(table) > 2 else 6.5 / len(table), 2.0 + (len(table) < 5)
    axes = titled_panels(ax, table.index.tolist(), size)
    labels, handles = _labels(method), {}
    for axis, (_, row), (grid, height) in zip(axes, table.iterrows(), densities, strict=True):
        top = height.max()
        axis.plot(grid, height, color=COLOURS["credible"])
        inside = np.linspace(row["credible_low"], row["credible_high"], 200)
        handles[f"{percent(level)} credible"] = axis.fill_between(
            inside,
            np.interp(inside, grid, height),
            color=COLOURS["credible"],
            alpha=0.25,
            linewidth=0,
        )
        handles["estimate"] = axis.axvline(
            row["estimate"], color="black", linestyle="--", linewidth=1
        )
        for kind, depth in (("sampling", -0.08), ("confidence", -0.18)):
            if not np.isnan(row[f"{kind}_low"]):
                span = row[[f"{kind}_low", _CENTRES[kind], f"{kind}_high"]]
                style = {"color": COLOURS[kind], "marker": MARKERS[kind], "markevery": [1], "ms": 4}
                label = f"{percent(level)} {labels[kind].removesuffix(' (estimate)')}"
                (handles[label],) = axis.plot(span, [depth * top] * 3, linewidth=2, **style)
        axis.set(yticks=[], ylim=(-0.27 * top, 1.05 * top))
        axis.locator_params(axis="x", nbins=4)
        axis.spines["left"].set_visible(False)
    legend_for_panels(axes, handles, ax, note, f"Coefficients for {response}")
    return axes


def coverage(table: pd.DataFrame, level: float, ax: Any) -> Any:
    ax = term_panel(ax, table.index.tolist(), 0.34, 1.3)
    ax.axvline(level, color=GREY, linestyle="--", linewidth=1, label=f"{percent(level)}")
    for kind, colour in COLOURS.items():
        if table[kind].notna().any():
            rows, errors = np.arange(len(table)) + _SHIFTS[kind], 2 * table[f"{kind}_se"]
            ax.errorbar(
                table[kind], rows, xerr=errors, fmt=MARKERS[kind], ms=4, color=colour, label=kind
            )
    term_axis(ax, table.index.tolist())
    simulated = (table.filter(like="_se") > 0).any().any()
    ax.set_xlabel(
        "share of samples in which the interval covers the true coefficient"
        + (" (± 2 se)" if simulated else ""),
        wrap=True,
    )
    ax.set_xlim(-0.02, 1.02)
    legend_above(ax, 4)
    return ax
