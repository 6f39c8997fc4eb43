"""The posterior of yes-or-no and count responses, against routes that share no code with it."""

import signal
import threading
import time
from _thread import interrupt_main

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import digamma, log_expit, polygamma, softmax

from bayesridge.bayesian.draws import ChainSettings
from bayesridge.bayesian.samplers import hamiltonian
from bayesridge.bayesian.samplers.diagnostics import convergence, diagnose
from bayesridge.comparison.pairs import read_pair
from bayesridge.linear.predictor import linearized
from bayesridge.linear.reduced import reduce_rows
from bayesridge.linear.rows import Rows
from tests import datasets
from tests.families import DISPERSION_PRIOR, FAMILIES, Example, distribution, example, posterior


def draw(case, penalty, tau, draws=1000, chains=4, sampler="auto", **options):
    """The draws, and the intercept and slopes in each."""
    data = case.data(2 if penalty == "ridge" else 1, **options)
    settings = {"sampler": sampler, "draws": draws, "chains": chains}
    sampled = posterior(data, case.likelihood, tau, penalty, **settings)
    return sampled, sampled.of(data.coefficients)


def assert_same_quantiles(draws, points, weights, tolerance):
    """The weighted points must put each quantile of the draws where it belongs."""
    levels = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    for ours, theirs in zip(draws, points, strict=True):
        below = [weights @ (theirs <= quantile) for quantile in np.quantile(ours, levels)]
        assert_allclose(below, levels, atol=tolerance)


@pytest.mark.parametrize(
    ("family", "penalty", "tau", "n", "p"),
    [
        ("labels", "ridge", None, 8, 2),
        ("trials", "lasso", 0.5, 8, 2),
        ("poisson", "elastic_net", None, 8, 2),
        ("learned", "lasso", None, 8, 2),
        ("labels", "lasso", None, 4, 9),
        ("poisson", "ridge", None, 4, 9),
        ("trials", "ridge", 0.4, 4, 9),
        ("given", "elastic_net", None, 4, 9),
        ("learned", "lasso", 0.3, 4, 9),
    ],
)
def test_against_importance_sampling_from_the_prior(family, penalty, tau, n, p):
    case, rng, count = example(family, n, p), np.random.default_rng(0), 80_000
    w = case.weights * (1 if case.trials is None else case.trials)
    scale = 2.5 / np.sqrt(np.cov(case.X.T, aweights=w, ddof=0).trace())
    taus = np.full(count, tau) if tau else scale * np.abs(rng.standard_t(4, count))
    beta = read_pair(penalty).prior.draw(case.data().design, taus, rng)
    dispersion = DISPERSION_PRIOR.rvs(count, random_state=rng)
    level = stats.t(3, scale=1 + (beta @ case.X.T).std(axis=1))  # the intercept's prior is flat
    levels = level.rvs(count, random_state=rng)
    intercept = levels - beta @ case.X.mean(axis=0)
    given = dispersion[:, None] if family == "learned" else 1.5
    with np.errstate(all="ignore"):
        heights = case.log_likelihood(intercept, beta, given).sum(axis=1) - level.logpdf(levels)
    weights = softmax(np.nan_to_num(heights, nan=-np.inf))
    assert 1 / (weights @ weights) > 2000

    draws, values = draw(case, penalty, tau, 1500)
    ours, theirs = [*values[:4]], [intercept, *beta.T[:3]]
    if tau is None:
        ours, theirs = [*ours, draws.tau], [*theirs, taus]
    if family == "learned":
        ours, theirs = [*ours, draws.dispersion], [*theirs, dispersion]
    assert_same_quantiles(ours, theirs, weights, 0.03)


@pytest.mark.parametrize(("penalty", "prior"), [("ridge", stats.norm), ("lasso", stats.laplace)])
def test_the_skewed_posterior_of_a_separating_column_against_quadrature(penalty, prior):
    frame = datasets.separated()
    X, y = frame[["NV", "EH"]].to_numpy(float), frame["HG"].to_numpy()
    cells = np.linspace(-6, 130, 545)
    level, EH = (a.ravel() for a in np.meshgrid(np.linspace(-4, 1, 25), np.linspace(-8, 1, 25)))
    signs, others = 2 * y - 1, level[:, None] + np.outer(EH, X[:, 1] - X[:, 1].mean())
    has = X[:, 0] == 1
    heights = log_expit(signs * others)[:, ~has].sum(axis=1) + prior.logpdf(EH, 0, 10)
    heights = heights + log_expit(signs[has] * (others[:, has] + cells[:, None, None])).sum(axis=2)
    mass = softmax(heights + prior.logpdf(cells, 0, 10)[:, None]).sum(axis=1)

    NV = draw(Example("labels", X, y), penalty, 10.0, 4000)[1][1]
    levels = np.array([0.025, 0.25, 0.5, 0.75, 0.975])
    below = np.interp(np.quantile(NV, levels), cells, np.cumsum(mass) - mass / 2)
    assert_allclose(below, levels, atol=0.015)
    assert_allclose(below[[0, -1]], levels[[0, -1]], atol=0.006)
    assert stats.skew(NV) > 0.8


@pytest.mark.parametrize(
    ("family", "penalty", "n", "p"), [("trials", "lasso", 12, 30), ("learned", "ridge", 40, 3)]
)
def test_simulation_based_calibration(family, penalty, n, p):
    """The truth, drawn from the prior, must have a uniform rank among the posterior's draws."""
    rng, ranks = np.random.default_rng(1), []
    X, prior = rng.normal(size=(n, p)), read_pair(penalty).prior
    trials = np.full(n, 3) if family == "trials" else None
    while len(ranks) < 60:
        tau = 2.5 / np.sqrt((X**2).mean(axis=0).sum()) * abs(rng.standard_t(4))
        beta = tau * (rng.normal if penalty == "ridge" else rng.laplace)(size=p)
        dispersion = DISPERSION_PRIOR.rvs(random_state=rng)
        if np.abs(X @ beta).max() > 30:  # too rare to matter, and too large to simulate
            continue
        y = distribution(family, X @ beta, trials, dispersion).rvs(random_state=rng)
        if y.max() >= 2**31:  # past the limit; a rule on the data alone leaves the ranks uniform
            continue
        data = Example(family, X, y, trials=trials).data(fit_intercept=False)
        rows, settings = data.observations.rows, ChainSettings(100, 1, len(ranks))
        draws = hamiltonian.sample(FAMILIES[family], prior, data.design, rows, None, settings)
        slopes = draws.of(data.coefficients)[1:]
        pairs = [(slopes[0], beta[0]), (X[0] @ slopes, X[0] @ beta), (draws.tau, tau)]
        pairs += [(draws.dispersion, dispersion)] if family == "learned" else []
        ranks.append([((ours < truth).sum() + rng.random()) / 101 for ours, truth in pairs])
    assert stats.kstest(ranks, "uniform").pvalue.min() > 0.005


@pytest.mark.parametrize("size", [1, 1e6, 1e9])
def test_counts_up_to_the_limit_with_an_offset(size):
    """Under a flat prior each group's rate is gamma, so its logarithm's moments are known."""
    rng = np.random.default_rng(0)
    group, exposure = np.arange(400) % 2, rng.uniform(1, 1e4, 400)
    y = rng.poisson(size * exposure / 1e4 * (1 + group))
    case = Example("poisson", group[:, None], y, offset=np.log(exposure))
    intercept, slope = draw(case, "ridge", 1e3)[1]
    for level, ours in enumerate([intercept, intercept + slope]):
        total = float(y[group == level].sum())
        mean = digamma(total) - np.log(exposure[group == level].sum())
        scores = (ours - mean) / np.sqrt(polygamma(1, total))
        assert abs(scores.mean()) < 0.06 and abs(scores.std() - 1) < 0.05


def test_tau_mixes_on_wide_separable_data():
    frame = datasets.tissues()
    case = Example("labels", np.log(frame.drop(columns="tumor").to_numpy()), frame["tumor"])
    draws, values = draw(case, "ridge", None, 500, 2, standardize=True)
    r_hat, ess = convergence(np.array([draws.tau, values[0]]).reshape(2, 2, -1))
    assert r_hat.max() < 1.02 and ess.min() > 200


def test_chains_start_apart_and_the_dispersion_is_diagnosed():
    case = example("learned", 200, 2)
    data, settings = case.data(), ChainSettings(4, 40, 0)
    starts = hamiltonian.starts(
        case.likelihood, data.design, data.observations.rows, None, settings
    )
    draws, _ = draw(case, "ridge", None, 200, 2)
    for name in ("theta", "tau", "dispersion"):
        first = np.array([getattr(start, name) for start in starts]).T
        spread = stats.iqr(getattr(draws, name), axis=-1)
        assert (stats.iqr(first, axis=-1) > spread).all()
    draws.dispersion[:200] *= 3
    assert diagnose(draws, draws, data.coefficients, ["a", "b", "c"]).r_hat_of == "dispersion"


def test_nuts_agrees_with_every_option():
    case = example("learned", 40, 3)
    options = {"unpenalized": ["x1"], "prior_mean": {"x0": 0.5}, "penalty_factor": {"x2": 3}}
    both = [
        draw(case, "lasso", None, 2000, 2, sampler, standardize=True, **options)
        for sampler in ("nuts", "auto")
    ]
    nuts, ours = ([*values, draws.tau, draws.dispersion] for draws, values in both)
    assert_same_quantiles(nuts, ours, np.full(4000, 1 / 4000), 0.07)


@pytest.mark.parametrize(("penalty", "tau"), [("ridge", None), ("lasso", 0.2)])
def test_the_quadratic_approximation_on_many_rows(penalty, tau):
    case = example("poisson", 3000, 3)
    options = {"unpenalized": ["x2"], "prior_mean": {"x0": 0.5}}
    exact, values = draw(case, penalty, tau, **options)
    data = case.data(2 if penalty == "ridge" else 1, **options)
    eta = case.eta(values[0].mean(), values[1:].mean(axis=1))
    working = Rows(case.X, eta - case.offset + case.y / np.exp(eta) - 1, case.weights * np.exp(eta))
    local = linearized(data.design, reduce_rows(working))
    draws = posterior(data, case.likelihood, tau, penalty, local)
    assert draws.problem.design is data.design and (draws.sigma == 1).all()
    ours = [*draws.of(data.coefficients), draws.tau][: 4 if tau else 5]
    assert_same_quantiles(ours, [*values, exact.tau][: len(ours)], np.full(4000, 1 / 4000), 0.04)


def test_ctrl_c_stops_a_long_run():
    case = example("labels", 20_000, 20)
    draw(example("labels", 20, 2), "ridge", 1.0, 4, 1)
    timer, began = threading.Timer(0.3, interrupt_main), time.monotonic()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        draw(case, "ridge", 1.0, 100_000)
    assert time.monotonic() - began < 10  # the whole run would take minutes
