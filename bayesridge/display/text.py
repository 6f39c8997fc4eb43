"""A document as plain text, 100 columns wide."""

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from bayesridge.display.document import Document, printable, shortened

WIDTH = 100
_LONGEST_NAME = 36


def render(document: Document) -> str:
    blocks = [
        [line for alarm in document.alarms for line in _wrap(alarm, "WARNING: ")],
        _wrap(document.title) + [line for item in document.verdict for line in _wrap(item, "  ")],
        _table(document.table) + (_wrap(document.caption) if document.caption else []),
        _table(document.second_table)
        + (_wrap(document.second_caption) if document.second_caption else []),
        [line for note in document.notes for line in _wrap(note, "- ")],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _wrap(text: str, lead: str = "") -> list[str]:
    indent = 4 if lead.isspace() else len(lead)
    lines = Text(printable(text)).wrap(Console(width=WIDTH), WIDTH - indent)
    return [(" " * indent if i else lead) + line.plain.rstrip() for i, line in enumerate(lines)]


def _table(rows: list[list[str]]) -> list[str]:
    """One table if it fits, else the columns are dealt over several: no number is ever cut."""
    if not rows:
        return []
    rows = [[shortened(row[0], _LONGEST_NAME), *row[1:]] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    gap = 1 if WIDTH < sum(widths) + 2 * (len(widths) - 1) <= WIDTH + len(widths) - 1 else 2
    groups: list[list[int]] = [[]]
    for j in range(1, len(widths)):
        if groups[-1] and widths[0] + sum(widths[k] + gap for k in [*groups[-1], j]) > WIDTH:
            groups.append([])
        groups[-1].append(j)
    lines = []
    for group in groups:
        for row in rows:
            cells = "".join(row[j].rjust(widths[j] + gap) for j in group)
            lines.append(row[0] + " " * (widths[0] - cell_len(row[0])) + cells.rstrip())
        lines.append("")
    return lines[:-1]
