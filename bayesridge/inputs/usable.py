"""Which rows count: those that are complete, if so asked, and that have weight and trials."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesridge.ground.arrays import Array
from bayesridge.ground.messages import listed
from bayesridge.inputs.columns import missing_cells, tidy
from bayesridge.inputs.extras import EXTRAS
from bayesridge.inputs.frames import Table, require_same_rows
from bayesridge.inputs.observations import blame
from bayesridge.inputs.padding import empty_rows, with_integers
from bayesridge.inputs.responses import successes


@dataclass(frozen=True)
class Usable:
    """The rows that count, as a tidy frame for each argument."""

    frames: dict[str, pd.DataFrame]
    kept: Array  # which of the user's rows those are
    incomplete: int
    gaps: dict[str, int]
    empty: int = 0  # the number of rows that hold nothing at all

    def where(self, keep: Array) -> "Usable":
        if keep.all():
            return self
        kept = self.kept.copy()
        kept[self.kept] = keep
        return replace(self, frames={k: f[keep] for k, f in self.frames.items()}, kept=kept)

    def with_trials(self) -> "Usable":
        """A row of no trials has a weight of 0. It is left out once it shows no successes."""
        if "trials" not in self.frames:
            return self
        trials = EXTRAS["trials"].values(self.frames["trials"])
        successes(self.frames["y"], trials)
        return self.where(trials > 0)

    def require_rows(self) -> None:
        total = len(self.kept)
        if self.kept.any():
            return
        if empty := [name for name, count in self.gaps.items() if count == total]:
            raise ValueError(
                f"Column {listed(empty)} is empty, so no row is complete. Drop the column."
            )
        raise ValueError(
            f"Too few rows: of {total:,}, each is incomplete or has zero weight.{blame(self.gaps)}"
        )


def usable_rows(tables: dict[str, Table], missing: str, sheet: list[pd.DataFrame]) -> Usable:
    """Tidy frames without the incomplete rows, if asked, and without rows of zero weight.

    A row that is empty in all of ``sheet``, the user's own columns, is left out unasked.
    """
    require_same_rows(tables)
    index = next((t.frame.index for t in tables.values() if t.indexed), None)
    frames = {}
    for name, table in tables.items():
        frame = table.frame if index is None or table.indexed else table.frame.set_axis(index)
        frames[name] = EXTRAS[name].tidy(frame) if name in EXTRAS else tidy(frame)
    complete = np.ones(len(frame), dtype=bool)
    gaps: Counter[str] = Counter()
    if missing == "drop":
        for frame in frames.values():
            for column, cells in missing_cells(frame).items():
                complete &= ~cells
                gaps[column] = int(cells.sum())
    usable = Usable(frames, np.ones_like(complete), int((~complete).sum()), gaps).where(complete)
    if missing != "drop" and (empty := empty_rows(sheet)).any():
        usable = usable.where(~empty)
        restored = {name: with_integers(frame) for name, frame in usable.frames.items()}
        usable = replace(usable, frames=restored, empty=int(empty.sum()))
    if "weights" in frames:
        usable = usable.where(EXTRAS["weights"].values(usable.frames["weights"]) > 0)
    return usable
