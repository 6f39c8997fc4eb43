"""Marginal effects, against statsmodels and against predictions averaged by hand."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special

from tests.results import quietly
from tests.test_stacked import study

FRAME = study(200)
FRAME = FRAME.assign(
    y=6 + FRAME["a"] + np.sin(2 * FRAME["c"]) + np.random.default_rng(0).normal(size=200),
    hit=1 * (FRAME["grade"] > 0),
    d=1 * (FRAME["b"] > 0.3),
)
FIT = ["confidence_estimate", "confidence_se"]


@pytest.mark.parametrize("errors", ["model", "HC0"])
@pytest.mark.parametrize(
    ("family", "y", "peer"),
    [
        ("binomial", "hit", smf.logit),
        ("poisson", "time", smf.poisson),
        ("multinomial", "kind", smf.mnlogit),
    ],
)
def test_the_confidence_columns_are_statsmodels(family, y, peer, errors):
    formula = f"{y} ~ a + c" + " + d" * (family != "multinomial")
    result = quietly(formula, FRAME, family=family, tau=1, errors=errors, confidence="ml")
    fit = peer(formula, FRAME).fit(disp=0, tol=1e-12, cov_type=errors.replace("model", "nonrobust"))
    expected = fit.get_margeff(dummy=True)
    found = result.marginal_effects()[FIT]
    assert_allclose(found, np.c_[expected.margeff.ravel(), expected.margeff_se.ravel()], rtol=1e-5)


def averaged(result, **values):
    """The average prediction in each draw, and at the estimate."""
    table = FRAME.assign(**values)
    draws = result.predict_draws(table)["mean"].values
    return np.r_[draws.mean(axis=2).ravel(), result.predict(table)["estimate"].mean()]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("hit ~ a * f + I(a**2) + np.exp(b)", {"family": "binomial", "penalty": "lasso", "lam": 1}),
        ("time ~ f + s(a, k=5)", {"family": "poisson", "exposure": "w", "lam": 1}),
    ],
)
def test_effects_pass_through_transforms_interactions_and_smooths(formula, options):
    result = quietly(formula, FRAME, errors="model", **options)
    low, high = (averaged(result, a=FRAME["a"] + h) for h in (-1e-4, 1e-4))
    first, last = averaged(result, f="u"), averaged(result, f="w")
    expected = {
        ("a", "difference"): (high - low) / 2e-4,
        ("f[w]", "difference"): last - first,
        ("f[w]", "ratio"): last / first,
        ("a", "ratio"): (high / low) ** (1 / 2e-4),
    }
    for (name, comparison), values in expected.items():
        row = result.marginal_effects(["a", "f"], comparison=comparison).loc[name]
        by_hand = values[-1], values[:-1].mean(), *np.quantile(values[:-1], [0.025, 0.975])
        assert_allclose(
            row[["estimate", "mean", "credible_low", "credible_high"]], by_hand, rtol=2e-4
        )


def test_a_linear_models_effects_are_its_contrasts():
    result = quietly("y ~ a * d + f", FRAME, clusters="g")
    effects = result.marginal_effects()
    expected = result.contrast({"a": 1, "a:d": FRAME["d"].mean()}).iloc[0]
    assert_allclose(effects.loc["a", expected.index], expected, rtol=1e-6, atol=1e-9)
    assert_allclose(
        effects.loc["f[v]", expected.index], result.summary().loc["f[v]", expected.index], rtol=1e-6
    )


def test_a_ratio_in_a_linear_model_has_the_delta_methods_error():
    fit, means = (
        smf.ols("y ~ d + a", FRAME).fit(),
        np.array([[1, 0, FRAME["a"].mean()], [1, 1, FRAME["a"].mean()]]),
    )
    before, after = means @ fit.params
    gradient = means[1] / before - means[0] * after / before**2
    found = quietly("y ~ d + a", FRAME, errors="model").marginal_effects("d", comparison="ratio")
    assert_allclose(
        found[FIT].iloc[0], [after / before, np.sqrt(gradient @ fit.cov_params() @ gradient)]
    )


def test_at_fixes_values_by_splits_rows_and_weights_count():
    options = {"family": "binomial", "tau": 1}
    result = quietly("hit ~ a + b + f", FRAME, weights="w", weight_kind="frequency", **options)
    found = result.marginal_effects({"a": (0, 2)}, at={"b": [-1, 1]}, by="f")
    rows = FRAME[FRAME["f"] == "v"].assign(b=1)
    low, high = (result.predict(rows.assign(a=a))["estimate"] for a in (0, 2))
    assert found.index.names == ["term", "b", "f"] and len(found) == 6
    assert_allclose(
        found.loc[("a[2 vs 0]", 1, "v"), "estimate"], np.average(high - low, weights=rows["w"])
    )
    assert len(result.marginal_effects("a", by=FRAME["g"])) == 10


def test_pooled_levels_are_integrated_out():
    result = quietly("hit ~ d + (1 | g)", FRAME, family="binomial", tau=1, errors="model")
    effects, z = result.marginal_effects(), special.ndtri((np.arange(2000) + 0.5) / 2000)
    eta = result.intercept + result.pooled["reml"].iloc[0] * z
    expected = np.mean(special.expit(eta + result.estimate["d"]) - special.expit(eta))
    assert_allclose(effects.loc["d", "estimate"], expected, rtol=1e-3)
    assert "distribution of the levels of 'g'" in repr(effects)


def test_a_cox_models_effect_is_on_the_risk_by_a_time():
    result = quietly("Surv(time, event) ~ d + strata(w)", FRAME, family="cox", tau=5, draws=1000)
    low, high = (result.predict(FRAME.assign(d=d), times=[4]).mean() for d in (0, 1))
    row = result.marginal_effects(time=4).loc["d"]
    assert_allclose(row[["estimate", "mean"]], (low - high)[["estimate", "mean"]], atol=2e-4)
    assert row["confidence_se"] == pytest.approx(row["sd"], rel=0.08)


def test_a_sample_of_many_rows_stands_for_them_all(monkeypatch):
    result = quietly("hit ~ a + b + c", FRAME.loc[FRAME.index.repeat(3)], family="binomial", tau=1)
    exact = result.marginal_effects()
    monkeypatch.setattr("bayesridge.studies.average_change._SAMPLED", 10)
    gap = (result.marginal_effects() - exact)[["mean", "credible_low", "credible_high"]]
    assert 0 < gap.abs().div(exact["sd"], axis=0).max().max() < 0.02


def test_the_table_is_drawn_and_set_with_names_as_text():
    frame = FRAME.rename(columns={"a": "$a_&"})
    effects = quietly(frame[["$a_&", "f"]], frame["hit"], family="binomial").marginal_effects(
        comparison="ratio"
    )
    ax = effects.plot()
    ax.figure.canvas.draw()
    assert ax.get_xscale() == "log" and ax.get_yticklabels()[0].get_text() == "$a_&"
    assert r"\$a\_\&" in effects.to_latex() and "$a_&amp;" in effects._repr_html_()
    assert type(effects[["estimate"]]) is pd.DataFrame


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"of": "z"}, "of names 'z'"),
        ({"of": "c"}, "'c' enters the model in steps"),
        ({"at": {"f": "x"}}, "whose levels are"),
        ({"at": {"a": "high"}}, "holds numbers"),
        ({"by": "a"}, "up to 50 groups"),
        ({"comparison": "odds"}, "comparison"),
        ({"time": 3}, "time belongs"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        quietly("y ~ a + f + I(c > 0)", FRAME).marginal_effects(**{"of": "a"} | arguments)


def test_a_pooled_models_effect_has_its_slopes_degrees_of_freedom():
    result = quietly("y ~ a + even + (1 | g)", FRAME.assign(even=FRAME["g"] % 2), errors="model")
    columns = ["confidence_low", "confidence_df", "p_value"]
    assert_allclose(result.marginal_effects()[columns], result.summary()[columns][1:], rtol=1e-4)
