from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import root

import bayesridge as br
from bayesridge.comparison.posterior import BayesianModel
from bayesridge.inputs import prepare
from bayesridge.linear import working as design
from tests.plain import NARROW_PRIOR, PENALTIES, dense_ridge, simulate

pytestmark = NARROW_PRIOR

X, y = simulate(40, 5)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("standardize", [True, False])
def test_mode_is_the_estimate_on_realistic_data(cities, diabetes, penalty, standardize):
    for data in (cities, diabetes):
        result = br.compare(*data, tau=3, penalty=penalty, standardize=standardize)
        assert result.check and result.check.error < 1e-11
        assert_allclose(result.mode, result.estimate, rtol=1e-8, atol=0)
        assert result.df > 2


@pytest.mark.parametrize(("penalty", "tau"), [("ridge", 0.01), ("lasso", 0.02)])
def test_mode_is_the_estimate_on_thousands_of_genes(genes, penalty, tau):
    build, solve = (br.ridge_model, br.ridge) if penalty == "ridge" else (br.lasso_model, br.lasso)
    mode = br.posterior_mode(build(*genes, tau, standardize=True), sigma=0.3)
    fit = solve(*genes, br.lam_from_tau(tau=tau, sigma=0.3, penalty=penalty), standardize=True)
    assert fit.df > 20
    assert_allclose(mode, fit.estimate, atol=1e-11)
    assert_array_equal(mode == 0, fit.estimate == 0)


def test_a_hand_written_model():
    with pm.Model() as model:
        beta = pm.Laplace("beta", 0, 0.1, shape=5)
        pm.Normal("y", pm.Flat("intercept") + X @ beta, 1.0, observed=y)
    assert_allclose(br.posterior_mode(model), br.lasso(X, y, 10).estimate, rtol=1e-7)


def test_an_added_quadratic_term_moves_the_mode():
    with br.ridge_model(X, y, 1, sigma=1) as model:
        pm.Potential("more", -20 * model["beta"][0] ** 2)
    assert_allclose(br.posterior_mode(model), dense_ridge(X, y, [41, 1, 1, 1, 1])[0][1:])


def test_an_added_concave_term_moves_the_mode():
    with br.ridge_model(X, y, 1, sigma=1) as model:
        pm.Potential("more", -3 * (model["beta"] ** 4).sum())
    centred = X - X.mean(axis=0)
    expected = root(lambda b: (y - centred @ b) @ centred - b - 12 * b**3, np.zeros(5), tol=1e-13).x
    assert_allclose(br.posterior_mode(model), expected, atol=1e-9)


@pytest.mark.parametrize(
    "add",
    [
        lambda beta: pm.Potential("wavy", 30 * pt.cos(5 * beta[0])),
        lambda beta: pm.Potential("convex", 100 * (beta**2).sum()),
        lambda beta: pm.Potential("wall", pt.switch(beta[0] < 1, 0, -np.inf)),
        lambda beta: pm.Potential("kink", -500 * abs(beta[0] - 1)),
        lambda beta: pm.Normal("another", beta[0], 1),
    ],
)
def test_a_model_that_it_cannot_vouch_for_is_refused(add):
    with br.ridge_model(X, y, 1, sigma=1) as model:
        add(model["beta"])
    with pytest.raises(ValueError, match="Cannot find this model's posterior mode"):
        br.posterior_mode(model)


def test_free_scales_must_be_given_and_fixed_ones_must_not():
    model = br.lasso_model(X, y, "infer", standardize=False)
    with pytest.raises(ValueError, match="Pass tau="):
        br.posterior_mode(model, sigma=1)
    assert_allclose(br.posterior_mode(model, sigma=2, tau=0.5), br.lasso(X, y, 8).estimate)
    with pytest.raises(ValueError, match="no free sigma"):
        br.posterior_mode(br.ridge_model(X, y, 1, sigma=1), sigma=2)


def failing(*arguments, match, **options):
    with pytest.warns(br.BayesRidgeWarning, match="mode check failed"):
        result = br.compare(*arguments, **options)
    assert not result.check and not result.check.passed
    assert "FAILED" in result.report("full") and match in " ".join(result.report("full").split())
    return result


@pytest.mark.parametrize("penalty", PENALTIES)
def test_a_lam_one_percent_off_fails(penalty):
    assert br.compare(X, y, tau=1, sigma=2, lam=4, penalty=penalty).check
    result = failing(X, y, tau=1, sigma=2, lam=4.04, penalty=penalty, match="lam=4 would")
    assert result.check.error > 1e-5


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("n", [40, 30_000])
def test_a_model_with_another_prior_scale_fails(monkeypatch, penalty, n):
    build = BayesianModel.build
    monkeypatch.setattr(
        BayesianModel, "build", lambda model, **how: build(replace(model, tau=0.202), **how)
    )
    failing(*simulate(n, 5), tau=0.2, penalty=penalty, match="not the estimate")


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("fault", ["weights ignored", "row lost", "mean shifted", "sd divisor"])
def test_a_fault_that_both_wings_share_fails_on_the_rows(monkeypatch, penalty, fault):
    reduce_rows, squares = prepare.reduce_rows, design._squares
    faults = {
        "weights ignored": lambda rows: reduce_rows(replace(rows, weights=None)),
        "row lost": lambda rows: reduce_rows(rows[1 : len(rows)]),
        "mean shifted": lambda rows: replace(c := reduce_rows(rows), shift=c.shift + 1e-4),
    }
    if fault in faults:
        monkeypatch.setattr(prepare, "reduce_rows", faults[fault])
    else:
        monkeypatch.setattr(design, "_squares", lambda *a: squares(*a) * 1.01)
    w = np.linspace(1, 2, 30_000)
    options = {"penalty": penalty, "standardize": True, "weights": w}
    result = failing(*simulate(30_000, 5), tau=0.05, match="On the original rows", **options)
    assert result.check.error < 1e-8  # the two wings alone would have agreed


def test_a_lasso_that_is_not_unique_compares_fits():
    result = br.compare(np.column_stack([X, X[:, 0]]), y, tau=0.5, penalty="lasso")
    assert result.check and "not unique" in result.check.reason


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("shape", [(40, 5), (10, 20)])
def test_a_response_far_from_zero_passes(penalty, shape):
    X, y = simulate(*shape)
    assert br.compare(X, y + 1e10, tau=1, sigma=1, penalty=penalty, confidence=None).check
