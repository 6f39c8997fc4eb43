"""A pooled factor with no column beside it."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import bayesridge as br
from tests.pooled_cases import clustered, crossed, quick

pytestmark = pytest.mark.filterwarnings("ignore:The draws may not represent")


def test_a_balanced_design_matches_the_analysis_of_variance():
    data = clustered(balanced=True)
    result, firms = quick("y ~ 1 + (1 | firm)", data), data.groupby("firm")["y"]
    between, within = 10 * firms.mean().var(), firms.var().mean()
    correlation = (between - within) / (between + 9 * within)
    assert result.check and f"correlation within 'firm': {correlation:.3f};" in result.report(
        "full"
    )
    limits = result.summary().loc["intercept", ["confidence_low", "confidence_high"]]
    exact = stats.ttest_1samp(firms.mean(), 0).confidence_interval()
    np.testing.assert_allclose(limits, exact, atol=1e-4)


def test_a_yes_or_no_matches_glmer():
    """glmer(yes ~ 1 + (1 | person), binomial, nAGQ=25)."""
    result = quick("yes ~ (1 | person)", crossed(), family="binomial")
    found = [result.intercept, *result.summary()["confidence_se"], *result.pooled["reml"]]
    np.testing.assert_allclose(found, [0.02662, 0.28268, 1.19441], atol=1e-4)
    assert result.check and "Odds ratios" not in result.report("full")


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_it_predicts_saves_and_is_written_up(family, tmp_path):
    data = clustered(family).assign(y=lambda frame: frame["y"].clip(upper=4))
    result = quick(data[["firm"]], data["y"], pooled="firm", family=family)
    new = pd.DataFrame({"firm": np.arange(16)})
    link = result.predict(new, scale="link")["estimate"]
    np.testing.assert_allclose(link, result.intercept + result.pooled_levels["estimate"])
    assert result.contrast({"intercept": 2})["estimate"].item() == 2 * result.intercept
    result.save(tmp_path / "alone.nc")
    assert_frame_equal(br.load(tmp_path / "alone.nc").predict(new), result.predict(new))
    assert "The levels of firm" in result.to_html()
    with pytest.raises(ValueError, match="no slopes"):
        result.plot_intervals()


def test_a_model_of_levels_alone_is_refused():
    with pytest.raises(ValueError, match="Keep the intercept"):
        quick("y ~ 0 + (1 | firm)", clustered())
