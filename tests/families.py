"""Small data of every family, and their densities from SciPy alone."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import expit

from bayesridge.bayesian.likelihoods.binomial import Binomial
from bayesridge.bayesian.likelihoods.gaussian import GAUSSIAN
from bayesridge.bayesian.likelihoods.negative_binomial import NegativeBinomial
from bayesridge.bayesian.likelihoods.poisson import Poisson
from bayesridge.comparison.options import Options
from bayesridge.comparison.posterior import BayesianModel
from bayesridge.inputs.prepare import prepare

FAMILIES = {
    "labels": Binomial(),
    "trials": Binomial(),
    "poisson": Poisson(),
    "given": NegativeBinomial(1.5),
    "learned": NegativeBinomial(),
}
DISPERSION_PRIOR = stats.invgamma(0.5, scale=0.125)


def distribution(family, eta, trials=None, dispersion=1.5):
    if family in ("labels", "trials"):
        return stats.binom(1 if trials is None else trials, expit(eta))
    if family == "poisson":
        return stats.poisson(np.exp(eta))
    return stats.nbinom(dispersion, dispersion / (dispersion + np.exp(eta)))


@dataclass
class Example:
    family: str
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None = None
    offset: np.ndarray | None = None
    trials: np.ndarray | None = None

    @property
    def likelihood(self):
        return FAMILIES[self.family]

    def data(self, degree=2, **options):
        response = "labels" if self.family in ("labels", "trials") else "counts"
        given = {"weights": self.weights, "offset": self.offset, "trials": self.trials}
        given["weight_kind"] = None if self.weights is None else "precision"
        return prepare(self.X, self.y, degree, response=response, **given, **options)

    def eta(self, intercept, beta):
        """One row for each row of ``beta``."""
        offset = 0 if self.offset is None else self.offset
        return np.asarray(intercept)[..., None] + beta @ self.X.T + offset

    def log_likelihood(self, intercept, beta, dispersion=1.5):
        given = distribution(self.family, self.eta(intercept, beta), self.trials, dispersion)
        return given.logpmf(self.y) * (1 if self.weights is None else self.weights)


def example(family, n, p, weighted=True, seed=3):
    rng = np.random.default_rng(seed)
    X, offset = rng.normal(size=(n, p)) + 0.5, rng.normal(size=n) / 2
    trials = rng.integers(1, 6, n) if family == "trials" else None
    y = distribution(family, 0.3 + 0.7 * (X[:, 0] - X[:, 1]) + offset, trials).rvs(random_state=rng)
    y[:2] = 0, 1
    return Example(family, X, y, np.linspace(0.4, 1.6, n) if weighted else None, offset, trials)


def posterior(data, likelihood, tau, penalty="ridge", local=None, **options):
    sigma = None if likelihood is GAUSSIAN else 1.0
    request = Options(penalty=penalty, **{"draws": 1000} | options).request
    model = BayesianModel(data, likelihood, request.pair.prior, tau, sigma, local)
    return model.sample(request, False, None).posterior
