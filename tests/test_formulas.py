"""A formula means what was typed, or says why not."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from formulaic import Formula, model_matrix
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayesridge as br
from bayesridge.inputs.encoding import encode_known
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
    ("right", "expected"),
    [
        ("x + x**2", [F.x, F.x**2]),
        ("x + x^2 + I(x**2)", [F.x, F.x**2]),
        ("z**0.5 + z^-1 + z**1", [F.z**0.5, 1 / F.z, F.z]),
        ("log(z)**3", [np.log(F.z) ** 3]),
        ("(x:z)**2", [(F.x * F.z) ** 2]),
        ("{x + z}**2", [(F.x + F.z) ** 2]),
        ("`my x`**2:z", [F.x**2 * F.z]),
    ],
)
def test_the_power_of_a_numeric_term_is_fitted(right, expected):
    frame = F.assign(**{"my x": F.x})
    fit, peer = br.ols(f"y ~ {right}", frame), sm.OLS(F.y, np.c_[np.ones(90), *expected]).fit()
    assert_allclose(np.r_[fit.intercept, fit.estimate], peer.params)
    assert_allclose(fit.predict(frame[:3]), peer.fittedvalues[:3])


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("x / z", r"I\(x / z\) for the ratio, or x \+ x:z to nest"),
        ("(x + k)/log(z)", r"I\(\(x \+ k\) / log\(z\)\)"),
        ("1/z", r"I\(1 / z\)"),
        ("x*x", r"I\(x\*\*2\)"),
        ("x:z:x", r"I\(x\*\*2\)"),
        ("(x*z)**2", r"I\(\(x\*z\)\*\*2\)"),
        ("(x + 1)^2", r"I\(\(x \+ 1\)\*\*2\)"),
        ("(x + z)**0.5", "two readings"),
        ("C(k)**2", "Poly"),
        ("(x - 1):z", "subtracts 1 or adds 0 inside brackets"),
        ("x - z", "subtracts 'z'.*nothing is removed"),
        (". - C(k)", r"subtracts 'C\(k\)'"),
    ],
)
def test_an_operator_with_two_readings_is_refused(right, message):
    with pytest.raises(ValueError, match=message):
        br.ridge(f"y ~ {right}", F, 1)


@given(st.data())
def test_the_algebra_of_terms_is_formulaics(data):
    def build(names):
        if len(names) == 1:
            return names[0]
        cut = data.draw(st.integers(1, len(names) - 1))
        operator = data.draw(st.sampled_from(["+", "+", "*", ":", "/", "%in%"]))
        brackets = data.draw(st.sampled_from(["{}", "({})"]))
        return brackets.format(f"{build(names[:cut])} {operator} {build(names[cut:])}")

    frame = pd.DataFrame(np.random.default_rng(0).random((40, 5)) < 0.5, columns=list("abcde"))
    right = data.draw(st.sampled_from(["{}", "0 + {}", "{} - 1", "({} + e)**2 - e", "-1 + {} + 1"]))
    right = right.format(build(data.draw(st.permutations("abcd"))))
    ours = prepare(f"y ~ {right}", frame.assign(y=np.arange(40.0)), 2).terms
    assert ["1"] * ours.fit_intercept + ours.names == list(map(str, Formula(right)))


def test_names_in_backticks_stay_apart_inside_a_term():
    frame = F.assign(**{"a b": F.x, "a-b": F.z, "a_b": F.k, "class": F.z, "m²": F.x})
    term = "center(`a b`) * center(`a-b`) + a_b + `class` * exp(`m²`)"
    expected = (F.x - F.x.mean()) * (F.z - F.z.mean()) + F.k + F.z * np.exp(F.x)
    assert_allclose(design(f"y ~ I({term})", frame).iloc[:, 0], expected)
    fit = br.ols(f"y ~ I({term})", frame)
    assert_allclose(fit.predict(frame[:2]), fit.predict(frame)[:2])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x | g", {}, r"\+ C\(g\).*\+ \(1 \| g\)"),
        ("y ~ x + (1 | g*k)", {}, r"\(1 \| g\) \+ \(1 \| k\) \+ \(1 \| g:k\)\."),
        ("y ~ x + (1 | g + k)", {}, r"Write \(1 \| g\) \+ \(1 \| k\)\."),
        ("y ~ x + (1 | C(k))", {}, "needs no C"),
        ("y ~ x:(1 | g)", {}, "a term of its own"),
        ("y ~ x - offset(z)", {}, "a term of its own"),
        ("y ~ (1|g) + x z", {}, "'z' cannot follow"),
        ("y ~ 2:x + (1|g)", {}, "uses 2 as a term"),
        ("y ~ x > 0", {}, "> is no operator"),
        ("y ~ log(x", {}, "never closed"),
        ("y ~ log(x +)", {}, "is not Python"),
        ("k + k ~ x + (1|g)", {"family": "binomial"}, r"cbind\(successes, failures\)"),
        ("k / 3 ~ x", {"family": "binomial"}, "trials="),
        ("cbind(y, z) ~ x", {}, "several responses"),
        ("cbind(k, 3 - k) ~ x", {"family": "binomial", "trials": 3}, "leave trials= out"),
    ],
)
def test_a_refusal_names_the_cause_and_quotes_the_formula_as_typed(formula, options, message):
    with pytest.raises(ValueError, match=message) as refusal:
        br.compare(formula, F, tau=1, **options)
    assert repr(formula) in str(refusal.value)


def test_cbind_counts_successes_and_failures(tmp_path):
    frame = F[["x", "k"]].assign(n=F.k + np.arange(90) % 4)
    frame.loc[100, ["k", "n"]] = 0
    peer = smf.glm("k + I(n - k) ~ x", frame[1:], family=sm.families.Binomial()).fit()
    fit = br.fit("cbind(k, n - k) ~ .", frame, 0, family="binomial")
    assert_allclose(np.r_[fit.intercept, fit.estimate], peer.params, rtol=1e-6)
    options = {"tau": 1, "family": "binomial"}
    result = br.compare("cbind(k, n - k) ~ x", frame, **options)
    assert result.report("full") == br.compare("k ~ x", frame, trials="n", **options).report("full")
    result.save(tmp_path / "k.nc")
    loaded = br.load(tmp_path / "k.nc", allow_formula=True)
    assert_allclose(loaded.predict(frame[:2], trials=9), result.predict(frame[:2], trials=9))
    with pytest.raises(ValueError, match="failures, '2 - k', has negative values"):
        br.compare("cbind(k, 2 - k) ~ x", frame, **options)


@pytest.mark.parametrize(
    ("right", "name", "without"),
    [
        ("x + x**2 + x:z + z", "x", "z"),
        ("np.log(z) + x", "z", "x"),
        ("bs(z, df=4) + x", "z", "x"),
        ("g * x", "g", "x"),
        ("x + x**2", "x^2", "x"),
    ],
)
def test_a_test_of_a_column_covers_every_term_made_from_it(right, name, without):
    full = smf.ols(f"y ~ {right.replace('x**2', 'I(x**2)')}", F).fit()
    found = br.compare(f"y ~ {right}", F, tau=1, standardize=True).test(name)
    expected = full.compare_f_test(smf.ols(f"y ~ {without}", F).fit())
    assert_allclose(found[["statistic", "p_value", "df"]], expected)


def test_a_test_takes_the_name_of_a_group_of_columns():
    options = {"penalty": "group_lasso", "column_groups": {"size": ["x", "z"]}}
    found = br.compare("y ~ x + z + k", F, tau=1, **options).test("size")
    expected = smf.ols("y ~ x + z + k", F).fit().compare_f_test(smf.ols("y ~ k", F).fit())
    assert_allclose(found[["statistic", "p_value", "df"]], expected)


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
        ("y ~ I(x^z)", r"For a power, write \*\*"),
        ("y ~ 2:x", r"I\(2 \* x\)"),
        ("y ~ x + offset(g)", "must be one column of numbers"),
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
        result = br.compare("y ~ g * x", F, errors="model", **scales, **free)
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
        ("g.isin(['a', ':-('])", lambda t: t.g == "a"),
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
    with pytest.raises(ValueError, match="from 2 to 4, and row"):
        design("y ~ bs(z, df=4, lower_bound=2, upper_bound=4)")
    with pytest.raises(ValueError, match=r"reaches from .* row 0, where z is 7"):
        br.ols("y ~ bs(log(z), df=4)", F).predict({"z": [7]})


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


@pytest.mark.parametrize("X", ["y ~ 1 + (1 | g)", "y ~ (1 | g)", "y ~ g", F[["g"]]], ids=range(4))
def test_a_pooled_factor_alone_is_read_as_a_design_of_no_columns(X):
    found = prepare(X, F if isinstance(X, str) else F["y"], 2, pooled=["g"]).observations
    assert found.rows.X.shape == (90, 0) and found.has_intercept and found.pooling.names == ["g"]
    assert encode_known(found.encoding, F[:5][[]]).shape == (5, 0)


def test_a_caret_inside_a_transform_is_a_power():
    ours = br.ols("y ~ I((x + z)^2 / 4) + sqrt(z^2)", F).estimate
    assert_allclose(ours, smf.ols("y ~ I((x + z)**2 / 4) + np.abs(z)", F).fit().params[1:])


def test_a_trend_over_levels_in_no_declared_order_says_which_it_took():
    with pytest.warns(br.BayesRidgeWarning, match="alphabet's order: 'high', 'low', 'mid'"):
        br.ols("y ~ C(g, Poly)", F.assign(g=np.resize(["low", "mid", "high"], len(F))))
