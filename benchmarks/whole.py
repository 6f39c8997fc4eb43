"""Whole comparisons: against doing it by hand, and against a bare fit."""

import logging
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


def ours(
    X: Array, y: Array, tau: float | None, penalty: str = "ridge", family: str = "gaussian"
) -> None:
    result = br.compare(X, y, tau, penalty=penalty, family=family, progressbar=False)
    assert result.check.passed and len(result.summary())


def by_hand(X: Array, y: Array, tau: float, penalty: str, family: str) -> None:
    pm = library("pymc")
    with pm.Model():
        beta = (pm.Normal if penalty == "ridge" else pm.Laplace)("beta", 0, tau, shape=X.shape[1])
        eta = pm.Flat("intercept") + X @ beta
        if family == "binomial":
            pm.Bernoulli("y", logit_p=eta, observed=y)
        else:
            pm.Normal("y", eta, pm.HalfStudentT("sigma", nu=4, sigma=y.std()), observed=y)
        pm.find_MAP(progressbar=False)
        idata = pm.sample(chains=4, cores=2, random_seed=0, progressbar=False, nuts_sampler="pymc")
    library("arviz").summary(idata)


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore")
    library("pymc")
    logging.getLogger("pymc").setLevel(logging.ERROR)
    for name, response, *call in [
        ("pollution", "Mortality", 10, "ridge", "gaussian"),
        ("pollution", "Mortality", 10, "lasso", "gaussian"),
        ("heart", "chd", 1, "ridge", "binomial"),
    ]:
        if data := data_file(f"{name}.csv", response):
            mine, theirs = (
                medians(partial(f, *data, *call), repeats=n)[0]
                for f, n in ((ours, 5), (by_hand, 1))
            )
            work = f"`compare` and `summary`, {name}, {call[1]}, {call[2]}"
            yield faster(work, mine, {"PyMC by hand": theirs})
    if pollution := data_file("pollution.csv", "Mortality"):
        mine, given = medians(partial(ours, *pollution, None), partial(ours, *pollution, 10))
        yield faster("`compare` and `summary`, pollution, by default", mine, {"`tau=10`": given})
    if riboflavin := data_file("riboflavin.csv.gz", "y"):
        call = partial(br.compare, prior="horseshoe", progressbar=False)
        call(riboflavin[0][:, :100], riboflavin[1], draws=10)
        took = timed(lambda: call(*riboflavin).summary())[0]
        yield Row("`compare` and `summary`, riboflavin, horseshoe", seconds(took))

    X, y = synthetic(1_000_000, 100)
    mine, theirs = medians(partial(ours, X, y, 1), lambda: Ridge().fit(X, y), repeats=3)
    yield faster("`compare` and `summary`, ridge, 1,000,000 × 100", mine, {"`Ridge().fit`": theirs})
    untested = partial(br.compare, X, y, 1, errors="model", progressbar=False)
    mine, theirs = medians(partial(untested, errors=None), untested, repeats=5)
    yield faster("The same `compare`, with the test of the variance", mine, {"without": theirs})
    before, peak = peak_memory(partial(ours, X, y, 1))
    extra = peak - before
    yield Row("Its extra memory", f"{extra / 1e6:,.0f} MB", "", f"{extra / X.nbytes:.2f} × X")
