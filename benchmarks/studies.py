"""Marginal effects on 20,190 rows, and the honesty of imputation and of validation."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import statsmodels.api as sm

import bayesridge as br
from benchmarks.common import Array, Row, peak_memory, print_coverage, seconds, timed


def rows() -> Iterator[Row]:
    table = sm.datasets.randhie.load_pandas().data
    result = br.compare("mdvis ~ .", table, family="poisson", progressbar=False)
    before, peak = peak_memory(result.marginal_effects)
    took = timed(result.marginal_effects)[0]
    yield Row(
        "Nine marginal effects, randhie", seconds(took), "", f"{(peak - before) / 1e6:.0f} MB more"
    )

    aucs = []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        X, y = rng.standard_normal((100, 300)), rng.integers(0, 2, 100)
        options = {"family": "binomial", "confidence": None, "draws": 10, "progressbar": False}
        with warnings.catch_warnings(action="ignore", category=br.BayesRidgeWarning):
            aucs.append(br.compare(X, y, **options).validate().table.loc["auc"])
    found = pd.DataFrame(aucs)
    covers = found.eval("low < 0.5 < high").mean()
    result = f"held out {found['held_out'].mean():.3f} ± {found['held_out'].sem():.3f}"
    yield Row(
        "AUC on noise, 100 × 300, 200 samples",
        f"apparent {found['apparent'].mean():.3f}",
        "",
        f"{result}; {covers:.2f} of the intervals hold 0.5",
    )


def gaussian(rng: np.random.Generator, eta: Array) -> Array:
    """a number"""
    return eta + rng.standard_normal(len(eta))


def binomial(rng: np.random.Generator, eta: Array) -> Array:
    """yes or no"""
    return 1 * (eta + rng.logistic(size=len(eta)) > 0)


def coverage(design: Callable[..., Array], samples: int) -> Array:
    """Of x's slope of 1, on 200 rows. 40% of x is missing, more often where y is high."""
    rng, found = np.random.default_rng(0), []
    for _ in range(samples):
        z = rng.standard_normal(200)
        x = 0.5 * z + rng.standard_normal(200)
        y = design(rng, x + 0.5 * z)
        is_lost = rng.random(200) < 0.8 / (1 + np.exp(-2 * (y - y.mean()) / y.std()))
        table = pd.DataFrame({"x": np.where(is_lost, np.nan, x), "z": z})
        options = {"family": design.__name__, "progressbar": False}
        ways = {"missing": "impute"}, {"missing": "drop"}
        each = (br.compare(table, y, **way, **options) for way in ways)
        slopes = [result.summary().loc["x"] for result in each]
        kinds = "credible", "confidence"
        found.append([row[f"{k}_low"] < 1 < row[f"{k}_high"] for row in slopes for k in kinds])
    return np.mean(found, axis=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore", br.BayesRidgeWarning)
    columns = ["imputed, credible", "confidence", "rows dropped, credible", "confidence"]
    print_coverage("studies", __doc__, [gaussian, binomial], columns, coverage)
