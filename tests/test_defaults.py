"""The shortest call: τ is learned, units do not matter, and the chains run until they pass."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import bayesridge as br

pytestmark = pytest.mark.filterwarnings("ignore:The optimum of")

INTERVALS = ["credible_low", "credible_high", "confidence_low", "confidence_high"]


def small_slopes(seed, family="gaussian"):
    rng = np.random.default_rng(seed)
    X, beta = rng.normal(size=(60, 8)), rng.normal(0, 0.1, 8)
    eta = X @ beta
    responses = {
        "gaussian": eta + rng.normal(size=60),
        "binomial": rng.random(60) < stats.logistic.cdf(eta),
        "poisson": rng.poisson(np.exp(eta)),
        "negative_binomial": rng.poisson(np.exp(1 + eta) * rng.gamma(2, 0.5, 60)),
    }
    return X, responses[family], beta


def test_the_default_posterior_is_the_integral_over_tau_and_sigma():
    X, y, _ = small_slopes(0)
    Z, centred = (X - X.mean(axis=0)) / X.std(axis=0), y - y.mean()
    sigma, tau = np.meshgrid(np.linspace(0.5, 1.8, 90), np.linspace(0.0005, 1.2, 1200))
    U, s, Vt = np.linalg.svd(Z, full_matrices=False)
    spread, c = sigma[..., None] ** 2 + (tau[..., None] * s) ** 2, centred @ U
    log = -(np.log(spread) + c**2 / spread).sum(axis=-1) / 2 - (59 - 8) * np.log(sigma)
    log -= (centred @ centred - c @ c) / (2 * sigma**2)
    log += stats.t.logpdf(sigma / y.std(), 4) + stats.t.logpdf(tau / y.std(), 4)
    weight = np.exp(log - log.max())
    mean = np.average((tau[..., None] ** 2 * s * c / spread).reshape(-1, 8), 0, weight.ravel()) @ Vt

    result = br.compare(X, y, errors="model")
    assert_allclose(result.summary()["mean"][1:], mean / X.std(axis=0), rtol=1e-3)
    assert result.lam == pytest.approx(br.penalty_path(X, y).best())
    assert result.check.passed and result.tau == pytest.approx(result.sigma / result.lam**0.5)


def test_small_slopes_are_covered():
    hits = []
    for seed in range(30):
        X, y, beta = small_slopes(seed)
        slopes = br.compare(X, y).summary()[1:]
        hits += list((slopes["credible_low"] < beta) & (beta < slopes["credible_high"]))
    assert np.mean(hits) > 0.9


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "negative_binomial"])
@pytest.mark.parametrize("penalty", ["ridge", "lasso", "elastic_net", "group_lasso"])
def test_every_default_learns_tau_and_ignores_units(penalty, family):
    X, y, _ = small_slopes(3, family)
    X, units = X[:, :3], np.array([0.1, 1, 1e4])
    call = {"penalty": penalty, "family": family, "lam": "aic"}
    first, second = br.compare(X, y, **call), br.compare(X * units, y, **call)
    assert np.ptp(first.idata["posterior"]["tau"].values) > 0
    assert first.check.passed and first.prior_conflict is None
    one, other = first.summary()[1:], second.summary()[1:]
    assert_allclose(other["estimate"] * units, one["estimate"], rtol=1e-6, atol=1e-10)
    difference = other[INTERVALS].mul(units, axis=0) - one[INTERVALS]
    assert (difference.abs().max(axis=1) < 0.4 * one["sd"]).all()  # the draws' own error


def test_a_number_for_the_scale_is_in_the_datas_units():
    X, y, _ = small_slopes(1)
    X[:, 0] /= 10
    centred = X - X.mean(axis=0)
    expected = np.linalg.solve(centred.T @ centred + 5 * np.eye(8), centred.T @ y)
    result = br.compare(X, y, lam=5)
    assert_allclose(result.estimate, expected)
    assert "tau" not in result.idata["posterior"]
    assert_allclose(br.penalty_path(X, y, lams=[5]).estimate.iloc[0], expected)
    assert_allclose(br.BayesRidgeRegressor(lam=5).fit(X, y).coef_, expected)


@pytest.mark.parametrize(
    "slopes",
    [
        lambda X, y: br.penalty_path(X, y).estimate.iloc[60],
        lambda X, y: br.BayesRidgeRegressor().fit(X, y).coef_,
        lambda X, y: br.BayesRidgeRegressor(lam="loo").fit(X, y).coef_,
        lambda X, y: br.BayesRidgeClassifier().fit(X, y > 0).coef_[0],
        lambda X, y: br.posterior_mode(br.build_model(X, y, "infer"), sigma=1, tau=0.1),
    ],
)
def test_units_do_not_matter_to_paths_estimators_and_models(slopes):
    X, y, _ = small_slopes(2)
    units = np.geomspace(1e-3, 1e3, 8)
    assert_allclose(np.asarray(slopes(X * units, y)) * units, slopes(X, y), rtol=1e-6)


def test_an_estimators_default_penalty_does_not_fix_its_prior():
    X, _, _ = small_slopes(4)
    y = 1e-3 * (X[:, 0] + np.random.default_rng(4).normal(0, 0.3, 60))
    model = br.BayesRidgeRegressor(penalty="lasso").fit(X, y)
    row = model.comparison().summary().loc["x0"]
    assert model.lam_ == 1 and row["credible_low"] < 1e-3 < row["credible_high"]


@pytest.mark.filterwarnings("ignore:.*dispersion")
@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_precise_data_take_the_grid_beyond_its_edge(family):
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    row = br.compare(x, rng.poisson(1e7 * np.exp(0.4 * x)), family=family).summary().loc["x0"]
    assert row["estimate"] == pytest.approx(0.4, abs=2e-4)
    assert row["credible_low"] < 0.4 < row["credible_high"] < row["credible_low"] + 0.05


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_a_default_prior_never_conflicts(penalty):
    engel = sm.datasets.engel.load_pandas().data
    result = br.compare("foodexp ~ income", engel, penalty=penalty)  # a warning would be an error
    assert result.prior_conflict is None
    row = result.summary().loc["income"]
    assert row["mean"] == pytest.approx(row["confidence_estimate"], rel=0.01)


def test_separated_classes_with_free_columns_have_a_proper_posterior():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(30, 45))).add_prefix("x")
    y, free = X["x10"] + rng.normal(size=30) > 0, ["x0", "x1", "x2", "x3"]
    result = br.compare(X, y, family="binomial", unpenalized=free, confidence=None)
    # The likelihood grows as τ⁵, so the prior must fall faster than τ⁻⁶.
    logp = result.model.compile_logp(result.model["tau"], jacobian=False)
    point = result.model.initial_point()
    heights = [logp(point | {"tau_log__": np.array(value)}) for value in (20.0, 21.0)]
    assert heights[0] - heights[1] > 8
    tau = result.idata["posterior"]["tau"].values
    assert tau.max() < 1e3 * np.median(tau)


def slow_mixing():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(30, 60)) + 2 * rng.normal(size=(30, 1))
    return X, 2 * X[:, 0] - 2 * X[:, 1] + rng.normal(size=30)


def test_chains_run_on_until_their_diagnostics_pass():
    import arviz as az

    call = {"prior": "horseshoe", "lam": 10, "confidence": None, "chains": 2}
    with pytest.warns(br.BayesRidgeWarning, match="Raise draws"):
        br.compare(*slow_mixing(), draws=1000, **call)
    result = br.compare(*slow_mixing(), **call)
    names = ["beta", "sigma", "tau"]
    assert max(float(az.rhat(result.idata)[name].max()) for name in names) <= 1.01
    assert min(float(az.ess(result.idata)[name].min()) for name in names) >= 400
    assert "one in" in result.report("full")
