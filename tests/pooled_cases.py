"""Small data with levels, and short calls on them."""

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesridge as br

COLUMNS = ["w", "x", "z"]


def clustered(family="gaussian", balanced=False, seed=7):
    """16 firms within 4 regions, crossed with 5 years. w is constant within a firm."""
    rng = np.random.default_rng(seed)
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
        "gamma": lambda: rng.gamma(3, np.exp(eta) / 3),
    }[family]()
    return pd.DataFrame(dict(y=y, w=w, x=x, z=z, firm=firm, region=region, year=year))


def indicators(data, name):
    return pd.get_dummies(data[name]).to_numpy(float)


def quick(X, y, tau=None, **options):
    return br.compare(X, y, tau, **{"draws": 100, "chains": 2, "progressbar": False} | options)


def mixed(data, pooled, formula="y ~ w + x + z", **options):
    """The plain mixed model."""
    return quick(formula, data, pooled=pooled, unpenalized=COLUMNS, **options)


def crossed():
    """25 people by 12 items, less a fifth of the pairs, with a yes or no, a share and a count."""
    rng = np.random.default_rng(11)
    person, item = np.divmod(np.sort(rng.permutation(300)[:240]), 12)
    x, w, hours = rng.normal(size=240), rng.normal(size=25)[person], rng.uniform(0.5, 2, 240)
    eta = 0.7 * x + 0.4 * w + rng.normal(size=25)[person] + 0.8 * rng.normal(size=12)[item]
    tries = rng.integers(1, 6, 240)
    return pd.DataFrame(
        dict(x=x, w=w, person=person, item=item, tries=tries, log_hours=np.log(hours))
    ).assign(
        yes=rng.binomial(1, expit(eta)),
        wins=rng.binomial(tries, expit(eta)),
        count=rng.poisson(hours * np.exp(eta)),
    )


def pairs(seed=0, count=300, sd=2.5):
    """Matched pairs with a yes or no, whose log odds ratio within a pair is 1.5."""
    rng, pair, x = np.random.default_rng(seed), np.arange(2 * count) // 2, np.tile([0, 1], count)
    y = rng.binomial(1, expit(1.5 * (x - 0.5) + sd * rng.normal(size=count)[pair]))
    return pd.DataFrame(dict(y=y, x=x, pair=pair))
