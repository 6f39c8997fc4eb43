"""New rows get the training rows' encoding, and new levels get their prior."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayesridge as br
from bayesridge.inputs.prepare import prepare
from tests.test_formulas import F

NEW = pd.DataFrame({"x": [2.0, 3, 5, 7], "z": 2.0, "k": [1, 2, 9, 1], "g": list("daed")})


def both(frame, name, **options):
    """The factor through a formula, and through a plain table."""
    yield prepare(f"y ~ C({name})", frame, 2, **options)
    yield prepare(frame[[name]].astype("category"), frame["y"], 2, **options)


@pytest.mark.parametrize("trained", [int, float, "Int64", "category", "int64[pyarrow]", object])
def test_levels_match_by_value(trained):
    k = pd.DataFrame({"k": [3, 1]})
    tables = [k.astype(dtype) for dtype in (int, "float32", "Int8", "category", object)]
    tables += [pl.from_pandas(k), pa.table(k), pa.record_batch(k), k.to_numpy()]
    frame = F.astype({"k": trained})
    for data in (*both(frame, "k"), prepare("y ~ k", frame.astype({"k": "category"}), 2)):
        for table in tables:
            assert_array_equal(data.reader.read(table).X, [[0, 0, 1], [1, 0, 0]])


def test_booleans_match_0_and_1_and_fractions_match_in_single_precision():
    for trained, new in [
        (F["x"] > 0, [1, 0]),
        (1 * (F["x"] > 0), [True, False]),
        (np.where(F["x"] > 0, 0.7, 0.1), np.float32([0.7, 0.1])),
    ]:
        for data in both(F.assign(f=trained), "f"):
            assert_array_equal(data.reader.read({"f": new}).X, [[0, 1], [1, 0]])


@pytest.mark.parametrize("unseen", ["raise", "prior"])
def test_a_level_in_another_form_is_not_taken_for_a_new_one(unseen):
    frame = F.assign(code=F["k"].astype(str), word=F["g"] * 3)
    for name, value, message in [
        ("k", "1", "'k' holds text"),
        ("code", 1, "'code' holds numbers.*are text"),
        ("word", "AAA ", "'AAA '.*'aaa' only in how it is written"),
    ]:
        for data in both(frame, name):
            with pytest.raises(ValueError, match=message):
                data.reader.read({name: [value]}, unseen)


def test_an_expression_sees_new_rows_in_the_training_dtype():
    frame = F.assign(g=pd.Categorical(F["g"], list("cab"), ordered=True), up=F["x"] > 0)
    data = prepare("y ~ I(g > 'a') + I(g.cat.codes) + I(~up)", frame, 2)
    assert_array_equal(data.reader.read({"g": ["c", "b"], "up": [0, 1]}).X, [[0, 0, 1], [1, 2, 0]])


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, pa.record_batch])
def test_other_libraries_keep_their_names_and_their_integers(convert):
    frame = F.assign(k=F["k"].astype("Int64").mask(F.index == 100), up=F["x"] > 0)
    for table in (frame, frame[1:]):
        data = prepare("y ~ C(k) + C(up)", convert(table), 2, missing="drop")
        assert data.terms.names == ["C(k)[1]", "C(k)[2]", "C(k)[3]", "C(up)[False]", "C(up)[True]"]


@pytest.mark.parametrize("right", ["g + x", "x * g * C(k)", "g:poly(x, 2) + C(k):C(g, Sum) + C(k)"])
def test_novel_columns_are_those_of_a_fit_that_knew_the_levels(right):
    new = NEW.assign(g="a") if "Sum" in right else NEW
    data = prepare(f"y ~ {right}", F, 2)
    levels = {"g": sorted({*F["g"], *new["g"]}), "k": [1, 2, 3, 9]}
    knowing = right.replace("C(k)", f"C(k, levels={levels['k']})")
    if "Sum" not in right:
        knowing = knowing.replace("g", f"C(g, levels={levels['g']})")
    wider = prepare(f"y ~ {knowing}", F, 2)
    full, rows = wider.reader.read(new).X, data.reader.read(new, "prior")
    absent = ~wider.observations.rows.X.any(axis=0)
    assert_allclose(rows.X, full[:, ~absent])
    assert_allclose(rows.novel @ rows.novel.T, full[:, absent] @ full[:, absent].T)
    assert rows.novel.shape == (4, len(rows.like)) and rows.novel.any()


def test_a_novel_column_is_like_one_of_its_own_term():
    data = prepare("y ~ g * x", F, 2, standardize=True, penalty_factor={"g:x": 4})
    rows = data.reader.read(NEW, "prior")
    assert_array_equal(rows.novel.T, [[1, 0, 0, 1], [0, 0, 1, 0], [2, 0, 0, 7], [0, 0, 5, 0]])
    assert data.terms.penalty_factor[rows.like].tolist() == [1, 1, 4, 4]
    assert data.design.sd[rows.like[2]] == np.median(data.design.sd[-3:])
    assert data.reader.read(F[:5], "prior").novel.shape == (5, 0)


def test_a_categorical_in_a_dict_is_a_factor():
    data = prepare({"k": pd.Categorical(F["k"], [3, 1, 2])}, F["y"], 2)
    assert data.terms.names == ["k[3]", "k[1]", "k[2]"]


def test_declared_levels_are_known():
    declared = F.astype({"g": pd.CategoricalDtype(list("abdc"))})
    enum = pl.from_pandas(F).cast({"g": pl.Enum(list("abdc"))})
    for data in (*both(declared, "g"), prepare("y ~ g", enum, 2)):
        rows = data.reader.read(NEW[:2])
        assert_array_equal(np.column_stack([rows.X, rows.novel]), [[0, 0, 0, 1], [1, 0, 0, 0]])
        with pytest.raises(ValueError, match=r"level 'e', which.*unseen=\"prior\""):
            data.reader.read(NEW)


@pytest.mark.parametrize(
    ("right", "options", "message"),
    [
        ("g + x", {"unpenalized": "g"}, "'g' is unpenalized"),
        ("g * x", {"unpenalized": "g:x"}, "'g:x' is unpenalized"),
        ("C(g, Sum)", {}, "coded by contrasts"),
        ("g", {"prior_mean": {"g[a]": 1}}, "varies by level"),
    ],
)
def test_a_new_level_without_a_prior_is_refused(right, options, message):
    with pytest.raises(ValueError, match=f"'g' has the level 'd', 'e'.*{message}"):
        prepare(f"y ~ {right}", F, 2, **options).reader.read(NEW, "prior")


def test_predictions_use_the_level_that_was_meant():
    fit = br.ridge("y ~ k", F.astype({"k": "category"}), 1e-9)
    assert_allclose(fit.predict({"k": [1, 2, 3]}), F.groupby("k")["y"].mean())
