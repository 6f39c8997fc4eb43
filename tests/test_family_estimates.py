from importlib import import_module

import dask.array as da
import numpy as np
import pandas as pd
import pytest

from bayesridge.frequentist.families.binomial import Binomial
from bayesridge.frequentist.families.estimate import path
from bayesridge.frequentist.families.gamma import Gamma
from bayesridge.frequentist.families.negative_binomial import NegativeBinomial
from bayesridge.frequentist.families.poisson import Poisson
from bayesridge.frequentist.families.screening import LOOSE, Descent
from bayesridge.frequentist.penalties.elastic_net import ElasticNet
from bayesridge.frequentist.penalties.lasso import Lasso
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.linear.rows import Rows
from tests import datasets
from tests.family_cases import (
    FAMILIES,
    betas,
    estimate,
    in_pieces,
    log_density,
    problem_of,
    scores,
    simulated,
)
from tests.reference import GLM

PENALTIES = {0.0: Ridge(), 0.5: ElasticNet(0.5), 1.0: Lasso()}


def gap(X, pulls, beta, lam, share, factors=1.0):
    """The worst violation of the optimality conditions, as a share of λ."""
    rest, bound = pulls @ X - lam * (1 - share) * factors * beta, lam * share * factors
    return np.where(beta == 0, abs(rest) - bound, abs(rest - bound * np.sign(beta))).max() / lam


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_is_its_distribution(family):
    rng, h = np.random.default_rng(0), 1e-5
    trials = np.full(40_000, 3.0) if family == Binomial() else None
    eta, count = np.tile([-1.5, 0.7], 20_000), 1 if trials is None else 3
    y = family.quantile(rng.random(len(eta)), eta, trials)
    loss = count * (family.loss(y, eta) + family.constant(Rows(eta[:, None], y, trials=trials)))
    np.testing.assert_allclose(-loss, log_density(family, y, eta, count), atol=1e-12)

    def slope(function):
        return (function(eta + h) - function(eta - h)) / (2 * h)

    for derivative, function in [
        (-family.score(y, eta), lambda e: family.loss(y, e)),
        (-2 * family.score(y, eta), lambda e: family.deviance(y, e)),
        (-family.curvature(y, eta), lambda e: family.score(y, e)),
        (family.weight_growth(eta), lambda e: np.log(family.working_weights(e))),
    ]:
        np.testing.assert_allclose(derivative, slope(function), atol=1e-8)
    mean = family.mean(eta[1:2])
    assert family.link(mean) == pytest.approx(0.7)
    assert family.deviance(mean, eta[1:2]) == pytest.approx(0, abs=1e-14)
    assert y[1::2].mean() == pytest.approx(mean, rel=0.02)
    assert count * y[1::2].var() == pytest.approx(family.variance(mean), rel=0.05)
    information = family.working_weights(eta[1:2])
    assert count * family.score(y, eta)[1::2].var() == pytest.approx(information, rel=0.05)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_compiled_likelihood_is_its_familys(family):
    eta = np.repeat([-800, -30, -1.5, 0, 0.7, 30, 100], 3)
    y = np.resize([0, 0.25, 1] if family == Binomial() else [0, 1, 40], len(eta))
    y = y + 0.5 * isinstance(family, Gamma)
    compiled, found = import_module(family.kernel), np.empty((3, len(y)))
    given = np.array([np.ones(len(y)), y]), family.nuisance, eta
    compiled.loss(*given, found[0])
    compiled.derivatives(*given, found[1], found[2])
    expected = family.loss(y, eta), family.score(y, eta), family.curvature(y, eta)
    np.testing.assert_allclose(found, expected, rtol=1e-13)


@pytest.mark.parametrize("shape", [(120, 6, True), (40, 90, False), (40, 90, True)])
@pytest.mark.parametrize("share", PENALTIES)
@pytest.mark.parametrize("family", FAMILIES)
def test_both_routes_reach_the_optimum_with_every_option(family, share, shape):
    (n, p, intercept), penalty, lam = shape, PENALTIES[share], 4.0
    X, y, offset, w = simulated(family, n, p)
    factors, means = np.r_[1, 0, 2, np.ones(p - 3)], np.r_[0.1, np.zeros(p - 1)]
    options = dict(weights=w, offset=offset, penalty_factor=factors, prior_mean=means)
    problem = problem_of(X, y, family, penalty.degree, True, fit_intercept=intercept, **options)
    fast, generic = (estimate(penalty, one, lam).solution for one in (problem, in_pieces(problem)))
    beta = betas(problem, fast.phi, fast.theta)
    eta = offset + beta[0] + X @ beta[1:]
    pulls, centred = w * scores(family, y, eta), X - intercept * np.average(X, 0, w)
    sd = np.sqrt(np.average(centred**2, 0, w))
    assert gap(X / sd, pulls, (beta[1:] - means) * sd, lam, share, factors) < 1e-10
    assert abs(pulls.sum()) < 1e-10 if intercept else beta[0] == 0
    assert fast.converged and generic.converged and fast.theta.any()
    np.testing.assert_array_equal(fast.theta == 0, generic.theta == 0)
    np.testing.assert_allclose(betas(problem, generic.phi, generic.theta), beta, atol=1e-10, rtol=0)
    assert generic.rss == pytest.approx(fast.rss, rel=1e-11)
    logs = w * log_density(family, y, eta)
    if isinstance(family, Gamma):  # a precision multiplies the shape
        logs = log_density(Gamma(family.dispersion * w), y, eta)
    assert problem.log_likelihood(fast.rss) == pytest.approx(logs.sum())
    np.testing.assert_allclose(
        problem.rows.w * family.score(problem.rows.y, eta), pulls, atol=1e-12
    )
    assert generic.df == pytest.approx(fast.df, rel=1e-6)


def test_heart_matches_glmnet(data_folder):
    frame = pd.read_csv(data_folder / "heart.csv")
    X = frame.drop(columns="chd")
    known = GLM["heart"]["glmnet"]
    for fit in known["fits"]:
        penalty = PENALTIES[fit["alpha"]]
        problem = problem_of((X - X.mean()) / X.std(ddof=0), frame.chd, Binomial(), penalty.degree)
        found = estimate(penalty, problem, fit["n_times_lambda"])
        np.testing.assert_allclose(betas(problem, *found.point), fit["estimate"], atol=1e-11)
        assert np.count_nonzero(found.solution.theta) == fit["nonzero"]


@pytest.mark.parametrize("share", [0.0, 1.0])
def test_the_compiled_route_follows_a_whole_path_on_separable_wide_data(share):
    frame = datasets.tissues()
    X, y, penalty = frame.drop(columns="tumor").to_numpy(), frame.tumor.to_numpy(), PENALTIES[share]
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    problem, lams = problem_of(X, y, Binomial(), penalty.degree), np.geomspace(30, 1e-3, 40)
    descent = Descent(problem, problem.rows, penalty.shape(problem.design))
    for lam, point in zip(lams, descent.along(lams, LOOSE), strict=True):
        beta = betas(problem, *point)
        assert gap(X, scores(Binomial(), y, beta[0] + X @ beta[1:]), beta[1:], lam, share) < 1e-8


def test_a_tall_path_in_any_order_is_optimal_while_the_hessian_is_carried():
    X, y, offset, _ = simulated(Poisson(), 3000, 40)
    problem = problem_of(X, y, Poisson(), offset=offset)
    lams = np.random.default_rng(0).permutation(np.r_[np.geomspace(3e4, 1, 30), 0])
    fits = path(Lasso(), problem, lams)
    for lam, beta in zip(lams, betas(problem, fits.phis, fits.thetas).T, strict=True):
        pulls = scores(Poisson(), y, offset + beta[0] + X @ beta[1:])
        assert gap(X, pulls, beta[1:], lam or 1, 1.0, float(lam > 0)) < 1e-8
    assert fits.converged and fits.df.min() == 0 and fits.df.max() == 40


@pytest.mark.parametrize("route", [lambda problem: problem, in_pieces])
def test_steps_are_controlled_where_counts_span_many_orders(route):
    rng = np.random.default_rng(1)
    X = rng.standard_t(2, size=(60, 4)).clip(-6, 6)
    y = rng.poisson(np.exp(2 * X[:, 0] + 1)).astype(float)
    problem = route(problem_of(X, y, Poisson(), 2, prior_mean=np.array([-2.0, 2, 0, 0])))
    fit = estimate(Ridge(), problem, 10.0)
    beta = betas(problem, *fit.point)
    pulls = scores(Poisson(), y, beta[0] + X @ beta[1:])
    assert fit.solution.converged and gap(X, pulls, beta[1:] - [-2, 2, 0, 0], 10.0, 0.0) < 1e-8


def test_irls_takes_over_when_the_active_columns_far_outnumber_the_rows():
    X, y, _, _ = simulated(Binomial(), 30, 700)
    problem, penalty = problem_of(X, y, Binomial()), ElasticNet(0.01)
    descent, lams = Descent(problem, problem.rows, penalty.shape(problem.design)), np.r_[1.0]
    assert not list(descent.along(lams, LOOSE))
    beta = betas(problem, *estimate(penalty, problem, 1.0).point)
    assert gap(X, scores(Binomial(), y, beta[0] + X @ beta[1:]), beta[1:], 1.0, 0.01) < 1e-8


def test_dask_gives_the_same_estimate():
    X, y, offset, _ = simulated(Poisson())
    lazy = [da.from_array(values, chunks=50) for values in (X, y, offset)]
    found = [
        estimate(Lasso(), problem_of(X, y, Poisson(), offset=offset), 9.0).solution
        for X, y, offset in [(X, y, offset), lazy]
    ]
    np.testing.assert_allclose(found[0].theta, found[1].theta, atol=1e-11)


def test_trials_are_repeated_rows():
    X, _, _, _ = simulated(Binomial(), 30)
    rng = np.random.default_rng(2)
    trials = rng.integers(1, 6, 30)
    successes = rng.binomial(trials, 0.4)
    y = np.concatenate([np.arange(m) < k for m, k in zip(trials, successes, strict=True)])
    grouped = problem_of(X, successes, Binomial(), 1, True, trials=trials)
    single = problem_of(X.repeat(trials, axis=0), y * 1, Binomial(), 1, True)
    one, other = (betas(p, *estimate(Lasso(), p, 1.0).point) for p in (grouped, single))
    np.testing.assert_allclose(one, other, atol=1e-11)


def test_a_learned_dispersion_is_the_best_one_for_its_fit():
    X, y, _, w = simulated(NegativeBinomial(2.0))
    problem = problem_of(X, y, NegativeBinomial(), weights=w)
    fit = estimate(Lasso(), problem, 6.0)
    beta, k = betas(problem, *fit.point), fit.family.dispersion
    eta = beta[0] + X @ beta[1:]
    low, high = (w @ log_density(NegativeBinomial(k + h), y, eta) for h in (-1e-4, 1e-4))
    assert abs(high - low) / 2e-4 < 1e-6 and not fit.warnings
    assert gap(X, w * scores(fit.family, y, eta), beta[1:], 6.0, 1.0) < 1e-10


def test_counts_without_overdispersion_get_the_poisson_fit_and_a_warning():
    X = simulated(Poisson())[0]
    y = np.random.default_rng(0).binomial(6, 1 / (1 + np.exp(2 - X[:, 0])))
    fits = [estimate(Ridge(), problem_of(X, y, f, 2), 1.0) for f in (NegativeBinomial(), Poisson())]
    np.testing.assert_allclose(fits[0].solution.theta, fits[1].solution.theta, atol=1e-6)
    assert fits[0].solution.converged and 'family="poisson"' in fits[0].warnings[0]


@pytest.mark.parametrize("route", [lambda problem: problem, in_pieces])
def test_only_an_unpenalized_column_that_separates_is_an_error(route):
    frame = datasets.separated()
    X, y = frame.drop(columns="HG"), frame.HG
    problem = route(problem_of(X, y, Binomial(), 2, unpenalized=["EH"]))
    beta = betas(problem, *estimate(Ridge(), problem, 1e-4).point)
    pulls = scores(Binomial(), y, beta[0] + X @ beta[1:]).to_numpy()
    assert gap(X.to_numpy(), pulls, beta[1:], 1e-4, 0.0, np.array([1, 1, 0])) < 1e-7
    with pytest.raises(ValueError, match=r"lam=0 needs.*separated by 'NV'\."):
        estimate(Ridge(), problem, 0.0)
    with pytest.raises(ValueError, match=r"unpenalized 'NV'\."):
        estimate(Ridge(), route(problem_of(X, y, Binomial(), 2, unpenalized=["NV", "EH"])), 1.0)


@pytest.mark.parametrize("route", [lambda problem: problem, in_pieces])
@pytest.mark.parametrize("level", "ac")
def test_an_unpenalized_level_of_zeros_is_named(route, level):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=60), "g": np.tile(list("abc"), 20)})
    y = rng.poisson(3, 60) * (X.g != level)
    with pytest.raises(
        ValueError, match=rf"zero in a group.* by the unpenalized 'g\W{level}\W?'\."
    ):
        estimate(Lasso(), route(problem_of(X, y, Poisson(), unpenalized=["g"])), 1.0)
