"""Time and extra memory of ``compare`` at ten times the rows, and at ten times the columns."""

import multiprocessing
import warnings
from collections.abc import Iterator
from functools import partial

import bayesridge as br
from benchmarks.common import Row, medians, peak_memory, seconds, synthetic

# Penalty, the smaller shape, the larger one, and how much more the job itself needs.
CASES = [
    ("ridge", (200_000, 50), (2_000_000, 50), "10 × time, 10 × memory"),
    ("lasso", (200_000, 50), (2_000_000, 50), "10 × time, 10 × memory"),
    ("ridge", (200_000, 50), (200_000, 500), "100 × time, 10 × memory"),
    ("lasso", (200_000, 50), (200_000, 500), "1,000 × time, 10 × memory"),
    ("ridge", (100, 2_000), (100, 20_000), "10 × time, 10 × memory"),
    ("lasso", (100, 2_000), (100, 20_000), "10 × time, 10 × memory"),
]


def measure(penalty: str, shape: tuple[int, int]) -> tuple[float, float]:
    warnings.simplefilter("ignore")
    X, y = synthetic(*shape)
    # Debiasing fits a lasso for each column, so it has a row of its own.
    options = {"penalty": penalty, "confidence": "auto" if shape[0] > shape[1] else None}
    call = partial(br.compare, tau=0.1, sigma=3, progressbar=False, **options)
    call(X[:50, :20], y[:50])
    before, peak = peak_memory(partial(call, X, y))
    return medians(partial(call, X, y), repeats=1 if penalty == "lasso" else 3)[0], (
        peak - before
    ) / 1e6


def rows() -> Iterator[Row]:
    for penalty, small, large, need in CASES:
        # A process for each, because freed memory stays resident and would hide the next peak.
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            (t0, m0), (t1, m1) = (pool.apply(measure, (penalty, shape)) for shape in (small, large))
        work = "Growth of `compare`, {}: {:,} × {:,} to {:,} × {:,}".format(penalty, *small, *large)
        ours = f"{seconds(t0)} to {seconds(t1)}; {m0:,.0f} to {m1:,.0f} MB"
        yield Row(
            work, ours, "", f"{t1 / t0:.1f} × time, {m1 / m0:.1f} × memory", f"the job: {need}"
        )
