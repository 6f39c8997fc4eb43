"""Per-row arguments stay with their rows, in memory and on Dask."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit

from bayesridge.inputs.folds import assign, make_folds, splits
from bayesridge.inputs.prepare import prepare

rng = np.random.default_rng(5)
T = pd.DataFrame(
    {
        "x": rng.normal(size=60),
        "firm": rng.choice(list("pqrstuv"), 60),
        "year": rng.integers(2001, 2005, 60),
        "w": rng.uniform(1, 2, 60),
        "o": rng.normal(size=60),
        "m": rng.integers(4, 9, 60),
        "y": rng.integers(0, 5, 60),
    },
    index=range(100, 160),
)
NAMES = {"weights": "w", "clusters": ["firm", "year"], "offset": "o", "trials": "m"}


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def table(frame, **options):
    return prepare(frame.drop(columns="y"), frame["y"], 2, standardize=False, **options)


def lazy(frame, **options):
    return table(dd.from_pandas(frame, npartitions=3), **options)


def formula(frame, **options):
    return prepare("y ~ .", frame, 2, standardize=False, **options)


def gathered(data, field):
    return data.observations.rows.reduce(lambda rows: getattr(rows, field), np.concatenate)


def same_partition(one, other):
    return np.array_equal(pd.factorize(one)[0], pd.factorize(other)[0])


@pytest.mark.parametrize("read", [table, formula, lazy])
def test_named_columns_are_no_predictors_and_leave_with_their_rows(read):
    frame = T.astype({"year": float, "m": float})
    holes = {"x": np.nan, "firm": " ", "year": np.nan, "o": np.nan, "m": np.nan, "w": 0.0}
    for row, (name, hole) in zip(range(101, 160, 10), holes.items(), strict=True):
        frame.loc[row, name] = hole
    frame.loc[102, ["m", "y"]] = 0
    before, left = frame.copy(), T.drop([102, *range(101, 160, 10)])
    data = read(frame, response="labels", missing="drop", weight_kind="precision", **NAMES)
    seen = data.observations
    assert (data.terms.names, seen.incomplete, seen.weightless, seen.clustered) == (["x"], 5, 2, 2)
    expected = {"offset": left.o, "trials": left.m, "weights": left.w * left.m}
    for field, values in (expected | {"y": left.y / left.m, "X": left[["x"]]}).items():
        assert_allclose(gathered(data, field), values)
    clusters = gathered(data, "clusters")
    assert clusters.dtype == np.int64 and clusters.shape == (53, 2)
    assert same_partition(clusters[:, 0], left.firm) and same_partition(clusters[:, 1], left.year)
    pd.testing.assert_frame_equal(frame, before)


def test_every_form_of_clusters():
    codes = np.column_stack([T.firm.map("pqrstuv".index), T.year - 2001])
    pair, X = T[["firm", "year"]], da.from_array(T[["x"]].to_numpy(), 25)
    for form in (pair, pair.to_numpy(), [T.firm, T.year], pl.from_pandas(pair), codes.tolist()):
        assert_array_equal(gathered(table(T[["x", "y"]], clusters=form), "clusters"), codes)
        hashes = gathered(prepare(X, T.y, 2, clusters=form), "clusters")
        assert all(map(same_partition, hashes.T, codes.T))
    padded = T.firm.mask(T.x > 0, T.firm + " ")
    for form in (T.firm.tolist(), padded, pd.to_datetime(codes[:, 0], unit="D")):
        assert_array_equal(gathered(table(T[["x", "y"]], clusters=form), "clusters"), codes[:, :1])
    mixed = prepare(pl.from_pandas(T[["x", "firm"]]), T.y, 2, clusters=("firm", T.year))
    assert_array_equal(gathered(mixed, "clusters"), codes)


def test_a_hash_does_not_depend_on_a_partitions_dtype():
    dtypes = [int, float, "category", "Int64", object]
    parts = [dask.delayed(T[["x", "year", "y"]].astype({"year": dtype})) for dtype in dtypes]
    frame = dd.from_delayed(parts, meta=T[["x", "year", "y"]][:0], verify_meta=False)
    assert same_partition(
        gathered(table(frame, clusters="year"), "clusters")[:, 0], np.tile(T.year, 5)
    )


@pytest.mark.parametrize("read", [table, formula, lazy])
@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("clusters", T.firm.mask(T.index == 130), "clusters has missing values.*row 130"),
        ("clusters", T.firm.mask(T.index == 130, ""), "clusters has missing values.*row 130"),
        ("clusters", "one", "every row in one cluster"),
        ("offset", T.o.mask(T.index == 130, -np.inf), "offset has infinite.*130.*exposure of 0"),
        ("offset", T.o.mask(T.index == 130), "offset has missing values.*row 130"),
        ("trials", T.m - 0.5, "trials has fractional"),
        ("trials", -T.m, "trials has negative"),
        ("trials", 3, "more successes than trials"),
        ("trials", 0, "more successes than trials"),
    ],
)
def test_bad_values_are_named(read, name, values, message):
    response = "labels" if name == "trials" else "counts"
    with pytest.raises(ValueError, match=message):
        read(T[["x", "y"]].assign(v=values), response=response, **{name: "v"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clusters": "frim"}, "clusters names 'frim'.*Did you mean 'firm'"),
        ({"clusters": ["firm", "year", "m"]}, "3 columns.*at most 2"),
        ({"clusters": ["firm", np.ones(60)]}, r"clusters\[1\] puts every row in one"),
        ({"clusters": T.firm[::-1]}, "different pandas indexes"),
        ({"offset": np.ones(59)}, "60 rows but offset has 59"),
        ({"offset": T[["o", "w"]]}, "offset must be a single column"),
    ],
)
def test_bad_shapes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        table(T, **options)


def test_a_gaussian_fit_is_of_y_less_the_offset():
    expected = table(T[["x"]].assign(y=T.y - T.o))
    for read in (table, lazy):
        data = read(T[["x", "o", "y"]], offset="o")
        assert_allclose(gathered(data, "y"), T.y - T.o)
        assert data.problem.y_squares == pytest.approx(expected.problem.y_squares)


@pytest.mark.parametrize("read", [table, formula, lazy])
def test_new_rows_take_the_offset_by_name(read):
    data = read(T[["x", "o", "y"]], offset="o", response="counts")
    assert_array_equal(data.reader.read(T).offset, T.o)
    assert_array_equal(data.reader.read(T.iloc[0]).offset, T.o[:1])
    for given, expected in (("w", T.w), (T.w, T.w), (0, np.zeros(60))):
        rows = data.reader.read(T, offset=given)
        assert_array_equal(np.column_stack([rows.X, rows.offset]), np.column_stack([T.x, expected]))
    for X, given, message in [
        (T[["x"]], None, "new rows need one: give X the column 'o'"),
        (T.assign(o=-np.inf), None, "offset has infinite"),
        (T, [1.0, 2.0], "60 rows but offset has 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            data.reader.read(X, offset=given)


def test_new_rows_have_an_offset_exactly_when_the_fit_had():
    with pytest.raises(ValueError, match="new rows need one: pass offset="):
        table(T[["x", "y"]], offset=T.o).reader.read(T)
    with pytest.raises(ValueError, match="had no offset"):
        table(T[["x", "y"]]).reader.read(T, offset=0)
    assert table(T[["x", "y"]]).reader.read(T).offset is None


@pytest.mark.parametrize("read", [table, lazy])
def test_folds_keep_each_cluster_whole(read):
    data = read(T[["x", "firm", "y"]], clusters="firm")
    folds = data.observations.rows.reduce(assign(data.observations, 3, 0).of, np.concatenate)
    assert (T.assign(fold=folds).groupby("firm")["fold"].nunique() == 1).all()
    for k, fold in enumerate(make_folds(data, 3, 0)):
        train, test = fold()
        assert_allclose([train.y_shift, test.n], [T.y[folds != k].mean(), (folds == k).sum()])
    assert len(make_folds(data, None, 0)) == 7
    with pytest.raises(ValueError, match="8 folds, but there are 7 clusters"):
        make_folds(data, 8, 0)


def test_splitters_must_keep_clusters_whole_unless_groups_decide():
    data = table(T[["x", "y"]], clusters=T.firm)
    for cv in (GroupKFold(3), PredefinedSplit(T.firm > "r")):
        assert all(not {*T.firm.iloc[a]} & {*T.firm.iloc[b]} for a, b in splits(data, cv, 0))
    with pytest.raises(ValueError, match="KFold puts rows of one cluster on both sides"):
        splits(data, KFold(3), 0)
    both = table(T[["x", "y"]], clusters=T.firm, groups=T.year)
    assert [T.year.iloc[test].nunique() for _, test in splits(both, None, 0)] == [1] * 4
