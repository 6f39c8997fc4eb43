"""Logistic and count regression: cross-validation against cv.glmnet, and the debiased coverage.

``python -m benchmarks.families [repeats]`` prints the coverage of 95% debiased intervals. X has
200 rows and 300 Gaussian columns with correlation 0.5^|j − k|, of which four matter.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bayesridge.comparison.pairs import read_family
from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.binomial import Binomial
from bayesridge.frequentist.families.debiasing import debiased
from bayesridge.frequentist.families.negative_binomial import NegativeBinomial
from bayesridge.frequentist.families.poisson import Poisson
from bayesridge.frequentist.families.problem import FamilyProblem
from bayesridge.frequentist.fitter import Fitter
from bayesridge.frequentist.penalties.lasso import Lasso
from bayesridge.frequentist.tuning.choice import choose
from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import computing
from bayesridge.inputs.folds import splits
from bayesridge.inputs.prepare import prepare
from bayesridge.linear.targets import coefficients
from benchmarks.common import Row, data_file, faster, medians, synthetic


def cv_glmnet(X: Array, y: Array, folds: Array, family: str) -> tuple[str, float | None]:
    probe = ["Rscript", "-e", "library(glmnet)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        return "cv.glmnet", None
    with tempfile.TemporaryDirectory() as folder:
        for name, values in {"X": X.T, "y": y.T, "folds": folds}.items():
            np.ascontiguousarray(values, float).tofile(Path(folder, name))
        command = ["Rscript", Path(__file__).with_name("cv_glmnet.R"), folder, *map(str, X.shape)]
        command.append(family)
        printed = subprocess.run(command, capture_output=True, check=True).stdout
    took, count, lam = map(float, printed.split())
    return f"cv.glmnet ({count:.0f} λ, picks {lam:.3g})", took


def race(name: str, X: Array, y: Array, family: str = "binomial") -> Row:
    """From the arrays to the estimate at the chosen λ. Each has its own grid, on the same folds."""
    folds, pair = np.empty(len(y)), read_family(family)

    def ours() -> float:
        with computing():
            data = prepare(X, y, 1, standardize=True, response=pair.reads)
            pairs, fitter = splits(data, 10, 0), Fitter(pair.adapted(data), pair.family, 1.0, 10)
            lam = choose(fitter.curves(Lasso(), None), "cv").lam
            assert fitter.fit(Lasso(), lam).solution.converged
        for number, (_, test) in enumerate(pairs, start=1):
            folds[test] = number
        return lam

    work = f"Ten-fold {pair.family.words.model} lasso, {name} (100 λ, picks {ours():.3g})"
    return faster(work, medians(ours, repeats=3)[0], dict([cv_glmnet(X, y, folds, family)]))


def rows() -> Iterator[Row]:
    X, noisy = synthetic(10_000, 100)
    yield race("10,000 × 100", X, (noisy > 0) * 1.0)
    if colon := data_file("colon.csv.gz", "tumor"):
        yield race("colon", *colon)


def coverage(truth: Family, fitted: Family, size: float, repeats: int) -> Array:
    """The share of zero and of nonzero slopes that are covered, and the median width."""
    rng, n, p = np.random.default_rng(0), 200, 300
    root = np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(np.arange(p), np.arange(p))))
    found = []
    for _ in range(repeats):
        X, beta = rng.standard_normal((n, p)) @ root.T, np.zeros(p)
        beta[rng.choice(p, 4, replace=False)] = size * rng.choice([-1, 1], 4)
        response = "labels" if truth.largest == 1 else "counts"
        data = prepare(
            X, truth.quantile(rng.random(len(X)), X @ beta), 1, standardize=True, response=response
        )
        intervals = debiased(FamilyProblem(data.design, data.observations.rows, fitted))
        limits = intervals.at(coefficients(data.design)[1:], 0.95)
        low, high = limits["confidence_low"], limits["confidence_high"]
        covered = (low < beta) & (beta < high)
        found.append([covered[beta == 0].mean(), covered[beta != 0].mean(), np.median(high - low)])
    return np.mean(found, axis=0)


def main(repeats: int) -> None:
    print("| model | size of a slope | zeros covered | others covered | width |")
    print("|---|---|---|---|---|")
    for truth, fitted, sizes in [
        (Binomial(), Binomial(), (0.5, 1.0, 2.0)),
        (Poisson(), Poisson(), (0.25, 0.5)),
        (NegativeBinomial(2.0), NegativeBinomial(), (0.25, 0.5)),
    ]:
        for size in sizes:
            with computing():
                figures = " | ".join(f"{x:.3f}" for x in coverage(truth, fitted, size, repeats))
            print(f"| {truth.words.model} | {size} | {figures} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
