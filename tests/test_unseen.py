"""Predictions for a level that no fitted row has."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.model_selection import GroupKFold, cross_val_score

import bayesridge as br
from tests.plain import dense_ridge, with_ones

NEW = pd.DataFrame({"a": [0.5, 0.5], "region": ["west", "north"]})


def test_ridge_gives_a_new_level_its_priors_variance(survey):
    result = br.compare("y ~ a + region", survey, 2, sigma=1)
    with pytest.raises(ValueError, match='unseen="prior"'):
        result.predict(NEW)
    found = result.predict(NEW, unseen="prior")
    beta, W, _ = dense_ridge(
        pd.get_dummies(survey[["a", "region"]]).to_numpy(float), survey["y"], 0.25
    )
    rows = with_ones(np.array([[0.5, 0, 0, 0], [0.5, 0, 1, 0]]))
    sd = np.sqrt((rows @ W @ rows.T).diagonal() + np.array([4, 0]))
    assert_allclose(found[["estimate", "mean"]].T, [rows @ beta] * 2)
    assert_allclose(found["credible_high"], stats.norm.ppf(0.975, rows @ beta, sd))
    assert_allclose(found["predictive_low"], stats.norm.ppf(0.025, rows @ beta, np.hypot(sd, 1)))
    assert found["ols_confidence_low"].isna().tolist() == [True, False]
    assert_allclose(
        br.ridge("y ~ a + region", survey, 0.25).predict(NEW, unseen="prior"), rows @ beta
    )


def test_a_sampled_posterior_draws_the_new_level_from_its_prior(survey):
    result = br.compare("y ~ a + region", survey, 2, penalty="lasso", draws=2500)
    draws = result.idata.posterior
    without = draws["intercept"] + 0.5 * draws["beta"].sel(feature="a")
    effect = result.predict_draws(NEW, unseen="prior")["mean"].isel(row=0) - without
    assert stats.kstest(effect.to_numpy().ravel(), stats.laplace(0, 2).cdf).pvalue > 0.001


def test_a_declared_level_is_known(survey):
    levels = pd.CategoricalDtype(["east", "north", "south", "west"])
    declared = br.compare("y ~ a + region", survey.astype({"region": levels}), 2).predict(NEW)
    assert_allclose(declared, br.compare("y ~ a + region", survey, 2).predict(NEW, unseen="prior"))


def test_group_k_fold_scores_with_the_estimators_option(survey):
    model, X = br.BayesRidgeRegressor(unseen="prior"), survey[["a", "b", "region"]]
    scores = cross_val_score(model, X, survey["y"], groups=survey["region"], cv=GroupKFold(3))
    assert np.isfinite(scores).all()
