import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import PredefinedSplit, RepeatedKFold

import bayesridge as br
from bayesridge.inputs.folds import passes, splits
from bayesridge.inputs.prepare import prepare
from tests.plain import NARROW_PRIOR, PENALTIES, coefficients, simulate

pytestmark = NARROW_PRIOR

X, y = simulate(30, 3)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])


def holed(values, value=np.nan):
    values = np.array(values, dtype=float)
    values[4] = value
    return values


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": FRAME.assign(b=holed(X[:, 1]))}, "Column 'b' has missing.*row 4.*missing=\"drop\""),
        (
            {"X": FRAME.assign(c=holed(X[:, 2], np.inf)), "missing": "drop"},
            "Column 'c' has infinite",
        ),
        ({"y": holed(y)}, "y has missing"),
        ({"y": y[1:]}, "30 rows but y has 29"),
        ({"y": pd.Series(y, index=range(1, 31))}, "different pandas indexes"),
        ({"y": X[:, :2]}, "y must be a single column"),
        ({"y": ["no", "yes"] * 15}, 'y holds the labels.*family="binomial"'),
        ({"y": np.full(30, 14.62)}, "y is constant"),
        ({"X": X[:2], "y": y[:2]}, "Too few rows"),
        ({"X": X[:0], "y": y[:0]}, "Too few rows"),
        ({"X": X[:, :0]}, "no columns"),
        ({"X": np.ones((30, 2))}, "Every column of X is constant"),
        ({"X": X * 1e160}, "too large"),
        ({"X": X + 1j}, "real number"),
        ({"X": FRAME.assign(target=y)}, "'target' of X is y itself"),
        ({"X": FRAME.set_axis(["a", "b", "a"], axis=1)}, "more than one column named 'a'"),
        ({"X": FRAME.assign(id=[f"p{i}" for i in range(30)])}, "'id' looks like a label.*'p0'"),
        ({"X": FRAME.assign(day=pd.date_range("2020-01-01", periods=30))}, "'day' holds dates"),
        (
            {"X": FRAME.assign(day=["2020-01-31", "2020-02-29"] * 15)},
            "'day' holds dates.*2020-01-31",
        ),
        ({"X": FRAME.assign(v=["1,5", "2,5"] * 15)}, "'v' holds text.*'1,5'.*decimal"),
        ({"X": FRAME.assign(v=["1 200", "900"] * 15)}, "'v' holds text.*'1 200'"),
        ({"X": FRAME.assign(v=["12%", "15%"] * 15)}, "'v' holds text.*'12%'"),
        ({"X": FRAME.assign(v=["n/a", *"12" * 14, "1"])}, "'v' holds text.*'n/a'"),
        ({"X": FRAME.assign(v=["North", "north ", "South"] * 10)}, "differ only in case"),
        ({"X": FRAME.assign(v=["05JAN2020", "06JAN2020"] * 15)}, "'v' holds dates"),
        ({"X": FRAME.assign(v=["R$ 5", "1.2k", "5M"] * 10)}, "'v' holds text"),
        ({"X": FRAME.assign(z=np.nan, f=["u", "v"] * 15), "missing": "drop"}, "'z' is empty"),
        ({"tau": 0}, "tau must be a number above 0"),
        ({"tau": "auto"}, "infer"),
        ({"sigma": -1}, "sigma must be"),
        ({"tau": None, "lam": np.nan}, "lam must be"),
        ({"tau": None, "lam": 0}, "Use ols"),
        ({"tau": None, "lam": "best"}, "lam must be one of"),
        ({"lam": 1}, "pass sigma too"),
        ({"tau": "infer", "lam": 1}, "leave lam out"),
        ({"cv": 5}, "serve only to choose λ"),
        ({"tau": None, "cv": 31}, "31 folds"),
        ({"penalty": "elastic"}, "penalty must be one of"),
        ({"sampler": "gibbs"}, "sampler must be one of"),
        ({"level": 95}, "between 0 and 1"),
        ({"standardize": "no"}, "True or False"),
        ({"draws": 1.5}, "whole number"),
        ({"weights": holed(np.ones(30), -1)}, "weights has negative"),
        ({"weights": np.zeros(30)}, "zero weight"),
        ({"unpenalized": ["bb"]}, "Did you mean 'b'"),
        (
            {"y": y > 0, "family": "binomial", "unpenalized": ["a", "b", "c"]},
            "No column is left to penalize",
        ),
        ({"X": FRAME.assign(d=X[:, 0]), "unpenalized": ["a", "d"]}, "'d' is a combination"),
        ({"penalty_factor": [1, 2]}, "one value per column"),
        ({"penalty_factor": {"a": -1}}, "negative for 'a'"),
        ({"unpenalized": "a", "prior_mean": {"a": 1}}, "flat and has no mean"),
        ({"penalty": "lasso", "draws": 10**12}, "GB of memory.*Lower draws"),
        ({"X": sparse.csr_array((10**6, 10**6)), "errors": "robust"}, "GB of memory"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        br.compare(**{"X": FRAME, "y": y, "tau": 1} | change)


def test_an_unknown_option_is_named():
    with pytest.raises(TypeError, match="Did you mean 'standardize'"):
        br.ridge(X, y, 1, standardise=True)


WHOLE = np.round(X * 3)


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        sparse.csr_array,
        lambda X: X.astype(int),
        lambda X: X.astype(np.float32),
        lambda X: X.astype(object),
        lambda X: pd.DataFrame(X),
        lambda X: pd.DataFrame(X).astype("Int64"),
        lambda X: pd.DataFrame(X).astype("float64[pyarrow]"),
        lambda X: pl.DataFrame(X),
        lambda X: pa.table(list(X.T), names=["기온", "été", "c"]),
    ],
)
def test_containers_and_types_give_the_same_fit(convert):
    fit = br.ridge(convert(WHOLE), y[:, None], 2)
    assert_allclose(coefficients(fit), coefficients(br.ridge(WHOLE, y, 2)), rtol=1e-12)
    assert_allclose(fit.predict(convert(WHOLE)), fit.intercept + WHOLE @ fit.estimate)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("shape", [(30, 3), (10, 25), (30_000, 8)])
def test_offsets_and_units_change_nothing(penalty, shape):
    X, y = simulate(*shape)
    X = (X + 1e9) - 1e9
    options = {"penalty": penalty, "confidence": "auto" if shape[0] > 10 else None}
    plain = br.compare(X, y, 0.5, sigma=1, **options)
    for offset, unit in ((1e9, 1), (0, 1e6), (0, 1e-6)):
        result = br.compare(X + offset, y * unit, 0.5 * unit, sigma=unit, **options)
        assert result.check
        assert_allclose(
            result.summary(True) / unit,
            plain.summary(True) / np.where(plain.summary().columns.str.startswith("p"), unit, 1),
            rtol=1e-5,
            atol=1e-6 / min(unit, 1),
        )
        assert_allclose(result.predict(X[:3] + offset) / unit, plain.predict(X[:3]), rtol=1e-6)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_one_predictor_and_booleans(penalty):
    result = br.compare(X[:, 0] > X[:, 0].mean(), y, tau=2, penalty=penalty)
    assert result.check and result.estimate["x0"] > 0


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("value", [14.62, 1, 0])
@pytest.mark.parametrize("n", [30, 70_000])
def test_a_constant_column_is_left_out_and_named(penalty, value, n):
    X, y = simulate(n, 3)
    with pytest.warns(br.BayesRidgeWarning, match="Constant.*'x1'"):
        result = br.compare(
            np.insert(X, 1, value, axis=1), y, tau=1, penalty=penalty, standardize=True
        )
    table = result.summary()
    assert table.loc["x1", "estimate"] == 0 and table.loc["x1"].iloc[1:].isna().all()
    assert_allclose(
        table.drop("x1"),
        br.compare(X, y, tau=1, penalty=penalty, standardize=True).summary(),
        atol=1e-8,
    )


def test_without_an_intercept_a_column_of_ones_is_a_column():
    result = br.compare(
        np.column_stack([np.ones(30), X]), y, tau=1, fit_intercept=False, unpenalized=[0]
    )
    assert result.intercept == 0 and "intercept" not in result.summary().index
    assert_allclose(
        result.summary()["confidence_low"], br.compare(X, y, tau=1).summary()["confidence_low"]
    )


def test_uneven_units_warn_unless_the_user_has_chosen():
    with pytest.warns(br.BayesRidgeWarning, match="standardize=True") as caught:
        warned = br.ridge(X * [1, 1, 100], y, 1)
    assert caught[0].filename == __file__
    assert warned.estimate.equals(br.ridge(X * [1, 1, 100], y, 1, standardize=False).estimate)


def test_awkward_names():
    with pytest.warns(br.BayesRidgeWarning, match="appears as 'intercept_'"):
        result = br.compare(
            FRAME.set_axis(["intercept", 7, "기온"], axis=1), y, tau=1, unpenalized=[7]
        )
    assert result.summary().index.tolist() == ["intercept", "intercept_", "7", "기온"]


def test_missing_drop_takes_rows_from_all_arguments_together():
    w, frame = np.linspace(1, 2, 30), FRAME.astype("Float64")
    frame.loc[0, "a"] = pd.NA
    holes = {"y": holed(y), "weights": np.r_[w[:-2], 0, np.nan]}
    result = br.compare(frame, tau=1, missing="drop", **holes)
    kept = np.delete(np.arange(28), [0, 4])
    assert_allclose(
        result.summary(), br.compare(X[kept], y[kept], tau=1, weights=w[kept]).summary()
    )
    assert "3 incomplete rows and 1 row of zero weight" in result.report("full")
    with pytest.warns(br.BayesRidgeWarning, match="Left out 3 incomplete rows"):
        br.ridge(frame, lam=1, missing="drop", **holes)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_results_own_their_data_and_leave_the_callers_alone(penalty):
    mine, response, w = X.copy(), y.copy(), np.ones(30)
    result = br.compare(mine, response, tau=1, penalty=penalty, standardize=True, weights=w)
    assert (mine == X).all() and (response == y).all() and (w == 1).all()
    twin = pickle.loads(pickle.dumps(result))
    mine[:], response[:], w[:] = 0, 0, 0
    assert_allclose(result.to_arviz().log_likelihood["y"], twin.to_arviz().log_likelihood["y"])
    assert_allclose(br.posterior_mode(result.model, sigma=result.sigma), result.estimate)
    assert_allclose(result.path.criteria, twin.path.criteria)


@pytest.mark.parametrize(
    "values",
    [
        ["12 bhp", "80 bhp", "95 bhp", "0"],
        ["12 bhp", "80 BHP", "bhp", "95"],
        ["12 kg", "500 g", "3 kg", "20 g"],
        ["1 year", "2 years", "5 years", "0"],
        ["50 m2", "72 m2", "110 m2", "64"],
        ["EUR 5", "EUR 12", "EUR 7.5", "0"],
    ],
)
def test_numbers_with_units_are_not_a_factor(values):
    with pytest.raises(ValueError, match="'v' holds text where numbers"):
        br.ridge(FRAME.assign(v=np.resize(values, 30)), y, 1)


@pytest.mark.parametrize(
    "values",
    [
        ["1st", "2nd", "3rd", "4th"],
        ["1a", "1b", "2a", "3a", "4b"],
        ["1 low", "2 medium", "3 high"],
        ["18-24 years", "25-34 years", "35-44 years", "65+"],
    ],
)
def test_codes_with_digits_are_a_factor(values):
    assert len(br.ridge(FRAME.assign(v=np.resize(values, 30)), y, 1).estimate) == 3 + len(values)


@pytest.mark.parametrize(("complete", "free"), [(0, None), (2, None), (3, ["a", "b"])])
def test_too_few_complete_rows_blames_the_columns(complete, free):
    frame = FRAME.assign(b=FRAME["b"][4:], c=FRAME["c"][: 4 + complete])
    with pytest.raises(ValueError, match=rf"Too few.*'c' \({26 - complete}\), 'b' \(4\)"):
        br.ridge(frame, y, 1, missing="drop", unpenalized=free)


def test_centred_wide_data_without_an_intercept_are_told_to_keep_it():
    wide, response = simulate(10, 30)
    with pytest.raises(ValueError, match=r"centred beforehand.*Keep the intercept"):
        br.compare(wide - wide.mean(0), response - response.mean(), 1, fit_intercept=False)


def test_how_often_folds_test_a_row():
    data, never = prepare(X, y, 2), PredefinedSplit([-1, 0, 1] * 10)
    counts = [passes(data, cv, 0) for cv in (None, 5, never, RepeatedKFold(n_repeats=3))]
    assert counts == [1, 1, 1, 3]


@pytest.mark.parametrize("length", [28, 32])
def test_a_predefined_split_has_an_entry_for_each_row(length):
    with pytest.raises(ValueError, match=f"{length} entries for 30 rows"):
        splits(prepare(X, y, 2), PredefinedSplit(np.arange(length) % 2), 0)
