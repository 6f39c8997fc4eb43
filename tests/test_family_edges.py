"""Counts and labels at their edges: huge, separated, all zero, or with a mistaken offset."""

from decimal import Decimal

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesridge as br
from bayesridge.comparison.pipeline import Pipeline, at_tau
from bayesridge.frequentist.families.negative_binomial import NegativeBinomial
from tests import datasets
from tests.results import case, lines, quietly

X = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 2)), columns=["a", "b"])
DISPERSED = {"family": "negative_binomial"}


def counts(mean, slope, dispersion):
    noise = np.random.default_rng(2).gamma(dispersion, 1 / dispersion, 90)
    return np.random.default_rng(1).poisson(mean * np.exp(slope * X.a) * noise)


def test_a_chosen_lam_reports_the_fit_that_was_scored():
    y, options = counts(100, 1, 50), {"penalty": "lasso", "standardize": False, **DISPERSED}
    result = quietly(X, y, lam="cv_1se", **options)
    path = br.penalty_path(X, y, lams=[result.lam], **options)
    assert result.check and result.estimate["a"] > 0.8 and result.dispersion == path.dispersion
    assert_allclose(result.estimate, path.estimate.iloc[0], atol=1e-9)
    assert_allclose(at_tau(result._analysis, result.tau).estimate[1:], result.estimate, atol=1e-9)
    assert "pilot" in result.methods()
    # Learning the dispersion at this λ empties the model, and the check tells the two apart.
    afresh = Pipeline(result._analysis.data, result._analysis.request)
    vars(afresh).update(fitted=afresh.fitter.fit(afresh.penalty, result.lam))
    assert not afresh.estimate[1:].any()
    vars(afresh).update(estimate=result._analysis.estimate)
    assert not afresh.check


def test_counts_work_up_to_the_limit_and_are_refused_past_it():
    y = np.minimum(counts(1e9, 0.1, 10), 2**31 - 1)
    result = quietly(X, y, 1, **DISPERSED)
    assert result.check and "stalled" not in result.report("full")
    y[0] = 2**31
    with pytest.raises(ValueError, match="y has values above 2,147,483,647"):
        br.compare(X, y, 1, **DISPERSED)
    with pytest.raises(ValueError, match="trials has values above 2,147,483,647"):
        br.compare(X, y // 2, 1, family="binomial", trials=2**31)


@pytest.mark.parametrize(("y", "eta", "k"), [(2e9, 21.0, 10), (3, 1.0, 1e7), (1, -4.0, 0.01)])
def test_the_negative_binomial_deviance_keeps_its_digits(y, eta, k):
    count, mean, size = Decimal(y), Decimal(eta).exp(), Decimal(k)
    half = count * (count / mean).ln() - (count + size) * ((count + size) / (mean + size)).ln()
    found = NegativeBinomial(k).deviance(np.array([y], float), np.array([eta]))
    assert_allclose(found, 2 * float(half), rtol=1e-11)


def test_an_exposure_without_its_log_is_caught():
    y, exposure = counts(5, 0.3, 50), np.linspace(1, 400, 90)
    for rows in ((X, y, exposure), [da.from_array(np.array(a), 30) for a in (X, y, exposure)]):
        with pytest.raises(ValueError, match=r"span of 399 .*exposure="):
            br.fit(*rows[:2], 1, family="poisson", offset=rows[2])
    with pytest.warns(br.BayesRidgeWarning, match="exposure="):
        br.fit(X, y, 1, family="poisson", offset=exposure / 10)
    assert_allclose(br.fit(X, y + exposure, 1, offset=exposure).estimate, br.fit(X, y, 1).estimate)


def test_separation_on_dask_withholds_the_credible_intervals():
    frame = datasets.separated().to_numpy()
    rows = da.from_array(frame[:, :3], (40, 3)), da.from_array(frame[:, 3], 40)
    with pytest.warns(br.BayesRidgeWarning) as caught:
        result = br.compare(*rows, 3, standardize=True, family="binomial", draws=250, chains=2)
    text = " ".join(str(warning.message) for warning in caught)
    assert "intervals of 'x0' are withheld" in text and "posterior stand" not in text
    assert result.summary()["credible_low"].isna().tolist() == [False, True, False, False]
    assert result.contrast({"x0": 1, "x1": 1})["credible_low"].isna().all()
    assert result.contrast({"x1": 1})["credible_low"].notna().all()
    assert (result.predict(frame[:, :3])["credible_low"].isna() == (frame[:, 0] == 1)).all()


def test_a_separating_columns_likelihood_levels_off():
    result = quietly("HG ~ .", datasets.separated(), 3, standardize=True, family="binomial")
    ax = result.plot_update("NV")
    (grid, height), posterior = lines(ax)["likelihood"], lines(ax)["posterior"][1]
    assert np.diff(height).min() > -1e-6 and height[grid > 12].min() > 0.999
    assert grid[posterior.argmax()] == pytest.approx(result.estimate["NV"], abs=1e-6)
    assert "intercept refitted" in ax.get_xlabel()


def test_a_contrast_as_a_ratio_and_the_plots_labels():
    result, weights = case("poisson")[1], {"x0": 1, "x1": -1}
    ratio, plain = result.contrast(weights, exponentiate=True), result.contrast(weights)
    ends = ["estimate", "credible_low", "confidence_high"]
    assert_allclose(ratio[ends], np.exp(plain[ends]))
    beta = result.idata.posterior["beta"].values
    assert_allclose(ratio["mean"], np.exp(beta[..., 0] - beta[..., 1]).mean())
    one = result.contrast({"x1": 1}, exponentiate=True).iloc[0]
    assert_allclose(one, result.summary(exponentiate=True).loc["x1", one.index])
    with pytest.raises(ValueError, match="has neither"):
        case("ridge")[1].contrast(weights, exponentiate=True)
    legend = result.plot_intervals(exponentiate=True).get_legend()
    assert legend.get_texts()[0].get_text() == "credible (geometric mean)"
    assert result.plot_calibration().get_xlabel() == "predicted y"


def test_a_fold_of_zeros_is_described_plainly():
    path = br.penalty_path(X, 3 * np.eye(90)[0], penalty="lasso", family="poisson", lams=[1, 2])
    with pytest.warns(br.BayesRidgeWarning) as caught:
        path.best("cv")
    assert "1 of 10 folds, every count is zero, so they" in str(caught[0].message)
