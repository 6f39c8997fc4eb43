from contextlib import nullcontext

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import KFold

import bayesridge as br
from tests.plain import NARROW_PRIOR, PENALTIES, simulate

pytestmark = [NARROW_PRIOR, pytest.mark.filterwarnings("ignore:The residuals have unequal")]

X, y = simulate(600, 6, sigma=4)
CHUNKS = (3, 0, 250, 1, *[30] * 10, 46)
CLOSE = {"rtol": 1e-9, "atol": 1e-9}


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
        "threads_per_worker": 1,
    }
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def lazy(X=X, y=y):
    return da.from_array(X, (CHUNKS, 4)), da.from_array(y, 100)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("tau", [0.5, None, "infer"])
def test_arrays_give_the_in_memory_comparison(penalty, tau):
    options = {
        "penalty": penalty,
        "standardize": True,
        "weights": np.linspace(0, 2, 600),
        "unpenalized": ["x1"],
    }
    ours, expected = (br.compare(*data, tau, **options) for data in (lazy(X + 1e3), (X + 1e3, y)))
    assert ours.check and ours.lam == pytest.approx(expected.lam, rel=1e-9)
    assert_allclose(ours.summary(), expected.summary(), **CLOSE)
    assert_allclose(ours.predict(X[:3] + 1e3), expected.predict(X[:3] + 1e3), **CLOSE)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_paths_match(penalty):
    ours, expected = (br.penalty_path(*data, penalty=penalty, cv=4) for data in (lazy(), (X, y)))
    assert_allclose(ours.estimate, expected.estimate, **CLOSE)
    assert_allclose(ours.criteria, expected.criteria, **CLOSE)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_parquet_with_a_factor_gaps_and_an_empty_partition(tmp_path, penalty):
    frame = pd.DataFrame(X).add_prefix("c").assign(y=y, f=np.repeat(["u", "v", "w"], 200))
    frame.loc[7, ["c2", "f"]] = np.nan, "only here"
    dd.from_pandas(frame.assign(keep=frame.index // 100 != 1), npartitions=6).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)
    table, frame = table[table["keep"]].drop(columns="keep"), frame.drop(range(100, 200))
    options = {"tau": 0.5, "penalty": penalty, "missing": "drop"}
    ours, expected = (br.compare(t.drop(columns="y"), t["y"], **options) for t in (table, frame))
    assert ours.check and "1 incomplete row" in str(ours)
    pd.testing.assert_frame_equal(ours.summary(), expected.summary(), **CLOSE)


def test_a_nan_is_named_with_its_partition():
    holed = X.copy()
    holed[260, 4] = np.nan
    with pytest.raises(ValueError, match=r"partition 4.*Column 'x4' has missing"):
        br.compare(da.from_array(holed, (CHUNKS, -1)), y, tau=1)


@pytest.mark.parametrize(("tau", "passes"), [(1, 3), (None, 4)])
def test_the_number_of_passes_and_what_reaches_the_client(tau, passes):
    reads = []

    def counted(block):
        reads.append(len(block))
        return block

    source = da.from_array(np.column_stack([X, y]), (200, -1)).map_blocks(counted, meta=X[:0])
    with dask.config.set(scheduler="synchronous"):
        result = br.compare(source[:, :-1], source[:, -1], tau)
    assert sum(reads) == passes * 600
    assert result._analysis.data.reduced.matrix.shape == (8, 8)


def test_what_needs_the_rows_has_an_equivalent_or_a_message():
    result = br.compare(*lazy(), tau=1)
    assert_allclose(br.posterior_mode(result.model, sigma=result.sigma), result.estimate)
    assert "prior" in dir(result.to_arviz(log_likelihood=False, posterior_predictive=False))
    for call, message in (
        (result.to_arviz, "log_likelihood=False.*needs the rows"),
        (result.coverage, "needs the rows"),
        (lambda: br.compare(*lazy(), cv=KFold(3)), "needs the rows"),
        (lambda: br.compare(lazy()[0], lazy()[1][1:], tau=1), "600 rows but y has 599"),
    ):
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("method", ["disk", "tasks", "p2p"])
def test_rows_stay_paired_through_a_shuffle_or_are_refused(method):
    frame = pd.DataFrame({"id": range(600), "x": X[:, 0], "y": 2 * X[:, 0]})
    left = dd.from_pandas(frame[["id", "x"]], npartitions=3)
    right = dd.from_pandas(frame[["id", "y"]][::-1].reset_index(drop=True), npartitions=3)
    with dask.config.set(scheduler="threads") if method == "disk" else nullcontext():
        merged = left.merge(right, on="id", shuffle_method=method, broadcast=False)
        shuffled = dd.from_pandas(frame, npartitions=3).shuffle("id", shuffle_method=method)
        for table in (merged, shuffled):
            whole = table[["x", "y"]].to_dask_array()
            for paired in ((table[["x"]], table["y"]), (whole[:, [0]], whole[:, 1])):
                assert br.ols(*paired).estimate.iloc[0] == pytest.approx(2)
            with pytest.raises(ValueError, match="X and y do not come from one and the same"):
                br.ols(*(table[c].to_dask_array(lengths=True) for c in (["x"], "y")))
        options = {"divisions": [0, 300, 599], "shuffle_method": method}
        left, right = (side.set_index("id", **options) for side in (left, right))
        assert br.ols(left, right["y"]).estimate.iloc[0] == pytest.approx(2)


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csr_array])
@pytest.mark.parametrize("width", [4, 6])
def test_sparse_blocks(kind, width):
    blocks = da.from_array(X, (200, width)).map_blocks(kind)
    assert_allclose(br.ridge(blocks, y, 1).estimate, br.ridge(X, y, 1).estimate)
