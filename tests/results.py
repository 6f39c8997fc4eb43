"""One small result for each family and each prior, made once and shared."""

import warnings
from functools import cache

import numpy as np
from scipy import stats

import bayesridge as br
from tests.families import Example, distribution, example
from tests.plain import simulate

CASES = {
    "ridge": ("gaussian", {"tau": "infer"}),
    "lasso": ("gaussian", {"penalty": "lasso", "lam": 12, "unpenalized": ["x1"]}),
    "horseshoe": ("gaussian", {"prior": "horseshoe", "lam": 1}),
    "elastic_net": ("labels", {"penalty": "elastic_net", "tau": "infer"}),
    "group_lasso": (
        "trials",
        {"penalty": "group_lasso", "lam": 3, "column_groups": {"g": ["x0", "x2"]}},
    ),
    "poisson": ("poisson", {"tau": 0.5, "prior_mean": {"x0": 0.3}, "penalty_factor": {"x0": 2}}),
    "dispersed": ("learned", {"lam": 2}),
}
_FAMILY = {"labels": "binomial", "trials": "binomial", "learned": "negative_binomial"}


def quietly(*arguments, **options):
    """Short chains and strong priors draw warnings that these tests are not about."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", br.BayesRidgeWarning)
        return br.compare(*arguments, **{"draws": 250, "chains": 2, "progressbar": False} | options)


@cache
def case(name):
    """The data, with weights and an offset, and the result."""
    family, options = CASES[name]
    data = example("poisson" if family == "gaussian" else family, 80, 3)
    if family == "gaussian":
        X, y = simulate(80, 3)
        data = Example(family, X, y + data.offset, data.weights, data.offset)
    given = {"weights": data.weights, "offset": data.offset, "trials": data.trials}
    given |= {"weight_kind": "precision", "errors": "model"}
    family = _FAMILY.get(family, family)
    return data, quietly(data.X, data.y, family=family, standardize=True, **given, **options)


def response(data, eta, scale):
    """The distribution of y. ``scale`` is σ or the dispersion."""
    if data.family == "gaussian":
        return stats.norm(eta, scale / np.sqrt(data.weights))
    return distribution(data.family, eta, data.trials, scale)


def lines(ax):
    """Each line's x and y, by the first word of its label."""
    return {line.get_label().split()[0].strip(":"): line.get_xydata().T for line in ax.lines}
