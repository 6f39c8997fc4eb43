"""The summary as a booktabs table."""

import re

import numpy as np
import pandas as pd

from bayesridge.display.document import interval, number, p_value, printable

_ESCAPES = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    # LaTeX's default font has other signs in these three places.
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these two would belong to the line break before them.
    "[": "{[}",
    "*": "{*}",
}
_MISSING = "--"


def escaped(text: str) -> str:
    """Styler's own escaping misses the last five signs, and lets two hyphens become a dash."""
    return re.sub("-(?=-)", "-{}", printable(text).translate(str.maketrans(_ESCAPES)))


def latex(
    table: pd.DataFrame, method: str, level: str, caption: str | None, label: str | None
) -> str:
    """``method`` names the confidence intervals, and is empty if there are none."""
    cells = pd.DataFrame([_row(row, method, escaped(level)) for _, row in table.iterrows()])
    cells.columns = pd.MultiIndex.from_tuples(cells.columns)
    styler = cells.set_axis([escaped(name) for name in table.index]).style
    text = styler.to_latex(
        column_format="l" + "r" * cells.shape[1],
        hrules=True,
        multicol_align="c",
        caption=None if caption is None else escaped(caption),
        label=label,
        position_float=None if caption is None and label is None else "centering",
    )
    # Styler draws no rule under a heading that spans columns.
    ends = 1 + np.cumsum(cells.columns.get_level_values(0).value_counts(sort=False).to_numpy())
    rules = (rf"\cmidrule(lr){{{a + 1}-{b}}}" for a, b in zip([1, *ends[:-1]], ends, strict=True))
    head, rest = text.split(" \\\\\n", 1)
    return f"{head} \\\\\n{' '.join(rules)}\n{rest}"


def _row(row: pd.Series, method: str, level: str) -> dict[tuple[str, str], str]:
    def limits(kind: str, precision: float) -> str:
        return interval(row[f"{kind}_low"], row[f"{kind}_high"], precision)

    # A ratio's sd may be huge or infinite, so the interval's width can set the digits instead.
    sd = np.fmin(row["sd"], (row["credible_high"] - row["credible_low"]) / 3)
    cells = {
        ("Penalized", "Estimate"): number(row["estimate"], sd),
        ("Posterior", "Mean"): number(row["mean"], sd),
        ("Posterior", f"{level} credible"): limits("credible", sd),
    }
    if method:
        name, se = escaped(method[0].upper() + method[1:]), row["confidence_se"]
        cells[name, "Estimate"] = number(row["confidence_estimate"], se)
        cells[name, f"{level} confidence"] = limits("confidence", se)
        cells[name, "$p$"] = p_value(row["p_value"]).replace("<.", "{<}0.")
    return {key: _mathematics(text) for key, text in cells.items()}


def _mathematics(text: str) -> str:
    if text == "NaN":
        return _MISSING
    text = re.sub(r"e\+?(-?)0*(\d+)", r"{\\times}10^{\1\2}", text)
    return "$" + text.replace("inf", r"\infty").replace("NaN", r"\mbox{--}") + "$"
