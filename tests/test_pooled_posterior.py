"""The pooled samplers and the PyMC model, against a density that is written out here."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import gammaln

from bayesridge.bayesian.compat import interpreted, library
from bayesridge.bayesian.hyperpriors import DISPERSION_RATE, DISPERSION_SHAPE, LINK_SD
from tests.pooled_cases import clustered, indicators, mixed, quick

pytestmark = pytest.mark.filterwarnings("ignore:The draws may not represent")

FACTORS = ["firm", "region", "year"]  # nested, and crossed


def fit(family, **options):
    data = clustered(family).query("firm % 4 < 2 and firm < 12").groupby("firm").head(6)
    data = data.assign(year=data["year"] % 2, k=np.resize([0.5, 1, 2], len(data)), o=data["z"] / 4)
    options |= {"pooled": FACTORS, "weights": "k", "offset": "o", "family": family}
    options |= {"weight_kind": "precision", "standardize": False}
    return data, quick("y ~ w + x", data, "infer", penalty="lasso", cv=2, **options)


def log_density(data, family, points):
    """Each row: intercept, 2 slopes, 11 z, and the logs of 3 sds, τ, and σ or the dispersion."""

    def half_t(log, scale):
        return log - 2.5 * np.log1p(np.exp(2 * log) / scale**2 / 4)

    def sd(values):
        return np.sqrt(np.cov(values, aweights=k, ddof=0))

    X, y, k, offset = (data[name].to_numpy() for name in (["w", "x"], "y", "k", "o"))
    beta, z, log_sds, log_tau, log_own = np.split(points[:, 1:], [2, 13, 16, 17], axis=1)
    Z = np.hstack([indicators(data, name) for name in FACTORS])
    eta = offset + points[:, :1] + beta @ X.T + (z * np.exp(log_sds).repeat([6, 3, 2], 1)) @ Z.T
    own, sds = np.exp(log_own), [sd(column) for column in X.T]
    if family == "gaussian":
        y_sd = sd(y - offset)
        tau_scale = y_sd / np.median(sds)
        total = -(((y - eta) / own) ** 2) @ k / 2 - len(y) * log_own[:, 0]
        total += half_t(log_own, y_sd * np.sqrt(k.mean()))[:, 0]
    else:
        y_sd, tau_scale = 1, LINK_SD / np.linalg.norm(sds)
        terms = gammaln(y + own) - gammaln(own) + own * log_own + y * eta
        total = (terms - (y + own) * np.log(own + np.exp(eta))) @ k
        total -= (DISPERSION_SHAPE * log_own + DISPERSION_RATE / own)[:, 0]
    priors = -np.abs(beta) / np.exp(log_tau) - log_tau, -(z**2) / 2
    return total + np.hstack([*priors, half_t(log_sds, y_sd), half_t(log_tau, tau_scale)]).sum(
        axis=1
    )


def points_of(result, family):
    posterior = result.idata.posterior
    names = "intercept", "beta", "pooled_z", "pooled_tau", "tau"
    names += ("sigma" if family == "gaussian" else "dispersion",)
    count = posterior["tau"].size
    points = np.hstack([posterior[name].to_numpy().reshape(count, -1) for name in names])
    points[:, 14:] = np.log(points[:, 14:])
    return points


@pytest.mark.parametrize("family", ["gaussian", "negative_binomial"])
def test_a_plain_random_walk_leaves_the_draws_where_they_are(family):
    """Draws from any other distribution would drift towards this density."""
    data, result = fit(family, draws=1500)
    start = points_of(result, family)[::4]
    rng, root = np.random.default_rng(0), np.linalg.cholesky(np.cov(start.T))
    points, height = start.copy(), log_density(data, family, start)
    for _ in range(400):
        trial = points + rng.choice([0.1, 0.3]) * rng.normal(size=points.shape) @ root.T
        new = log_density(data, family, trial)
        taken = new - height > -rng.exponential(size=len(new))
        points[taken], height[taken] = trial[taken], new[taken]
    assert ((points - start).std(axis=0) > 0.7 * start.std(axis=0)).all()
    for moment in (lambda x: x), (lambda x: np.abs(x - start.mean(axis=0))):
        drift = moment(points) - moment(start)
        assert np.abs(drift.mean(axis=0) / drift.std(axis=0) * np.sqrt(len(drift))).max() < 3.8


@pytest.mark.parametrize("family", ["gaussian", "negative_binomial"])
def test_the_pymc_model_has_that_density(family):
    data, result = fit(family)
    model, points = result.model, points_of(result, family)[:3]
    own = "sigma_log__" if family == "gaussian" else "dispersion_log__"
    with interpreted():
        logp = library("pytensor").function(model.value_vars, model.logp(), mode="FAST_COMPILE")
    found = [
        logp(
            intercept=x[0],
            beta=x[1:3],
            pooled_z=x[3:14],
            pooled_tau_log__=x[14:17],
            tau_log__=x[17],
            **{own: x[18]},
        )
        for x in points
    ]
    np.testing.assert_allclose(
        np.diff(found), np.diff(log_density(data, family, points)), atol=1e-6
    )


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("sd", [0, 2])
def test_the_scale_and_a_cluster_constant_slope_mix(family, sd):
    rng, firm = np.random.default_rng(0), np.arange(600) // 20
    w, (x, z) = rng.normal(size=30)[firm], rng.normal(size=(2, 600))
    eta = w / 2 + sd * rng.normal(size=30)[firm]
    y = rng.normal(eta) if family == "gaussian" else rng.logistic(eta) > 0
    result = mixed(
        pd.DataFrame(dict(y=y, w=w, x=x, z=z, firm=firm)), "firm", family=family, draws=500
    )
    ess = library("arviz").ess(result.idata, var_names=["pooled_tau", "beta"])
    assert min(ess["pooled_tau"].min(), ess["beta"].min()) > 200


def test_the_pointwise_likelihood_includes_the_levels():
    data = clustered()
    idata = mixed(data, "firm").to_arviz()
    draw = idata.posterior.isel(chain=1, draw=5)
    mean = data[["w", "x", "z"]] @ draw["beta"].values + draw["pooled"].values[data["firm"]]
    sigma = draw["sigma"].item()
    expected = (
        -(
            ((data["y"] - draw["intercept"].item() - mean) / sigma) ** 2
            + np.log(2 * np.pi * sigma**2)
        )
        / 2
    )
    np.testing.assert_allclose(idata.log_likelihood["y"][1, 5], expected)
    assert idata.prior["pooled"].shape == (1, 200, 16)
