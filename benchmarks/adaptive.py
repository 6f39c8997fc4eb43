"""The coverage of the adaptive lasso's intervals, beside those of a prior built on its weights."""

import warnings
from collections.abc import Callable
from functools import cache

import numpy as np

import bayesridge as br
from benchmarks.common import Array, print_coverage

BETA = np.r_[1, -1, 1, 0.25, -0.25, np.zeros(15)]


def large() -> slice:
    """3 slopes of ±1"""
    return slice(0, 3)


def small() -> slice:
    """2 slopes of ±0.25"""
    return slice(3, 5)


def zero() -> slice:
    """15 slopes of 0"""
    return slice(5, None)


@cache
def covered(samples: int) -> Array:
    """On 100 rows with σ = 1, whose columns have correlations of 0.5."""
    rng, found = np.random.default_rng(0), []
    for _ in range(samples):
        X = (rng.standard_normal((100, 20)) + rng.standard_normal((100, 1))) / np.sqrt(2)
        y, options = X @ BETA + rng.standard_normal(100), {"penalty": "lasso", "progressbar": False}
        ours = br.compare(X, y, adaptive=True, **options)
        twice = br.compare(X, y, penalty_factor=ours.penalty_factor, **options)
        pairs = (ours, "credible"), (twice, "credible"), (ours, "confidence")
        ends = [
            each.summary()[[f"{kind}_low", f"{kind}_high"]][1:].T.values for each, kind in pairs
        ]
        found.append([(low <= BETA) & (high >= BETA) for low, high in ends])
    return np.mean(found, axis=0)


def coverage(which: Callable[[], slice], samples: int) -> Array:
    return covered(samples)[:, which()].mean(axis=1)


if __name__ == "__main__":
    warnings.simplefilter("ignore", br.BayesRidgeWarning)
    columns = ["credible", "credible, with the weights in the prior", "confidence"]
    print_coverage("adaptive", __doc__, [large, small, zero], columns, coverage)
