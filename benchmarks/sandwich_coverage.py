"""Coverage of a slope's 95% confidence interval under clustered noise and unequal variance.

Usage: python -m benchmarks.sandwich_coverage
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesridge.frequentist.families.gaussian import Gaussian
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.frequentist.intervals.least_squares import ols_serves
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.model import Model
from bayesridge.frequentist.unpenalized import Unpenalized
from bayesridge.ground.parallel import computing
from bayesridge.inputs.prepare import prepare
from bayesridge.linear.targets import coefficients
from bayesridge.studies.noise import TrueNoise
from bayesridge.studies.truth import Responder

DESIGNS, REPEATS = 40, 50
KINDS = (None, "HC0", "HC3", "CR1", "CR2")


class Case(NamedTuple):
    """With ``sizes``, the first column is constant within clusters. Else the sd grows with it."""

    rows: int
    columns: int
    sizes: list[int] | None = None


CASES = {
    "30 clusters of 20": Case(600, 3, [20] * 30),
    "10 clusters of 5 to 100": Case(300, 3, [5, 5, 10, 10, 15, 20, 30, 45, 60, 100]),
    "20 clusters of 5, 150 columns": Case(100, 150, [5] * 20),
    "unequal variance, 50 rows": Case(50, 3),
    "unequal variance, 500 rows": Case(500, 3),
    "unequal variance, 100 rows, 150 columns": Case(100, 150),
}


def coverages(case: Case) -> list[float]:
    """Of the first column's slope, which is 1. The other slopes are 0."""
    kinds, hits = KINDS if case.sizes else KINDS[:3], []
    for seed in range(DESIGNS):
        rng = np.random.default_rng([2, seed])
        X, labels = rng.standard_normal((case.rows, case.columns)), None
        noise = TrueNoise(0.2 + np.abs(X[:, 0]))
        if case.sizes:
            labels = np.repeat(np.arange(len(case.sizes)), case.sizes)
            X[:, 0] = rng.standard_normal(len(case.sizes))[labels]
            noise = TrueNoise(1.0, 0.5, labels[:, None])
        data = prepare(X, rng.standard_normal(len(X)), 2, clusters=labels)
        rows = data.observations.in_memory("A simulation")
        responder = Responder(rows, data.terms)
        slope = coefficients(responder.design)[1:2]
        nodewise = Nodewise(responder.design, slope)
        for _ in range(REPEATS // (1 if ols_serves(responder.design) else 5)):
            y = X[:, 0] + noise.sd * noise.standard(rng.standard_normal(len(X)), noise.shared(rng))
            model = Model(Gaussian(), *responder(y), replace(rows, y=y))
            free = Unpenalized(model, None, nodewise=nodewise)
            for kind in kinds:
                found = free.confidence(free.method("auto"), kind and Errors(kind)).at(slope, 0.95)
                hits.append(found["confidence_low"][0] <= 1 <= found["confidence_high"][0])
    return np.reshape(hits, (-1, len(kinds))).mean(axis=0).tolist()


if __name__ == "__main__":
    with computing():
        print("| design | the model's | HC0 | HC3 | CR1 | CR2 |\n" + "|---" * 6 + "|")
        for name, case in CASES.items():
            cells = [f"{rate:.3f}" for rate in coverages(case)] + [""] * (0 if case.sizes else 2)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
