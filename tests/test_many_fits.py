from dataclasses import replace

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayesridge.comparison.pairs import read_pair
from bayesridge.frequentist.intervals import nodewise, nodewise_together
from bayesridge.frequentist.intervals.nodewise import Nodewise
from bayesridge.frequentist.intervals.sampling import Noise
from bayesridge.frequentist.penalties import (
    base,
    elastic_net_kernel,
    group_lasso,
    group_solver,
    homotopy,
    lasso_kernel,
    shared_refits,
)
from bayesridge.ground import compiled
from bayesridge.ground.parallel import computing
from bayesridge.inputs.prepare import prepare
from tests.plain import simulate


def refit_gap(X, y, l1_ratio, count, monkeypatch):
    """The worst violation of the optimality conditions among refits, as a share of λ."""
    problem = prepare(X, y, 1).problem
    penalty, A = read_pair("elastic_net", l1_ratio=l1_ratio).penalty, problem.design.A
    solution = base.solve(penalty, problem, 0.01 * np.abs(problem.y @ A).max())
    monkeypatch.setattr(f"{type(penalty).__module__}.refit", lambda _, __, solver, ___: solver)
    ys = problem.y + np.random.default_rng(0).normal(size=(count, len(A)))
    thetas, converged = penalty.sampling(problem, solution, Noise(1, True, count, 0))(ys)
    assert converged
    gap = penalty.shape(problem.design).gap((ys - thetas @ A.T) @ A, thetas, solution.lam)
    return gap.max() / solution.lam


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("share", [0.03, 1e-3])
def test_shared_refits_equal_separate_fits(l1_ratio, share):
    X, y = simulate(150, 60)
    problem = prepare(X * np.geomspace(0.1, 10, 60), y, 1, standardize=False).problem
    penalty = read_pair("elastic_net", l1_ratio=l1_ratio).penalty
    solution = base.solve(penalty, problem, share * base.largest_lam(penalty, problem))
    ys = problem.y + np.random.default_rng(0).normal(size=(20, len(problem.y)))
    separate = np.array(
        [base.solve(penalty, replace(problem, y=y), solution.lam).theta for y in ys]
    )
    assert ((separate == 0) != (solution.theta == 0)).any()
    solver = shared_refits.shared(problem, penalty.shape(problem.design), solution, None, None)
    assert_allclose(solver(ys)[0], separate, rtol=1e-8, atol=0)


@pytest.mark.parametrize("l1_ratio", [1, 0.8])
@pytest.mark.parametrize("trouble", [None, "twins", "few columns", "no room"])
def test_wide_refits_followed_from_the_estimate_equal_separate_fits(l1_ratio, trouble, monkeypatch):
    X, y = simulate(70, 300)
    X = X * np.geomspace(0.5, 2, 300)
    if trouble == "twins":
        X[:, 200:250] = X[:, 250:]
    monkeypatch.setattr(homotopy, "_NEAR", 1 if trouble == "few columns" else homotopy._NEAR)
    monkeypatch.setattr(homotopy, "_SWEEPS", 0 if trouble == "no room" else homotopy._SWEEPS)
    problem, masks, solve = prepare(X, y, 1, standardize=False).problem, [], homotopy.Homotopy.solve
    monkeypatch.setattr(
        homotopy.Homotopy, "solve", lambda *a: masks.append((out := solve(*a))[1]) or out
    )
    penalty, A = read_pair("elastic_net", l1_ratio=l1_ratio).penalty, problem.design.A
    solution = base.solve(penalty, problem, 2e-3 * base.largest_lam(penalty, problem))
    monkeypatch.setattr(f"{type(penalty).__module__}.refit", lambda _, __, solver, ___: solver)
    ys = problem.y + np.random.default_rng(0).normal(0, 0.3, (30, len(A)))
    thetas, converged = penalty.sampling(problem, solution, Noise(0.3, True, 30, 0))(ys)
    separate = np.array(
        [base.solve(penalty, replace(problem, y=y), solution.lam).theta for y in ys]
    )
    assert converged and ((separate == 0) != (solution.theta == 0)).any(axis=1).all()
    assert_allclose(thetas @ A.T, separate @ A.T, atol=1e-8)
    if trouble != "twins":  # which may share their sum in any way
        assert_allclose(thetas, separate, atol=1e-7)
        assert np.array_equal(thetas == 0, separate == 0)
        assert (masks[0].mean() > 0.9) == (trouble is None)


@pytest.mark.parametrize("kind", ["tall", "dependent", "wide"])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 1e-3])
def test_every_refit_is_optimal(kind, l1_ratio, monkeypatch):
    X, y = simulate(20, 300) if kind == "wide" else simulate(100, 55)
    if kind == "dependent":
        X = np.column_stack([X, X[:, 3:9] + X[:, 9:15], X[:, :2]])
    assert refit_gap(X, y, l1_ratio, 30, monkeypatch) < 1e-10


@pytest.mark.parametrize("shape", [(150, 80), (40, 200)])
def test_group_refits_begun_together_equal_separate_fits(shape, monkeypatch):
    X, y = simulate(*shape)
    X = X * np.repeat(np.geomspace(0.3, 3, shape[1] // 4), 4)
    X[:, 5] = X[:, 4]
    problem = prepare(X, y, 1, standardize=False).problem
    groups = {g: list(range(g, g + 4)) for g in range(0, shape[1], 4)}
    penalty = read_pair("group_lasso", column_groups=groups).penalty
    solution = base.solve(penalty, problem, 2e-3 * base.largest_lam(penalty, problem))
    assert np.count_nonzero(solution.theta) >= group_solver._MANY
    monkeypatch.setattr(group_lasso, "refit", lambda _, __, solver, ___: solver)
    ys = problem.y + np.random.default_rng(0).normal(size=(10, len(problem.y)))
    thetas, converged = penalty.sampling(problem, solution, None)(ys)
    separate = [base.solve(penalty, replace(problem, y=y), solution.lam).theta for y in ys]
    assert converged and np.array_equal(thetas == 0, np.array(separate) == 0)
    assert_allclose(thetas, separate, atol=1e-7)


@pytest.mark.parametrize("most_products", [0, 1000])
def test_nodewise_scores_are_the_same_together_and_apart(most_products, monkeypatch):
    X, y = simulate(110, 200)
    X[:, 1], X[:, 2] = X[:, 0], X[:, 3] - X[:, 4]
    design, alone, regress = prepare(X, y, 2).design, [], Nodewise._regress
    monkeypatch.setattr(Nodewise, "_regress", lambda *a: alone.append(1) or regress(*a))
    monkeypatch.setattr(nodewise, "_BRIEF", 0)
    monkeypatch.setattr(nodewise_together, "_MOST_PRODUCTS", most_products)
    together = Nodewise(design).own
    assert together.converged and len(alone) < 150
    monkeypatch.setattr(nodewise, "_LARGE", np.inf)
    assert_allclose(together.scores, Nodewise(design).own.scores, rtol=0, atol=1e-11)
    assert np.isnan(together.scores[:2]).all() and np.isfinite(together.scores[5:]).all()


@pytest.mark.parametrize(("kernel", "l1_ratio"), [(lasso_kernel, 1), (elastic_net_kernel, 0.9)])
def test_long_work_pauses_and_resumes(kernel, l1_ratio, monkeypatch):
    pauses = []
    monkeypatch.setattr(kernel, "advance", pauses.append)
    assert refit_gap(*simulate(150, 400), l1_ratio, 300, monkeypatch) < 1e-10
    assert len(pauses) > 2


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
