"""A short pass through every dependency, which .ci/lowest runs at the lowest declared versions."""

import arviz as az
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet, Ridge
from sklearn.model_selection import cross_val_predict

import bayesridge as br
from bayesridge.ground import progress

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(60, 3)), columns=["a", "b", "c"])
Y = (X["a"] - X["b"] + RNG.normal(size=60)).rename("y")


def test_a_formula_with_a_factor_its_report_and_its_plots():
    frame = X.assign(y=Y, g=np.tile(["u", "v", "w"], 20))
    result = br.compare("y ~ a + I(b**2) + g", frame, tau="infer")
    assert result.check.passed and "g[v]" in str(result) and "<table" in result._repr_html_()
    assert_allclose(result.predict(frame)["estimate"].mean(), Y.mean())
    figure = Figure()
    assert len(result.plot_posterior(["a"], ax=figure)) == 1
    figure.draw_without_rendering()


@pytest.mark.parametrize("rows", [60, 200_000])
def test_one_column(rows):
    x, noise = np.random.default_rng(1).normal(size=(2, rows, 1))
    assert br.compare(x, (x + noise).ravel(), tau=1).check.passed


def test_the_compiled_solver_and_sampler_with_a_progress_bar(monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY", 0)
    result = br.compare(X, Y, lam=6, penalty="elastic_net")
    expected = ElasticNet(0.1, tol=1e-12).fit(X, Y).coef_
    assert result.check.passed and "Sampling" in capsys.readouterr().err
    assert_allclose(result.summary().loc[X.columns, "estimate"], expected, atol=1e-8)


@pytest.mark.parametrize("columns", [["a"], ["a", "b", "c"]])
def test_nuts_and_a_netcdf_file(columns, tmp_path):
    exact = br.compare(X[columns], Y, tau=1).summary().loc[columns]
    result = br.compare(X[columns], Y, tau=1, sampler="nuts", chains=2, progressbar=False)
    result.idata.to_netcdf(tmp_path / "draws.nc")
    draws = az.from_netcdf(tmp_path / "draws.nc").posterior["beta"]
    assert_allclose(draws.mean(["chain", "draw"]), exact["mean"], atol=0.03)


def test_dask():
    frame = dd.from_pandas(X.assign(y=Y), npartitions=3)
    lazy = br.compare(frame[["a", "b", "c"]], frame["y"], tau=1).summary()
    assert_allclose(lazy["mean"], br.compare(X, Y, tau=1).summary()["mean"])


def test_the_estimator():
    models = br.BayesRidgeRegressor(lam=1), Ridge()
    ours, theirs = (cross_val_predict(model, X, Y) for model in models)
    assert_allclose(ours, theirs)
