"""Pooled factors: REML and the estimate against other software, and the options around them."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.model_selection import KFold

import bayesridge as br
from tests.pooled_cases import COLUMNS, clustered, indicators, mixed, quick

pytestmark = pytest.mark.filterwarnings("ignore:The draws may not represent")


@pytest.fixture(scope="module")
def data():
    return clustered()


@pytest.fixture(scope="module")
def plain(data):
    return mixed(data, "firm", draws=500)


def mixed_lm(data, factors):
    import statsmodels.formula.api as smf

    components = {name: f"0 + C({name})" for name in factors}
    model = smf.mixedlm("y ~ w + x + z", data, groups=np.ones(len(data)), vc_formula=components)
    return model.fit(method="bfgs", gtol=1e-9)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")
@pytest.mark.parametrize("factors", [["firm"], ["firm", "year"], ["firm", "region"]])
def test_one_crossed_and_nested_factors_match_mixedlm(data, factors):
    result, theirs = mixed(data, factors), mixed_lm(data, factors)
    assert result.check and (result.pooled["reml"] > 0.1).all()
    close = {"atol": 1e-5, "rtol": 0}
    np.testing.assert_allclose(result.pooled["reml"], np.sqrt(theirs.vcomp), **close)
    np.testing.assert_allclose(result.sigma, np.sqrt(theirs.scale), **close)
    np.testing.assert_allclose(result.summary()["estimate"], theirs.fe_params, **close)
    np.testing.assert_allclose(result.pooled_levels["estimate"], theirs.random_effects[1], **close)


def test_a_balanced_design_gets_the_exact_t_and_f_tests():
    data = clustered(balanced=True)
    data[["x", "z"]] -= data.groupby("firm")[["x", "z"]].transform("mean")
    result, means = mixed(data, "firm"), data.groupby("firm").mean()
    table, between = result.summary(), stats.linregress(means["w"], means["y"])
    within = len(data) - len(means) - 2
    np.testing.assert_allclose(table["confidence_df"][1:], [len(means) - 2, within, within], 1e-3)
    assert table.loc["w", "confidence_se"] == pytest.approx(between.stderr, rel=1e-6)
    assert table.loc["w", "p_value"] == pytest.approx(between.pvalue, rel=1e-3)
    assert result.test("w")["p_value"] == pytest.approx(between.pvalue, rel=1e-3)
    assert result.test(["x", "z"])["df_denominator"] == pytest.approx(within, rel=1e-3)


def test_a_scale_of_zero_is_exact_and_said(data):
    noise = pd.Series(np.random.default_rng(1).normal(size=len(data)))
    data = data.assign(y=data["x"] + noise - noise.groupby(data["firm"]).transform("mean"))
    result = mixed(data, "firm")
    assert result.check and result.pooled.loc["firm", "reml"] == 0
    assert not result.pooled_levels["estimate"].any() and result.pooled.loc["firm", "median"] > 0
    np.testing.assert_allclose(result.estimate, br.ols(data[COLUMNS], data["y"]).estimate)
    assert "sd = 0 by REML" in result.report("full")


def test_a_mixed_model_is_ridge_on_the_levels(data):
    weights = np.random.default_rng(2).uniform(0.5, 2, len(data))
    result = quick("y ~ w + x + z + (1|firm) + (1 | year)", data, lam=3, weights=weights)
    lams = (result.sigma / result.pooled["reml"]) ** 2
    Z = [indicators(data, name) for name in lams.index]
    D = np.hstack([np.ones((len(data), 1)), data[COLUMNS], *Z])
    penalty = np.r_[0, 3, 3, 3, np.repeat(lams, [z.shape[1] for z in Z])]
    expected = np.linalg.solve(D.T * weights @ D + np.diag(penalty), D.T @ (weights * data["y"]))
    found = np.r_[result.intercept, result.estimate, result.pooled_levels["estimate"]]
    np.testing.assert_allclose(found, expected, atol=1e-10)
    np.testing.assert_allclose(result.predict(data)["estimate"], D @ expected, atol=1e-10)
    assert result.check


@pytest.mark.parametrize(
    "family", ["gaussian", "binomial", "poisson", "negative_binomial", "gamma"]
)
@pytest.mark.parametrize(
    "options",
    [
        {"penalty": "lasso", "lam": 2, "standardize": True},
        {"penalty": "elastic_net", "tau": 0.3, "prior_mean": {"x": 0.2}, "fit_intercept": False},
        {"penalty": "group_lasso", "tau": "infer", "column_groups": {"both": ["x", "z"]}, "cv": 2},
        {"prior": "horseshoe", "lam": 1, "unpenalized": ["z"]},
    ],
    ids=lambda options: options.get("penalty", "horseshoe"),
)
@pytest.mark.filterwarnings("ignore:The optimum of")
def test_every_penalty_and_prior_goes_with_every_family(family, options):
    data = clustered(family)
    result = quick("y ~ w + x + z", data, pooled="firm", family=family, **options)
    assert result.check is None if "prior" in options else result.check.error < 1e-9
    assert result.check is None or result.check.passed
    assert result.summary().loc["x", "credible_low"] > 0
    assert ("adaptive quadrature" in result.report("full")) == (family != "gaussian")


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_check_on_few_rows_agrees_with_the_check_on_all(monkeypatch, family):
    arguments = clustered(family), ["firm", "year", "region"]
    whole = mixed(*arguments, family=family)
    monkeypatch.setattr("bayesridge.comparison.check._MOST_NUMBERS", 0)
    short = mixed(*arguments, family=family)
    assert short.check and ("quadratic" in short.check.reason) == (family != "gaussian")
    assert whole.check and max(short.check.error, whole.check.error) < 1e-10


def test_the_check_fails_if_the_levels_are_shrunk_wrongly(data, monkeypatch):
    from bayesridge.frequentist.pooling import problem

    right = problem.absorb
    monkeypatch.setattr(problem, "absorb", lambda cells, ratios: right(cells, ratios * 1.0001))
    with pytest.warns(UserWarning, match="levels' effects at the mode are not the estimate's"):
        assert not mixed(data, "firm").check


@pytest.mark.filterwarnings("ignore:The optimum of")
def test_cross_validation_predicts_with_the_training_rows_levels(data):
    from sklearn.model_selection import KFold

    folds = KFold(3, shuffle=True, random_state=0)
    result = quick("y ~ w + x + z", data, pooled="firm", cv=folds, standardize=False)
    lam, own = result.path.criteria.index[60], (result.sigma / result.pooled["reml"].item()) ** 2
    D, y = np.c_[np.ones(len(data)), data[COLUMNS], indicators(data, "firm")], data["y"].to_numpy()
    errors = np.empty(len(y))
    for train, test in folds.split(D):
        penalty = np.r_[0, [lam * len(train) / len(y)] * 3, [own] * (D.shape[1] - 4)]
        fit = np.linalg.solve(D[train].T @ D[train] + np.diag(penalty), y[train] @ D[train])
        errors[test] = y[test] - D[test] @ fit
    assert result.path.criteria.loc[lam, "cv"] == pytest.approx(np.mean(errors**2))


def test_the_evidence_and_the_sampling_interval_are_those_of_the_marginal_model(data):
    result = quick("y ~ w + x + z", data, pooled="firm", lam=5, sigma=1)
    Z, X = indicators(data, "firm"), data[COLUMNS].to_numpy()
    V, D = np.eye(len(X)) + result.pooled["reml"].item() ** 2 * Z @ Z.T, np.c_[np.ones(len(X)), X]
    information = D.T @ np.linalg.solve(V, D)
    bread = np.linalg.inv(information + np.diag([0, 5, 5, 5]))
    se = np.sqrt(np.diag(bread @ information @ bread))
    np.testing.assert_allclose(result.summary()["sampling_se"], se)
    evidence = result.path.criteria["log_evidence"].iloc[[40, 70]]
    dense = [
        stats.multivariate_normal(cov=V + 1e5 + X @ X.T / lam).logpdf(data["y"])
        for lam in evidence.index
    ]
    assert np.diff(evidence) == pytest.approx(np.diff(dense), abs=1e-4)


def test_by_default_the_posterior_learns_tau_and_the_evidence_picks_lam(data):
    result = quick(data.drop(columns=["y", "region", "year"]), data["y"], pooled="firm")
    assert result.check and "tau" in result.idata.posterior
    assert result.lam == result.path.best("log_evidence")


def test_wide_columns_are_shrunk_within_reml(data):
    data = data.iloc[::3]
    X = pd.DataFrame(np.random.default_rng(3).normal(size=(len(data), 70)), data.index)
    X = X.add_prefix("v").assign(x=5 * data["x"], firm=data["firm"])
    result = quick(X, data["y"], 0.05, pooled="firm", standardize=False)
    assert result.check and result.confidence_method == "debiased"
    assert result.pooled.loc["firm", "reml"] > 0.3 and "learned scale" in result.report("full")


def test_nesting_syntax_labels_and_missing_values(data):
    expected = mixed(data, ["region", "firm"]).pooled["reml"]
    data = data.assign(firm=data["firm"].mod(4).map("abcd".__getitem__))  # reused in each region
    extra = pd.concat([data, data[:1].assign(firm=None)], ignore_index=True)
    result = quick("y ~ . - year + (1 | region / firm)", extra, penalty_factor=0, missing="drop")
    np.testing.assert_allclose(result.pooled["reml"], expected, rtol=1e-6)
    assert result.pooled_levels.loc["region:firm"].index[1] == "0:b"
    assert (
        mixed(data, "region", formula="y ~ w + x + z + C(region)").estimate.index.tolist()
        == COLUMNS
    )


def test_the_units_and_origin_of_y_change_nothing(data, plain):
    moved = mixed(data.assign(y=1e-9 * (data["y"] + 1e6)), "firm", draws=500)
    assert moved.check
    np.testing.assert_allclose(moved.pooled["reml"], 1e-9 * plain.pooled["reml"], rtol=1e-5)
    np.testing.assert_allclose(moved.pooled["median"], 1e-9 * plain.pooled["median"], rtol=0.1)


def test_an_unseen_level_is_predicted_from_the_pooled_prior(data, plain):
    new = data.iloc[[0, 0, 0, 0]].assign(firm=[0, 98, 98, 99])
    with pytest.raises(ValueError, match=r'98.*unseen="prior"'):
        plain.predict(new)
    table = plain.predict(new, unseen="prior")
    fixed = plain.intercept + new[COLUMNS].iloc[0] @ plain.estimate
    own = plain.pooled_levels["estimate"].iloc[0]
    np.testing.assert_allclose(table["estimate"], fixed + np.array([own, 0, 0, 0]))
    mean = plain.predict_draws(new, unseen="prior")["mean"].to_numpy().reshape(-1, 4)
    scale = plain.idata.posterior["pooled_tau"].to_numpy().ravel()
    assert (mean[:, 1] == mean[:, 2]).all()
    assert stats.kstest((mean[:, 1] - mean[:, 3]) / scale / np.sqrt(2), "norm").pvalue > 0.01
    y = plain.predict_draws(new, unseen="prior")["y"].to_numpy().reshape(-1, 4)
    np.testing.assert_allclose(np.quantile(y, 0.975, axis=0), table["predictive_high"], atol=0.4)


def test_held_out_levels_are_new_unless_the_folds_part_them(data, plain):
    found, errors = plain.fit_statistics(), data["y"] - plain.predict(data)["estimate"]
    assert found["mse"] == pytest.approx((errors**2).mean())
    parted = plain.validate(KFold(10, shuffle=True, random_state=0)).table.loc["rmse", "held_out"]
    assert found["mse"] < parted**2 < 1.4 * found["mse"] < found["cv_mse"]


def test_the_plot_shows_each_level_before_and_after(data, plain):
    ax = plain.plot_pooling(ax=Figure())
    before, after = (line.get_xdata() for line in ax.lines[1:])
    residual = data["y"] - plain.intercept - data[COLUMNS] @ plain.estimate
    np.testing.assert_allclose(np.sort(before), np.sort(residual.groupby(data["firm"]).mean()))
    assert ((after / before > 0) & (after / before < 1)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pooled": "frim"}, "'frim', which is not a column"),
        ({"pooled": np.zeros(3)}, "takes a column's name"),
        ({"pooled": "y"}, "names the response"),
        ({"pooled": "one"}, "'one' has one level"),
        ({"pooled": "id"}, "too many to tell its scale from the noise"),
        ({"pooled": "gap"}, "'gap'.*missing"),
        ({"pooled": ["firm", "region:firm"]}, "group the rows in the same way"),
        ({"X": "y ~ x + C(region)", "pooled": "copy", "penalty_factor": 0}, "reproduce the 4 lev"),
        ({"X": "w ~ x"}, "fit y exactly"),
        ({"weights": "one", "weight_kind": "sampling"}, "sampling.*pooled"),
        ({"confidence": "ols"}, "'ols' does not work with pooled"),
        ({"lam": "loo"}, "loo.*pooled"),
        ({"penalty_factor": 0, "tau": 1}, "tau has nothing to act on"),
        ({"penalty_factor": 0, "lam": 1}, "lam.*has nothing to act on"),
        ({"penalty_factor": 0, "penalty": "lasso"}, "penalty has nothing to act on"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(data, options, message):
    data = data.assign(one=1, id=data.index, gap=data["firm"].shift(), copy=data["region"])
    with pytest.raises((ValueError, TypeError), match=message):
        quick(**{"X": "y ~ x + z", "y": data, "pooled": "firm"} | options)


def test_a_result_refuses_by_name_too(data, plain):
    for call in plain.sensitivity, lambda: plain.path:
        with pytest.raises(ValueError, match="no column has one"):
            call()
    with pytest.raises(ValueError, match="lacks the pooled column 'firm'"):
        plain.predict(data[COLUMNS])
    with pytest.raises(ValueError, match="without pooled"):
        br.risk(data[["x", "firm"]], true_beta=[1], true_sigma=1, pooled="firm")
