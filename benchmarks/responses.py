"""Survival, classes and amounts: speed against cv.glmnet and nutpie, and coverage."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np

import bayesridge as br
from benchmarks import families, posterior
from benchmarks.common import Array, Row, print_coverage, standardized


def simulated(family: str, n: int, p: int, classes: int = 3) -> tuple[Array, Array]:
    """Standardized columns with pairwise correlation 0.5, of which ten have N(0, 0.5²) slopes."""
    rng = np.random.default_rng(0)
    X = standardized(rng.standard_normal((n, p)) + rng.standard_normal((n, 1)))
    eta = X[:, :10] @ rng.normal(0, 0.5, (10, classes))
    if family == "multinomial":
        return X, (eta + rng.gumbel(size=eta.shape)).argmax(axis=1)
    if family == "ordinal":
        return X, np.digitize(eta[:, 0] + rng.logistic(size=n), [-1.5, 0, 1.5])
    if family == "gamma":
        return X, rng.gamma(3, np.exp(eta[:, 0]) / 3)
    time, censoring = rng.exponential(np.exp(-eta[:, 0])), rng.exponential(3, n)
    return X, np.column_stack([np.minimum(time, censoring), time < censoring])


def rows() -> Iterator[Row]:
    for family in ("cox", "multinomial"):
        for n, p in ((5_000, 100), (200, 5_000)):
            yield families.race(f"{n:,} × {p:,}", *simulated(family, n, p), family)
    for family in ("cox", "ordinal", "multinomial", "gamma"):
        for penalty in ("ridge", "lasso"):
            data = simulated(family, 1_000, 20)
            yield posterior.race(f"{family} 1,000 × 20", data, 1, penalty, family=family)


def cox(rng: np.random.Generator, eta: Array) -> Array:
    """Cox, 30% censored; the last pair is for survival at time 0.5"""
    time, censoring = rng.exponential(np.exp(-eta)), rng.exponential(2.5, len(eta))
    return np.column_stack([np.minimum(time, censoring), time < censoring])


def ordinal(rng: np.random.Generator, eta: Array) -> Array:
    """ordinal, 4 classes; the last pair is for the first class's probability"""
    return np.digitize(eta + rng.logistic(size=len(eta)), [-1, 0, 1])


def multinomial(rng: np.random.Generator, eta: Array) -> Array:
    """multinomial, 3 classes; likewise"""
    return (np.outer(eta, [0, 1, -1]) + rng.gumbel(size=(len(eta), 3))).argmax(axis=1)


def coverage(design: Callable[..., Array], samples: int) -> Array:
    """Of default calls on 150 rows and 5 columns, with new N(0, 0.5²) slopes in each sample."""
    rng, found, family = np.random.default_rng(0), [], design.__name__
    for _ in range(samples):
        X, beta = rng.standard_normal((150, 5)), rng.normal(0, 0.5, 5)
        result = br.compare(X, design(rng, X @ beta), family=family, progressbar=False)
        eta, slopes = X[0] @ beta, result.summary().filter(like="x", axis=0)
        first = result.predict(X[:1], times=0.5 if family == "cox" else None)[:1]
        chance = {"cox": np.exp(-np.exp(eta) / 2), "ordinal": 1 / (1 + np.exp(1 + eta))}
        truths = np.r_[beta, -beta][: len(slopes)], chance.get(family, 1 / (1 + 2 * np.cosh(eta)))
        found.append(
            [
                np.mean((table[f"{kind}_low"] < truth) & (truth < table[f"{kind}_high"]))
                for table, truth in zip((slopes, first), truths, strict=True)
                for kind in ("credible", "confidence")
            ]
        )
    return np.mean(found, axis=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore", br.BayesRidgeWarning)
    columns = ["slopes, credible", "confidence", "a prediction, credible", "confidence"]
    print_coverage("responses", __doc__, [cox, ordinal, multinomial], columns, coverage)
