"""Runs the code of the manual's pages. A text block right after a Python block is its output.

``python -m tests.manual PAGE...`` writes today's output into those blocks.
"""

import contextlib
import io
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd

BLOCK = re.compile(r"```python\n(?P<code>(?s:.*?))```\n(?:\n```text\n(?P<shown>(?s:.*?))```\n)?")


def outputs(text):
    """Each block of a page, with what it prints. The blocks share their names."""
    names = {}
    for block in BLOCK.finditer(text):
        wide = pd.option_context("display.width", 100, "display.max_columns", 20)
        with wide, contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(block["code"], names)
        yield block, re.sub(r" +\n", "\n", printed.getvalue())


def refresh(page):
    text = page.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        if "pollution.csv" in text:  # the tutorial shows the real cities
            shutil.copy(Path(os.environ["BAYESRIDGE_DATA"], "pollution.csv"), folder)
        found = list(outputs(text))
    for block, printed in reversed(found):
        if block["shown"] is not None:
            text = text[: block.start("shown")] + printed + text[block.end("shown") :]
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        refresh(Path(name).resolve())
