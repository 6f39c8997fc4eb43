import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import null_space
from scipy.special import softmax

import bayesridge as br
from tests import reference
from tests.plain import NARROW_PRIOR, dense_ridge, grid_quantiles, simulate, with_ones

pytestmark = NARROW_PRIOR


def brute_force(X, y, sigmas, taus):
    """Weights on a log grid, with each point's normal posterior, from dense matrices and no SVD."""
    sigma, tau = (grid.reshape(-1, 1, 1) for grid in np.meshgrid(sigmas, taus, indexing="ij"))
    K, Z = null_space(np.ones((1, len(y)))), with_ones(X)
    covariance = sigma**2 * np.eye(len(y) - 1) + tau**2 * (K.T @ X @ X.T @ K)
    misfit = np.linalg.slogdet(covariance)[1] + np.linalg.solve(covariance, K.T @ y) @ (K.T @ y)
    scales = np.array([sigma, tau * np.median(X.std(axis=0))])[..., 0, 0] / y.std()
    weights = softmax((stats.t.logpdf(scales, 4) + np.log(scales)).sum(axis=0) - misfit / 2)
    W = np.linalg.inv(Z.T @ Z + sigma**2 / tau**2 * np.diag(np.r_[0, np.ones(X.shape[1])]))
    return weights, W @ (Z.T @ y), sigma[:, 0] * np.sqrt(np.abs(W.diagonal(axis1=1, axis2=2)))


@pytest.mark.parametrize("row", reference.RIDGE, ids=lambda row: str(row[0]))
def test_posterior_sd_matches_r(pollution, row):
    assert br.compare(*pollution, lam=row[0], standardize=True).sigma == pytest.approx(row[3])
    table = br.compare(*pollution, lam=row[0], sigma=row[3], standardize=True).summary()
    assert_allclose(table["sd"], row[20:], rtol=1e-8)
    assert_allclose(table["mean"], table["mode"])


def test_matches_a_long_nuts_run(pollution):
    # 100,000 NUTS draws.
    result = br.compare(*pollution, tau=10, standardize=True)
    table = result.summary(standardized=True).loc[["Precip", "SO2"]]
    assert result.sigma == pytest.approx(36.19, abs=0.03)
    assert_allclose(table["mean"], [14.69, 14.85], atol=0.06)
    assert_allclose(
        table[["credible_low", "credible_high"]], [[2.84, 26.32], [4.75, 24.9]], atol=0.15
    )


@pytest.mark.parametrize("shape", [(25, 4), (4, 2), (10, 24)])
@pytest.mark.parametrize("unknown", ["neither", "sigma", "tau", "both"])
def test_quadrature_matches_brute_force(shape, unknown):
    X, y = simulate(*shape)
    both = unknown == "both"
    grid = np.geomspace(*((2e-4, 300, 90) if both else (1e-7, 3e3, 1500)))
    sigmas, taus = (grid if unknown in (name, "both") else [0.8] for name in ("sigma", "tau"))
    given = {"sigma": None if len(sigmas) > 1 else 0.8, "tau": "infer" if len(taus) > 1 else 0.8}
    if shape[0] < shape[1] and unknown == "sigma":
        sigmas = sigmas[400:]  # the dense inverse fails below that
    result = br.compare(X, y, level=0.9, confidence=None, standardize=False, **given)
    table, (weights, means, sds) = result.summary(), brute_force(X, y, sigmas, taus)

    def below(limit):
        return weights @ stats.norm.cdf(np.asarray(limit), means, sds)

    close = {"atol": 2e-4 if both or len(sigmas) == 1100 else 1e-7}
    assert_allclose(table["mean"], weights @ means, rtol=close["atol"], **close)
    assert_allclose(below(table["credible_low"]), 0.05, **close)
    assert_allclose(below(table["credible_high"]), 0.95, **close)
    assert_allclose(table["prob_positive"], 1 - below(0), **close)
    sd = np.sqrt(weights @ (sds**2 + (means - weights @ means) ** 2))
    assert_allclose(table["sd"], sd, rtol=10 * close["atol"])
    joint = weights.reshape(len(sigmas), len(taus))
    for value, points, mass in (
        (result.sigma, sigmas, joint.sum(1)),
        (result.tau, taus, joint.sum(0)),
    ):
        median = np.exp(grid_quantiles(np.log(points), mass, 0.5))
        assert value == pytest.approx(median, rel=1e-2 if both else 2e-4)


@pytest.mark.parametrize("shape", [(25, 4), (10, 24)])
@pytest.mark.parametrize("tau", [0.8, "infer"])
def test_draws_are_independent_and_follow_the_exact_posterior(shape, tau):
    result = br.compare(*simulate(*shape), tau, draws=10_000, confidence=None)
    table, posterior = result.summary(), result.idata.posterior
    draws = np.column_stack(
        [posterior["intercept"].values.ravel(), posterior["beta"].values.reshape(40_000, -1)]
    )
    assert_allclose((draws < table["credible_low"].to_numpy()).mean(axis=0), 0.025, atol=0.0035)
    assert_allclose((draws.mean(axis=0) - table["mean"]) / table["sd"], 0, atol=0.022)
    assert (posterior["sigma"] < result.sigma).mean() == pytest.approx(0.5, abs=0.01)
    assert abs(np.corrcoef(draws[1:, 1], draws[:-1, 1])[0, 1]) < 0.02


def test_prediction_intervals_match_the_dense_formula():
    X, y = simulate(12, 30)
    new, (mean, W, _) = simulate(4, 30, seed=1)[0], dense_ridge(X, y, 4.0)
    table = br.compare(X, y, tau=1, sigma=2, confidence=None).predict(new, weights=[1, 2, 3, 4])
    centre, variance = with_ones(new) @ mean, 4 * (with_ones(new) @ W @ with_ones(new).T).diagonal()
    assert_allclose(table[["estimate", "mean"]].T, [centre, centre])
    assert_allclose(table["credible_high"], stats.norm.ppf(0.975, centre, np.sqrt(variance)))
    noise = 4 / np.arange(1, 5)
    assert_allclose(
        table["predictive_low"], stats.norm.ppf(0.025, centre, np.sqrt(variance + noise))
    )
    assert table.filter(like="ols").isna().all().all()


def test_quadrature_finds_both_modes_of_sigma():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 1))
    y = 10 * x[:, 0] + rng.normal(size=100)
    sigmas = np.geomspace(0.3, 30, 300)
    masses = {tau: brute_force(x, y, sigmas, [tau])[0] for tau in np.linspace(0.44, 0.5, 7)}
    tau = min(masses, key=lambda tau: abs(masses[tau][sigmas < 3].sum() - 0.5))
    assert 0.01 < masses[tau][sigmas < 3].sum() < 0.99
    with pytest.warns(br.BayesRidgeWarning, match="two modes"):
        result = br.compare(x, y, tau)
    weights, means, _ = brute_force(x, y, sigmas, [tau])
    assert_allclose(result.summary()["mean"], weights @ means, rtol=1e-6)
    assert result.report("full").startswith("WARNING")
