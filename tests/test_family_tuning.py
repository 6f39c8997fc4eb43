import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.model_selection import KFold

from bayesridge.frequentist.families.binomial import Binomial
from bayesridge.frequentist.families.estimate import path
from bayesridge.frequentist.families.negative_binomial import NegativeBinomial
from bayesridge.frequentist.families.poisson import Poisson
from bayesridge.frequentist.families.screening import LOOSE, TIGHT
from bayesridge.frequentist.penalties.base import default_lams
from bayesridge.frequentist.penalties.lasso import Lasso
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.frequentist.tuning.choice import choose
from bayesridge.frequentist.tuning.criteria import Curves, Tuning
from bayesridge.frequentist.tuning.crossval import Folds, UndefinedError
from tests.family_cases import (
    FAMILIES,
    betas,
    estimate,
    in_pieces,
    log_density,
    model_of,
    problem_of,
    simulated,
)
from tests.reference import logistic

LAMS = np.array([30.0, 3.0])


def curves_of(penalty, problem, lams=None, folds=4):
    splits = list(KFold(folds).split(np.arange(problem.design.n)))
    model = model_of(problem)
    tuning = Tuning(penalty, model, lambda: Folds(splits, 1.0), 1.0, problem.family.unknowns)
    return Curves(tuning, default_lams(penalty, tuning.problem) if lams is None else lams)


def test_cross_validation_rescales_in_each_fold_as_a_scikit_learn_loop_does():
    X, y, _, _ = simulated(Binomial())
    curves = curves_of(Ridge(), problem_of(X, y, Binomial(), 2, True), LAMS)
    errors = np.empty((4, 2))
    for k, (train, test) in enumerate(KFold(4).split(X)):
        Z = (X - X[train].mean(axis=0)) / X[train].std(axis=0)
        for i, lam in enumerate(LAMS):
            model = logistic(0.75 * lam, solver="newton-cholesky", tol=1e-12)
            eta = model.fit(Z[train], y[train]).decision_function(Z[test])
            errors[k, i] = -2 * log_density(Binomial(), y[test], eta).mean()
    np.testing.assert_allclose(curves["cv"], errors.mean(axis=0), rtol=1e-7)
    np.testing.assert_allclose(curves["cv_se"], stats.sem(errors), rtol=1e-6)


@pytest.mark.parametrize(("tolerance", "error"), [(TIGHT, 1e-10), (LOOSE, 1e-7)])
@pytest.mark.parametrize("family", [Binomial(), Poisson()])
def test_reweighting_along_a_close_grid_agrees_with_the_compiled_route(family, tolerance, error):
    X, y, _, _ = simulated(family)
    problem, lams = problem_of(X, y, family, 1), np.r_[np.geomspace(30, 1, 25), 1, 1e-3]
    found = path(Lasso(), in_pieces(problem), lams, tolerance).thetas
    expected = path(Lasso(), problem, lams).thetas
    np.testing.assert_allclose(found, expected, rtol=0, atol=error)
    assert ((found == 0) == (expected == 0)).all()


@pytest.mark.parametrize("shape", [(60, 4), (40, 60)])
@pytest.mark.parametrize("family", FAMILIES)
def test_approximate_leave_one_out_is_near_the_refits(family, shape):
    X, y, offset, w = simulated(family, *shape)
    problem = problem_of(X, y, family, 2, offset=offset, weights=w)
    lams = np.array([100.0])
    # These folds scale λ by their share of the weight, which is nearly all of it.
    exact = curves_of(Ridge(), problem, lams, folds=shape[0])
    optimism = exact["cv"] - exact["rss"] / shape[0]
    assert abs(exact["loo"] - exact["cv"]) < 0.15 * optimism
    assert curves_of(Ridge(), in_pieces(problem), lams)["loo"] == pytest.approx(exact["loo"], 1e-9)


def test_the_evidence_is_near_its_integral():
    X, y, offset, _ = simulated(Poisson(), 200, 3)
    curves = curves_of(Ridge(), problem_of(X[:, :1], y, Poisson(), 2, offset=offset), LAMS)
    fit = curves.fits
    for i, lam in enumerate(LAMS):
        level, slope = betas(fit.problem, fit.phis[:, i], fit.thetas[:, i])
        grid = np.linspace(-0.4, 0.4, 81)
        a, b = (values.ravel() for values in np.meshgrid(grid, grid / X[:, 0].std()))
        eta = offset + (level + a - b * X[:, 0].mean())[:, None] + np.outer(slope + b, X[:, 0])
        joint = log_density(Poisson(), y, eta).sum(1) + stats.norm.logpdf(slope + b, 0, lam**-0.5)
        integral = special.logsumexp(joint) + np.log(0.01**2 / X[:, 0].std())
        assert curves["log_evidence"][i] == pytest.approx(integral, abs=0.01)


def test_aic_and_bic_count_the_active_columns_and_a_learned_dispersion():
    X, y, _, _ = simulated(NegativeBinomial(2.0))
    curves = curves_of(Lasso(), problem_of(X, y, NegativeBinomial()), LAMS)
    fits = curves.fits
    family, beta = fits.problem.family, betas(fits.problem, fits.phis, fits.thetas)
    misfit = -2 * log_density(family, y[:, None], beta[0] + X @ beta[1:]).sum(axis=0)
    k = np.count_nonzero(beta, axis=0) + 1
    np.testing.assert_allclose(curves["aic"], misfit + 2 * k)
    np.testing.assert_allclose(curves["bic"], misfit + np.log(120) * k)
    assert 1 < family.dispersion < 4


@pytest.mark.parametrize("criterion", ["loo", "log_evidence", "aic", "cv"])
def test_ridge_chooses_the_optimum_between_grid_points(criterion):
    problem = problem_of(*simulated(Binomial())[:2], Binomial(), 2, True)
    choice = choose(curves_of(Ridge(), problem), criterion)
    near = curves_of(Ridge(), problem, choice.lam * np.array([0.99, 1, 1.01]))[criterion]
    assert np.argmin(-near if criterion == "log_evidence" else near) == 1 and not choice.warnings


def test_the_lassos_grid_starts_where_the_first_column_enters():
    X, y, offset, _ = simulated(Poisson())
    problem = problem_of(X, y, Poisson(), offset=offset, unpenalized=[1])
    curves = curves_of(Lasso(), problem)
    assert not estimate(Lasso(), problem, curves.lams[0]).solution.theta.any()
    assert estimate(Lasso(), problem, curves.lams[0] * 0.9999).solution.theta.any()
    assert choose(curves, "cv_1se").lam > choose(curves, "cv").lam


def test_a_fold_that_separates_is_left_out_with_a_warning():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=40), "rare": np.arange(40) % 10 == 0}).astype(float)
    y = rng.poisson(np.exp(1 + X.x)) * (1 - X.rare)
    y[0] = 2
    curves = curves_of(Lasso(), problem_of(X, y, Poisson(), unpenalized=["rare"]))
    choice = choose(curves, "cv")
    assert choice.folds == 3 and "1 of 4 folds" in choice.warnings[0]
    assert "'rare'" in choice.warnings[0]


@pytest.mark.parametrize(
    ("criterion", "reason"),
    [("cp", "Gaussian"), ("gcv", "Gaussian"), ("loo", "only for ridge"), ("cv_1se", "Dask")],
)
def test_what_is_not_defined_says_so(criterion, reason):
    problem = in_pieces(problem_of(*simulated(Binomial())[:2], Binomial()))
    with pytest.raises(UndefinedError, match=reason):
        choose(curves_of(Lasso(), problem, LAMS), criterion)
