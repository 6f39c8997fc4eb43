"""The adaptive lasso and elastic net."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import KFold

import bayesridge as br
from tests.plain import respond, simulate
from tests.results import quietly

X, y = simulate(80, 8)


def test_it_is_the_lasso_with_weights_from_a_ridge_fit():
    result = quietly(X, y, penalty="lasso", adaptive=True, lam=8, standardize=False)
    w = result.penalty_factor.to_numpy()
    peer = Lasso(8 / 80, tol=1e-14, max_iter=10**5).fit(X / w, y).coef_ / w
    assert_allclose(result.estimate, peer, atol=1e-9)
    assert result.check and np.flatnonzero(peer).tolist() == [0, 1, 2]
    pilot = np.abs(
        Ridge(br.penalty_path(X, y, standardize=False).best("log_evidence")).fit(X, y).coef_
    )
    assert_allclose(1 / w, pilot / pilot.mean(), atol=0.01)


def test_each_fold_has_its_own_pilot():
    options, errors = {"penalty": "lasso", "adaptive": True}, []
    for train, test in KFold(4).split(X):
        fit = br.fit(X[train], y[train], 3, **options)
        errors.append(np.mean((y[test] - fit.predict(X[test])) ** 2))
    path = br.penalty_path(X, y, lams=[4], cv=KFold(4), **options)
    assert_allclose(path.criteria["cv"], np.mean(errors))


def test_the_posterior_does_not_use_the_pilot():
    adaptive, plain = (
        quietly(X, y, penalty="lasso", **k).summary()
        for k in ({"adaptive": True}, {"prior": "horseshoe"})
    )
    assert_allclose(adaptive["credible_low"], plain["credible_low"])


@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox", "multinomial", "gamma"])
def test_every_family_passes_the_check_and_is_saved(family, tmp_path):
    options = {
        "family": family,
        "penalty": "elastic_net",
        "lam": 2,
        "errors": "robust",
        "draws": 50,
    }
    response = np.exp(y / 9) if family == "gamma" else respond(X, family)
    result = quietly(X, response, adaptive=True, unpenalized="x7", **options)
    same = br.fit(
        X, response, 2, family=family, penalty="elastic_net", adaptive=True, unpenalized="x7"
    )
    assert result.check and "Zou 2006" in result.methods()
    assert_allclose(result.estimate, same.estimate)
    result.save(tmp_path / "result.nc")
    assert_frame_equal(
        br.load(tmp_path / "result.nc").predict(X[:2]), result.predict(X[:2]), rtol=1e-5
    )


def test_it_works_with_pooled_levels_and_is_refused_for_ridge():
    table = {"y": y, "a": X[:, 0], "b": X[:, 4], "g": np.arange(80) % 8}
    assert quietly("y ~ a + b + (1 | g)", table, penalty="lasso", adaptive=True, lam=2).check
    with pytest.raises(ValueError, match="adaptive belongs"):
        br.compare(X, y, adaptive=True)
