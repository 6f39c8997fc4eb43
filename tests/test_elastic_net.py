import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate
from sklearn.linear_model import ElasticNet

import bayesridge as br
from bayesridge.bayesian.compat import interpreted
from bayesridge.comparison.summaries import selective_table
from tests.plain import coefficients, largest_lam, simulate

NET = {"penalty": "elastic_net"}


@pytest.mark.parametrize("shape", [(50, 8), (20, 90)])
@pytest.mark.parametrize("l1_ratio", [0.1, 0.5, 0.95])
def test_it_is_scikit_learns(shape, l1_ratio):
    X, y = simulate(*shape)
    lam = 0.1 * largest_lam(X, y) / l1_ratio
    alpha = br.lam_to("sklearn", lam, n=len(y), **NET)
    peer = ElasticNet(alpha, l1_ratio=l1_ratio, tol=1e-15, max_iter=10**6).fit(X, y)
    fit = br.fit(X, y, lam, l1_ratio=l1_ratio, **NET)
    assert_allclose(coefficients(fit), [peer.intercept_, *peer.coef_], atol=1e-9)
    assert_array_equal(fit.estimate == 0, peer.coef_ == 0)
    assert 1 < np.count_nonzero(fit.estimate) < shape[1]


@pytest.mark.parametrize(("l1_ratio", "penalty"), [(0, "ridge"), (1, "lasso")])
def test_its_ends_are_ridge_and_the_lasso(l1_ratio, penalty):
    X, y = simulate(30, 4)
    end = br.compare(X, y, 1.5, l1_ratio=l1_ratio, **NET)
    assert_allclose(end.summary(), br.compare(X, y, 1.5, penalty=penalty).summary())
    near = br.fit(X, y, end.lam, l1_ratio=abs(l1_ratio - 1e-9), **NET)
    assert_allclose(near.estimate, end.estimate, atol=1e-7)


def test_df_is_the_divergence_of_the_fit():
    X, y = simulate(15, 25)
    fit = br.fit(X, y, 4, **NET)
    moved = [br.fit(X, y + 1e-6 * e, 4, **NET).predict(X) @ e for e in np.eye(15)]
    assert fit.df + 1 == pytest.approx(((moved - fit.predict(X)) / 1e-6).sum(), abs=1e-6)


@pytest.mark.parametrize("tau", [0.05, 3])
def test_the_priors_normalizer_follows_tau(tau):
    X, y = simulate(10, 1)
    c = 0.3 * tau + 0.7 * tau**2
    mass = 2 * integrate.quad(lambda b: np.exp(-(0.3 * b + 0.35 * b * b) / c), 0, np.inf)[0]
    model = br.build_model(X, y, "infer", sigma=1, l1_ratio=0.3, standardize=False, **NET)
    with interpreted():
        logp = model.compile_logp([model["beta"], *model.potentials])
        found = logp({"beta": [-0.4], "intercept": 0.0, "tau_log__": np.log(tau)})
    assert found == pytest.approx(-(0.3 * 0.4 + 0.35 * 0.16) / c - np.log(mass))


def test_selective_intervals_hold_their_level():
    X, rng, hits = simulate(25, 8)[0], np.random.default_rng(1), []
    options = {"lam": 8, "sigma": 1, "level": 0.8, "confidence": None, "draws": 4, "chains": 1}
    first = br.BayesRidgeRegressor(**options, **NET)
    for _ in range(400):
        table = selective_table(first.fit(X, rng.normal(size=25))._analysis, False)
        hits += list(table["selective_low"] * table["selective_high"] < 0)
    assert len(hits) > 500 and np.mean(hits) == pytest.approx(0.8, abs=0.045)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1_ratio": 1.5, **NET}, "l1_ratio must lie between 0"),
        ({"l1_ratio": -0.1, **NET}, "l1_ratio must be"),
        ({"l1_ratio": 0.5}, "l1_ratio belongs to penalty='elastic_net', not to penalty='ridge'"),
        ({"l1_ratio": 1, "penalty": "lasso"}, "l1_ratio belongs to"),
    ],
)
def test_a_wrong_l1_ratio_is_refused_everywhere(options, message):
    X, y = simulate(20, 3)
    truth = {"true_beta": [1, 0, 0], "true_sigma": 1}
    calls = [
        lambda: br.compare(X, y, **options),
        lambda: br.fit(X, y, 1, **options),
        lambda: br.build_model(X, y, 1, **options),
        lambda: br.penalty_path(X, y, **options),
        lambda: br.risk(X, **truth, **options),
        lambda: br.coverage(X, **truth, **options),
        lambda: br.lam_from_tau(tau=1, sigma=1, **options),
        lambda: br.BayesRidgeRegressor(**options).fit(X, y),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=message):
            call()
