"""Random slopes and smooths together: with every family and penalty, in files, and as curves."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.model_selection import KFold

import bayesridge as br
from bayesridge.comparison import check
from bayesridge.comparison.pairs import PAIRS
from bayesridge.comparison.pipeline import Pipeline
from tests.pooled_cases import quick
from tests.term_cases import FAMILIES, study

pytestmark = pytest.mark.filterwarnings("ignore:The draws may not represent")

TERMS = "x + z + arm + s(t, k=8) + (x | room)"


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("penalty", PAIRS)
def test_the_mode_is_the_estimate_under_every_penalty(family, penalty):
    terms = TERMS if family == "gaussian" else "x + z + arm + s(t, k=8)"
    result = quick(f"{FAMILIES[family]} ~ {terms}", study(9), 0.3, family=family, penalty=penalty)
    assert result.check and result.check.error < 1e-10


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("terms", [f"{TERMS} + (z || item)", "x + s(t, by=arm, k=6)"])
def test_the_check_on_a_summary_of_the_rows_passes_too(family, terms, monkeypatch):
    monkeypatch.setattr(check, "_MOST_NUMBERS", 0)
    assert quick(f"{FAMILIES[family]} ~ {terms}", study(9), 0.3, family=family).check


@pytest.mark.parametrize("which", ["the intercepts", "the slopes", "the smooth", "the correlation"])
def test_the_check_fails_at_a_wrong_scale(which, monkeypatch):
    name = "partials" if which == "the correlation" else "level_scales"
    right, position = getattr(Pipeline, name).func, {"the slopes": 1, "the smooth": 2}.get(which, 0)

    def wrong(pipeline):
        scales = right(pipeline)
        scales[position] *= 0.9999
        return scales

    monkeypatch.setattr(Pipeline, name, property(wrong))
    with pytest.warns(br.BayesRidgeWarning, match="The mode check failed"):
        assert not quick(f"y ~ {TERMS}", study(9), 0.3).check


def test_posterior_mode_takes_the_scales_in_the_models_order():
    data = study(9).assign(x=lambda d: d["x"] - d["x"].mean())
    result = quick(f"y ~ {TERMS}", data, 0.3)
    *sds, correlation = result.pooled["reml"]
    scales = {
        "sigma": result.sigma,
        "pooled_tau": [*sds, result.sigma / result.smooths["lam"].item() ** 0.5],
    }
    mode = br.posterior_mode(result.model, pooled_partial=correlation, **scales)
    assert_allclose(mode[result.estimate.index], result.estimate, atol=1e-8)
    with pytest.raises(ValueError, match="Pass pooled_partial="):
        br.posterior_mode(result.model, **scales)


@pytest.mark.parametrize(
    "options",
    [
        {"errors": "robust"},
        {"errors": "HC1"},
        {"clusters": "school"},
        {"prior": "horseshoe"},
        {"tau": "infer", "penalty": "lasso"},
        {"lam": "cv", "groups": "room", "cv": 3},
        {"weights": "w", "offset": "z", "sigma": 1},
        {"confidence": None, "fit_intercept": False},
        {"family": "poisson", "exposure": 2.0, "errors": "robust"},
    ],
    ids=str,
)
def test_the_options_go_with_both_terms(options):
    rooms = 24 if "family" in options else 12  # in 12, the counts' best curve is straight
    data = study(rooms).assign(w=lambda d: 1 + d["item"] % 2)
    result = quick(f"{FAMILIES[options.get('family', 'gaussian')]} ~ {TERMS}", data, **options)
    found = result.curve("t", by="arm")
    assert result.check is None or result.check
    assert (
        (found["credible_low"] < found["mean"]) & (found["mean"] < found["credible_high"])
    ).all()
    assert np.corrcoef(found["estimate"][:100], np.sin(found["t"][:100]))[0, 1] > 0.4
    assert result.to_arviz(log_prior=True).log_likelihood["y"].shape == (2, 100, len(data))


def test_the_studies_include_both_terms():
    data = study(12)
    result = quick(f"y ~ {TERMS}", data)
    residuals = data["y"] - result.predict(data)["estimate"]
    statistics = result.fit_statistics()
    assert statistics["mse"] == pytest.approx(np.mean(residuals**2))
    folds, plain = KFold(5, shuffle=True, random_state=0), quick("y ~ x + z + arm", data)
    ours, without = (each.validate(folds).table.loc["rmse", "held_out"] for each in (result, plain))
    assert ours < without
    adjusted = br.effect(f"y ~ {TERMS}", data, of="z", draws=100, progressbar=False).summary()
    unshrunk = result.summary().loc["z", "confidence_estimate"]
    assert adjusted.loc["z", "confidence_estimate"] == pytest.approx(unshrunk)
    assert result.plot_residuals() and result.plot_prior_predictive() and result.plot_update("x")
    assert result.to_html().count("<img") == 4


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_saved_result_is_the_same(family, tmp_path):
    data = study(9)
    result = quick(f"{FAMILIES[family]} ~ x + s(t, by=arm, k=6) + (x | room)", data, family=family)
    result.save(tmp_path / "fit.nc")
    sealed, loaded = (br.load(tmp_path / "fit.nc", allow_formula=flag) for flag in (False, True))
    new = data.head(4).assign(room=[0, 1, 50, 51])
    views = [
        lambda r: r.pooled,
        lambda r: r.pooled_levels,
        lambda r: r.smooths,
        lambda r: r.curve("t", "arm"),
        lambda r: r.predict(new, unseen="prior"),
    ]
    for view in views:
        assert_frame_equal(view(loaded), view(result), rtol=1e-6)
    assert sealed.to_latex() == result.to_latex() and "s(t):arm[drug]" in sealed.to_html()


@pytest.mark.parametrize("terms", ["x + arm", "np.log(t) + x + C(item) + arm", "x * arm + I(t**2)"])
def test_a_curve_is_predict_with_the_rest_at_typical_values(terms):
    data = study(9)
    result = quick(f"count ~ {terms}", data, family="poisson", exposure=data["t"])
    found = result.curve("x", by="arm")
    typical = {"t": np.quantile(data["t"], 0.5, method="lower"), "item": data["item"].mode()[0]}
    expected = result.predict(found[["x", "arm"]].assign(**typical), exposure=1)
    assert_frame_equal(found.drop(columns=["x", "arm"]), expected)
    assert_allclose(
        found.groupby("arm")["x"].agg(["min", "max"]), data.groupby("arm")["x"].agg(["min", "max"])
    )


def test_a_pooled_curve_is_the_typical_levels_or_each_levels():
    result = quick("y ~ x + (x | room)", study(9))
    typical, each = result.curve("x"), result.curve("x", by="room")
    assert_allclose(typical["estimate"], result.intercept + result.estimate["x"] * typical["x"])
    assert_frame_equal(each.drop(columns=["x", "room"]), result.predict(each))


def test_a_trend_beside_its_own_levels_has_a_curve():
    result = quick("y ~ I(room) + (1 | room)", study(9))
    found = result.curve("room")
    assert_allclose(found["estimate"], result.intercept + result.estimate.item() * found["room"])


def test_a_curve_needs_no_formula_and_no_rows_in_memory():
    data = study(9)
    X, y = data[["x", "z", "arm"]].astype({"arm": "category"}), data["y"]
    expected = quick(X, y, 1, standardize=True).curve("x", by="z")
    lazy = quick(dd.from_pandas(X, 3), dd.from_pandas(y, 3), 1, standardize=True)
    assert_frame_equal(lazy.curve("x", by="z"), expected, rtol=1e-6)
    assert_allclose(expected["z"].unique(), data["z"].quantile([0.25, 0.5, 0.75]), atol=0.05)
    assert quick(X[["x"]].to_numpy(), y).curve("x0").shape == (100, 11)


def test_the_plot_draws_the_table_and_a_rug():
    data = study(9).rename(columns={"t": "$t_"})
    result = quick("y ~ s(`$t_`)", data)
    ax, table = result.plot_curve("$t_"), result.curve("$t_")
    low, high, estimate, rug = ax.lines
    for line, name in (
        (low, "ols_confidence_low"),
        (high, "ols_confidence_high"),
        (estimate, "estimate"),
    ):
        assert_allclose(line.get_xydata(), table[["$t_", name]])
    assert_allclose(rug.get_xdata(), np.sort(data["$t_"]))
    band = pd.DataFrame(ax.collections[0].get_paths()[0].vertices).groupby(0)[1]
    assert_allclose(band.agg(["min", "max"]), table[["credible_low", "credible_high"]])
    ax.figure.canvas.draw()


@pytest.mark.parametrize(
    ("x", "by", "message"),
    [
        ("arm", None, "'arm' is a factor. The numeric ones are 'x'"),
        ("z", None, "'z' is no variable of the model"),
        ("x", "x", "another variable"),
        ("x", "room", "at most 20 curves"),
    ],
)
def test_a_curve_that_cannot_be_drawn_is_refused(x, by, message):
    with pytest.raises(ValueError, match=message):
        quick("y ~ x + arm + (1 | room)", study()).curve(x, by)
