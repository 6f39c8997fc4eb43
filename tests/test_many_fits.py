from dataclasses import replace

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayesridge.comparison.pairs import read_pair
from bayesridge.frequentist.intervals import nodewise
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.intervals.sampling import Noise
from bayesridge.frequentist.penalties import base, group_lasso, homotopy, lasso, splitting
from bayesridge.ground import compiled
from bayesridge.ground.parallel import computing
from bayesridge.inputs.prepare import prepare
from tests.plain import simulate


def refits(penalty, problem, solution, ys, monkeypatch):
    """A θ for each row of ``ys``, from the solver of the sampling intervals."""
    for module in lasso, group_lasso:
        monkeypatch.setattr(module, "refit", lambda _, __, solver, ___: solver)
    thetas, converged = penalty.sampling(
        problem, solution, Noise(np.std(ys - problem.y), True, 0, 0)
    )(ys)
    assert converged
    return thetas


def separate_fits(penalty, problem, lam, ys):
    return np.array([base.solve(penalty, replace(problem, y=y), lam).theta for y in ys])


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("share", [0.03, 1e-3])
def test_shared_refits_equal_separate_fits(l1_ratio, share, monkeypatch):
    X, y = simulate(150, 60)
    problem = prepare(X * np.geomspace(0.1, 10, 60), y, 1, standardize=False).problem
    penalty = read_pair("elastic_net", l1_ratio=l1_ratio).penalty
    solution = base.solve(penalty, problem, share * base.largest_lam(penalty, problem))
    ys = problem.y + np.random.default_rng(0).normal(size=(20, len(problem.y)))
    separate = separate_fits(penalty, problem, solution.lam, ys)
    assert ((separate == 0) != (solution.theta == 0)).any()
    assert_allclose(
        refits(penalty, problem, solution, ys, monkeypatch), separate, rtol=1e-8, atol=0
    )


@pytest.mark.parametrize("l1_ratio", [1, 0.8])
@pytest.mark.parametrize("trouble", [None, "twins", "few columns", "no room"])
def test_wide_refits_equal_separate_fits(l1_ratio, trouble, monkeypatch):
    X, y = simulate(70, 300)
    X = X * np.geomspace(0.5, 2, 300)
    if trouble == "twins":
        X[:, 200:250] = X[:, 250:]
    monkeypatch.setattr(homotopy, "_NEAR", 1 if trouble == "few columns" else homotopy._NEAR)
    monkeypatch.setattr(homotopy, "_SWEEPS", 0 if trouble == "no room" else homotopy._SWEEPS)
    plans, plan = [], lasso.homotopy_starts
    monkeypatch.setattr(lasso, "homotopy_starts", lambda *a: plans.append(plan(*a)) or plans[0])
    problem = prepare(X, y, 1, standardize=False).problem
    penalty, A = read_pair("elastic_net", l1_ratio=l1_ratio).penalty, problem.design.A
    solution = base.solve(penalty, problem, 2e-3 * base.largest_lam(penalty, problem))
    ys = problem.y + np.random.default_rng(0).normal(0, 0.3, (30, len(A)))
    thetas = refits(penalty, problem, solution, ys, monkeypatch)
    separate = separate_fits(penalty, problem, solution.lam, ys)
    assert ((separate == 0) != (solution.theta == 0)).any(axis=1).all()
    assert_allclose(thetas @ A.T, separate @ A.T, atol=1e-8)
    if trouble != "twins":  # which may share their sum in any way
        assert_allclose(thetas, separate, atol=1e-7)
        assert np.array_equal(thetas == 0, separate == 0)
        is_exact = np.abs(plans[0](ys) - separate).max(axis=1) < 1e-7
        assert (is_exact.mean() > 0.9) == (trouble is None)


@pytest.mark.parametrize("kind", ["tall", "dependent", "wide", "large"])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 1e-3])
def test_every_refit_is_optimal(kind, l1_ratio, monkeypatch):
    X, y = simulate(*{"wide": (20, 300), "large": (150, 400)}.get(kind, (100, 55)))
    if kind == "dependent":
        X = np.column_stack([X, X[:, 3:9] + X[:, 9:15], X[:, :2]])
    problem = prepare(X, y, 1).problem
    penalty, A = read_pair("elastic_net", l1_ratio=l1_ratio).penalty, problem.design.A
    solution = base.solve(penalty, problem, 0.01 * np.abs(problem.y @ A).max())
    ys = problem.y + np.random.default_rng(0).normal(size=(30, len(A)))
    thetas = refits(penalty, problem, solution, ys, monkeypatch)
    gap = penalty.shape(problem.design).gap((ys - thetas @ A.T) @ A, thetas, solution.lam)
    assert gap.max() < 1e-10 * solution.lam


@pytest.mark.parametrize("shape", [(150, 80), (40, 200)])
def test_group_refits_begun_together_equal_separate_fits(shape, monkeypatch):
    X, y = simulate(*shape)
    X = X * np.repeat(np.geomspace(0.3, 3, shape[1] // 4), 4)
    X[:, 5] = X[:, 4]
    problem = prepare(X, y, 1, standardize=False).problem
    groups = {g: list(range(g, g + 4)) for g in range(0, shape[1], 4)}
    penalty = read_pair("group_lasso", column_groups=groups).penalty
    solution = base.solve(penalty, problem, 2e-3 * base.largest_lam(penalty, problem))
    assert np.count_nonzero(solution.theta) >= splitting.MANY
    ys = problem.y + np.random.default_rng(0).normal(size=(10, len(problem.y)))
    thetas = refits(penalty, problem, solution, ys, monkeypatch)
    separate = separate_fits(penalty, problem, solution.lam, ys)
    assert np.array_equal(thetas == 0, separate == 0)
    assert_allclose(thetas, separate, atol=1e-7)


@pytest.mark.parametrize("long", [0, 1000])
def test_nodewise_scores_are_the_same_together_and_apart(long, monkeypatch):
    X, y = simulate(110, 200)
    X[:, 1], X[:, 2] = X[:, 0], X[:, 3] - X[:, 4]
    design = prepare(X, y, 2).design
    monkeypatch.setattr(nodewise, "_LONG", long)
    monkeypatch.setattr(nodewise, "MANY", 0)
    together = Nodewise(design).own
    monkeypatch.setattr(nodewise, "MANY", np.inf)
    apart = Nodewise(design).own
    assert together.converged and apart.converged
    assert_allclose(together.scores, apart.scores, rtol=0, atol=1e-11)
    assert np.isnan(together.scores[:2]).all() and np.isfinite(together.scores[5:]).all()


def test_compiling_is_announced_once_and_only_with_progress(monkeypatch, capsys):
    def compile_one(progressbar):
        def double(x):
            return 2 * x

        double.__module__ = compiled.__name__
        with computing(progressbar):
            numba.njit(double)(1)
        return capsys.readouterr().err

    monkeypatch.setattr(compiled._NOTICE, "given", False)
    said = ["Compiling" in compile_one(progressbar) for progressbar in (False, True, True)]
    assert said == [False, True, False]
