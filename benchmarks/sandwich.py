"""Time and extra memory of CR2, against the plain comparison and for one huge cluster."""

import multiprocessing
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np

import bayesridge as br
from benchmarks.common import Row, faster, medians, peak_memory, synthetic

COLUMNS, CLUSTERS = 50, 1_000

compare = partial(br.compare, tau=1, progressbar=False)


def extra_memory(n: int, huge: bool) -> float:
    """In MB. The huge cluster has every row but one for each of the others."""
    warnings.simplefilter("ignore")
    X, y = synthetic(n, COLUMNS)
    labels = np.minimum(np.arange(n), CLUSTERS - 1) if huge else np.arange(n) % CLUSTERS
    compare(X[:200], y[:200], clusters=labels[:200])
    before, peak = peak_memory(partial(compare, X, y, clusters=labels))
    return (peak - before) / 1e6


def rows(n: int = 1_000_000) -> Iterator[Row]:
    X, y = synthetic(n, COLUMNS)
    labels = np.random.default_rng(0).integers(CLUSTERS, size=n)
    ours, plain = medians(
        partial(compare, X, y, clusters=labels), partial(compare, X, y), repeats=3
    )
    work = f"`compare` with CR2, {n:,} × {COLUMNS}"
    yield faster(f"{work} in {CLUSTERS:,} clusters", ours, {"without clusters": plain})

    # A process for each, because freed memory stays resident and would hide the next peak.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        huge, even = (pool.apply(extra_memory, (n, one)) for one in (True, False))
    yield Row(
        f"Extra memory of {work}, one huge cluster",
        f"{huge:,.0f} MB",
        f"equal clusters {even:,.0f} MB",
        f"{huge / even:.2f} ×",
    )
