"""Designs, timers and the table's rows."""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from numpy.typing import NDArray
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import PolynomialFeatures

Array = NDArray[Any]

ROOT = Path(__file__).parents[1]
REPEATS = 5


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    peer: str = ""
    result: str = ""

    def __str__(self) -> str:
        return f"| {self.work} | {self.ours} | {self.peer} | {self.result} |"


def rounded(value: float) -> str:
    """Three digits, without an exponent."""
    return f"{float(f'{value:.3g}'):,g}"


def seconds(value: float) -> str:
    return f"{1000 * value:.3g} ms" if value < 0.1 else f"{rounded(value)} s"


def faster(work: str, ours: float, peers: dict[str, float | None]) -> Row:
    """Against the fastest peer present."""
    shown = "; ".join(f"{name} {seconds(t) if t else 'absent'}" for name, t in peers.items())
    if not any(peers.values()):
        return Row(work, seconds(ours), shown)
    ratio = min(t for t in peers.values() if t) / ours
    result = f"{rounded(ratio)} × faster" if ratio >= 1 else f"{1 / ratio:.3g} × slower"
    return Row(work, seconds(ours), shown, result)


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    value = function()
    return time.perf_counter() - start, value


def medians(*functions: Callable[[], Any], repeats: int = REPEATS) -> list[float]:
    """Taking turns, so that the machine's drift touches all alike, after one to warm up."""
    times = []
    for _ in range(repeats + 1):
        times.append([])
        for function in functions:
            time.sleep(0.2)  # BLAS threads spin after their work, and would slow the next
            times[-1].append(timed(function)[0])
    return np.median(times[1:], axis=0).tolist()


def peak_memory(function: Callable[[], Any]) -> tuple[int, int]:
    """Resident bytes before, and at their highest during, the call."""
    process, done = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.002):
            seen.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        function()
    finally:
        done.set()
        watcher.join()
    return seen[0], max(seen)


def installed(name: str) -> bool:
    return find_spec(name) is not None


def standardized(X: Array) -> Array:
    X = X - X.mean(axis=0)
    X /= np.sqrt(np.einsum("ij,ij->j", X, X) / len(X))
    return X


def synthetic(n: int, p: int) -> tuple[Array, Array]:
    """Standardized columns with pairwise correlation 0.5, 20 nonzero N(0, 1) slopes, σ = 3."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    X += rng.standard_normal((n, 1))
    X = standardized(X)
    return X, X[:, :20] @ rng.standard_normal(20) + 3 * rng.standard_normal(n)


def diabetes(quadratic: bool = False) -> tuple[Array, Array]:
    X, y = load_diabetes(return_X_y=True)
    if quadratic:
        expansion = PolynomialFeatures(2, include_bias=False).fit(X)
        X = expansion.transform(X)[:, expansion.get_feature_names_out() != "x1^2"]  # sex is binary
    return standardized(X), y


def data_file(name: str, response: str) -> tuple[Array, Array] | None:
    """Standardized columns from the folder that ``--data`` names, if it has this file."""
    path = os.path.join(os.environ.get("BAYESRIDGE_DATA", ""), name)
    if not os.path.exists(path):
        return None
    frame = pd.read_csv(path).select_dtypes("number")
    return standardized(frame.drop(columns=response).to_numpy(float)), frame[response].to_numpy()


def python(code: str, **environment: str) -> str:
    """What a new process prints. In an empty folder, the path alone picks the package."""
    environment = {"PYTHONPATH": str(ROOT)} | environment
    with tempfile.TemporaryDirectory() as folder:
        command, env = [sys.executable, "-c", code], os.environ | environment
        done = subprocess.run(command, check=True, capture_output=True, cwd=folder, env=env)
    return done.stdout.decode()


def print_coverage(
    module: str,
    about: str | None,
    designs: Iterable[Callable[..., Any]],
    columns: list[str],
    shares: Callable[[Any, int], Iterable[float]],
) -> None:
    """A Markdown row for each design that the command line names, or for all of them."""
    by_name = {design.__name__: design for design in designs}
    parser = argparse.ArgumentParser(prog=f"python -m benchmarks.{module}", description=about)
    parser.add_argument("designs", nargs="*", default=list(by_name))
    parser.add_argument("--samples", type=int, default=500)
    arguments = parser.parse_args()
    print(f"| design | {' | '.join(columns)} |\n|{'---|' * (1 + len(columns))}")
    for design in (by_name[name] for name in arguments.designs):
        cells = [f"{share:.3f}" for share in shares(design, arguments.samples)]
        print(f"| {design.__doc__} | {' | '.join(cells)} |", flush=True)
