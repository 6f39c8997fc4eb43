from fractions import Fraction

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayesridge as br
from tests.plain import PENALTIES, coefficients, dense_ridge, simulate, with_ones

cases = given(
    st.sampled_from(PENALTIES), st.integers(6, 20), st.integers(2, 25), st.integers(0, 10**6)
)
FACTORS, MEANS = np.array([2, 0, 0.5, 1, 3]), np.array([1, 0, -0.5, 0, 0.2])


def fit(penalty, X, y, lam=1.5, **options):
    return getattr(br, penalty)(X, y, lam, **{"standardize": False} | options)


@cases
def test_permuting_rows_or_columns(penalty, n, p, seed):
    (X, y), rng = simulate(n, p, seed), np.random.default_rng(seed)
    rows, columns = rng.permutation(n), rng.permutation(p)
    turned = fit(penalty, X[rows][:, columns], y[rows]).estimate
    assert_allclose(turned, fit(penalty, X, y).estimate.to_numpy()[columns], atol=1e-9)


@cases
def test_shifting_x(penalty, n, p, seed):
    X, y = simulate(n, p, seed)
    shift = np.random.default_rng(seed).normal(0, 1e3, p)
    assert_allclose(
        fit(penalty, X + shift, y).predict(X + shift), fit(penalty, X, y).predict(X), atol=1e-8
    )


@cases
def test_rescaling_a_column_under_standardize(penalty, n, p, seed):
    X, y = simulate(n, p, seed)
    scales = 10 ** np.random.default_rng(seed).uniform(-6, 6, p)
    scaled = fit(penalty, X * scales, y, standardize=True).estimate * scales
    assert_allclose(scaled, fit(penalty, X, y, standardize=True).estimate, atol=1e-9)


@cases
def test_duplicating_a_row_is_doubling_its_weight(penalty, n, p, seed):
    X, y = simulate(n, p, seed)
    twice = fit(penalty, np.vstack([X, X[:1]]), np.r_[y, y[0]], standardize=True)
    doubled = fit(penalty, X, y, weights=np.r_[2, np.ones(n - 1)], standardize=True)
    assert_allclose(coefficients(twice), coefficients(doubled), atol=1e-9)


@pytest.mark.filterwarnings("ignore:The (draws|chains|posterior)")
@settings(max_examples=8)
@cases
def test_rescaling_y_with_tau_and_sigma(penalty, n, p, seed):
    X, y = simulate(n, p, seed)
    unit, options = 2.0 ** (seed % 61 - 30), {"penalty": penalty, "confidence": None, "draws": 50}
    plain, scaled = (
        br.compare(X, u * y, u, sigma=u, standardize=False, **options) for u in (1, unit)
    )
    assert plain.check and scaled.check
    columns = ["estimate", "mode", "mean", "credible_low", "sampling_high"]
    assert_allclose(scaled.summary()[columns] / unit, plain.summary()[columns], atol=1e-7)


def test_every_option_matches_the_dense_ridge_formula():
    X, y = simulate(30, 5)
    w = np.linspace(0.2, 4, 30)
    options = {"weights": w, "penalty_factor": FACTORS, "prior_mean": MEANS, "standardize": True}
    result = br.compare(X, y, lam=6, sigma=2, **options)
    beta, W, gram = dense_ridge(
        X, y, 6 * FACTORS * np.cov(X.T, aweights=w, ddof=0).diagonal(), w, MEANS
    )
    expected = [beta, beta, 2 * np.sqrt(W.diagonal()), 2 * np.sqrt((W @ gram @ W).diagonal())]
    assert_allclose(result.summary()[["estimate", "mode", "sd", "sampling_se"]].T, expected)
    assert result.df == pytest.approx(np.trace(W @ gram) - 1)
    assert_allclose(br.penalty_path(X, y, lams=[6], **options).estimate.iloc[0], beta[1:])
    truth = np.arange(5.0)
    bias = (
        dense_ridge(
            X, X @ truth, 6 * FACTORS * np.cov(X.T, aweights=w, ddof=0).diagonal(), w, MEANS
        )[0][1:]
        - truth
    )
    risk = br.risk(X, true_beta=truth, true_sigma=2, lams=[6], **options).iloc[0]
    assert_allclose(risk[["bias2", "variance"]], [bias @ bias, (expected[3][1:] ** 2).sum()])


@pytest.mark.parametrize("shape", [(30, 5), (30_000, 5), (12, 30)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_every_option_meets_the_lasso_conditions(shape, fit_intercept):
    X, y = simulate(*shape)
    w, factors, means = (
        np.linspace(0.2, 4, len(y)),
        np.resize(FACTORS, shape[1]),
        np.resize(MEANS, shape[1]),
    )
    options = {
        "weights": w,
        "penalty_factor": factors,
        "prior_mean": means,
        "fit_intercept": fit_intercept,
    }
    lam = 0.3 * len(y)
    result = br.compare(
        X, y, lam=lam, sigma=len(y) ** 0.5, penalty="lasso", confidence=None, **options
    )
    away = result.estimate.to_numpy() - means
    pull = (w * (y - result.intercept - X @ result.estimate)) @ X / lam
    assert result.check and (away == 0).any() and away[factors > 0].any()
    assert_allclose(pull[away != 0], (factors * np.sign(away))[away != 0], atol=1e-9)
    assert (np.abs(pull) <= factors + 1e-9).all()


def test_weights_are_precisions_and_zeros_leave_n():
    X, y = simulate(30, 3)
    w = np.r_[np.zeros(5), np.linspace(0.5, 3, 25)]
    table, peer = (
        br.compare(X, y, tau=1, weights=w).summary(),
        sm.WLS(y[5:], with_ones(X[5:]), w[5:]).fit(),
    )
    assert_allclose(table[["confidence_se", "p_value"]].T, [peer.bse, peer.pvalues])


def exact_solve(matrix, vector):
    rows = np.column_stack([matrix, vector])
    for i in range(len(rows)):
        rows[i] /= rows[i, i]
        for k in set(range(len(rows))) - {i}:
            rows[k] -= rows[k, i] * rows[i]
    return rows[:, -1].astype(float)


@pytest.mark.parametrize("shape", [(25, 4), (8, 12)])
def test_extreme_weights_keep_their_digits(shape):
    X, y = simulate(*shape)
    w = np.random.default_rng(0).permutation(np.r_[1e11, 1e11, np.geomspace(1e-6, 1e2, len(y) - 2)])
    Z, exact_y, exact_w = (np.vectorize(Fraction)(a) for a in (with_ones(X), y, w))
    penalties = np.diag([Fraction(0), *[Fraction(2)] * shape[1]])
    expected = exact_solve(Z.T @ (exact_w[:, None] * Z) + penalties, Z.T @ (exact_w * exact_y))
    assert_allclose(coefficients(fit("ridge", X, y, 2, weights=w)), expected, rtol=1e-9)
    for penalty in PENALTIES:
        assert br.compare(
            X, y, lam=2, sigma=1, weights=w, penalty=penalty, standardize=False, confidence=None
        ).check
