import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import bayesridge as br
from tests.plain import dense_ridge, simulate, with_ones
from tests.results import CASES, case, lines, quietly, response

X, y = simulate(30, 3)


def best_over_intercepts(data, etas, dispersion):
    """For each row of etas, the top of parabolas through SciPy's log-likelihood."""
    for _ in range(4):
        left, middle, right = (
            response(data, etas + lift, dispersion).logpmf(data.y) @ data.weights
            for lift in (-1e-3, 0, 1e-3)
        )
        etas = etas + (5e-4 * (right - left) / (2 * middle - left - right))[:, None]
    return middle


@pytest.mark.parametrize("name", CASES)
def test_the_slices_multiply_and_peak_at_the_estimate(name):
    data, result = case(name)
    for j, term in enumerate(["x0", "x1"]):
        drawn, row = lines(result.plot_update(term)), result.summary().loc[term]
        grid, posterior = drawn["posterior"]
        x = data.X[:, j] - np.average(
            data.X[:, j], weights=data.weights * (data.trials is None or data.trials)
        )
        eta = data.eta(result.intercept, result.estimate.to_numpy())
        etas = eta + np.outer(grid - row["estimate"], x)
        if data.family == "gaussian":
            expected = response(data, etas, result.sigma).logpdf(data.y).sum(axis=1)
        else:
            expected = best_over_intercepts(data, etas, result.dispersion)
        # Outside least squares the intercept is interpolated between some of the grid's points.
        close = 1e-9 if data.family == "gaussian" else 1e-5
        assert_allclose(drawn["likelihood"][1], np.exp(expected - expected.max()), atol=close)
        assert drawn["estimate"][0] == row["estimate"]
        assert drawn["OLS" if data.family == "gaussian" else "ML"][0] == row["confidence_estimate"]
        if result.check is None:
            assert "mode" not in drawn
            continue
        product = drawn["prior"][1] * drawn["likelihood"][1]
        assert_allclose(posterior, product / product.max(), atol=1e-9)
        assert grid[posterior.argmax()] == pytest.approx(row["estimate"], abs=1e-7)
        assert drawn["mode"][0] == row["mode"]


def test_the_horseshoes_curve_is_its_integral_over_the_local_scale():
    result = quietly(X, y, prior="horseshoe", tau=0.3, lam=1)
    slab = 2.5 * y.std() / np.median(X.std(axis=0))
    grid, height = lines(result.plot_update("x0"))["prior"]

    def density(slope):
        def given(local):
            sd = ((0.3 * local) ** -2 + slab**-2) ** -0.5
            return np.exp(-((slope / sd) ** 2) / 2) / sd / (1 + local**2)

        return integrate.quad(given, 0, np.inf)[0]

    some = np.flatnonzero(grid > 0.1)[::60]
    ratios = height[some] / [density(slope) for slope in grid[some]]
    assert len(some) > 4 and np.ptp(ratios) < 1e-5 * ratios.mean()


def test_ridges_densities_are_exact():
    def covariance_and_mean(sigma):
        mean, W, _ = dense_ridge(X, y, sigma**2 / 4)
        return sigma**2 * W, mean

    covariance, mean = covariance_and_mean(1.5)
    known = br.compare(X, y, tau=2, sigma=1.5)
    for j, ax in enumerate(known.plot_posterior(), 1):
        grid, height = ax.lines[0].get_xydata().T
        assert_allclose(height, stats.norm.pdf(grid, mean[j], covariance[j, j] ** 0.5), rtol=1e-9)
    x, height = known.plot_update("x1").collections[0].get_paths()[0].vertices.T
    expected = np.exp(-((x - mean[2]) ** 2) / 2 / covariance[2, 2])
    assert_allclose(height[height > 0], expected[height > 0], rtol=1e-3)

    grid, height = br.compare(X, y, tau=2).plot_posterior("x0")[0].lines[0].get_xydata().T
    total, mixed, Z = 0, 0, with_ones(X)
    for sigma in np.linspace(0.3, 3, 200):
        covariance, mean = covariance_and_mean(sigma)
        misfit = ((y - Z @ mean) ** 2).sum() / sigma**2 + mean[1:] @ mean[1:] / 4
        weight = sigma**-30 * np.exp(-misfit / 2) * np.linalg.det(covariance) ** 0.5
        weight *= (1 + (sigma / y.std()) ** 2 / 4) ** -2.5
        total += weight
        mixed += weight * stats.norm.pdf(grid, mean[1], covariance[1, 1] ** 0.5)
    assert_allclose(height, mixed / total, rtol=1e-5)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_dask_rows_give_the_same_slice_and_the_other_plots_refuse_them(family):
    counts, options = np.abs(y).round(), {"family": family, "lam": 3}
    result = quietly(da.from_array(X, (10, 3)), da.from_array(counts, 10), **options)
    grid, height = lines(result.plot_update("x0"))["posterior"]
    whole = lines(quietly(X, counts, **options).plot_update("x0"))["posterior"]
    assert_allclose(height, np.interp(grid, *whole), atol=2e-3)
    assert ("quadratic approximation" in result.methods()) == (family == "poisson")
    for plot in ("plot_residuals", "plot_prior_predictive", "plot_calibration"):
        with pytest.raises(ValueError, match=f"{plot} needs the rows in memory"):
            getattr(result, plot)()


def test_a_distant_ols_is_pointed_to_and_bad_terms_are_refused(survey):
    twins = np.column_stack([X[:, 0], X[:, 0] + 1e-3 * X[:, 1]])
    legend = quietly(twins, y, lam=2).plot_update("x0").get_legend()
    assert legend.get_texts()[-1].get_text().endswith("off the axis")
    result = quietly(survey[["a", "region"]].assign(one=1.0), survey["y"], lam=1)
    for term, message in (("region", "one slope"), ("one", "left out"), ("b", "term")):
        with pytest.raises(ValueError, match=message):
            result.plot_update(term)
