"""Coverage of the debiased intervals over a grid of designs and truths.

Usage: python -m benchmarks.debiased_coverage [FOLDER with riboflavin.csv.gz]
"""

import os
import sys
from functools import cache

import numpy as np

from bayesridge.frequentist.intervals.debiased import Debiased
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import computing
from bayesridge.inputs.prepare import prepare
from bayesridge.linear.targets import coefficients
from bayesridge.studies.truth import Responder
from benchmarks.common import data_file

DESIGNS, REPEATS = 10, 50
LAGS = np.abs(np.subtract.outer(np.arange(200), np.arange(200)))
CORRELATIONS = {
    "independent": LAGS == 0,
    "Toeplitz 0.7": 0.7**LAGS,
    "equicorrelated 0.5": 0.5 ** (LAGS > 0),
}
TRUTHS = {
    "sparse, strong": (4, 1.0),
    "sparse, weak": (4, 0.3),
    "dense, strong": (30, 1.0),
    "dense, weak": (30, 0.2),
}


@cache
def riboflavin() -> Array:
    return data_file("riboflavin.csv.gz", "y")[0]


def columns(design: str, rng: np.random.Generator) -> Array:
    if design in CORRELATIONS:
        return rng.standard_normal((100, 200)) @ np.linalg.cholesky(1.0 * CORRELATIONS[design]).T
    X = riboflavin()
    return X[:, rng.choice(X.shape[1], 500, replace=False)]


def slopes(truth: str, p: int, rng: np.random.Generator) -> Array:
    beta = np.zeros(p)
    if truth in TRUTHS:
        count, size = TRUTHS[truth]
        beta[rng.choice(p, count, replace=False)] = size * rng.choice([-1, 1], count)
    else:
        beta[[4, 59, 60, 129]] = 1.5, 1, -0.8, 0.6
    return beta


def cell(design: str, truth: str) -> Array:
    """Coverage of nonzero and of zero slopes, mean width, and shares that warn or have rivals."""
    results = []
    for seed in range(DESIGNS):
        rng = np.random.default_rng([1, seed])
        X = columns(design, rng)
        beta = slopes(truth, X.shape[1], rng)
        data = prepare(X, rng.standard_normal(len(X)), 2)
        responder = Responder(data.observations.rows, data.terms)
        targets = coefficients(responder.design)[1:]
        nodewise = Nodewise(responder.design, repeated=targets)
        for _ in range(REPEATS):
            fit = Debiased(responder(X @ beta + rng.standard_normal(len(X)))[0], nodewise, None)
            found = fit.at(targets, 0.95)
            low, high = found["confidence_low"], found["confidence_high"]
            hit = (low <= beta) & (beta <= high)
            results.append(
                [
                    hit[beta != 0].mean(),
                    hit[beta == 0].mean(),
                    np.mean(high - low),
                    bool(fit.doubt()),
                    bool(fit.rivals),
                ]
            )
    return np.mean(results, axis=0)


if __name__ == "__main__":
    os.environ["BAYESRIDGE_DATA"] = "".join(sys.argv[1:2])
    designs = ["riboflavin", *CORRELATIONS] if sys.argv[1:] else list(CORRELATIONS)
    print("| columns | truth | covers nonzero | covers zero | width | warns | unstable |")
    print("|---" * 7 + "|")
    with computing():
        for design, truth in [
            *((d, t) for d in designs for t in TRUTHS),
            ("Toeplitz 0.7", "adjacent"),
        ]:
            print(
                "| {} | {} | {:.3f} | {:.3f} | {:.2f} | {:.0%} | {:.0%} |".format(
                    design, truth, *cell(design, truth)
                ),
                flush=True,
            )
