"""compare, the estimator and coverage run one pipeline, so each says what the others say."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import KFold, RepeatedKFold

import bayesridge as br
from bayesridge.comparison.pairs import PAIRS
from bayesridge.frequentist.intervals import least_squares
from bayesridge.frequentist.penalties.lasso import Lasso
from tests.plain import simulate

X, y = simulate(40, 4)


@pytest.mark.filterwarnings("ignore:The data reject")
def test_the_estimator_warns_of_two_modes():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 1))
    with pytest.warns(br.BayesRidgeWarning, match="two modes"):
        br.BayesRidgeRegressor(penalty="lasso", tau=0.05).fit(
            x, 10 * x[:, 0] + rng.normal(size=100)
        )


@pytest.mark.parametrize("stalling", [0, 1, 2])
def test_a_stall_in_any_fold_is_reported(monkeypatch, stalling):
    path, folds = Lasso.path, list(KFold(3).split(X))
    mean = y[folds[stalling][0]].mean()

    def stall(self, problem, lams):
        return replace(path(self, problem, lams), converged=not np.isclose(problem.y_shift, mean))

    monkeypatch.setattr(Lasso, "path", stall)
    with pytest.warns(br.BayesRidgeWarning, match="stalled"):
        br.penalty_path(X, y, penalty="lasso", cv=KFold(3)).best()


def test_without_confidence_least_squares_is_never_computed(monkeypatch):
    result = br.compare(X, y, tau=2, confidence=None)
    monkeypatch.delattr(least_squares, "least_squares")
    table = result.predict(X[:3])
    assert table.filter(like="ols").isna().all().all() and table["predictive_low"].notna().all()


def test_tau_is_inferred_though_leave_one_out_is_undefined():
    frame = pd.DataFrame(X).add_prefix("x").assign(site=["alone", *"ab" * 19, "a"])
    result = br.compare(frame, y, tau="infer", unpenalized=["site"])
    assert result.check and "The posterior puts λ between" in result.report("full")
    assert "cross-validation" not in result.report("full")


def test_repeating_folds_does_not_shrink_their_standard_error():
    once, often = (
        br.penalty_path(X, y, lams=[1], cv=cv).criteria["cv_se"].item()
        for cv in (KFold(5, shuffle=True, random_state=0), RepeatedKFold(n_repeats=25))
    )
    errors = (y - y.mean()) ** 2
    assert 0.5 < often / once < 2 and often < errors.std()


@pytest.mark.filterwarnings("ignore:The data reject")
@pytest.mark.parametrize("penalty", list(PAIRS)[:3])
@pytest.mark.parametrize("standardize", [False, True])
def test_the_printed_scikit_learn_call_reproduces_a_fit_with_factors(survey, penalty, standardize):
    frame = survey[["a", "b", "region"]]
    result = br.compare(frame, survey["y"], lam=9, penalty=penalty, standardize=standardize)
    call, columns = re.search(
        r"scikit-learn this is (\w+\(.*?\)) on (.*?) Posterior",
        " ".join(result.report("full").split()),
    ).groups()
    assert "an unscaled 0/1 column for each level" in columns
    assert ("standardized numeric columns" in columns) == standardize
    matrix = pd.get_dummies(frame, dtype=float)
    if standardize:
        matrix[["a", "b"]] /= matrix[["a", "b"]].std(ddof=0)
    peer = eval(call, vars(linear_model)).set_params(tol=1e-12).fit(matrix, survey["y"])
    assert_allclose(peer.predict(matrix), result.predict(frame)["estimate"], atol=1e-5)


def test_select_from_model_keeps_what_the_lasso_keeps():
    model = br.BayesRidgeRegressor(penalty="lasso", lam=8)
    kept = SelectFromModel(model, threshold=1e-9).fit(X, y).get_support()
    assert kept.tolist() == (br.lasso(X, y, 8).estimate != 0).tolist() != [True] * 4
    assert SelectFromModel(model).fit(X, y).transform(X).shape[1] >= 1
    assert SelectFromModel(br.BayesRidgeRegressor()).fit(X, y).get_support().tolist()[0]
    table = pd.DataFrame(X).add_prefix("x").assign(g=np.resize(list("abc"), len(X)))
    by_column = SelectFromModel(model, threshold=1e-9, importance_getter="feature_importances_")
    assert by_column.fit(table, y + 5 * (table["g"] == "a")).get_feature_names_out()[-1] == "g"


@pytest.mark.parametrize("study", [br.risk, br.coverage])
def test_endless_simulations_are_refused(study):
    with pytest.raises(ValueError, match="repeats=10,000,000,000 is past the limit"):
        study(X, true_beta=[1, 0, 0, 0], true_sigma=1, penalty="lasso", repeats=10**10)
