import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sklearn.linear_model import Lasso, Ridge

import bayesridge as br
from bayesridge.frequentist.intervals import nodewise
from bayesridge.inputs.prepare import prepare
from bayesridge.studies import coverage
from bayesridge.studies.geometry import geometry, shrinkage_rule
from bayesridge.studies.truth import make_world
from tests.plain import NARROW_PRIOR, PENALTIES, simulate

pytestmark = NARROW_PRIOR

KINDS = ["credible", "sampling", "confidence"]
X, y = simulate(25, 4)
BETA = np.array([2, -1, 0.3, 0])


@pytest.mark.parametrize("penalty", PENALTIES)
def test_risk_matches_a_simulation_with_scikit_learn(penalty):
    rng = np.random.default_rng(1)
    ys = (X @ BETA)[:, None] + 2 * rng.normal(size=(25, 6000))
    peer = (Ridge(10) if penalty == "ridge" else Lasso(10 / 25)).fit(X, ys)
    row = br.risk(X, true_beta=BETA, true_sigma=2, lams=[10], penalty=penalty, repeats=6000).iloc[0]
    fresh = (X @ BETA)[:, None] + 2 * rng.normal(size=ys.shape)
    expected = {
        "bias2": ((peer.coef_.mean(axis=0) - BETA) ** 2).sum(),
        "variance": peer.coef_.var(axis=0).sum(),
        "mse": ((peer.coef_ - BETA) ** 2).sum(axis=1).mean(),
        "ols_mse": 4 * np.trace(np.linalg.inv(25 * np.cov(X.T, ddof=0))),
        "prediction_error": ((fresh - peer.predict(X)) ** 2).mean(),
        "ols_prediction_error": 4 * (1 + 5 / 25),
    }
    assert_allclose(row[list(expected)], list(expected.values()), rtol=0.06)


@given(st.integers(0, 10**6), st.integers(1, 6), st.floats(0.05, 20))
def test_some_ridge_penalty_always_beats_ols(seed, p, sigma):
    beta = np.random.default_rng(seed).normal(0, 3, p)
    table = br.risk(simulate(12, p, seed)[0], true_beta=beta, true_sigma=sigma)
    assert table["mse"].min() < table["ols_mse"].iloc[0]


@pytest.mark.parametrize("penalty", PENALTIES)
def test_df_is_the_covariance_of_fit_and_response(penalty):
    noise = np.random.default_rng(0).normal(size=(600, 25))
    fits = [getattr(br, penalty)(X, X @ BETA + e, 8) for e in noise]
    fitted = np.array([fit.intercept + X @ fit.estimate.to_numpy() for fit in fits])
    excess = ((fitted - fitted.mean(axis=0)) * noise).sum(axis=1) - [fit.df + 1 for fit in fits]
    assert abs(excess.mean()) < 3.5 * stats.sem(excess) < 0.5


def test_known_coverage_on_the_pollution_data(pollution):
    beta = br.ols(*pollution).estimate
    study = br.coverage(
        pollution[0], true_beta=beta, true_sigma=35, sigma=35, lam=8, standardize=True
    )
    table = study.table.loc[["Precip", "SO2", "HC"]]
    assert_allclose(table[KINDS].T, [[0.98, 0.57, 0], [0.91, 0.42, 0], [0.95] * 3], atol=0.005)
    assert "closed form" in str(study) and not table["credible_se"].any()


@pytest.mark.parametrize("true_beta", [BETA, "prior"])
def test_the_closed_form_matches_the_simulation(monkeypatch, true_beta):

    options = {"true_beta": true_beta, "true_sigma": 1.3, "sigma": 1, "tau": 0.4, "repeats": 1500}
    options |= {"unpenalized": ["x3"], "weights": np.linspace(0.5, 2, 25), "prior_mean": 0.2}
    options["errors"] = "model"
    exact = br.coverage(X, **options).table
    monkeypatch.setattr(coverage, "has_closed_form", lambda request: False)
    simulated = br.coverage(X, **options).table
    assert_allclose(simulated[KINDS], exact[KINDS], atol=0.04)
    assert_allclose(simulated.filter(like="width"), exact.filter(like="width"))


@pytest.mark.parametrize("penalty", PENALTIES)
def test_credible_intervals_cover_on_average_over_the_prior(penalty):
    options = {"true_beta": "prior", "true_sigma": 2, "sigma": 2, "tau": 0.3, "repeats": 600}
    table = br.coverage(X, penalty=penalty, level=0.8, **options).table
    assert_allclose(table[["credible", "confidence"]], 0.8, atol=0.055)
    assert table["sampling"].mean() < 0.7


@pytest.mark.filterwarnings("ignore::bayesridge.BayesRidgeWarning")
@pytest.mark.parametrize("shape", [(30, 4), (14, 20)])
@pytest.mark.parametrize("criterion", ["loo", "cv", "log_evidence"])
def test_a_simulated_response_is_analysed_as_a_real_one(shape, criterion):
    X, y = simulate(*shape, sigma=3)
    options = {"weights": np.linspace(1, 2, len(y)), "standardize": True, "unpenalized": ["x2"]}
    real = br.compare(X, y, lam=criterion, confidence=None, **options)
    request = real._analysis.request
    simulated = make_world(prepare(X, y[::-1], 2, **options), request).analyse(y, request, None)
    assert_allclose([simulated.solution.lam, simulated.tau], [real.lam, real.tau], rtol=1e-6)


def test_a_result_says_which_beta_it_took_as_true():
    study = br.compare(X, y).coverage(repeats=200)
    assert_allclose(study.table["true_beta"], br.ols(X, y).estimate)
    assert_allclose(study.table["confidence"], 0.95, atol=0.05)
    rate = study.table["credible"]
    assert_allclose(study.table["credible_se"], np.sqrt(rate * (1 - rate) / 200))
    assert "the OLS estimate" in str(study)


def test_work_on_x_is_done_once_in_a_study(monkeypatch):
    responses, solve = [], nodewise.ActiveSetSolver.solve

    def counted(solver, fits, lam):
        responses.extend([] if fits.excluded is None else fits.excluded)
        return solve(solver, fits, lam)

    monkeypatch.setattr(nodewise.ActiveSetSolver, "solve", counted)
    br.coverage(simulate(15, 30)[0], true_beta={"x0": 2}, true_sigma=1, tau=1, repeats=20)
    assert len(set(responses)) == 30 and len(responses) < 2 * 30


@pytest.mark.parametrize("penalty", PENALTIES)
def test_geometry_touches_at_the_estimate(penalty):
    result = br.compare(X, y, lam=15, sigma=1, penalty=penalty)
    picture = geometry(result._analysis, "x0", "x1")
    centred = X - X.mean(axis=0)
    rest = y - y.mean() - centred[:, 2:] @ result.estimate.to_numpy()[2:]
    rss = ((rest[:, None] - centred[:, :2] @ picture.boundary.T) ** 2).sum(axis=0)
    assert_allclose(picture.boundary[rss.argmin()], result.estimate[:2], atol=0.03)
    row, column = np.unravel_index(picture.posterior[0].argmax(), picture.rss.shape)
    assert_allclose([picture.x[column], picture.y[row]], result.estimate[:2], atol=0.03)


def test_the_shrinkage_rule_matches_integration():
    for z, row in shrinkage_rule(1.5, 0.8).iloc[::57].iterrows():
        grid = np.linspace(-15, 15, 60_001)
        density = stats.norm.pdf(z, grid, 0.8) * stats.laplace.pdf(grid, 0, 0.8**2 / 1.5)
        mean = integrate.trapezoid(grid * density) / integrate.trapezoid(density)
        assert_allclose(row[["lasso", "lasso_mean"]], [grid[density.argmax()], mean], atol=1e-3)


def test_simulated_noise_gives_the_coverage_that_its_covariance_implies():
    labels = np.repeat(np.arange(12), 8)
    x = np.linspace(-1, 1, 12)[labels]
    sd, weights = 0.5 + np.abs(x), x / (x @ x)
    covariance = np.outer(sd, sd) * (0.4 * np.equal.outer(labels, labels) + 0.6 * np.eye(96))
    z = 1.959964 * np.linalg.norm(weights) / np.sqrt(weights @ covariance @ weights)
    options = {"true_beta": [1], "true_sigma": sd, "true_icc": 0.4, "lam": 1, "sigma": 1}
    naive = br.coverage(x, true_clusters=labels, repeats=300, draws=50, errors="model", **options)
    assert naive.table["confidence"].item() == pytest.approx(math.erf(z / 2**0.5), abs=0.08)
    assert "correlation of 0.4 within 12 clusters" in " ".join(str(naive).split())
    robust = br.coverage(x, clusters=labels, repeats=200, draws=50, **options).table
    assert robust[["confidence", "credible"]].min(axis=None) > 0.88


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"true_icc": 0.3}, "needs labels"),
        ({"true_icc": 1, "true_clusters": [0, 0, 1, 1]}, "below 1"),
        ({"true_clusters": [0, 0, 1, 1]}, "no effect"),
        ({"true_icc": 0.3, "true_clusters": [0, None, 1, 1]}, "missing labels"),
        ({"true_sigma": [1, 2]}, "one value for each row"),
        ({"true_sigma": [1, 2, 0, 1]}, "above 0 in every row"),
    ],
)
def test_noise_that_cannot_be_simulated_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        br.coverage([1, 2, 3, 5], **{"true_beta": [1], "true_sigma": 1, "tau": 1} | options)
