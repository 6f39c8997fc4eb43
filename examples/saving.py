"""Where the examples put their pictures: the folder ``output`` under the current one."""

from pathlib import Path

from matplotlib.axes import Axes


def save(ax: Axes, name: str) -> None:
    path = Path("output", f"{name}.png")
    path.parent.mkdir(exist_ok=True)
    ax.figure.savefig(path, dpi=100)
    print(f"Saved {path}")
