from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import ElasticNet, Lasso, Ridge

import bayesridge as br
from bayesridge.frequentist.penalties import active_set, elastic_net
from bayesridge.inputs.prepare import prepare
from tests import datasets, reference
from tests.plain import coefficients, kkt_violation, largest_lam, simulate

SHAPES = [(50, 8), (12, 11), (12, 12), (20, 90), (30_000, 12)]
AWKWARD = ["wide", "uneven", "duplicated", "nearly duplicated", "binary"]


def test_ols_matches_r(pollution):
    assert_allclose(coefficients(br.ols(*pollution)), reference.OLS_ESTIMATE, rtol=1e-9)


@pytest.mark.parametrize("row", reference.RIDGE, ids=lambda row: str(row[0]))
def test_ridge_matches_r(pollution, row):
    fit = br.ridge(*pollution, row[0], standardize=True)
    assert_allclose([fit.df, fit.rss, *coefficients(fit)], [*row[1:3], *row[4:20]], rtol=1e-8)


@pytest.mark.parametrize("row", reference.LASSO, ids=lambda row: str(row[0]))
def test_lasso_matches_lars_with_exact_zeros(pollution, row):
    fit = br.lasso(*pollution, row[0], standardize=True)
    assert_allclose(coefficients(fit), row[1:], rtol=1e-9, atol=0)
    assert fit.df == np.count_nonzero(row[2:])


def test_collinear_known_answers():
    frame = datasets.collinear()
    X, y = frame[["x1", "x2"]], frame["y"]
    assert_allclose(coefficients(br.ols(X, y)), [3.021159, 21.121729, -19.089170], atol=1e-6)
    ridge = br.ridge(X, y, 2, standardize=True)
    assert_allclose(coefficients(ridge), [3.0327231, 0.9575176, 0.9421784], atol=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_both_match_scikit_learn(shape, fit_intercept):
    X, y = simulate(*shape)
    lam, option = 0.1 * largest_lam(X, y), {"fit_intercept": fit_intercept}
    peers = Ridge(lam, **option), Lasso(lam / len(y), tol=1e-14, max_iter=10**6, **option)
    for solve, peer in zip((br.ridge, br.lasso), peers, strict=True):
        fit = solve(X, y, lam, **option)
        peer.fit(X, y)
        assert np.count_nonzero(fit.estimate) > 1
        assert_allclose(coefficients(fit), [peer.intercept_, *peer.coef_], atol=1e-9)
        assert_allclose(fit.predict(X[:5] + 1), peer.predict(X[:5] + 1), atol=1e-8)
        assert fit.rss == pytest.approx(((y - peer.predict(X)) ** 2).sum())


def test_orthonormal_formulas():
    X, y = simulate(40, 6)
    X = np.linalg.qr(X - X.mean(axis=0))[0]
    z = X.T @ y
    lam = np.median(np.abs(z))
    assert_allclose(br.ridge(X, y, lam).estimate, z / (1 + lam))
    assert_allclose(br.lasso(X, y, lam).estimate, np.sign(z) * np.maximum(np.abs(z) - lam, 0))


def awkward(kind):
    rng = np.random.default_rng(1)
    X, y = simulate(25, 60)
    if kind in ("very wide", "tall"):
        return simulate(25, 400) if kind == "very wide" else simulate(200, 30)
    if kind == "many copies":
        return np.tile(X[:, :10], 40), y
    if kind == "duplicated":
        return np.column_stack([X[:, :8], X[:, :4], -X[:, :2], X[:, 0] + X[:, 1]]), y
    if kind == "nearly duplicated":
        return np.column_stack([X[:, :6], X[:, :6] + 1e-6 * rng.normal(size=(25, 6))]), y
    if kind == "binary":
        X = rng.integers(0, 2, (8, 60)).astype(float)
        return X[:, X.std(axis=0) > 0], rng.integers(0, 3, 8).astype(float)
    return X * (np.geomspace(1e-2, 1e2, 60) if kind == "uneven" else 1), y


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("share", [0.5, 0.02, 1e-4])
def test_lasso_meets_the_kkt_conditions(kind, share):
    X, y = awkward(kind)
    lam = share * largest_lam(X, y)
    fit = br.lasso(X, y, lam, standardize=False)
    assert kkt_violation(X, y, fit.estimate.to_numpy(), lam) < 1e-10
    assert fit.df == np.linalg.matrix_rank((X - X.mean(axis=0))[:, fit.estimate != 0]) > 0


@pytest.mark.parametrize("kind", [*AWKWARD, "very wide", "many copies"])
def test_a_path_down_to_a_tiny_lam_is_optimal_to_rounding(kind):
    X, y = awkward(kind)
    X, y = X - X.mean(axis=0), y - y.mean()
    lams, norms = np.geomspace(1, 1e-12, 200) * largest_lam(X, y), np.linalg.norm(X, axis=0)
    path = br.penalty_path(X, y, penalty="lasso", lams=lams, standardize=False).estimate
    for lam, beta in zip(path.index, path.to_numpy(), strict=True):
        score = (y - X @ beta) @ X
        gap = np.where(beta == 0, np.abs(score) - lam, np.abs(score - lam * np.sign(beta)))
        rounding = 1e-14 * norms * (np.linalg.norm(y) + np.abs(beta) @ norms)
        assert (gap < 1e-11 * lam + rounding).all()
        assert np.count_nonzero(beta) == np.linalg.matrix_rank((X / norms)[:, beta != 0])


@pytest.mark.parametrize("apart", [1e-5, 1e-7, 1e-9])
def test_near_twins_at_a_tiny_lam_are_fitted_as_in_least_squares(apart):
    X, y = simulate(60, 8)
    twins = np.column_stack([X[:, :4], X[:, :4] + apart * X[:, 4:]])
    fit = br.lasso(twins, y, 1e-8 * apart, standardize=False)
    assert_allclose(fit.predict(twins), sm.OLS(y, sm.add_constant(X)).fit().predict(), atol=1e-5)


def net_gap(X, y, beta, lam, l1_ratio, factors):
    """The worst violation of the elastic net's optimality conditions, as a share of λ."""
    X = X - X.mean(axis=0)
    pull = (y - y.mean() - X @ beta) @ X / (lam * factors) - (1 - l1_ratio) * beta
    at_zero = np.abs(pull) - l1_ratio
    return np.where(beta == 0, at_zero, np.abs(pull - l1_ratio * np.sign(beta))).max()


def net_path(X, y, l1_ratio, **options):
    options |= {"penalty": "elastic_net", "l1_ratio": l1_ratio, "standardize": False}
    return br.penalty_path(X, y, **options)


@pytest.mark.parametrize("shape", [*SHAPES, (20, 400)])
@pytest.mark.parametrize("l1_ratio", [0.01, 0.5, 0.99])
def test_elastic_net_matches_scikit_learn(shape, l1_ratio):
    X, y = simulate(*shape)
    lam = 0.1 * largest_lam(X, y)
    fit = br.fit(X, y, lam, penalty="elastic_net", l1_ratio=l1_ratio, standardize=False)
    peer = ElasticNet(lam / len(y), l1_ratio=l1_ratio, tol=1e-14, max_iter=10**6).fit(X, y)
    assert np.count_nonzero(fit.estimate) > 1
    assert_array_equal(fit.estimate == 0, peer.coef_ == 0)
    assert_allclose(coefficients(fit), [peer.intercept_, *peer.coef_], rtol=0, atol=1e-8)
    assert fit.rss == pytest.approx(((y - peer.predict(X)) ** 2).sum())


@pytest.mark.parametrize("kind", [*AWKWARD, "very wide", "many copies", "tall"])
@pytest.mark.parametrize("l1_ratio", [1e-6, 0.01, 0.5, 0.99, 1 - 1e-6])
def test_elastic_net_meets_the_kkt_conditions(kind, l1_ratio):
    X, y = awkward(kind)
    lams = np.array([0.5, 0.02, 1e-4]) * largest_lam(X, y)
    for factors in np.ones(X.shape[1]), np.resize([0.5, 1, 4], X.shape[1]):
        options = {"l1_ratio": l1_ratio, "penalty_factor": factors}
        path = net_path(X, y, lams=lams, **options).estimate
        for lam in lams:
            cold = br.fit(X, y, lam, penalty="elastic_net", standardize=False, **options)
            for beta in cold.estimate.to_numpy(), path.loc[lam].to_numpy():
                assert net_gap(X, y, beta, lam, l1_ratio, factors) < 1e-10
            on = cold.estimate.to_numpy() != 0
            B = (X - X.mean(axis=0))[:, on] / np.sqrt((1 - l1_ratio) * factors[on])
            d = np.linalg.svd(B, compute_uv=False) ** 2
            assert cold.df == pytest.approx((d / (d + lam)).sum(), abs=1e-8)


def test_the_elastic_nets_spare_rows_keep_their_digits():
    X, y = simulate(10, 40)
    problem, lam = prepare(X, y, 1, standardize=False).problem, 1e-11
    path = elastic_net.ElasticNet(0.5).path(problem, np.geomspace(1, lam, 12))
    B = (X - X.mean(axis=0))[:, path.thetas[:, -1] != 0] / np.sqrt(0.5)
    d = np.linalg.svd(B, compute_uv=False)[:9] ** 2
    assert_allclose(path.spare[-1], (lam / (d + lam)).sum(), rtol=1e-8)


@pytest.mark.parametrize("shape", [(50, 8), (20, 200)])
@pytest.mark.parametrize("l1_ratio", [1e-6, 0.01, 0.5, 1 - 1e-6])
def test_the_elastic_nets_grid_runs_from_nothing_to_least_squares(shape, l1_ratio):
    X, y = simulate(*shape)
    betas = net_path(X, y, l1_ratio).estimate.sort_index().to_numpy()
    X, y = X - X.mean(axis=0), y - y.mean()
    best = X @ np.linalg.lstsq(X, y)[0]
    assert not betas[-1].any() and betas[-2].any()
    assert np.linalg.norm(X @ betas[0] - best) < 0.01 * np.linalg.norm(best)


@pytest.mark.parametrize("kind", [*AWKWARD, "very wide", "many copies"])
def test_a_ridge_that_rounding_swallows_leaves_the_lasso(kind):
    X, y = awkward(kind)
    lam = 1e-4 * largest_lam(X, y)
    fit = br.fit(X, y, lam, penalty="elastic_net", l1_ratio=1 - 1e-15, standardize=False)
    assert kkt_violation(X, y, fit.estimate.to_numpy(), lam) < 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_hundreds_of_tied_columns_with_a_slight_ridge(seed):
    rng, l1_ratio = np.random.default_rng(seed), 1 - 1e-6
    X = (rng.normal(size=(12, 500)) + 30 * rng.normal(size=(12, 1)) > 0).astype(float)
    y = X[:, 0] + rng.normal(size=12)
    for lam, beta in net_path(X, y, l1_ratio).estimate.iterrows():
        assert net_gap(X, y, beta.to_numpy(), lam, l1_ratio, 1) < 1e-10


def test_a_stalled_solver_says_so(monkeypatch):
    monkeypatch.setattr(active_set, "_ROUNDS", 1)
    monkeypatch.setattr(active_set, "_by_qr", lambda *_: None)
    with pytest.warns(br.BayesRidgeWarning, match="stalled"):
        br.lasso(*simulate(20, 3), 1)


def test_lam_zero_is_least_squares():
    X, y = simulate(30, 5)
    for solve in (br.ridge, br.lasso, partial(br.fit, penalty="elastic_net")):
        assert_allclose(coefficients(solve(X, y, 0)), sm.OLS(y, sm.add_constant(X)).fit().params)


def test_least_squares_that_is_not_unique():
    X, y = simulate(10, 30)
    with pytest.warns(br.BayesRidgeWarning, match="smallest norm"):
        fit = br.ols(X, y)
    assert_allclose(fit.estimate, np.linalg.pinv(X - X.mean(axis=0), rtol=1e-10) @ (y - y.mean()))
    with pytest.raises(ValueError, match="not unique"):
        br.lasso(X, y, 0)


def test_columns_of_very_different_sizes_keep_their_digits():
    X, y = simulate(40, 5)
    scales = np.geomspace(1e-9, 1e9, 5)
    plain = br.ridge(X, y, 1, penalty_factor=scales**-2.0)
    assert_allclose(br.ridge(X * scales, y, 1, standardize=False).estimate * scales, plain.estimate)
    assert_allclose(br.ols(X * scales, y).estimate * scales, br.ols(X, y).estimate, rtol=1e-11)


def test_longley_to_nine_digits():
    # NIST StRD's certified values.
    estimate = reference.numbers("""-3482258.63459582 15.0618722713733 -0.358191792925910E-01
        -2.02022980381683 -1.03322686717359 -0.511041056535807E-01 1829.15146461355""")
    se = reference.numbers("""890420.383607373 84.9149257747669 0.334910077722432E-01
        0.488399681651699 0.214274163161675 0.226073200069370 455.478499142212""")
    data = sm.datasets.longley.load_pandas()
    table = br.compare(data.exog, data.endog, tau=1000, standardize=True).summary()
    assert_allclose(coefficients(br.ols(data.exog, data.endog)), estimate, rtol=1e-10)
    assert_allclose(table["confidence_estimate"], estimate, rtol=1e-10)
    assert_allclose(table["confidence_se"], se, rtol=1e-10)


def test_everything_is_zero_from_the_largest_lam(pollution):
    top = reference.LASSO_LAM_MAX
    assert_array_equal(br.lasso(*pollution, top * (1 + 1e-9), standardize=True).estimate, 0)
    assert br.lasso(*pollution, top * (1 - 1e-9), standardize=True).df == 1
