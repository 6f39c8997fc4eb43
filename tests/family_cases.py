"""Problems for the families' tests, and their objectives written out with SciPy's distributions."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from bayesridge.frequentist.families.binomial import Binomial
from bayesridge.frequentist.families.gamma import Gamma
from bayesridge.frequentist.families.negative_binomial import NegativeBinomial
from bayesridge.frequentist.families.poisson import Poisson
from bayesridge.frequentist.families.problem import FamilyProblem
from bayesridge.frequentist.model import Model
from bayesridge.inputs.prepare import prepare
from bayesridge.linear.predictor import reference
from bayesridge.linear.targets import coefficients

FAMILIES = [Binomial(), Poisson(), NegativeBinomial(2.5), Gamma(2.5)]


def problem_of(X, y, family, degree=1, standardize=False, **options):
    response = {Binomial: "labels", Gamma: "amounts"}.get(type(family), "counts")
    if options.get("weights") is not None:
        options["weight_kind"] = "precision"
    data = prepare(X, y, degree, response=response, standardize=standardize, **options)
    return FamilyProblem(data.design, data.observations.rows, family)


def betas(problem, phi, theta):
    """The intercept, then the slopes."""
    return coefficients(problem.design).at(reference(problem.design), theta, phi)


def simulated(family, n=120, p=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    offset = rng.normal(0, 0.3, n)
    y = family.quantile(rng.random(len(X)), offset + 0.3 + X[:, :3] @ [0.8, -0.6, 0.4])
    return X * rng.uniform(0.5, 3, p) + 2, y, offset, rng.uniform(0.5, 2, n)


def log_density(family, y, eta, trials=1):
    if family == Binomial():
        return stats.binom.logpmf(np.rint(y * trials), trials, special.expit(eta))
    if family == Poisson():
        return stats.poisson.logpmf(y, np.exp(eta))
    if isinstance(family, Gamma):
        return stats.gamma.logpdf(y, family.dispersion, scale=np.exp(eta) / family.dispersion)
    return stats.nbinom.logpmf(y, family.dispersion, 1 / (1 + np.exp(eta) / family.dispersion))


def scores(family, y, eta):
    """The log density's derivative in η, by the textbook's formulas."""
    if family == Binomial():
        return y - special.expit(eta)
    if isinstance(family, Gamma):
        return family.dispersion * (y / np.exp(eta) - 1)
    return (y - np.exp(eta)) / (1 + np.exp(eta) / getattr(family, "dispersion", np.inf))


@dataclass
class Pieces:
    """Rows that can only be passed over, as Dask's can. It counts the passes."""

    rows: object
    passes: int = 0

    def reduce(self, function, merge):
        self.passes += 1
        cut = len(self.rows) // 3
        return merge([function(self.rows[0:cut]), function(self.rows[cut : len(self.rows)])])


def in_pieces(problem):
    return FamilyProblem(problem.design, Pieces(problem.rows), problem.family)


def model_of(problem):
    return Model(problem.family, reference(problem.design), None, problem.rows)


def estimate(penalty, problem, lam):
    return model_of(problem).fit(penalty, lam)
