"""Designs that stay sparse, against the same data made dense."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse

import bayesridge as br
from tests.results import quietly

rng = np.random.default_rng(0)
X = rng.normal(1, 1, (400, 120)) * (rng.random((400, 120)) < 0.025)
X[:, 0], X[:, 1] = rng.normal(50, 2, 400), 0
ETA = (X - X.mean(axis=0)) @ np.r_[0.3, rng.normal(0, 0.7, 119)]
W, S = rng.uniform(1, 2, 400), sparse.csr_array(X)
Y = {
    "gaussian": 7 + ETA + rng.normal(size=400),
    "binomial": rng.logistic(size=400) < ETA,
    "poisson": rng.poisson(np.exp(ETA / 2)),
}
TABLE = pd.DataFrame({"g": [f"n{k % 100}" for k in range(400)], "x": X[:, 0], "y": Y["gaussian"]})


@pytest.fixture(autouse=True)
def _small_designs_stay_sparse(monkeypatch):
    monkeypatch.setattr("bayesridge.inputs.frames._SPARSE_COLUMNS", 50)
    monkeypatch.setattr("bayesridge.inputs.frames._SPARSE_CELLS", 0)


pytestmark = pytest.mark.filterwarnings("ignore:Constant")


@pytest.mark.parametrize("family", Y)
@pytest.mark.parametrize("penalty", ["ridge", "lasso", "elastic_net"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_fit_is_the_dense_one(family, penalty, fit_intercept):
    options = {
        "family": family,
        "penalty": penalty,
        "standardize": True,
        "weights": W,
        "weight_kind": "precision",
    }
    options |= {"unpenalized": "x0", "prior_mean": {"x5": 0.2}, "fit_intercept": fit_intercept}
    found, expected = (br.fit(each, Y[family], 8, offset=W / 5, **options) for each in (S, X))
    assert found._reader.encoding.is_sparse and not expected._reader.encoding.is_sparse
    assert_allclose(found.estimate, expected.estimate, atol=1e-8)
    assert_allclose(found.predict(S[:9], 0), expected.predict(X[:9], 0), rtol=1e-8)
    assert found.df == pytest.approx(expected.df, rel=0.02)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_path_and_its_folds_are_the_dense_ones(family):
    options = {
        "family": family,
        "penalty": "lasso",
        "lams": np.geomspace(60, 4, 20),
        "standardize": True,
        "cv": 4,
    }
    found, expected = (br.penalty_path(each, Y[family], **options) for each in (S.tocoo(), X))
    assert_allclose(found.estimate, expected.estimate, atol=3e-3)
    assert_allclose(found.criteria["cv"], expected.criteria["cv"], rtol=1e-3)


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_a_comparison_is_the_dense_one(penalty):
    options = {"penalty": penalty, "tau": "infer", "errors": "model", "draws": 1500}
    results = [quietly(each, Y["gaussian"], **options) for each in (S, X)]
    assert results[0].check and results[0].tau == pytest.approx(results[1].tau, rel=0.02)
    found, expected = (each.summary().dropna(subset="sd") for each in results)
    assert (abs(found["mean"] - expected["mean"]) < 0.12 * expected["sd"]).all()
    assert_allclose(found["sd"], expected["sd"], rtol=0.12)
    assert_allclose(found["confidence_se"], expected["confidence_se"], rtol=1e-7)
    assert (found["sampling_se"] / expected["sampling_se"]).median() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    "data", [("y ~ x + g", TABLE), (TABLE[["g", "x"]], TABLE["y"]), ("y ~ g + g:x", TABLE)]
)
def test_a_factor_with_many_levels_has_the_dense_intervals(data, tmp_path):
    options = {"lam": 2, "sigma": 1.5, "standardize": False, "errors": "model", "draws": 50}
    found, expected = quietly(*data, **options), quietly(*data, confidence="ols", **options)
    assert found._analysis.data.design.is_sparse and not expected._analysis.data.design.is_sparse
    assert found.check and "sparse" not in expected.methods()
    columns = ["estimate", "confidence_estimate", "confidence_se", "p_value"]
    assert_frame_equal(found.summary()[columns], expected.summary()[columns], rtol=1e-5, atol=1e-7)
    new = TABLE[:2].assign(g=["n3", "new"])
    predicted = found.predict(new, unseen="prior")
    assert_allclose(predicted["estimate"], expected.predict(new, unseen="prior")["estimate"])
    found.save(tmp_path / "result.nc")
    assert_frame_equal(
        br.load(tmp_path / "result.nc", allow_formula=True).predict(new, unseen="prior"), predicted
    )


@pytest.mark.filterwarnings("ignore:At τ = 0.5 the draws are poor")
def test_what_a_sparse_result_offers_works_or_names_the_dense_call():
    result = quietly("y ~ x + g", TABLE, cv=3, draws=50)
    assert (
        "no test of it" in result.report("full") + result.methods()
        and result.model["beta"].ndim == 1
    )
    assert result.validate().table.notna().all().all() and len(result.fit_statistics()) == 5
    assert len(result.sensitivity([0.5]).table) == 102 and len(result.contrast({"x": 2})) == 1
    assert "log_likelihood" in result.to_arviz() and "<img" in result.to_html()
    result.plot_residuals(), result.path.plot_trace(), result.summary(standardized=True)
    for call in (
        result.marginal_effects,
        result.coverage,
        result.plot_prior_predictive,
        lambda: result.test("g"),
        lambda: result.curve("x"),
        quietly("y ~ x + g", TABLE, penalty="lasso", lam=9, sigma=1, draws=20).selective_intervals,
    ):
        with pytest.raises(ValueError, match="needs a dense design"):
            call()


def test_a_gap_in_a_sparse_matrix_is_refused_or_dropped():
    holed = S.copy()
    holed.data[0] = np.nan
    with pytest.raises(ValueError, match="'x0' has missing values"):
        br.ridge(holed, Y["gaussian"], 1, standardize=True)
    with pytest.warns(br.BayesRidgeWarning, match="1 incomplete row"):
        found = br.ridge(holed, Y["gaussian"], 1, standardize=True, missing="drop")
    assert_allclose(
        found.estimate, br.ridge(X[1:], Y["gaussian"][1:], 1, standardize=True).estimate, atol=1e-9
    )


def test_the_sampling_errors_of_the_intercept_and_of_a_sum_are_the_dense_ones():
    counts, options = abs(S), {"lam": 5, "sigma": 1, "standardize": False, "draws": 20}
    found, expected = (
        quietly(each, Y["gaussian"], **options) for each in (counts, counts.toarray())
    )
    total = dict.fromkeys(found.estimate.index[2:], 1)
    for part in lambda fit: fit.summary().iloc[0], lambda fit: fit.contrast(total).iloc[0]:
        assert part(found)["sampling_se"] == pytest.approx(part(expected)["sampling_se"], rel=0.3)


def test_a_call_that_makes_x_dense_says_so_at_once():
    with pytest.warns(UserWarning, match="makes X dense.*stays sparse in fit"):
        br.fit(S, Y["gaussian"], 5, penalty="lasso", adaptive=True, standardize=True)
