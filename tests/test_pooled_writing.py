import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from bayesridge.bayesian.compat import interpreted
from bayesridge.studies.prior_predictive import prior_predictive
from tests.pooled_cases import COLUMNS, clustered
from tests.results import lines, quietly


@pytest.mark.parametrize("options", [{"tau": 0.5}, {"unpenalized": COLUMNS}])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_checks_and_the_write_up_include_the_levels(family, options):
    data = clustered(family)
    result = quietly("y ~ w + x + z", data, pooled="firm", family=family, **options)
    effects = result.pooled_levels["estimate"].to_numpy()[data["firm"]]
    eta = result.intercept + data[COLUMNS] @ result.estimate + effects
    fitted = lines(result.plot_residuals())["rows"][0]
    assert_allclose(fitted, eta if family == "gaussian" else np.exp(eta))
    grid, height = lines(result.plot_update("w"))["posterior"]
    peak, spacing = result.estimate["w"], 1e-6
    if family == "poisson":  # with the levels held, the peak is not the marginal likelihood's

        def loss(point):
            moved = eta + point[0] + point[1] * data["w"]
            prior = (peak + point[1]) ** 2 / (2 * options.get("tau", np.inf) ** 2)
            return (np.exp(moved) - data["y"] * moved).sum() + prior

        peak, spacing = peak + minimize(loss, [0, 0]).x[1], np.diff(grid)[height.argmax()] + 1e-3
    assert grid[height.argmax()] == pytest.approx(peak, abs=spacing)
    assert "random intercepts for 'firm' (16 levels" in result.methods()
    assert "nan" not in result.methods().split() and "Mixed model" in result.to_latex()
    assert len(result.plot_prior_predictive(3).lines) == 4

    full, model, point = result.to_arviz(log_prior=True), result.model, {}
    for rv, value in zip(model.free_RVs, model.value_vars, strict=True):
        drawn = full.posterior[rv.name].to_numpy()[1, 5]
        point[value.name] = np.log(drawn) if value.name.endswith("_log__") else drawn
    terms = [*full.log_prior.data_vars.values(), full.log_likelihood["y"]]
    with interpreted():
        expected = model.compile_logp(jacobian=False)(point)
    assert sum(term.to_numpy()[1, 5].sum() for term in terms) == pytest.approx(expected, rel=1e-7)


def test_the_prior_predictive_draws_the_levels():
    data = clustered()
    result = quietly("y ~ x", data, pooled="firm", tau=1e-3, sigma=1e-2)
    spread = prior_predictive(result._analysis, 300).simulated.std(axis=1)
    # The median of a half-t with 4 degrees of freedom is 0.74 of its scale.
    assert np.median(spread) / data["y"].std() == pytest.approx(0.74, rel=0.2)
