"""The mode of hand-written models for binary and count responses, against other optimizers."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import root
from scipy.special import expit
from scipy.stats import norm
from sklearn.linear_model import PoissonRegressor

import bayesridge as br
from bayesridge.bayesian.mode.graph import NoModeError
from bayesridge.bayesian.mode.search import find_mode
from tests import datasets

TRIALS, DISPERSION = 7, 1.7
PRIORS = {"normal": (0, 2.0), "laplace": (2.0, 0), "elastic net": (1.5, 0.8)}  # of |β| and ½β²

# PyMC's distribution given the linear predictor η, and the log-likelihood's slope in η.
FAMILIES = {
    "bernoulli": (pm.Bernoulli, lambda eta: {"logit_p": eta}, lambda y, eta: y - expit(eta)),
    "binomial": (
        pm.Binomial,
        lambda eta: {"n": TRIALS, "logit_p": eta},
        lambda y, eta: y - TRIALS * expit(eta),
    ),
    "poisson": (pm.Poisson, lambda eta: {"mu": pt.exp(eta)}, lambda y, eta: y - np.exp(eta)),
    "negative binomial": (
        pm.NegativeBinomial,
        lambda eta: {"mu": pt.exp(eta), "alpha": pm.Exponential("dispersion", 1)},
        lambda y, eta, theta=DISPERSION: (y - np.exp(eta)) / (1 + np.exp(eta) / theta),
    ),
}


def model_of(family, X, y, l1, l2, offset=0.0, weights=None):
    distribution, parameters, _ = FAMILIES[family]
    with pm.Model() as model:
        if l1:
            beta = pm.Laplace("beta", 0, np.float64(1 / l1), shape=X.shape[1])
            if l2:
                pm.Potential("ridge_part", -(beta**2).sum() * np.float64(l2 / 2))
        else:
            beta = pm.Normal("beta", 0, np.float64(l2**-0.5), shape=X.shape[1])
        eta = pm.Flat("intercept") + pt.dot(X, beta) + offset
        if weights is None:
            distribution("y", **parameters(eta), observed=y)
        else:
            pm.Potential("y", weights * pm.logp(distribution.dist(**parameters(eta)), y))
    return model


def polished(score, X, mode, l1, l2):
    """SciPy's root of the score equations for the mode's signs, which must prove optimal."""
    moving, signs = mode.slopes != 0, np.sign(mode.slopes)
    Z = np.c_[np.ones(len(X)), X[:, moving]]
    found = root(
        lambda b: score(Z @ b) @ Z - np.r_[0, l1 * signs[moving] + l2 * b[1:]],
        np.r_[mode.intercept, mode.slopes[moving]] * 1.001,
        tol=1e-14,
    ).x
    assert_array_equal(np.sign(found[1:]), signs[moving])
    assert (np.abs(score(Z @ found) @ X[:, ~moving]) <= l1 * (1 + 1e-10)).all()
    assert_allclose(np.r_[mode.intercept, mode.slopes[moving]], found, atol=1e-10, rtol=0)


def simulate(family, n, p):
    rng = np.random.default_rng(3)
    X, offset = rng.normal(0.5, 1, (n, p)), rng.uniform(-1, 1, n)
    eta = X[:, :3] @ [1.2, -0.9, 0.5] + offset
    if family in ("poisson", "negative binomial"):
        return X, rng.poisson(np.exp(eta)), offset
    return X, rng.binomial(TRIALS if family == "binomial" else 1, expit(eta)), offset


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize(("n", "p", "weighted"), [(90, 6, True), (30, 70, False)])
def test_the_mode_solves_the_score_equations(family, prior, n, p, weighted):
    X, y, offset = simulate(family, n, p)
    w = np.linspace(0, 3, n) if weighted else np.ones(n)
    model = model_of(family, X, y, *PRIORS[prior], offset, w if weighted else None)
    mode = find_mode(model, None, None, DISPERSION if family == "negative binomial" else None)
    assert np.count_nonzero(mode.slopes) >= 2
    polished(lambda eta: w * FAMILIES[family][2](y, eta + offset), X, mode, *PRIORS[prior])


@pytest.mark.parametrize("theta", [1e-3, 1e4, 1e8, 1e12])
def test_any_dispersion(theta):
    X, y, _ = simulate("poisson", 90, 6)
    mode = find_mode(model_of("negative binomial", X, y, 0, 2), None, None, theta)
    score = FAMILIES["negative binomial"][2]
    polished(lambda eta: score(y, eta, theta), X, mode, 0, 2)


@pytest.mark.parametrize("family", ["poisson", "negative binomial"])
def test_counts_in_the_millions_with_an_exposure_to_match(family):
    X, y, offset = simulate(family, 90, 6)
    dispersion = DISPERSION if family == "negative binomial" else None
    score = FAMILIES[family][2]
    for shift in (0, 14, -30):
        model = model_of(family, X, y * 10**6, 2.0, 0, offset + shift)
        mode = find_mode(model, None, None, dispersion)
        polished(lambda eta, at=offset + shift: score(y * 10**6, eta + at), X, mode, 2.0, 0)


def test_a_plain_poisson_model_agrees_with_scikit_learn():
    X, y, _ = simulate("poisson", 90, 6)
    with pm.Model() as model:
        beta = pm.Normal("beta", 0, 1, shape=6)
        pm.Poisson("y", pm.math.exp(pm.Flat("intercept") + X @ beta), observed=y)
    peer = PoissonRegressor(alpha=1 / 90, solver="newton-cholesky", tol=1e-13).fit(X, y)
    assert_allclose(br.posterior_mode(model), peer.coef_, atol=1e-9)


@pytest.mark.parametrize(
    ("prior", "strength"), [("normal", 1), ("laplace", 1e-3), ("elastic net", 1)]
)
def test_wide_data_with_duplicate_columns(prior, strength):
    frame = datasets.tissues()
    y, X = frame.pop("tumor").to_numpy(), ((frame - frame.mean()) / frame.std()).to_numpy()
    l1, l2 = strength * np.array(PRIORS[prior])
    mode = find_mode(model_of("bernoulli", X, y, l1, l2), None, None)
    residual, beta = y - expit(mode.intercept + X @ mode.slopes), mode.slopes
    pull = residual @ X - l2 * beta
    unmet = np.where(beta == 0, np.abs(pull) - l1, np.abs(pull - l1 * np.sign(beta)))
    assert np.count_nonzero(beta) > 10
    assert max(unmet.max(), abs(residual.sum())) < 1e-11 * strength


@pytest.fixture(scope="module")
def separated():
    frame = datasets.separated()
    return frame[["NV", "PI", "EH"]].to_numpy(float), frame["HG"].to_numpy()


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("strength", [0.1, 1e-8])
def test_separated_classes_have_a_mode_under_a_prior(separated, prior, strength):
    X, y = separated
    l1, l2 = strength * np.array(PRIORS[prior])
    mode = find_mode(model_of("bernoulli", X, y, l1, l2), None, None)
    eta, beta = mode.intercept + X @ mode.slopes, mode.slopes
    residual, prior_pull = np.where(y, expit(-eta), -expit(eta)), l1 * np.sign(beta) + l2 * beta
    assert_allclose(np.r_[residual.sum(), residual @ X], np.r_[0, prior_pull], atol=1e-11)
    assert_allclose(residual @ X[:, 0], prior_pull[0], rtol=1e-11)  # NV, which separates


def test_separated_classes_have_no_mode_under_a_flat_prior(separated):
    X, y = separated
    with pm.Model() as model:
        eta = pm.Flat("intercept") + pt.dot(X, pm.Flat("beta", shape=3))
        pm.Bernoulli("y", logit_p=eta, observed=y)
    with pytest.raises(NoModeError):
        find_mode(model, None, None)


@pytest.mark.parametrize(("family", "value"), [("poisson", 0), ("bernoulli", 1), ("bernoulli", 2)])
def test_a_response_that_leaves_no_mode_is_refused(family, value):
    X = simulate(family, 30, 4)[0]
    with pytest.raises(NoModeError):
        find_mode(model_of(family, X, np.full(30, value), 0, 1, weights=np.ones(30)), None, None)


def test_a_probit_model_is_differentiated_by_pytensor():
    X, y, _ = simulate("bernoulli", 90, 4)
    with pm.Model() as model:
        eta = pm.Flat("intercept") + pt.dot(X, pm.Normal("beta", 0, 1, shape=4))
        pm.Bernoulli("y", p=pt.erfc(-eta / np.sqrt(2)) / 2, observed=y)
    sign = 2 * y - 1
    mode = find_mode(model, None, None)
    polished(lambda eta: sign * norm.pdf(eta) / norm.cdf(sign * eta), X, mode, 0, 1)
