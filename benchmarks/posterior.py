"""The compiled samplers against nutpie, in effective draws per second of the worst coefficient."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer

from bayesridge.bayesian.compat import library
from bayesridge.comparison.options import Options
from bayesridge.comparison.pipeline import Pipeline
from bayesridge.ground.parallel import computing
from benchmarks.common import Array, Row, diabetes, installed, standardized, timed


def worst_ess(beta: Array) -> float:
    """ArviZ's bulk ESS judges both samplers. ``beta`` is (chain, draw, coefficient)."""
    ess = library("arviz").ess
    return min(float(ess(beta[:, :, j])) for j in range(beta.shape[2]))


def race(
    name: str,
    data: tuple[Array, Array],
    tau: float | None,
    penalty: str = "lasso",
    prior: str | None = None,
    family: str = "gaussian",
    shape: tuple[int, int] = (4, 1000),
    repeats: int = 3,
) -> Row:
    """Our time runs from the raw data to the draws of β. On wide data nutpie runs once."""
    chains, draws = shape
    options = Options(
        *data, family, penalty=penalty, prior=prior, tau=tau, draws=draws, chains=chains
    )

    def analysis(seed: int) -> Pipeline:
        seeded = replace(options, random_seed=seed)
        return Pipeline(seeded.read_data(), seeded.request)

    def ours(seed: int) -> Array:
        with computing():
            fit = analysis(seed)
            return fit.posterior.draws.of(fit.data.coefficients[1:]).T.reshape(chains, draws, -1)

    ours(0)
    runs = [timed(lambda seed=seed: ours(seed)) for seed in range(repeats)]
    rate = np.median([worst_ess(beta) / took for took, beta in runs])
    work = f"{(prior or penalty).capitalize()} posterior, {name}" + (
        f", τ = {tau:g}" if tau else ""
    )
    work += f", {chains} × {draws:,} draws"
    if not installed("nutpie"):
        return Row(work, f"{rate:,.0f} ESS/s", "nutpie absent")
    theirs, divergences = nutpie_rate(
        analysis(0).model(), shape, data[0].shape[1] > 1000 or repeats
    )
    peer = f"nutpie {theirs:,.3g} ESS/s" if theirs < 100 else f"nutpie {theirs:,.0f} ESS/s"
    peer += f", {divergences:,.0f} divergences" if prior else ""
    shown = f"{rate:,.3g}" if rate < 100 else f"{rate:,.0f}"
    return Row(work, f"{shown} ESS/s", peer, f"{rate / theirs:.3g} ×")


def nutpie_rate(model: Any, shape: tuple[int, int], repeats: int) -> Array:
    """Of its sampling alone, and its divergences. The rows are constants, its faster form."""
    import nutpie

    warnings.filterwarnings("ignore", "PyTensor could not link")  # nutpie compiles with Numba
    compiled, found = nutpie.compile_pymc_model(model), []
    for seed in range(1, repeats + 1):
        options = {"chains": shape[0], "draws": shape[1], "progress_bar": False, "seed": seed}
        took, trace = timed(lambda options=options: nutpie.sample(compiled, **options))
        ess = worst_ess(trace.posterior["beta"].to_numpy())
        found.append([ess / took, trace.sample_stats["diverging"].sum()])
    return np.median(found, axis=0)


def counts(n: int, p: int) -> tuple[Array, Array]:
    """Standardized columns with pairwise correlation 0.5, and N(0, 0.15²) slopes."""
    rng = np.random.default_rng(0)
    X = standardized(rng.standard_normal((n, p)) + rng.standard_normal((n, 1)))
    return X, rng.poisson(np.exp(0.5 + X @ rng.normal(0, 0.15, p)))


def rows() -> Iterator[Row]:
    yield race("diabetes 442 × 10", diabetes(), 10, repeats=5)
    yield race("diabetes 442 × 10", diabetes(), 10, shape=(4, 10_000))
    yield race("diabetes 442 × 64", diabetes(quadratic=True), 3)
    yield race("diabetes 442 × 64", diabetes(quadratic=True), None, prior="horseshoe", repeats=1)
    X, y = load_breast_cancer(return_X_y=True)
    for penalty in ("ridge", "lasso"):
        name = "logistic, breast cancer 569 × 30"
        yield race(name, (standardized(X), y), 1, penalty, family="binomial")
        yield race(
            "Poisson 20,000 × 10", counts(20_000, 10), 1, penalty, family="poisson", repeats=1
        )
