import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import Lasso
from statsmodels.api import GLM, families

import bayesridge as br
from bayesridge.comparison.joint_test import joint_test
from bayesridge.comparison.options import Options
from bayesridge.comparison.pipeline import Pipeline
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.frequentist.intervals.robust import RobustLeastSquares
from bayesridge.frequentist.intervals.sandwich import SandwichRows
from bayesridge.inputs.prepare import prepare
from bayesridge.linear import predictor
from bayesridge.linear.reduced import reduce_rows
from bayesridge.linear.rows import Rows
from tests import datasets
from tests import dense_sandwich as dense
from tests.plain import simulate, with_ones

SIZES = [1, 2, 2, 3, 5, 6, 7, 9, 15, 30]
LABELS = np.repeat(np.arange(10), SIZES)

# R 4.5.3 on lm(y ~ x): sandwich 3.1-3's vcovHC and vcovCL, and clubSandwich 0.6.0's coef_test.
PETERSEN = [
    ("HC0", None, [0.0283549995296155, 0.0283894818676317], 4998),
    ("HC1", None, [0.0283606722313887, 0.0283951614679421], 4998),
    ("HC2", None, [0.028360638554378, 0.0284007877250243], 4998),
    ("robust", None, [0.0283662798215313, 0.0284121012704348], 4998),
    ("CR1", "firm", [0.0670127036987728, 0.0505957258840296], 499),
    ("CR1", "year", [0.0233867211009489, 0.0333889134119264], 9),
    ("CR1", ["firm", "year"], [0.0650639181993894, 0.0535580229449377], 9),
    (None, "year", [0.0233928142172267, 0.0333960820160147], [9.00000665230778, 8.98943607815992]),
    ("CR2", "firm", [0.0670409371731422, 0.0506777667403126], [498.669996884542, 308.75638131895]),
]


def analyse(X, y, lam=2.0, penalty="ridge", errors=None, sigma=None, confidence="auto", **options):
    """The pipeline, whose posterior and mode check run only if they are read."""
    given = Options.among(locals(), chains=2, **options)
    return Pipeline(given.read_data(), given.request)


def table(analysis):
    views, terms = (analysis.sampling, analysis.confidence), analysis.data.coefficients
    return pd.DataFrame({k: v for view in views for k, v in view.at(terms, 0.95).items()})


def clustered(p=4, seed=0):
    X, y = simulate(80, p, seed)
    rng = np.random.default_rng(seed + 1)
    return X, y + rng.normal(size=10)[LABELS] + X[:, 0] * rng.normal(size=80)


@pytest.mark.parametrize(("errors", "by", "se", "df"), PETERSEN)
def test_petersen_matches_r(errors, by, se, df):
    frame = datasets.table("petersen")
    options = {} if by is None else {"clusters": frame[by]}
    found = table(analyse(frame[["x"]], frame["y"], 1e-7, errors=errors, **options))
    assert_allclose(found["confidence_se"], se, rtol=1e-10)
    assert_allclose(found["confidence_df"], df, rtol=1e-10)
    assert_allclose(found["sampling_se"], se, rtol=1e-8)
    if errors is None:
        assert_allclose(found["confidence_low"], [-0.0232384955425929, 0.959272718057524], 1e-8)
        assert_allclose(found["p_value"], [0.236359667375473, 1.89854486896149e-10], 1e-8)


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3", "CR1", "CR2"])
def test_ols_and_ridge_match_the_definitions_under_every_option(kind):
    (X, y), w = clustered(), np.random.default_rng(3).uniform(0.3, 3, 80)
    order = np.random.default_rng(0).permutation(80)
    options = {"unpenalized": ["x1"], "prior_mean": [0.5, 0, 0, 0], "weights": w[order]}
    options |= {"clusters": LABELS[order]} if "CR" in kind else {}
    found = table(analyse(X[order], y[order], 30, errors=kind, **options))
    Z, y = with_ones(X) * np.sqrt(w)[:, None], (y - 0.5 * X[:, 0]) * np.sqrt(w)
    for name, lam in (("confidence", 0), ("sampling", 30)):
        estimator = np.linalg.solve(Z.T @ Z + lam * np.diag([0, 1, 0, 1, 1]), Z.T)
        hat = Z @ estimator
        if kind == "CR2":
            pairs = [dense.cr2(row[None], hat, y, LABELS) for row in estimator]
            variance, df = np.array([(v.item(), eta) for v, eta in pairs]).T
        elif kind == "CR1":
            variance, df = np.diag(dense.cr1(estimator, hat, y, LABELS)), 9
        else:
            variance, df = np.diag(dense.hc(estimator, hat, y, kind)), 80 - np.trace(hat)
        width = 2 * stats.t.ppf(0.975, df) * np.sqrt(variance)
        assert_allclose(found[f"{name}_high"] - found[f"{name}_low"], width, rtol=1e-8)


def test_contrasts_predictions_and_the_estimator_follow_the_clusters():
    X, y = clustered()
    model = br.BayesRidgeRegressor(lam=1, errors="CR1", sigma=2).fit(X, y, clusters=LABELS)
    result, estimator = pickle.loads(pickle.dumps(model.comparison())), np.linalg.pinv(with_ones(X))
    covariance = dense.cr1(estimator, with_ones(X) @ estimator, y, LABELS)
    row, new = np.array([0, 1, -1, 0, 0]), with_ones(X[:3])
    se = result.contrast({"x0": 1, "x1": -1})["confidence_se"].item()
    assert se == pytest.approx(np.sqrt(row @ covariance @ row))
    half = stats.t.ppf(0.975, 9) * np.sqrt(np.diag(new @ covariance @ new.T))
    assert_allclose(result.predict(X[:3])["ols_confidence_high"], new @ estimator @ y + half)
    assert (result.summary(standardized=True)["confidence_df"] == 9).all()
    plain = br.compare(X, y, lam=1, sigma=2, errors="model").summary()
    assert_allclose(result.summary()["mean"], plain["mean"])
    assert (result.summary()["credible_low"] <= plain["credible_low"] + 1e-12).all()


@pytest.mark.parametrize("penalty", ["lasso", "elastic_net"])
def test_the_wild_bootstrap_tends_to_the_sandwich_as_the_penalty_vanishes(penalty):
    found = table(analyse(*clustered(), 1e-3, penalty, clusters=LABELS))
    assert_allclose(found["sampling_se"], found["confidence_se"], rtol=0.06)


def test_the_wild_bootstrap_matches_refits_on_the_rows():
    (X, y), rng = clustered(), np.random.default_rng(0)
    peer = Lasso(25 / 80).fit(X, y)
    spent, e = 1 + np.count_nonzero(peer.coef_), y - peer.predict(X)
    e *= np.sqrt(10 / 9 * 79 / (80 - spent))
    refits = peer.fit(X, y[:, None] + e[:, None] * rng.normal(size=(10, 1000))[LABELS]).coef_
    found = table(analyse(X, y, 25, "lasso", "CR1", clusters=LABELS))
    assert spent < 5
    assert_allclose(found["sampling_se"][1:], refits.std(axis=0), rtol=0.1, atol=0.01)


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
@pytest.mark.parametrize("ways", [0, 1, 2])
def test_dask_gives_the_numbers_of_memory(ways, penalty):
    X, y = clustered()
    labels = np.c_[LABELS, np.arange(80) % 13][:, :ways].squeeze()
    tables = []
    for wrap in (np.asarray, lambda a: da.from_array(a, (23, *a.shape[1:]))):
        options = {"errors": "CR1", "clusters": wrap(labels)} if ways else {"errors": "robust"}
        tables.append(table(analyse(wrap(X), wrap(y), 5, penalty, **options)))
    assert_allclose(*tables, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("kind", ["HC0", "HC3", "CR1", "CR2"])
def test_a_leverage_of_one_is_nan_with_its_reason_and_spares_the_other_terms(kind):
    X, y = clustered()
    X = np.c_[X, LABELS == 8 if "CR" in kind else np.arange(80) == 40]
    options = {"clusters": LABELS} if "CR" in kind else {}
    analysis = analyse(X, y, errors=kind, **options)
    found = table(analysis)
    assert found["confidence_se"].isna().tolist() == [False] * 5 + [True]
    assert "NaN for 'x4'" in analysis.confidence.warnings[0]
    with pytest.raises(ValueError, match="leverage of 1"):
        joint_test(analysis, "x4")
    if kind == "CR2":
        estimator = np.linalg.pinv(with_ones(X))
        variance, df = dense.cr2(estimator[1:2], with_ones(X) @ estimator, y, LABELS)
        assert_allclose(
            found.loc[1, ["confidence_se", "confidence_df"]], [variance[0, 0] ** 0.5, df]
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"errors": "CR1"}, "needs clusters"),
        ({"errors": "robust", "clusters": LABELS}, "would ignore clusters"),
        ({"errors": "hc3"}, "errors must be one of"),
        ({"clusters": np.c_[LABELS, np.arange(80) % 4], "errors": "CR2"}, "two-way"),
        ({"clusters": np.zeros(80)}, "cluster"),
        ({"clusters": np.r_[np.nan, LABELS[1:]]}, "clusters"),
    ],
)
def test_errors_that_cannot_work_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        br.compare(*clustered(), tau=1, **options)


def test_cr2_on_dask_and_selective_intervals_are_refused():
    X, y = clustered()
    lazy = {"X": da.from_array(X), "y": da.from_array(y), "clusters": da.from_array(LABELS)}
    with pytest.raises(ValueError, match=r"CR2.*Dask"):
        br.compare(tau=1, errors="CR2", **lazy)
    assert br.compare(tau=1, **lazy).errors == "CR1"
    result = br.compare(X, y, lam=5, sigma=2, penalty="lasso", errors="robust")
    with pytest.raises(ValueError, match="errors='robust' was given"):
        result.selective_intervals()


@pytest.mark.parametrize("errors", ["model", "HC3"])
@pytest.mark.parametrize("options", [{"prior_mean": {"a": 3}}, {"unpenalized": ["region"]}])
def test_joint_tests_match_statsmodels(survey, errors, options):
    analysis = analyse("y ~ a + b + region", survey, errors=errors, weights="w", **options)
    fit = smf.wls("y ~ a + b + region", survey, weights=survey["w"]).fit(
        cov_type=errors.replace("model", "nonrobust")
    )
    for terms, rows in (("region", [1, 2]), (["a", "region"], [1, 2, 3]), ("b", [4])):
        peer = fit.f_test(np.eye(5)[rows])
        assert_allclose(joint_test(analysis, terms), [peer.fvalue, len(rows), 75, peer.pvalue])


@pytest.mark.parametrize("p", [4, 12])
def test_the_cr2_joint_test_is_hotellings(p):
    X, y = clustered(p)
    estimator = np.linalg.pinv(with_ones(X))
    covariance, eta = dense.cr2(estimator[2:5], with_ones(X) @ estimator, y, LABELS)
    beta = estimator[2:5] @ y
    f = (eta - 2) / (3 * eta) * beta @ np.linalg.solve(covariance, beta)
    found = joint_test(analyse(X, y, clusters=LABELS), ["x1", "x2", "x3"])
    assert_allclose(found, [f, 3, eta - 2, stats.f.sf(f, 3, eta - 2)], rtol=1e-8)


def test_joint_tests_that_cannot_be_made_say_why(survey):
    with pytest.raises(ValueError, match="whole factor"):
        joint_test(analyse("y ~ a + region", survey), "region[east]")
    with pytest.raises(ValueError, match="confidence=None"):
        joint_test(analyse("y ~ a + region", survey, confidence=None), "a")
    with pytest.raises(ValueError, match="Test fewer"):
        joint_test(analyse(*clustered(12), errors="CR1", clusters=LABELS), range(10))


@pytest.mark.parametrize("options", [{}, {"sigma": 2}, {"errors": "HC3"}, {"clusters": LABELS}])
@pytest.mark.parametrize("p", [4, 100])
def test_the_joint_test_of_one_column_is_the_summarys(p, options):
    analysis = analyse(*clustered(p), **options)
    found = [joint_test(analysis, f"x{j}")["p_value"] for j in range(4)]
    assert_allclose(found, table(analysis)["p_value"][1:5], rtol=1e-7)


def test_a_debiased_test_finds_a_factor_only_where_it_matters():
    X, y = simulate(60, 80)
    frame = pd.DataFrame(X).add_prefix("x").assign(f=list("abc") * 20, g=np.repeat([*"abcd"], 15))
    analysis = analyse(frame, y + 3 * (frame["f"] == "a"), errors="robust")
    real, idle = joint_test(analysis, "f"), joint_test(analysis, "g")
    assert (real["df"], idle["df"]) == (2, 3) and real["p_value"] < 1e-4 < 0.05 < idle["p_value"]


def test_a_linearized_problem_gives_the_sandwich_of_its_likelihood():
    X, _ = simulate(80, 3)
    y = np.random.default_rng(0).poisson(np.exp(0.3 * X[:, 0]))
    peer = GLM(y, with_ones(X), families.Poisson()).fit(cov_type="HC0", tol=1e-13)
    data, rows = prepare(X, y, 2), Rows(X, np.log(peer.mu) + y / peer.mu - 1, peer.mu)
    local = predictor.linearized(data.design, reduce_rows(rows))
    robust = RobustLeastSquares(SandwichRows(local, rows, Errors("HC0", normal=True)))
    found = robust.at(predictor.rebased(data.coefficients, data.design, local.design), 0.95)
    assert_allclose(found["confidence_low"], peer.conf_int()[:, 0], rtol=1e-6)
    assert_allclose(found["p_value"], peer.pvalues, rtol=1e-6)
