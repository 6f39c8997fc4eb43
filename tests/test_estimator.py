import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import bayesridge as br
from tests.plain import PENALTIES, dense_ridge, respond, simulate, with_ones
from tests.reference import logistic

X, y = simulate(40, 5)


@pytest.mark.filterwarnings(
    "ignore::bayesridge.BayesRidgeWarning", "ignore::sklearn.exceptions.SkipTestWarning"
)
@pytest.mark.parametrize("penalty", PENALTIES)
def test_check_estimator(penalty):
    results = check_estimator(br.BayesRidgeRegressor(penalty=penalty), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 40 and not failed


def test_grid_search_in_a_pipeline_agrees_with_ridge():
    lams = [0.1, 3, 100]
    ours = GridSearchCV(
        make_pipeline(StandardScaler(), br.BayesRidgeRegressor()),
        {"bayesridgeregressor__lam": lams},
    )
    peer = GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": lams})
    assert_allclose(*(search.fit(X, y).cv_results_["mean_test_score"] for search in (ours, peer)))


def test_return_std_is_the_predictive_sd():
    mean, sd = br.BayesRidgeRegressor(tau=1, sigma=2).fit(X, y).predict(X[:4], return_std=True)
    beta, W, _ = dense_ridge(X, y, 4.0)
    new = with_ones(X[:4])
    assert_allclose([mean, sd], [new @ beta, 2 * np.sqrt(1 + (new @ W @ new.T).diagonal())])


@pytest.mark.parametrize(
    "options", [{"lam": 3}, {"tau": 1, "penalty": "lasso"}, {"lam": "gcv"}, {"tau": "infer"}]
)
def test_the_comparison_is_the_one_that_compare_gives(survey, options):
    X, y = survey[["a", "b", "region"]], survey["y"]
    model = br.BayesRidgeRegressor(**options).fit(X, y, sample_weight=survey["w"])
    result = br.compare(X, y, weights=survey["w"], **options)
    assert_allclose(model.comparison().summary(), result.summary())
    assert_allclose(
        [model.intercept_, *model.coef_, model.lam_],
        [result.intercept, *result.estimate, result.lam],
    )


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("tau", [1, "infer"])
def test_results_survive_pickle_and_joblib(survey, tmp_path, penalty, tau):
    result = br.compare("y ~ scale(a) + C(region)", survey, tau, penalty=penalty)
    assert result.model is result.model and result.idata is result.idata
    joblib.dump(result, tmp_path / "result")
    for copy in (pickle.loads(pickle.dumps(result)), joblib.load(tmp_path / "result")):
        assert str(copy) == str(result) and copy.report("full") == result.report("full")
        assert_allclose(copy.predict(survey), result.predict(survey))
        assert copy.idata.posterior["beta"].equals(result.idata.posterior["beta"])
        assert "beta" in copy.model.named_vars
    for other in (result.path, result.coverage(repeats=3), br.ols(X, y)):
        assert str(pickle.loads(pickle.dumps(other))) == str(other)


@pytest.mark.filterwarnings(
    "ignore::bayesridge.BayesRidgeWarning", "ignore::sklearn.exceptions.SkipTestWarning"
)
def test_the_classifier_passes_check_estimator():
    results = check_estimator(br.BayesRidgeClassifier(draws=100, chains=2), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 40 and not failed


def test_the_classifiers_probabilities_are_the_posteriors():
    labels = np.where(respond(X, "binomial"), "yes", "no")
    model = br.BayesRidgeClassifier(lam=2).fit(X, labels)
    assert_allclose(model.coef_, logistic(2, tol=1e-12).fit(X, labels).coef_, atol=1e-6)
    probabilities = model.predict_proba(X)[:, 1]
    assert_allclose(probabilities, model.comparison().predict(X)["mean"])
    again = br.compare(X, labels, lam=2, family="binomial").predict(X)
    assert_allclose(probabilities, again["mean"], atol=0.015)


def test_the_regressor_takes_counts():
    counts, offset = respond(X, "poisson"), np.linspace(0, 0.2, 40)
    model = br.BayesRidgeRegressor(family="poisson").fit(X, counts, offset=offset)
    mean, sd = model.predict(X, return_std=True, offset=offset)
    fit = br.fit(X, counts, 1, family="poisson", offset=offset, standardize=True)
    assert_allclose(mean, fit.predict(X, offset))
    assert_allclose(
        sd, model.comparison().predict_draws(X, offset)["y"].std(["chain", "draw"]), 0.1
    )
    with pytest.raises(ValueError, match="BayesRidgeClassifier"):
        br.BayesRidgeRegressor(family="binomial").fit(X, counts > 2)
