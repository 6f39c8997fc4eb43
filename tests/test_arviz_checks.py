"""ArviZ's power-scaling check and model comparison, in whichever generation is installed."""

from copy import copy

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesridge as br
from bayesridge.bayesian.compat import interpreted
from tests.families import Example
from tests.plain import simulate
from tests.results import CASES, case, quietly, response

# ArviZ 1.x reads the log prior through a name that xarray deprecates.
pytestmark = pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated:FutureWarning")

OLD = az.__version__.startswith("0.")
X, y = simulate(60, 3)


def prior_sensitivity(result):
    full = result.to_arviz(log_prior=True)
    if OLD:
        return az.psens(full, component="prior", var_names=["beta"]).to_numpy()
    return az.psense_summary(full, var_names=["beta"])["prior"].to_numpy()


@pytest.mark.parametrize("name", CASES)
def test_the_log_prior_and_likelihood_add_up_to_the_pymc_models_density(name):
    _, result = case(name)
    full, model = result.to_arviz(log_prior=True), result.model
    terms = [*full.log_prior.data_vars.values(), full.log_likelihood["y"]]
    with interpreted():
        density = model.compile_logp(jacobian=False)
        for at in ((0, 3), (1, 200)):
            point = {}
            for rv, value in zip(model.free_RVs, model.value_vars, strict=True):
                drawn = full.posterior[rv.name].to_numpy()[at]
                point[value.name] = np.log(drawn) if value.name.endswith("_log__") else drawn
            ours = sum(term.to_numpy()[at].sum() for term in terms)
            assert ours == pytest.approx(density(point), rel=1e-7)
    assert (prior_sensitivity(result) > 0).all()


def test_power_scaling_tells_a_tight_prior_from_a_vague_one():
    tight, vague = (quietly(X, y, tau=tau, sigma=1, draws=1000) for tau in (0.2, 50))
    assert prior_sensitivity(vague).max() < 0.01 and prior_sensitivity(tight).min() > 0.1


# ArviZ 0.x sorts its table in a way that pandas deprecates.
@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_compare_ranks_our_priors():
    priors = {
        "ridge": {"tau": 2},
        "lasso": {"penalty": "lasso", "tau": 2},
        "elastic_net": {"penalty": "elastic_net", "tau": 2},
        "group_lasso": {"penalty": "group_lasso", "tau": "infer"},
        "horseshoe": {"prior": "horseshoe", "lam": 1},
        "too tight": {"tau": 0.02},
    }
    fits = {name: quietly(X, y, draws=4000, **given).to_arviz() for name, given in priors.items()}
    elpd = az.compare(fits)["elpd_loo" if OLD else "elpd"].astype(float)
    assert elpd.index[-1] == "too tight" and np.ptp(elpd.iloc[:5]) <= 2 < -np.diff(elpd)[-1] / 10


@pytest.mark.parametrize("seed", [7, 2**70])
def test_versions_and_the_seed_survive_a_file(seed, tmp_path):
    br.compare(X, y, tau=2, random_seed=seed).to_arviz(log_prior=True).to_netcdf(tmp_path / "a.nc")
    loaded = az.from_netcdf(tmp_path / "a.nc")
    for attrs in (loaded.attrs, loaded.posterior.attrs, loaded.log_prior.attrs):
        assert int(attrs["random_seed"]) == seed
        assert attrs["bayesridge_version"] == br.__version__
        assert (attrs["pymc_version"], attrs["numpy_version"]) == (pm.__version__, np.__version__)


# The group prior is a Potential. It is part of the prior, so the predictions do not need it.
@pytest.mark.filterwarnings("ignore:The effect of Potentials")
@pytest.mark.parametrize("name", ["horseshoe", "group_lasso", "dispersed"])
def test_set_data_predicts_new_rows(name):
    data, result = case(name)
    model = copy(result).model  # a model of its own, since the result is shared
    given = {"X": -data.X, "y_observed": data.y, "weights": data.weights, "offset": data.offset}
    given |= {} if data.trials is None else {"trials": data.trials}
    some = result.idata.isel(draw=slice(20))
    with interpreted():
        pm.set_data({k: v[50:] for k, v in given.items()}, model, coords={"row": range(30)})
        made = pm.sample_posterior_predictive(some, model, random_seed=0, progressbar=False)
    new = Example(data.family, given["X"][50:], None, data.weights[50:], data.offset[50:])
    new.trials = None if data.trials is None else data.trials[50:]
    draws = {key: values.to_numpy() for key, values in some.posterior.items()}
    scale = draws.get("sigma", draws.get("dispersion", np.ones(1)))[..., None]
    expected = response(new, new.eta(draws["intercept"], draws["beta"]), scale)
    simulated = made.posterior_predictive["y"].to_numpy()
    uniform = expected.cdf(simulated)
    if data.family != "gaussian":
        uniform -= np.random.default_rng(0).random(uniform.shape) * expected.pmf(simulated)
    assert stats.kstest(uniform.ravel(), "uniform").pvalue > 0.001


def test_the_top_of_the_hierarchy_can_be_scaled_alone():
    _, result = case("ridge")
    full = result.to_arviz(log_prior=True)
    if OLD:
        top = az.psens(full, component="prior", component_var_names=["tau"], var_names=["beta"])
    else:
        top = az.psense_summary(full, prior_var_names=["tau"], var_names=["beta"])["prior"]
    assert 0 < top.max() < prior_sensitivity(result).max()
