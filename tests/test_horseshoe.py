from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesridge as br
from bayesridge.bayesian.compat import interpreted
from bayesridge.bayesian.samplers.swap_kernel import normal_terms, swap
from bayesridge.comparison.pairs import FAMILIES
from tests.plain import respond, simulate
from tests.scores import assert_scores_balance

pytestmark = pytest.mark.filterwarnings("ignore:The (draws may not|counts|data reject)")
SHOE = {"prior": "horseshoe", "confidence": None, "progressbar": False}


def test_the_model_is_piironen_and_vehtaris():
    X, y = simulate(20, 3)
    options = {"expected_nonzero": 1, "sigma": 1.3, "standardize": False}
    model = br.build_model(X, y, "infer", prior="horseshoe", **options)
    tau, local, z, sd = 0.4, np.array([0.5, 2, 30]), np.array([1, -0.5, 0.2]), np.median(X.std(0))
    slab = 2.5 * y.std() / sd
    beta = z * tau * np.sqrt(slab**2 * local**2 / (slab**2 + tau**2 * local**2))
    expected = stats.norm.logpdf(y, 2 + X @ beta, 1.3).sum() + stats.norm.logpdf(z).sum()
    expected += stats.halfcauchy.logpdf(local).sum()
    expected += np.log(2) + stats.t.logpdf(tau, 4, scale=1 / (3 - 1) * 1.3 / np.sqrt(20) / sd)
    point = {"tau_log__": np.log(tau), "local_log__": np.log(local), "z": z, "intercept": 2.0}
    with interpreted():
        assert model.compile_logp(jacobian=False)(point) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("family", "shape"),
    [*((name, (25, 3)) for name in FAMILIES), ("gaussian", (6, 7)), ("poisson", (6, 7))],
)
def test_the_sampler_draws_from_the_model(family, shape):
    X = simulate(*shape)[0]
    options = {"family": family, "lam": 3, "draws": 2000, "unpenalized": ["x1"]}
    assert_scores_balance(br.compare(X, respond(X, family), **options, **SHOE))


def test_one_slope_matches_quadrature():
    x, y = simulate(12, 1, sigma=5)
    result = br.compare(x, y, 0.3, sigma=5, lam=1, draws=10_000, **SHOE)
    squares = ((x - x.mean()) ** 2).sum()
    estimate, noise = (x - x.mean())[:, 0] @ y / squares, 25 / squares
    local = stats.halfcauchy.ppf((np.arange(200_000) + 0.5) / 200_000)
    v = 1 / ((0.3 * local) ** -2 + (2.5 * y.std() / x.std()) ** -2)
    weights, kappa = stats.norm.pdf(estimate, 0, np.sqrt(v + noise)), noise / (v + noise)
    row = result.summary().loc["x0"]
    assert row["shrinkage"] == pytest.approx(np.average(kappa, weights=weights), abs=0.01)
    assert row["mean"] == pytest.approx(estimate * (1 - row["shrinkage"]), abs=0.03)


def test_it_finds_a_few_large_effects_and_reports_shrinkage_for_a_verdict():
    X, y = simulate(50, 80, sigma=0.5)
    result = br.compare(X, y, penalty="lasso", lam=8, draws=300, **SHOE)
    table, report = result.summary().iloc[1:], result.report("full")
    assert_allclose(table["mean"], np.r_[2, -1.5, 1, np.zeros(77)], atol=0.25)
    assert table["shrinkage"][:3].max() < 0.05 and table["shrinkage"][3:].min() > 0.6
    assert result.check is None and result.mode.isna().all() and table["mode"].isna().all()
    assert "PASSED" not in report and "No mode check" in report and " shrink " in report
    assert_allclose(result.estimate, br.lasso(X, y, 8).estimate)
    assert "lam" not in result.idata.posterior and result.prior_conflict is None


def test_exchanges_visit_each_arrangement_as_often_as_it_is_likely():
    rng = np.random.default_rng(0)
    columns, y = rng.normal([[2], [2], [-2]], size=(3, 4)), rng.normal(size=(1, 4))
    theta, latent, visits = np.array([1.0, -0.3, 0.1]), np.array([1.0, 0.3, 0.1]), Counter()
    for _ in range(8000):
        swap(columns, theta @ columns, y, normal_terms, 3.0, theta, latent, rng)
        visits[tuple(theta)] += 1 / 8000
    likelihood = stats.norm.pdf(y, np.array(list(visits)) @ columns, 3).prod(axis=1)
    assert len(visits) == 6 and np.array_equal(np.abs(theta), latent)
    assert_allclose(list(visits.values()), likelihood / likelihood.sum(), atol=0.02)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_twins_among_many_columns_share_an_effect_in_every_chain(family):
    X = np.random.default_rng(1).normal(size=(30, 40))
    X[:, 1] = -X[:, 0]
    y = np.random.default_rng(2).poisson(20 * np.exp(X[:, 0] / 2))
    result = br.compare(X, y, lam=1, family=family, draws=200, chains=2, **SHOE)
    beta = np.abs(result.idata.posterior["beta"].to_numpy())
    leads = beta[..., 0] > beta[..., 1]
    assert_allclose(leads.mean(axis=1), 0.5, atol=0.2)


def test_chains_that_disagree_are_named():
    X, y = simulate(60, 4, sigma=0.05)
    X[:, 3] = X[:, 0] + 1e-3 * X[:, 3]
    with pytest.warns(br.BayesRidgeWarning, match="chains disagree.*several modes"):
        br.compare(X, y, 1e-4, lam=1, draws=20, **SHOE)


def test_monte_carlo_noise_is_not_blamed_on_several_modes():
    with pytest.warns(br.BayesRidgeWarning, match=r"R-hat is 1\.0.*\d for '\w+'\. Raise draws"):
        br.compare(*simulate(60, 8), draws=100, chains=2, **SHOE)


def test_a_small_estimate_is_not_printed_as_a_zero():
    result = br.compare(*simulate(20, 3), lam=1e6, draws=100, chains=2, **SHOE)
    printed = next(
        line for line in result.report("full").splitlines() if line.split()[:1] == ["x0"]
    )
    assert float(printed.split()[1]) == pytest.approx(result.estimate["x0"], rel=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"expected_nonzero": 2}, "expected_nonzero belongs to prior='horseshoe'"),
        ({"expected_nonzero": 2, "tau": 1, **SHOE}, "Pass one of them"),
        ({"expected_nonzero": 4, **SHOE}, "below the 4 penalized columns"),
        ({"prior": "laplace"}, "prior must be one of"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        br.compare(*simulate(20, 4), **options)
