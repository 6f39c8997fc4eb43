"""A document as HTML, for notebooks and for one self-contained page."""

import base64
import io
from html import escape
from typing import Any

from bayesridge.display.document import Document

_STYLE = """<style>
.bayesridge table {border-collapse: collapse; font-variant-numeric: tabular-nums; margin: .8em 0}
.bayesridge td, .bayesridge th {padding: .2em .7em; text-align: right; white-space: nowrap}
.bayesridge tr > :first-child {text-align: left; white-space: normal}
.bayesridge thead th {border-bottom: 1px solid #888}
.bayesridge tbody tr:nth-child(even) {background: #8881}
.bayesridge .alarm {border-left: 4px solid #d55e00; padding-left: .7em}
.bayesridge li {margin: .25em 0}
</style>"""

_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>body {{font: 15px/1.45 system-ui, sans-serif}}
body {{max-width: 64em; margin: 2em auto; padding: 0 1em}}
img {{max-width: 100%}}</style></head>
<body>{body}</body></html>
"""


def fragment(document: Document, pictures: str = "") -> str:
    """The classes keep MathJax from reading a name such as ``$a_$`` as mathematics."""
    parts = [f'<p class="alarm"><b>Warning:</b> {_text(alarm)}</p>' for alarm in document.alarms]
    parts += [f"<h3>{_text(document.title)}</h3>", _list(document.verdict)]
    parts.append(_table(document.table, document.caption))
    parts.append(_table(document.second_table, document.second_caption))
    inside = "\n".join([*parts, pictures, _list(document.notes)])
    return f'<div class="bayesridge tex2jax_ignore mathjax_ignore">{_STYLE}\n{inside}</div>'


def page(document: Document, figures: dict[str, Any]) -> str:
    """``figures`` maps a description to a Matplotlib figure."""
    pictures = []
    for description, figure in figures.items():
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=110)
        source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
        pictures.append(f'<p><img alt="{_text(description)}" src="{source}"></p>')
    return _PAGE.format(title=_text(document.title), body=fragment(document, "\n".join(pictures)))


def _text(text: str) -> str:
    """All ASCII, so that the page reads the same in whatever encoding it is saved."""
    return escape(text).encode("ascii", "xmlcharrefreplace").decode()


def _cells(tag: str, cells: list[str]) -> str:
    return "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells)


def _list(items: list[str]) -> str:
    return f"<ul>{_cells('li', items)}</ul>" if items else ""


def _table(table: list[list[str]], caption: str) -> str:
    if not table:
        return ""
    head, *body = table
    rows = "".join(f"<tr>{_cells('th', row[:1])}{_cells('td', row[1:])}</tr>" for row in body)
    return (
        f'<div style="overflow-x: auto"><table><thead><tr>{_cells("th", head)}</tr></thead>'
        f"<tbody>{rows}</tbody></table></div><p>{_text(caption)}</p>"
    )
