"""The mode check on twin columns and extreme units, and what it leaves of the caller's process."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pymc as pm
import pytensor
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayesridge as br
from bayesridge.bayesian.mode import search
from tests.plain import simulate

PENALTIES = ["ridge", "lasso", "elastic_net"]
SHAPES = [(30, 4), (12, 30)]


def sample(seed, shape=(30, 4)):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=shape)
    return X, X[:, 0] + rng.normal(size=len(X)), rng.normal(size=len(X))


def checked(X, y, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", br.BayesRidgeWarning)  # so few draws do not converge
        return br.compare(X, y, draws=100, chains=1, confidence=None, **options).check


@pytest.mark.parametrize("penalty", PENALTIES)
def test_a_copy_in_single_precision_passes_and_is_named(penalty):
    X, y, _ = sample(2)
    check = checked(np.c_[X, X[:, 0].astype("float32")], y, tau=1, sigma=1, penalty=penalty)
    assert check and check.error < 1e-12
    assert "cannot tell 'x0' from 'x4'" in check.reason and "objectives" not in check.reason
    assert checked(X, y, tau=1, sigma=1, penalty=penalty).reason == ""


@settings(max_examples=15)
@given(
    seed=st.integers(0, 999),
    shape=st.sampled_from(SHAPES),
    penalty=st.sampled_from(PENALTIES),
    apart=st.integers(-17, -3),
    sign=st.sampled_from([1, -1]),
    tau=st.sampled_from([1, 30, 1e4]),
)
def test_twins_pass_however_close(seed, shape, penalty, apart, sign, tau):
    X, y, noise = sample(seed, shape)
    X = np.c_[X, sign * X[:, 0] + 10.0**apart * noise]
    check = checked(X, y + 3 * X[:, 0], tau=tau, sigma=1, penalty=penalty)
    assert check, check.reason
    if apart != -5:
        assert ("cannot tell 'x0' from" in check.reason) == (apart < -5)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_twins_do_not_excuse_a_wrong_share(monkeypatch, penalty):
    X, y, noise = sample(2)
    find = search.find_mode

    def wrong(model, **scales):
        mode = find(model, **scales)
        shift = mode.slopes[[4, 0]] - mode.slopes[[0, 4]] if penalty == "lasso" else [1e-6, -1e-6]
        mode.slopes[[0, 4]] += shift
        return mode

    monkeypatch.setattr(search, "find_mode", wrong)
    check = checked(np.c_[X, X[:, 0] + 1e-7 * noise], y, tau=1, sigma=1, penalty=penalty)
    assert not check and "'x0' from 'x4'" in check.reason and "penalty" not in check.reason


@settings(max_examples=15)
@given(
    seed=st.integers(0, 999),
    shape=st.sampled_from(SHAPES),
    penalty=st.sampled_from(["ridge", "lasso"]),
    y_power=st.integers(-35, 35),
    x_power=st.integers(-20, 20),
)
def test_units_do_not_matter(seed, shape, penalty, y_power, x_power):
    X, y, _ = sample(seed, shape)
    x_unit, y_unit = 10.0**x_power, 10.0**y_power
    plain = br.build_model(X, y, 1, sigma=1, penalty=penalty)
    scaled = br.build_model(X * x_unit, y * y_unit, y_unit / x_unit, sigma=y_unit, penalty=penalty)
    mode = br.posterior_mode(scaled) * x_unit / y_unit
    assert_allclose(mode, br.posterior_mode(plain), atol=1e-10)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("unit", [1e45, 1e-45])
def test_a_response_in_extreme_units_passes(penalty, unit):
    X, y, _ = sample(2)
    assert checked(X, y * unit, tau=unit, penalty=penalty)


@pytest.mark.parametrize("shape", [(40, 5), (15, 60)])
@pytest.mark.parametrize("tau", [0.3, "infer"])
def test_the_elastic_net_mode_meets_its_conditions(shape, tau):
    X, y = simulate(*shape)
    model = br.build_model(X, y, tau, penalty="elastic_net", l1_ratio=0.7, standardize=False)
    beta = br.posterior_mode(model, sigma=2, tau=0.3 if tau == "infer" else None).to_numpy()
    lam, X = 4 / (0.7 * 0.3 + 0.3 * 0.3**2), X - X.mean(axis=0)
    pull = ((y - X @ beta) @ X / lam - 0.3 * beta) / 0.7
    assert 0 < np.count_nonzero(beta) < len(beta)
    assert_allclose(pull[beta != 0], np.sign(beta[beta != 0]), rtol=1e-11)
    assert np.abs(pull[beta == 0]).max() < 1


def globals_now():
    config = pytensor.config
    return config.cxx, config.mode, config.floatX, config.traceback__limit, list(warnings.filters)


def test_concurrent_and_failed_searches_leave_the_settings_alone():
    X, y = simulate(40, 5)

    def call(i):
        model = br.lasso_model(X, y, 1)
        if i % 3:
            return br.posterior_mode(model, sigma=1).to_numpy()
        with pytest.raises(ValueError, match="Pass sigma="):
            br.posterior_mode(model)

    expected, before = call(1), globals_now()
    with ThreadPoolExecutor(4) as pool:
        modes = [mode for mode in pool.map(call, range(12)) if mode is not None]
    assert globals_now() == before
    assert_allclose(modes, [expected] * 8)


def test_a_surrounding_model_gains_nothing():
    X, y = simulate(40, 5)
    with pm.Model() as outer:
        pm.Normal("beta")
        assert br.compare(X + 1e4, y, tau=1).check
        assert pm.modelcontext(None) is outer
    assert list(outer.named_vars) == ["beta"] and not outer.coords


@pytest.mark.parametrize("penalty", PENALTIES)
def test_single_precision_in_pytensor_changes_nothing(penalty):
    with pytensor.config.change_flags(floatX="float32"):
        check = checked(*simulate(40, 5), tau=0.3, penalty=penalty)
        assert pytensor.config.floatX == "float32"
    assert check and check.error < 1e-12
