"""What docs/coming-from.md says of statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import bayesridge as br


def data(n, p):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    return X + 1, 5 + X[:, 0] - X[:, 1] + rng.normal(size=n)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_statsmodels_agrees_on_centred_data(l1_ratio):
    X, y = data(40, 4)
    options = {"penalty": "elastic_net", "l1_ratio": l1_ratio}
    alpha = br.lam_to("statsmodels", 3, n=40, **options)
    theirs = sm.OLS(y - y.mean(), X - X.mean(axis=0)).fit_regularized(alpha=alpha, L1_wt=l1_ratio)
    assert_allclose(br.fit(X, y, 3, **options).estimate, theirs.params, atol=1e-8)


@pytest.mark.parametrize(("n", "p"), [(40, 4), (10, 20)])
def test_an_alpha_of_zero_frees_ridges_intercept_only_with_enough_rows(n, p):
    X, y = data(n, p)
    ours = br.ridge(X, y, 3).estimate
    alpha = np.r_[0, np.full(p, 3 / n)]
    ones = sm.OLS(y, sm.add_constant(X)).fit_regularized(alpha=alpha, L1_wt=0)
    centred = sm.OLS(y - y.mean(), X - X.mean(axis=0)).fit_regularized(alpha=3 / n, L1_wt=0)
    assert_allclose(centred.params, ours, atol=1e-10)
    assert np.allclose(ones.params[1:], ours, atol=1e-3) == (n > p)


def test_statsmodels_can_leave_a_zero_that_is_not_the_minimum():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 4)) + 2 * rng.normal(size=(40, 1))
    y = X @ [1, -1, 0.5, 0] + rng.normal(size=40)
    model = sm.OLS(y - y.mean(), X - X.mean(axis=0))
    theirs = model.fit_regularized(alpha=0.1, maxiter=1000)
    ours = br.lasso(X, y, 4).estimate.to_numpy()

    def objective(slopes):
        return ((model.endog - model.exog @ slopes) ** 2).sum() / 2 + 4 * np.abs(slopes).sum()

    assert theirs.converged and objective(theirs.params) > objective(ours) + 0.01
