"""The examples' input: a CSV file that the command line names, or else a simulated stand-in."""

import sys
from collections.abc import Callable

import pandas as pd

SIMULATED = "These data are simulated. To analyse the real ones, give the path of their CSV file.\n"


def read(simulate: Callable[[], pd.DataFrame], *columns: str) -> pd.DataFrame:
    if len(sys.argv) == 1:
        print(SIMULATED)
        return simulate()
    if len(sys.argv) > 2:
        sys.exit(f"Usage: python {sys.argv[0]} [PATH], a CSV file with {', '.join(columns)}.")
    frame = pd.read_csv(sys.argv[1])
    if absent := [name for name in columns if name not in frame]:
        sys.exit(
            f"{sys.argv[1]} has no column {absent[0]!r}. Its first is {frame.columns[0][:60]!r}."
        )
    return frame
