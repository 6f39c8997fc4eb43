"""What all plots share: colours, figures, and users' names as plain text."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure, FigureBase
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bayesridge.display.document import percent, shortened

# Okabe and Ito's colour-blind-safe palette.
COLOURS = {"credible": "#0072B2", "sampling": "#E69F00", "confidence": "#009E73"}
MARKERS = {"credible": "o", "sampling": "s", "confidence": "D"}
OTHERS = ("#D55E00", "#CC79A7", "#56B4E9", "#000000")
GREY = "#777777"

_LONGEST = 200  # characters of a name
_TERM_WIDTH, _TITLE_WIDTH = 40, 24  # characters on a line

_CJK = (
    "Noto Sans CJK KR",
    "Noto Sans CJK JP",
    "NanumGothic",
    "Malgun Gothic",
    "Microsoft YaHei",
    "AppleGothic",
    "Arial Unicode MS",
)


@cache
def _fallback_fonts() -> list[str]:
    return [name for name in _CJK if name in font_manager.get_font_names()]


def plain() -> dict[str, Any]:
    """Text properties for a user's names: never mathematics, in a font that has their script."""
    family = [*mpl.rcParams["font.family"], *_fallback_fonts()]
    return {"parse_math": False, "usetex": False, "fontfamily": family}


def wrapped(name: str, width: int) -> str:
    """A user's name in full, on as many lines as it takes. Only a paragraph of a name is cut."""
    pieces = re.findall(r"[^ :_\[]*[ :_]+|\[?[^ :_\[]+[ :_]*|\[", shortened(name, _LONGEST))
    lines = [""]
    for piece in pieces:
        for start in range(0, len(piece), width):
            if len(lines[-1] + (part := piece[start : start + width])) > width:
                lines.append("")
            lines[-1] += part
    return "\n".join(lines)


def most_lines(names: Iterable[str], width: int) -> int:
    return max((wrapped(name, width).count("\n") + 1 for name in names), default=1)


def left_out(shown: int, total: int) -> str:
    """What a plot says when it has no room for every slope."""
    return f"{shown:,} of {total:,} slopes shown; choose them with terms=" if shown < total else ""


def panels(ax: Any, count: int, columns: int, size: tuple[float, float]) -> Any:
    """``count`` axes: the caller's, or new ones of this ``size`` each, on a new or given figure.

    A SubFigure is filled as it is, since its size and layout belong to the figure around it.
    """
    if ax is not None and not isinstance(ax, FigureBase):
        given = np.ravel(ax)
        if len(given) < count:
            raise ValueError(
                f"ax must hold {count} axes, one per panel, but it holds {len(given)}."
            )
        return _with_plain_labels(given[:count])
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure()
    columns = min(columns, count)
    rows = -(-count // columns)
    if isinstance(ax, Figure):
        ax.set_size_inches(size[0] * columns, size[1] * rows)
        ax.set_layout_engine("compressed" if count == 1 else "constrained")  # for equal aspects
    made = np.array([ax.add_subplot(rows, columns, i + 1) for i in range(count)])
    for axes in made:
        axes.spines[["top", "right"]].set_visible(False)
    return _with_plain_labels(made)


def _with_plain_labels(axes: Any) -> Any:
    """Labels hold the response's name, which may be long."""
    for label in (axis.label for each in axes for axis in (each.xaxis, each.yaxis)):
        label.set(wrap=True, **plain())
    return axes


def panel(ax: Any, width: float = 7.5, height: float = 4.8) -> Any:
    """One axes, as :func:`panels` makes them."""
    return panels(ax, 1, 1, (width, height))[0]


def term_panel(ax: Any, names: list[str], row: float, margin: float) -> Any:
    """One axes with room for these names at its left. ``row`` and ``margin`` are in inches."""
    longest = min(max(map(len, names), default=0), _TERM_WIDTH)
    row = max(row, 0.17 * most_lines(names, _TERM_WIDTH) + 0.03)
    return panel(ax, max(7.5, 6.5 + 0.1 * longest), margin + row * max(len(names), 3))


def titled_panels(ax: Any, names: list[str], size: tuple[float, float]) -> Any:
    """A panel for each name, which is its title."""
    extra = 0.17 * (most_lines(names, _TITLE_WIDTH) - 1)
    axes = panels(ax, len(names), 4, (size[0], size[1] + extra))
    for axis, name in zip(axes, names, strict=True):
        axis.set_title(wrapped(name, _TITLE_WIDTH), fontsize="medium", **plain())
    return axes


def term_axis(ax: Any, names: list[str]) -> None:
    """One row per term, the first on top."""
    ax.set_yticks(range(len(names)), [wrapped(name, _TERM_WIDTH) for name in names], **plain())
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    for row in range(1, len(names), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="0.5", alpha=0.08, linewidth=0, zorder=0)


def legend_above(ax: Any, columns: int, *entries: Any) -> Any:
    """Between the axes and their title, where it hides no data. ``entries`` are ``legend``'s."""
    return ax.legend(
        *entries,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        borderaxespad=0.2,
        fontsize="small",
    )


def palette(count: int) -> list[Any]:
    """Beyond 20, colours repeat."""
    safe = [*COLOURS.values(), *OTHERS]
    return (
        safe[:count] if count <= len(safe) else list(mpl.colormaps["tab20"](np.arange(count) % 20))
    )


def band_legend(ax: Any, curves: dict[str, Any], level: float, colours: tuple[Any, Any]) -> None:
    """For curves with users' names, shaded credible bands, and any dashed confidence limits."""
    handles = curves | {f"{percent(level)} credible": Patch(color=colours[0], alpha=0.22, lw=0)}
    if colours[1]:
        handles[f"{percent(level)} confidence"] = Line2D([], [], color=colours[1], ls="--", lw=1)
    named_legend(ax, handles, 4 if max(map(len, handles)) < 22 else 3)


def named_legend(ax: Any, handles: dict[str, Any], columns: int) -> None:
    legend = legend_above(ax, columns, handles.values(), [" "] * len(handles))
    for text, name in zip(legend.get_texts(), handles, strict=True):
        text.set(text=name, **plain())


def legend_for_panels(
    axes: Any, handles: dict[str, Any], given: Any, note: str, subject: str = ""
) -> None:
    """Above the figure if we laid it out, and otherwise in the first of the caller's axes."""
    figure, title = axes[0].figure, {"title": note or None, "title_fontsize": "small"}
    if given is None or given is figure:
        columns = 4 if len(handles) < 5 else 3
        options = {"ncols": columns, "frameon": False, "fontsize": "small", **title}
        figure.legend(handles.values(), handles, loc="outside upper center", **options)
        if subject:
            figure.supxlabel(subject, fontsize="medium", wrap=True, **plain())
    else:
        axes[0].legend(handles.values(), handles, fontsize="x-small", **title)
