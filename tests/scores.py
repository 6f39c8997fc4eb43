"""A test that draws follow a PyMC model, which needs nothing but the model's own gradient."""

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import vectorize_graph
from scipy import stats

from bayesridge.bayesian.compat import interpreted


def assert_scores_balance(result):
    """Under a density p, the score g = ∂ log p/∂x has E[g] = 0 and E[(x − Ex)·g] = −1."""
    model, draws = result.model, result.idata.posterior.isel(draw=slice(0, None, 4))
    values = {}
    for variable, value in zip(model.free_RVs, model.value_vars, strict=True):
        flat = draws[variable.name].stack(all=("chain", "draw")).transpose("all", ...).to_numpy()
        values[value.name] = np.log(flat) if value.name.endswith("_log__") else flat
        if value.name.endswith("_logodds__"):
            values[value.name] = np.log(flat / (1 - flat))
        if value.name.endswith("_ordered__"):
            count = model.rvs_to_transforms[variable].count
            values[value.name] = np.c_[
                flat[:, 0], np.log(np.diff(flat[:, :count])), flat[:, count:]
            ]
    with interpreted():  # every draw in one evaluation
        batch = {value: pt.constant(values[value.name]) for value in model.value_vars}
        g = vectorize_graph(model.dlogp(), batch).eval()
    x = np.column_stack(list(values.values()))
    for terms in (g, (x - x.mean(axis=0)) * g + 1):
        batches = terms.reshape(40, -1, terms.shape[1]).mean(axis=1)
        assert np.abs(stats.ttest_1samp(batches, 0).statistic).max() < 4.5
