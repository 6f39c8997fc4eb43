"""Pooled factors: time and memory beside statsmodels' MixedLM.

``python -m benchmarks.pooled`` simulates the intervals' coverage instead.
"""

import multiprocessing
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesridge as br
from benchmarks.common import Row, faster, installed, medians, peak_memory

ROWS, LEVELS, COLUMNS = 50_000, 1_000, 10
CALLS: dict[str, dict[str, Any]] = {"unpenalized": {"penalty_factor": 0}, "by default": {}}

compare = partial(br.compare, pooled="firm", progressbar=False)


def long_data() -> tuple[pd.DataFrame, Any]:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((ROWS, COLUMNS))).add_prefix("x")
    firm = rng.integers(LEVELS, size=ROWS)
    y = X @ rng.standard_normal(COLUMNS) + rng.standard_normal(LEVELS)[firm]
    return X.assign(firm=firm), y + rng.standard_normal(ROWS)


def mixed_lm(X: pd.DataFrame, y: Any) -> Any:
    import statsmodels.api as sm

    return sm.MixedLM(y, sm.add_constant(X.drop(columns="firm")), X["firm"]).fit()


def whole_memory() -> float:
    """In MB, of a new process with its imports."""
    warnings.simplefilter("ignore")
    return peak_memory(partial(compare, *long_data()))[1] / 1e6


def coverage(options: dict[str, Any], repeats: int = 500) -> pd.Series:
    """Of w's slope: 30 firms of 20 rows, w constant within a firm, sd 1 for firms and for noise."""
    rng, firm, hits = np.random.default_rng(0), np.arange(600) // 20, []
    for seed in range(repeats):
        w, x = rng.standard_normal(30)[firm], rng.standard_normal(600)
        y = 0.5 * w + 0.5 * x + rng.standard_normal(30)[firm] + rng.standard_normal(600)
        X = pd.DataFrame({"w": w, "x": x, "firm": firm})
        row = compare(X, y, draws=500, chains=2, random_seed=seed, **options).summary().loc["w"]
        kinds = "credible", "confidence"
        hits.append({kind: row[f"{kind}_low"] < 0.5 < row[f"{kind}_high"] for kind in kinds})
    return pd.DataFrame(hits).mean()


def pairs_coverage(repeats: int = 100) -> pd.Series:
    """Of a log odds ratio of 1.5 within 300 pairs whose sd is 2.5, by the default call."""
    rng, found = np.random.default_rng(0), []
    X = pd.DataFrame({"x": np.arange(600) % 2, "firm": np.arange(600) // 2})
    for seed in range(repeats):
        y = rng.binomial(1, expit(1.5 * (X["x"] - 0.5) + rng.normal(0, 2.5, 300)[X["firm"]]))
        row = compare(X, y, family="binomial", random_seed=seed).summary().loc["x"]
        kinds = "credible", "confidence"
        hits = {kind: row[f"{kind}_low"] < 1.5 < row[f"{kind}_high"] for kind in kinds}
        found.append(hits | row[["estimate", "confidence_estimate", "mean"]].to_dict())
    return pd.DataFrame(found).mean()


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore")
    X, y = long_data()
    work = f"`pooled`, {LEVELS:,} levels on {ROWS:,} × {COLUMNS}"
    calls = [partial(compare, X, y, **options) for options in CALLS.values()]
    peer = [partial(mixed_lm, X, y)] if installed("statsmodels") else []
    times = medians(*calls, *peer, repeats=3)
    for name, ours in zip(CALLS, times, strict=False):
        yield faster(f"{work}, {name}", ours, {"MixedLM": times[-1] if peer else None})
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        peak = pool.apply(whole_memory)
    yield Row(f"Peak memory of {work}", f"{peak:,.0f} MB")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(pd.DataFrame({name: coverage(options) for name, options in CALLS.items()}))
    print(pairs_coverage())
