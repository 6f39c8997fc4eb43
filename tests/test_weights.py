"""Each kind of weights, against data that need none."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    RepeatedKFold,
    StratifiedKFold,
)

import bayesridge as br

pytestmark = pytest.mark.filterwarnings("ignore::bayesridge.BayesRidgeWarning")

FREQUENCY = {"weights": "w", "weight_kind": "frequency"}
QUICK = {"draws": 200, "chains": 2}
CELLS = pd.DataFrame({"t": [0, 0, 1, 1], "y": [0, 1, 0, 1], "w": [200, 100, 100, 200]})
TRIALS = pd.DataFrame({"t": [0, 1], "y": [100, 200], "m": 300})
WOOLF = np.log(4) + 1.959964 * np.sqrt(2 / 100 + 2 / 200) * np.array([-1, 1])
RESPONSES = {"gaussian": "y", "binomial": "event", "poisson": "k", "negative_binomial": "k"}
RESPONSES["gamma"] = "cost"


def table(n=30, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    eta = frame["a"] - frame["b"] / 2
    return frame.assign(
        y=eta + rng.normal(size=n) + np.arange(n) % 6 / 2,
        event=rng.random(n) < expit(eta),
        k=rng.poisson(rng.gamma(2, np.exp(eta / 2))),
        w=rng.integers(0, 5, n),
        g=np.arange(n) % 6,
        h=np.arange(n) % 5,
        cost=rng.gamma(2, np.exp(eta / 2)),
    )


def repeated(frame):
    return frame.loc[frame.index.repeat(frame["w"])].reset_index(drop=True)


T = table()


def both(function, *arguments, family="gaussian", frame=T, terms="a + b + c", **options):
    """The call with frequency weights, and the call on rows that are really repeated."""
    formula, options = f"{RESPONSES[family]} ~ {terms}", options | {"family": family}
    return (
        function(formula, frame, *arguments, **options, **FREQUENCY),
        function(formula, repeated(frame), *arguments, **options),
    )


def assert_same_inference(ours, theirs, exact_posterior=False):
    """Markov chains part ways through rounding, so their draws agree only in distribution."""
    ours, theirs = ours.summary(), theirs.summary()
    drawn = [] if exact_posterior else ours.filter(regex="^(mean|sd|credible|prob|ess|r_hat|mcse)")
    drawn = list(drawn)
    assert_allclose(ours.drop(columns=drawn), theirs.drop(columns=drawn), rtol=1e-5, atol=1e-8)
    assert (abs(ours["mean"] - theirs["mean"]) <= 0.4 * theirs["sd"]).all()
    assert_allclose(ours["sd"], theirs["sd"], rtol=0.3)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tau": 1},
        {"tau": "infer"},
        {"lam": "cv"},
        *({"lam": 3, "errors": kind} for kind in ("HC0", "HC1", "HC2", "HC3")),
        {"lam": "cv", "clusters": "g"},
        {"lam": 3, "clusters": ["g", "h"], "errors": "CR1"},
    ],
    ids=str,
)
def test_frequencies_are_repeated_rows(options):
    ours, theirs = both(br.compare, **options)
    assert ours.check.passed
    assert_allclose([ours.lam, ours.sigma], [theirs.lam, theirs.sigma], rtol=1e-6)
    assert_same_inference(
        ours, theirs, exact_posterior="errors" not in options and len(options) < 2
    )


@pytest.mark.parametrize("errors", [None, "HC3"])
def test_the_lassos_refits_and_wild_bootstrap(errors):
    assert_same_inference(*both(br.compare, penalty="lasso", lam=4, errors=errors, **QUICK))


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial", "gamma"])
@pytest.mark.parametrize("errors", [None, "HC3"])
def test_frequencies_in_other_families(family, errors):
    ours, theirs = both(br.compare, family=family, errors=errors, **QUICK)
    assert ours.check.passed
    assert_same_inference(ours, theirs)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gaussian", {"cv": 7}),
        ("gaussian", {"cv": KFold(4, shuffle=True)}),
        ("gaussian", {"cv": RepeatedKFold(n_splits=3, n_repeats=2)}),
        ("gaussian", {"cv": GroupKFold(3), "groups": "g"}),
        ("binomial", {"cv": 4}),
        ("binomial", {"cv": 3, "groups": "g"}),
        ("binomial", {"cv": StratifiedKFold(3)}),
        ("poisson", {"cv": 4}),
    ],
)
def test_every_criterion_is_that_of_repeated_rows(family, options):
    ours, theirs = both(br.penalty_path, family=family, lams=[30, 3, 0.3], **options)
    assert ours.criteria[["loo", "aic", "bic", "cv", "cv_se"]].notna().all(axis=None)
    assert_allclose(ours.criteria, theirs.criteria, rtol=1e-6)


def test_predefined_folds_are_of_the_rows_as_given():
    def error(frame, **options):
        cv = PredefinedSplit(frame["h"])
        return br.penalty_path("y ~ a + b", frame, lams=[3, 1], cv=cv, **options).criteria["cv"]

    assert_allclose(error(T, **FREQUENCY), error(repeated(T)))


def test_wide_rows_with_counts():
    rng = np.random.default_rng(1)
    X, y, w = rng.normal(size=(8, 30)), rng.normal(size=8), [1, 2, 1, 3, 1, 1, 2, 1]
    options = {"lams": [10, 1], "cv": 3}
    ours = br.penalty_path(X, y, weights=w, weight_kind="frequency", **options).criteria
    theirs = br.penalty_path(X.repeat(w, axis=0), y.repeat(w), **options).criteria
    assert_allclose(ours, theirs, rtol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_checks_are_those_of_repeated_rows(family):
    pair = both(br.compare, family=family, lam="cv", cv=3, **QUICK)
    assert_allclose(*(result.fit_statistics() for result in pair), rtol=1e-5)
    for plot in ("plot_calibration", "plot_residuals"):
        axes = [getattr(result, plot)(ax=Figure().add_subplot()) for result in pair]
        assert_allclose(*(ax.dataLim.get_points() for ax in axes), rtol=1e-5)


def test_the_model_and_the_pointwise_log_likelihood():
    ours, theirs = both(br.compare, tau=1, **QUICK)
    point = {name: value + 0.3 for name, value in theirs.model.initial_point().items()}
    assert_allclose(*(r.model.compile_logp(mode="FAST_COMPILE")(point) for r in (ours, theirs)))
    found, rows = ours.to_arviz(), repeated(T)
    draw = {name: values.values[0, 0] for name, values in found["posterior"].data_vars.items()}
    mean = draw["intercept"] + rows[list("abc")] @ draw["beta"]
    expected = stats.norm.logpdf(rows["y"], mean, draw["sigma"])
    assert_allclose(found["log_likelihood"]["y"][0, 0], expected)
    assert_allclose(found["observed_data"]["y"], rows["y"])


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_pooled_models(family):
    pair = both(br.compare, family=family, terms="a + b + (1 | g)", lam="cv", cv=3, **QUICK)
    assert pair[0].check.passed
    assert_allclose(*(result.path.criteria["cv"] for result in pair), rtol=1e-4)
    columns = ["estimate", "confidence_low", "confidence_high"]
    assert_allclose(*(result.summary()[columns] for result in pair), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("kind", ["frequency", "sampling"])
def test_dask_gives_what_memory_gives(kind):
    dd = pytest.importorskip("dask.dataframe")
    far, columns = dd.from_pandas(T, npartitions=3), ["a", "b", "w"]
    options = {"weights": "w", "weight_kind": kind, "lam": "cv", "errors": "HC3"}
    assert_same_inference(*(br.compare(rows[columns], rows["y"], **options) for rows in (far, T)))


@pytest.mark.parametrize("kind", ["precision", "frequency", "sampling"])
def test_a_file_keeps_the_kind(kind, tmp_path):
    result = br.compare("y ~ a + b", T, weights="w", weight_kind=kind, errors="HC1")
    assert f"{kind} weights" in result.report("full") and f"{kind} weights" in result.methods()
    result.save(tmp_path / "whole.nc"), result.save(tmp_path / "bare.nc", rows=False)
    whole, bare = br.load(tmp_path / "whole.nc"), br.load(tmp_path / "bare.nc")
    assert whole.report("full") == result.report("full") and bare.methods() == result.methods()
    assert_allclose(whole.path.criteria, result.path.criteria)
    assert_allclose(whole.contrast({"a": 1, "b": 1}), result.contrast({"a": 1, "b": 1}))


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_coverage_gives_each_copy_its_own_noise(family):
    pair = both(br.compare, family=family, lam=2, **QUICK)
    tables = [r.coverage(repeats=4).table.filter(regex="^(sampling|confidence)") for r in pair]
    assert_allclose(*tables, rtol=1e-5)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_cells_with_huge_counts(family):
    cells = CELLS.assign(w=CELLS["w"] * 100_000)
    result = br.compare("y ~ t", cells, family=family, **FREQUENCY, **QUICK)
    expected = {"gaussian": 1 / 3, "binomial": np.log(4), "poisson": np.log(2)}[family]
    assert result.check.passed and "4 rows (60,000,000 observations)" in result.report("full")
    assert_allclose(result.summary().loc["t", ["estimate", "mean"]], expected, rtol=1e-3)


def test_coverage_with_huge_counts():
    cells = CELLS.assign(w=CELLS["w"] * 100_000)
    result = br.compare("y ~ t", cells, lam=1, errors="HC3", **FREQUENCY)
    row, study = result.summary().loc["t"], result.coverage(repeats=200).table.loc["t"]
    assert 0.9 <= study["confidence"] < 1
    assert_allclose(study["confidence_width"], row["confidence_high"] - row["confidence_low"], 1e-3)


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
@pytest.mark.parametrize(("frame", "options"), [(CELLS, FREQUENCY), (TRIALS, {"trials": "m"})])
def test_a_two_by_two_table(frame, options, penalty):
    result = br.compare("y ~ t", frame, family="binomial", penalty=penalty, **options)
    row = result.summary().loc["t"]
    assert result.check.passed
    assert_allclose(row[["estimate", "mean"]], np.log(4), atol=0.06)
    assert_allclose(row[["confidence_low", "confidence_high"]], WOOLF, atol=1e-5)
    for kind in ("credible", "sampling"):
        assert_allclose(row[[f"{kind}_low", f"{kind}_high"]], WOOLF, atol=0.08)


def test_a_saturated_table_is_its_single_trials(tmp_path):
    cells = pd.DataFrame({"u": list("aabbcc"), "v": list("xyxyxy"), "y": [5, 9, 20, 11, 30, 14]})
    outcomes = cells.loc[cells.index.repeat(2)].reset_index(drop=True)
    w = np.column_stack([40 - cells["y"], cells["y"]]).ravel()
    single = repeated(outcomes.assign(y=[0, 1] * 6, w=w))
    options = {"family": "binomial", "cv": 3, "lam": "cv", **QUICK}
    ours = br.compare("y ~ u * v", cells, trials=40, **options)
    theirs = br.compare("y ~ u * v", single, **options)
    assert_same_inference(ours, theirs)
    assert_allclose(ours.fit_statistics(), theirs.fit_statistics(), rtol=1e-5)
    ours.save(tmp_path / "table.nc")
    assert_allclose(br.load(tmp_path / "table.nc").path.criteria, ours.path.criteria)
    paths = (
        br.penalty_path("y ~ u * v", rows, lams=[9, 1], family="binomial", **more).criteria["loo"]
        for rows, more in ((cells, {"trials": 40}), (single, {}))
    )
    assert_allclose(*paths, rtol=1e-6)


def test_two_rows_of_many_trials_are_hardly_shrunk():
    arms = TRIALS * [1, 100_000, 100_000]
    row = br.compare("y ~ t", arms, family="binomial", trials="m", errors="HC0").summary().loc["t"]
    assert abs(row["estimate"] - np.log(4)) < row["sd"] / 10
    assert_allclose(row["confidence_se"], np.sqrt(3e-7), rtol=1e-6)


def test_two_rows_of_trials_may_have_text_labels():
    arms = TRIALS.assign(t=["control", "treated"])
    row = br.compare("y ~ t", arms, family="binomial", trials="m", **QUICK).contrast(
        {"t[treated]": 1, "t[control]": -1}
    )
    assert_allclose(row[["confidence_low", "confidence_high"]].iloc[0], WOOLF, atol=1e-5)


@pytest.mark.parametrize(("frame", "options"), [(CELLS, FREQUENCY), (TRIALS, {"trials": "m"})])
def test_a_table_sorted_by_outcome_is_calibrated(frame, options):
    result = br.compare("y ~ t", frame, family="binomial", lam=1, **options, **QUICK)
    ax = result.plot_calibration(ax=Figure().add_subplot())
    points = np.vstack([line.get_xydata() for line in ax.lines])
    assert len(points) > 2
    assert_allclose(points[:, 1], points[:, 0], atol=0.03)


def test_a_splitter_divides_huge_counts():
    cells, cv = CELLS.assign(w=CELLS["w"] * 100_000), KFold(10, shuffle=True)
    error = br.penalty_path("y ~ t", cells, lams=[1], cv=cv, **FREQUENCY).criteria["cv"]
    assert_allclose(error, 2 / 9, rtol=1e-4)


def test_two_rows_of_trials_with_equal_shares_or_no_penalty():
    equal = br.fit("y ~ t", TRIALS.assign(y=100), 1, family="binomial", trials="m")
    free = br.fit("y ~ t", TRIALS, 0, family="binomial", trials="m", unpenalized="t")
    assert_allclose([equal.estimate["t"], free.estimate["t"]], [0, np.log(4)], atol=1e-8)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_scale_of_sampling_weights_does_not_matter(family):
    frame = T.assign(w=T["w"] + 0.5)
    options = {"family": family, "weight_kind": "sampling", "errors": "HC0", **QUICK}
    formula = f"{RESPONSES[family]} ~ a + b"
    small, large = (br.compare(formula, frame, weights=frame["w"] * c, **options) for c in (1, 2e3))
    assert large.check.passed
    assert_same_inference(large, small)
    peer = sm.families.Gaussian() if family == "gaussian" else sm.families.Poisson()
    fit = sm.GLM.from_formula(formula, frame, family=peer, var_weights=frame["w"])
    assert_allclose(large.summary()["confidence_se"], fit.fit(cov_type="HC0").bse, rtol=1e-5)


def test_a_sampling_weight_does_not_shrink_its_rows_noise():
    w = np.resize([1, 100], len(T))
    result = br.compare("y ~ a", T, tau=1, weights=w, weight_kind="sampling")
    sd = result.to_arviz()["posterior_predictive"]["y"].std(["chain", "draw"])
    assert_allclose(sd[::2].mean(), sd[1::2].mean(), rtol=0.1)


def test_sample_weight_counts_rows():
    X, rows = T[list("abc")], repeated(T)
    ours = br.BayesRidgeRegressor(lam="loo").fit(X, T["y"], sample_weight=T["w"])
    theirs = br.BayesRidgeRegressor(lam="loo").fit(rows[list("abc")], rows["y"])
    assert_allclose(*(model.predict(X, return_std=True) for model in (ours, theirs)), rtol=1e-6)


@pytest.mark.parametrize(("rows", "w"), [(30, np.full(30, 0.01)), (4, [1, 2, 3, 4])])
def test_a_sample_weight_that_cannot_count_rows_is_a_precision(rows, w):
    X, y = T[list("abc")][:rows], T["y"][:rows]
    model = br.BayesRidgeRegressor(tau=1, standardize=False).fit(X, y, sample_weight=w)
    assert_allclose(model.comparison().summary(), br.compare(X, y, tau=1, weights=w).summary())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("k ~ a", {"family": "poisson", "weights": "w"}, "needs weight_kind.*identical rows"),
        ("y ~ a", {"weight_kind": "frequency"}, "needs weights"),
        ("y ~ a", {"weights": "w", "weight_kind": "counts"}, "weight_kind.*'sampling'"),
        ("y ~ a", FREQUENCY | {"weights": T["w"] / 2}, r"whole numbers.*not \d\.5"),
        ("y ~ a", FREQUENCY | {"weights": T["w"] * 1e20}, "whole numbers up to"),
        ("y ~ a + (1 | g)", {"weights": "w", "weight_kind": "sampling"}, "pooled.*clusters"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(ValueError, match=message):
        br.compare(formula, T, **options)


def test_cells_of_one_outcome_each_are_not_taken_for_overdispersion():
    cells = pd.DataFrame({"t": [0, 0, 1, 1], "k": [0, 100, 0, 200], "n": [200, 100, 100, 200]})
    result = br.compare("k ~ t", cells, family="binomial", trials="n", **QUICK)
    assert result.errors == "model"
    assert_allclose(result.summary().loc["t", ["confidence_low", "confidence_high"]], WOOLF, 1e-5)
