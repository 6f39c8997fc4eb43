"""The summary as a booktabs table."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesridge.display.document import number, p_value, printable

_ESCAPES = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    # LaTeX's default font has other signs in these places, or none.
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # At the start of a row, these two would belong to the line break before them.
    "[": "{[}",
    "*": "{*}",
}
_MISSING = "--"


def escaped(text: str) -> str:
    """Styler's own escaping misses the later signs, and lets two hyphens become a dash."""
    return re.sub("-(?=-)", "-{}", printable(text).translate(str.maketrans(_ESCAPES)))


class Heads(NamedTuple):
    response: str
    corner: str  # what the numbers are
    method: str  # of the confidence intervals; empty if there are none
    level: str


def require_float(caption: object, label: object) -> None:
    for name, text in (("caption", caption), ("label", label)):
        if not isinstance(text, str | None):
            raise TypeError(f"{name} must be text, not {type(text).__name__}.")
    if label is not None and not re.fullmatch(r"[\w:./-]+", str(label), re.ASCII):
        raise ValueError(f"label must be a LaTeX key such as 'tab:slopes', not {label!r}.")


def latex(
    table: pd.DataFrame,
    references: list[str],
    heads: Heads,
    ratios: bool,
    caption: str | None,
    label: str | None,
    scales: pd.DataFrame | None = None,
    smooths: pd.DataFrame | None = None,
) -> str:
    """``table`` holds rows of the summary, which are exponentiated if ``ratios``.

    Below them come the pooled factors' ``scales``, and the ``smooths``.
    """
    cells = pd.DataFrame([_row(row, heads, ratios) for _, row in table.iterrows()])
    cells.loc[table.index.isin(references)] = ["reference", *[""] * (cells.shape[1] - 1)]
    cells.columns = pd.MultiIndex.from_tuples(
        cells.columns, names=[escaped(heads.response), escaped(heads.corner)]
    )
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
    if below := _below(scales, smooths, cells.shape[1]):
        body, end = rest.rsplit("\\bottomrule", 1)
        rest = f"{body}\\midrule\n{''.join(below)}\\bottomrule{end}"
    return f"{head} \\\\\n{' '.join(rules)}\n{rest}"


def _below(scales: pd.DataFrame | None, smooths: pd.DataFrame | None, width: int) -> list[str]:
    rows = []
    for name, row in () if scales is None else scales.iterrows():
        low, high = row["credible_low"], row["credible_high"]
        estimate, mean, low, high = (
            number(v, (high - low) / 4) for v in (row["reml"], row["mean"], low, high)
        )
        rows.append([str(name), *map(_mathematics, (estimate, mean, f"[{low}, {high}]"))])
    for name, row in () if smooths is None else smooths.iterrows():
        p = [_mathematics(p_value(row["p_value"]).replace("<.", "{<}0."))] * (width > 3)
        rows.append([str(name), rf"$\mathrm{{df}} = {row['df']:.1f}$", *[""] * (width - 2), *p])
    lines = (
        " & ".join([escaped(name), *cells, *[""] * (width - len(cells))]) for name, *cells in rows
    )
    return [f"{line} \\\\\n" for line in lines]


def _row(row: pd.Series, heads: Heads, ratios: bool) -> dict[tuple[str, str], str]:
    def point(column: str, precision: float) -> str:
        # A ratio's sd may dwarf its lower limit, which must not be rounded to 0.
        return number(row[column], np.fmin(precision, row[column] / 2) if ratios else precision)

    def limits(kind: str, precision: float) -> str:
        low, high = point(f"{kind}_low", precision), point(f"{kind}_high", precision)
        return "NaN" if low == high == "NaN" else f"[{low}, {high}]"

    sd, level = row["sd"], escaped(heads.level)
    cells = {
        ("Penalized", "Estimate"): point("estimate", sd),
        ("Posterior", "Mean"): point("mean", sd),
        ("Posterior", f"{level} credible"): limits("credible", sd),
    }
    if heads.method:
        name, se = escaped(heads.method[0].upper() + heads.method[1:]), row["confidence_se"]
        cells[name, "Estimate"] = point("confidence_estimate", se)
        cells[name, f"{level} confidence"] = limits("confidence", se)
        cells[name, "$p$"] = p_value(row["p_value"]).replace("<.", "{<}0.")
    return {key: _mathematics(text) for key, text in cells.items()}


def _mathematics(text: str) -> str:
    if text == "NaN":
        return _MISSING
    text = re.sub(r"e\+?(-?)0*(\d+)", r"{\\times}10^{\1\2}", text)
    return "$" + text.replace("inf", r"\infty").replace("NaN", r"\mbox{--}") + "$"
