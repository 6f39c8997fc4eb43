"""The test of the prior against the data, and the sweep over τ."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes

import bayesridge as br
from bayesridge.bayesian.conflict import find_conflict
from bayesridge.comparison.pairs import PAIRS, read_pair
from bayesridge.inputs.prepare import prepare
from bayesridge.studies.truth import Responder
from tests.plain import respond, simulate

pytestmark = pytest.mark.filterwarnings("ignore:The draws may not")
QUICK = {"draws": 100, "chains": 2, "progressbar": False}
PRIORS = [*({"penalty": name} for name in PAIRS), {"prior": "horseshoe", "lam": 1}]


@pytest.mark.parametrize("options", PRIORS, ids=str)
def test_a_rejected_prior_warns_first_and_names_a_scale_that_passes(options):
    X, y = load_diabetes(return_X_y=True)
    tau = 1e-3 if "prior" in options else 10
    with pytest.warns(br.BayesRidgeWarning, match="data support τ"):
        result = br.compare(X, y, tau, **options, **QUICK)
    assert result.report("full").startswith("WARNING") and result.prior_conflict.p_value <= 0.01
    assert br.compare(X, y, result.prior_conflict.tau, **options, **QUICK).prior_conflict is None


def test_ridges_supported_scale_is_the_marginal_likelihoods():
    X, y = load_diabetes(return_X_y=True)
    with pytest.warns(br.BayesRidgeWarning, match="data reject the prior"):
        result = br.compare(X, y, 10)
    assert result.prior_conflict.tau == pytest.approx(
        br.compare(X, y, lam="log_evidence", standardize=False).tau, 0.03
    )
    assert "vouches for the arithmetic, not for the model" in result.report("full")
    assert br.compare(X, y, 1e6).prior_conflict is None


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_it_works_in_other_families(family):
    X = simulate(400, 4)[0]
    with pytest.warns(br.BayesRidgeWarning, match="data reject the prior"):
        result = br.compare(X, respond(X, family), 0.02, family=family, **QUICK)
    assert result.prior_conflict.tau == pytest.approx(np.sqrt(1.16 / 4), rel=0.3)


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
@pytest.mark.parametrize(("shape", "sigma"), [((40, 2), None), ((40, 8), 1.0), ((15, 30), None)])
def test_slopes_drawn_from_the_prior_rarely_conflict_with_it(penalty, shape, sigma):
    (X, y), pair, rng = simulate(*shape), read_pair(penalty), np.random.default_rng(0)
    data = prepare(X, y, pair.penalty.degree)
    responder, found = Responder(data.observations.rows, data.terms), []
    for seed, beta in enumerate(pair.prior.draw(data.design, np.full(500, 0.5), rng)):
        problem = responder(X @ beta + rng.normal(size=len(X)))[0]
        found.append(find_conflict(pair.prior, problem, 0.5, sigma, seed) is not None)
    assert np.mean(found) <= 0.02


def test_sensitivity_is_the_comparison_at_each_tau(cities):
    result = br.compare(*cities, tau=10, standardize=True)
    found = result.sensitivity([300, 1, 10])
    assert found.table.index.names == ["tau", "term"]
    wide = br.compare(*cities, tau=300, standardize=True).summary()
    assert_allclose(found.table.loc[[10, 300]], np.vstack([result.summary(), wide]))
    report = " ".join(str(found).split())
    assert "'SO2' holds 0 up to τ = 1, is above 0 at τ = 10 and holds 0 from τ = 300" in report
    assert "The data reject the prior at τ = 1." in report
    (ax,) = found.plot("SO2")
    band = wide.loc["SO2", ["confidence_low", "confidence_high"]]
    assert_allclose(ax.patches[0].get_bbox().intervaly, band)
    assert_allclose(ax.lines[1].get_ydata(), found.table.xs("SO2", level="term")["mean"])


@pytest.mark.parametrize("options", [{"family": "poisson"}, {"prior": "horseshoe"}])
def test_the_default_range_surrounds_this_tau(options):
    X = simulate(60, 3)[0]
    result = br.compare(X, respond(X, options.get("family", "gaussian")), **options, draws=400)
    taus = result.sensitivity().table.index.unique("tau")
    learned = np.median(result.idata.posterior["tau"])
    assert_allclose(taus[[0, 3, -1]], learned * np.array([0.1, 1, 10]))


@pytest.mark.filterwarnings("ignore:The debiased intervals assume")
def test_the_default_lasso_on_wide_data_learns_tau_for_its_posterior(genes):
    X, y = genes[0].iloc[:, ::8], genes[1]
    options = {"penalty": "lasso", "standardize": True, **QUICK}
    result = br.compare(X[10:], y[10:], **options)
    new = result.predict(X[:10])
    assert (new["predictive_high"] - new["predictive_low"]).mean() < 3
    assert result.check and result.tau == pytest.approx(result.sigma**2 / result.lam)
    report = result.report("full")
    assert "adj. p" in report and f"\n{result.summary()['p_value'][1:].idxmin()} " in report
    fixed = br.compare(X[10:], y[10:], lam=5, sigma=0.4, confidence=None, **options)
    assert "tau" in result.idata.posterior and "tau" not in fixed.idata.posterior


@pytest.mark.filterwarnings("ignore::bayesridge.BayesRidgeWarning")
@pytest.mark.parametrize(
    ("family", "errors"), [("gaussian", "CR2"), ("gaussian", "CR1"), ("poisson", "CR2")]
)
def test_the_clusters_noise_is_no_conflict_but_large_slopes_are(family, errors):
    labels, rejected = np.arange(600) // 15, []
    clustered = {"clusters": labels, "errors": errors}
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = np.c_[rng.normal(size=600), rng.normal(size=(40, 9))[labels]]
        eta = X @ rng.normal(0, 0.02, 10) + rng.normal(0, 0.7, 40)[labels]
        row = []
        for slope, options in (0, {"errors": None}), (0, clustered), (1, clustered):
            mean = eta + slope * X[:, 0]
            y = rng.normal(mean, 0.7) if family == "gaussian" else rng.poisson(np.exp(mean))
            result = br.compare(X, y, 0.02, family=family, confidence=None, **options, **QUICK)
            row.append(result.prior_conflict is not None)
        rejected.append(row)
    ignoring, allowing, large = np.sum(rejected, axis=0)
    assert ignoring >= 4 and allowing == 0 and large >= 6
