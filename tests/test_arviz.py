import arviz as az
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesridge as br
from tests.plain import PENALTIES, simulate

# ArviZ's own plots trip deprecations in Matplotlib and xarray, whatever data they are given.
pytestmark = pytest.mark.filterwarnings(
    "ignore::matplotlib.MatplotlibDeprecationWarning", "ignore:Dataset.to_array:FutureWarning"
)

OLD = az.__version__.startswith("0.")
X, y = simulate(60, 3)
W = np.linspace(0.5, 2, 60)


@pytest.fixture(scope="module", params=PENALTIES)
def result(request):
    return br.compare(X, y, tau=2, penalty=request.param, weights=W)


def test_summary_plots_and_netcdf(result, tmp_path):
    table = az.summary(
        result.idata,
        round_to="none",
        **({"hdi_prob": 0.95} if OLD else {"ci_prob": 0.95, "ci_kind": "eti"}),
    )
    assert set(table.index) == {"beta[x0]", "beta[x1]", "beta[x2]", "intercept", "sigma"}
    assert table.loc["beta[x0]", "mean"] == pytest.approx(
        result.summary().loc["x0", "mean"], abs=0.01
    )
    assert az.plot_forest(result.idata) is not None
    assert (az.plot_posterior if OLD else az.plot_dist)(result.idata) is not None
    result.to_arviz().to_netcdf(tmp_path / "draws.nc")
    assert (
        az.from_netcdf(tmp_path / "draws.nc")
        .posterior["beta"]
        .equals(result.idata.posterior["beta"])
    )


def test_further_groups(result):
    full = result.to_arviz()
    draw = full.posterior.isel(chain=1, draw=7)
    mean = float(draw["intercept"]) + X @ draw["beta"].to_numpy()
    assert_allclose(
        full.log_likelihood["y"][1, 7],
        stats.norm.logpdf(y, mean, float(draw["sigma"]) / np.sqrt(W)),
    )
    loo = az.loo(full)
    assert 3 < (loo.p_loo if OLD else loo.p) < 7  # about the five parameters
    prior = stats.norm(0, 2) if "Ridge" in str(result) else stats.laplace(0, 2)
    assert stats.kstest(full.prior["beta"].to_numpy().ravel(), prior.cdf).pvalue > 0.001
    assert "intercept" not in full.prior and not hasattr(result.idata, "prior")
    if OLD:
        assert az.plot_ppc(full, num_pp_samples=10) is not None
        assert az.plot_dist_comparison(full, var_names=["beta", "sigma"]) is not None
    else:
        assert az.plot_ppc_dist(full, num_samples=10) is not None
        assert az.plot_prior_posterior(full, var_names=["beta", "sigma"]) is not None


def test_groups_that_cannot_fit_in_memory_are_refused():
    result = br.compare(*simulate(200_000, 1), tau=1, draws=10**6)
    with pytest.raises(MemoryError, match="log_likelihood=False"):
        result.to_arviz()
