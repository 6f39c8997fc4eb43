"""A document as plain text."""

from functools import partial

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from bayesridge.display.document import BRIEF, Document, printable, shortened

_LONGEST_NAME, _SHORTEST_NAME = 36, 20


def render(document: Document) -> str:
    wrap, table = (partial(each, document.width) for each in (_wrap, _table))
    blocks = [
        [line for alarm in document.alarms for line in wrap(alarm, "WARNING: ")],
        wrap(document.title) + [line for item in document.verdict for line in wrap(item, "  ")],
        table(document.table) + (wrap(document.caption) if document.caption else []),
        table(document.second_table)
        + (wrap(document.second_caption) if document.second_caption else []),
        [line for note in document.notes for line in wrap(note, "- ")],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _wrap(width: int, text: str, lead: str = "") -> list[str]:
    indent = 4 if lead.isspace() else len(lead)
    if cell_len(line := lead + printable(text)) <= width:
        return [line.rstrip()]
    lines = Text(printable(text)).wrap(Console(width=width), width - indent)
    return [(" " * indent if i else lead) + line.plain.rstrip() for i, line in enumerate(lines)]


def _table(width: int, rows: list[list[str]]) -> list[str]:
    """One table if it fits, else the columns are dealt over several: no number is ever cut."""
    if not rows:
        return []
    room = width - sum(max(map(cell_len, column)) + 1 for column in [*zip(*rows, strict=True)][1:])
    longest = (
        min(room, _LONGEST_NAME) if room >= _SHORTEST_NAME and width == BRIEF else _LONGEST_NAME
    )
    names = [shortened(row[0], longest) for row in rows]
    above: list[list[str]] = [[] for _ in rows]
    if len(set(names)) < len({row[0] for row in rows}):  # so a long name gets lines of its own
        above = [
            _wrap(width, row[0], "") * (name != row[0])
            for name, row in zip(names, rows, strict=True)
        ]
        names = ["" if own else name for name, own in zip(names, above, strict=True)]
    rows = [[name, *row[1:]] for name, row in zip(names, rows, strict=True)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    gap = 1 if width < sum(widths) + 2 * (len(widths) - 1) <= width + len(widths) - 1 else 2
    groups: list[list[int]] = [[]]
    for j in range(1, len(widths)):
        if groups[-1] and widths[0] + sum(widths[k] + gap for k in [*groups[-1], j]) > width:
            groups.append([])
        groups[-1].append(j)
    lines = []
    for group in groups:
        for own, row in zip(above, rows, strict=True):
            lines += own
            cells = "".join(row[j].rjust(widths[j] + gap) for j in group)
            lines.append((row[0] + " " * (widths[0] - cell_len(row[0])) + cells).rstrip())
        lines.append("")
    return lines[:-1]
