"""The compiled samplers against nutpie, in effective draws per second of the worst coefficient."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer

from bayesridge.bayesian.compat import library
from bayesridge.bayesian.draws import ChainSettings
from bayesridge.bayesian.likelihoods.base import Likelihood, Linked
from bayesridge.bayesian.likelihoods.binomial import Binomial
from bayesridge.bayesian.likelihoods.gaussian import GAUSSIAN
from bayesridge.bayesian.likelihoods.poisson import Poisson
from bayesridge.bayesian.samplers import gibbs, hamiltonian
from bayesridge.comparison.pairs import read_pair
from bayesridge.comparison.posterior import build_model
from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import computing
from bayesridge.inputs.prepare import prepare
from bayesridge.linear.rows import Rows
from benchmarks.common import Row, data_file, diabetes, installed, seconds, standardized, timed

CHAINS = 4


def worst_ess(beta: Array) -> float:
    """ArviZ's bulk ESS judges both samplers. ``beta`` is (chain, draw, coefficient)."""
    ess = library("arviz").ess
    return min(float(ess(beta[:, :, j])) for j in range(beta.shape[2]))


@dataclass(frozen=True)
class Task:
    name: str
    X: Array
    y: Array
    tau: float
    penalty: str = "lasso"
    likelihood: Likelihood = GAUSSIAN

    def ours(self, draws: int, seed: int) -> Array:
        """From the raw data to the draws of β."""
        prior, settings = read_pair(self.penalty).prior, ChainSettings(draws, CHAINS, seed)
        with computing():
            data = prepare(self.X, self.y, 1)
            if isinstance(self.likelihood, Linked):
                rows = Rows(self.X, self.y.astype(float))
                sampled = hamiltonian.sample(
                    self.likelihood, prior, data.design, rows, self.tau, settings
                )
            else:
                sampled = gibbs.sample(prior, data.problem, self.tau, None, settings)
            return sampled.of(data.coefficients)[1:].T.reshape(CHAINS, draws, -1)

    def model(self) -> Any:
        """With its rows as constants, which is the faster form for nutpie."""
        data, prior = prepare(self.X, self.y, 1), read_pair(self.penalty).prior
        return build_model(data, prior, self.tau, None, likelihood=self.likelihood, settable=False)


def race(task: Task, draws: int, repeats: int, goal: int) -> Row:
    task.ours(4, 0)
    mine, theirs, compiling = [], [], 0.0
    if installed("nutpie"):
        import nutpie

        compiling, compiled = timed(lambda: nutpie.compile_pymc_model(task.model()))
    for seed in range(repeats):
        took, beta = timed(partial(task.ours, draws, seed))
        mine.append(worst_ess(beta) / took)
        if compiling and not (theirs and task.X.shape[1] > 1000):  # there one run takes minutes
            options = {"draws": draws, "chains": CHAINS, "progress_bar": False, "seed": seed + 1}
            took, trace = timed(partial(nutpie.sample, compiled, **options))
            theirs.append(worst_ess(trace.posterior["beta"].to_numpy()) / took)
    work = f"{task.penalty.capitalize()} posterior, {task.name}, τ = {task.tau:g}"
    work, rate = f"{work}, {CHAINS} × {draws:,} draws", np.median(mine)
    if not theirs:
        return Row(work, f"{rate:,.0f} ESS/s", "nutpie absent", "", f"{goal} ×")
    ratio = rate / np.median(theirs)
    peer = f"nutpie {np.median(theirs):,.0f} ESS/s (and {seconds(compiling)} to compile)"
    return Row(work, f"{rate:,.0f} ESS/s", peer, f"{ratio:.3g} ×", f"{goal} ×", bool(ratio >= goal))


def counts(n: int, p: int) -> tuple[Array, Array]:
    """Standardized columns with pairwise correlation 0.5, and N(0, 0.15²) slopes."""
    rng = np.random.default_rng(0)
    X = standardized(rng.standard_normal((n, p)) + rng.standard_normal((n, 1)))
    return X, rng.poisson(np.exp(0.5 + X @ rng.normal(0, 0.15, p)))


def linked_tasks() -> Iterator[tuple[Task, int]]:
    """Each with its goal."""
    X, y = load_breast_cancer(return_X_y=True)
    colon = data_file("colon.csv.gz", "tumor")
    for penalty in ("ridge", "lasso"):
        yield (
            Task("logistic, breast cancer 569 × 30", standardized(X), y, 1, penalty, Binomial()),
            8,
        )
        yield Task("Poisson 20,000 × 10", *counts(20_000, 10), 1, penalty, Poisson()), 8
        if colon:
            yield Task("logistic, colon 62 × 2,000", *colon, 0.05, penalty, Binomial()), 10


def rows() -> Iterator[Row]:
    warnings.filterwarnings("ignore", "PyTensor could not link")  # nutpie compiles with Numba
    yield race(Task("diabetes 442 × 10", *diabetes(), 10), 1000, 7, 150)
    yield race(Task("diabetes 442 × 10", *diabetes(), 10), 10_000, 3, 150)
    yield race(Task("diabetes 442 × 64", *diabetes(quadratic=True), 3), 1000, 5, 15)
    if riboflavin := data_file("riboflavin.csv.gz", "y"):
        yield race(Task("riboflavin 71 × 4,088", *riboflavin, 0.004), 1000, 3, 25)
    for task, goal in linked_tasks():
        yield race(task, 1000, 3, goal)
