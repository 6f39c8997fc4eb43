"""The examples' output. Pictures go to the folder ``output`` under the current one."""

import sys
from pathlib import Path

from matplotlib.axes import Axes

sys.stdout.reconfigure(encoding="utf-8")  # the reports have Greek letters, whatever the locale


def save(ax: Axes, name: str) -> None:
    path = Path("output", f"{name}.png")
    path.parent.mkdir(exist_ok=True)
    ax.get_figure(root=True).savefig(path, dpi=100)
    print(f"Saved {path}")
