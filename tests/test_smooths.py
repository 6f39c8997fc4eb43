"""Smooths. The references are mgcv 1.8-41, with s(x, bs="cr") and method="REML"."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import make_smoothing_spline

import bayesridge as br
from tests.pooled_cases import quick
from tests.term_cases import FAMILIES, study

pytestmark = pytest.mark.filterwarnings("ignore:The draws may not represent")

NEW = pd.DataFrame({"t": [-2, 1, 5, 9, 12], "x": 1, "room": range(5)})
NEW["arm"] = ["control", "drug", "control", "drug", "drug"]


def half_widths(table):
    return (table.filter(like="confidence_high").iloc[:, 0] - table["estimate"]).to_numpy()


def wave(n=200, turns=1.0, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=n)
    return pd.DataFrame({"x": x, "y": rng.normal(np.sin(2 * np.pi * turns * x), noise)})


def test_mcycle_is_mgcvs(table):
    data, new = table("mcycle"), pd.DataFrame({"times": [5, 15, 20, 30, 45, 60]})
    result = quick("accel ~ s(times)", data, errors="model")
    found = result.predict(new)
    link = [-2.195849, -24.527844, -112.289085, 29.554282, 0.145026, 18.823881]
    se = np.array([9.167598, 4.726035, 6.479454, 7.542988, 8.599581, 27.102649])
    assert_allclose(found["estimate"], link, atol=1e-4)
    assert_allclose(half_widths(found), 1.9782 * se, 1e-3)
    assert result.smooths.loc["s(times)", "df"] == pytest.approx(11.784904, abs=1e-4)
    assert result.check

    # The noise is large only after the impact, and by default the band follows it.
    default = quick("accel ~ s(times)", data)
    ratios = half_widths(default.predict(new)) / half_widths(found)
    assert default.errors == "HC3" and ratios[3] > 1.2 and ratios[0] == pytest.approx(1)


def test_heart_is_mgcvs(data_folder):
    formula, data = "chd ~ s(age) + s(obesity) + famhist", pd.read_csv(data_folder / "heart.csv")
    result = quick(formula, data, family="binomial", penalty_factor=0)
    new = pd.DataFrame(
        {"age": [20, 40, 60, 66], "obesity": [20, 25, 30, 25], "famhist": [0, 1] * 2}
    )
    link = [-2.699421, -0.347051, -0.288704, 0.939400]
    assert_allclose(result.predict(new, scale="link")["estimate"], link, atol=1e-5)
    assert_allclose(result.smooths["df"], [1.951389, 1.533112], atol=1e-3)
    assert_allclose(result.smooths["p_value"], [0, 0.65], atol=0.02)
    assert result.check


@pytest.mark.parametrize(
    ("family", "terms", "df", "link"),
    [
        (
            "gaussian",
            "s(t, by=arm)",
            [1, 6.05021],
            [1.008668, 2.035909, 0.650430, 1.754817, -3.301292],
        ),
        (
            "gaussian",
            "s(t, k=10) + (1 | room)",
            [5.95061],
            [0.771789, 1.974222, -1.018124, 0.912237, -2.395482],
        ),
        ("poisson", "s(t)", [5.97614], [0.038189, 0.632639, 0.009533, 0.767671, 0.197486]),
        ("negative_binomial", "s(t)", None, [0.537074, 1.368719, 0.882705, 1.408701, 0.119636]),
    ],
)
def test_other_models_are_mgcvs_beyond_the_range_too(family, terms, df, link):
    result = quick(f"{FAMILIES[family]} ~ x + {terms}", study(), family=family, penalty_factor=0)
    assert_allclose(result.predict(NEW, scale="link")["estimate"], link, atol=1e-5)
    assert result.check
    if df:  # mgcv's negative binomial df rests on the expected information
        assert_allclose(result.smooths["df"], df, atol=1e-4)


def test_with_a_knot_at_each_value_it_is_the_smoothing_spline_at_its_lam():
    x = np.repeat(np.arange(12.0) ** 1.5, 4)
    data = pd.DataFrame({"x": x, "y": np.random.default_rng(1).normal(np.sin(x / 6), 0.3)})
    result, means = quick("y ~ s(x)", data), data.groupby("x")["y"].mean()
    spline = make_smoothing_spline(means.index, means, np.full(12, 4), result.smooths["lam"].item())
    assert_allclose(result.predict(data)["estimate"], spline(x), atol=1e-8)
    assert "12 knots" in result.methods()


def test_a_straight_truth_has_a_df_near_one_and_no_effect_is_rarely_significant():
    rng, found = np.random.default_rng(0), []
    for _ in range(25):
        x, z, noise = rng.normal(size=(3, 120))
        data = pd.DataFrame({"x": x, "z": z, "y": x + noise})
        found.append(quick("y ~ s(x, k=8) + s(z, k=8)", data, draws=10, errors="model").smooths)
    line, nothing = (pd.concat(found).loc[name] for name in ("s(x)", "s(z)"))
    assert line["df"].median() < 1.05 and line["p_value"].max() < 1e-6
    assert (nothing["p_value"] < 0.05).sum() <= 4 and nothing["p_value"].median() < 0.8


@pytest.mark.parametrize(
    ("turns", "k", "cause"), [(2.5, 7, "degrees of freedom"), (9, 5, "pattern")]
)
def test_too_few_knots_are_said(turns, k, cause):
    data = wave(400, turns)
    with pytest.warns(br.BayesRidgeWarning, match=rf"k = {k} is too small for s\(x\).*{cause}"):
        quick(f"y ~ s(x, k={k})", data)
    assert "too small" not in str(quick("y ~ s(x, k=80)", data))


def test_units_and_origin_do_not_matter():
    data = wave()
    far = data.assign(x=1.7e12 + 1e9 * data["x"])
    first, second = quick("y ~ s(x)", data), quick("y ~ s(x)", far)
    assert second.check
    assert_allclose(second.smooths[["df", "p_value"]], first.smooths[["df", "p_value"]], 1e-3)
    assert_allclose(second.predict(far)["estimate"], first.predict(data)["estimate"], atol=1e-5)


def test_no_table_shows_the_basis_or_its_line():
    result = quick("y ~ x + z + s(t)", study(), penalty="lasso", draws=None)
    sweep = result.sensitivity([0.1, 1])
    tables = result.estimate, result.mode, result.selection(), result.path.estimate.T
    assert [each.index.tolist() for each in tables] == [["x", "z"]] * 4
    assert result.summary(True).index.tolist() == sweep.table.loc[1].index.tolist()
    assert result.summary().index.tolist() == ["intercept", "x", "z"]
    assert [label.get_text() for label in result.plot_intervals().get_yticklabels()] == ["x", "z"]
    for text in (
        result.report("full"),
        str(sweep),
        result.methods(),
        result.to_latex(),
        result.report("full")._repr_html_(),
    ):
        assert ".line" not in text and "s(t)[" not in text
    assert result.report("full").count("s(t)") == result.to_latex().count("s(t)") == 1
    assert result.test("t")["p_value"] == result.smooths["p_value"].item()


def test_clusters_widen_a_curve_along_which_whole_clusters_lie():
    rng, cluster = np.random.default_rng(0), np.arange(1200) // 20
    x = rng.uniform(size=60)[cluster] + rng.normal(0, 0.001, 1200)
    y = 3 * x + rng.normal(size=60)[cluster] + rng.normal(size=1200)
    data = pd.DataFrame({"x": x, "y": y, "cluster": cluster})
    clustered = quick("y ~ s(x, k=4)", data, clusters="cluster", draws=500).curve("x")
    # So many rows know each cluster's mean, which leaves 60 points with a variance of 1.05.
    means = quick("y ~ s(x, k=4)", data.groupby("cluster").mean()).curve("x")
    assert 0.8 < np.median(half_widths(clustered) / half_widths(means)) < 1.7
    credible = (clustered["credible_high"] - clustered["credible_low"]) / 2
    assert_allclose(credible, half_widths(clustered), 0.2)


def test_few_clusters_can_show_a_strong_curve():
    data = wave(200, 1.5, 1).assign(cluster=np.arange(200) // 20)
    assert quick("y ~ s(x)", data, clusters="cluster").smooths["p_value"].item() < 0.02


def test_an_outlier_in_x_does_not_flatten_the_posterior():
    data, new = wave(), pd.DataFrame({"x": [0.25, 0.75]})
    far = data.assign(x=data["x"].mask(data.index == 0, 1e7))
    clean, found = (quick("y ~ s(x)", each, draws=500).predict(new) for each in (data, far))
    assert_allclose(found, clean, atol=0.06)


@pytest.mark.parametrize("seed", range(5))
def test_a_very_skewed_x_is_fitted(seed):
    logs, noise = np.random.default_rng(seed).normal(size=(2, 300))
    data = pd.DataFrame({"x": np.exp(3 * logs), "y": 3 * logs + noise})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "k = 20 is too small")
        result = quick("y ~ s(x)", data)
    assert result.check and 0.85 < result.sigma < 1.4


def test_an_exact_line_is_refused():
    with pytest.raises(ValueError, match="fit y exactly"):
        quick("y ~ s(x)", wave().eval("y = 2 * x"))


def test_a_plain_term_of_the_same_variable_joins_the_smooth():
    data = wave()
    with pytest.warns(br.BayesRidgeWarning, match=r"s\(x\) holds a straight line, so 'x' is part"):
        both = br.fit("y ~ x + s(x)", data, 0)
    assert_allclose(both.predict(data), br.fit("y ~ . + s(x)", data, 0).predict(data))


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("s(arm)", "'arm' is text or a factor"),
        ("s(yes)", "at least 4 distinct values of 'yes', and has 2"),
        ("s(t, by=item)", r"write s\(t, by=C\(item\)\)"),
        ("s(t) - 1", "Keep the intercept"),
        ("(s(t) | room)", "outside any brackets"),
        ("s(t, x)", "a smooth of one variable"),
        ("s(t, k=2)", "at least 3 for k"),
        ("s(t, k=4.5)", "whole number"),
        ("s(t, bs='tp')", "has bs=, but s takes only"),
        ("s(t):arm", r"a term of its own.*by=g"),
        ("s(t) + s(t, by=arm)", r"has s\(t\) twice"),
        ("s(room, by=C(school))", r"s\(room\):school\[0\] needs at least 4"),
        ("s(t, k=300, by=C(item))", "the limit is 1,000"),
    ],
)
def test_what_cannot_be_fitted_is_refused(terms, message):
    with pytest.raises(ValueError, match=message):
        quick(f"y ~ {terms}", study())


def test_what_has_no_meaning_for_a_smooth_is_refused_by_name(tmp_path):
    result = quick("y ~ x + s(t, by=arm)", study())
    calls = {
        "coverage does not work with a smooth": result.coverage,
        "rows=False does not work": lambda: result.save(tmp_path / "a.nc", rows=False),
        "each curve is tested alone": lambda: result.test("t"),
        "of names 't', which is a smooth": lambda: br.effect("y ~ x + s(t)", study(), of="t"),
        "it has no curve": lambda: result.predict(NEW.assign(arm="other"), unseen="prior"),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()
