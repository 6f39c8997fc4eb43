"""Pooled factors beside the sandwich, the studies, the single views and the estimators."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import linalg
from sklearn.model_selection import KFold, cross_val_score

import bayesridge as br
from tests.pooled_cases import COLUMNS, clustered, indicators, mixed, quick

pytestmark = pytest.mark.filterwarnings("ignore:The draws may not represent")
DATA = clustered()
FORMULA = "y ~ w + x + z + (1 | firm)"


def dense(result):
    """The design, the levels' indicators, and the fitted covariance of y."""
    X, Z = np.c_[np.ones(len(DATA)), DATA[COLUMNS]], indicators(DATA, "firm")
    return X, Z, result.sigma**2 * np.eye(len(X)) + result.pooled["reml"].item() ** 2 * Z @ Z.T


@pytest.mark.parametrize(
    ("options", "clusters"),
    [
        ({"errors": "CR1"}, "firm"),
        ({"errors": "CR1", "clusters": "region"}, "region"),
        ({"errors": "HC3"}, None),
    ],
)
def test_the_sandwich_is_statsmodels_on_the_whitened_rows(options, clusters):
    result = mixed(DATA, "firm", **options)
    X, _, V = dense(result)
    whiten = linalg.inv(linalg.sqrtm(V))
    kind = {"cov_type": "cluster", "cov_kwds": {"groups": DATA[clusters]}} if clusters else {}
    peer = sm.OLS(whiten @ DATA["y"], whiten @ X).fit(**{"cov_type": "HC3"} | kind)
    table = result.summary()
    assert_allclose(
        table[["confidence_estimate", "confidence_se"]].T, [peer.params, peer.bse], 1e-6
    )


def test_slopes_that_differ_between_firms_bring_the_sandwich(tmp_path):
    firms = sm.datasets.grunfeld.load_pandas().data
    formula = "invest ~ value + capital + (1 | firm)"
    result, textbook = quick(formula, firms), quick(formula, firms, errors="model")
    assert result.errors == "CR2" and "sandwich by 'firm'" in " ".join(
        result.report("full").split()
    )
    ours, theirs = result.summary().loc["capital"], textbook.summary().loc["capital"]
    assert_allclose(theirs[["confidence_low", "confidence_high"]], [0.276, 0.340], atol=1e-3)
    assert (ours / theirs)[["confidence_se", "sd", "sampling_se"]].between(3, 6).all()
    result.save(tmp_path / "firms.nc")
    loaded = br.load(tmp_path / "firms.nc", allow_formula=True)
    assert_allclose(loaded.predict(firms[:3]), result.predict(firms[:3]), rtol=1e-6)


def test_a_model_that_holds_keeps_its_own_errors():
    results = [mixed(clustered(seed=seed), "firm") for seed in range(12)]
    assert sum(result.errors == "model" for result in results) >= 10


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("errors", [None, "robust"])
def test_the_clusters_are_the_levels_whose_slopes_differ(family, errors):
    rng, g, h = np.random.default_rng(0), np.arange(300) // 12, np.arange(300) % 12
    x = rng.normal(size=300)
    eta = 1 + rng.normal(0, 0.4, 25)[g] + rng.normal(0, 0.4, 12)[h] + rng.normal(0, 0.6, 25)[g] * x
    y = rng.poisson(np.exp(eta)) if family == "poisson" else eta + rng.normal(0, 0.5, 300)
    frame = pd.DataFrame({"x": x, "g": g, "h": h})
    result = quick(frame, y, pooled=["h", "g"], penalty_factor=0, family=family, errors=errors)
    assert "sandwich by 'g'" in " ".join(result.report("full").split())
    assert result.summary().loc["x", "confidence_se"] > 0.7 * 0.6 / 25**0.5


def test_overdispersed_counts_bring_the_sandwich():
    result = mixed(clustered("negative_binomial"), "firm", family="poisson")
    assert result.errors == "CR2" and result.check


def test_predictions_have_hendersons_variance():
    result = mixed(DATA, "firm", errors="model")
    X, Z, _ = dense(result)
    sd, sigma, D = result.pooled["reml"].item(), result.sigma, np.c_[X, Z]
    equations = D.T @ D / sigma**2 + np.diag(np.r_[np.zeros(4), np.full(Z.shape[1], sd**-2)])
    new = np.r_[D[:2], [np.r_[X[2], 0 * Z[2]]]]
    variance = np.diag(new @ linalg.solve(equations, new.T)) + np.array([0, 0, sd**2])
    table = result.predict(DATA[:3].assign(firm=[*DATA["firm"][:2], 99]), unseen="prior")
    low, high = table["ols_confidence_low"], table["ols_confidence_high"]
    assert_allclose((low + high) / 2, new @ linalg.solve(equations, DATA["y"] @ D / sigma**2))
    assert ((high - low) / 2 / np.sqrt(variance)).between(1.96, 2.2).all()  # t's quantiles
    assert (table["ols_prediction_high"] - table["ols_prediction_low"] > 3.92 * sigma).all()


def test_a_familys_predictions_have_confidence_intervals_like_the_credible_ones():
    data = clustered("poisson")
    result = mixed(data, "firm", family="poisson", draws=1000)
    table = result.predict(data[::20], scale="link")
    width = table["confidence_high"] - table["confidence_low"]
    assert (width / (table["credible_high"] - table["credible_low"])).between(0.8, 1.1).all()
    assert_allclose(table["confidence_low"] + width / 2, table["estimate"], atol=0.1)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_single_views_and_the_estimator_give_the_comparisons_fit(family):
    data, options = clustered(family), {"family": family, "standardize": False}
    result, X = quick(FORMULA, data, lam=2, **options), data[[*COLUMNS, "firm"]]
    expected = result.predict(X)["estimate"]
    assert_allclose(br.ridge(FORMULA, data, 2, **options).predict(X), expected)
    assert_allclose(
        br.penalty_path(FORMULA, data, lams=[2], **options).estimate.T[2], result.estimate
    )
    model = br.BayesRidgeRegressor(lam=2, pooled="firm", **options).fit(X, data["y"])
    assert_allclose(model.predict(X), expected)
    assert len(model.feature_importances_) == 4 and model.comparison().check


def test_the_pymc_model_alone_has_the_estimate_as_its_mode():
    result, model = (
        quick(FORMULA, DATA, lam=2),
        br.build_model(FORMULA, DATA, "infer", standardize=False),
    )
    scales = {"sigma": result.sigma, "tau": result.tau, "pooled_tau": result.pooled["reml"]}
    assert_allclose(br.posterior_mode(model, **scales), result.estimate)


def test_the_classifier_predicts_better_with_the_levels():
    data = clustered("binomial")
    pooled = br.BayesRidgeClassifier(pooled="firm", unseen="prior", draws=100, chains=2)
    X = data[[*COLUMNS, "firm"]]
    chances = pooled.fit(X, data["y"]).predict_proba(X)[:, 1]
    plain = br.BayesRidgeClassifier().fit(data[COLUMNS], data["y"]).predict_proba(data[COLUMNS])
    assert np.mean((chances - data["y"]) ** 2) < np.mean((plain[:, 1] - data["y"]) ** 2)
    folds = KFold(2, shuffle=True, random_state=0)
    assert cross_val_score(pooled, X, data["y"], cv=folds, scoring="roc_auc").mean() > 0.55


def test_an_effect_has_the_mixed_models_confidence_interval():
    row = br.effect(FORMULA, DATA, "w", draws=500, progressbar=False).summary().loc["w"]
    expected, limits = mixed(DATA, "firm").summary().loc["w"], ["confidence_low", "confidence_high"]
    assert_allclose(row[limits], expected[limits], rtol=1e-5)
    assert row["sd"] == pytest.approx(expected["confidence_se"], rel=0.25)


def test_an_effect_among_more_controls_than_rows():
    rng, firm = np.random.default_rng(0), np.arange(120) // 6
    frame = pd.DataFrame(rng.normal(size=(120, 150))).add_prefix("c").assign(firm=firm)
    frame["x"] = frame["c0"] + rng.normal(size=120)
    y = 2 * frame["c0"] + rng.normal(0, 2, 20)[firm] + rng.normal(size=120)
    row = br.effect(frame, y, "x", pooled="firm", draws=200, progressbar=False).summary().loc["x"]
    assert row["confidence_low"] < 0 < row["confidence_high"] < 0.4 < row["naive_estimate"]
    assert row["credible_low"] < 0 < row["credible_high"]


def test_coverage_draws_new_levels_at_each_repeat():
    truth = {"true_beta": [1, 0.5], "true_sigma": 1, "tau": 5, "repeats": 60, "draws": 100}
    X = DATA[["w", "x", "firm"]]
    study = br.coverage(X, pooled="firm", true_pooled_sd=2, **truth)
    assert study.table[["credible", "confidence"]].ge(0.85).all(axis=None)
    # w is constant within a firm, so the firms' sd decides its interval's width.
    flat = br.coverage(X, pooled="firm", true_pooled_sd={"firm": 0.5}, **truth | {"repeats": 10})
    assert (study.table / flat.table).loc["w", "confidence_width"] > 2.5
    with pytest.raises(ValueError, match="true_pooled_sd goes with pooled"):
        br.coverage(X, pooled="firm", **truth)
    assert "sd of 'firm'" in str(mixed(DATA, "firm").coverage(repeats=2))
