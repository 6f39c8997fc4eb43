"""Random slopes. The references are lme4 1.1-31 and lmerTest 3.1-3, run to a tight tolerance."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesridge as br
from tests.pooled_cases import indicators, quick
from tests.term_cases import FAMILIES, study

pytestmark = pytest.mark.filterwarnings("ignore:The draws may not represent")

FIT = ["confidence_estimate", "confidence_se", "confidence_df"]


def plain(formula, data, **options):
    return quick(formula, data, **{"penalty_factor": 0, "errors": "model"} | options)


@pytest.mark.parametrize(
    ("bar", "se", "df", "scales", "sigma"),
    [
        ("|", [6.8245558, 1.5457889], [17, 17], [24.740448, 5.9221333, 0.06555134], 25.591816),
        ("||", [6.8853815, 1.5595660], [18.156202] * 2, [25.051330, 5.9881718], 25.565285),
    ],
)
def test_the_default_call_on_sleepstudy_is_lmertests(table, bar, se, df, scales, sigma):
    result = quick(f"Reaction ~ Days + (Days {bar} Subject)", table("sleepstudy"))
    assert_allclose(result.summary()[FIT].T, [[251.405105, 10.467286], se, df], 1e-5)
    assert_allclose([*result.pooled["reml"], result.sigma], [*scales, sigma], 1e-5)
    names = ["Subject", "Subject: Days", "Subject: intercept, Days"]
    assert result.pooled.index.tolist() == names[: len(scales)] and result.check


@pytest.mark.parametrize(
    ("terms", "fit", "scales"),
    [
        (
            "x + z + (x | room) + (z | item) + (1 | school)",
            [[0.2970094, 0.3723655, 14.19845], [0.4997948, 0.1360788, 22.78138]],
            [0.5686317, 0.5565263, -0.6141696, 0.6099583, 0.3067633, -0.7982572, 0.7333987],
        ),
        (
            "x + z + (x + z | room)",
            [[0.3306451, 0.1995709, 20.94095], [0.4601888, 0.1348520, 21.23693]],
            [0.7825184, 0.5210625, 0.1624436, -0.2521660, 0.1431481, 0.1395242],
        ),
        (
            "x + arm + (arm | item) + (1 | room) + (0 + x | room)",
            [[0.1188462, 0.3037708, 15.39462], [0.4905752, 0.1331831, 24.31728]],
            [0.6319860, 0.0506632, -1, 0.7630908, 0.5338840],
        ),
    ],
)
def test_several_factors_match_lmertest(terms, fit, scales):
    result = plain(f"y ~ {terms}", study())
    assert_allclose(result.summary()[FIT].iloc[:2], fit, 2e-5)
    assert_allclose(result.pooled["reml"], scales, 2e-5)
    assert result.check and ("The fit is singular for 'item'" in result.report("full")) == (
        -1 in scales
    )


def test_a_logistic_fit_matches_glmer():
    result = plain("yes ~ x + z + (x | room) + (1 | item)", study(), family="binomial")
    expected = [[0.0169172, 0.2472011], [0.1991275, 0.1676898], [0.2903065, 0.1294172]]
    assert_allclose(result.summary()[FIT[:2]], expected, atol=1e-5)
    assert_allclose(result.pooled["reml"], [0.673853, 0.452945, -0.670015, 0.160281], atol=1e-5)
    assert result.check


def test_a_singular_fit_keeps_its_posterior():
    result = plain("y ~ x + (arm | item) + (1 | room)", study(), draws=500)
    row = result.pooled.loc["item: intercept, arm[drug]"]
    assert abs(row["reml"]) == 1 and -1 < row["credible_low"] < 0 < row["credible_high"] < 1
    assert "singular" in result.methods()


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_neither_the_origin_nor_the_units_of_a_slope_matter(family):
    data, formula = study(12), f"{FAMILIES[family]} ~ x + (x | room)"
    near, far = (
        quick(formula, data.assign(x=x), family=family) for x in (data["x"], 1e6 * data["x"] + 2e9)
    )
    shown = ["estimate", "confidence_low", "mean", "credible_low"]
    assert near.check and far.check
    assert_allclose(1e6 * far.summary().loc["x", shown], near.summary().loc["x", shown], 1e-2)
    assert_allclose(1e6 * far.pooled.loc["room: x"], near.pooled.loc["room: x"], 1e-2)


def test_the_levels_and_their_predictions_are_hendersons():
    data = study()
    result = plain("y ~ x + (x | room)", data, draws=2000)
    first, second, correlation = result.pooled["reml"]
    covariance = np.outer([first, second], [first, second]) * [[1, correlation], [correlation, 1]]
    X, levels = np.column_stack([np.ones(len(data)), data["x"]]), indicators(data, "room")
    both = np.hstack([X, levels, levels * X[:, 1:]])
    precision = both.T @ both / result.sigma**2
    precision[2:, 2:] += np.kron(np.linalg.inv(covariance), np.eye(24))
    solution = np.linalg.solve(precision, both.T @ data["y"] / result.sigma**2)
    assert_allclose(result.pooled_levels["estimate"], solution[2:], atol=1e-8)

    own = data[data["room"] == 4]
    unpooled = result.pooled_levels["unpooled"].xs(4, level="level") + solution[:2]
    assert_allclose(unpooled, np.polyfit(own["x"], own["y"], 1)[::-1])

    found = result.predict(pd.DataFrame({"x": 3.0, "room": [4, 99]}), unseen="prior")
    rows = np.zeros((2, len(solution)))
    rows[:, :2], rows[0, [6, 30]] = [1, 3], [1, 3]
    variances = np.diag(rows @ np.linalg.inv(precision) @ rows.T).copy()
    variances[1] += [1, 3] @ covariance @ [1, 3]
    assert_allclose(found["estimate"], rows @ solution)
    quantiles = (found["ols_confidence_high"] - found["estimate"]) / np.sqrt(variances)
    assert (quantiles > 1.96).all() and (quantiles < stats.t.ppf(0.975, 20)).all()
    assert_allclose(found["credible_high"] - found["credible_low"], 4.2 * variances**0.5, 0.15)


@pytest.mark.parametrize(
    ("bracket", "names"),
    [
        ("(0 + x | room)", ["room: x"]),
        ("(x - 1 | room) + (1 | room)", ["room: x", "room"]),
        ("(0 + arm || room)", ["room: arm[control]", "room: arm[drug]"]),
        ("(np.log(t) || room)", ["room", "room: np.log(t)"]),
        ("(x || school/room)", ["school", "school: x", "school:room", "school:room: x"]),
        ("(x * arm || item)", ["item", "item: x", "item: arm[drug]", "item: x:arm[drug]"]),
    ],
)
def test_a_bracket_is_read_as_lme4_reads_it(bracket, names):
    data = study(12)
    result = plain(f"y ~ x + {bracket}", data)
    assert result.pooled.index.tolist() == names and result.check
    fitted = br.fit(f"y ~ x + {bracket}", data, 0).predict(data)
    assert_allclose(result.predict(data)["estimate"], fitted, atol=1e-7)


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_the_levels_do_not_absorb_the_average_slope(penalty):
    rng, level = np.random.default_rng(0), np.arange(200) // 10
    x, effects = rng.normal(size=200), (rng.normal(size=(20, 2)) * [0.5, 0.3])[level]
    y = rng.poisson(np.exp(2 + effects[:, 0] + (0.3 + effects[:, 1]) * x))
    data = pd.DataFrame({"x": x, "y": y, "level": level})
    row = quick("y ~ x + (x | level)", data, family="poisson", penalty=penalty).summary().loc["x"]
    assert row["estimate"] > 0.8 * row["confidence_estimate"] > 0.2


def test_pooled_adds_an_intercept_to_a_bracket_without_one():
    data = study(12)
    named = plain("y ~ x + (0 + x | room)", data, pooled="room")
    assert_allclose(named.pooled["reml"], plain("y ~ x + (x || room)", data).pooled["reml"])


@pytest.mark.filterwarnings("ignore:k = 12 is too small")  # copies of a row share their noise
def test_frequency_weights_are_repeated_rows():
    data = study(12).assign(k=lambda d: 1 + np.arange(len(d)) % 3)
    formula = "y ~ x + (x | room) + s(t, k=12)"
    weighted = plain(formula, data, weights="k", weight_kind="frequency")
    repeated = plain(formula, data.loc[data.index.repeat(data["k"])])
    assert_allclose(weighted.summary()[FIT], repeated.summary()[FIT], 1e-4)
    assert_allclose(weighted.smooths["df"], repeated.smooths["df"], 1e-4)


def test_coverage_draws_new_slopes():
    result = plain("y ~ x + (x | room)", study(12))
    narrow, wide = (
        result.coverage([1], 1, repeats=12, true_pooled_sd={"room": 1, "room: x": sd}).table
        for sd in (0, 2)
    )
    assert narrow.loc["x", "confidence_width"] < 0.6
    assert wide.loc["x", "confidence_width"] == pytest.approx(2 * 2.2 * 2 / 12**0.5, rel=0.25)


def test_the_plot_has_each_levels_line_before_and_after():
    data = study(12)
    result = plain("y ~ x + (x | room)", data)
    lines = [line.get_xydata() for line in result.plot_pooling().lines]
    for room, own in data.groupby("room"):
        ends = np.array([own["x"].min(), own["x"].max()])
        before = np.polyval(np.polyfit(own["x"], own["y"], 1), ends)
        after = result.predict(pd.DataFrame({"x": ends, "room": room}))["estimate"]
        for heights in before, after:
            assert any(np.allclose(line, np.c_[ends, heights]) for line in lines[:24])


@pytest.mark.parametrize(
    ("terms", "rows", "message"),
    [
        ("(school | room)", None, "'school' is constant within every level of 'room'"),
        ("(x | room)", 2, "2 random coefficients for each of 12 levels, more than 24 rows"),
        ("(x + z + t | room)", 3, "4 random coefficients for each of 12 levels"),
        ("(x | room) + (z | room)", None, "hold 'intercept' twice"),
        ("(x + I(2 * x) | room)", None, r"hold 'I\(2 \* x\)' twice, or as a combination"),
        ("(0 | room)", None, "nothing varies"),
        ("( | room)", None, "left of the bar belong"),
        ("(y | room)", None, "its response right of ~"),
        ("(w | room)", None, "'w', which is not a column"),
        ("(x | room + item)", None, r"Write \(x \| room\) \+ \(x \| item\)"),
    ],
)
def test_what_cannot_be_fitted_is_refused(terms, rows, message):
    data = study(12)
    with pytest.raises(ValueError, match=message):
        quick(f"y ~ x + {terms}", data.groupby("room").head(rows or len(data)))


def test_a_lone_random_slope_is_integrated_over_its_own_level():
    from scipy import optimize, special

    rng, (nodes, weights) = np.random.default_rng(0), special.roots_hermitenorm(80)
    x, g = rng.normal(size=240), np.arange(240) % 12
    y = rng.random(240) < special.expit(x * rng.normal(1, 1.2, 12)[g])

    def deviance(values):
        p = special.expit(
            (2 * y[:, None] - 1) * (values[0] + x[:, None] * (values[1] + values[2] * nodes))
        )
        return -np.log(pd.DataFrame(p).groupby(g).prod() @ weights).sum()

    frame = pd.DataFrame({"x": x, "g": g, "y": y})
    fit = br.fit("y ~ x + (0 + x | g)", frame, 0, family="binomial")
    best = optimize.minimize(deviance, [0, 1, 1], tol=1e-8).x
    assert_allclose([fit.intercept, fit.estimate["x"]], best[:2], atol=2e-3)
