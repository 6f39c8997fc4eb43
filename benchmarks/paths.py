"""Paths of every penalty."""

import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeCV, lasso_path

import bayesridge as br
from bayesridge.ground.arrays import Array
from benchmarks.common import Row, data_file, faster, installed, medians, synthetic, timed

KKT = 1e-8


def kkt(X: Array, y: Array, lams: Array, betas: Array, l1_ratio: float = 1.0) -> float:
    """The worst violation as a share of λ·l1_ratio. ``betas`` has a column for each λ."""
    pull = (X.T @ (y[:, None] - X @ betas) / lams - (1 - l1_ratio) * betas) / l1_ratio
    return float(np.where(betas == 0, np.abs(pull) - 1, np.abs(pull - np.sign(betas))).max())


def glmnet(X: Array, y: Array, lams: Array, threshold: float) -> tuple[str, float | None]:
    script = Path(__file__).with_name("glmnet.R")
    probe = ["Rscript", "-e", "library(glmnet)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        return "glmnet", None
    with tempfile.TemporaryDirectory() as folder:
        for name, values in {"X": X.T, "y": y, "lams": lams}.items():
            np.ascontiguousarray(values).tofile(Path(folder, name))
        command = [
            "Rscript",
            script,
            folder,
            *map(str, (*X.shape, threshold, 1 if X.size > 1e6 else 3)),
        ]
        took = float(subprocess.run(command, capture_output=True, check=True).stdout)
        betas = np.fromfile(Path(folder, "beta")).reshape(len(lams), -1).T
    return f"glmnet (KKT {kkt(X, y, lams, betas):.0e})", took


def loosest(solve: Callable[[float], Array], error: Callable[[Array], float]) -> float:
    """The peer's loosest tolerance that reaches our accuracy. If none does, a quick, loose one."""
    return next((tol for tol in 10.0 ** -np.arange(6, 15) if error(solve(tol)) <= KKT), 1e-6)


def lasso_race(name: str, X: Array, y: Array, peers: list[str]) -> Row:
    y = y - y.mean()
    lams = np.geomspace(1, 0.01, 100) * np.abs(y @ X).max()
    fortran, error = np.asfortranarray(X), partial(kkt, X, y, lams)

    def ours() -> Array:
        return br.penalty_path(X, y, penalty="lasso", lams=lams).estimate.to_numpy().T

    def sklearn(tolerance: float) -> Array:
        return lasso_path(fortran, y, alphas=lams / len(y), tol=tolerance, max_iter=10**6)[1]

    def celer(tolerance: float) -> Array:
        from celer import celer_path

        return celer_path(fortran, y, "lasso", alphas=lams / len(y), tol=tolerance)[1]

    assert error(ours()) <= KKT
    calls, times = {}, {}
    for peer, module, solve in (("scikit-learn", "sklearn", sklearn), ("celer", "celer", celer)):
        if peer in peers and installed(module):
            tolerance = loosest(solve, error)
            calls[f"{peer} (KKT {error(solve(tolerance)):.0e})"] = partial(solve, tolerance)
        elif peer in peers:
            times[peer] = None
    mine, *others = medians(ours, *calls.values(), repeats=9)
    times |= dict(zip(calls, others, strict=True))
    if "glmnet" in peers:
        times |= dict([glmnet(X, y, lams, 1e-12)])
    return faster(f"Lasso path, {name} (KKT {error(ours()):.0e})", mine, times)


def elastic_net_race(name: str, X: Array, y: Array, l1_ratio: float = 0.5) -> Row:
    """Against our own lasso. Each path runs from its empty fit down to a hundredth of that λ."""
    y = y - y.mean()
    lams = np.geomspace(1, 0.01, 100) * np.abs(y @ X).max()

    def lasso() -> Array:
        return br.penalty_path(X, y, penalty="lasso", lams=lams).estimate.to_numpy().T

    def net() -> Array:
        path = br.penalty_path(X, y, penalty="elastic_net", l1_ratio=l1_ratio, lams=lams / l1_ratio)
        return path.estimate.to_numpy().T

    error = kkt(X, y, lams / l1_ratio, net(), l1_ratio)
    assert error <= KKT
    mine, peer = medians(net, lasso, repeats=9)
    work = f"Elastic-net path, `l1_ratio={l1_ratio}`, {name} (KKT {error:.0e})"
    return faster(work, mine, {"our lasso": peer})


def group_race(n: int, p: int, size: int) -> Row:
    """Adjacent groups of one size, at 30 λ. The gap is a share of a group's bound."""
    X, y = synthetic(n, p)
    y, fortran, root = y - y.mean(), np.asfortranarray(X), np.sqrt(size)
    groups = {g: [f"x{j}" for j in range(g, g + size)] for g in range(0, p, size)}
    top = np.linalg.norm((y @ X).reshape(-1, size), axis=1).max() / root
    lams = np.geomspace(1, 0.01, 30) * top

    def error(betas: Array) -> float:
        pull = (X.T @ (y[:, None] - X @ betas) / lams / root).reshape(-1, size, len(lams))
        norms = np.linalg.norm(blocks := betas.reshape(pull.shape), axis=1, keepdims=True)
        apart = np.linalg.norm(pull - blocks / np.where(norms > 0, norms, 1), axis=1)
        return float((apart - (norms[:, 0] == 0)).max())

    def ours() -> Array:
        path = br.penalty_path(X, y, penalty="group_lasso", column_groups=groups, lams=lams)
        return path.estimate.to_numpy().T

    def skglm(tolerance: float) -> Array:
        from skglm import GroupLasso

        options = {"fit_intercept": False, "warm_start": True, "max_iter": 1000}
        model = GroupLasso(size, weights=np.full(len(groups), root), tol=tolerance, **options)
        fits = (model.set_params(alpha=lam / n).fit(fortran, y).coef_.copy() for lam in lams)
        return np.column_stack(list(fits))

    assert error(ours()) <= KKT
    work = f"Group lasso path, {n:,} × {p:,} in groups of {size} (KKT {error(ours()):.0e})"
    if not installed("skglm"):
        return faster(work, medians(ours)[0], {"skglm": None})
    peer = partial(skglm, KKT * lams[-1] / n * root)
    name = f"skglm (KKT {error(peer()):.0e})"
    return faster(work, medians(ours)[0], {name: timed(peer)[0]})


def ridge_race(n: int, p: int) -> Row:
    X, y = synthetic(n, p)
    lams = np.geomspace(1e-1, 1e6, 100)

    def ours() -> float:
        path = br.penalty_path(X, y, lams=lams)
        assert path.estimate.shape == (100, p)
        return path.criteria["loo"].idxmin()

    def theirs() -> float:
        return RidgeCV(alphas=lams).fit(X, y).alpha_

    once, alpha = timed(theirs)
    assert ours() == alpha
    mine, peer = (*medians(ours), once) if n > p else medians(ours, theirs, repeats=7)
    work = f"Ridge path with every closed-form criterion, {n:,} × {p:,}"
    return faster(work, mine, {"`RidgeCV`": peer})


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore")  # peers complain at tight tolerances; their KKT is reported
    yield lasso_race("100,000 × 200", *synthetic(100_000, 200), ["scikit-learn"])
    if riboflavin := data_file("riboflavin.csv.gz", "y"):
        yield lasso_race("riboflavin", *riboflavin, ["celer", "glmnet"])
    yield lasso_race("500 × 20,000", *synthetic(500, 20_000), ["glmnet"])
    yield elastic_net_race("100,000 × 200", *synthetic(100_000, 200))
    if riboflavin:
        yield elastic_net_race("riboflavin", *riboflavin)
        yield elastic_net_race("riboflavin", *riboflavin, l1_ratio=0.01)
    yield elastic_net_race("500 × 20,000", *synthetic(500, 20_000))
    yield group_race(5_000, 200, 5)
    yield group_race(200, 2_000, 10)
    yield ridge_race(100_000, 200)
    yield ridge_race(500, 20_000)
