import arviz as az
import numpy as np
import pymc as pm
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import stats

import bayesridge as br
from bayesridge.bayesian.compat import interpreted
from bayesridge.bayesian.inference_data import to_container
from bayesridge.bayesian.priors.gaussian import Gaussian
from bayesridge.comparison.posterior import BayesianModel
from tests.families import DISPERSION_PRIOR, FAMILIES, distribution, example
from tests.families import posterior as sample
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


def drawn(plot, *arguments, **options):
    """The x and y of every line in a new plot, panel by panel."""
    pyplot.close("all")
    plot(*arguments, **options)
    panels = []
    for ax in pyplot.gcf().axes:
        lines = [line.get_xydata() for line in ax.lines]
        lines += [path.vertices for group in ax.collections for path in group.get_paths()]
        panels.append([line.T for line in lines])
    return panels


def density_means(panels):
    """The mean of each density curve."""
    return np.array([x @ h / h.sum() for lines in panels for x, h in lines if len(x) > 100])


def assert_among(expected, found, tolerance):
    assert np.abs(np.subtract.outer(expected, found)).min(axis=1).max() < tolerance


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
    slopes = result.summary().loc[["x0", "x1", "x2"], "mean"].to_numpy()
    forest = drawn(az.plot_forest, result.idata, var_names=["beta"], combined=True)
    middles = [x.mean() for lines in forest for x, _ in lines if len(x) == 2]
    assert_among(slopes, middles, 0.02)
    densities = drawn(az.plot_posterior if OLD else az.plot_dist, result.idata, var_names=["beta"])
    assert_among(slopes, density_means(densities), 0.02)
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
    prior = stats.norm(0, 2) if "Ridge" in result.report("full") else stats.laplace(0, 2)
    assert stats.kstest(full.prior["beta"].to_numpy().ravel(), prior.cdf).pvalue > 0.001
    assert "intercept" not in full.prior and not hasattr(result.idata, "prior")
    if OLD:
        check = drawn(az.plot_ppc, full, num_pp_samples=10, random_seed=0)
    else:
        check = drawn(az.plot_ppc_dist, full, num_samples=10, kind="kde")
    assert len(density_means(check)) > 10
    assert np.median(density_means(check)) == pytest.approx(y.mean(), abs=0.25)
    both = az.plot_dist_comparison if OLD else az.plot_prior_posterior
    slopes = result.summary().loc[["x0", "x1", "x2"], "mean"]
    assert_among([0, *slopes], density_means(drawn(both, full, var_names=["beta"])), 0.1)


def test_loo_is_that_of_refits():
    result = br.compare(X, y, tau=2, sigma=1.2, weights=W)
    Z, expected = np.column_stack([np.ones(60), X]), []
    for i in range(60):
        w = np.where(np.arange(60) == i, 0, W) / 1.2**2
        covariance = np.linalg.inv(Z.T * w @ Z + np.diag([0, 1, 1, 1]) / 4)
        sd = np.sqrt(Z[i] @ covariance @ Z[i] + 1.2**2 / W[i])
        expected.append(stats.norm.logpdf(y[i], Z[i] @ covariance @ (Z.T * w @ y), sd))
    loo = az.loo(result.to_arviz(), pointwise=True)
    assert_allclose(loo.loo_i if OLD else loo.elpd_i, expected, atol=0.05)


def from_pymc(model, idata, **new):
    """PyMC's pointwise log-likelihood and predictive draws, on the ``new`` data if any."""
    with interpreted():
        if new:
            pm.set_data(new, model, coords={"row": np.arange(len(new["X"]))})
        options = {"model": model, "progressbar": False}
        density = pm.compute_log_likelihood(idata, extend_inferencedata=False, **options)
        draws = pm.sample_posterior_predictive(idata, random_seed=0, **options)
    return density["y"].to_numpy()[0], draws.posterior_predictive["y"].to_numpy()[0]


@pytest.mark.parametrize("origin", [0, 1e4])
@pytest.mark.parametrize("unpenalized", [None, ["x1"]])
def test_pymc_works_from_the_model_and_the_draws(origin, unpenalized):
    options = {"weights": W, "unpenalized": unpenalized, "draws": 50, "chains": 1}
    result = br.compare(X + origin, y, tau="infer", **options)
    draws = {name: values.to_numpy()[0] for name, values in result.idata.posterior.items()}
    new = {"X": origin - 3 * X[:40], "weights": W[20:], "y_observed": y[:40]}
    for rows, weights, observed, changes in ((X + origin, W, y, {}), (*new.values(), new)):
        density, simulated = from_pymc(result.model, result.idata, **changes)
        mean = draws["intercept"][:, None] + draws["beta"] @ rows.T
        sd = draws["sigma"][:, None] / np.sqrt(weights)
        assert_allclose(density, stats.norm.logpdf(observed, mean, sd), rtol=1e-7)
        assert stats.kstest(((simulated - mean) / sd).ravel(), "norm").pvalue > 0.001


@pytest.mark.parametrize("family", FAMILIES)
def test_each_familys_groups_match_scipy_and_pymc(family):
    case = example(family, 30, 3)
    data, prior = case.data(unpenalized=["x1"]), Gaussian()
    sampled = sample(data, case.likelihood, None, draws=100, chains=1)
    groups = ["log_likelihood", "posterior_predictive", "prior"]
    full = to_container(data, prior, sampled, ("tau",), groups, 0, case.likelihood)
    draws = {name: values.to_numpy()[0] for name, values in full.posterior.items()}
    assert ("dispersion" in draws) == (family == "learned") and "sigma" not in draws
    assert_allclose(draws["lam"], draws["tau"] ** -2)
    assert (full.observed_data["y"] == case.y).all()

    dispersion = draws["dispersion"][:, None] if family == "learned" else 1.5
    expected = case.log_likelihood(draws["intercept"], draws["beta"], dispersion)
    model = BayesianModel(data, case.likelihood, prior, None, 1.0).build(settable=True)
    density, simulated = from_pymc(model, full)
    assert_allclose(full.log_likelihood["y"][0], expected)
    assert_allclose(density, expected)
    eta = case.eta(draws["intercept"], draws["beta"])
    given = distribution(family, eta, case.trials, dispersion)
    for new in (simulated, full.posterior_predictive["y"].to_numpy()[0]):
        assert new.dtype.kind == "i"
        uniform = given.cdf(new) - np.random.default_rng(0).random(new.shape) * given.pmf(new)
        assert stats.kstest(uniform.ravel(), "uniform").pvalue > 0.001
    if family == "learned":
        assert stats.kstest(full.prior["dispersion"][0], DISPERSION_PRIOR.cdf).pvalue > 0.001


def test_groups_that_cannot_fit_in_memory_are_refused():
    result = br.compare(*simulate(200_000, 1), tau=1, draws=10**6)
    with pytest.raises(MemoryError, match="log_likelihood=False"):
        result.to_arviz()
