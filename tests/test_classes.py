"""Ordered and unordered classes. R's figures are from MASS, nnet and ordinal."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.datasets import load_iris
from statsmodels.miscmodels.ordinal_model import OrderedModel

import bayesridge as br
from tests.plain import NARROW_PRIOR, respond, simulate
from tests.reference import logistic

QUICK = {"draws": 300, "chains": 2, "tau": 1, "standardize": True, "progressbar": False}
COUNTED = {"weights": "Freq", "weight_kind": "frequency"}
LIMITS = ["confidence_low", "confidence_high"]
GRADES = ["Low", "Medium", "High"]

pytestmark = pytest.mark.filterwarnings("ignore:The draws may not")


@pytest.fixture(scope="module")
def housing(table):
    levels = {"Sat": GRADES, "Infl": GRADES, "Cont": ["Low", "High"]}
    levels["Type"] = ["Tower", "Apartment", "Atrium", "Terrace"]
    return table("housing").astype(
        {k: pd.CategoricalDtype(v, k == "Sat") for k, v in levels.items()}
    )


def test_the_ordinal_fit_is_polrs(housing):
    result = br.compare("Sat ~ Infl + Type + Cont", housing, family="ordinal", **COUNTED)
    found = result.summary().query("sd > 0")
    estimate = [-0.49613513845, 0.69070826009, 0.56639373797, 1.288819111, -0.57235000188]
    estimate += [-0.36618637036, -1.0910146587, 0.36028400433]
    se = [0.12484724504, 0.12547193947, 0.10465278439, 0.12715614769, 0.11923801191]
    se += [0.15517333641, 0.15148602253, 0.095535797749]
    assert result.check and found.index[:2].tolist() == ["Low|Medium", "Medium|High"]
    assert_allclose(found[["confidence_estimate", "confidence_se"]].T, [estimate, se], atol=1e-7)
    assert result.intercept.index.tolist() == found.index[:2].tolist() and len(result.estimate) == 9
    assert "cumulative odds ratio" in str(result)
    assert "Proportional odds: no evidence" in result.report("full")


def test_the_probabilities_limits_are_clms(housing):
    result = br.compare("Sat ~ Infl + Cont", housing, family="ordinal", **COUNTED, **QUICK)
    found = result.predict(pd.DataFrame({"Infl": ["High"], "Cont": "Low"})).loc[0]
    low, high = [0.176027046, 0.2234453032, 0.487495281], [0.2506023693, 0.2741758471, 0.5938643016]
    assert found.index.tolist() == GRADES
    assert_allclose(found[LIMITS].T, [low, high], atol=1e-7)
    assert_allclose(found[["estimate", "mean"]].sum(), 1)
    # clm's likelihood ratio tests, which a score test is close to
    assert_allclose(result.proportionality()["statistic"][:2], [0.9178, 1.8833], rtol=0.03)


def test_odds_that_are_not_proportional_are_found_and_others_seldom():
    rng, p_values = np.random.default_rng(0), []
    X = rng.normal(size=(300, 2))
    for spread in [0.6, *[0] * 30]:  # a variance that follows x0 gives it a slope for each cutpoint
        y = np.digitize(X[:, 1] + np.exp(spread * X[:, 0]) * rng.logistic(size=300), [-1, 0, 1])
        result = br.compare(X, y, family="ordinal", **QUICK | {"draws": 10, "chains": 1})
        p_values.append(result.proportionality()["p_value"].to_numpy())
    assert p_values[0][0] < 1e-4 < p_values[0][1]
    assert stats.kstest(np.array(p_values)[1:, 2], "uniform").pvalue > 0.01


def test_the_ordinal_sandwich_is_statsmodels():
    X = simulate(200, 3)[0]
    y = respond(X, "ordinal")
    model = OrderedModel(y, X, distr="logit")
    expected = model.fit(method="newton", cov_type="HC0", disp=False).bse[:3]
    found = br.compare(X, y, family="ordinal", errors="HC0", **QUICK).summary()["confidence_se"]
    assert_allclose(found[2:], expected, rtol=1e-4)


def test_an_order_is_never_guessed(housing):
    text = housing.astype({"Sat": str})
    for frame in (text, text.astype({"Sat": "category"})):
        with pytest.raises(ValueError, match="order is not declared"):
            br.ridge("Sat ~ Infl", frame, 1, family="ordinal")
    declared = br.ridge(f"C(Sat, levels={GRADES}) ~ Infl", text, 1, family="ordinal", **COUNTED)
    assert_allclose(
        declared.estimate, br.ridge("Sat ~ Infl", housing, 1, family="ordinal", **COUNTED).estimate
    )
    with pytest.warns(br.BayesRidgeWarning, match="No row has the class 'Medium'"):
        two = br.ridge(
            "Sat ~ Infl", housing.query("Sat != 'Medium'"), 1, family="ordinal", **COUNTED
        )
    assert two.intercept.index.tolist() == ["Low|High"]


def test_the_multinomial_fit_is_multinoms(housing):
    result = br.compare("Sat ~ Infl + Cont", housing, family="multinomial", **COUNTED)
    found = result.summary().query("sd > 0")
    estimate = [-0.7000045948, 0.4395819832, 0.6517127851, 0.3124564434]
    estimate += [-0.7029681905, 0.7477100821, 1.597969514, 0.3607050305]
    se = [0.1269995667, 0.1404542858, 0.1847686631, 0.1298025642]
    se += [0.1229658367, 0.1344602132, 0.163994502, 0.120266491]
    assert result.check and found.index[:2].tolist() == [
        "Medium: intercept",
        "Medium: Infl[Medium]",
    ]
    assert_allclose(found[["confidence_estimate", "confidence_se"]].T, [estimate, se], atol=1e-7)
    other = result.summary(reference={"Sat": "High"})
    assert_allclose(
        other.loc["Low: Cont[High]", LIMITS], -found.loc["High: Cont[High]", LIMITS[::-1]]
    )
    assert result.test("Infl")["df"] == 4


def test_the_multinomial_sandwich_is_statsmodels():
    X = simulate(200, 3)[0]
    y = respond(X, "multinomial")
    expected = sm.MNLogit(y, sm.add_constant(X)).fit(cov_type="HC0", disp=False).bse
    found = br.compare(X, y, family="multinomial", errors="HC0", **QUICK).summary()
    assert_allclose(found["confidence_se"], expected.T.ravel(), rtol=1e-6)


@pytest.mark.parametrize("penalty", ["ridge", "lasso", "group_lasso"])
def test_probabilities_do_not_depend_on_which_class_is_first(penalty):
    X = simulate(90, 5)[0]
    y, options = respond(X, "multinomial"), {"family": "multinomial", "unpenalized": ["x4"]}
    fits = [br.fit(X, labels, 7, penalty=penalty, **options) for labels in (y, 2 - y)]
    first, second = (fit.predict(X[:5]).unstack().to_numpy() for fit in fits)
    assert_allclose(first, second[:, ::-1], atol=1e-9)
    slopes, other = (fit.estimate.to_numpy().reshape(3, 5) for fit in fits)
    assert_allclose(slopes, other[::-1], atol=1e-8)
    if penalty == "group_lasso":
        assert (slopes == 0).any() and (
            (slopes == 0).all(axis=0) == (slopes == 0).any(axis=0)
        ).all()


@NARROW_PRIOR
def test_the_classifier_takes_many_classes_as_scikit_learn_does():
    X, y = load_iris(return_X_y=True)
    names = np.array(["a", "b", "c"])[y]
    ours = br.BayesRidgeClassifier(lam=2, standardize=False).fit(X, names)
    theirs = logistic(2, tol=1e-12, solver="newton-cg").fit(X, names)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.intercept_, theirs.intercept_ - theirs.intercept_.mean(), atol=1e-5)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=0.06)
    assert (ours.predict(X) == theirs.predict(X)).mean() > 0.98


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_a_class_too_rare_for_the_folds_is_named(family):
    X = simulate(60, 3)[0]
    y = np.r_[7, 7, respond(X, family)[2:]]
    assert br.compare(X, y, family=family, draws=50).check  # folds part a class of two
    y[0] = 0
    with pytest.warns(br.BayesRidgeWarning, match="1 of 10 folds, no row has the rare outcome '7'"):
        assert br.compare(X, y, family=family, draws=50).check


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_the_pointwise_groups_are_those_of_the_pymc_model(family):
    import pymc as pm

    from bayesridge.bayesian.compat import interpreted

    X = simulate(30, 2)[0]
    options = {"family": family, "weights": np.linspace(0.5, 2, 30), "weight_kind": "precision"}
    result = br.compare(X, respond(X, family), **options, **QUICK | {"draws": 5})
    with interpreted():
        theirs = pm.compute_log_likelihood(
            result.idata, model=result.model, extend_inferencedata=False, progressbar=False
        )
    assert_allclose(result.to_arviz().log_likelihood["y"], theirs["y"], atol=1e-10)
    draws = result.predict_draws(X[:2])
    assert_allclose(
        draws["mean"].mean(["chain", "draw"]).to_numpy().ravel(), result.predict(X[:2])["mean"]
    )


def test_a_gaussian_fit_to_a_few_values_names_the_families_for_them():
    X = simulate(60, 3)[0]
    assert 'family="ordinal"' in br.compare(X, respond(X, "ordinal")).report("full")
    assert 'family="ordinal"' not in br.compare(X, respond(X, "poisson")).report("full")
