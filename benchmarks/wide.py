"""Debiased intervals against the same nodewise fits in scikit-learn, and memory on wide data."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.linear_model import Lasso

import bayesridge as br
from bayesridge.frequentist.intervals.debiased import Debiased
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import computing
from bayesridge.inputs.prepare import prepare
from benchmarks.common import (
    Row,
    data_file,
    faster,
    medians,
    peak_memory,
    synthetic,
    timed,
)

SAMPLE = 100  # of the peer's fits, which are alike and independent; their time is scaled up


def debias(X: Array, y: Array) -> float:
    """All the intervals. Returns the nodewise penalty."""
    with computing():
        data = prepare(X, y, 2)
        nodewise = Nodewise(data.design)
        Debiased(data.problem, nodewise, None).at(data.coefficients, 0.95)
    return nodewise.lam


def sklearn_nodewise(X: Array, alpha: float, sample: int) -> float:
    """The time in ``Lasso.fit`` for all the columns, at its default, looser tolerance."""
    total = 0.0
    for j in np.linspace(0, X.shape[1] - 1, sample).astype(int):
        others = np.asfortranarray(np.delete(X, j, axis=1))
        total += timed(
            partial(Lasso(alpha, fit_intercept=False, max_iter=10**5).fit, others, X[:, j])
        )[0]
    return total * X.shape[1] / sample


def race(name: str, X: Array, y: Array, sample: int) -> Row:
    (mine,) = medians(partial(debias, X, y), repeats=3)
    # With columns of length √n, scikit-learn's alpha is our λ for columns of length 1.
    peer = sklearn_nodewise(X, debias(X, y), sample)
    peers: dict[str, float | None] = {f"`Lasso`, scaled up from {sample} columns,": peer}
    return faster(f"Debiased intervals, {name}", mine, peers)


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore")
    if riboflavin := data_file("riboflavin.csv.gz", "y"):
        yield race("all 4,088 riboflavin columns", *riboflavin, SAMPLE)
    yield race("500 × 2,000", *synthetic(500, 2000), SAMPLE // 10)
    yield memory(None)


def memory(confidence: str | None) -> Row:
    X, y = synthetic(200, 20_000)
    call = partial(br.compare, X, y, 0.05, confidence=confidence, progressbar=False)
    peak = peak_memory(call)[1]
    work = f"Memory of `compare`, ridge, 200 × 20,000, `confidence={confidence!r}`"
    return Row(work, f"{peak / 1e9:.2f} GB", "", "the whole process's peak")


if __name__ == "__main__":  # with the 20,000 nodewise fits, which take minutes
    print(memory("auto"))
