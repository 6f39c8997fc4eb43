"""In extreme units a result is right, or the data are refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesridge as br
from bayesridge.linear.reduced import merge, reduce_block
from bayesridge.linear.rows import Rows

RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 4))
Y = X[:, 0] + RNG.normal(size=30)
COLUMNS = ["estimate", "mode", "mean", "sd", "credible_low", "sampling_low", "confidence_low"]


def table(X, y, **options):
    result = br.compare(X, y, progressbar=False, **options)
    assert result.check.passed
    return result.summary()[COLUMNS]


@pytest.mark.parametrize("unit", [1e-100, 1e-150])
def test_a_tiny_response_under_a_wide_prior_gives_least_squares(unit):
    least_squares = np.linalg.lstsq(np.c_[np.ones(30), X], Y)[0]
    found = table(X, Y * unit, tau=1) / unit
    assert_allclose(found["mean"], least_squares, rtol=1e-9)
    assert_allclose(found, table(X, Y, tau=1e20), rtol=1e-9)


@pytest.mark.parametrize("tau", [None, "infer"])
def test_ridges_results_follow_the_units(tau):
    usual = table(X, Y, tau=tau)
    assert_allclose(table(X, Y * 1e-150, tau=tau) / 1e-150, usual, atol=1e-5)
    for unit in (1e-150, 1e95):
        assert_allclose(table(X * unit, Y, tau=tau)[1:] * unit, usual[1:], atol=1e-5)
    for weight in (1e-150, 1e150):
        assert_allclose(table(X, Y, tau=tau, weights=np.full(30, weight)), usual, atol=1e-5)


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        (X, Y * 1e-160, {}, "'y' are too small"),
        (X, Y * 1e-300, {}, "'y' are too small"),
        (X, Y * 1e101, {}, "'y' are too large"),
        (X * 1e-170, Y, {}, "'x0' are too small"),
        (X * [1, 1e-170, 1, 1], Y, {"standardize": True}, "'x1' are too small"),
        (X * [1, 1e-170, 1, 1], Y, {"unpenalized": ["x1"]}, "'x1' are too small"),
        (X * [1, 1, 1e101, 1], Y, {}, "'x2' are too large"),
        (X * 1e95, Y * 1e-150, {}, "differ in size by a factor of about 1e245"),
        (X * 1e-150, Y * 1e95, {}, "differ in size"),
        (X, Y, {"weights": np.full(30, 1e250)}, "too large.*weights"),
    ],
)
def test_data_whose_squares_do_not_fit_are_refused(X, y, options, message):
    with pytest.raises(ValueError, match=message):
        br.ridge(X, y, 1, **options)


def test_a_tiny_column_of_a_long_table_is_not_taken_for_a_constant():
    long = np.random.default_rng(1).normal(size=(60_000, 4))
    with pytest.raises(ValueError, match="'x1' are too small"):
        br.ridge(long * [1, 1e-170, 1, 1], long.sum(axis=1), 1, standardize=True)


@pytest.mark.parametrize("unit", [1e-140, 1e95])
def test_the_error_of_cross_validation_follows_the_units(unit):
    usual, scaled = (br.penalty_path(X, y, cv=5).criteria["cv_se"] for y in (Y, Y * unit))
    assert_allclose(scaled / unit**2, usual, rtol=1e-8)


def test_the_gibbs_sampler_follows_the_units_or_refuses():
    usual = table(X, Y, penalty="lasso")
    assert_allclose(table(X, Y * 1e-95, penalty="lasso") / 1e-95, usual, atol=1e-8)
    with pytest.raises(ValueError, match="too extreme to sample"):
        br.compare(X, Y * 1e-150, penalty="lasso")


@pytest.mark.parametrize("unit", [1e-100, 1e90])
def test_wide_intervals_follow_the_units(unit):
    wide = np.random.default_rng(2).normal(size=(30, 45))
    y = Y + 4 * wide[:, 7]
    scaled, usual = table(wide * unit, y * unit, tau=2), table(wide, y, tau=2)
    assert_allclose(scaled[1:], usual[1:], atol=1e-6)


@pytest.mark.parametrize("twin", [None, 1e-7])
def test_a_large_merge_keeps_its_digits(twin):
    """Cross-products serve where they are accurate, and QR where two columns nearly agree."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 200)), rng.normal(size=2000)
    X[:, 1] = X[:, 0] + twin * X[:, 1] if twin else X[:, 1]
    merged = merge([reduce_block(Rows(X[k::8], y[k::8])) for k in range(8)])
    whole = np.c_[np.ones(2000), X - X.mean(axis=0), y - y.mean()]
    assert_allclose(*(np.linalg.svd(m, compute_uv=False) for m in (merged.matrix, whole)), 1e-7)
