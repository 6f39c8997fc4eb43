"""Bounds on slopes, against SciPy's optimizers and posteriors on a grid."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import optimize, special
from sklearn.linear_model import ElasticNet

import bayesridge as br
from tests.plain import respond, simulate
from tests.results import quietly
from tests.test_stacked import study

X, y = simulate(60, 6)
BOUNDS = {"x0": (None, 1.5), "x1": (0, None), "x2": (-1, 3), "x3": (0.2, 0.5)}
LOW, HIGH = [-np.inf, 0, -1, 0.2, -np.inf, -np.inf], [1.5, np.inf, 3, 0.5, np.inf, np.inf]


def test_bounded_ridge_is_bounded_least_squares():
    result = quietly(X, y, lam=3, bounds=BOUNDS, standardize=False, errors="robust")
    A, b = np.vstack([X - X.mean(axis=0), np.sqrt(3) * np.eye(6)]), np.r_[y - y.mean(), np.zeros(6)]
    assert_allclose(result.estimate, optimize.lsq_linear(A, b, (LOW, HIGH), "bvls").x, atol=1e-11)
    assert result.check and result.estimate["x1"] == 0
    draws, table = result.to_arviz(), result.summary().iloc[1:]
    for values in (
        draws["posterior"]["beta"],
        draws["prior"]["beta"],
        table.filter(regex="^(cred|sampling_[lh])").T,
    ):
        assert ((np.asarray(values) >= LOW) & (np.asarray(values) <= HIGH)).all()
    assert (
        "against the bounds of 'x0', 'x1'" in result.report("full")
        and "confined" in result.methods()
    )


@pytest.mark.parametrize("shape", [(60, 6), (30, 80)])
@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_signs_are_scikit_learns_positive(shape, l1_ratio):
    (X, y), options = (
        simulate(*shape),
        {"penalty": "elastic_net", "l1_ratio": l1_ratio, "bounds": (0, None)},
    )
    path = br.penalty_path(X, y, lams=[30, 10, 3, 1], **options).estimate
    peer = ElasticNet(1 / len(y), l1_ratio=l1_ratio, positive=True, tol=1e-14, max_iter=10**6)
    assert_allclose(path.loc[1], peer.fit(X, y).coef_, atol=1e-8)
    assert quietly(X, y, lam=1, draws=10, **options).check


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
@pytest.mark.parametrize("limits", [(0, 5), (0.1, 0.2)])
def test_the_posterior_is_that_on_a_grid(penalty, limits):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(12, 1))
    y = -0.2 * x[:, 0] + rng.normal(size=12)
    bounds = 0 if not limits[0] else limits[0], None if not limits[0] else limits[1]
    result = quietly(
        x, y, "infer", penalty=penalty, bounds=bounds, standardize=False, errors="model", draws=4000
    )
    # The midpoints of a grid that is finer near the lower limit, where a small τ puts the slope.
    edges = limits[0] + np.ptp(limits) * np.linspace(0, 1, 401) ** 3
    beta, sigma, tau = np.ix_(
        (edges[1:] + edges[:-1]) / 2, np.geomspace(0.3, 5, 60), np.geomspace(1e-4, 50, 200)
    )
    rss = ((y - y.mean())[:, None] - (x - x.mean()) * beta.ravel()) ** 2
    logs = -rss.sum(axis=0)[:, None, None] / 2 / sigma**2 - 10 * np.log(sigma)
    logs = logs - (beta**2 / 2 / tau**2 if penalty == "ridge" else beta / tau)
    logs -= 2.5 * np.log1p((sigma / y.std()) ** 2 / 4) + 2.5 * np.log1p(
        (tau * x.std() / y.std()) ** 2 / 4
    )
    shares = np.exp(logs) * np.diff(edges)[:, None, None]
    draws = result.idata["posterior"]
    for name, values in (("beta", beta), ("sigma", sigma), ("tau", np.log(tau))):
        drawn = np.log(draws[name]) if name == "tau" else draws[name]
        assert abs(drawn.mean() - (shares * values).sum() / shares.sum()) < 0.06 * drawn.std()


def test_a_logistic_model_obeys_them_in_both_views():
    labels = respond(X, "binomial")
    result = quietly(
        X, labels, 1, family="binomial", bounds=BOUNDS, standardize=False, chains=1, draws=100
    )

    def objective(b):
        eta = b[0] + X @ b[1:]
        return np.logaddexp(0, eta).sum() - labels @ eta + b[1:] @ b[1:] / 2, np.r_[0, b[1:]] + (
            special.expit(eta) - labels
        ) @ np.c_[np.ones(60), X]

    limits = [(None, None), *zip(LOW, HIGH, strict=True)]
    best = optimize.minimize(objective, np.zeros(7), jac=True, bounds=limits, tol=1e-15).x
    assert_allclose(result.estimate, best[1:], atol=1e-6)
    draws = result.idata["posterior"]["beta"].to_numpy()
    assert result.check and ((draws >= LOW) & (draws <= HIGH)).all() and draws.std(axis=1).all()


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("Surv(time, event) ~ a + b", "cox"),
        ("grade ~ a + b", "ordinal"),
        ("time ~ a + b + (1 | g)", "poisson"),
    ],
)
def test_a_slope_at_its_bound_is_as_if_left_out(formula, family):
    frame = study()
    sign = np.sign(br.fit(formula, frame, 1, family=family).estimate["a"])
    found = br.fit(
        formula, frame, 1, family=family, bounds={"a": (None, 0) if sign > 0 else (0, None)}
    )
    without = br.fit(formula.replace("a + ", ""), frame, 1, family=family)
    assert_allclose(
        found.estimate, [0, without.estimate["b"]], rtol=0.1 if "|" in formula else 1e-7
    )


@pytest.mark.parametrize("rows", [True, False])
def test_the_default_call_is_saved(tmp_path, rows):
    result = quietly(X, y, bounds={"x1": (0, None)})
    result.save(tmp_path / "result.nc", rows=rows)
    loaded = br.load(tmp_path / "result.nc")
    assert result.check
    assert_frame_equal(loaded.predict(X[:3]), result.predict(X[:3]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": {"a": (1, 0)}}, "first must be the lower"),
        ({"bounds": {"a": 0}}, r"Give \(low, high\)"),
        ({"bounds": {"z": (0, 1)}}, "bounds names 'z'"),
        ({"bounds": (0, None)}, r"the level 'f\[u\]'"),
        ({"bounds": {"a": (0, 1)}, "unpenalized": "a"}, "no prior to truncate"),
        ({"bounds": {"a": (0, 1)}, "prior": "horseshoe"}, "horseshoe"),
        ({"bounds": {"a": (0, 1)}, "penalty": "group_lasso"}, "group lasso"),
        ({"bounds": {"a": (0, 1)}, "lam": "loo"}, "without bounds"),
    ],
)
def test_what_has_no_meaning_is_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        br.compare("time ~ a + f", study(), **options)


def test_a_sandwich_that_changes_little_leaves_a_bounded_posterior_nearly_alone(diabetes):
    bounds = {"bmi": (1, 4), "bp": (None, 0)}
    with warnings.catch_warnings(action="ignore", category=br.BayesRidgeWarning):
        both = [br.compare(*diabetes, bounds=bounds, errors=kind) for kind in ("model", "HC3")]
    plain, robust = (each.summary().loc[list(bounds)] for each in both)
    assert (robust["sd"] / plain["sd"]).between(1, 1.15).all()
    assert list(robust["prob_positive"]) == [1, 0]
