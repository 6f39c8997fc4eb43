"""Held-out performance, against scikit-learn, statsmodels and pairs counted one by one."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn import metrics
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesridge as br
from bayesridge.studies import held_out
from bayesridge.studies.concordance import pair_totals
from tests.reference import logistic
from tests.results import quietly
from tests.test_marginal_effects import FRAME


def test_a_binary_models_measures_are_the_peers():
    X, y, folds = FRAME[["a", "b", "c"]], FRAME["hit"], KFold(5, shuffle=True, random_state=1)
    result = quietly(X, y, family="binomial", lam=5, standardize=True)
    found = result.validate(folds)
    model = make_pipeline(StandardScaler(), logistic(4, tol=1e-12))
    p = cross_val_predict(model, X, y, cv=folds, method="predict_proba")[:, 1]
    assert_allclose(found.predictions["predicted"], p, rtol=1e-5)
    aucs = [(metrics.roc_auc_score(y[i], p[i]), y[i].var()) for _, i in folds.split(X)]
    slope = sm.Logit(y, sm.add_constant(special.logit(p))).fit(disp=0, cov_type="HC0")
    level = sm.Logit(y, np.ones(200), offset=special.logit(p)).fit(disp=0)
    expected = {
        "auc": np.average(np.array(aucs)[:, 0], weights=np.array(aucs)[:, 1]),
        "brier": metrics.brier_score_loss(y, p),
        "log_loss": metrics.log_loss(y, p),
        "calibration_slope": slope.params.iloc[1],
        "calibration_intercept": level.params.iloc[0],
    }
    assert_allclose(found.table["held_out"], list(expected.values()), rtol=1e-4, atol=1e-6)
    half = stats.t.ppf(0.975, 199) * slope.bse.iloc[1] * np.sqrt(200 / 199)
    assert_allclose(found.table.loc["calibration_slope", "high"], slope.params.iloc[1] + half, 1e-4)
    own = result.predict(X)["estimate"]
    assert_allclose(found.table.loc["auc", "apparent"], metrics.roc_auc_score(y, own))
    assert len(found.plot()) == 2


def test_the_aucs_interval_is_delongs():
    found = quietly("hit ~ a", FRAME[:60], family="binomial", tau=1).validate(LeaveOneOut())
    y, p = found.predictions["observed"] == 1, found.predictions["predicted"].to_numpy()
    wins = p[y][:, None] > p[~y]
    se = np.sqrt(wins.mean(axis=1).var() / y.sum() + wins.mean(axis=0).var() / (~y).sum())
    half = stats.t.ppf(0.975, 59) * se * np.sqrt(60 / 59) / wins.mean() / (1 - wins.mean())
    expected = special.expit(special.logit(wins.mean()) + np.array([0, -half, half]))
    assert_allclose(found.table.loc["auc"].iloc[1:], expected)


def test_pairs_are_counted_with_ties_weights_and_late_entry():
    rng = np.random.default_rng(0)
    start, score, w = rng.integers(0, 9, 70), rng.integers(0, 12, 70), rng.uniform(1, 2, 70)
    stop, event = start + rng.integers(1, 9, 70), rng.random(70) < 0.6
    outlives = (stop > stop[:, None]) | ((stop == stop[:, None]) & ~event)
    pairs = np.outer(w * event, w) * outlives * (start < stop[:, None])
    agreeing = pairs * (1 + np.sign(score[:, None] - score)) / 2
    expected = [(each + each.T).sum(axis=1) for each in (agreeing, pairs)]
    assert_allclose(pair_totals(start, stop, 1.0 * event, score, w), expected, atol=1e-10)


def test_a_numeric_models_measures_include_its_offset():
    found = quietly("y ~ a + c", FRAME, offset="b", weights="w").validate()
    y, p, w = FRAME["y"], found.predictions["predicted"], FRAME["w"]
    expected = {
        "rmse": np.average((y - p) ** 2, weights=w) ** 0.5,
        "mae": np.average(abs(y - p), weights=w),
        "r2": metrics.r2_score(y, p, sample_weight=w),
        "calibration_slope": sm.WLS(y, sm.add_constant(p), w).fit().params.iloc[1],
        "calibration_intercept": np.average(y - p, weights=w),
    }
    assert_allclose(found.table.loc[list(expected), "held_out"], list(expected.values()))
    assert_allclose(found.predictions["observed"], y)


def test_a_cox_models_slope_is_that_of_its_held_out_hazards():
    found = quietly("Surv(time, event) ~ a + c", FRAME, family="cox").validate()
    rows = found.predictions
    fit = sm.PHReg(rows["time"], rows[["log_hazard"]], rows["event"], ties="efron").fit()
    assert_allclose(found.table.loc["calibration_slope", "held_out"], fit.params[0], rtol=1e-6)
    assert 0.55 < found.table.loc["concordance", "held_out"] < 0.8


@pytest.mark.parametrize(
    ("y", "family"),
    [
        ("grade", "ordinal"),
        ("kind", "multinomial"),
        ("time", "negative_binomial"),
        ("time", "gamma"),
    ],
)
def test_every_family_agrees_with_fit_statistics(y, family):
    result = quietly(f"{y} ~ a + c", FRAME, family=family, tau=1)
    found, statistics = result.validate(), result.fit_statistics()
    table = found.table
    deviance = 2 * table.loc["log_loss"] if "log_loss" in table.index else table.loc["deviance"]
    assert_allclose(deviance.iloc[:2], statistics[["deviance", "cv_deviance"]])
    assert table.eval("low < held_out < high").all()
    found.plot()[0].figure.canvas.draw()


def test_trials_and_frequencies_are_repeated_rows():
    rows = FRAME.loc[FRAME.index.repeat(FRAME["w"])]
    table = rows.groupby(["f", "d"])["hit"].agg(["sum", "size"]).reset_index()
    options = {"family": "binomial", "tau": 1, "standardize": False}
    expected, *others = (
        quietly("hit ~ f + d", rows, **options),
        quietly("hit ~ f + d", FRAME, weights="w", weight_kind="frequency", **options),
        quietly("sum ~ f + d", table, trials="size", **options),
    )
    expected = expected.validate().table
    for found in (each.validate().table for each in others):
        assert_allclose(found["apparent"], expected["apparent"], atol=1e-7)
        widths = [each.eval("high - low")["brier"] for each in (found, expected)]
        assert_allclose(*widths, rtol=0.1)


def test_noise_has_an_auc_of_a_half():
    found = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(60, 120)), rng.integers(0, 2, 60)
        found.append(
            quietly(X, y, family="binomial", confidence=None, draws=10).validate(5).table.loc["auc"]
        )
    found = pd.DataFrame(found)
    assert abs(found["held_out"].mean() - 0.5) < 3 * found["held_out"].sem()
    assert found["apparent"].min() > 0.9


def test_a_fold_imputes_without_the_responses_that_it_tests():
    frame, folds = FRAME.assign(a=FRAME["a"].mask(FRAME.index % 2 == 0)), KFold(2)
    other = frame.assign(y=frame["y"].where(frame.index >= 100, -frame["y"]))
    first, second = (
        quietly("y ~ a + c", each, missing="impute", imputations=2)
        .validate(folds)
        .predictions["predicted"]
        for each in (frame, other)
    )
    assert_allclose(first[:100], second[:100])
    assert not np.allclose(first[100:], second[100:])


def test_levels_stay_whole_and_are_predicted_as_new():
    frame = FRAME.assign(site=FRAME["g"] // 2)
    found = quietly("hit ~ a + (1 | g) + (1 | site)", frame, family="binomial", tau=1).validate()
    assert (found.predictions["fold"].groupby(frame["site"]).nunique() == 1).all()
    found = quietly("hit ~ a + (1 | g)", frame, family="binomial", lam=1).validate()
    fit = quietly("hit ~ a + (1 | g)", frame[frame["g"] > 0], family="binomial", lam=0.9)
    z = fit.pooled["reml"].iloc[0] * special.ndtri((np.arange(2000) + 0.5) / 2000)
    expected = special.expit(fit.intercept + fit.estimate["a"] * frame["a"][0] + z).mean()
    assert_allclose(found.predictions["predicted"][0], expected, rtol=1e-3)
    assert "new levels of 'g'" in repr(found)


def test_the_folds_are_fitted_once(monkeypatch):
    result, fits = br.compare("y ~ a + c", FRAME), []
    monkeypatch.setattr(
        held_out, "subset", lambda *given, f=held_out.subset: fits.append(1) or f(*given)
    )
    result.validate(), result.validate(10), result.fit_statistics(), result.plot_calibration()
    assert len(fits) == 10
