"""Plots along λ: the trace, the criteria and the risk."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from bayesridge.display.canvas import (
    COLOURS,
    GREY,
    OTHERS,
    legend_above,
    most_lines,
    panel,
    panels,
    plain,
    wrapped,
)
from bayesridge.ground.arrays import Array

ERRORS = ("loo", "gcv", "cv")
DEVIANCES = ("cp", "aic", "bic", "log_evidence")
_STYLES = ("-", "--", "-.", ":")
_LABEL_WIDTH = 40  # characters on a line
_PALETTE = (*COLOURS.values(), *OTHERS)


def _lam_axis(ax: Any, lams: Any) -> None:
    if np.min(lams) > 0:
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=np.min(lams[lams > 0], initial=1))
    ax.set_xlabel("λ")


def trace(
    values: pd.DataFrame,
    x: Array,
    xlabel: str,
    ylabel: str,
    labelled: list[str],
    chosen: tuple[float, str] | None,
    ax: Any,
) -> Any:
    """Curves are labelled at their unpenalized end, which is on the right."""
    label_height = 0.15 * most_lines(labelled, _LABEL_WIDTH) + 0.02  # inches
    room = max(4.0, label_height * (len(labelled) + 1))
    longest = min(max(map(len, labelled), default=0), _LABEL_WIDTH)
    ax = panel(ax, max(7.5, 6 + 0.08 * longest), room + 0.8)
    rest = values.drop(columns=labelled)
    rest = rest.loc[:, (rest != 0).any()]
    if rest.shape[1]:
        # One line with breaks draws thousands of curves quickly.
        points = np.vstack([rest.to_numpy(), np.full(rest.shape[1], np.nan)])
        ax.plot(
            np.tile(np.r_[x, np.nan], rest.shape[1]), points.T.ravel(), color="0.8", linewidth=0.5
        )
    ax.axhline(0, color=GREY, linewidth=0.8)
    lines = [
        ax.plot(
            x, values[name], color=_PALETTE[i % 7], linestyle=_STYLES[i // 7 % 4], linewidth=1.4
        )[0]
        for i, name in enumerate(labelled)
    ]
    if xlabel == "λ":
        _lam_axis(ax, x)
        ax.xaxis.set_inverted(True)
    note = f"\n{rest.shape[1]:,} more in grey; pass terms= to label them" if rest.shape[1] else ""
    ax.set(xlabel=xlabel + note, ylabel=ylabel, xmargin=0)
    if chosen:
        ax.axvline(chosen[0], color="black", linestyle="--", linewidth=1, label=chosen[1])
        legend_above(ax, 1)
    low, high = ax.get_ylim()
    ends = (values[labelled].ffill().iloc[-1].fillna(0).to_numpy() - low) / (high - low)
    heights = _spread(ends, label_height / room)
    for name, line, end, height in zip(labelled, lines, ends, heights, strict=True):
        ax.annotate(
            wrapped(name, _LABEL_WIDTH),
            (1, end),
            (1.04, height),
            xycoords="axes fraction",
            color=line.get_color(),
            fontsize="small",
            va="center",
            arrowprops={
                "arrowstyle": "-",
                "color": line.get_color(),
                "linewidth": 0.6,
                "relpos": (0, 0.5),
            },
            **plain(),
        )
    return ax


def _spread(heights: Array, gap: float) -> Array:
    """The nearest heights that keep their order and lie ``gap`` apart."""
    order = heights.argsort()
    steps = min(gap, 1 / max(len(heights), 1)) * np.arange(len(heights))
    spread = np.empty(len(heights))
    if len(heights):
        spread[order] = (
            np.clip(isotonic_regression(heights[order] - steps).x, 0, 1 - steps[-1]) + steps
        )
    return spread


def criteria(
    table: pd.DataFrame,
    best: dict[str, float],
    chosen: tuple[float, str] | None,
    band: tuple[float, float, str] | None,
    error: str,
    ax: Any,
) -> Any:
    """Estimates of prediction error in one panel, and those on the deviance scale in another."""
    kinds = [[name for name in family if name in best] for family in (ERRORS, DEVIANCES)]
    kinds = [names for names in kinds if names]
    single = ax is not None and np.ndim(ax) == 0
    axes = panels(ax, 1 if single else len(kinds), 2, (5.6, 4.4))
    table = table.sort_index()
    lams = table.index.to_numpy()
    for axis, names in zip(axes, kinds, strict=False):
        for name, colour, style in zip(names, OTHERS, _STYLES, strict=False):
            values, label = table[name], name
            if name in DEVIANCES:
                values, label = (
                    (-2 * values, "−2·log_evidence") if name == "log_evidence" else (values, name)
                )
                values = values - values.min()
            axis.plot(lams, values, style, color=colour, label=f"{label}: λ = {best[name]:.4g}")
            axis.plot(best[name], np.interp(best[name], lams, values), "o", color=colour, ms=5)
            if name == "cv":
                axis.fill_between(
                    lams,
                    values - table["cv_se"],
                    values + table["cv_se"],
                    color=colour,
                    alpha=0.15,
                    linewidth=0,
                )
        if band:
            axis.axvspan(
                *band[:2], color=COLOURS["credible"], alpha=0.15, linewidth=0, label=band[2]
            )
        if chosen:
            axis.axvline(chosen[0], color=GREY, linewidth=1, label=chosen[1])
        _lam_axis(axis, lams)
        if names[0] in DEVIANCES:
            axis.set_ylim(-1, min(axis.get_ylim()[1], 30))
        elif (
            cap := 2 * max(table[names].iloc[-1].max(), table[names].max().min())
        ) < axis.get_ylim()[1]:
            axis.set_ylim(0, cap)  # the lasso's GCV leaps about near interpolation
        axis.set_ylabel(error if names[0] in ERRORS else "excess over its least value")
        legend_above(axis, 2)
    return axes[0] if single else axes


def risk(table: pd.DataFrame, ax: Any) -> Any:
    ax, table = panel(ax), table.sort_index()
    lams = table.index.to_numpy()
    curves = {"bias2": "squared bias", "variance": "variance", "mse": "MSE"}
    for (column, label), colour, style in zip(
        curves.items(), (*OTHERS[:2], "black"), ("--", "-.", "-"), strict=True
    ):
        ax.plot(lams, table[column], style, color=colour, label=label)
    if table["ols_mse"].notna().any():
        ax.plot(
            lams,
            table["ols_mse"],
            ":",
            color=COLOURS["confidence"],
            linewidth=2,
            label="MSE of OLS",
        )
    ax.plot(table["mse"].idxmin(), table["mse"].min(), "o", color="black")
    _lam_axis(ax, lams)
    if table["mse"].max() > 30 * table["mse"].min() > 0:
        ax.set_yscale("log")
        ax.set_ylim(bottom=table["mse"].min() / 30)
    ax.set_ylabel("squared error, summed over the slopes")
    legend_above(ax, 4)
    return ax
