"""How often the 95% intervals of a call with default settings hold the truth.

Usage: python -m benchmarks.defaults [--samples 500] [DESIGN ...], where DESIGN names a function.
"""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

import bayesridge as br
from bayesridge.comparison.options import Options
from bayesridge.comparison.pipeline import Pipeline
from bayesridge.comparison.request import suited
from bayesridge.ground.parallel import computing
from benchmarks.common import print_coverage


class Sample(NamedTuple):
    """A call's result, and the true values of the terms that are judged."""

    result: Any
    truth: dict[str, float]


class Intervals:
    """Those of ``compare``, without the stages that have no part in them, as the mode check."""

    def __init__(self, X: Any, y: Any, **given: Any) -> None:
        options = Options(X, y, **given).standardizing()
        self.analysis = Pipeline(*suited(options.read_data(), options.request))
        self.errors = self.analysis.variance.name

    def summary(self) -> pd.DataFrame:
        analysis, data = self.analysis, self.analysis.data
        slopes = data.coefficients[1:]
        found = analysis.credible(slopes) | analysis.confidence.at(slopes, 0.95)
        return pd.DataFrame(found, data.terms.names)


def small_slopes(rng: Generator) -> Sample:
    """60 × 8, slopes drawn from N(0, 0.1²)"""
    X, beta = rng.normal(size=(60, 8)), rng.normal(0, 0.1, 8)
    result = Intervals(X, X @ beta + rng.normal(size=60))
    return Sample(result, {f"x{j}": slope for j, slope in enumerate(beta)})


def units(rng: Generator) -> Sample:
    """100 × 30, all slopes 0.2, one column divided by 10"""
    X = rng.normal(size=(100, 30))
    y = 0.2 * X.sum(axis=1) + rng.normal(size=100)
    X[:, 0] /= 10
    return Sample(Intervals(X, y), {"x0": 2})


def treated(rng: Generator) -> Sample:
    """a tenth of 200 rows treated, with 4 times the noise"""
    x = np.arange(200) < 20
    y = 2 * x + np.where(x, 4, 1) * rng.normal(size=200)
    return Sample(Intervals(x, y), {"x0": 2})


def mild(rng: Generator) -> Sample:
    """variance 1 + x²/2, 100 rows"""
    x = rng.normal(size=100)
    return Sample(Intervals(x, x + np.sqrt(1 + x**2 / 2) * rng.normal(size=100)), {"x0": 1})


def survey(rng: Generator) -> Sample:
    """lognormal sampling weights, 300 rows"""
    x, weights = rng.normal(size=300), rng.lognormal(size=300)
    result = Intervals(x, x + rng.normal(size=300), weights=weights, weight_kind="sampling")
    return Sample(result, {"x0": 1})


def counts(rng: Generator) -> Sample:
    """Poisson fit to 200 counts with θ = 1"""
    x = rng.normal(size=200)
    y = rng.poisson(np.exp(1.5 + 0.5 * x) * rng.exponential(size=200))
    return Sample(Intervals(x, y, family="poisson"), {"x0": 0.5})


def proportions(rng: Generator) -> Sample:
    """100 proportions of 20 trials, with an intraclass correlation of 0.2"""
    x = rng.normal(size=100)
    mean = expit(0.5 * x)
    y = rng.binomial(20, rng.beta(4 * mean, 4 * (1 - mean)))
    return Sample(Intervals(x, y, family="binomial", trials=np.full(100, 20)), {"x0": 0.5})


def clusters(rng: Generator) -> Sample:
    """30 clusters of 20, `clusters=` given, x constant within each"""
    labels = np.arange(600) // 20
    x = rng.normal(size=30)[labels]
    y = x + rng.normal(size=30)[labels] + rng.normal(size=600)
    return Sample(Intervals(x, y, clusters=labels), {"x0": 1})


def rare(rng: Generator) -> Sample:
    """3 events expected in 400 rows, `errors="robust"`"""
    x, y = rng.normal(size=400), np.zeros(400)
    while not y.any():
        y = rng.random(400) < expit(-5 + 0.5 * x)
    return Sample(Intervals(x, y, family="binomial", errors="robust"), {"x0": 0.5})


def pairs(rng: Generator) -> Sample:
    """300 pooled pairs, binary, level sd 2.5"""
    table = pd.DataFrame({"x": rng.normal(size=600), "pair": np.arange(600) // 2})
    eta = 1.5 * table["x"] + rng.normal(0, 2.5, 300)[table["pair"]]
    table["y"] = rng.logistic(size=600) < eta
    return Sample(Intervals("y ~ x + (1 | pair)", table, family="binomial"), {"x": 1.5})


def few_events(rng: Generator) -> Sample:
    """logistic, 200 × 38, one slope of 2"""
    X = rng.normal(size=(200, 38))
    return Sample(Intervals(X, rng.logistic(size=200) < 2 * X[:, 0], family="binomial"), {"x0": 2})


def effect(rng: Generator) -> Sample:
    """binomial `effect`, 100 × 40, five confounders"""
    W = rng.normal(size=(100, 40))
    confounding = 0.5 * W[:, :5].sum(axis=1)
    x = confounding + rng.normal(size=100)
    y = rng.logistic(size=100) < x + confounding
    return Sample(br.effect(np.c_[x, W], y, "x0", family="binomial", progressbar=False), {"x0": 1})


def gaussian(rng: Generator) -> Sample:
    """the model holds: Gaussian, 100 × 5"""
    X = rng.normal(size=(100, 5))
    return Sample(Intervals(X, 0.5 * X.sum(axis=1) + rng.normal(size=100)), {"x0": 0.5})


def poisson(rng: Generator) -> Sample:
    """the model holds: Poisson, 200 × 3"""
    X = rng.normal(size=(200, 3))
    y = rng.poisson(np.exp(0.5 + 0.3 * X.sum(axis=1)))
    return Sample(Intervals(X, y, family="poisson"), {"x0": 0.3})


DESIGNS = (
    *(small_slopes, units, treated, mild, survey, counts, proportions, clusters, rare),
    *(pairs, few_events, effect, gaussian, poisson),
)


def shares(design: Callable[[Generator], Sample], samples: int) -> pd.Series:
    """Of samples in which each interval holds the truth, and in which a sandwich is in force."""
    rows = []
    for seed in range(samples):
        result, truth = design(np.random.default_rng([10, seed]))
        table, values = result.summary().loc[list(truth)], list(truth.values())
        row = {
            kind: ((table[f"{kind}_low"] <= values) & (table[f"{kind}_high"] >= values)).mean()
            for kind in ("credible", "confidence")
        }
        rows.append(row | {"sandwich": getattr(result, "errors", "model") != "model"})
    return pd.DataFrame(rows).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore", br.BayesRidgeWarning)
    with computing():
        columns = ["credible", "confidence", "sandwich in force"]
        print_coverage("defaults", __doc__, DESIGNS, columns, shares)
