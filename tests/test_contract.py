"""What every penalty must do, in every family. Listing an entry in their tables tests it."""

from inspect import signature

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesridge as br
from bayesridge.comparison.pairs import FAMILIES, PAIRS, read_pair
from bayesridge.inputs.prepare import prepare
from tests.plain import coefficients, respond, simulate
from tests.scores import assert_scores_balance

pytestmark = [
    pytest.mark.parametrize("penalty", PAIRS),
    pytest.mark.filterwarnings(
        "ignore:The (draws may not|data reject|debiased intervals|penalized columns predict)"
    ),
]

TALL, WIDE = (40, 6), (12, 20)
QUICK = {"draws": 100, "chains": 2, "progressbar": False}
OPTIONS = {
    "none": lambda n, p: {},
    "standardize": lambda n, p: {"standardize": True},
    "no intercept": lambda n, p: {"fit_intercept": False},
    "weights": lambda n, p: {"weights": np.linspace(0.3, 3, n)},
    "unpenalized": lambda n, p: {"unpenalized": ["x1"]},
    "penalty_factor": lambda n, p: {"penalty_factor": np.resize([2, 1, 0.5], p)},
    "prior_mean": lambda n, p: {"prior_mean": np.resize([1, 0, -0.5], p)},
}


def further(penalty):
    """Where a penalty takes groups of columns, one that is not adjacent."""
    takes_groups = "column_groups" in signature(PAIRS[penalty]).parameters
    return {"column_groups": {"ends": ["x0", "x2"]}} if takes_groups else {}


def all_options(n, p):
    chosen = [make(n, p) for name, make in OPTIONS.items() if name != "no intercept"]
    return {key: value for options in chosen for key, value in options.items()}


@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_no_step_from_the_estimate_lowers_the_objective(penalty, shape):
    (X, y), lam, rng = simulate(*shape), 12.0, np.random.default_rng(0)
    kind = read_pair(penalty, **further(penalty)).penalty
    value = kind.shape(prepare(X, y, kind.degree).design).value
    best = coefficients(br.fit(X, y, lam, penalty=penalty, **further(penalty)))
    steps = np.vstack([np.eye(len(best)), rng.normal(size=(200, len(best)))]) * 1e-5
    points = np.vstack([best, best + steps, best - steps])
    rss = ((y - points[:, :1] - points[:, 1:] @ X.T) ** 2).sum(axis=1)
    objective = rss / 2 + lam * value(points[:, 1:])
    assert objective.argmin() == 0
    assert best[1:].any() and (best[1:] == 0).any() == kind.sparse


@pytest.mark.parametrize(
    ("shape", "options"),
    [*((TALL, make) for make in OPTIONS.values()), (TALL, all_options), (WIDE, all_options)],
    ids=[*OPTIONS, "all", "all, wide"],
)
def test_the_mode_is_the_estimate(penalty, shape, options):
    (X, y), options = simulate(*shape), options(*shape) | further(penalty)
    result = br.compare(X, y, 0.6, penalty=penalty, sigma=1.5, **QUICK, **options)
    assert result.check and result.check.error < 1e-8
    assert_allclose(result.mode, result.estimate, atol=1e-8)
    assert result.lam == pytest.approx(br.lam_from_tau(tau=0.6, sigma=1.5, penalty=penalty))
    alone = br.fit(X, y, result.lam, penalty=penalty, **options)
    assert_allclose(alone.estimate, result.estimate, atol=1e-12)
    assert np.isfinite(result.summary().drop(columns="p_adjusted")).all().all()


@pytest.mark.parametrize("name", list(OPTIONS)[1:])
def test_no_data_option_is_ignored(penalty, name):
    X, y = simulate(*TALL)
    plain = br.fit(X, y, 6, penalty=penalty).estimate
    changed = br.fit(X, y, 6, penalty=penalty, **OPTIONS[name](*TALL)).estimate
    assert np.abs(changed - plain).max() > 1e-3


def test_the_check_fails_when_lam_is_wrong(penalty):
    lam = 1.0001 * br.lam_from_tau(tau=0.6, sigma=1.5, penalty=penalty)
    with pytest.warns(br.BayesRidgeWarning, match="mode check failed"):
        result = br.compare(*simulate(*TALL), 0.6, penalty=penalty, sigma=1.5, lam=lam, **QUICK)
    assert not result.check and result.check.error > 1e-7 and "FAILED" in result.report("full")


@pytest.mark.parametrize("shape", [(12, 3), (6, 7)])
def test_the_sampler_draws_from_the_model(penalty, shape):
    X, y = simulate(*shape)
    options = {"penalty_factor": np.resize([2, 1, 0.5], shape[1]), "confidence": None}
    options |= further(penalty)
    result = br.compare(X, y, "infer", penalty=penalty, draws=2000, progressbar=False, **options)
    assert result.check
    assert_scores_balance(result)


def test_prior_draws_follow_the_prior_density(penalty):
    """Along a ray, θ·∂ log p/∂θ has mean −p. The variance is the draws' too."""
    pair, rng = read_pair(penalty, **further(penalty)), np.random.default_rng(0)
    design = prepare(*simulate(20, 3), pair.penalty.degree, penalty_factor=[2, 1, 0.5]).design
    theta = pair.prior.draw(design, np.full(40_000, 0.7), rng)
    ends = [pair.prior.log_density(design, theta * (1 + h), 0.7) for h in (1e-6, -1e-6)]
    assert np.mean(ends[0] - ends[1]) / 2e-6 == pytest.approx(-3, abs=0.05)
    assert np.mean(theta**2) == pytest.approx(pair.prior.variance(design, 0.7), rel=0.03)


def test_a_formula_with_missing_values_and_dask_give_the_same_fit(penalty):
    X, y = simulate(*TALL)
    expected = coefficients(br.fit(X, y, 6, penalty=penalty))
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y).reindex(range(len(y) + 1))
    with pytest.warns(br.BayesRidgeWarning, match="1 incomplete row"):
        by_formula = br.fit("y ~ .", frame, 6, penalty=penalty, missing="drop")
    on_dask = br.fit(da.from_array(X, (15, -1)), da.from_array(y, 15), 6, penalty=penalty)
    assert_allclose([coefficients(by_formula), coefficients(on_dask)], [expected] * 2, atol=1e-10)


def test_the_path_the_estimator_and_the_studies_agree_with_compare(penalty):
    X, y = simulate(*TALL, sigma=2)
    result = br.compare(X, y, penalty=penalty, lam="cv", **QUICK)
    path = br.penalty_path(X, y, penalty=penalty, cv=10)
    model = br.BayesRidgeRegressor(penalty=penalty, lam="cv").fit(X, y)
    assert_allclose([path.best("cv"), model.lam_], result.lam)
    assert_allclose(model.coef_, result.estimate)
    table = result.coverage(repeats=4).table
    assert table[["credible", "sampling", "confidence"]].notna().all().all()
    truth = {"true_beta": [2, -1.5, 1, 0, 0, 0], "true_sigma": 1e-6}
    risk = br.risk(X, lams=[6], penalty=penalty, repeats=3, **truth)
    noiseless = br.fit(X, X @ truth["true_beta"], 6, penalty=penalty).estimate
    assert risk["mse"].item() == pytest.approx(((noiseless - truth["true_beta"]) ** 2).sum(), 1e-4)
    assert result.plot_geometry("x0", "x1").get_xlabel().startswith("x0")


linked = pytest.mark.parametrize("family", [name for name in FAMILIES if name != "gaussian"])


@linked
@pytest.mark.filterwarnings("ignore:The counts")
@pytest.mark.parametrize("shape", [(60, 5), (20, 30)])
def test_in_every_family_the_mode_is_the_estimate_or_the_check_fails(penalty, family, shape):
    X = simulate(*shape)[0]
    y, options = respond(X, family), all_options(*shape) | further(penalty) | QUICK
    options |= {"penalty": penalty, "family": family, "offset": np.linspace(-0.3, 0.3, len(X))}
    options |= {"prior_mean": options["prior_mean"] / 10, "weight_kind": "precision"}
    if FAMILIES[family]().reads == "classes":  # what all classes share changes nothing
        options |= {"offset": None, "prior_mean": 0}
    result = br.compare(X, y, 0.4, **options)
    assert result.check and result.check.error < 1e-8
    assert (result.estimate != options["prior_mean"]).sum() > 1
    assert np.isfinite(result.summary().drop(columns="p_adjusted")).all().all()
    with pytest.warns(br.BayesRidgeWarning, match="mode check failed"):
        wrong = br.compare(X, y, 0.4, lam=1.0001 * result.lam, confidence=None, **options)
    assert wrong.check.error > 1e-7


@linked
@pytest.mark.filterwarnings("ignore:The counts")
def test_in_every_family_the_sampler_draws_from_the_model(penalty, family):
    X, options = simulate(25, 3)[0], {"penalty": penalty, "family": family} | further(penalty)
    options |= {"confidence": None, "cv": 2}
    assert_scores_balance(br.compare(X, respond(X, family), "infer", **options))
