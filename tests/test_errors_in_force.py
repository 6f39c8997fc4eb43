"""The sandwich takes over, in all three intervals, where the model's variance is wrong."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesridge as br

pytestmark = pytest.mark.filterwarnings("ignore:The optimum of")


def noisy_treatment(seed=0, n=200, treated=20):
    rng = np.random.default_rng(seed)
    X = np.c_[np.arange(n) < treated, rng.normal(size=(n, 2))]
    return X, X @ [1, 0.5, 0] + rng.normal(size=n) * (1 + 3 * X[:, 0])


def overdispersed(seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 2))
    return X, rng.poisson(np.exp(1.5 + 0.3 * X[:, 0]) * rng.gamma(1, 1, 300))


def width(table, kind):
    return table[f"{kind}_high"] - table[f"{kind}_low"]


def test_unequal_variance_brings_hc3():
    X, y = noisy_treatment()
    result, expected = br.compare(X, y), sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC3")
    assert result.errors == "HC3" and "Errors: the HC3 sandwich" in result.report("full")
    assert_allclose(result.summary()["confidence_se"], expected.bse)
    plain = br.compare(X, y, errors="model")
    assert plain.errors == "model"
    for kind in "credible", "sampling", "confidence":
        assert width(result.summary(), kind)["x0"] > 1.5 * width(plain.summary(), kind)["x0"]
    assert result.idata["posterior"]["beta"].equals(plain.idata["posterior"]["beta"])


def test_the_stretch_is_its_formula():
    X, y = noisy_treatment(1)
    sigma, tau, Z = 1.5, 0.7, sm.add_constant(X)
    inverse = np.linalg.inv(Z.T @ Z + np.diag([0, 1, 1, 1]) * sigma**2 / tau**2)
    A = inverse @ Z.T
    adjusted = (y - Z @ A @ y) / (1 - np.diag(Z @ A))
    posterior = sigma**2 * np.diag(inverse)
    variance = np.maximum(posterior + A**2 @ (adjusted**2 - sigma**2), posterior)
    result = br.compare(X, y, tau=tau, sigma=sigma)
    table = result.summary()
    assert_allclose(table["mean"], A @ y)
    assert_allclose(table["sd"] ** 2, variance)
    assert (variance > posterior).any() and (variance == posterior).any()
    half = width(table, "credible") / 2 / table["sd"]
    assert ((half > 1.9599) & (half < stats.t.ppf(0.975, 190))).all()

    # A contrast, a prediction and their draws are stretched alike.
    row = result.contrast({"intercept": 1, "x0": 1}).iloc[0]
    predicted = result.predict([[1, 0, 0]]).iloc[0]
    limits = ["credible_low", "credible_high"]
    assert_allclose(predicted[limits], row[limits])
    draws = result.predict_draws([[1, 0, 0]])["mean"].values
    assert_allclose(np.quantile(draws, [0.025, 0.975]), row[limits], atol=0.15 * row["sd"])
    grid = result.plot_posterior("x0")[0].lines[0].get_xdata()
    assert grid.min() < table.loc["x0", "credible_low"] - table.loc["x0", "sd"]


@pytest.mark.parametrize("options", [{"penalty": "lasso"}, {"prior": "horseshoe"}])
def test_a_slope_that_any_prior_leaves_alone_gets_the_sandwichs_width(options):
    X, y = noisy_treatment(2)
    row = br.compare(X, y + 30 * X[:, 0], **options).summary().loc["x0"]
    assert row["sd"] == pytest.approx(row["confidence_se"], rel=0.08)


def test_overdispersed_counts_bring_hc3_and_wider_predictions():
    X, y = overdispersed()
    result = br.compare(X, y, family="poisson")
    assert result.errors == "HC3" and "times as much" in result.report("full")
    fit = sm.GLM(y, sm.add_constant(X), sm.families.Poisson()).fit(cov_type="HC0")
    table = result.summary()
    assert_allclose(table["confidence_se"], fit.bse, rtol=0.08)
    assert_allclose(table["sd"], fit.bse, rtol=0.1)
    X, y = overdispersed(1)
    new = result.predict(X)
    assert np.mean((new["predictive_low"] <= y) & (y <= new["predictive_high"])) > 0.93
    drawn = result.predict_draws(X)
    assert ((drawn["y"] - drawn["mean"]) ** 2 / drawn["mean"]).mean() == pytest.approx(
        fit.pearson_chi2 / fit.df_resid, rel=0.15
    )


def test_overdispersed_proportions_bring_hc3():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 1))
    p = special.expit(0.5 * x[:, 0])
    y = rng.binomial(30, rng.beta(4 * p, 4 * (1 - p)))
    result = br.compare(x, y, family="binomial", trials=30)
    assert result.errors == "HC3"
    new = result.predict(x, trials=30)
    assert np.mean((new["predictive_low"] <= y) & (y <= new["predictive_high"])) > 0.9
    drawn = result.predict_draws(x, trials=30)
    assert (drawn["y"] - 30 * drawn["mean"]).std() == pytest.approx(np.std(y - 30 * p), rel=0.1)
    assert br.compare(x, rng.binomial(30, p), family="binomial", trials=30).errors == "model"


def test_clusters_reach_the_credible_interval():
    rng = np.random.default_rng(0)
    school = np.repeat(np.arange(30), 20)
    X = np.c_[school % 2, rng.normal(size=600)]
    y = X @ [2, 1] + rng.normal(size=30)[school] + rng.normal(size=600)
    result = br.compare(X, y, clusters=school)
    table = result.summary()
    assert result.errors == "CR2"
    assert width(table, "credible")["x0"] == pytest.approx(
        width(table, "confidence")["x0"], rel=0.03
    )
    assert "ignore clusters" in br.compare(X, y, clusters=school, errors="model").report("full")


def test_data_that_fit_the_model_keep_its_errors(cities, diabetes):
    assert br.compare(*cities).errors == br.compare(*diabetes).errors == "model"
    rng = np.random.default_rng(0)
    kept = [
        br.compare(rng.lognormal(size=(40, 4)), rng.normal(size=40), tau=1, sigma=1).errors
        for _ in range(60)
    ]
    assert kept.count("model") >= 54


def test_a_small_noisy_group_is_found_among_many_rows():
    X, y = noisy_treatment(n=300_000, treated=40)
    assert br.compare(X, y, tau=1, standardize=False).errors == "HC3"


@pytest.mark.parametrize(
    ("family", "make"), [("gaussian", noisy_treatment), ("poisson", overdispersed)]
)
def test_dask_comes_to_the_same(family, make):
    X, y = make()
    lazy = br.compare(da.from_array(X, (70, -1)), da.from_array(y, 70), family=family)
    table, expected = lazy.summary(), br.compare(X, y, family=family).summary()
    assert lazy.errors == "HC3"
    assert_allclose(table["confidence_se"], expected["confidence_se"], rtol=1e-6)
    assert_allclose(table["sd"], expected["sd"], rtol=0.06)


@pytest.mark.parametrize("confidence", ["auto", "ml"])
def test_a_sandwich_from_three_events_is_never_narrower_than_the_model(confidence):
    X, y = np.random.default_rng(0).normal(size=(400, 2)), np.arange(400) < 3
    call = {"family": "binomial", "tau": 1, "confidence": confidence}
    robust, plain = br.compare(X, y, errors="robust", **call), br.compare(X, y, **call)
    for kind in "credible", "sampling", "confidence":
        assert (width(robust.summary(), kind) >= width(plain.summary(), kind) - 1e-12).all()
    assert robust.test(["x0", "x1"])["p_value"] >= plain.test(["x0", "x1"])["p_value"]
    named = br.compare(X, y, errors="HC3", **call).summary()
    assert (width(named, "confidence") < width(plain.summary(), "confidence")).any()


def test_the_switch_costs_a_lone_level_no_interval():
    X, y = noisy_treatment()
    frame = pd.DataFrame(X).add_prefix("x").assign(site=["a", "b"] * 99 + ["b", "c"])
    result, plain = br.compare(frame, y), br.compare(frame, y, errors="model")
    assert result.errors == "HC3"
    limits = ["confidence_low", "confidence_high", "p_value"]
    assert_allclose(result.summary().loc["site[c]", limits], plain.summary().loc["site[c]", limits])
    assert result.test("site").equals(plain.test("site"))
    assert result.predict(frame.tail(1)).notna().all(axis=None)


def test_sampling_weights_always_take_the_sandwich():
    rng = np.random.default_rng(0)
    X, y, w = rng.normal(size=(300, 2)), rng.normal(size=300), rng.lognormal(size=300)
    call = {"weights": w, "weight_kind": "sampling"}
    assert br.compare(X, y, **call).errors == "HC3"
    with pytest.raises(ValueError, match='errors="model"'):
        br.compare(X, y, errors="model", **call)


@pytest.mark.parametrize("rows", [True, False])
@pytest.mark.parametrize(
    ("family", "make"), [("gaussian", noisy_treatment), ("poisson", overdispersed)]
)
def test_a_saved_result_keeps_its_sandwich(tmp_path, rows, family, make):
    X, y = make()
    result = br.compare(X, y, family=family)
    result.save(tmp_path / "fit.nc", rows=rows)
    loaded = br.load(tmp_path / "fit.nc")
    assert loaded.errors == "HC3"
    new = np.r_[X[:2] / 2, X[-2:] / 2]
    assert_allclose(loaded.predict(new), result.predict(new), rtol=1e-6)
