"""One table gives one result, whichever library holds it and however a spreadsheet saved it."""

import io

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayesridge as br

rng = np.random.default_rng(4)
X, GRADE = rng.normal(size=60), rng.integers(0, 3, 60)
Y, CASE = X + GRADE + rng.normal(size=60), (X + rng.logistic(size=60) > 0).astype(int)


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def same(fit, expected):
    assert fit.estimate.index.tolist() == expected.estimate.index.tolist()
    assert_allclose(fit.estimate, expected.estimate, atol=1e-8)


@settings(max_examples=8)
@given(st.permutations(["low", "mid", "high"]), st.permutations(["control", "case"]), st.booleans())
def test_a_declared_order_holds_in_every_library(tmp_path_factory, grades, classes, ordered):
    f = pd.Categorical.from_codes(GRADE, grades, ordered).add_categories("unused")
    status = pd.Categorical.from_codes(CASE, classes, ordered)
    frame = pd.DataFrame({"x": X, "f": f, "y": Y, "status": status})
    frame.to_parquet(path := tmp_path_factory.mktemp("tables") / "table.parquet", row_group_size=20)
    enums = {"f": pl.Enum(list(f.categories)), "status": pl.Enum(classes)}
    plain = frame.astype({"f": str, "status": str})
    tables = [
        frame,
        pa.table(frame),
        pl.DataFrame(plain.to_dict("list"), schema_overrides=enums),
        pd.read_parquet(path, dtype_backend="pyarrow"),
    ]
    trend = smf.ols("y ~ C(g, Poly)", pd.DataFrame({"y": Y, "g": GRADE})).fit().params[1:]
    logistic = {"family": "binomial", "unpenalized": "f", "standardize": False}
    expected = br.fit(frame[["x", "f"]], CASE, 1, **logistic)
    assert expected.estimate.index.tolist() == ["x", *(f"f[{grade}]" for grade in grades)]
    for table in tables:
        assert_allclose(br.ols("y ~ C(f, Poly)", table).estimate, trend)
        same(br.fit("status ~ x + f", table, 1, **logistic), expected)
        same(br.fit({"x": X, "f": table["f"]}, table["status"], 1, **logistic), expected)
        if ordered:
            above = br.ols(f"y ~ I(f > {grades[0]!r})", table).estimate
            assert_allclose(above, Y[GRADE > 0].mean() - Y[GRADE == 0].mean())
    for lazy in (
        dd.from_pandas(frame, npartitions=3),
        dd.read_parquet(path, split_row_groups=True),
        dd.read_parquet(path, split_row_groups=True, dtype_backend="pyarrow"),
    ):
        same(br.fit(lazy[["x", "f"]], lazy["status"], 1, **logistic), expected)


def test_partitions_that_each_know_some_categories_agree_on_their_order():
    frame = pd.DataFrame({"f": ["low", "mid"] * 15 + ["mid", "high"] * 15, "y": Y})
    halves = [(frame[:30], ["low", "mid"]), (frame[30:], ["mid", "high"])]
    parts = [part.astype({"f": pd.CategoricalDtype(order)}) for part, order in halves]
    meta = dd.utils.clear_known_categories(parts[0][:0])
    lazy = dd.from_delayed([dask.delayed(part) for part in parts], meta)
    assert br.ridge(lazy[["f"]], lazy.y, 1).estimate.index.tolist() == [
        "f[low]",
        "f[mid]",
        "f[high]",
    ]
    found = dd.from_pandas(frame, npartitions=2).astype({"f": "category"})
    same(br.ridge(found[["f"]], found.y, 1), br.ridge(frame[["f"]], Y, 1))


def test_arrow_keeps_the_order_of_bands_and_their_gaps():
    frame = pd.DataFrame({"band": pd.cut(10 * X, [-9, 0, 5, 10, 99]), "y": Y})
    with pytest.warns(br.BayesRidgeWarning, match="incomplete"):
        same(*(br.ols("y ~ C(band, Poly)", t, missing="drop") for t in (pa.table(frame), frame)))


def test_a_new_level_has_no_place_in_an_order():
    frame = pd.DataFrame({"f": pd.Categorical.from_codes(GRADE, ["s", "m", "l"], True), "y": Y})
    with pytest.raises(ValueError, match="'xs', which has no known place"):
        br.ols("y ~ I(f > 's')", frame).predict({"f": ["xs"]})


SHEET = pd.DataFrame({"x": X, "year": 2020 + GRADE, "site": np.array(["p", "q"])[CASE], "y": Y})
LINES = [f"{line}," for line in SHEET.to_csv(index=False).splitlines()]
PADDED = "\n".join([*LINES[:9], ",,,,", *LINES[9:], ",, ,,", ",,,,"]).encode()


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv, pyarrow.csv.read_csv])
def test_a_formula_drops_a_spreadsheets_padding_and_says_so(read):
    formula = "y ~ . - year + C(year)"
    with pytest.warns(br.BayesRidgeWarning) as said:
        fit = br.ridge(formula, read(io.BytesIO(PADDED)), 1, weights=np.ones(63))
    same(fit, br.ridge(formula, SHEET, 1))
    column, rows = (str(each.message) for each in said)
    assert "the empty column" in column and "3 rows with nothing in any column" in rows


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, lambda f: dd.from_pandas(f, 4)])
def test_a_table_drops_a_spreadsheets_padding_and_says_so(convert):
    sheet = convert(pd.read_csv(io.BytesIO(PADDED)))
    with pytest.warns(
        br.BayesRidgeWarning, match=r"the empty column 'Unnamed: 4'|3 rows with"
    ) as w:
        result = br.compare(sheet.drop(columns="y"), sheet["y"], tau=1)
    assert (
        len(w) == 2 and "60 rows" in result.report("full") and "weight" not in result.report("full")
    )
    assert_allclose(result.summary(), br.compare(SHEET.drop(columns="y"), Y, tau=1).summary(), 1e-6)


def test_only_what_is_wholly_empty_is_dropped_unasked():
    sheet = SHEET.copy()
    sheet.loc[7, ["x", "y"]] = np.nan
    with pytest.raises(ValueError, match=r"missing values.*row 7"):
        br.ridge("y ~ x", sheet, 1)
    with pytest.raises(ValueError, match="'dose' has missing values"):
        br.ridge("y ~ .", SHEET.assign(dose=np.nan), 1)
    assert "Unnamed: 4" in br.ridge("y ~ .", SHEET.assign(**{"Unnamed: 4": X**2}), 1).estimate


@pytest.mark.filterwarnings("ignore::bayesridge.BayesRidgeWarning")
@pytest.mark.parametrize("convert", [pd.DataFrame.copy, lambda f: dd.from_pandas(f, 3)])
def test_clusters_may_be_the_combinations_of_two_columns(convert):
    frame = SHEET.assign(site=SHEET["site"].mask(SHEET.index == 3))
    table, options = convert(frame), {"errors": "CR1", "missing": "drop"}
    result = br.compare(table.drop(columns="y"), table["y"], 1, clusters="site:year", **options)
    rest = frame.dropna()
    cells = {"groups": rest.groupby(["site", "year"]).ngroup()}
    peer = smf.ols("y ~ x", rest).fit(cov_type="cluster", cov_kwds=cells)
    assert_allclose(result.summary()["confidence_se"], peer.bse)
    with pytest.raises(ValueError, match="clusters names 'yaer'"):
        br.compare("y ~ x", SHEET, 1, clusters="site:yaer")


@pytest.mark.parametrize(
    ("ordered", "message"), [(True, "ordered outcome.*ordinal"), (False, "the classes")]
)
def test_an_outcome_of_three_classes_is_not_told_to_become_floats(ordered, message):
    y = pd.Categorical.from_codes(GRADE, ["low", "mid", "high"], ordered)
    for data in ((X, y), ("y ~ x", SHEET.assign(y=y))):
        with pytest.raises(ValueError, match=message):
            br.compare(*data, tau=1)
