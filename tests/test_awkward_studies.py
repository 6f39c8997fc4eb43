"""Effects, joint tests, coverage and sensitivity where the design or the call is awkward."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import bayesridge as br

SHORT = {"draws": 100, "chains": 1, "progressbar": False}
TRUTH = {"true_beta": [1, 0], "tau": 1, "repeats": 12, "progressbar": False}
pytestmark = pytest.mark.filterwarnings("ignore::bayesridge.BayesRidgeWarning")


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    d = pd.DataFrame(rng.normal(size=(120, 3)), columns=["a", "b", "x"])
    d = d.assign(g=np.arange(120) // 10, h=np.arange(120) % 3, f=rng.choice(list("uvw"), 120))
    return d.assign(y=d.a + 3 * (d.f == "v") + rng.normal(size=12)[d.g] + rng.normal(size=120))


def wide(n=80, p=120):
    rng = np.random.default_rng(0)
    W = rng.normal(size=(n, p))
    return np.c_[W[:, 0] + W[:, 1] + rng.normal(size=n), W], rng


def said(call, *args, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(*args, **options)
    return " ".join(str(warning.message) for warning in caught)


def test_an_odds_ratio_where_the_controls_separate_the_classes():
    X, rng = wide()
    sick = X[:, 1] + rng.logistic(size=80) > 0
    row = br.effect(X, sick, "x0", family="binomial", **SHORT).summary().iloc[0]
    assert -1.5 < row["credible_low"] < 0 < row["credible_high"] < 1.5
    assert row["sd"] == pytest.approx(row["confidence_se"], rel=0.4)


def test_an_exposure_that_the_controls_reproduce_is_refused(frame):
    X, rng = wide()
    X[:, 0] = X[:, 1]
    y = 3 * X[:, 0] + rng.normal(size=80)
    calls = [(X, y, "x0"), (X, y, "x1"), ("y ~ f + a", frame, "f[v]")]
    for call in calls:
        with pytest.raises(ValueError, match="The controls reproduce"):
            br.effect(*call)


def test_what_is_made_from_an_exposure_is_no_control(frame):
    named = br.effect("y ~ x*f + a", frame, ["x", "x:f"]).summary()
    assert br.effect("y ~ x*f + a", frame, "x").summary().equals(named) and named["sd"].max() < 1
    curved = br.effect("y ~ x + x^2 + a", frame.assign(y=frame.y + 3 * frame.x**2), "x").summary()
    assert curved.loc["I(x ** 2)", "estimate"] == pytest.approx(3, abs=0.4)


def test_an_effect_gives_only_advice_that_it_takes(frame):
    with pytest.raises(ValueError, match="No control is left"):
        br.effect("y ~ x", frame, "x")
    X, rng = wide()
    rng.logistic(size=80)
    y = X[:, 1] + rng.normal(size=80)
    assert "penalty_path" not in said(br.effect, X, y, "x0", prior="horseshoe", **SHORT)


def test_clusters_alone_set_off_no_alarm():
    rng, g = np.random.default_rng(0), np.repeat(np.arange(20), 5)
    W = rng.normal(size=(20, 150))[g] + 0.3 * rng.normal(size=(100, 150))
    x, y = W[:, 0] + rng.normal(size=20)[g], 3 * rng.normal(size=20)[g] + rng.normal(size=100)
    assert "reject" not in said(br.effect, np.c_[x, W], y, "x0", clusters=g)
    assert "reject" in said(br.compare, W[:, :5], y, tau=0.05, errors="model")
    assert "reject" not in said(br.compare, W[:, :5], y, tau=0.05, clusters=g)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_high_leverage_is_not_called_unequal_variance(family):
    def alarms(d):
        return br.compare("y ~ bs(a, df=4)", d, tau=1, family=family, **SHORT).errors != "model"

    rng = np.random.default_rng(0)
    frames = [pd.DataFrame({"a": rng.normal(size=120), "y": rng.poisson(3, 120)}) for _ in range(6)]
    assert not any(map(alarms, frames))
    assert alarms(frames[0].assign(y=5 * frames[0].y)) == (family == "poisson")


def test_a_joint_test_drops_nothing(frame):
    result = br.compare("y ~ a + f", frame, tau=1, clusters="g")
    with pytest.raises(ValueError, match="only the differences within 'f'"):
        result.test(["f[v]", "f[w]"])
    with pytest.raises(TypeError, match="contrast"):
        result.test({"a": 1, "f[v]": -1})
    with pytest.raises(ValueError, match=r"The names are 'a', 'f', 'f\[u\]'"):
        result.test("nope")
    free = br.compare("y ~ a + f", frame, tau=1, clusters="g", unpenalized="f")
    assert free.test(["f[v]", "f[w]"]).tolist() == pytest.approx(result.test("f").tolist())
    with pytest.raises(ValueError, match="a pooled factor cannot be tested"):
        br.compare("y ~ a + (1 | g)", frame, tau=1, **SHORT).test("g")


def test_coverage_counts_the_repeats_that_have_an_interval(frame):
    options = {"true_sigma": 1, "clusters": frame[["g", "h"]], "errors": "CR1"}
    study = br.coverage(frame[["a", "b"]], **TRUTH | {"repeats": 30}, **options)
    table = study.table
    assert table.notna().all(axis=None) and "was NaN in up to" in " ".join(str(study).split())
    rate, se = table.loc["a", ["confidence", "confidence_se"]]
    usable = rate * (1 - rate) / se**2
    assert usable < 29.5 and rate * usable == pytest.approx(round(rate * usable))


def test_the_truth_of_each_row_is_read_like_other_columns(frame):
    X, options = frame[["a", "b"]], TRUTH | {"true_sigma": 1, "true_icc": 0.5}
    for name in ("true_sigma", "true_clusters"):
        with pytest.raises(ValueError, match=f"X and {name} have different pandas indexes"):
            br.coverage(X, **options | {"true_clusters": frame.g, name: frame.g[::-1] + 1})
    named = br.coverage(frame[["a", "b", "g"]], true_clusters="g", **options)
    assert named.table.equals(br.coverage(X, true_clusters=frame.g, **options).table)


def test_a_true_sigma_for_each_row_is_at_a_weight_of_one(frame):
    X, sd = frame[["a", "b"]], 1.0 + frame.h
    plain = br.coverage(X, true_sigma=sd, **TRUTH).table
    heavy = br.coverage(X, true_sigma=sd, weights=np.full(120, 4), **TRUTH).table
    assert (plain / heavy)["confidence_width"].tolist() == pytest.approx([2, 2])


def test_sensitivity_at_one_tau_and_with_a_factor(frame):
    result = br.compare("y ~ a + f", frame, tau=1)
    text = " ".join(str(result.sensitivity([0.5, 20])).split())
    assert "no conclusion changes" in text and "f[v]" in text
    one = result.sensitivity(5)
    assert "excludes 0 for 2 of 3 slopes" in str(one)
    (axis,) = one.plot("a")
    limits = one.table.loc[(5, "a"), ["credible_low", "credible_high"]].tolist()
    assert axis.collections[0].get_segments()[0][:, 1].tolist() == pytest.approx(limits)
    assert [label.get_text() for label in axis.get_xticklabels(which="both")] == ["1", "5"]
    plt.close(axis.figure)


def test_tau_is_learned_beside_free_columns_where_the_classes_are_separated():
    X = np.random.default_rng(0).normal(size=(60, 70))
    options = {"family": "binomial", "unpenalized": ["x1", "x2", "x3"], "confidence": None}
    result = br.compare(X, X[:, 0] > 0, draws=500, chains=2, **options)
    medians = np.median(result.idata.posterior["tau"], axis=1)  # improper chains would drift apart
    assert medians.max() < min(100, 2 * medians.min())
