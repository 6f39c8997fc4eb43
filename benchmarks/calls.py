"""Default calls on large tables, and what a machine's first call spends on compiling."""

import tempfile
import warnings
from collections.abc import Iterator
from functools import partial

import bayesridge as br
from benchmarks.common import Row, python, seconds, synthetic, timed

FIRST = """
import numpy as np, pandas as pd, bayesridge as br
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.standard_normal((60, 15))).add_prefix("x")
y = X["x0"] + rng.standard_normal(len(X))
counts, grouped = rng.poisson(np.exp(y / 3)), X.assign(group=np.arange(len(X)) % 6)
br.compare({arguments}).summary()
"""
FIRST_CALLS = {
    "the lasso": 'X, y, penalty="lasso"',
    "logistic ridge": 'X, y > 0, family="binomial"',
    "the Poisson lasso": 'X, counts, family="poisson", penalty="lasso"',
    "the pooled lasso": 'grouped, y, pooled="group", penalty="lasso"',
}


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore", br.BayesRidgeWarning)
    for penalty, n, p in (("lasso", 50_000, 500), ("lasso", 100, 2_000), ("ridge", 500, 2_000)):
        X, y = synthetic(n, p)
        call = partial(br.compare, penalty=penalty, progressbar=False)
        call(X[:60, :20], y[:60], draws=10), call(X[:60, :200], y[:60], draws=10)  # the kernels
        took = timed(partial(call, X, y))[0]
        yield Row(f"`compare`, {penalty}, by default, {n:,} × {p:,}", seconds(took))
    for name, arguments in FIRST_CALLS.items():
        with tempfile.TemporaryDirectory() as cache:
            process = partial(python, FIRST.format(arguments=arguments), NUMBA_CACHE_DIR=cache)
            yield Row(f"Compiling for {name}", seconds(timed(process)[0] - timed(process)[0]))
