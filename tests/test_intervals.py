import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import Lasso
from statsmodels.stats.multitest import multipletests

import bayesridge as br
from tests import reference
from tests.plain import NARROW_PRIOR, dense_ridge, simulate, with_ones

pytestmark = NARROW_PRIOR

CONFIDENCE = [
    "confidence_estimate",
    "confidence_se",
    "confidence_low",
    "confidence_high",
    "p_value",
]


def test_confidence_columns_match_r(pollution):
    result = br.compare(*pollution, tau=10, standardize=True)
    table = result.summary()
    expected = reference.OLS_ESTIMATE, reference.OLS_SE, reference.OLS_LOW_95, reference.OLS_HIGH_95
    assert_allclose(table[CONFIDENCE].T, [*expected, reference.OLS_P_VALUE], rtol=1e-8)
    assert_allclose(
        table["p_adjusted"][1:], multipletests(reference.OLS_P_VALUE[1:], method="fdr_bh")[1]
    )
    assert result.confidence_method == "ols"
    assert table.index.tolist() == ["intercept", *pollution[0].columns]
    assert " ".join(table.columns) == (
        "estimate mode mean sd credible_low credible_high prob_positive sampling_se sampling_low "
        f"sampling_high {' '.join(CONFIDENCE)} p_adjusted"
    )


@pytest.mark.parametrize("shape", [(30, 5), (15, 40)])
@pytest.mark.parametrize("sigma", [1.2, None])
def test_ridge_sampling_interval_matches_the_dense_formula(shape, sigma):
    X, y = simulate(*shape)
    estimate, W, gram = dense_ridge(X, y, 20.0)
    spare = len(y) - np.trace(W @ gram)
    used = sigma or np.sqrt(((y - with_ones(X) @ estimate) ** 2).sum() / spare)
    result = br.compare(X, y, lam=20, sigma=sigma, level=0.8, confidence=None)
    se = used * np.sqrt((W @ gram @ W).diagonal())
    q = stats.norm.ppf(0.9) if sigma else stats.t.ppf(0.9, spare)
    assert_allclose(
        [result.sigma, result.tau, result.df], [used, used / 20**0.5, len(y) - spare - 1]
    )
    assert_allclose(result.summary()[["sampling_se", "sampling_high"]].T, [se, estimate + q * se])


def test_credible_minus_sampling_covariance_is_sigma2_lam_w2():
    X, y = simulate(30, 3)
    W = np.linalg.inv(30 * np.cov(X.T, ddof=0) + 7 * np.eye(3))
    result = br.compare(X, y, lam=7, sigma=2)
    for v in [*np.eye(3), *(1 - np.eye(3))]:  # six variances fix a 3 × 3 covariance
        row = result.contrast(dict(zip(["x0", "x1", "x2"], v, strict=True))).iloc[0]
        assert row["sd"] ** 2 - row["sampling_se"] ** 2 == pytest.approx(4 * 7 * v @ W @ W @ v)


@pytest.mark.parametrize("shape", [(30, 5), (12, 20)])
def test_lasso_sampling_interval_matches_refits_by_scikit_learn(shape):
    X, y = simulate(*shape)
    table = br.compare(X, y, lam=6, sigma=1, penalty="lasso", draws=4000, confidence=None).summary()
    noisy = y[:, None] + np.random.default_rng(1).normal(size=(len(y), 4000))
    peer = Lasso(6 / len(y), tol=1e-8, max_iter=10**5).fit(X, noisy)
    refits = np.column_stack([peer.intercept_, peer.coef_])
    spread = refits.std(axis=0)
    assert_allclose(table["sampling_se"], spread, rtol=0.08, atol=0.006)
    limits = np.quantile(refits, [0.025, 0.975], axis=0)
    assert (
        (np.abs(table[["sampling_low", "sampling_high"]].T - limits) <= 0.25 * spread + 0.02)
        .all()
        .all()
    )


def test_known_sigma_gives_normal_confidence_intervals():
    X, y = simulate(30, 4)
    estimate, W, _ = dense_ridge(X, y, 0.0)
    table, se = br.compare(X, y, tau=1, sigma=2).summary(), 2 * np.sqrt(W.diagonal())
    assert_allclose(table["confidence_low"], stats.norm.ppf(0.025, estimate, se))
    assert_allclose(table["p_value"], 2 * stats.norm.sf(np.abs(estimate) / se))


def test_ols_predictions_match_statsmodels():
    (X, y), new, w = simulate(30, 4), simulate(5, 4, seed=1)[0], np.linspace(0.5, 3, 30)
    table = br.compare(X, y, tau=1, weights=w).predict(new, weights=2)
    peer = sm.WLS(y, with_ones(X), weights=w).fit().get_prediction(with_ones(new), weights=2)
    expected = peer.summary_frame()[
        ["mean_ci_lower", "mean_ci_upper", "obs_ci_lower", "obs_ci_upper"]
    ]
    assert_allclose(table.filter(like="ols"), expected)


def test_lasso_predictive_interval_holds_its_share_of_new_responses():
    X, y = simulate(30, 4)
    result = br.compare(X, y, tau=1, penalty="lasso", draws=10_000)
    table, new = result.predict(X), result.to_arviz().posterior_predictive["y"].to_numpy()
    assert_allclose((new < table["predictive_low"].to_numpy()).mean(axis=(0, 1)), 0.025, atol=0.003)
    assert_allclose(table["mean"], with_ones(X) @ result.summary()["mean"])


def test_duplicates_have_no_confidence_interval_but_their_sum_has():
    X, y = simulate(30, 3)
    result = br.compare(np.column_stack([X, X[:, 0]]), y, tau=1)
    table, single = result.summary(), br.compare(X, y, tau=1).summary()
    assert table.loc[["x0", "x3"], CONFIDENCE].isna().all().all()
    assert "Confidence is NaN for 'x0', 'x3'" in result.report("full")
    others = ["intercept", "x1", "x2"]
    assert_allclose(table.loc[others, CONFIDENCE], single.loc[others, CONFIDENCE])
    assert_allclose(result.contrast({"x0": 1, "x3": 1})[CONFIDENCE], single.loc[["x0"], CONFIDENCE])


def test_standardized_summary_is_the_summary_of_standardized_columns(diabetes):
    X, y = diabetes
    scaled = br.compare((X - X.mean()) / X.std(ddof=0), y, tau=5).summary()
    assert_allclose(
        br.compare(X, y, tau=5, standardize=True).summary(standardized=True), scaled, atol=1e-9
    )


def test_the_reported_lam_reproduces_the_lasso_estimate():
    X, y = simulate(30, 6)
    result = br.compare(X, y, tau=0.3, penalty="lasso")
    lam = float(result.report("full").split("lam=")[1].split()[0])
    assert br.lasso(X, y, lam).estimate.equals(result.estimate)
    assert result.sigma == np.median(result.idata.posterior["sigma"])
