import pytest

from bayesridge.frequentist.penalties import ELASTIC_NET_KERNEL, LASSO_KERNEL
from bayesridge.ground.process import one_blas_thread
from tests.test_layers import python

with one_blas_thread.held() as cores:
    pytestmark = pytest.mark.skipif(cores < 2, reason="needs a second core")

# Importing a prior's kernels compiles two small callbacks, which sets off the helper.
SOLVE = f"""
from bayesridge.ground import ahead
with ahead.expecting([{LASSO_KERNEL!r}]):
    import bayesridge.bayesian.priors.laplace_kernel
print(len(ahead._claimed))
"""
COUNT = """
stats = sys.modules[{module!r}]._solve_rows.stats
print(len(stats.cache_hits), len(stats.cache_misses))
"""


def test_a_first_comparison_loads_its_solver_from_the_helper_and_gives_the_same_numbers(tmp_path):
    call = """
result = br.compare(X, y, penalty="elastic_net", tau=1, sigma=1, draws=50, progressbar=False)
print(result.summary().to_numpy().tobytes().hex())
"""
    code = "import warnings; warnings.simplefilter('ignore', br.BayesRidgeWarning)" + call
    code += COUNT.format(module=ELASTIC_NET_KERNEL)
    first = python(code, NUMBA_CACHE_DIR=str(tmp_path)).split()
    assert first == [python(code).split()[0], "1", "0"]


@pytest.mark.parametrize(
    ("spoiling", "counts"),
    [("", ["1", "0"]), ("br.ground.ahead._HELPER = 'raise SystemExit'", ["0", "1"])],
    ids=["the helper compiles it", "the helper dies"],
)
def test_the_lasso_is_solved_whatever_becomes_of_the_helper(spoiling, counts, tmp_path):
    code = spoiling + SOLVE + "br.lasso(X, y, 1)" + COUNT.format(module=LASSO_KERNEL)
    assert python(code, NUMBA_CACHE_DIR=str(tmp_path)).split() == ["1", *counts]


def test_no_helper_starts_on_one_core_or_with_a_full_cache(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert python(SOLVE, **cache, OPENBLAS_NUM_THREADS="1").split() == ["0"]
    assert python(SOLVE, **cache).split() == ["0"]
