"""Firth's interval as a default: when it is taken, and that every other option works with it."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit
from sklearn.datasets import load_breast_cancer

import bayesridge as br

pytestmark = pytest.mark.filterwarnings("ignore::bayesridge.BayesRidgeWarning")
LOGISTIC = {"tau": 1, "family": "binomial", "draws": 20, "chains": 1, "progressbar": False}
LIMITS = ["confidence_low", "confidence_high"]
COLUMNS = ["confidence_estimate", "confidence_se", *LIMITS, "p_value"]


def simulated(n, p, slope=1.0, intercept=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, 1.0 * (rng.logistic(size=n) < intercept + slope * X[:, 0])


def by_hand(X, y):
    """Firth's estimate by Fisher scoring, its covariance, and each row's modified score."""
    Z, beta = np.c_[np.ones(len(y)), X], np.zeros(X.shape[1] + 1)
    for _ in range(300):
        p = expit(Z @ beta)
        covariance = np.linalg.inv(Z.T * (p * (1 - p)) @ Z)
        h = p * (1 - p) * (Z @ covariance * Z).sum(axis=1)
        scores = Z * (y - p + h * (0.5 - p))[:, None]
        beta += covariance @ scores.sum(axis=0) / 2
    return beta, covariance, scores, h


def test_few_events_take_firths_interval_however_they_are_counted():
    X, y = simulated(300, 4, intercept=-2.5)
    assert 10 < y.sum() < 40
    for response in y, 1 - y:
        assert br.compare(X, response, **LOGISTIC).confidence_method == "firth"
    assert br.compare(X, y, confidence="ml", **LOGISTIC).confidence_method == "ml"
    assert br.compare(X, 5 * y, trials=np.full(300, 5), **LOGISTIC).confidence_method == "ml"
    assert br.compare(X, y, **LOGISTIC | {"family": "poisson"}).confidence_method == "ml"


def test_trials_give_the_interval_of_their_rows():
    X, y = simulated(40, 4)
    grouped = br.compare(X, 2 * y, trials=np.full(40, 2), errors="model", **LOGISTIC)
    repeated = br.compare(X.repeat(2, axis=0), y.repeat(2), **LOGISTIC)
    assert grouped.confidence_method == repeated.confidence_method == "firth"
    assert_allclose(grouped.summary()[COLUMNS], repeated.summary()[COLUMNS], rtol=1e-6)


def test_with_many_columns_ten_events_for_each_suffice_only_if_the_bias_is_small():
    for slope, method in (0.1, "ml"), (2, "firth"):
        X, y = simulated(1600, 60, slope)
        result = br.compare(X, y, **LOGISTIC)
        assert min(y.sum(), 1600 - y.sum()) > 600 and result.confidence_method == method
    beta, covariance, *_ = by_hand(X, y)  # so many profiles would be slow
    assert_allclose(result.summary()[LIMITS[1]], beta + 1.959963985 * np.diag(covariance) ** 0.5)
    assert "Wald's, around the maximum of Firth's" in result.methods()


def test_a_large_slope_is_covered_with_five_rows_for_each_column():
    rows = [br.compare(*simulated(100, 19, 2, seed=s), **LOGISTIC).summary() for s in range(40)]
    estimate, low, high = np.array([row.loc["x0", [COLUMNS[0], *LIMITS]] for row in rows]).T
    assert np.mean((low < 2) & (high > 2)) >= 0.85 and abs(estimate.mean() - 2) < 0.25


def test_no_profile_beats_the_estimate_on_breast_cancer():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    X = (X - X.mean()) / X.std()
    table, Z = br.compare(X, y, **LOGISTIC).summary(), np.c_[np.ones(len(y)), X]

    def objective(beta, Z):
        eta = Z[0] @ beta
        w = expit(eta) * expit(-eta)
        information = Z[1].T * w @ Z[1]
        h = w * (Z[1] @ np.linalg.inv(information) * Z[1]).sum(axis=1)
        value = np.logaddexp(0, eta).sum() - y @ eta - np.linalg.slogdet(information)[1] / 2
        return value, Z[0].T @ (expit(eta) - y - h * (0.5 - expit(eta)))

    j, beta = table.index.get_loc("area error"), table["confidence_estimate"].to_numpy()
    without = (np.delete(Z, j, axis=1), Z)
    null = optimize.minimize(objective, np.delete(beta, j), (without,), jac=True).fun
    ratio = 2 * (null - objective(beta, (Z, Z))[0])
    assert ratio > 0 and table["p_value"].max() < 0.99
    assert table.loc["area error", "p_value"] == pytest.approx(stats.chi2.sf(ratio, 1), abs=1e-3)


@pytest.mark.parametrize("errors", ["HC0", "HC3", "CR1"])
def test_the_sandwich_is_that_of_the_modified_score(errors):
    (X, y), labels = simulated(60, 5), np.arange(60) // 3
    y[np.argmin(X[:, 0])] = 1  # an outlier, which the sandwich notices
    beta, bread, scores, h = by_hand(X, y)
    if errors == "CR1":
        scores = scores.reshape(20, 3, -1).sum(axis=1) * np.sqrt(20 / 19 * 59 / 54)
    scores = scores / (1 - h[:, None]) if errors == "HC3" else scores
    clusters = labels if errors == "CR1" else None
    result = br.compare(X, y, errors=errors, clusters=clusters, **LOGISTIC)
    found = result.summary()
    assert_allclose(found["confidence_estimate"], beta)
    variance = np.diag(bread @ scores.T @ scores @ bread)
    larger = variance > np.diag(bread)
    assert larger.any() and result.confidence_method == "firth"
    assert_allclose(found["confidence_se"][larger] ** 2, variance[larger])
    assert_allclose(found["confidence_df"][larger], 19 if errors == "CR1" else np.inf)


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial"])
@pytest.mark.parametrize("options", [{"errors": "HC2"}, {"clusters": np.arange(80) % 16}])
def test_separation_leaves_every_interval_with_a_sandwich(family, options):
    X, y = simulated(80, 2)
    X[:, 1], y[:10] = np.arange(80) < 10, 0
    result = br.compare(X, y, **LOGISTIC | {"family": family}, **options)
    assert result.confidence_method == "firth"
    assert result.summary()[[*COLUMNS, "confidence_df"]].notna().all(axis=None)
    assert result.predict(X[:3])[LIMITS].notna().all(axis=None)
    assert 0 < result.test(["x0", "x1"])["p_value"] < 0.2


@pytest.mark.parametrize("separated", [False, True])
@pytest.mark.parametrize("options", [{}, {"errors": "CR1", "clusters": np.arange(60) // 3}])
def test_dask_gives_what_memory_gives(separated, options):
    X, y = simulated(60, 3, intercept=-1)
    if separated:
        X[:, 2], y[:8] = np.arange(60) < 8, 0
    here = br.compare(X, y, **LOGISTIC, **options)
    there = br.compare(da.from_array(X, (30, 3)), da.from_array(y, 30), **LOGISTIC, **options)
    assert there.confidence_method == "firth"
    assert_allclose(there.summary()[COLUMNS], here.summary()[COLUMNS], rtol=1e-6)
    assert_allclose(there.test(["x0", "x1"]), here.test(["x0", "x1"]), rtol=1e-6)
    assert_allclose(there.predict(X[:2])[LIMITS], here.predict(X[:2])[LIMITS], rtol=1e-6)


def test_a_file_without_rows_keeps_its_intervals(tmp_path):
    X, y = simulated(60, 5)
    br.compare(X, y, **LOGISTIC).save(tmp_path / "fit.nc", rows=False)
    loaded, (beta, covariance, *_) = br.load(tmp_path / "fit.nc"), by_hand(X, y)
    Z, z = np.c_[np.ones(4), X[:4]], stats.norm.ppf([0.025, 0.975])
    limits = (Z @ beta)[:, None] + np.sqrt(np.diag(Z @ covariance @ Z.T))[:, None] * z
    assert_allclose(loaded.predict(X[:4])[LIMITS], expit(limits))
    assert_allclose(
        loaded.contrast({"x0": 1})[LIMITS].iloc[0], beta[1] + covariance[1, 1] ** 0.5 * z
    )


@pytest.mark.filterwarnings("ignore:Maximum likelihood has no finite")
def test_separated_clusters_count_once_each():
    """Events in 2 of 10 clusters against 0 of 10 are no evidence, however large the clusters."""
    cluster = np.arange(600) // 30
    x, y = (cluster >= 10) * 1.0, cluster < 2
    row = br.compare(x, y, clusters=cluster, **LOGISTIC).summary().loc["x0"]
    once = br.compare(x[::30], y[::30], **LOGISTIC).summary().loc["x0"]
    assert_allclose(row[["confidence_high", "p_value"]], once[["confidence_high", "p_value"]], 1e-6)
    assert row["credible_high"] > 0
