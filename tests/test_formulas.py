"""A formula means what was typed, or says why not."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from formulaic import model_matrix
from numpy.testing import assert_allclose

import bayesridge as br
from bayesridge.inputs.prepare import prepare

rng = np.random.default_rng(3)
F = pd.DataFrame(
    {
        "x": rng.normal(size=90),
        "z": rng.uniform(1, 4, 90),
        "k": rng.integers(1, 4, 90),
        "g": rng.choice(list("abc"), 90),
        "y": rng.uniform(1, 9, 90),
    },
    index=range(100, 190),
)


def design(formula, frame=F, **options):
    data = prepare(formula, frame, 2, standardize=False, **options)
    return pd.DataFrame(data.observations.rows.X, columns=data.terms.names)


@pytest.mark.parametrize(
    "right",
    [
        "g * x + C(k):g:z",
        "bs(z, df=4):g + poly(x, 2)",
        "cr(z, df=3) + scale(log(z)) + Q('x') + {x * z}",
        "C(k, levels=[3, 1, 2]) / x + hashed(g, levels=2) + C(x > 0)",
        "(x + z + g)**2",
    ],
)
def test_the_design_is_formulaics_own(right):
    expected = model_matrix(right, F, ensure_full_rank=False).drop(columns="Intercept")
    ours = design(f"y ~ {right}")
    assert ours.columns.tolist() == expected.columns.tolist()
    assert_allclose(ours, expected.astype(float))


@pytest.mark.parametrize(
    ("name", "left"),
    [
        ("y", "scale(y)"),
        ("y", "center(np.log(y))"),
        ("y", "y.clip(2, 8)"),
        ("my y", "scale(`my y`)"),
        ("my.y", "standardize(Q('my.y'))"),
    ],
)
def test_a_dot_leaves_out_what_the_response_reads(name, left):
    frame = F[["x", "z", "y"]].rename(columns={"y": name})
    assert design(f"{left} ~ .", frame).columns.tolist() == ["x", "z"]


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("x + x**2", r"I\(x\*\*2\)"),
        ("x + x^3", r"I\(x\*\*3\)"),
        ("x*x", r"I\(x\*\*2\)"),
        ("x:z:x", r"I\(x\*\*2\)"),
        ("log(z)**2", r"I\(log\(z\)\*\*2\)"),
        ("x / z", r"I\(x / z\)"),
        ("x - z", "subtracts 'z'.*nothing is removed"),
        (". - C(k)", r"subtracts 'C\(k\)'"),
    ],
)
def test_an_operator_that_looks_like_arithmetic_warns(right, message):
    with pytest.warns(br.BayesRidgeWarning, match=message):
        br.ridge(f"y ~ {right}", F, 1)


@pytest.mark.parametrize(
    "right", ["(x + z)**2", ". * x", "g / x", ". - k - y", "x * z - x:z", "x - 1", "0 + x", ".^2"]
)
def test_the_usual_idioms_do_not_warn(right):
    assert prepare(f"y ~ {right}", F, 2).warnings == []


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ . - ID", "'ID', which is not a column"),
        ("y ~ scale(ID)", "'ID', which is not a column"),
        ("y**2 ~ x", r"I\(a - b\)"),
        ("y - z ~ x", r"I\(a - b\)"),
        ("y ~ I(x^2)", r"For a power, write \*\*"),
        ("y ~ 2:x", r"I\(2 \* x\)"),
        ("y ~ x + offset(log(z))", "offset="),
        ("y ~ x + (1|g)", r"random effect such as \(1 \| g\)"),
        ("y ~ (1 + x || g)", "random effect"),
        ("y ~ x | g", "must have the form"),
        ("y ~ C(g, Treatment('d'))", "do not fit its levels"),
        ("y ~ C(g, levels=['a', 'b'])", "must name each of 'a', 'b', 'c'"),
        ("y ~ C(g, Sum):x", "differences from the term 'x'"),
        ("y ~ 0 + C(g, Sum)", "differences from the intercept"),
    ],
)
def test_what_cannot_be_honoured_is_refused(formula, message):
    with pytest.raises(ValueError, match=message):
        design(formula)


def test_arithmetic_inside_a_term():
    frame = F.assign(up=F["x"] > 0, big=F["z"] > 2)
    expected = np.column_stack([10 ** F["x"], 1 * frame["up"] + 1 * frame["big"]])
    for table in (frame, pl.from_pandas(frame)):
        assert_allclose(design("y ~ exp10(x) + I(up + big)", table), expected)


@pytest.mark.parametrize("coding", ["Treatment('c')", "Sum", "Helmert", "Poly", "Diff"])
def test_contrasts_agree_with_patsy(coding):
    formula = f"y ~ C(g, {coding}) + x + C(g, {coding}):x"
    fit, peer = br.ols(formula, F), smf.ols(formula, F).fit()
    assert_allclose(np.r_[fit.intercept, fit.estimate], peer.params)
    assert_allclose(fit.predict(F[:2]), peer.predict(F[:2]))


@pytest.mark.parametrize(
    ("right", "free"),
    [
        ("g * x", ["g", "x", "g:x"]),
        ("C(g) * x", ["g", "x", "x:g"]),
        ("g * C(k)", ["g", "k", "g:k"]),
    ],
)
def test_an_unpenalized_interaction_is_least_squares(right, free):
    formula = f"y ~ {right} + z"
    result, peer = br.compare(formula, F, tau=1e5, unpenalized=free), smf.ols(formula, F).fit()
    assert result.check
    assert_allclose(result.predict(F)["estimate"], peer.fittedvalues, rtol=1e-7)
    assert result.summary().loc["z", "confidence_se"] == pytest.approx(peer.bse["z"])
    slopes = result.estimate[result.estimate != 0]  # so the references are statsmodels' too
    assert_allclose(np.sort(slopes), np.sort(peer.params[1:]), rtol=1e-6)


@pytest.mark.parametrize("scales", [{"tau": 1}, {"penalty": "lasso"}])
def test_with_nothing_to_penalize_the_comparison_is_least_squares(scales, tmp_path):
    free, peer = {"unpenalized": ["g", "x", "g:x"]}, smf.ols("y ~ g * x", F).fit()
    with pytest.warns(br.BayesRidgeWarning, match="Every column is unpenalized"):
        result = br.compare("y ~ g * x", F, **scales, **free)
    row = result.summary().loc["g[b]:x"]
    assert result.check and np.isnan(result.lam) and "τ" not in result.methods().split("\n")[0]
    assert_allclose(row[["confidence_low", "confidence_high"]], peer.conf_int().loc["g[T.b]:x"])
    assert_allclose(row[["credible_low", "credible_high"]], peer.conf_int().loc["g[T.b]:x"], 0.02)
    assert br.ols("y ~ g * x", F, **free).estimate["x"] == pytest.approx(peer.params["x"])
    result.save(tmp_path / "plain.nc")
    assert br.load(tmp_path / "plain.nc").summary().equals(result.summary())


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("day.astype(str).str[-4:-2].astype(int)", lambda t: t["day"] // 100 % 100),
        ("(day // 100).astype(str).str.len() * x", lambda t: 6 * t["x"]),
        ("k & 1", lambda t: t["k"] % 2),
        ("big % 2", lambda t: t["k"] % 2),
        ("day**3", lambda t: t["day"].astype(float) ** 3),
        ("(x > 0) + (z > 2) + g.isin(['a'])", lambda t: 1 * (t.x > 0) + (t.z > 2) + (t.g == "a")),
    ],
)
def test_integers_and_conditions_mean_what_was_typed(term, expected):
    frame = F.assign(day=np.array([20230115, 20240620, 20251103])[F["k"] - 1], big=2**60 + F["k"])
    assert_allclose(design(f"y ~ I({term})", frame).iloc[:, 0], expected(frame))


def test_new_rows_may_hold_an_integer_column_as_floats():
    fit = br.ols("y ~ I((9 * k).astype(str).str.len())", F)
    assert_allclose(fit.predict(F.astype({"k": float})), fit.predict(F))


def test_a_response_that_is_also_a_predictor_warns():
    with pytest.warns(br.BayesRidgeWarning, match="'y' is on both sides"):
        br.ols("log(y) ~ x + y", F)


def test_an_unpenalized_slope_that_one_row_cannot_give_is_refused():
    frame = F.assign(g=["d", *F["g"][1:]])
    with pytest.raises(ValueError, match="is a combination of other"):
        design("y ~ g * x + z", frame, unpenalized=["g", "x", "g:x"])


@pytest.mark.parametrize("term", ["log(z)", "scale(log(z))", "bs(log(z), df=4)", "log(z):g"])
def test_an_undefined_transform_names_the_term_and_the_row(term):
    bad, message = F.assign(z=F["z"].mask(F.index == 107, -1)), r"'log\(z\)'.* 1 of 90.*row 107"
    with pytest.raises(ValueError, match=message):
        design(f"y ~ {term}", bad)
    with pytest.raises(ValueError, match=message):
        br.ridge(f"y ~ {term}", F, 1).predict(bad)


def test_a_spline_names_the_row_outside_its_knots():
    fit = br.ridge("y ~ x + bs(z, df=4, lower_bound=1, upper_bound=4)", F, 1, standardize=False)
    with pytest.raises(ValueError, match=r"'bs\(z.* from 1 to 4, and row 131, where z is 7"):
        fit.predict(F.assign(z=F["z"].mask(F.index.isin([131, 150]), 7)))


def test_each_column_belongs_to_one_term_which_is_found_as_typed():
    data = prepare("y ~ C(g) * x + bs(z, df=4)", F, 2)
    assert data.terms.layout.by_term == {
        "C(g)": [0, 1, 2],
        "x": [3],
        "bs(z, df=4)": [4, 5, 6, 7],
        "C(g):x": [8, 9, 10],
    }
    assert data.columns_of("bs(z,df = 4)", "terms") == [4, 5, 6, 7]
    assert data.columns_of(["x:g", "C(g)[b]", "g"], "terms") == [8, 9, 10, 1, 0, 2]
    plain = prepare(F[["x", "g"]].assign(intercept=F["z"]), F["y"], 2)
    assert plain.terms.layout.by_term == {"x": [0], "g": [1, 2, 3], "intercept_": [4]}
