"""Pooled factors: doubtful input, and the draws in PyMC's and ArviZ's hands."""

from types import SimpleNamespace

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from bayesridge.bayesian.compat import library
from tests.pooled_cases import clustered, mixed, pairs, quick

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


@pytest.mark.parametrize("pooled", ["firm", None])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_a_timestamp_raises_no_false_alarm(family, pooled):
    data = clustered(family).eval("t = x + 1.7e12").eval("x = t - 1.7e12")
    options = {"family": family, "pooled": pooled, "lam": 2, "standardize": True}
    far, near = quick("y ~ w + t", data, **options), quick("y ~ w + x", data, **options)
    assert far.check
    np.testing.assert_allclose(far.estimate, near.estimate, rtol=1e-6)


@pytest.mark.parametrize("shift", ["1e10", "-1e13", "1e5 * sin(firm)"])
def test_a_large_response_raises_no_false_alarm(shift):
    data = clustered().eval(f"y = y + {shift}")
    options = {"lam": 2, "penalty": "lasso", "standardize": True}
    assert quick("y ~ w + x + z", data, pooled=["firm", "year"], **options).check


def test_far_from_the_origin_the_check_still_sees_a_small_fault(monkeypatch):
    from bayesridge.frequentist.pooling import problem

    right = problem.MixedRows
    monkeypatch.setattr(problem, "MixedRows", lambda Z, w, rows: right(Z, w * 1.00001, rows))
    data = clustered().eval("y = y + 1e10").eval("x = x + 1.7e12")
    with pytest.warns(UserWarning, match="On the original rows the levels are"):
        assert not mixed(data, "firm").check


def test_the_report_gives_the_intraclass_correlations():
    result = mixed(clustered(), ["region", "firm", "year"])
    region, firm, year = variances = result.pooled["reml"] ** 2
    shares = np.array([region, region + firm, year]) / (variances.sum() + result.sigma**2)
    for name, share in zip(result.pooled.index, shares, strict=True):
        assert (
            f"Intraclass correlation within {name!r}, given the columns: {share:.3f}"
            in result.report("full")
        )

    binary = mixed(clustered("binomial"), "firm", family="binomial")
    variance = binary.pooled["reml"].item() ** 2
    assert f"log-odds scale: {variance / (variance + np.pi**2 / 3):.3f}" in binary.report("full")
    assert "Intraclass" not in mixed(clustered("poisson"), "firm", family="poisson").report("full")


def test_pooled_chains_go_on_until_their_diagnostics_pass():
    """One chain over so many pairs falls short at first."""
    options = {"family": "binomial", "penalty_factor": 0, "chains": 1, "draws": None}
    report = quick("y ~ x + (1 | pair)", pairs(count=50), **options).report("full")
    assert "one in" in report and "may not represent" not in report
