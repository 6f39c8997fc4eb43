"""The prior predictive plot, residuals, predictive draws and held-out predictions."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, LeaveOneOut, RepeatedKFold

from bayesridge.studies.calibration import calibration
from bayesridge.studies.prior_predictive import prior_predictive
from tests.plain import simulate, with_ones
from tests.reference import logistic
from tests.results import CASES, case, lines, quietly, response

X, y = simulate(60, 3)


def test_the_prior_predictive_has_the_moments_that_the_prior_implies():
    w = np.linspace(0.5, 2, 60)
    options = {"weights": w, "prior_mean": {"x0": 1}, "unpenalized": ["x1"], "offset": w}
    result = quietly(X, y, tau=0.7, sigma=1.5, **options)
    simulated = prior_predictive(result._analysis, 2000).simulated
    centred = X - np.average(X, axis=0, weights=w)
    mean = np.average(y - w, weights=w) + w + centred[:, :2] @ [1, result.estimate["x1"]]
    variance = 0.7**2 * (centred[:, [0, 2]] ** 2).sum(axis=1) + 1.5**2 / w
    assert simulated.mean() == pytest.approx(mean.mean(), abs=0.02)
    assert simulated.var() == pytest.approx(mean.var() + variance.mean(), rel=0.02)


def test_an_unknown_sigma_is_drawn_from_its_prior():
    sds = prior_predictive(quietly(X, y, tau=1e-3)._analysis, 500).simulated.std(axis=1, ddof=1)
    assert stats.kstest(sds / y.std(), lambda x: 2 * stats.t.cdf(x, 4) - 1).pvalue > 0.01


@pytest.mark.parametrize("name", CASES)
def test_the_prior_predictive_plot_shows_the_data_and_its_stand_in(name):
    data, result = case(name)
    ax = result.plot_prior_predictive(7)
    expected = data.y if data.trials is None else data.y / data.trials
    if data.family == "labels":
        expected = expit(data.eta(result.intercept, result.estimate.to_numpy()))
    assert_allclose(ax.lines[7].get_xdata(), np.sort(expected))
    assert len({line.get_xdata().sum() for line in ax.lines}) > 5
    assert ("unpenalized slopes" in ax.get_xlabel()) == (name == "lasso")


@pytest.mark.parametrize("name", CASES)
def test_residuals_and_predictive_draws_follow_scipys_distributions(name):
    data, result = case(name)
    eta = data.eta(result.intercept, result.estimate.to_numpy())
    given = response(data, eta, result.dispersion or result.sigma)
    fitted, residuals = lines(result.plot_residuals())["rows"]
    trials = 1 if data.trials is None else data.trials
    assert_allclose(fitted * trials, given.mean())
    if data.family == "gaussian":
        assert_allclose(residuals, (data.y - eta) * np.sqrt(data.weights))
    else:
        within = (stats.norm.cdf(residuals) - given.cdf(data.y - 1)) / given.pmf(data.y)
        assert (
            0 < within.min() < within.max() < 1 and stats.kstest(within, "uniform").pvalue > 0.001
        )

    extra = {"weights": data.weights} if data.family == "gaussian" else {"trials": data.trials}
    new = result.predict_draws(data.X, data.offset, **extra)
    assert new["y"].dims == ("chain", "draw", "row") and new["y"].shape == (2, 250, 80)
    draws = {key: values.to_numpy() for key, values in result.idata.posterior.items()}
    scale = draws.get("sigma", draws.get("dispersion", np.ones(1)))[..., None]
    given = response(data, data.eta(draws["intercept"], draws["beta"]), scale)
    assert_allclose(new["mean"] * trials, given.mean())
    uniform = given.cdf(new["y"])
    if data.family != "gaussian":
        uniform -= np.random.default_rng(0).random(uniform.shape) * given.pmf(new["y"])
    assert stats.kstest(uniform.ravel(), "uniform").pvalue > 0.001


def test_a_count_far_in_the_tail_keeps_a_finite_residual():
    counts = np.r_[80, np.ones(59)]
    fitted, residuals = lines(quietly(X, counts, family="poisson", lam=1e6).plot_residuals())[
        "rows"
    ]
    bounds = stats.norm.isf(stats.poisson.sf([79, 80], fitted[0]))
    assert 9 < bounds[0] < residuals[0] < bounds[1]


@pytest.mark.parametrize("name", ["ridge", "elastic_net", "group_lasso", "poisson", "dispersed"])
def test_the_share_explained_is_statsmodels(name):
    data, result = case(name)
    families, trials = sm.families, 1 if data.trials is None else data.trials
    family = {
        "gaussian": families.Gaussian(),
        "poisson": families.Poisson(),
        "learned": families.NegativeBinomial(alpha=1 / (result.dispersion or 1)),
    }.get(data.family, families.Binomial())
    share, w = data.y / trials, data.weights * trials
    null = sm.GLM(share, np.ones(80), family, offset=data.offset, var_weights=w).fit().deviance
    mean = family.fitted(data.eta(result.intercept, result.estimate.to_numpy()))
    own, found = family.deviance(share, mean, w), result.fit_statistics().to_numpy()
    assert_allclose(found[:2], [1 - own / null, own / 80], rtol=1e-6)
    assert found[2] < found[0] and found[2] == pytest.approx(1 - 80 * found[3] / null)


def test_held_out_predictions_are_scikit_learns_and_give_the_error_and_the_bins():
    result, predicted, errors = quietly(X, y, lam=5), np.empty(60), []
    for test, eta, *_ in result._cross_validated().folds:
        train = np.setdiff1d(np.arange(60), test)
        predicted[test] = Ridge(5 * 0.9).fit(X[train], y[train]).predict(X[test])
        assert_allclose(eta, predicted[test])
        errors.append(np.mean((y - predicted)[test] ** 2))
    found = result.fit_statistics()
    assert_allclose(found[["cv_mse", "cv_mse_se"]], [np.mean(errors), stats.sem(errors)])
    bins = np.argsort(predicted).reshape(4, 15)
    drawn = result.plot_calibration(4).lines[0].get_xydata().T
    assert_allclose(drawn, [predicted[bins].mean(axis=1), y[bins].mean(axis=1)])
    gaps = stats.ttest_1samp((y - predicted)[bins], 0, axis=1).confidence_interval()
    table = calibration(result._analysis, result._cross_validated(), 4)[""]
    assert_allclose(table[["low", "high"]].T, drawn[0] + gaps)


def test_binomial_bins_have_wilsons_interval_whatever_the_weights_scale():
    labels = (y + 2 * np.random.default_rng(0).normal(size=60) > y.mean()) * 1
    result, predicted = quietly(X, labels, family="binomial", lam=2), np.empty(60)
    for test, *_ in result._cross_validated().folds:
        train = np.setdiff1d(np.arange(60), test)
        model = logistic(2 * len(train) / 60, tol=1e-10).fit(X[train], labels[train])
        predicted[test] = model.predict_proba(X[test])[:, 1]
    events = labels[np.argsort(predicted)].reshape(3, 20).sum(axis=1)
    expected = [stats.binomtest(k, 20).proportion_ci(method="wilson") for k in events]
    weights = {"weights": np.full(60, 0.01), "weight_kind": "precision"}
    light = quietly(X, labels, family="binomial", lam=0.02, **weights)
    for each in (result, light):
        assert_allclose(
            calibration(each._analysis, each._cross_validated(), 3)[""][["low", "high"]],
            expected,
            atol=1e-12,
        )


def test_bins_allow_for_clusters():
    clusters = np.arange(60) // 3
    result = quietly(X, y, lam=5, clusters=clusters)
    predicted = np.empty(60)
    for test, eta, *_ in result._cross_validated().folds:
        predicted[test] = eta
    rows = np.argsort(predicted)[:30]
    options = {"cov_type": "cluster", "cov_kwds": {"groups": clusters[rows]}, "use_t": True}
    gap = sm.OLS((y - predicted)[rows], with_ones(X)[rows, :1]).fit(**options).conf_int()[0]
    first = calibration(result._analysis, result._cross_validated(), 2)[""].iloc[0]
    assert_allclose(first[["low", "high"]] - first["predicted"], gap)


def test_lam_is_chosen_afresh_in_each_fold():
    result, errors = quietly(X, y, lam="cv", cv=KFold(3)), []
    for train, test in KFold(3).split(X):
        inner = quietly(X[train], y[train], lam="cv", cv=KFold(3))
        errors.append(np.mean((y[test] - inner.predict(X[test])["estimate"]) ** 2))
    assert result.fit_statistics()["cv_mse"] == pytest.approx(np.mean(errors))


@pytest.mark.parametrize("cv", [LeaveOneOut(), RepeatedKFold(n_splits=3, n_repeats=3)])
def test_the_errors_se_counts_each_row_once(cv):
    result = quietly(X[:18], y[:18], lam="cv", cv=cv)
    errors = [np.mean((y[test] - eta) ** 2) for test, eta, *_ in result._cross_validated().folds]
    folds = 18 if isinstance(cv, LeaveOneOut) else 3
    assert result.fit_statistics()["cv_mse_se"] == pytest.approx(
        np.std(errors) / (folds - 1) ** 0.5
    )


def test_each_fold_chooses_lam_with_the_groups_that_it_has():
    groups = np.arange(60) % 4
    one_each, default = (quietly(X, y, cv=cv, groups=groups).fit_statistics() for cv in (4, None))
    assert one_each["cv_mse"] == default["cv_mse"] > default["mse"]
    with pytest.warns(UserWarning, match="need 3 groups"):
        statistics = quietly(X, y, groups=groups % 2).fit_statistics()
    assert np.isnan(statistics["cv_mse"]) and statistics["r2"] > 0.5
