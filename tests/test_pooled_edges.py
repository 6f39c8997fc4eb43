"""Pooled factors: doubtful input, and the draws in PyMC's and ArviZ's hands."""

from types import SimpleNamespace

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from bayesridge.bayesian.compat import library
from tests.pooled_cases import clustered, mixed, quick

pytestmark = pytest.mark.filterwarnings("ignore:The draws may not represent")


def test_a_numeric_term_that_is_also_pooled_is_not_dropped():
    data = clustered().eval("y = y + 3 * year")
    with pytest.raises(ValueError, match=r"'year', which is also pooled.*I\(year\)"):
        quick("y ~ x + year + (1 | year)", data, penalty_factor=0)
    result = quick("y ~ x + I(year) + (1 | year)", data, penalty_factor=0)
    assert result.estimate["I(year)"] == pytest.approx(3.2, abs=0.3)


@pytest.mark.parametrize("argument", ["pooled", "clusters"])
def test_labels_have_one_spelling(argument):
    data = clustered()
    data["site"] = np.array(["north", "south", "east", "North "])[data["region"]]
    with pytest.raises(ValueError, match="differ only in case, spacing"):
        quick("y ~ x", data, **{argument: "site"})


def test_declared_labels_may_look_alike():
    data = clustered()
    data["site"] = np.array(["north", "south", "east", "North"])[data["region"]]
    result = quick("y ~ x", data.astype({"site": "category"}), 1, pooled="site")
    assert len(result.pooled_levels) == 4


def test_levels_that_separate_the_classes_are_named():
    with pytest.raises(ValueError, match="levels of 'firm' separate the classes"):
        quick("y ~ x + (1 | firm)", clustered().eval("y = firm % 2"), 1, family="binomial")


def test_the_plain_mixed_model_has_every_free_variable_in_arviz():
    result = mixed(clustered(), "firm")
    full, free = result.to_arviz(log_prior=True), {rv.name for rv in result.model.free_RVs}
    assert {"pooled_z", "pooled_tau"} <= free <= set(result.idata.posterior.data_vars)
    assert set(full.log_prior.data_vars) == {"sigma", "pooled_z", "pooled_tau"}


def test_what_nuts_returns_becomes_the_same_summaries(monkeypatch):
    """The compiled sampler's draws stand in for those of NUTS, which takes long to compile."""
    options = {"pooled": ["firm", "year"], "unpenalized": "w"}
    ours = quick("y ~ w + x", clustered(), 1, **options)
    stats = (ours.idata.posterior["sigma"] < 0).to_dataset(name="diverging")

    def sample(*_, model, initvals, **settings):
        assert {rv.name for rv in model.free_RVs} <= set(ours.idata.posterior.data_vars)
        assert all(np.isfinite(value).all() for point in initvals for value in point.values())
        return SimpleNamespace(posterior=ours.idata.posterior, sample_stats=stats)

    monkeypatch.setattr(library("pymc"), "sample", sample)
    nuts = quick("y ~ w + x", clustered(), 1, sampler="nuts", **options)
    assert "diverging" in nuts.idata.sample_stats
    assert_frame_equal(nuts.summary(), ours.summary())
    assert_frame_equal(nuts.pooled, ours.pooled)
    assert_frame_equal(nuts.pooled_levels, ours.pooled_levels)
