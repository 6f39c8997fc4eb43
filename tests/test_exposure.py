"""An exposure enters as its logarithm, however it is given, and new rows need it again."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import bayesridge as br

rng = np.random.default_rng(2)
F = pd.DataFrame({"x": rng.normal(size=120), "t": rng.uniform(1, 60, 120)})
F["o"] = rng.normal(0, 0.2, 120)
F["y"] = rng.poisson(F.t * np.exp(0.4 * F.x - 2 + F.o))
LAZY = dd.from_pandas(F, npartitions=3)
POISSON = {"family": "poisson"}
PEER = sm.GLM(F.y, sm.add_constant(F.x), sm.families.Poisson(), F.o, F.t).fit()

# The data, the arguments of the fit, and those that predict needs beside the table.
SPELLINGS = {
    "names": ((F[["x", "t", "o"]], F.y), {"exposure": "t", "offset": "o"}, {}),
    "columns": (
        (F[["x"]], F.y),
        {"exposure": F.t, "offset": F.o},
        {"exposure": "t", "offset": F.o},
    ),
    "Dask names": ((LAZY[["x", "t", "o"]], LAZY.y), {"exposure": "t", "offset": "o"}, {}),
    "Dask column": (
        (LAZY[["x", "o"]], LAZY.y),
        {"exposure": LAZY.t, "offset": "o"},
        {"exposure": F.t},
    ),
    "formula": (("y ~ . + offset(np.log(t)) + offset(o)", F), {}, {}),
    "formula and exposure": (("y ~ offset(o) + .", F), {"exposure": "t"}, {}),
    "formula and offset": (("y ~ x + offset(log(t))", F), {"offset": "o"}, {}),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_is_statsmodels_fit(spelling):
    data, options, again = SPELLINGS[spelling]
    fit = br.fit(*data, 0, **POISSON, **options)
    assert_allclose(np.r_[fit.intercept, fit.estimate], PEER.params, rtol=1e-7)
    assert_allclose(fit.predict(F, **again), PEER.fittedvalues, rtol=1e-7)


@pytest.mark.filterwarnings("ignore::bayesridge.BayesRidgeWarning")
@pytest.mark.parametrize("rows", [True, False])
@pytest.mark.parametrize("spelling", ["columns", "formula and exposure"])
def test_a_saved_result_still_demands_the_exposure(spelling, rows, tmp_path):
    data, options, again = SPELLINGS[spelling]
    br.compare(*data, tau=1e4, draws=100, **POISSON, **options).save(tmp_path / "a.nc", rows=rows)
    loaded = br.load(tmp_path / "a.nc", allow_formula=True)
    assert_allclose(loaded.predict(F, **again)["estimate"], PEER.fittedvalues, rtol=1e-6)
    with pytest.raises(ValueError, match=r"had an exposure.*pass exposure="):
        loaded.predict(F[["x", "o"]], offset=again.get("offset"))


def test_new_rows_take_the_argument_that_the_fit_took():
    fit = br.fit("y ~ x", F, 1, exposure="t", **POISSON)
    assert_allclose(fit.predict(F[["x"]], exposure=1) * F.t, fit.predict(F))
    with pytest.raises(ValueError, match="Pass exposure= instead"):
        fit.predict(F, offset=0)
    with pytest.raises(ValueError, match="exposure has values of 0 or less"):
        fit.predict(F, exposure=0)
    inside = br.fit("y ~ x + offset(log(t))", F, 1, **POISSON)
    with pytest.raises(ValueError, match="computed from X"):
        inside.predict(F, exposure=1)
    with pytest.raises(ValueError, match="lacks the column 't'"):
        inside.predict(F[["x"]])


def test_the_regressor_takes_an_exposure():
    model = br.BayesRidgeRegressor(lam=1e-9, **POISSON)
    model.fit(F[["x"]], F.y, offset=F.o, exposure=F.t)
    assert_allclose(model.predict(F[["x"]], offset=F.o, exposure=F.t), PEER.fittedvalues, 1e-6)


def test_a_gaussian_formula_takes_an_offset():
    fit, peer = br.ols("y ~ x + offset(2 * t)", F), br.ols("I(y - 2 * t) ~ x", F)
    assert_allclose(fit.predict(F), peer.predict(F) + 2 * F.t)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"exposure": "t"}, "exposure belongs to"),
        ("I(y > 3) ~ x", {"exposure": "t", "family": "binomial"}, "exposure belongs to.*trials="),
        ("y ~ x", {"exposure": np.log(F.t / 9), **POISSON}, "not its logarithm"),
        ("y ~ x", {"exposure": F.t.mask(F.index == 5), **POISSON}, "exposure has missing.*row 5"),
        ("y ~ x", {"offset": 9 * F.t, **POISSON}, "pass it as exposure="),
        ("y ~ x + offset(9 * t)", POISSON, "pass it as exposure="),
    ],
)
def test_a_misplaced_exposure_is_refused(formula, options, message):
    with pytest.raises(ValueError, match=message):
        br.fit(formula, F, 1, **options)


def test_a_short_exposure_that_is_passed_as_an_offset_is_noticed():
    with pytest.warns(br.BayesRidgeWarning, match="proportional to offset.*exposure="):
        br.fit(F[["x"]], F.y, 1, offset=F.t / 4, **POISSON)
