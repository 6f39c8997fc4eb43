"""The compiled samplers against nutpie, in effective draws per second of the worst coefficient."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np

import bayesridge as br
from bayesridge.bayesian.compat import library
from bayesridge.bayesian.draws import ChainSettings
from bayesridge.bayesian.priors.laplace import Laplace
from bayesridge.bayesian.samplers import gibbs
from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import computing
from bayesridge.inputs.prepare import prepare
from benchmarks.common import Row, data_file, diabetes, installed, seconds, timed

CHAINS = 4


def worst_ess(beta: Array) -> float:
    """ArviZ's bulk ESS judges both samplers. ``beta`` is (chain, draw, coefficient)."""
    ess = library("arviz").ess
    return min(float(ess(beta[:, :, j])) for j in range(beta.shape[2]))


def ours(X: Array, y: Array, tau: float, draws: int, seed: int) -> Array:
    """From the raw data to the draws of β."""
    with computing():
        data = prepare(X, y, 1)
        sampled = gibbs.sample(
            Laplace(), data.problem, tau, None, ChainSettings(draws, CHAINS, seed)
        )
        return sampled.of(data.coefficients)[1:].T.reshape(CHAINS, draws, -1)


def race(name: str, X: Array, y: Array, tau: float, draws: int, repeats: int, goal: int) -> Row:
    ours(X, y, tau, 4, 0)
    mine, theirs, compiling = [], [], 0.0
    if installed("nutpie"):
        import nutpie

        compiling, compiled = timed(lambda: nutpie.compile_pymc_model(br.lasso_model(X, y, tau)))
    for seed in range(repeats):
        took, beta = timed(partial(ours, X, y, tau, draws, seed))
        mine.append(worst_ess(beta) / took)
        if compiling and not (theirs and X.shape[1] > 1000):  # there one run takes minutes
            options = {"draws": draws, "chains": CHAINS, "progress_bar": False, "seed": seed + 1}
            took, trace = timed(partial(nutpie.sample, compiled, **options))
            theirs.append(worst_ess(trace.posterior["beta"].to_numpy()) / took)
    work, rate = (
        f"Lasso posterior, {name}, τ = {tau:g}, {CHAINS} × {draws:,} draws",
        np.median(mine),
    )
    if not theirs:
        return Row(work, f"{rate:,.0f} ESS/s", "nutpie absent", "", f"{goal} ×")
    ratio = rate / np.median(theirs)
    peer = f"nutpie {np.median(theirs):,.0f} ESS/s (and {seconds(compiling)} to compile)"
    return Row(work, f"{rate:,.0f} ESS/s", peer, f"{ratio:.3g} ×", f"{goal} ×", bool(ratio >= goal))


def rows() -> Iterator[Row]:
    warnings.filterwarnings("ignore", "PyTensor could not link")  # nutpie compiles with Numba
    yield race("diabetes 442 × 10", *diabetes(), 10, 1000, 7, 150)
    yield race("diabetes 442 × 10", *diabetes(), 10, 10_000, 3, 150)
    yield race("diabetes 442 × 64", *diabetes(quadratic=True), 3, 1000, 5, 15)
    if riboflavin := data_file("riboflavin.csv.gz", "y"):
        yield race("riboflavin 71 × 4,088", *riboflavin, 0.004, 1000, 3, 25)
