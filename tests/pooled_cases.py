"""Small data with levels, and short calls on them."""

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesridge as br

COLUMNS = ["w", "x", "z"]


def clustered(family="gaussian", balanced=False):
    """16 firms within 4 regions, crossed with 5 years. w is constant within a firm."""
    rng = np.random.default_rng(7)
    firm = np.repeat(np.arange(16), 10 if balanced else rng.integers(3, 18, 16))
    n, region = len(firm), firm // 4
    year, w, (x, z) = rng.integers(5, size=n), rng.normal(size=16)[firm], rng.normal(size=(2, n))
    eta = 0.3 + 0.4 * w + 0.8 * x + 0.6 * rng.normal(size=16)[firm]
    eta += np.array([-0.7, 0.1, 0.8, -0.2])[region] + np.linspace(-0.4, 0.4, 5)[year] * (
        family == "gaussian"
    )
    y = {
        "gaussian": lambda: rng.normal(eta),
        "binomial": lambda: rng.binomial(1, expit(eta)),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "negative_binomial": lambda: rng.poisson(rng.gamma(2, np.exp(eta) / 2)),
    }[family]()
    return pd.DataFrame(dict(y=y, w=w, x=x, z=z, firm=firm, region=region, year=year))


def indicators(data, name):
    return pd.get_dummies(data[name]).to_numpy(float)


def quick(X, y, tau=None, **options):
    return br.compare(X, y, tau, **{"draws": 100, "chains": 2, "progressbar": False} | options)


def mixed(data, pooled, formula="y ~ w + x + z", **options):
    """The plain mixed model."""
    return quick(formula, data, pooled=pooled, unpenalized=COLUMNS, **options)
