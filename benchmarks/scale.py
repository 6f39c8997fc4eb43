"""Sparse designs, many levels, and the steps after a fit. Each runs in a process of its own."""

import resource
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import scipy
from scipy import sparse

import bayesridge as br
from benchmarks.common import Array, Row, faster, medians, python, seconds, timed

compare = partial(br.compare, progressbar=False)
rng = np.random.default_rng(0)


def in_r(code: str) -> str | None:
    if not shutil.which("Rscript"):
        return None
    return subprocess.run(["Rscript", "-e", code], capture_output=True, check=True).stdout.decode()


def with_memory(work: str, call: Callable[[], object], peers: dict | None = None) -> Row:
    """Linux counts the process's peak in kB."""
    took, peak = timed(call)[0], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    row = faster(work, took, peers or {})
    return Row(work, f"{row.ours}, {peak:.2f} GB", row.peer, row.result)


def scattered(n: int, p: int, density: float) -> tuple[Array, Array]:
    """N(0, 1) entries at random places, and η from 500 N(0, 1) slopes."""
    count = int(n * p * density)
    X = sparse.csr_array(
        (rng.normal(size=count), (rng.integers(n, size=count), rng.integers(p, size=count))), (n, p)
    )
    return X, X[:, :500] @ rng.normal(size=500)


def grouped(n: int, levels: int) -> tuple[pd.DataFrame, Array]:
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    codes = rng.permutation(n) % levels
    table["g"] = np.array([f"n{k}" for k in range(levels)], object)[codes]
    return table, table["a"] - table["b"] / 2 + rng.normal(size=levels)[codes]


def sparse_ridge() -> Iterator[Row]:
    X, eta = scattered(20_000, 20_000, 1e-3)
    y = eta + rng.normal(size=len(eta))
    yield with_memory(
        "`lasso`, 20,000 × 20,000 at 0.1%", lambda: br.lasso(X, y, 10, standardize=False)
    )
    yield with_memory(
        "`compare`, ridge, `tau=0.2`, the same", lambda: compare(X, y, 0.2, confidence=None)
    )


def sparse_paths() -> Iterator[Row]:
    X, eta = scattered(100_000, 50_000, 5e-4)
    for family, y in (
        ("gaussian", eta + rng.normal(size=len(eta))),
        ("binomial", 1 * (eta > rng.logistic(size=len(eta)))),
    ):
        path = partial(
            br.penalty_path,
            X,
            y,
            penalty="lasso",
            family=family,
            standardize=True,
            progressbar=False,
        )
        top = path(lams=[1e9])._curves.tuning.problem
        lams = np.abs(top.y @ top.design.A).max() * np.geomspace(1, 0.01, 100)
        with tempfile.TemporaryDirectory() as folder:
            scipy.io.mmwrite(f"{folder}/X.mtx", X)
            np.savetxt(f"{folder}/y", y), np.savetxt(f"{folder}/lams", lams / len(y))
            peer = in_r(
                f'library(glmnet); setwd("{folder}"); X = as(readMM("X.mtx"), "CsparseMatrix")\n'
                'y = scan("y"); lams = scan("lams")\n'
                f'cat(system.time(glmnet(X, y, "{family}", lambda = lams))[3])'
            )
        yield with_memory(
            f"{family} lasso path, 100,000 × 50,000 at 0.05%",
            partial(path, lams=lams),
            {"glmnet": peer and float(peer)},
        )


def text_column() -> Iterator[Row]:
    table, eta = grouped(20_000, 5_000)
    yield with_memory(
        "`compare`, a factor of 5,000 levels, 20,000 rows",
        lambda: compare(table, eta + rng.normal(size=len(eta))),
    )


def many_levels() -> Iterator[Row]:
    table, eta = grouped(1_000_000, 100_000)
    yield with_memory(
        "`compare`, 100,000 pooled levels, 1,000,000 rows",
        lambda: compare(table, eta + rng.normal(size=len(eta)), pooled="g"),
    )


def insteval() -> Iterator[Row]:
    formula = "y ~ service + (1 | s) + (1 | d)"
    with tempfile.NamedTemporaryFile() as file:
        code = f'library(lme4); write.csv(InstEval, "{file.name}")\n'
        code += f"cat(system.time(lmer({formula}, InstEval))[3])"
        if peer := in_r(code):
            table = pd.read_csv(file.name)
            compare(formula, table[:500])
            yield with_memory(
                "`compare`, InstEval", lambda: compare(formula, table), {"lmer": float(peer)}
            )


def predictions() -> Iterator[Row]:
    X = rng.normal(size=(20_000, 10))
    counts = rng.poisson(np.exp(1 + X[:1000, 0] / 2) * rng.gamma(2, 0.5, 1000))
    for family in ("poisson", "negative_binomial"):
        result = compare(X[:1000], counts, family=family)
        yield Row(
            f"`predict`, {family}, 1,000 rows",
            seconds(medians(partial(result.predict, X[:1000]), repeats=1)[0]),
        )
    result = compare(X, X[:, 0] + rng.normal(size=len(X)), clusters=np.arange(len(X)) % 5000)
    yield Row(
        "`predict`, 5,000 rows, 5,000 clusters",
        seconds(timed(partial(result.predict, X[:5000]))[0]),
    )


def tall_logistic() -> Iterator[Row]:
    X = rng.normal(size=(200_000, 20))
    y = X @ rng.normal(0, 0.3, 20) > rng.logistic(size=len(X))
    compare(X[:500], y[:500], family="binomial")
    took, result = timed(lambda: compare(X, y, family="binomial"))
    yield Row("`compare`, logistic, 200,000 × 20", seconds(took))
    yield Row("its `predict` on all rows", seconds(timed(partial(result.predict, X))[0]))
    yield Row("its `fit_statistics`", seconds(timed(result.fit_statistics)[0]))


def pooled_logistic() -> Iterator[Row]:
    for n, levels in ((200, 10), (2_000, 50), (20_000, 500)):
        table, eta = grouped(n, levels)
        took = timed(
            partial(compare, table, eta > rng.logistic(size=n), family="binomial", pooled="g")
        )[0]
        if n > 200:  # the first loads the kernels
            yield Row(f"`compare`, pooled logistic, {n:,} rows in {levels} levels", seconds(took))


def new_process() -> Iterator[Row]:
    code = (
        "import numpy as np, bayesridge as br; X = np.random.default_rng(0).normal(size=(60, 16))\n"
    )
    code += "print(br.compare(X[:, 1:], X[:, :3].sum(1)))"
    ours, pymc = medians(partial(python, code), partial(python, "import pymc"), repeats=3)
    yield Row(
        "A new process that prints a ridge comparison",
        seconds(ours),
        f"`import pymc` {seconds(pymc)}",
        f"{ours / pymc:.2f} × its time",
    )


CASES = (
    sparse_ridge,
    sparse_paths,
    text_column,
    many_levels,
    insteval,
    predictions,
    tall_logistic,
    pooled_logistic,
    new_process,
)


def rows() -> Iterator[str]:
    for case in CASES:
        yield python(f"from benchmarks.scale import run; run({case.__name__!r})").strip()


def run(name: str) -> None:
    warnings.simplefilter("ignore", br.BayesRidgeWarning)
    for row in globals()[name]():
        print(row, flush=True)


if __name__ == "__main__":
    run(sys.argv[1])
