import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import Lasso

import bayesridge as br
from bayesridge.frequentist.intervals.debiased import Debiased
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.intervals.selective import selective, truncated_inference
from bayesridge.frequentist.penalties.base import solve
from bayesridge.frequentist.penalties.lasso import Lasso as LassoPenalty
from bayesridge.inputs.prepare import prepare
from bayesridge.linear.targets import coefficients, combinations
from bayesridge.studies.truth import Responder
from tests import dense_sandwich as dense
from tests import reference
from tests.plain import NARROW_PRIOR, dense_ridge, simulate, with_ones

pytestmark = NARROW_PRIOR


def toeplitz(n, p, seed=0):
    root = np.linalg.cholesky(0.7 ** np.abs(np.subtract.outer(range(p), range(p))))
    return np.random.default_rng(seed).normal(size=(n, p)) @ root.T


def test_debiased_estimate_matches_the_textbook_formula():
    X, y = simulate(40, 60, sigma=0.5)
    result = br.compare(X, y, tau=0.5)
    table = result.summary()
    centred, scale = X - X.mean(axis=0), X.std(axis=0)
    start = np.r_[np.linalg.lstsq(centred[:, :3], y)[0], np.zeros(57)]
    residual = y - y.mean() - centred @ start
    for j in (0, 7, 59):
        others = np.delete(centred / scale, j, axis=1)
        peer = Lasso(0.1 * np.sqrt(np.log(60) / 39), tol=1e-13, max_iter=10**6)
        z = centred[:, j] / scale[j] - peer.fit(others, centred[:, j] / scale[j]).predict(others)
        score = z / (z @ centred[:, j])
        assert table["confidence_estimate"].iloc[1 + j] == pytest.approx(
            start[j] + score @ residual
        )
        se = np.sqrt(residual @ residual / 36) * np.linalg.norm(score)
        assert se * (1 - 1e-6) <= table["confidence_se"].iloc[1 + j] < 1.2 * se
    assert result.confidence_method == "debiased"
    assert "approximate" in result.report("full") and "few coefficients" in " ".join(
        result.report("full").split()
    )


def test_debiased_coverage_on_the_design_where_hdi_covers_sixty_percent():
    beta = np.zeros(200)
    beta[[4, 59, 60, 129]] = 1.5, 1, -0.8, 0.6
    options = {"true_beta": beta, "true_sigma": 1, "tau": 0.2, "repeats": 40}
    table = pd.concat(
        [br.coverage(toeplitz(100, 200, s), random_seed=s, **options).table for s in range(5)]
    )
    nonzero = table["true_beta"] != 0
    assert table.loc[nonzero, "confidence"].mean() >= 0.85
    assert table.loc[~nonzero, "confidence"].mean() >= 0.94
    assert table["confidence_width"].mean() <= 0.85


def test_debiased_intercept_controls_and_contrasts_cover():
    X, rng = toeplitz(60, 90) + 0.3, np.random.default_rng(0)
    beta, hits = np.r_[1, 2, 0, 0, 0, 0, -2, np.zeros(83)], []

    data = prepare(X, rng.normal(size=60), 2, unpenalized=["x0"])
    responder = Responder(data.observations.rows, data.terms)
    design, lead = responder.design, np.array([1.0, 0, 0])
    weights = np.array([np.zeros(90), np.eye(90)[0], np.eye(90)[1] - np.eye(90)[6]])
    targets = combinations(design, lead, weights - np.outer(lead, design.shift))
    nodewise = Nodewise(design, repeated=targets)
    for _ in range(300):
        problem = responder(5 + X @ beta + rng.normal(size=60))[0]
        found = Debiased(problem, nodewise, None).at(targets, 0.95)
        hits.append((found["confidence_low"] < [5, 1, 4]) & (found["confidence_high"] > [5, 1, 4]))
    assert_allclose(np.mean(hits, axis=0), 0.95, atol=0.045)


def test_debiasing_leaves_unidentified_terms_nan():
    X, y = simulate(30, 50, sigma=0.5)
    frame = pd.DataFrame(X).add_prefix("x").assign(twin=X[:, 0], f=["a", "b", "c"] * 10)
    result = br.compare(frame, y, tau=0.5)
    assert result.summary()["p_value"][["intercept", "f[b]", "f[c]"]].notna().all()
    table = result.summary(reference=False)
    assert set(table.index[table["p_value"].isna()]) == {
        "intercept",
        "x0",
        "twin",
        "f[a]",
        "f[b]",
        "f[c]",
    }
    for weights, truth in (({"x0": 1, "twin": 1}, 2), ({"f[a]": 1, "f[b]": -1}, 0)):
        row = result.contrast(weights).iloc[0]
        assert abs(row["confidence_estimate"] - truth) < 3 * row["confidence_se"] < 3


def test_dense_truth_draws_a_warning():
    X = toeplitz(80, 100)
    y = X @ np.random.default_rng(1).normal(size=100)
    with pytest.warns(br.BayesRidgeWarning, match="speak against"):
        br.compare(X, y, tau=1, sigma=1)


def test_confidence_can_be_forced_or_turned_off():
    tall, wide = simulate(60, 5), simulate(10, 20)
    forced = br.compare(*tall, tau=1, confidence="debiased")
    assert forced.confidence_method == "debiased"
    assert_allclose(
        forced.summary()["confidence_se"],
        br.compare(*tall, tau=1).summary()["confidence_se"],
        rtol=0.15,
    )
    off = br.compare(*wide, tau=1, confidence=None)
    assert off.confidence_method is None and off.summary()["p_value"].isna().all()
    with pytest.raises(ValueError, match="needs more rows"):
        br.compare(*wide, tau=1, confidence="ols")


def test_selective_intervals_match_r(pollution):
    result = br.compare(*pollution, lam=300, sigma=35, penalty="lasso", standardize=True)
    table = result.selective_intervals(standardized=True)
    assert table.index.tolist() == reference.SELECTED
    assert_allclose(table["estimate"], reference.SELECTIVE_ESTIMATE, rtol=1e-9)
    assert_allclose(table["selective_low"], reference.SELECTIVE_LOW_95, atol=0.15)
    assert_allclose(table["selective_high"], reference.SELECTIVE_HIGH_95, atol=0.15)
    assert_allclose(table["p_value"], 2 * reference.SELECTIVE_ONE_SIDED_P, rtol=1e-4)


@pytest.mark.parametrize(
    ("z", "below", "above"), [(1, 0.5, 2), (3, 0.01, np.inf), (-40, np.inf, 0.3), (0.2, 1e-3, 1e-3)]
)
def test_the_pivot_holds_far_in_the_tails(z, below, above):
    low, high, p = truncated_inference(z, below, above, 0.9)

    def cdf(mean):
        return stats.truncnorm.cdf(z - mean, z - below - mean, z + above - mean)

    assert_allclose([cdf(z + low), cdf(z + high)], [0.95, 0.05], rtol=1e-6)
    assert p == pytest.approx(2 * min(cdf(0), 1 - cdf(0)), rel=1e-6)


def test_a_limit_on_the_edge_of_selection_is_infinite():
    assert truncated_inference(2, 1e-15, np.inf, 0.95)[0] == -np.inf


def test_on_noise_selective_intervals_hold_and_naive_ones_collapse():

    X, rng, tables = toeplitz(30, 40), np.random.default_rng(0), []
    data, lasso = prepare(X, rng.normal(size=30), 1), LassoPenalty()
    responder, shape = Responder(data.observations.rows, data.terms), lasso.shape(data.design)
    slopes = coefficients(responder.design)[1:]
    for _ in range(400):
        problem = responder(rng.normal(size=30))[0]
        fit = solve(lasso, problem, 11)
        tables.append(pd.DataFrame(selective(problem, shape, fit, slopes[fit.theta != 0], 1, 0.95)))
    table = pd.concat(tables)
    assert len(table) > 300
    assert (table["selective_low"] * table["selective_high"] < 0).mean() == pytest.approx(
        0.95, abs=0.03
    )
    assert (table["naive_low"] * table["naive_high"] < 0).mean() < 0.6
    assert stats.kstest(table["p_value"], "uniform").pvalue > 0.001


def test_selective_intervals_say_when_they_are_not_exact():
    X, y = simulate(30, 5)
    with pytest.warns(br.BayesRidgeWarning, match="λ and σ came from the data"):
        br.compare(X, y, penalty="lasso").selective_intervals()
    assert br.compare(X, y, lam=1e3, sigma=30, penalty="lasso").selective_intervals().empty
    with pytest.raises(ValueError, match="lasso"):
        br.compare(X, y, tau=1).selective_intervals()


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_inferred_tau_follows_the_units_and_is_reported(penalty):
    X, y = simulate(40, 8, sigma=2)
    result, scaled = (
        br.compare(a * X, b * y, "infer", penalty=penalty, standardize=False)
        for a, b in ((1, 1), (10, 1e3))
    )
    assert result.check and scaled.tau == pytest.approx(100 * result.tau, rel=1e-4)
    posterior = result.idata.posterior
    assert_allclose(
        posterior["lam"], posterior["sigma"] ** 2 / posterior["tau"] ** (1 + (penalty == "ridge"))
    )
    assert "The posterior puts λ between" in result.report("full")
    assert "posterior of λ, 95%" in result.path.plot_criteria()[0].get_legend_handles_labels()[1]


@pytest.mark.filterwarnings("ignore:The draws may not represent")
def test_a_dense_posterior_behind_a_sparse_mode_is_reported():
    X = toeplitz(50, 200)
    y = X[:, [0, 50, 100]] @ [1, -0.8, 0.6] + np.random.default_rng(1).normal(size=50)
    result = br.compare(X, y, lam=10, penalty="lasso", confidence=None, draws=300)
    median, report = (
        float(result.idata.posterior["sigma"].median()),
        " ".join(result.report("full").split()),
    )
    assert median < result.sigma / 1.25
    assert f"its posterior median is {median:.3g}" in report and "sparse mode but dense" in report


def test_a_posterior_that_takes_the_signal_for_noise_warns_ahead_of_the_verdict():
    X = toeplitz(50, 100)
    y = 30 * X[:, 0] + np.random.default_rng(1).normal(size=50)
    default = br.compare(X, y, penalty="lasso", confidence=None)
    with pytest.warns(br.BayesRidgeWarning, match="takes them for noise"):
        result = br.compare(X, y, penalty="lasso", lam=2 * default.lam, confidence=None)
    assert default.summary().loc["x0", "mean"] > 15
    assert result.report("full").startswith("WARNING") and "overfit" not in result.report("full")
    known = br.compare(X, y, penalty="lasso", sigma=1, confidence=None).summary()
    assert result.summary().loc["x0", "mean"] < 5 and known.loc["x0", "mean"] > 28


@pytest.mark.filterwarnings("ignore:The debiased intervals assume")
def test_small_wide_designs_and_replicates_keep_their_intervals():
    X, y = simulate(12, 20)
    assert br.compare(X, y, tau=1, sigma=1).summary()["p_value"].notna().all()
    X, y = simulate(40, 60, sigma=0.5)
    replicated = np.column_stack([np.vstack([X, X[:2]]), np.arange(42) % 3])
    result = br.compare(replicated, np.r_[y, y[0] + 0.5, y[1] - 0.7], tau=1)
    assert result.confidence_method == "debiased" and result.summary()["p_value"].notna().all()


def test_a_near_twin_makes_the_selection_unstable_and_widens_the_intervals():
    X, y = simulate(50, 80, sigma=0.4)
    stable = br.compare(X, y, tau=1)
    X[:, 9] = X[:, 0] + 0.05 * np.random.default_rng(1).normal(size=50)
    result = br.compare(X, y, tau=1)
    assert "is unstable" in " ".join(
        result.report("full").split()
    ) and "unstable" not in stable.report("full")
    table = result.summary().loc[["x0", "x9"]]
    assert (table["confidence_low"] < [2, 0]).all() and (table["confidence_high"] > [2, 0]).all()


def test_wide_sandwiches_match_their_definitions():
    (X, y), labels = simulate(40, 60, sigma=0.3), np.repeat(np.arange(10), 4)
    table = br.compare(X, y, lam=5, clusters=labels).summary()
    centred, selected = X - X.mean(axis=0), with_ones(X[:, :3])
    hat, unit = selected @ np.linalg.pinv(selected), centred / X.std(axis=0)
    peer = Lasso(0.1 * np.sqrt(np.log(60) / 39), tol=1e-13, max_iter=10**6)
    others = np.delete(unit, 7, axis=1)
    z = unit[:, 7] - peer.fit(others, unit[:, 7]).predict(others)
    score = z / (z @ centred[:, 7])
    both = [dense.cr2(w[None], hat, y, labels) for w in (score, score - hat @ score)]
    variance, df = max((v.item(), eta) for v, eta in both)
    assert_allclose(table.loc["x7", ["confidence_se", "confidence_df"]], [variance**0.5, df], 1e-6)
    ridge = dense_ridge(X, y, 5)[1] @ with_ones(X).T
    variance = dense.cr2(ridge[8:9], with_ones(X) @ ridge, y, labels)[0].item()
    assert table.loc["x7", "sampling_se"] == pytest.approx(variance**0.5)
