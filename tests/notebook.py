"""The tutorial's notebook, made from its script. Rewrite it with ``python -m tests.notebook``."""

import json
import re
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "examples" / "tutorial.py"
NOTEBOOK = SCRIPT.with_suffix(".ipynb")


def notebook():
    _, *parts = re.split(r"^# %%(.*)\n", SCRIPT.read_text(encoding="utf-8"), flags=re.M)
    cells = []
    for marker, source in zip(parts[::2], parts[1::2], strict=True):
        cell = {"cell_type": "code", "execution_count": None, "outputs": []}
        if "markdown" in marker:
            cell, source = {"cell_type": "markdown"}, re.sub(r"^# ?", "", source, flags=re.M)
        lines = source.strip().splitlines(keepends=True)
        cells.append(cell | {"id": f"cell-{len(cells)}", "metadata": {}, "source": lines})
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    return {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}


if __name__ == "__main__":
    text = json.dumps(notebook(), indent=1, ensure_ascii=False)
    NOTEBOOK.write_text(text + "\n", encoding="utf-8")
