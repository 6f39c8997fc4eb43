"""The mode of hand-written models whose prior is exp(−√|g|·‖β_g‖/τ) for each group g."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import bayesridge as br
from bayesridge.bayesian.mode.graph import NoModeError
from bayesridge.bayesian.mode.search import find_mode
from tests.plain import simulate


def each(group):
    return [np.flatnonzero(group == g) for g in np.unique(group)]


SPELLINGS = {
    "scatter": lambda b, group: pt.sqrt(pt.zeros(group.max() + 1)[group].inc(b**2)),
    "matrix": lambda b, group: pt.dot(np.eye(group.max() + 1)[group].T, pt.sqr(b)) ** 0.5,
    "loop": lambda b, group: pt.stack([pt.sqrt((b[g] ** 2).sum()) for g in each(group)]),
    "norm": lambda b, group: pt.stack([pt.linalg.norm(b[g]) for g in each(group)]),
}


def log_prior(beta, group, lam, spelling="scatter"):
    return -(SPELLINGS[spelling](beta, group) * (lam * np.sqrt(np.bincount(group)))).sum()


def model_of(X, y, group, lam, spelling="scatter", binary=False):
    with pm.Model() as model:
        beta = pm.Flat("beta", shape=len(group))
        pm.Potential("groups", log_prior(beta, group, lam, spelling))
        eta = pm.Flat("intercept") + pt.dot(X, beta)
        if binary:
            pm.Bernoulli("y", logit_p=eta, observed=y)
        else:
            pm.Normal("y", eta, 1, observed=y)
    return model


def unmet(pull, beta, group, lam):
    """The largest breach of the conditions for a maximum, as a share of a group's bound."""
    breaches = []
    for g in each(group):
        share, length = pull[g] / (lam * np.sqrt(len(g))), np.linalg.norm(beta[g])
        breaches.append(
            np.linalg.norm(share - beta[g] / length) if length else np.linalg.norm(share) - 1
        )
    return max(breaches)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_birthwt_agrees_with_gglasso(table, spelling):
    X = table("birthwt")
    y, group = X.pop("bwt").to_numpy(), np.repeat(np.arange(8), [3, 3, 2, 1, 2, 1, 1, 3])
    # gglasso 1.6, with lambda=3/n, pf=sqrt(size) and eps=1e-26.
    expected = np.zeros(16)
    expected[6:10] = 0.275620523302694, -0.0594472916831394, -0.268905909037102, -0.168749688182988
    expected[10:13] = 0.0201727002441933, -0.185660556574318, -0.418860336416291
    order = np.random.default_rng(0).permutation(16)  # so that no group is adjacent
    mode = br.posterior_mode(model_of(X.to_numpy()[:, order], y, group[order], 3, spelling))
    assert_allclose(mode, expected[order], rtol=1e-10, atol=0)


@settings(max_examples=15)
@given(
    seed=st.integers(0, 999),
    shape=st.sampled_from([(60, 12), (20, 90)]),
    size=st.sampled_from([2, 3, 10]),
    share=st.sampled_from([0.99, 0.5, 0.05, 1e-3]),
    binary=st.booleans(),
    twin=st.booleans(),
)
def test_the_mode_meets_the_conditions_for_a_maximum(seed, shape, size, share, binary, twin):
    X, y = simulate(*shape, seed)
    drawn = np.random.default_rng(seed).integers(0, shape[1] // size + 1, shape[1])
    group = np.unique(drawn, return_inverse=True)[1]
    if twin:
        copied = group == group[0]
        X, group = np.c_[X, X[:, copied]], np.r_[group, np.full(copied.sum(), group.max() + 1)]
    y = (y > np.median(y)).astype(int) if binary else y
    pull = (y - y.mean()) @ X
    lam = share * np.sqrt(np.bincount(group, pull**2) / np.bincount(group)).max()
    mode = find_mode(model_of(X, y, group, lam, binary=binary), None, None)
    eta = mode.intercept + X @ mode.slopes
    residual = y - (expit(eta) if binary else eta)
    assert mode.slopes.any() and abs(residual.sum()) < 1e-10
    assert unmet(residual @ X, mode.slopes, group, lam) < 1e-10


def test_wide_data_under_a_penalty_that_nearly_interpolates():
    (X, y), group = simulate(20, 90), np.arange(90) // 3
    mode = find_mode(model_of(X, y, group, 1e-5), None, None)
    assert unmet((y - mode.intercept - X @ mode.slopes) @ X, mode.slopes, group, 1e-5) < 1e-7


def test_groups_of_one_are_the_lasso():
    X, y = simulate(40, 5)
    mode, fit = br.posterior_mode(model_of(X, y, np.arange(5), 15)), br.lasso(X, y, 15)
    assert 0 < fit.df < 5
    assert_allclose(mode, fit.estimate, rtol=1e-11, atol=0)


@pytest.mark.parametrize("signature", ["()->()", "(p)->(p)"])
@pytest.mark.parametrize("ridge", [0, 2.0])
def test_a_custom_distribution_with_centres_units_and_a_free_scale(signature, ridge):
    X, y = simulate(50, 7)
    group, centre, unit = np.array([0, 1, 0, 2, 3, 2, 3]), np.arange(7) / 70, np.linspace(0.6, 2, 7)

    def logp(value, tau):
        theta = (value - centre) / unit
        constant = 7 * pt.log(tau.mean())
        return log_prior(theta, group, 1 / tau.mean()) - ridge * (theta**2).sum() / 2 - constant

    with pm.Model(coords={"feature": list("abcdefg")}) as model:
        tau = pm.HalfNormal("tau") * np.ones(7)
        beta = pm.CustomDist("beta", tau, logp=logp, signature=signature, dims="feature")
        pm.Normal("y", pm.Flat("intercept") + pt.dot(X, beta), pm.HalfNormal("sigma"), observed=y)
    beta = br.posterior_mode(model, sigma=2, tau=0.125).to_numpy()
    assert_array_equal(beta == centre, group >= 2)
    theta, X = (beta - centre) / unit, X - X.mean(axis=0)
    assert unmet((y - X @ beta) @ X * unit / 4 - ridge * theta, theta, group, 8) < 1e-11


def test_a_smoothed_norm_is_not_taken_for_a_kink():
    X, y = simulate(40, 5)
    with br.ridge_model(X, y, 1, sigma=1) as model:
        pm.Potential("more", -50 * pt.sqrt((model["beta"][3:] ** 2).sum() + 1))
    beta, X = br.posterior_mode(model).to_numpy(), X - X.mean(axis=0)
    added = np.r_[0, 0, 0, 50 * beta[3:] / np.sqrt(beta[3:] @ beta[3:] + 1)]
    assert_allclose((y - X @ beta) @ X, beta + added, atol=1e-9)


@pytest.mark.parametrize(
    ("term", "match"),
    [
        (lambda b: -pt.sqrt((b[1:3] ** 2).sum()), "overlap"),
        (lambda b: pt.sqrt((b[1:3] ** 2).sum()), "not concave"),
        (lambda b: -pt.sqrt(((b[1:] - b[:-1]) ** 2).sum()), "undefined"),
    ],
)
def test_other_norms_are_refused(term, match):
    with model_of(*simulate(40, 5), np.array([0, 0, 1, 1, 1]), 3) as model:
        pm.Potential("more", term(model["beta"]))
    with pytest.raises(NoModeError, match=match):
        br.posterior_mode(model)
