"""A loaded result is compared with the one that was saved, through the public API."""

import datetime
import json
import os
import pickle
import warnings
from decimal import Decimal
from functools import cache
from zlib import crc32

import dask.dataframe as dd
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pandas.testing import assert_frame_equal, assert_series_equal
from sklearn import model_selection

import bayesridge as br
from bayesridge.bayesian.compat import library
from bayesridge.comparison import pipeline
from bayesridge.comparison.posterior import BayesianModel

CLOSE = {"rtol": 1e-8, "atol": 1e-10}


def make_frame(n=90):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(
        {
            "a": rng.normal(size=n),
            "b": rng.uniform(1, 5, n),
            "g": pd.Categorical(rng.choice(["v", "u", "w"], n), ["w", "v", "u", "unused"]),
            "flag": rng.random(n) < 0.5,
            "w": rng.uniform(0.5, 2, n),
            "shift": rng.normal(0, 0.2, n),
            "firm": rng.integers(12, size=n),
            "tries": rng.integers(1, 9, n),
        }
    )
    eta = frame["a"] + 0.5 * (frame["g"] == "u") + frame["shift"]
    chance = 1 / (1 + np.exp(-eta))
    return frame.assign(
        y=eta + rng.normal(size=n),
        count=rng.poisson(np.exp(eta) * rng.gamma(2, 1, n)),
        wins=rng.binomial(frame["tries"], chance),
        label=np.where(rng.random(n) < chance, "ill", "well"),
    )


FRAME = make_frame()
X, NEW = FRAME[["a", "b", "g"]], FRAME[:6].assign(one=1.0)
WIDE = pd.DataFrame(np.random.default_rng(1).normal(size=(20, 30))).add_prefix("x")
WIDE_Y = 3 * WIDE["x0"] + np.random.default_rng(2).normal(size=20)
FORMULA = "y ~ bs(b, df=4) + scale(a) + poly(w, 2) + C(g, Sum) + a:flag + cr(shift, df=3)"


def in_dask(y, *others):
    table = dd.from_pandas(FRAME, npartitions=2)
    return table[["a", "b", "g", *others]], table[y]


# The positional arguments, and the others.
CASES = {
    "ridge": ((X, FRAME["y"]), {}),
    "options": (
        (FRAME[["a", "b", "g", "w", "shift"]].assign(one=1.0), FRAME["y"].mask(FRAME.index == 7)),
        {"tau": "infer", "weights": "w", "offset": "shift", "unpenalized": ["g"], "level": 0.9}
        | {"prior_mean": {"a": 1}, "penalty_factor": {"b": 3}, "standardize": True}
        | {"missing": "drop"},
    ),
    "no intercept": ((FRAME[["a", "b"]], FRAME["y"], 1), {"fit_intercept": False, "sigma": 1}),
    "formula": ((FORMULA, FRAME, 1), {}),
    "terms": (("y ~ a + g + s(np.log(b), k=6) + (a + flag | firm)", FRAME), {}),
    "robust": ((X, FRAME["y"], 1), {"errors": "robust"}),
    "clusters": ((X, FRAME["y"]), {"clusters": FRAME["firm"]}),
    "lasso": ((X, FRAME["y"]), {"penalty": "lasso", "groups": FRAME["firm"], "cv": 3}),
    "elastic net": ((X, FRAME["y"], 0.3), {"penalty": "elastic_net", "l1_ratio": 0.3}),
    "group lasso": (
        (X, FRAME["y"]),
        {"penalty": "group_lasso", "lam": 5, "column_groups": {"$": iter(["a", "b"])}},
    ),
    "horseshoe": ((X, FRAME["y"]), {"prior": "horseshoe", "expected_nonzero": 1}),
    "labels": ((X, FRAME["label"], 1), {"family": "binomial", "event": "ill"}),
    "trials": (
        (X, FRAME["wins"], 1),
        {"family": "binomial", "trials": FRAME["tries"], "weights": FRAME["w"], "errors": "HC1"}
        | {"weight_kind": "precision"},
    ),
    "overdispersed": (("count ~ a + g", FRAME), {"family": "poisson"}),
    "frequencies": ((X, FRAME["y"]), {"weights": FRAME["tries"], "weight_kind": "frequency"}),
    "pooled labels": (("label ~ a + (1 | firm)", FRAME), {"family": "binomial", "event": "ill"}),
    "counts": (
        ("count ~ a + g", FRAME, 1),
        {"family": "negative_binomial", "offset": "shift", "unpenalized": ["a"]},
    ),
    "pooled": (("y ~ a + b + (1 | firm) + (1 | g:flag)", FRAME), {"weights": "w"}),
    "mixed counts": (
        (FRAME[["a", "firm"]], FRAME["count"]),
        {"family": "negative_binomial", "pooled": "firm", "unpenalized": ["a"]},
    ),
    "amounts": (("np.exp(y / 4) ~ a + (1 | firm)", FRAME), {"family": "gamma"}),
    "wide lasso": ((WIDE, WIDE_Y), {"penalty": "lasso", "lam": 8}),
    "dask": ((*in_dask("y", "firm"), 1), {"clusters": "firm", "errors": "CR1"}),
    "dask counts": ((*in_dask("count"), 1), {"family": "negative_binomial", "errors": "model"}),
}


def quietly(*args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", br.BayesRidgeWarning)
        return br.compare(*args, **{"draws": 60, "chains": 2, "progressbar": False} | options)


@cache
def fitted(name):
    args, options = CASES[name]
    return quietly(*args, **options)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "résultat 1.nc"


def through(result, path, rows=True):
    result.save(path, rows=rows)
    return br.load(path, allow_formula=True)


def assert_same_record(loaded, result):
    assert repr(loaded) == repr(result) and loaded._repr_html_() == result._repr_html_()
    for in_sds in (False, True):
        assert_frame_equal(loaded.summary(in_sds), result.summary(in_sds), check_exact=True)
    for name in ("tau", "lam", "sigma", "df", "intercept", "check", "prior_conflict", "dispersion"):
        np.testing.assert_equal(getattr(loaded, name), getattr(result, name))  # λ may be NaN
    if result.pooled is not None:
        assert_frame_equal(loaded.pooled, result.pooled, check_exact=True)
        assert_frame_equal(loaded.pooled_levels, result.pooled_levels, **CLOSE)
    assert loaded.confidence_method == result.confidence_method
    assert_series_equal(loaded.estimate, result.estimate, check_exact=True)
    assert_series_equal(loaded.mode, result.mode, check_exact=True)
    assert loaded.idata["posterior"].equals(result.idata["posterior"])


def assert_same_predictions(loaded, result, new):
    assert_frame_equal(loaded.predict(new), result.predict(new), **CLOSE)
    xr.testing.assert_allclose(loaded.predict_draws(new), result.predict_draws(new), **CLOSE)


@pytest.mark.parametrize("name", CASES)
def test_a_loaded_result_is_the_saved_one_and_nothing_is_sampled(name, path, monkeypatch):
    result = fitted(name)
    result.save(path)
    monkeypatch.delattr(BayesianModel, "sample")
    for stage in ("choose", "checked_mode"):
        monkeypatch.delattr(pipeline, stage)
    loaded = br.load(path, allow_formula=True)
    assert_same_record(loaded, result)
    assert_same_predictions(loaded, result, WIDE[:3] if "wide" in name else NEW)
    assert br.Comparison._document(loaded) == result._document()  # each stage is restored too
    if "dask" not in name:
        assert_same_new_work(loaded, result)


def assert_same_new_work(loaded, result):
    first = result.estimate.index[0]
    assert_frame_equal(loaded.contrast({first: 2}), result.contrast({first: 2}), **CLOSE)
    assert_series_equal(loaded.test(first), result.test(first), **CLOSE)
    ours, theirs = loaded.to_arviz(), result.to_arviz()
    for group in ("log_likelihood", "posterior_predictive", "prior", "observed_data"):
        for variable in theirs[group].data_vars:
            xr.testing.assert_allclose(ours[group][variable], theirs[group][variable], **CLOSE)


def test_a_loaded_result_refits_plots_pickles_and_saves_again(path):
    result = fitted("lasso")
    loaded = pickle.loads(pickle.dumps(through(through(result, path), path)))
    assert_same_record(loaded, result)
    assert_series_equal(loaded.selection(), result.selection())
    assert_frame_equal(loaded.path.criteria, result.path.criteria, **CLOSE)
    assert loaded.model.str_repr() == result.model.str_repr()
    result = fitted("ridge")
    loaded = through(result, path)
    assert_series_equal(loaded.fit_statistics(), result.fit_statistics(), **CLOSE)
    assert_frame_equal(loaded.sensitivity([2]).table, result.sensitivity([2]).table, **CLOSE)


def test_a_loaded_pooled_result_predicts_new_levels_and_needs_its_rows(path):
    result, new = fitted("pooled"), NEW.assign(firm=[0, 1, 50, 50, 51, 2])
    loaded = through(through(result, path), path)
    assert_frame_equal(*(each.predict(new, unseen="prior") for each in (loaded, result)), **CLOSE)
    with pytest.raises(ValueError, match="rows=False does not work with pooled"):
        result.save(path, rows=False)


@pytest.mark.parametrize("name", ["ridge", "robust", "counts", "wide lasso"])
def test_a_result_is_written_up_without_its_rows(name, path):
    result = fitted(name)
    loaded = through(result, path, rows=False)
    assert loaded.methods() == result.methods() and loaded.to_latex() == result.to_latex()


def test_arviz_opens_the_file_as_it_is(path):
    result, az = fitted("horseshoe"), library("arviz")
    result.save(path)
    opened = az.from_netcdf(str(path))
    for name, draws in result.idata["posterior"].data_vars.items():
        xr.testing.assert_equal(opened["posterior"][name], draws)
    assert "beta[g[u]]" in az.summary(opened, var_names="beta").index
    assert np.array_equal(opened["observed_data"]["y"], FRAME["y"])
    assert np.array_equal(opened["constant_data"]["X"].sel(column="b"), FRAME["b"])


def numbers_in(path):
    found = []

    def collect(_, item):
        if isinstance(item, h5py.Dataset) and item.dtype.kind == "f":
            found.append(np.ravel(item[()]))

    with h5py.File(path) as file:
        file.visititems(collect)
        json.loads(file["bayesridge"].attrs["description"], parse_float=lambda x: found.append([x]))
        return np.concatenate([np.array(part, float) for part in found]), set(file)


@pytest.mark.parametrize("name", ["options", "robust", "trials", "counts", "dask"])
def test_without_its_rows_tall_data_keep_their_tables_and_predictions(name, path):
    result = fitted(name)
    loaded = pickle.loads(
        pickle.dumps(through(through(result, path, rows=False), path, rows=False))
    )
    assert_same_record(loaded, result)
    assert_same_predictions(loaded, result, NEW)
    numbers, groups = numbers_in(path)
    assert not groups & {"observed_data", "constant_data"}
    assert not np.isin(FRAME[["a", "b", "y", "w", "shift"]], numbers).any()
    with pytest.raises(ValueError, match=r"needs the training rows.*rows=False"):
        loaded.to_arviz()


def test_the_cross_products_do_not_depend_on_the_order_of_the_rows(path):
    """A QR factor of dependent columns would, because it keeps a trace of the first rows."""
    roots = []
    for frame in FRAME, FRAME[::-1]:
        quietly(frame[["a", "g", "b"]].assign(one=1.0), frame["y"], 1).save(path, rows=False)
        roots.append(xr.load_dataset(path, group="cross_products")["root"].values)
    assert np.allclose(*np.abs(roots), atol=1e-9)
    assert roots[0][:, 1] @ roots[0][:, -1] == pytest.approx(89 * FRAME["a"].cov(FRAME["y"]))


@pytest.mark.parametrize("kind", ["wide", "lone level", "lone level, counts"])
def test_cross_products_that_would_give_a_row_away_are_left_out_too(kind, path):
    lone = X.assign(g=np.where(FRAME.index == 4, "lone", FRAME["g"]))
    if kind == "wide":
        table, result = WIDE, quietly(WIDE, WIDE_Y, 0.5, unpenalized=["x1"], draws=2000)
    elif kind == "lone level":
        table, result = lone, quietly(lone, FRAME["y"], 1, penalty="lasso")
    else:
        table, result = lone, quietly(lone, FRAME["count"], 1, family="poisson", errors="model")
    loaded = through(through(result, path, rows=False), path)
    assert numbers_in(path)[1] == {"posterior", "columns", "bayesridge"}
    assert_same_record(loaded, result)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ours, theirs = loaded.predict(table[:3]), result.predict(table[:3])
    assert any("confidence interval is NaN" in str(w.message) for w in caught) == (kind != "wide")
    assert ours.filter(regex="confidence|ols").isna().all(axis=None)
    assert np.allclose(ours["estimate"], theirs["estimate"], **CLOSE)
    # Draws stand in for ridge's exact posterior, and 0.2 is 4 Monte Carlo errors of a limit.
    bayesian = ["mean", "credible_low", "credible_high", "predictive_low", "predictive_high"]
    assert np.allclose(ours[bayesian], theirs[bayesian], atol=0.2 if kind == "wide" else 1e-9)
    for work in (lambda: loaded.model), (lambda: loaded.path), loaded.sensitivity:
        with pytest.raises(ValueError, match="needs the training rows"):
            work()


def test_an_interval_that_needs_the_rows_is_nan_with_a_warning(path):
    result, weights = fitted("dask counts"), {"g[u]": 1, "g[v]": -1}
    loaded = through(result, path)
    with pytest.warns(br.BayesRidgeWarning, match="sampling interval is NaN.*stayed in Dask"):
        ours = loaded.contrast(weights)
    lost = ours.filter(like="sampling").columns
    assert_frame_equal(
        ours, result.contrast(weights).assign(**dict.fromkeys(lost, np.nan)), **CLOSE
    )
    assert_frame_equal(loaded.summary(True, True), result.summary(True, True), **CLOSE)
    assert_series_equal(loaded.test("g"), result.test("g"), **CLOSE)
    with pytest.raises(ValueError, match="test needs the training rows"):
        through(fitted("wide lasso"), path, rows=False).test("x0")


def rewrite(path, old, new):
    with h5py.File(path, "r+") as file:
        attributes = file["bayesridge"].attrs
        assert old in attributes["description"]
        attributes["description"] = text = attributes["description"].replace(old, new)
        attributes["crc32"] = crc32(text.encode())


def test_a_stored_formula_runs_only_if_it_is_allowed(path, capsys):
    result = fitted("formula")
    result.save(path)
    rewrite(path, "scale(a)", "I(print(12345) or a)")
    loaded = br.load(path)
    assert "print" in repr(loaded)
    assert_series_equal(loaded.test("bs(b, df=4)"), result.test("bs(b, df=4)"), **CLOSE)
    with pytest.raises(ValueError, match=r"allow_formula=True.*print\(12345\)"):
        loaded.predict(NEW)
    loaded.save(path)
    assert not capsys.readouterr().out
    br.load(path, allow_formula=True).predict(NEW)
    assert "12345" in capsys.readouterr().out


def test_a_transform_never_learns_again_from_new_rows(path):
    fitted("formula").save(path)
    rewrite(path, '"state": {"scale(a)"', '"state": {"scale( a )"')
    with pytest.raises(ValueError, match=r"does not recognize what 'scale\(a\)' learned"):
        br.load(path, allow_formula=True).predict(NEW)


def test_awkward_names_and_labels_survive(path):
    def cycle(*values):
        return pd.Categorical(pd.Series(np.resize(np.array(values, object), 90)).infer_objects())

    days = pd.date_range("2020-01-01", periods=2, tz="Europe/Paris")
    table = pd.DataFrame(
        {
            "a/b": FRAME["a"],
            "nul\0 é 名": FRAME["b"],
            "intercept": FRAME["w"],
            "": FRAME["shift"],
            "$": pd.cut(FRAME["b"], [-np.inf, 3, np.inf]),
            "chain": cycle(*days),
            "date": cycle(*(datetime.date(2020, 1, day) for day in (1, 2, 3))),
            "month": cycle(*pd.period_range("2020-01", periods=5, freq="M")),
            "price": cycle(*(Decimal(k) / 10 for k in range(7))),
        }
    )
    result = quietly(table, FRAME["y"], 1, random_seed=2**70)
    loaded = through(result, path)
    assert_same_record(loaded, result)
    assert_same_predictions(loaded, result, table[:9])
    assert "a/b" in library("arviz").from_netcdf(str(path))["posterior"]["feature"]


class Thirds:
    def split(self, X, y, groups):
        rows = np.arange(len(X))
        return [(np.repeat(rows[rows % 3 != k], 2), rows[rows % 3 == k]) for k in range(3)]


@pytest.mark.parametrize(
    "cv",
    [
        model_selection.RepeatedKFold(n_splits=3, n_repeats=2),
        model_selection.KFold(3, shuffle=True, random_state=np.random.RandomState(1)),
        model_selection.PredefinedSplit(np.arange(90) % 4 - 1),
        Thirds(),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_a_splitter_gives_the_same_folds(cv, path):
    result = quietly(X, FRAME["y"].mask(FRAME.index == 7), cv=cv, missing="drop")
    loaded = through(result, path)
    assert_frame_equal(loaded.path.criteria, result.path.criteria, **CLOSE)
    assert through(loaded, path, rows=False).lam == result.lam


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failed_save_leaves_the_old_file_whole(error, path, monkeypatch):
    fitted("ridge").save(path)
    before = path.read_bytes()

    def fail(descriptor):
        raise error

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(error):
        fitted("robust").save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_a_full_disk_is_an_error_and_no_crash(path):
    resource, result = pytest.importorskip("resource"), fitted("ridge")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            result.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(path.parent.iterdir())


def test_bad_files_and_paths_get_clear_errors(path):
    result = fitted("ridge")
    result.save(path)
    whole = path.read_bytes()
    value = FRAME["b"].to_numpy()[:1].tobytes()
    for content, message in [
        *((whole[:size], "truncated") for size in (0, 5, 100, len(whole) // 2, len(whole) - 1)),
        (whole.replace(value, bytes(8)), "damaged"),
        (whole.replace(b'"level": 0.95', b'"level": 0.85'), "damaged"),
        (pickle.dumps(FRAME), "not a bayesridge file"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            br.load(path)
    path.write_bytes(whole)
    with h5py.File(path, "r+") as file:
        file.attrs["bayesridge_format"] = 99
    with pytest.raises(ValueError, match=r"format 99, from a newer.*Upgrade"):
        br.load(path)
    result.idata.to_netcdf(str(path))
    with pytest.raises(ValueError, match=r"not a bayesridge file.*arviz.from_netcdf"):
        br.load(path)
    with pytest.raises(FileNotFoundError, match="folder"):
        result.save(path.parent / "absent" / "result.nc")
    with pytest.raises(ValueError, match="not a file"):
        result.save(path.parent)
    with pytest.raises(TypeError, match="path must be"):
        br.load(3)
