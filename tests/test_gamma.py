"""Positive amounts: the gamma family, and a Gaussian model of their logarithm."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.linear_model import GammaRegressor

import bayesridge as br
from bayesridge.frequentist.families.gamma import Gamma
from bayesridge.frequentist.families.overdispersion import overdispersion
from bayesridge.frequentist.penalties.ridge import Ridge
from tests.family_cases import estimate, problem_of
from tests.plain import coefficients, grid_quantiles, respond, simulate, with_ones

pytestmark = pytest.mark.filterwarnings("ignore:The draws may not")

GAMMA = {"family": "gamma", "progressbar": False}
QUICK = GAMMA | {"draws": 200, "chains": 2}
X = simulate(90, 3)[0]
COST = respond(X, "gamma")
FRAME = pd.DataFrame(X, columns=list("abc")).assign(cost=COST)
PRECISIONS = np.random.default_rng(1).integers(1, 5, len(X)).astype(float)


@pytest.mark.parametrize("weights", [None, PRECISIONS])
def test_the_confidence_interval_is_glms_with_pearsons_scale(weights):
    weighted = {} if weights is None else {"weights": weights, "weight_kind": "precision"}
    table = br.compare(X, COST, 1, errors="model", **weighted, **QUICK).summary()
    family = sm.families.Gamma(sm.families.links.Log())
    glm = sm.GLM(COST, with_ones(X), family, var_weights=weights).fit(tol=1e-14, use_t=True)
    assert_allclose(table["confidence_estimate"], glm.params, rtol=1e-6)
    assert_allclose(table[["confidence_low", "confidence_high"]], glm.conf_int(), rtol=1e-6)
    assert_allclose(table["p_value"], glm.pvalues, rtol=1e-4)


def test_the_estimate_is_scikit_learns_and_the_shape_maximizes_the_likelihood():
    fit = br.fit(X, COST, 20, family="gamma", weights=PRECISIONS, weight_kind="precision")
    alpha = 20 / (fit.dispersion * PRECISIONS.sum())
    peer = GammaRegressor(alpha=alpha, solver="newton-cholesky", tol=1e-12)
    peer.fit(X, COST, PRECISIONS)
    assert_allclose(coefficients(fit), np.r_[peer.intercept_, peer.coef_], rtol=1e-6)

    def loss(k):
        shape = k * PRECISIONS
        return -stats.gamma.logpdf(COST, shape, scale=peer.predict(X) / shape).sum()

    best = optimize.minimize_scalar(loss, bounds=(0.1, 20), options={"xatol": 1e-9}).x
    assert fit.dispersion == pytest.approx(best, rel=1e-5)


def test_the_posterior_of_a_slope_and_the_shape_is_the_integral():
    x, y, w = X[:12, :1] - X[:12, 0].mean(), COST[:12] / 3, PRECISIONS[:12]
    options = {"weights": w, "weight_kind": "precision", "errors": "model", "draws": 4000}
    posterior = br.compare(x, y, 0.5, fit_intercept=False, **options, **GAMMA).idata["posterior"]
    slopes, logs = np.linspace(-1.5, 2.5, 401), np.linspace(-4, 3, 351)
    shape, mean = np.exp(logs)[:, None] * w, np.exp(slopes[:, None, None] * x[:, 0])
    density = stats.gamma.logpdf(y, shape, scale=mean / shape).sum(axis=2)
    density += stats.norm.logpdf(slopes, 0, 0.5)[:, None]
    prior = stats.invgamma.logpdf(np.exp(logs) * w.mean(), 0.5, scale=0.125)  # of a typical row
    mass = np.exp(density + prior + logs)
    shares = [0.05, 0.5, 0.95]
    for draws, grid, axis in (
        (posterior["beta"], slopes, 1),
        (np.log(posterior["dispersion"]), logs, 0),
    ):
        expected = grid_quantiles(grid, mass.sum(axis=axis), shares)
        assert_allclose(np.quantile(draws, shares), expected, atol=0.1 * float(draws.std()))


@pytest.mark.parametrize("shape", [0.3, 3, 3000])
def test_predictive_limits_leave_their_share_of_the_mixture_outside(shape):
    y = np.random.default_rng(0).gamma(shape, np.exp(X[:, 0]) / shape)
    result = br.compare(X, y, 1, errors="model", **QUICK)
    rows, draws = result.predict(X[:4]), result.idata["posterior"]
    slopes = draws["beta"].to_numpy().reshape(-1, 3)
    mean = np.exp(np.ravel(draws["intercept"]) + X[:4] @ slopes.T)
    given = stats.gamma(k := np.ravel(draws["dispersion"]), scale=mean / k)
    for name, share in ("predictive_low", 0.025), ("predictive_high", 0.975):
        assert_allclose(given.cdf(rows[[name]].to_numpy()).mean(axis=1), share, atol=1e-5)


def test_the_units_of_y_move_only_the_intercept():
    dollars, cents = (br.compare(X, COST * unit, **QUICK) for unit in (1e-9, 1e12))
    assert dollars.check.passed and cents.check.passed
    assert_allclose(cents.estimate, dollars.estimate, rtol=1e-6)
    assert cents.intercept - dollars.intercept == pytest.approx(np.log(1e21))


def test_a_long_tail_brings_the_sandwich_and_a_gamma_tail_does_not():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 2))
    mean = np.exp(x[:, 0] / 2)
    assert br.compare(x, rng.gamma(2, mean / 2), **QUICK).errors == "model"
    result = br.compare(x, y := mean * rng.lognormal(-0.5, 1, 2000), **QUICK)
    assert result.errors == "HC3" and "times as much as the family allows" in " ".join(
        result.report("full").split()
    )
    # A slope's sd is the coefficient of variation over √n. The gamma's own would be 0.7 of that.
    assert_allclose(result.summary()["sd"][1:], np.sqrt((np.e - 1) / 2000), rtol=0.15)
    simulated = result.predict_draws(x)["y"].to_numpy()
    assert (simulated / mean).std() == pytest.approx((y / mean).std(), rel=0.1)


@pytest.mark.parametrize("shape", [0.5, 50])
def test_the_test_of_the_tail_keeps_its_level(shape):
    rng, p_values = np.random.default_rng(0), []
    x, w = rng.normal(size=(400, 1)), rng.uniform(1, 3, 400)
    for _ in range(200):
        problem = problem_of(x, rng.gamma(shape * w, 1 / w), Gamma(1.0), weights=w)
        point = estimate(Ridge(), problem, 1e-6).point
        p_values.append(overdispersion(problem.under(Gamma()), point, 398)[0])
    assert 0.01 <= np.mean(np.array(p_values) < 0.05) <= 0.09
    assert np.median(p_values) == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("given", [{}, {"tau": 1}])
def test_wide_data_find_a_finite_shape_and_the_columns_that_matter(given):
    x = np.random.default_rng(0).normal(size=(80, 100))
    y = np.random.default_rng(1).gamma(5, np.exp(x[:, 0] - x[:, 1]))
    result = br.compare(x, y, penalty="lasso", **given, **QUICK)
    table = result.summary()
    assert result.check.passed and 2.5 < result.dispersion < 15 and "pilot" in result.report("full")
    assert table.loc["x0", "confidence_low"] > 0.5 and table.loc["x1", "confidence_high"] < -0.5


def test_dask_gives_the_same_estimate_and_confidence_interval():
    table = dd.from_pandas(FRAME, npartitions=3)
    ours, theirs = (
        br.compare(each[list("abc")], each["cost"], 1, **QUICK).summary() for each in (table, FRAME)
    )
    same = ["estimate", "confidence_low", "confidence_high"]
    assert_allclose(ours[same], theirs[same], rtol=1e-6)
    assert_allclose(ours["sd"], theirs["sd"], rtol=0.2)


def test_the_estimator_predicts_the_mean_and_the_spread():
    model = br.BayesRidgeRegressor(family="gamma").fit(X, COST)
    mean, sd = model.predict(X, return_std=True)
    assert_allclose(mean, np.exp(model.intercept_ + X @ model.coef_))
    assert np.median(sd / mean) == pytest.approx(3**-0.5, rel=0.2)


def test_a_study_and_the_check_plots_simulate_gamma_responses():
    options = {"true_dispersion": 3, "repeats": 20, "confidence": "ml"}
    study = br.coverage(X, tau=1, true_beta=[0.8, -0.6, 0.4], **options, **QUICK)
    assert study.table["confidence"].mean() > 0.85
    result = br.compare(X, COST, 1, **QUICK)
    (dots,) = (line for line in result.plot_residuals().lines if line.get_label() == "rows")
    assert len(scores := dots.get_ydata()) == len(X)
    assert stats.kstest(scores, "norm").pvalue > 0.05


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.where(np.arange(90) == 7, 0, COST), {}, r"values of 0 or less.*\b7\b.*is positive"),
        (np.where(np.arange(90) == 9, -1, COST), {}, r"values of 0 or less.*\b9\b"),
        (COST, {"sigma": 1}, 'sigma belongs to family="gaussian"'),
        (COST, {"exposure": COST}, "exposure"),
        (COST, {"confidence": "firth"}, "firth"),
    ],
)
def test_what_a_gamma_model_cannot_take_is_refused(y, options, message):
    with pytest.raises(ValueError, match=message):
        br.compare(X, y, **options, **QUICK)


def test_a_model_of_log_y_gives_ratios_of_geometric_means(tmp_path):
    result = br.compare("np.log(cost) ~ a + b + c", FRAME, errors="model")
    ratios = result.summary(exponentiate=True)
    limits = np.exp(sm.OLS(np.log(COST), with_ones(X)).fit().conf_int())
    assert_allclose(ratios[["confidence_low", "confidence_high"]], limits)
    assert "geometric mean ratio" in result.plot_intervals(exponentiate=True).get_xlabel()
    result.save(path := tmp_path / "costs.nc")
    assert_allclose(br.load(path, allow_formula=True).summary(exponentiate=True), ratios)
    with pytest.raises(ValueError, match="has neither"):
        br.compare("np.log10(cost) ~ a", FRAME).summary(exponentiate=True)


def test_the_scale_of_precisions_does_not_matter():
    rng = np.random.default_rng(0)
    X, w = rng.normal(size=(80, 2)), rng.uniform(1, 3, 80)
    y, tables = rng.gamma(2 * w, np.exp(0.5 * X[:, 0]) / w), []
    for scale in (1, 1e6):
        result = br.compare(X, y, family="gamma", weights=scale * w, weight_kind="precision")
        tables.append(result.predict(X[:3], weights=scale))
    np.testing.assert_allclose(*tables, rtol=0.04)
