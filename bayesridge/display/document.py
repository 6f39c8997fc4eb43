"""A report before it is set as text or HTML, and how its numbers are written."""

from dataclasses import dataclass, field

import numpy as np

BRIEF = 80  # columns


@dataclass(frozen=True)
class Document:
    """Every string is plain text. The table's first row is its header."""

    title: str
    alarms: list[str] = field(default_factory=list)
    verdict: list[str] = field(default_factory=list)
    table: list[list[str]] = field(default_factory=list)
    caption: str = ""
    notes: list[str] = field(default_factory=list)
    second_table: list[list[str]] = field(default_factory=list)
    second_caption: str = ""
    width: int = 100  # columns of text


def number(value: float, precision: float) -> str:
    """``value`` to about two digits of ``precision``. Only an exact zero is written ``0``."""
    if not np.isfinite(value):
        return "NaN" if np.isnan(value) else f"{value}"
    if value == 0:
        return "0"
    precision = precision if 0 < precision < np.inf else abs(value) / 10
    decimals = 1 - int(np.floor(np.log10(precision)))
    size = max(abs(value), precision)
    if decimals > 5 or size >= 1e7:
        digits = int(np.clip(np.floor(np.log10(abs(value))) + decimals, 0, 12))
        mantissa, exponent = f"{value:.{digits}e}".split("e")
        return (
            f"{mantissa}e{int(exponent)}"
            if size < 1e-3 or size >= 1e7
            else f"{value:.{digits + 1}g}"
        )
    return f"{value:.{max(decimals, 0)}f}"


def interval(low: float, high: float, precision: float) -> str:
    return "NaN" if np.isnan(low) else f"[{number(low, precision)}, {number(high, precision)}]"


def p_value(value: float) -> str:
    return "NaN" if np.isnan(value) else "<.001" if value < 0.001 else f"{value:.3f}"


def percent(level: float) -> str:
    return f"{100 * level:g}%"


def printable(name: str) -> str:
    """A user's name with line breaks and terminal codes made visible."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in name)


def shortened(name: str, most: int) -> str:
    """Cut in the middle, because levels and interactions differ at their ends."""
    name = printable(name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[most // 2 + 1 - most :]}"
