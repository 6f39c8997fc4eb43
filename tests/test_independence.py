"""The sampler for tall data, forced onto a few rows, where the posterior is an integral."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesridge as br
from bayesridge.bayesian.samplers import hamiltonian, independence

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 1))
Y = 1 * (2 * X[:, 0] > rng.logistic(size=60))
OPTIONS = {"family": "binomial", "fit_intercept": False, "draws": 5000, "progressbar": False}


@pytest.fixture
def forced(monkeypatch):
    monkeypatch.setattr(hamiltonian, "_COSTLY", 0)
    monkeypatch.delattr(hamiltonian, "sweep")


@pytest.mark.parametrize(("penalty", "prior"), [("ridge", stats.norm), ("lasso", stats.laplace)])
def test_a_skewed_posterior_is_the_integral(forced, penalty, prior):
    result = br.compare(X, Y, 2, penalty=penalty, **OPTIONS)
    assert "Tierney" in result.methods() and "Metropolis" in result.report("full")
    draws = result.idata["posterior"]["beta"]
    grid = np.linspace(-1, 8, 4001)
    chances = special.expit(grid[:, None] * X[:, 0])
    mass = stats.bernoulli.pmf(Y, chances).prod(axis=1) * prior.pdf(grid, scale=2)
    shares = [0.05, 0.5, 0.95]
    expected = np.interp(shares, np.cumsum(mass) / mass.sum(), grid)
    assert expected[2] - expected[1] > 1.1 * (expected[1] - expected[0])
    assert_allclose(np.quantile(draws, shares), expected, atol=0.1 * float(draws.std()))


@pytest.mark.parametrize("family", ["binomial", "poisson", "ordinal"])
def test_a_learned_tau_agrees_with_the_hamiltonian_sampler(request, family):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(800, 3))
    y = np.digitize(X @ [1, -0.6, 0] + rng.logistic(size=800), [0, 1][: 1 + (family != "binomial")])
    options = {"family": family, "draws": 2500, "errors": "model", "progressbar": False}
    expected = br.compare(X, y, "infer", **options).idata["posterior"]
    request.getfixturevalue("forced")
    found = br.compare(X, y, "infer", **options).idata["posterior"]
    for name in "beta", "tau":
        each = (
            draws[name].quantile([0.1, 0.5, 0.8], ("chain", "draw")) for draws in (found, expected)
        )
        assert (abs(next(each) - next(each)) < 0.12 * expected[name].std(("chain", "draw"))).all()


def test_a_posterior_far_from_normal_is_left_to_the_hamiltonian_sampler(monkeypatch):
    monkeypatch.setattr(hamiltonian, "_COSTLY", 0)
    monkeypatch.delattr(independence.Independence, "chain")
    wide = np.random.default_rng(2).normal(size=(60, 25))
    assert br.compare(wide, Y, 3, **OPTIONS | {"draws": 1000, "confidence": None}).check
