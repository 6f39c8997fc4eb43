"""Simulated data, and the textbook formulas that the package is tested against."""

import numpy as np
import pytest

PENALTIES = ["ridge", "lasso"]


def simulate(n, p, seed=0, sigma=1.0):
    """Correlated columns off the origin, the first three of which matter."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.6 * rng.normal(size=(n, 1)) + rng.uniform(-2, 2, p)
    beta = np.r_[2, -1.5, 1, np.zeros(p)][:p]
    return X, 3 + X @ beta + sigma * rng.normal(size=n)


def respond(X, family, seed=0):
    """A response of any family, which the first three columns move."""
    rng = np.random.default_rng(seed)
    eta = (X - X.mean(axis=0))[:, :3] @ np.array([0.8, -0.6, 0.4])[: X.shape[1]]
    if family == "gaussian":
        return 3 + 2.5 * eta + rng.normal(size=len(X))
    if family == "binomial":
        return rng.binomial(1, 1 / (1 + np.exp(-eta)))
    if family == "cox":
        return np.c_[np.ceil(5 * rng.exponential(np.exp(-eta))), rng.random(len(X)) < 0.8]
    if family == "ordinal":
        return np.digitize(eta + rng.logistic(size=len(X)), [-0.8, 0.8])
    if family == "multinomial":
        return (np.outer(eta, [0, 1, -1]) + rng.gumbel(size=(len(X), 3))).argmax(axis=1)
    if family == "gamma":
        return rng.gamma(3, np.exp(1 + eta) / 3)
    spread = 1 if family == "poisson" else rng.gamma(2, 1 / 2, len(X))
    return rng.poisson(np.exp(1 + eta) * spread)


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def dense_ridge(X, y, penalties, w=None, prior_mean=0.0):
    """[intercept, slopes], W = (XᵀX + Λ)⁻¹ and XᵀX, all with the intercept."""
    Z, w = with_ones(X), np.ones(len(y)) if w is None else w
    penalties = np.r_[0, np.broadcast_to(penalties, X.shape[1])]
    gram = Z.T @ (w[:, None] * Z)
    W = np.linalg.inv(gram + np.diag(penalties))
    centre = np.r_[0, np.broadcast_to(prior_mean, X.shape[1])]
    return W @ (Z.T @ (w * y) + penalties * centre), W, gram


def coefficients(fit):
    return np.r_[fit.intercept, fit.estimate]


def largest_lam(X, y):
    return np.abs((y - y.mean()) @ X).max()


def kkt_violation(X, y, beta, lam):
    """As a share of λ."""
    X = X - X.mean(axis=0)
    pull = (y - y.mean() - X @ beta) @ X / lam
    return np.where(beta == 0, np.abs(pull) - 1, np.abs(pull - np.sign(beta))).max()


def grid_quantiles(grid, mass, probabilities):
    mass = mass / mass.sum()
    return np.interp(probabilities, np.cumsum(mass) - mass / 2, grid)


# For tests that shrink hard on purpose.
NARROW_PRIOR = pytest.mark.filterwarnings("ignore:The data reject the prior")
