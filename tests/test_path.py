import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import null_space
from scipy.optimize import minimize_scalar
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesridge as br
from bayesridge.inputs.folds import splits
from bayesridge.inputs.prepare import prepare
from tests import reference
from tests.plain import PENALTIES, coefficients, dense_ridge, kkt_violation, simulate, with_ones

LAMS = [30.0, 3.0, 0.3]


def refitted_loo(X, y, lam, w=None, **options):
    w = np.ones(len(y)) if w is None else w
    errors = []
    for i in range(len(y)):
        rest = np.arange(len(y)) != i
        fit = br.ridge(X[rest], y[rest], lam, weights=w[rest], standardize=False, **options)
        errors.append(y[i] - fit.predict(X[[i]]).iloc[0])
    return np.mean(w * np.square(errors))


def test_a_long_wide_ridge_path_is_exact_at_every_lam():
    X, y = simulate(60, 400)
    lams = np.geomspace(1e-2, 1e12, 120)
    found = br.penalty_path(X, y, lams=lams, standardize=False).estimate
    for lam, slopes in found.iterrows():
        expected = Ridge(lam, solver="svd").fit(X, y).coef_
        assert_allclose(slopes, expected, rtol=0, atol=1e-10 * np.abs(expected).max())


def test_leave_one_out_matches_refits_in_r(pollution):
    path = br.penalty_path(*pollution, lams=reference.RIDGE[:, 0], standardize=True)
    assert_allclose(path.criteria["loo"], reference.LEAVE_ONE_OUT, rtol=1e-10)


@pytest.mark.parametrize("shape", [(20, 4), (12, 10), (12, 11), (12, 12), (12, 40)])
@pytest.mark.parametrize(
    "options", [{}, {"fit_intercept": False}, {"unpenalized": ["x1"], "prior_mean": 0.3}]
)
def test_leave_one_out_matches_refits_down_to_tiny_lam(shape, options):
    X, y = simulate(*shape)
    w, lams = np.linspace(0.5, 2, len(y)), [5, 1e-11]
    loo = br.penalty_path(X, y, lams=lams, weights=w, **options).criteria["loo"]
    assert_allclose(loo, [refitted_loo(X, y, lam, w, **options) for lam in lams], rtol=1e-8)


@pytest.mark.parametrize("case", ["heavy row", "lone level"])
def test_leave_one_out_with_a_row_of_leverage_near_one(case):
    X, y = simulate(20, 3)
    w = np.r_[np.ones(19), 1e11 if case == "heavy row" else 1]
    X = np.column_stack([X, np.eye(20)[:, 3]]) if case == "lone level" else X
    if case == "lone level":
        X[:, -1] += 1e-30 * np.arange(20)  # so that the column is not constant in that refit
    loo = br.penalty_path(X, y, lams=[2, 1e-10], weights=w, standardize=False).criteria["loo"]
    assert_allclose(loo, [refitted_loo(X, y, lam, w) for lam in loo.index], rtol=1e-7)


@pytest.mark.parametrize("sigma", [None, 1.3])
def test_closed_form_criteria_match_their_definitions(sigma):
    X, y = simulate(30, 5)
    path = br.penalty_path(X, y, lams=LAMS, sigma=sigma)
    K = null_space(np.ones((1, 30)))
    for lam, row in path.criteria.iterrows():
        beta, W, gram = dense_ridge(X, y, lam)
        fitted, k = with_ones(X) @ beta, np.trace(W @ gram)
        rss = ((y - fitted) ** 2).sum()
        deviance = -2 * stats.norm.logpdf(y, fitted, sigma or np.sqrt(rss / 30)).sum()
        shape = np.eye(29) + K.T @ X @ X.T @ K / lam
        variance = sigma**2 if sigma else K.T @ y @ np.linalg.solve(shape, K.T @ y) / 29
        expected = {
            "df": k - 1,
            "rss": rss,
            "gcv": rss / 30 / (1 - k / 30) ** 2,
            "cp": rss / (sigma**2 if sigma else sm.OLS(y, with_ones(X)).fit().scale) + 2 * k,
            "aic": deviance + 2 * k,
            "bic": deviance + k * np.log(30),
            "log_evidence": stats.multivariate_normal.logpdf(K.T @ y, cov=variance * shape)
            - np.log(30) / 2,
        }
        assert_allclose(row[list(expected)], list(expected.values()))
        assert_allclose([path.intercept[lam], *path.estimate.loc[lam]], beta)
        se = (sigma or np.sqrt(rss / (30 - k))) * np.sqrt((W @ gram @ W).diagonal()[1:])
        assert_allclose(path.sampling_se.loc[lam], se)


@pytest.mark.parametrize("shape", [(40, 10), (20, 200)])
def test_lasso_path_meets_kkt_at_every_lam(shape):
    X, y = simulate(*shape)
    estimate = br.penalty_path(X, y, penalty="lasso", standardize=False).estimate
    assert not estimate.iloc[0].any() and estimate.iloc[1].any()
    assert max(kkt_violation(X, y, row.to_numpy(), lam) for lam, row in estimate.iterrows()) < 1e-10


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("cv", [KFold(4, shuffle=True, random_state=1), TimeSeriesSplit(3), 5])
@pytest.mark.parametrize("shape", [(40, 5), (20, 30)])
def test_cross_validation_matches_scikit_learn(penalty, cv, shape):
    X, y = simulate(*shape)
    pairs = splits(prepare(X, y, 2), cv, 0) if cv == 5 else list(cv.split(X))
    table = br.penalty_path(X, y, penalty=penalty, lams=LAMS, cv=cv, standardize=True).criteria
    for lam in LAMS:
        scores = []
        for train, test in pairs:
            rate = lam / len(y)
            peer = (
                Ridge(rate * len(train))
                if penalty == "ridge"
                else Lasso(rate, tol=1e-13, max_iter=10**6)
            )
            fitted = make_pipeline(StandardScaler(), peer).fit(X[train], y[train])
            scores.append(np.mean((y[test] - fitted.predict(X[test])) ** 2))
        assert_allclose(
            table.loc[lam, ["cv", "cv_se"]], [np.mean(scores), stats.sem(scores)], rtol=1e-7
        )


def test_default_folds_are_balanced_seeded_and_keep_groups_whole():
    X, y = simulate(103, 3)
    tests = [[test for _, test in splits(prepare(X, y, 2), None, seed)] for seed in (0, 1)]
    assert sorted(np.concatenate(tests[0])) == list(range(103))
    assert {len(test) for test in tests[0]} == {10, 11}
    assert tests[0][0].tolist() != tests[1][0].tolist()
    groups = np.arange(103) // 7
    for cv in (None, 3, GroupKFold(4)):
        for train, test in splits(prepare(X, y, 2, groups=groups), cv, 0):
            assert not set(groups[train]) & set(groups[test])
    with pytest.raises(ValueError, match="KFold ignores groups"):
        br.compare(X, y, cv=KFold(3), groups=groups)


def test_predefined_folds_follow_their_rows_past_dropped_ones():
    X, y = simulate(30, 3)
    labels, w = np.arange(30) % 3, np.r_[0, np.ones(29)]
    with_zero = br.penalty_path(X, y, lams=LAMS, cv=PredefinedSplit(labels), weights=w)
    without = br.penalty_path(X[1:], y[1:], lams=LAMS, cv=PredefinedSplit(labels[1:]))
    assert_allclose(with_zero.criteria, without.criteria)


@pytest.mark.parametrize("name", ["loo", "gcv", "cp", "aic", "bic", "log_evidence", "cv"])
@pytest.mark.parametrize("lams", [None, [0.01, 1, 100, 1e4]])
def test_best_refines_between_grid_points(name, lams):
    X, y = simulate(40, 12, sigma=3)
    best = br.penalty_path(X, y, lams=lams, cv=4, standardize=False).best(name)

    def loss(log_lam):
        value = br.penalty_path(X, y, lams=[np.exp(log_lam)], cv=4).criteria[name].iloc[0]
        return -value if name == "log_evidence" else value

    assert best == pytest.approx(np.exp(minimize_scalar(loss, (0, 3), tol=1e-7).x), rel=1e-4)
    result = br.compare(X, y, lam=name, cv=4 if name == "cv" else None, standardize=False)
    assert result.lam == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_one_standard_error_rule(penalty):
    path = br.penalty_path(*simulate(60, 8), penalty=penalty, cv=5)
    table = path.criteria
    limit = table.loc[table["cv"].idxmin(), ["cv", "cv_se"]].sum()
    assert path.best("cv_1se") == table.index[table["cv"] <= limit].max() > path.best("cv")


@pytest.mark.parametrize(("penalty", "criterion"), [("ridge", "loo"), ("lasso", "cv")])
def test_compare_chooses_lam_and_says_how(diabetes, penalty, criterion):
    result = br.compare(*diabetes, penalty=penalty, standardize=True)
    assert result.lam == br.penalty_path(*diabetes, penalty=penalty, standardize=True).best(
        criterion
    )
    report = " ".join(result.report("full").split())
    assert result.check and "cross-validation" in report and "learns its own τ" in report


@pytest.mark.parametrize(
    ("lams", "end"), [([1e3, 1e4, 1e5], "smallest"), ([1e-6, 1e-5], "largest")]
)
def test_an_optimum_at_the_edge_warns(lams, end):
    with pytest.warns(br.BayesRidgeWarning, match=f"edge of the grid.*{end}"):
        assert br.penalty_path(*simulate(40, 12, sigma=3), lams=lams).best("gcv") in lams


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("name", ["cp", "aic", "bic"])
def test_undefined_criteria_say_why(penalty, name):
    X, y = simulate(15, 14)
    path = br.penalty_path(X, y, penalty=penalty)
    assert path.criteria[name].isna().all() and "Pass sigma" in " ".join(str(path).split())
    with pytest.raises(ValueError, match="fit y exactly"):
        path.best(name)
    assert br.penalty_path(X, y, penalty=penalty, sigma=1).criteria[name].notna().all()


def test_a_choice_keeps_one_residual_degree_of_freedom():
    X = np.random.default_rng(0).normal(size=(15, 18))
    # A response along the strongest direction of X is fitted best with no penalty at all.
    y = np.linalg.svd(X - X.mean(axis=0))[0][:, 0]
    with pytest.warns(br.BayesRidgeWarning) as caught:
        result = br.compare(X, y, lam="log_evidence", confidence=None)
    assert any("do not separate σ from τ" in str(warning.message) for warning in caught)
    assert 15 - result.df - 1 == pytest.approx(1)
    with pytest.raises(ValueError, match="Pass sigma"):
        br.compare(X, X[:, 0], lam=1e-4)


def test_conversions_match_glmnet(pollution):
    X, y = pollution
    fit = br.ridge(X, y, br.lam_from("glmnet", 10, y=y), standardize=True)
    assert_allclose(coefficients(fit), reference.GLMNET_RIDGE, rtol=2e-5)
    assert br.lam_to("glmnet", 150, penalty="lasso", n=60) == 2.5


@pytest.mark.parametrize("penalty", PENALTIES)
def test_conversions_match_scikit_learn_and_statsmodels(penalty):
    X, y = simulate(40, 5)
    X, y = X - X.mean(axis=0), y - y.mean()
    w, solve = np.linspace(1, 3, 40), getattr(br, penalty)
    alpha = br.lam_to("sklearn", 9, penalty=penalty, weights=w)
    peer = (Ridge if penalty == "ridge" else Lasso)(alpha, tol=1e-13).fit(X, y, sample_weight=w)
    assert_allclose(solve(X, y, 9, weights=w).estimate, peer.coef_, atol=1e-9)
    alpha = br.lam_to("statsmodels", 9, penalty=penalty, n=40)
    options = {"L1_wt": float(penalty == "lasso"), "cnvrg_tol": 1e-13, "maxiter": 2000}
    peer = sm.OLS(y, X).fit_regularized(alpha=alpha, **options)
    assert_allclose(solve(X, y, 9, fit_intercept=False).estimate, peer.params, atol=1e-6)
    weighted = br.lam_to("statsmodels", 9, penalty=penalty, weights=w)
    peer = sm.WLS(y, X, weights=w).fit_regularized(alpha=weighted, **options)
    assert_allclose(solve(X, y, 9, fit_intercept=False, weights=w).estimate, peer.params, atol=1e-6)
    assert br.lam_from("statsmodels", alpha, penalty=penalty, n=40) == pytest.approx(9)
    with pytest.raises(ValueError, match="Pass n="):
        br.lam_to("glmnet", 9, penalty=penalty)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_a_nearly_saturated_choice_warns(penalty):
    with pytest.warns(br.BayesRidgeWarning, match="nearly saturated"):
        br.penalty_path(*simulate(22, 20), penalty=penalty).best("aic")


def test_the_lasso_grid_reaches_the_noise_of_precise_data():
    X, y = simulate(200, 8, sigma=1e-4)
    assert br.penalty_path(X, y, penalty="lasso").best() < 1e-4 * np.sqrt(200) * 3
