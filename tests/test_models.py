import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesridge as br
from bayesridge.bayesian.compat import interpreted
from bayesridge.bayesian.mode.search import find_mode
from bayesridge.bayesian.models import reduced_model
from bayesridge.comparison.pairs import read_pair
from bayesridge.comparison.posterior import BayesianModel
from bayesridge.inputs.prepare import prepare
from bayesridge.linear.predictor import linearized
from bayesridge.linear.reduced import reduce_rows
from bayesridge.linear.rows import Rows
from tests.families import DISPERSION_PRIOR, FAMILIES, example
from tests.plain import PENALTIES, simulate

BUILD = {"ridge": br.ridge_model, "lasso": br.lasso_model}
PRIOR = {"ridge": stats.norm, "lasso": stats.laplace}
BETA = np.array([0.5, -1.0, 2.0])
CONSTANT = 1e-8  # the log 2 in the half-t density of PyMC 5 is a float32, off by 1.9e-9


def log_density(model, **point):
    with interpreted():
        return float(model.compile_logp(jacobian=False)(point))


def half_t(value, scale):
    return np.log(2) + stats.t.logpdf(value, 4, scale=scale)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("known", [True, False])
def test_log_density_matches_scipy(penalty, known):
    X, y = simulate(20, 3)
    model = BUILD[penalty](X, y, 0.7, sigma=1.3 if known else None)
    expected = (
        stats.norm.logpdf(y, 2 + X @ BETA, 1.3).sum() + PRIOR[penalty].logpdf(BETA, 0, 0.7).sum()
    )
    scale = {} if known else {"sigma_log__": np.log(1.3)}
    expected += 0 if known else half_t(1.3, y.std())
    assert log_density(model, beta=BETA, intercept=2.0, **scale) == pytest.approx(
        expected, abs=CONSTANT
    )
    assert isinstance(model, pm.Model)
    assert model.coords["feature"] == ("x0", "x1", "x2")


@pytest.mark.parametrize("penalty", PENALTIES)
def test_log_density_with_every_option(penalty):
    X, y = simulate(20, 3)
    w = np.linspace(0.2, 3, 20)
    options = {
        "weights": w,
        "unpenalized": ["x1"],
        "penalty_factor": {"x2": 4},
        "prior_mean": {"x0": 1},
    }
    model = BUILD[penalty](X, y, "infer", standardize=True, **options)
    sd = np.sqrt(np.cov(np.column_stack([X, y]).T, aweights=w, ddof=0).diagonal())
    units = 1 / sd[[0, 2]] / [1, 2 if penalty == "ridge" else 4]
    expected = stats.norm.logpdf(y, 2 + X @ BETA, 1.3 / np.sqrt(w)).sum()
    expected += PRIOR[penalty].logpdf(BETA[[0, 2]], [1, 0], 0.7 * units).sum()
    expected += half_t(1.3, sd[3] * np.sqrt(w.mean())) + half_t(
        0.7, sd[3] / np.median(sd[[0, 2]] * units)
    )
    point = {"beta_penalized": BETA[[0, 2]], "beta_unpenalized": BETA[[1]], "intercept": 2.0}
    point |= {"sigma_log__": np.log(1.3), "tau_log__": np.log(0.7)}
    assert log_density(model, **point) == pytest.approx(expected, abs=CONSTANT)
    data = prepare(X, y, 2 if penalty == "ridge" else 1, standardize=True, **options)
    with interpreted():
        reduced = reduced_model(read_pair(penalty).prior, data.problem, data.reduced, None, None)
    assert log_density(reduced, **point) == pytest.approx(expected, abs=CONSTANT)


def test_far_from_the_origin_only_the_coordinates_change():
    X, y = simulate(20, 3)
    far = br.ridge_model(X + 1e4, y, 0.7, sigma=1.3)
    at_centre = log_density(far, beta=BETA, intercept_centred__=2 + X.mean(axis=0) @ BETA)
    near = log_density(br.ridge_model(X, y, 0.7, sigma=1.3), beta=BETA, intercept=2.0)
    assert at_centre == pytest.approx(near, rel=1e-9)


def test_lam_and_tau():
    assert br.lam_from_tau(tau=2, sigma=3) == 9 / 4
    assert br.lam_from_tau(tau=2, sigma=3, penalty="lasso") == 9 / 2
    assert_allclose(
        [br.tau_from_lam(lam=4, sigma=3, penalty=name) for name in PENALTIES], [1.5, 2.25]
    )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("weighted", [False, True])
def test_each_family_has_scipys_density_and_a_mode_where_that_is_flat(family, weighted):
    case = example(family, 30, 3, weighted)
    data = case.data()
    model = BayesianModel(data, case.likelihood, read_pair("ridge").prior, None, 1.0).build()

    def height(x):
        return case.log_likelihood(x[0], x[1:]).sum() + stats.norm.logpdf(x[1:], 0, 0.7).sum()

    scale = 2.5 / np.sqrt(np.cov(case.X.T, aweights=data.observations.rows.w, ddof=0).trace())
    expected = height(np.r_[0.2, BETA / 4]) + half_t(0.7, scale)
    point = {"beta": BETA / 4, "intercept": 0.2, "tau_log__": np.log(0.7)}
    if family == "learned":
        point["dispersion_log__"] = np.log(1.5)
        expected += DISPERSION_PRIOR.logpdf(1.5)
    assert log_density(model, **point) == pytest.approx(expected, abs=CONSTANT)

    mode = find_mode(model, None, 0.7, 1.5 if family == "learned" else None)
    x = np.r_[mode.intercept, mode.slopes]
    assert_allclose([height(x + h) - height(x - h) for h in 1e-5 * np.eye(4)], 0, atol=1e-11)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_model_of_a_linearized_problem_is_weighted_least_squares(fit_intercept):
    case, rng = example("poisson", 30, 3), np.random.default_rng(0)
    data = case.data(unpenalized=["x1"], prior_mean={"x0": 1}, fit_intercept=fit_intercept)
    z, w = rng.normal(size=30), rng.uniform(1, 9, 30)
    local = linearized(data.design, reduce_rows(Rows(case.X, z, w)))
    prior = read_pair("ridge").prior
    mode = find_mode(BayesianModel(data, case.likelihood, prior, 0.5, 1.0, local).build())
    Z, first = np.column_stack([np.ones(30), case.X]), int(not fit_intercept)
    matrix, right = Z.T * w @ Z + np.diag([0, 4, 0, 4]), Z.T * w @ z + [0, 4, 0, 0]
    expected = np.linalg.solve(matrix[first:, first:], right[first:])
    assert_allclose(np.r_[mode.intercept, mode.slopes][first:], expected)
