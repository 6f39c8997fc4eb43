"""Survival, classes and amounts: cross-validation against cv.glmnet, and posteriors against nutpie."""

from collections.abc import Iterator

import numpy as np

from benchmarks import families, posterior
from benchmarks.common import Array, Row, standardized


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
