"""Run the benchmarks, each group in its own process, and print them as a Markdown table."""

import argparse
import os
import platform
import subprocess
import sys
from importlib.metadata import version

from benchmarks.common import installed

QUICK = ("posterior", "sandwich", "families", "pooled", "terms")
GROUPS = (
    *QUICK,
    "responses",
    "studies",
    "scale",
    "whole",
    "calls",
    "paths",
    "growth",
    "wide",
    "wide_posterior",
    "cluster",
)
PACKAGES = ("numpy", "scipy", "numba", "pymc", "nutpie", "celer", "skglm", "dask")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("groups", nargs="*", help=f"some of {', '.join(GROUPS)}; by default all")
parser.add_argument("--data", default="", help="the folder of the data files")
parser.add_argument("--quick", action="store_true", help=f"only {', '.join(QUICK)}")
arguments = parser.parse_args()
if unknown := set(arguments.groups) - set(GROUPS):
    parser.error(f"unknown group {', '.join(sorted(unknown))}")

versions = [f"{name} {version(name)}" for name in PACKAGES if installed(name)]
print(
    f"{os.cpu_count()} cores, Python {platform.python_version()}, "
    f"scikit-learn {version('scikit-learn')},",
    ", ".join(versions),
)
if not arguments.data:
    print("Without --data, the rows for real data sets are left out.")
print("\n| work | bayesridge | peer | result |\n|---|---|---|---|", flush=True)
for group in arguments.groups or (QUICK if arguments.quick else GROUPS):
    code = f"from benchmarks.{group} import rows\nfor row in rows(): print(row, flush=True)"
    subprocess.run(
        [sys.executable, "-c", code],
        check=True,
        env=os.environ | {"BAYESRIDGE_DATA": arguments.data and os.path.abspath(arguments.data)},
    )
