"""Each likelihood's compiled terms, and the predictions that it makes from draws."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit

import bayesridge as br
from bayesridge.bayesian.likelihoods.base import Cases
from bayesridge.bayesian.likelihoods.gaussian import GAUSSIAN
from bayesridge.bayesian.predictions import Predictions
from bayesridge.bayesian.samplers.log_likelihood import log_likelihood_of
from bayesridge.inputs.prepare import prepare
from bayesridge.linear.targets import predictions
from tests.families import FAMILIES, distribution, example, posterior
from tests.plain import simulate


@pytest.mark.parametrize("family", FAMILIES)
def test_the_compiled_terms_and_their_derivatives(family):
    case = example(family, 50, 2)
    data = case.data()
    log_lik = log_likelihood_of(case.likelihood, data.design, data.observations.rows)

    def height(x):
        intercept, *beta = data.coefficients.at(data.problem, x[1:], x[:1])
        intercept -= data.coefficients.constant(data.problem)[0]
        return case.log_likelihood(intercept, np.array(beta)).sum()

    x, zero, steps = np.array([3.0, -1.5, 2.0]), np.zeros(3), 1e-5 * np.eye(3)
    value, gradient = log_lik.at(x, 1.5)
    assert value - log_lik.at(zero, 1.5)[0] == pytest.approx(height(x) - height(zero), rel=1e-11)
    assert_allclose(gradient, [(height(x + h) - height(x - h)) / 2e-5 for h in steps], rtol=1e-6)
    bends = [(log_lik.at(x - h, 1.5)[1] - log_lik.at(x + h, 1.5)[1]) / 2e-5 for h in steps]
    assert_allclose(log_lik.information(x[None], [1.5]), bends, rtol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_predictions_are_those_of_the_mixture_over_draws(family):
    case, new = example(family, 30, 2), example(family, 12, 2, seed=4)
    data = case.data()
    draws = posterior(data, case.likelihood, 1.0, draws=50, chains=2)
    cases = Cases(trials=None if new.trials is None else 9 * new.trials, offset=new.offset)
    predicted = Predictions(case.likelihood, draws, predictions(data.design, new.X), cases)
    intercept, *beta = draws.of(data.coefficients)
    eta = new.eta(intercept, np.transpose(beta))
    means = expit(eta) if family in ("labels", "trials") else np.exp(eta)

    for link, values in ((False, means), (True, eta)):
        summary = predicted.summary(0.9, link)
        assert_allclose(summary["mean"], values.mean(axis=0))
        limits = summary["credible_low"], summary["credible_high"]
        assert_allclose(limits, np.quantile(values, [0.05, 0.95], axis=0), rtol=1e-2)
    assert_allclose(predicted.simulate(0)["mean"], means.reshape(2, 50, 12))
    assert_array_equal(predicted.simulate(0)["y"], predicted.simulate(0)["y"])

    dispersion = draws.dispersion[:, None] if family == "learned" else 1.5
    given = distribution(family, eta, cases.trials, dispersion)
    for probability, limit in zip((0.05, 0.95), predicted.limits(0.9), strict=True):
        assert (given.cdf(limit).mean(axis=0) >= probability).all()
        assert (given.cdf(limit - 1).mean(axis=0) < probability).all()


def test_extreme_rates():
    poisson, cases, one = FAMILIES["poisson"], Cases().column(slice(0)), np.ones(1)
    eta = np.array([[-800.0], [-5], [14], [800]])
    low, high = poisson.limits(eta, one, cases, 0.95)
    middle = stats.poisson.interval(0.95, np.exp(14))
    assert_array_equal([low, high], [[0, 0, middle[0], np.inf], [0, 0, middle[1], np.inf]])
    with pytest.raises(ValueError, match="too large to simulate"):
        poisson.draw(eta, one, cases, np.random.default_rng(0))


def test_gaussian_predictions_match_the_exact_posterior():
    X, y = simulate(40, 3)
    data, weights = prepare(X, y, 2), np.linspace(0.2, 4, 40)
    draws = posterior(data, GAUSSIAN, 2.0).draws
    predicted = Predictions(GAUSSIAN, draws, predictions(data.design, X), Cases(weights))
    expected = br.compare(X, y, tau=2).predict(X, weights=weights)
    limits = expected[["predictive_low", "predictive_high"]].to_numpy().T
    assert_allclose(predicted.limits(0.95), limits, atol=0.05)
    new = predicted.simulate(0)["y"]
    assert ((limits[0] < new) & (new < limits[1])).mean() == pytest.approx(0.95, abs=0.003)
