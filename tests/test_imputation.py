"""Completed tables, and the chained equations that make them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import bayesridge as br
from bayesridge.inputs.fitted_table import as_table, fitted_variables
from bayesridge.inputs.imputation import _ridge
from tests.results import quietly
from tests.test_stacked import study


def completed(count=5):
    """Copies of one table that differ in a third of a's values and a fifth of f's."""
    frame, tables = study(90), []
    frame = frame.assign(y=frame["a"] + frame["c"], hit=1 * (frame["grade"] > 0))
    for k in range(count):
        rng = np.random.default_rng(k)
        table = frame.copy()
        table.loc[::3, "a"] += rng.normal(size=30)
        table.loc[::5, "f"] = rng.choice(list("uvw"), 18)
        tables.append(table)
    return tables


def with_gaps():
    frame = completed(1)[0]
    return frame.assign(
        a=frame["a"].mask(frame.index % 4 == 0), f=frame["f"].mask(frame.index % 7 == 0)
    )


# mice 3.15's pool() of lm, glm, coxph and polr on completed(): estimate, se, df and fmi of a, f[w].
MICE = {
    "gaussian": [
        [0.65403015516, 0.13598891208, 11.9868572, 0.55744982172],
        [-0.068376057066, 0.32667168708, 26.528555891, 0.33651057039],
    ],
    "binomial": [
        [0.53089646309, 0.28839804698, 20.236876352, 0.40715261903],
        [-0.31504299479, 0.63439019736, 59.125921567, 0.14354632671],
    ],
    "cox": [
        [0.33326744544, 0.15680200009, 14.295518661, 0.46636288668],
        [0.64950885966, 0.39108232443, 36.393993359, 0.19415611219],
    ],
    "ordinal": [
        [0.45965139772, 0.25580619016, 18.503135898, 0.43060333712],
        [-0.36517217323, 0.54274580905, 76.757242067, 0.062150397168],
    ],
}
LEFT = {"gaussian": "y", "binomial": "hit", "cox": "Surv(time, event)", "ordinal": "grade"}


@pytest.mark.parametrize("family", LEFT)
def test_rubins_rules_are_mices(family):
    options = {
        "family": family,
        "errors": "model",
        "confidence": "ols" if family == "gaussian" else "ml",
    }
    table = quietly(f"{LEFT[family]} ~ a + b + f", completed(), tau=1, **options).summary()
    columns = ["confidence_estimate", "confidence_se", "confidence_df", "missing_information"]
    rtol = 1e-5 if family == "ordinal" else 1e-8  # polr's Hessian is numerical
    assert_allclose(table.loc[["a", "f[w]"], columns], MICE[family], rtol=rtol)
    estimate, se, df, _ = MICE[family][0]
    assert_allclose(table.loc["a", "confidence_high"], stats.t(df, estimate, se).ppf(0.975), rtol)


def test_the_posterior_is_the_mixture_of_the_tables_posteriors():
    tables, options = completed(), {"tau": 1, "sigma": 1, "errors": "model", "draws": 20_000}
    result = quietly("y ~ a + b", tables, **options)
    each = [quietly("y ~ a + b", table, **options) for table in tables]
    means, sds = np.transpose([own.summary()[["mean", "sd"]] for own in each], (2, 0, 1))
    table = result.summary()
    assert_allclose(table["estimate"], means.mean(axis=0))
    assert_allclose(table["sd"], np.sqrt((sds**2).mean(axis=0) + means.var(axis=0)), rtol=0.015)
    assert_allclose(
        stats.norm(means, sds).cdf(table["credible_low"]).mean(axis=0), 0.025, atol=0.003
    )
    assert result.check.error == max(own.check.error for own in result.imputations) < 1e-8
    assert_frame_equal(result.imputations[3].summary(), each[3].summary())
    new = tables[0][:3]
    assert_allclose(
        result.predict(new)["estimate"],
        np.mean([own.predict(new)["estimate"] for own in each], axis=0),
    )
    fits = [smf.ols("y ~ a + b", table).fit().params for table in tables]
    found = result.contrast({"intercept": 1, "a": 2})["confidence_estimate"]
    assert_allclose(found, np.mean(fits, axis=0) @ [1, 2, 0])


def test_chains_are_judged_within_each_table():
    tables = completed(2)
    tables[1]["a"] *= -1
    result = br.compare("y ~ a + b", tables, penalty="lasso", lam=1, progressbar=False)
    assert 0.4 < result.summary().loc["a", "prob_positive"] < 0.6  # and no warning of R-hat


def test_tables_come_in_any_form():
    tables = completed(3)
    expected = quietly("y ~ a + b + f", tables, tau=1, weights="w").summary()
    columns = [table[["a", "b", "f"]] for table in tables]
    y, w = tables[0]["y"], tables[0]["w"]
    for X, response in (
        (columns, y),
        (tuple(pl.DataFrame(each.to_dict("list")) for each in columns), [y] * 3),
    ):
        assert_frame_equal(quietly(X, response, tau=1, weights=w.to_numpy()).summary(), expected)


def test_imputation_undoes_the_bias_of_dropping_rows():
    rng = np.random.default_rng(0)
    z, f = rng.normal(size=4000), rng.choice(["p", "q"], 4000)
    x = 0.5 * z + rng.normal(size=4000)
    y = x + z + (f == "q") + rng.normal(size=4000)
    frame = pd.DataFrame({"x": x, "z": z, "f": f, "y": y})
    chance = 0.8 / (1 + np.exp(-1.5 * (y - y.mean())))
    frame = frame.assign(
        x=frame["x"].mask(rng.random(4000) < chance),
        f=frame["f"].mask(rng.random(4000) < chance / 2),
    )
    before, slopes = frame.copy(), ["x", "z", "f[q]"]
    filled = quietly("y ~ x + z + f", frame, missing="impute", imputations=10).summary().loc[slopes]
    dropped = quietly("y ~ x + z + f", frame, missing="drop").summary().loc[slopes]
    assert (abs(filled["confidence_estimate"] - 1) < 3 * filled["confidence_se"]).all()
    assert dropped.loc["x", "confidence_high"] < 0.97
    assert 0.2 < filled.loc["x", "missing_information"] < 0.8
    assert_frame_equal(frame, before)


def test_only_the_predictors_gaps_are_filled():
    frame = with_gaps()
    frame.loc[1:2, "y"] = np.nan
    result = quietly("y ~ a + np.exp(b) + f", frame, missing="impute", imputations=3)
    assert "2 incomplete rows" in result.report("full") and "Rubin" in result.methods()
    kept, tables = frame.dropna(subset="y").reset_index(), []
    for own in result.imputations:
        tables.append(as_table(fitted_variables(own._analysis.data, "")))
        for name in "abf":
            assert ((tables[-1][name].astype(object) == kept[name]) == kept[name].notna()).all()
    assert (tables[0]["a"] != tables[1]["a"]).sum() > 20
    again = quietly("y ~ a + np.exp(b) + f", frame, missing="impute", imputations=3)
    assert_frame_equal(again.summary(), result.summary())
    whole = completed(1)[0]
    assert_frame_equal(
        quietly("y ~ a", whole, missing="impute").summary(), quietly("y ~ a", whole).summary()
    )


MODELS = {
    "lasso": ("y ~ a * f + b", {"penalty": "lasso", "weights": "w", "clusters": "g"}),
    "terms": ("y ~ f + s(a, k=5) + (1 | g)", {}),
    "pooled": ("hit ~ a + f + (1 | g)", {"family": "binomial", "tau": 1}),
    "counts": ("time ~ a + f", {"family": "negative_binomial", "exposure": "w", "tau": 1}),
    "cox": ("Surv(time, event) ~ a + f", {"family": "cox", "tau": 1, "errors": "robust"}),
    "classes": ("kind ~ a + f", {"family": "multinomial", "prior": "horseshoe", "lam": 1}),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_combined_result_does_what_one_does_and_is_saved(name, tmp_path):
    (formula, options), new = MODELS[name], completed(1)[0][:3]
    result = quietly(formula, with_gaps(), missing="impute", imputations=2, **options)
    result.save(tmp_path / "result.nc")
    loaded = br.load(tmp_path / "result.nc", allow_formula=True)
    given = {"times": [2, 4]} if name == "cox" else {}
    found = result.predict(new, **given)
    assert result.check is None or result.check
    assert (found["credible_low"] < found["estimate"]).all() and found.notna().all().all()
    for other in (loaded, pickle.loads(pickle.dumps(result))):
        assert_frame_equal(other.predict(new, **given), found, rtol=1e-5)
    assert 0 <= result.test("f" if name != "lasso" else "b")["p_value"] <= 1
    each = [own.marginal_effects("a")["confidence_estimate"] for own in result.imputations]
    assert_allclose(result.marginal_effects("a")["confidence_estimate"], np.mean(each, axis=0))
    assert result.validate(2).table["held_out"].notna().all()
    assert "<img" in result.to_html()


def test_the_error_for_gaps_offers_both_remedies():
    frame = with_gaps()
    with pytest.raises(
        ValueError, match=r'"drop" to leave out the 32 incomplete rows.*"impute"\) to keep them'
    ):
        br.compare("y ~ a + f", frame)
    with pytest.raises(ValueError, match=r"the 23 incomplete rows.*fills in only predictors"):
        br.compare(frame[["b"]], frame["a"])


def test_what_cannot_be_combined_is_refused_by_name():
    tables, frame = completed(2), with_gaps()
    result = quietly("y ~ a + b", tables, tau=1)
    calls = {
        "Only compare": lambda: br.fit("y ~ a", frame, 1, missing="impute"),
        "list of completed": lambda: br.effect("y ~ a + b", tables, of="a"),
        "has one table": lambda: br.compare("y ~ a", tables[:1]),
        "another order": lambda: br.compare("y ~ a", [tables[0], tables[1][::-1]], 1),
        "marks a gap": lambda: quietly("y ~ f", frame.fillna({"f": "NA"}), missing="impute"),
        "Table 2 differs": lambda: br.compare("y ~ a", [tables[0], tables[1][1:]], 1),
        "imputations counts": lambda: br.compare("y ~ a", frame, missing="drop", imputations=3),
        "frequency": lambda: br.compare(
            "y ~ a", frame, missing="impute", weights="w", weight_kind="frequency"
        ),
        "'a' is empty": lambda: br.compare("y ~ a + b", frame.assign(a=np.nan), missing="impute"),
        "path belongs.*result.imputations": lambda: result.path,
        "log_likelihood belongs": lambda: result.to_arviz(log_likelihood=True),
        "imputed response": lambda: quietly("a ~ b", tables, tau=1).validate(),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_a_curved_effect_is_imputed_without_bias():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(-2, 2, 2000), rng.normal(size=2000)
    frame = pd.DataFrame({"x": x, "z": z, "y": x**2 + z / 2 + rng.normal(0, 0.5, 2000)})
    frame.loc[rng.random(2000) < 0.3, "x"] = np.nan
    table = quietly("y ~ x + I(x**2) + z", frame, missing="impute", imputations=5).summary()
    errors = table["confidence_estimate"] - [0, 0, 1, 0.5]
    assert (errors.abs() < 3 * table["confidence_se"]).all()


def test_donated_residuals_have_the_noises_variance_despite_many_predictors():
    rng, found = np.random.default_rng(0), []
    for _ in range(100):
        X, weights = rng.normal(size=(100, 20)), rng.exponential(size=100)
        residuals = _ridge(X, weights > 0, X[:, 0] + rng.normal(size=100), weights)[1]
        found.append(np.average(residuals**2, weights=weights))
    assert np.mean(found) == pytest.approx(1, abs=0.07)
