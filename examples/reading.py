"""The examples' input: a CSV file that the command line names."""

import sys

import pandas as pd


def read(*columns: str) -> pd.DataFrame:
    if len(sys.argv) != 2:
        sys.exit(f"Usage: python {sys.argv[0]} PATH, a CSV file with {', '.join(columns)}.")
    frame = pd.read_csv(sys.argv[1])
    if absent := [name for name in columns if name not in frame]:
        sys.exit(
            f"{sys.argv[1]} has no column {absent[0]!r}. Its first is {frame.columns[0][:60]!r}."
        )
    return frame
