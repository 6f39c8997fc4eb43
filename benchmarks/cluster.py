"""20 GB of lazily generated rows on two 2 GB workers, with and without a restart midway."""

import threading
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import bayesridge as br
from bayesridge.ground.arrays import Array
from benchmarks.common import Row, installed, seconds, timed

ROWS, COLUMNS, CHUNK = 50_000_000, 50, 250_000
LOGISTIC_COLUMNS = 10


def block(block_id: tuple[int, int]) -> Array:
    """[X, y] for one partition, from its own seed, so that a lost one comes back the same."""
    rng = np.random.default_rng(block_id[0])
    values = rng.standard_normal((CHUNK, COLUMNS + 1))
    values[:, :-1] += rng.standard_normal((CHUNK, 1))
    values[:, :-1] /= np.sqrt(2)
    values[:, -1] = 3 * values[:, -1] + values[:, :20] @ np.random.default_rng(0).standard_normal(
        20
    )
    return values


def labelled(block_id: tuple[int, int]) -> Array:
    """The same with fewer columns, and a y of 0 or 1."""
    rng = np.random.default_rng(block_id[0])
    X = rng.standard_normal((CHUNK, LOGISTIC_COLUMNS))
    return np.c_[X, X @ np.linspace(-0.5, 0.5, LOGISTIC_COLUMNS) > rng.logistic(size=CHUNK)]


def fit(table: Any, family: str = "gaussian") -> pd.DataFrame:
    result = br.compare(table[:, :-1], table[:, -1], tau=1, family=family, progressbar=False)
    assert result.check.passed
    return result.summary().rename_axis(result.errors)


def rows() -> Iterator[Row]:
    work = f"`compare`, ridge, {ROWS:,} × {COLUMNS} on Dask, 2 workers of 2 GB"
    if not installed("distributed"):
        yield Row(work, "Dask absent")
        return
    import dask.array as da
    from distributed import Client, LocalCluster

    chunks = (CHUNK,) * (ROWS // CHUNK), (COLUMNS + 1,)
    table = da.map_blocks(block, chunks=chunks, meta=np.empty((0, 0)))
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
        "silence_logs": 50,
    }
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="2GB", **options)
    with cluster, Client(cluster) as client:
        took, calm = timed(partial(fit, table))
        peaks = client.run(lambda dask_worker: max(dask_worker.monitor.quantities["memory"]))
        yield Row(
            work,
            seconds(took),
            "",
            f"worker peak {max(peaks.values()) / 1e9:.2f} GB; {calm.index.name} errors",
        )

        client.restart()  # so that the next peak is its own
        labels = da.map_blocks(
            labelled, chunks=(chunks[0], (LOGISTIC_COLUMNS + 1,)), meta=np.empty((0, 0))
        )
        logistic = timed(partial(fit, labels, "binomial"))[0]
        peaks = client.run(lambda dask_worker: max(dask_worker.monitor.quantities["memory"]))
        name = f"`compare`, logistic ridge, {ROWS:,} × {LOGISTIC_COLUMNS}, the same workers"
        yield Row(name, seconds(logistic), "", f"worker peak {max(peaks.values()) / 1e9:.2f} GB")

        victim = next(iter(peaks))
        restart = threading.Timer(took / 4, client.restart_workers, [[victim]])
        restart.start()
        took, shaken = timed(partial(fit, table))
        restart.join()
        assert victim not in client.nthreads()
    gap = float((calm - shaken).abs().max().max())
    yield Row(
        "The first, with a worker restarted midway",
        seconds(took),
        "",
        f"largest difference {gap:g}",
    )
