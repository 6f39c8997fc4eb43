"""Labels, successes and counts as a response, and folds that share out the events."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold, StratifiedKFold

from bayesridge.inputs.folds import assign, splits
from bayesridge.inputs.prepare import prepare
from tests.test_extras import T, formula, gathered, lazy, one_thread, table  # noqa: F401

EVENTS = np.arange(60) >= 45  # so that Dask's first partitions hold one class
READERS = pytest.mark.parametrize("read", [table, formula, lazy])


def coded(no, yes, dtype=None):
    return T[["x"]].assign(y=pd.Series(np.where(EVENTS, yes, no), T.index, dtype))


def having(*values):
    return T[["x"]].assign(y=np.repeat(values, 60 // len(values)))


@READERS
@pytest.mark.parametrize(
    ("no", "yes", "dtype", "event"),
    [
        (0, 1, float, None),
        (0, 1, pd.CategoricalDtype([1, 0]), None),
        (False, True, "boolean", None),
        (-1, 1, int, None),
        (1, 2, int, None),
        ("no", "yes", object, None),
        ("well", "ill", pd.CategoricalDtype(["well", "unused", "ill"]), None),
        ("well", "ill", "string", "ill"),
        (True, False, bool, 0),
    ],
)
def test_the_event(read, no, yes, dtype, event):
    data = read(coded(no, yes, dtype), response="labels", event=event)
    assert repr(data.observations.labels) == repr((no, yes))
    assert_array_equal(gathered(data, "y"), EVENTS)


def test_labels_from_expressions_and_other_libraries():
    frame = coded("well", "ill")
    enum = pl.from_pandas(frame).cast({"y": pl.Enum(["well", "ill"])})
    ordered = pd.Categorical(frame["y"], ["well", "ill"])
    for X, y in [
        ("I(y == 'ill') ~ .", frame),
        ("C(y, levels=['well', 'ill']) ~ .", frame),
        ("y ~ x", enum),
        (da.from_array(T.x.to_numpy(), 25), ordered),
    ]:
        assert_array_equal(gathered(prepare(X, y, 2, response="labels"), "y"), EVENTS)


@READERS
def test_a_label_whose_rows_are_all_left_out_is_no_class(read):
    frame = having("maybe", "no", "yes", None).assign(w=np.repeat([0, 1], [15, 45]))
    data = read(frame, response="labels", weights="w", weight_kind="precision", missing="drop")
    assert data.observations.labels == ("no", "yes")
    assert_array_equal(gathered(data, "y"), np.repeat([0, 1], 15))


@READERS
@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["no"], {}, "one class: every outcome is 'no'"),
        (["yes", "Yes "], {}, "one class.*in two spellings"),
        (["a", "b", "c"], {}, "values 'a', 'b', 'c', but a binomial response has two"),
        ([0.2, 0.7], {}, "successes, pass trials="),
        (["no", "yes", None], {}, "y'? has missing values"),
        (["no", "yes"], {"event": "Yes"}, "event is 'Yes', but the labels are 'no' and 'yes'"),
        ([0], {"trials": 5}, "every outcome is a failure"),
        ([5], {"trials": 5}, "every outcome is a success"),
        ([0.2, 0.4], {"trials": 5}, "fractional values.*not their proportion"),
        ([0, 1], {"trials": 5, "event": 1}, "With trials, y counts the events"),
        ([1, -1], {"response": "counts"}, "negative values"),
        ([1, 2.5], {"response": "counts"}, "fractional values.*exposure="),
        ([0], {"response": "counts", "offset": 1}, "Every count in y is 0"),
        ([1, 2], {"response": "counts", "trials": 5}, "trials belongs to"),
        ([1, 2], {"response": "numbers", "event": 1}, "event belongs to"),
        (["no", "yes"], {"response": "numbers"}, 'pass family="binomial"'),
        (["1,5", "2,5"], {"response": "numbers"}, "decimal=','"),
    ],
)
def test_a_bad_response_names_its_cause(read, values, options, message):
    with pytest.raises(ValueError, match=message):
        read(having(*values), **{"response": "labels"} | options)


@READERS
def test_two_values_are_noticed(read):
    found = [read(having(*values)).observations.distinct_values for values in ([3, 7], [3, 7, 8])]
    assert found == [2, 3]


@READERS
@pytest.mark.parametrize("options", [{"offset": "m"}, {"trials": "m", "response": "labels"}])
def test_a_copy_of_y_is_found_behind_an_offset_or_trials(read, options):
    with pytest.raises(ValueError, match="'copy' of X is y itself"):
        read(T[["x", "m", "y"]].assign(copy=T.y), **options)


def test_equal_counts_over_unequal_exposures_are_data():
    data = table(having(0.1 * 30), response="counts", offset=T.o)
    assert_array_equal(gathered(data, "y"), 3)


@pytest.mark.parametrize("seed", range(3))
def test_folds_are_stratified_and_the_same_on_dask(seed):
    frame = T[["x"]].assign(y=np.arange(60) % 5 == 0)
    data, far = table(frame, response="labels"), lazy(frame, response="labels")
    folds = far.observations.rows.reduce(assign(far.observations, 6, seed).of, np.concatenate)
    for k, (_, test) in enumerate(splits(data, 6, seed)):
        assert (len(test), frame["y"].iloc[test].sum()) == (10, 2)
        assert_array_equal(test, np.flatnonzero(folds == k))


@pytest.mark.parametrize(
    ("read", "by"), [(table, "groups"), (table, "clusters"), (lazy, "clusters")]
)
def test_whole_groups_are_stratified_too(read, by):
    unit = np.arange(60) // 3
    frame = T[["x"]].assign(y=(unit % 5 == 0) & (np.arange(60) % 3 > 0), unit=unit)
    seen = read(frame, response="labels", **{by: "unit"}).observations
    frame["fold"] = seen.rows.reduce(assign(seen, 4, 0).of, np.concatenate)
    assert (frame.groupby("unit")["fold"].nunique() == 1).all()
    assert frame.groupby("fold")["y"].agg(["size", "sum"]).to_numpy().tolist() == [[15, 2]] * 4


def test_a_stratified_splitter_takes_successes_in_trials():
    data = table(having(0, 1, 2, 3), response="labels", trials=3)
    for _, test in splits(data, StratifiedKFold(5), 0):
        assert [(gathered(data, "y")[test] == share).sum() for share in (0, 1)] == [3, 3]


def test_no_fold_trains_on_one_class():
    for frame, options, cv in [
        (T[["x"]].assign(y=T.index == 100), {}, 5),
        (coded(0, 1), {"clusters": np.arange(60) // 15}, 2),
        (coded(0, 1), {}, KFold(4)),
    ]:
        with pytest.raises(ValueError, match="would train on one class"):
            splits(table(frame, response="labels", **options), cv, 0)
