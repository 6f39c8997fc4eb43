"""Whole comparisons: against doing it by hand, against a bare fit, and from a new process."""

import logging
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial

from sklearn.linear_model import Ridge

import bayesridge as br
from bayesridge.bayesian.compat import library
from bayesridge.ground.arrays import Array
from benchmarks.common import (
    Row,
    data_file,
    faster,
    medians,
    peak_memory,
    seconds,
    synthetic,
    timed,
)

SCRIPT = """
import numpy as np, bayesridge
rng = np.random.default_rng(0)
X = rng.standard_normal((60, 15))
result = bayesridge.compare(X, X[:, 0] + rng.standard_normal(60), tau=1, penalty={!r})
assert result.check.passed
"""


def ours(X: Array, y: Array, tau: float, penalty: str = "ridge") -> None:
    result = br.compare(X, y, tau, penalty=penalty, progressbar=False)
    assert result.check.passed and len(result.summary())


def by_hand(X: Array, y: Array, tau: float, penalty: str) -> None:
    pm = library("pymc")
    with pm.Model():
        beta = (pm.Normal if penalty == "ridge" else pm.Laplace)("beta", 0, tau, shape=X.shape[1])
        sigma = pm.HalfStudentT("sigma", nu=4, sigma=y.std())
        pm.Normal("y", pm.Flat("intercept") + X @ beta, sigma, observed=y)
        pm.find_MAP(progressbar=False)
        idata = pm.sample(chains=4, cores=2, random_seed=0, progressbar=False, nuts_sampler="pymc")
    library("arviz").summary(idata)


def python(code: str, **environment: str) -> None:
    command = [sys.executable, "-c", code]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore")
    library("pymc")
    logging.getLogger("pymc").setLevel(logging.ERROR)
    for penalty in (
        ("ridge", "lasso") if (pollution := data_file("pollution.csv", "Mortality")) else ()
    ):
        mine, theirs = medians(
            *(partial(f, *pollution, 10, penalty) for f in (ours, by_hand)), repeats=3
        )
        yield faster(
            f"`compare` and `summary`, pollution, {penalty}", mine, {"PyMC by hand": theirs}, 15
        )

    X, y = synthetic(1_000_000, 100)
    mine, theirs = medians(partial(ours, X, y, 1), lambda: Ridge().fit(X, y))
    yield faster(
        "`compare` and `summary`, ridge, 1,000,000 × 100", mine, {"`Ridge().fit`": theirs}, 1 / 3
    )
    before, peak = peak_memory(partial(ours, X, y, 1))
    extra = (peak - before) / X.nbytes
    yield Row(
        "Its extra memory",
        f"{(peak - before) / 1e6:,.0f} MB",
        "",
        f"{extra:.2f} × X",
        "1.25 × X",
        extra <= 1.25,
    )

    for ending, goal in (("print(result)", 1 / 1.5), ("result.summary()", None)):
        scripts = SCRIPT.format("ridge") + ending, "import pymc"
        mine, theirs = medians(*(partial(python, script) for script in scripts), repeats=7)
        yield faster(
            f"A new process: one ridge comparison and `{ending}`",
            mine,
            {"`import pymc`": theirs},
            goal,
        )
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (
            timed(partial(python, SCRIPT.format("lasso"), NUMBA_CACHE_DIR=cache))[0]
            for _ in range(2)
        )
    yield Row(
        "A new process with one lasso comparison",
        seconds(warm),
        "",
        f"and {seconds(cold - warm)} to compile, once",
    )
