"""Tables show a factor's levels against a reference, as R's and statsmodels' do."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import bayesridge as br

OURS = ["confidence_estimate", "confidence_se", "p_value"]


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": rng.choice([*"abc"], 150), "h": rng.choice([*"uv"], 150)})
    frame["x"], frame["z"] = rng.normal(size=(2, 150))
    slope = frame["g"].map({"a": 0, "b": 1, "c": -1})
    return frame.assign(y=slope * (1 + frame["x"]) + (frame["h"] == "v") + rng.normal(size=150))


def treatment_coded(formula, frame):
    fit = smf.ols(formula, frame).fit()
    table = pd.concat([fit.params, fit.bse, fit.pvalues], axis=1)
    return table.rename(lambda name: name.replace("[T.", "[").replace("Intercept", "intercept"))


@pytest.mark.parametrize(
    "terms", ["g + x", "g * x", "g * h", "g * h * x", "g + g:x", "g:x + z", "0 + g + h", "g + g:h"]
)
@pytest.mark.parametrize("free", [False, True])
def test_the_table_is_the_treatment_coded_model(trial, terms, free):
    unpenalized = ["g"] if free and terms != "g:x + z" else None
    result = br.compare(f"y ~ {terms}", trial, tau=1, errors="model", unpenalized=unpenalized)
    table, expected = result.summary(), treatment_coded(f"y ~ {terms}", trial)
    assert_allclose(table.loc[expected.index, OURS], expected, rtol=1e-7, atol=1e-12)
    references = table.drop(expected.index)
    assert (references[["estimate", "mean", "credible_low", "confidence_high"]] == 0).all(axis=None)
    assert references["p_value"].isna().all()


def test_another_reference_changes_the_table_and_nothing_else(trial):
    result = br.compare("y ~ g * x", trial, errors="model")
    reordered = trial.assign(g=pd.Categorical(trial["g"], ["c", "a", "b"]))
    other = br.compare("y ~ g * x", reordered, errors="model")
    table = result.summary(reference={"g": "c"})
    assert_allclose(table, other.summary().loc[table.index], rtol=1e-6, atol=1e-9)
    assert_allclose(result.estimate, other.estimate[result.estimate.index], rtol=1e-6)
    assert_allclose(result.predict(trial[:5]), other.predict(trial[:5]), rtol=1e-6)
    assert_allclose(result.summary(reference=False)["estimate"][1:], result.estimate)


def test_a_row_is_the_difference_of_the_draws(trial):
    result = br.compare(trial[["g", "x"]], trial["y"], penalty="lasso", errors="model")
    beta = result.idata["posterior"]["beta"]
    difference = (beta.sel(feature="g[c]") - beta.sel(feature="g[a]")).values
    row = result.summary().loc["g[c]"]
    assert_allclose(row[["credible_low", "credible_high"]], np.quantile(difference, [0.025, 0.975]))
    assert row["estimate"] == result.estimate["g[c]"] - result.estimate["g[a]"]


def test_family_history_has_its_odds_ratio(data_folder):
    heart = pd.read_csv(data_folder / "heart.csv")
    heart["famhist"] = np.where(heart["famhist"].isin([1, "Present"]), "Present", "Absent")
    result = br.compare(heart.drop(columns="chd"), heart["chd"], family="binomial")
    ratios = result.summary(exponentiate=True)
    row = ratios.loc["famhist[Present]"]
    assert ratios.loc["famhist[Absent]", "estimate"] == 1
    assert row["confidence_estimate"] == pytest.approx(2.5231, abs=1e-3)  # R's glm
    assert 1.3 < row["credible_low"] < 2 < row["mean"] < 2.6 < row["credible_high"] < 3.8
    assert len(re.findall(r"famhist\[Absent\] +reference\n", result.report("full") + "\n")) == 2
    assert "famhist{[}Absent] & reference" in result.to_latex()


def test_every_level_of_quine_has_a_confidence_interval(table):
    result = br.compare("Days ~ Eth + Sex + Age + Lrn", table("quine"), family="negative_binomial")
    summary = result.summary()
    assert summary["confidence_low"].notna().all() and summary["p_value"].notna().sum() == 7


def test_studies_follow_the_reference(trial):
    result = br.compare("y ~ g + x", trial, tau=1, sigma=1, errors="model")
    study = result.coverage(true_beta={"g[a]": 1, "g[b]": 3}).table
    assert study["true_beta"].tolist() == [0, 2, -1, 0]
    assert_allclose(study["confidence"][1:], 0.95)
    swept = result.sensitivity([1]).table.loc[1.0]
    assert_allclose(swept, result.summary())


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ({"gg": "a"}, "not a factor"),
        ({"x": 0}, "not a factor"),
        ({"g": "d"}, "'a', 'b'"),
        ("a", "a level for"),
    ],
)
def test_a_wrong_reference_is_named(trial, reference, message):
    with pytest.raises((TypeError, ValueError), match=message):
        br.compare("y ~ g + x", trial, tau=1).summary(reference=reference)
