"""The samplers with random slopes and smooths: against NUTS, by calibration, and in hard places."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from bayesridge.bayesian.compat import interpreted, library
from bayesridge.bayesian.draws import ChainSettings
from bayesridge.bayesian.pooling import chains, gaussian, linked
from bayesridge.comparison.options import Options
from tests.pooled_cases import quick
from tests.term_cases import FAMILIES, study

pytestmark = pytest.mark.filterwarnings("ignore:The draws may not represent")


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_draws_agree_with_nuts(family):
    formula = f"{FAMILIES[family]} ~ x + s(t, k=6) + (x | room) + (1 | school)"
    ours, nuts = (
        quick(formula, study(9, 10), 1, family=family, sampler=sampler, draws=draws).idata.posterior
        for sampler, draws in (("auto", 4000), ("nuts", 500))
    )
    for name in "intercept", "beta", "pooled", "pooled_tau", "pooled_partial":
        for share in 0.2, 0.5, 0.8:
            below = nuts[name].to_numpy() < np.quantile(ours[name], share, axis=(0, 1))
            for each in below.reshape(2, 500, -1).transpose(2, 0, 1):
                ess = min(float(library("arviz").ess(each.astype(float), method="mean")), 1000)
                assert abs(each.mean() - share) < 4 * np.sqrt(share * (1 - share) / ess)


def test_three_correlated_columns_have_a_uniform_prior():
    """The model's density is LKJ(1)'s, which is the Jacobian of its partial correlations."""
    result = quick("y ~ x + (x + z | room)", study(9))
    prior = result.to_arviz().prior["pooled_partial"].to_numpy()[0]
    last = prior[:, 0] * prior[:, 1] + prior[:, 2] * np.sqrt((1 - prior[:, :2] ** 2).prod(axis=1))
    for correlation in prior[:, 0], last:
        assert stats.kstest((1 + correlation) / 2, stats.beta(1.5, 1.5).cdf).pvalue > 0.01
    with interpreted():
        logp = library("pymc").logp(result.model["pooled_share"], np.array([0.9, 0.2, 0.7]))
        assert logp.eval(mode="FAST_COMPILE") == pytest.approx(
            stats.beta([1.5, 1.5, 1], [1.5, 1.5, 1]).logpdf([0.9, 0.2, 0.7])
        )


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_truth_has_a_uniform_rank_among_the_draws(family, monkeypatch):
    """Simulation-based calibration (Talts et al. 2018), with the sds' priors held at one scale.

    The free columns have flat priors. That is exact for a Gaussian y, and nearly so with 30 trials.
    """
    monkeypatch.setattr(chains, "sd_scales", lambda pooling, y_sd: 0.5 / pooling.units)
    data, rng, ranks = study(6, 6).assign(n=30), np.random.default_rng(0), []
    options = {"family": family, "tau": 0.5} | (
        {"sigma": 1} if family == "gaussian" else {"trials": "n"}
    )

    def read(y):
        formula = "y ~ z + s(t, k=5) + (x | room) + (x || school)"
        return (given := Options(formula, data.assign(y=y), **options)), given.read_data()

    pooling = read(data["yes"])[1].observations.pooling
    Z = pooling.Z
    for seed in range(150):
        sds = 0.5 / pooling.units * np.abs(rng.standard_t(4, 5))
        correlation, slope, z = rng.uniform(-1, 1), rng.normal(0, 0.5), rng.normal(size=Z.count)
        z[6:12] = correlation * z[:6] + np.sqrt(1 - correlation**2) * z[6:12]
        effects = np.repeat(sds, [6, 6, 2, 2, 3]) * z
        eta = slope * data["z"].to_numpy() + Z.at(effects)
        given, read_data = read(
            rng.normal(eta) if family == "gaussian" else rng.binomial(30, expit(eta))
        )
        prior, rows, settings = (
            given.pair.prior,
            read_data.observations.rows,
            ChainSettings(99, 1, seed, 2),
        )
        if family == "gaussian":
            draws = gaussian.sample(prior, read_data.problem, rows, pooling, 0.5, 1.0, settings)
        else:
            likelihood = given.response.likelihood
            draws = linked.sample(likelihood, prior, read_data.design, rows, pooling, 0.5, settings)
        drawn = np.vstack([draws.level_scales, draws.partials, draws.theta, draws.effects[::3]])
        truth = np.r_[sds, correlation, slope, effects[::3]]
        ranks.append(((drawn < truth[:, None]).sum(axis=1) + rng.uniform(size=len(truth))) / 100)
    assert stats.kstest(np.array(ranks), "uniform").pvalue.min() > 0.002


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize(("sd", "rows"), [(0, [10]), (1, [2, 2, 2, 6])], ids=["no spread", "pairs"])
def test_the_chains_mix(family, sd, rows):
    rng, level = np.random.default_rng(0), np.repeat(np.arange(60), np.resize(rows, 60))
    (x, t), effects = rng.normal(size=(2, len(level))), sd * rng.normal(size=(2, 60))[:, level]
    eta = x / 2 + t / 2 + effects[0] + effects[1] * x / 2
    y = rng.normal(eta) if family == "gaussian" else rng.logistic(eta) > 0
    data = pd.DataFrame({"y": y, "x": x, "t": t, "level": level})
    result = quick("y ~ x + s(t) + (x | level)", data, 1, family=family, draws=1000)
    names = ["beta", "pooled_tau", "pooled_partial"]
    ess = library("arviz").ess(result.idata, var_names=names)
    assert min(ess[name].min() for name in names) > 200
