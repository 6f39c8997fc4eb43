import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import bayesridge as br
from tests.plain import PENALTIES, coefficients, dense_ridge

FORMULA = "y ~ a + np.log(b) + C(region)"
NEW = pd.DataFrame(
    {"region": ["south", "east"], "b": [2.0, 3.0], "a": [0.0, 1.0]}, index=["p", "q"]
)


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame.copy,
        pl.from_pandas,
        pa.table,
        pd.DataFrame.convert_dtypes,
        lambda f: f.astype({"region": "category"}),
    ],
)
def test_a_formula_and_a_table_give_one_unscaled_column_per_level(survey, convert):
    numbers = np.column_stack([survey["a"], np.log(survey["b"])])
    X = np.column_stack([numbers, pd.get_dummies(survey["region"])])
    expected = dense_ridge(X, survey["y"].to_numpy(), 3 * np.r_[numbers.var(axis=0), 1, 1, 1])[0]
    fit = br.ridge(FORMULA, convert(survey), 3, standardize=True)
    assert_allclose(coefficients(fit), expected)
    assert fit.estimate.index[-1] == "C(region)[south]"
    table = convert(survey[["a", "b", "region"]].assign(b=numbers[:, 1]))
    assert_allclose(coefficients(br.ridge(table, survey["y"], 3, standardize=True)), expected)
    assert_allclose(
        fit.predict(NEW),
        np.array([[1, 0, np.log(2), 0, 0, 1], [1, 1, np.log(3), 1, 0, 0]]) @ expected,
    )


@pytest.mark.parametrize("penalty", PENALTIES)
def test_the_fit_does_not_depend_on_the_order_of_levels(survey, penalty):
    turned = survey.astype({"region": pd.CategoricalDtype(["south", "unused", "east", "north"])})
    one, other = (br.compare("y ~ a + region", f, lam=2, penalty=penalty) for f in (survey, turned))
    assert one.check and other.check
    assert_allclose(other.estimate[one.estimate.index], one.estimate)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_a_contrast_of_levels_has_all_three_intervals(survey, penalty):
    result = br.compare(FORMULA, survey, tau=1, penalty=penalty, weights="w", errors="model")
    north, east = "C(region)[north]", "C(region)[east]"
    row = result.contrast({north: 1, east: -1}).iloc[0]
    peer = smf.wls(FORMULA, survey, weights=survey["w"]).fit().conf_int().loc["C(region)[T.north]"]
    assert_allclose(row[["confidence_low", "confidence_high"]], peer)
    beta = result.idata.posterior["beta"]
    draws = beta.sel(feature=north) - beta.sel(feature=east)
    assert_allclose(
        row[["credible_low", "credible_high"]], np.quantile(draws, [0.025, 0.975]), atol=0.04
    )
    assert (
        row["sampling_low"] < result.estimate[north] - result.estimate[east] < row["sampling_high"]
    )
    symmetric = result.summary(reference=False)
    assert np.isnan(symmetric.loc[north, "p_value"])
    assert_allclose(result.summary().loc[north, row.index], row)
    assert_allclose(result.contrast({"intercept": 1}).iloc[0], symmetric.iloc[0, :-1])


def test_an_unpenalized_factor_has_a_reference_level(survey):
    result = br.compare(FORMULA, survey, tau=1e4, unpenalized=["region"])
    table, peer = result.summary(), smf.ols(FORMULA, survey).fit()
    assert result.check and table.loc["C(region)[east]", "estimate"] == 0
    assert_allclose(
        table.loc["C(region)[south]", ["estimate", "confidence_se"]],
        [peer.params.iloc[2], peer.bse.iloc[2]],
        rtol=1e-6,
    )
    rates = (
        result.coverage({"C(region)[east]": 5, "a": 1}, repeats=200).table["confidence"].dropna()
    )
    assert_allclose(rates, 0.95, atol=0.05)


@pytest.mark.parametrize("formula", [True, False])
def test_predict_matches_by_name_and_names_what_is_wrong(survey, formula):
    data = (
        ("y ~ a + b + C(region)", survey)
        if formula
        else (survey[["a", "b", "region"]], survey["y"])
    )
    result = br.compare(*data, tau=1)
    table = result.predict(NEW.assign(extra="ignored"))
    assert table.index.tolist() == ["p", "q"]
    assert_allclose(table, result.predict(pl.from_pandas(NEW[["a", "b", "region"]])))
    assert result.predict(NEW.iloc[:0]).empty
    for bad, message in (
        (NEW.drop(columns="b"), "lacks the column 'b'"),
        (NEW.assign(region="west"), "'region' has the level 'west'"),
        (NEW.assign(a=[1, np.nan]), "'a' has missing"),
        (NEW.assign(a=["1,5", "2"]), "'a' holds text"),
    ):
        with pytest.raises(ValueError, match=message):
            result.predict(bad)


def test_stateful_transforms_interactions_and_dots(survey):
    fit = br.ridge("np.log(b) ~ scale(a) + a:region + bs(w, df=4)", survey, 1)
    assert_allclose(fit.predict(survey.iloc[:3]), fit.predict(survey)[:3])
    assert ((np.log(survey["b"]) - fit.predict(survey)) ** 2).sum() == pytest.approx(fit.rss)
    assert br.ridge("y ~ . - region", survey, 1, weights="w").estimate.index.tolist() == ["a", "b"]
    assert br.ridge("y ~ a - 1", survey, 1).intercept == 0
    odd = survey.rename(columns={"a": "Sepal.Length", "b": "my b"})
    assert_allclose(
        br.ols("y ~ Sepal.Length + `my b`", odd).estimate, br.ols("y ~ a + b", survey).estimate
    )


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a + regoin", "Did you mean 'region'"),
        ("y ~ np.log(a)", r"'np.log\(a\)' has missing.*transform"),
        ("a + b", "must have the form"),
        ("y + b ~ a", "one numeric response"),
        ("region ~ a", "'region' holds text"),
        ("y ~ a + (", "cannot be evaluated"),
        ("y ~ np.where(a > 0, 'high', 'low')", "C\\(...\\) around text"),
        ("y ~ 1", "no predictors"),
        ("y ~ a + price", "'price' holds text"),
        ("y ~ a + gap", "'gap' has missing"),
    ],
)
def test_a_bad_formula_names_its_cause(survey, formula, message):
    frame = survey.assign(price=["1,5", "2,5"] * 40, gap=survey["a"].where(survey["a"] > 0))
    with pytest.raises(ValueError, match=message):
        br.ridge(formula, frame, 1)


def test_only_the_columns_in_a_formula_count_as_missing(survey):
    frame = survey.assign(unused=np.nan, region=survey["region"].where(survey.index > 1))
    result = br.compare(FORMULA, frame, tau=1, missing="drop")
    assert_allclose(result.summary(), br.compare(FORMULA, survey.iloc[2:], tau=1).summary())


@pytest.mark.parametrize("term", ["I(b - b.mean())", "I(b / b.max())", "b.rank()"])
def test_predict_refuses_a_term_that_new_rows_would_change(survey, term):
    with pytest.raises(ValueError, match="statistic of a whole column"):
        br.ols(f"y ~ {term}", survey).predict(NEW)


def test_integers_booleans_and_level_order_in_formulas(survey):
    frame = survey.assign(year=np.arange(80) % 4 + 2000, up=survey["a"] > 0, big=survey["b"] > 3)
    powered = br.ols((frame["year"] * 1.0) ** 6, frame["y"]).rss
    assert br.ols("y ~ I(year**6)", frame).rss == pytest.approx(powered)
    fit = br.ridge(
        "y ~ C(year) + I(up & big) + up + region.map({'east': 1, 'north': 2, 'south': 5})", frame, 1
    )
    assert fit.estimate.index[0] == "C(year)[2000]" and len(fit.estimate) == 7
    assert_allclose(fit.predict(frame[:2].to_dict("records")), fit.predict(frame)[:2])
    ordered = "y ~ a + C(region, levels=['south', 'east', 'north'])"
    slopes = br.ridge(ordered, frame, 1, unpenalized="region").estimate
    assert slopes[slopes == 0].index.str.endswith("[south]").tolist() == [True]
