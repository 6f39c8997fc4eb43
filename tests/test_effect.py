import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit

import bayesridge as br

QUIET = {"progressbar": False}


def confounded(p, slopes, seed=0, n=200):
    """The exposure x0 has no effect."""
    rng = np.random.default_rng(seed)
    W = rng.normal(size=(n, p))
    shared = W[:, : len(slopes)] @ slopes
    return np.c_[shared + rng.normal(size=n), W], shared + rng.normal(size=n)


@pytest.mark.filterwarnings("ignore:No sparse set")
@pytest.mark.parametrize(("p", "slopes"), [(50, np.full(50, 0.25)), (150, np.full(5, 0.7))])
def test_both_intervals_cover_where_the_naive_estimate_is_far_off(p, slopes):
    found = [br.effect(*confounded(p, slopes, seed, 100), "x0", sigma=1) for seed in range(40)]
    table = pd.concat([effect.summary() for effect in found])
    for kind in ("credible", "confidence"):
        assert (table[f"{kind}_low"] * table[f"{kind}_high"] < 0).mean() >= 0.85
    assert table["naive_estimate"].mean() > 0.4 and abs(table["mean"].mean()) < 0.08


def test_with_rows_to_spare_the_confidence_interval_is_the_full_regressions(survey):
    frame = survey.assign(firm=np.arange(80) // 4)
    found = br.effect(
        "y ~ a + b + region", frame, ["a", "region"], weights="w", clusters="firm", errors="CR1"
    ).summary()
    peer = smf.wls("y ~ a + b + region", frame, weights=frame["w"])
    peer = peer.fit(cov_type="cluster", cov_kwds={"groups": frame["firm"]}, use_t=True)
    assert found.index.tolist() == ["a", "region[north]", "region[south]"]
    limits = peer.conf_int().loc[["a", "region[T.north]", "region[T.south]"]]
    assert_allclose(found[["confidence_low", "confidence_high"]], limits)


def test_dense_confounding_on_wide_data_is_called_hopeless():
    with pytest.warns(br.BayesRidgeWarning, match="No sparse set of controls explains .*'x0'"):
        found = br.effect(*confounded(400, np.full(400, 0.2)), "x0")
    assert str(found).startswith("WARNING: No sparse set")


@pytest.mark.filterwarnings("ignore:The draws may not")
@pytest.mark.parametrize("p", [20, 150])
def test_an_odds_ratio(p):
    X = confounded(p, np.full(3, 0.8), n=400)[0]
    sick = np.random.default_rng(2).random(400) < expit(X[:, 1:4].sum(axis=1) * 0.8 + 0.5 * X[:, 0])
    found = br.effect(X, sick, "x0", family="binomial", draws=200, chains=2, **QUIET)
    row = found.summary(exponentiate=True).iloc[0]
    oracle = sm.Logit(sick, sm.add_constant(X[:, :4])).fit(disp=0)  # on the true controls alone
    for kind in ("credible", "confidence"):
        limits = np.log(row[[f"{kind}_low", f"{kind}_high"]].to_numpy(float))
        assert_allclose(limits, oracle.conf_int()[1], atol=oracle.bse[1])


@pytest.mark.parametrize(("p", "slopes"), [(100, np.full(100, 0.25)), (400, np.ones(5))])
def test_compare_points_here_only_for_a_predicted_column(p, slopes):
    X, y = confounded(p, slopes)
    options = {"tau": "infer", "confidence": None}
    with pytest.warns(br.BayesRidgeWarning, match=r"use effect\(X, y, of='x0'\)"):
        br.compare(X, y, unpenalized=["x0"], **options)
    X[:, 0] = np.random.default_rng(5).normal(size=200)
    assert "effect(" not in br.compare(X, y, unpenalized=["x0"], **options).report("full")


@pytest.mark.parametrize(
    ("of", "message"), [("dose", "of names 'dose'"), ([], "of is empty"), ("x3", "is constant")]
)
def test_a_bad_exposure_is_named(of, message):
    X, y = confounded(4, np.ones(2))
    X[:, 3] = 1
    with pytest.raises(ValueError, match=message):
        br.effect(X, y, of)


@pytest.mark.filterwarnings("ignore:The draws may not", "ignore:Maximum likelihood has no")
@pytest.mark.parametrize("slopes", [np.full(5, 0.5), np.full(40, 0.2)])
def test_an_odds_ratio_from_few_rows_is_not_inflated(slopes):
    rows = []
    for seed in range(25):
        X = confounded(40, slopes, seed, 100)[0]
        eta = X[:, 0] + X[:, 1 : 1 + len(slopes)] @ slopes
        y = np.random.default_rng([1, seed]).logistic(size=100) < eta
        rows.append(
            br.effect(X, y, "x0", family="binomial", draws=300, chains=1, **QUIET).summary()
        )
    table = pd.concat(rows)
    assert_allclose(table[["estimate", "mean"]].mean(), 1, atol=0.25)
    for kind in ("credible", "confidence"):
        assert ((table[f"{kind}_low"] < 1) & (table[f"{kind}_high"] > 1)).mean() >= 0.84


def in_clusters(seed, p, within):
    """40 clusters of 4. x1 and x2 confound x0, which has no effect."""
    rng, labels = np.random.default_rng(seed), np.arange(160) // 4
    X = rng.normal(size=(40, p + 2))[labels] + rng.normal(size=(160, p + 2)) * within
    X[:, [0, -1]] += 1.5 * X[:, 1:3].sum(axis=1, keepdims=True)
    return X[:, :-1], X[:, -1], labels


@pytest.mark.filterwarnings("ignore:The credible intervals ignore", "ignore:No sparse set")
@pytest.mark.parametrize("within", [0.3, np.r_[0, 0, 0, np.full(199, 0.3)]])
def test_the_clusters_noise_is_not_mistaken_for_controls(within):
    found = []
    for seed in range(12):
        X, y, labels = in_clusters(seed, 200, within)
        found.append(br.effect(X, y, "x0", clusters=labels, draws=100, **QUIET))
    table = pd.concat([effect.summary() for effect in found])
    assert sum("No sparse set" in str(effect) for effect in found) <= 2
    assert (table["confidence_low"] * table["confidence_high"] < 0).sum() >= 10
    assert abs(table["estimate"].mean()) < 0.2 < table["naive_estimate"].mean()


@pytest.mark.filterwarnings("ignore::bayesridge.BayesRidgeWarning")
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_other_families_select_with_clusters_too(family):
    X, y, labels = in_clusters(0, 200, 0.5)
    options = {"family": family, "draws": 100, "chains": 1, **QUIET}
    found = br.effect(
        X, y > 0, "x0", clusters=np.c_[labels, np.arange(160) % 20], errors="CR1", **options
    )
    assert "exposure: 'x1', 'x2'" in str(found) and found.summary().notna().all(axis=None)


def test_more_cluster_level_controls_than_clusters_are_named_as_the_cause():
    X, y, labels = in_clusters(0, 50, 0)
    with pytest.raises(
        ValueError, match=r"50 controls vary only between clusters.*only 40 clusters"
    ):
        br.effect(X, y + np.arange(160) % 4, "x0", clusters=labels)
    with pytest.raises(ValueError, match="Drop any control that copies it"):
        br.effect(X[:, [0, 0, 1]], y, "x0", clusters=labels)
