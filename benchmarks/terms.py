"""Random slopes and smooths: time beside lme4, mgcv and nutpie.

``python -m benchmarks.terms [--samples 500] [DESIGN ...]`` simulates their coverage instead.
"""

import os
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

import bayesridge as br
from bayesridge.bayesian.inference_data import to_container
from bayesridge.comparison.options import Options
from bayesridge.comparison.pipeline import Pipeline
from bayesridge.comparison.request import suited
from bayesridge.ground.parallel import computing
from benchmarks.common import Row, faster, installed, medians, print_coverage, seconds, timed
from benchmarks.posterior import worst_ess

POSTERIORS = {
    "sleepstudy": ("Reaction ~ Days + (Days | Subject)", "gaussian"),
    "mcycle": ("accel ~ s(times)", "gaussian"),
    "bacteria": ("y ~ drug + week + (1 | child)", "binomial"),
}
KINDS = ["credible", "confidence"]
JUDGED = "intercept", "beta", "sigma", "tau", "pooled", "pooled_tau", "pooled_partial"


def subjects(rng: Generator, count: int, rows: int) -> pd.DataFrame:
    """The mean slope is 0.5. The sds are 1 for intercepts and noise, and 0.3 for slopes."""
    subject, x = np.divmod(np.arange(count * rows), rows)
    effects = rng.multivariate_normal([0, 0], [[1, 0.09], [0.09, 0.09]], count)[subject]
    y = rng.normal(effects[:, 0] + (0.5 + effects[:, 1]) * x)
    return pd.DataFrame({"y": y, "x": x, "subject": subject})


def four_curves(rng: Generator, n: int) -> pd.DataFrame:
    """Gu and Wahba's four functions, of which the last is flat."""
    a, b, c, d = rng.uniform(size=(4, n))
    bumps = 0.2 * c**11 * (10 * (1 - c)) ** 6 + 10 * (10 * c) ** 3 * (1 - c) ** 10
    y = rng.normal(2 * np.sin(np.pi * a) + np.exp(2 * b) + bumps, 2)
    return pd.DataFrame({"y": y, "a": a, "b": b, "c": c, "d": d})


def in_r(data: pd.DataFrame, package: str, call: str) -> float | None:
    probe = ["Rscript", "-e", f"library({package})"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        return None
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder, "data.csv"), index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R"), path, package, call]
        return float(subprocess.run(command, capture_output=True, check=True).stdout)


def least_ess(posterior: Any) -> float:
    """Over the coefficients, every effect, and the scales."""
    draws = (posterior[name].to_numpy() for name in JUDGED if name in posterior)
    return worst_ess(np.concatenate([each.reshape(4, 1000, -1) for each in draws], axis=2))


def race(name: str, data: pd.DataFrame) -> Row:
    """Both sample the default call's model, and are timed from it to the draws."""
    formula, family = POSTERIORS[name]
    options = Options(formula, data, family, draws=1000).standardizing()

    def ours(seed: int) -> float:
        seeded = replace(options, random_seed=seed)
        fit = Pipeline(*suited(seeded.read_data(), seeded.request))
        with computing():
            model = fit.bayesian(lambda: fit.fitted)
            took, sampled = timed(lambda: model.sample(fit.request, False, fit._start))
        draws = to_container(
            fit.data, fit.prior, sampled.posterior, fit.unknown, [], seed, fit.likelihood
        )
        return least_ess(draws["posterior"]) / took

    rate, work = np.median([ours(seed) for seed in range(4)][1:]), f"Posterior, {name}, `{formula}`"
    work = work.replace("|", "\\|")
    if not installed("nutpie"):
        return Row(work, f"{rate:,.0f} ESS/s", "nutpie absent")
    import nutpie

    fit = Pipeline(*suited(options.read_data(), options.request))
    compiled = nutpie.compile_pymc_model(fit.bayesian(lambda: fit.fitted).build())
    sample = partial(nutpie.sample, compiled, chains=4, draws=1000, progress_bar=False)
    runs = [timed(partial(sample, seed=seed)) for seed in (1, 2, 3)]
    theirs = np.median([least_ess(trace.posterior) / took for took, trace in runs])
    return Row(work, f"{rate:,.0f} ESS/s", f"nutpie {theirs:,.0f} ESS/s", f"{rate / theirs:.3g} ×")


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore")
    data, formula = subjects(np.random.default_rng(0), 1000, 20), "y ~ x + (x | subject)"
    peer = {"`lmer`": in_r(data, "lme4", f"lmer({formula}, d)")}
    (took,) = medians(partial(br.fit, formula, data, 0))
    yield faster("`fit`, a random slope, 1,000 subjects × 20 rows", took, peer)

    data = four_curves(np.random.default_rng(0), 20_000)
    smooths = " + ".join(f"s({name}, bs='cr', k=20)" for name in "abcd")
    peer = {"`gam`": in_r(data, "mgcv", f"gam(y ~ {smooths}, data=d, method='REML')")}
    (took,) = medians(partial(br.fit, f"y ~ {smooths}", data, 0))
    yield faster("`fit`, four smooths on 20,000 rows", took, peer)

    if not (folder := os.environ.get("BAYESRIDGE_DATA")):
        return
    tables = {name: pd.read_csv(Path(folder, f"{name}.csv")) for name in POSTERIORS}
    call = partial(br.compare, POSTERIORS["sleepstudy"][0], tables["sleepstudy"], progressbar=False)
    yield Row("`compare` and its report, sleepstudy", seconds(medians(lambda: str(call()))[0]))
    yield from (race(name, table) for name, table in tables.items())


def mean_slope(rng: Generator) -> pd.DataFrame:
    """the mean slope, 12 subjects × 8 rows"""
    result = br.compare("y ~ x + (x | subject)", subjects(rng, 12, 8), progressbar=False)
    return result.summary().loc[["x"]].assign(truth=0.5)


def _curve(rng: Generator, family: str, n: int, respond: Any) -> pd.DataFrame:
    def truth(x: Any) -> Any:
        return np.sin(2 * np.pi * x) + x

    x = rng.uniform(size=n)
    data = pd.DataFrame({"x": x, "y": respond(truth(x), x)})
    table = br.compare("y ~ s(x)", data, family=family, progressbar=False).curve("x", scale="link")
    return table.rename(columns=lambda name: name.removeprefix("ols_")).assign(
        truth=truth(table["x"])
    )


def gaussian(rng: Generator) -> pd.DataFrame:
    """a curve, 200 Gaussian rows"""
    return _curve(rng, "gaussian", 200, lambda eta, x: rng.normal(eta, 0.7))


def unequal(rng: Generator) -> pd.DataFrame:
    """a curve, 200 Gaussian rows whose sd grows from 0.2 to 1.2"""
    return _curve(rng, "gaussian", 200, lambda eta, x: rng.normal(eta, 0.2 + x))


def binary(rng: Generator) -> pd.DataFrame:
    """a curve, 400 binary rows"""
    return _curve(rng, "binomial", 400, lambda eta, x: rng.binomial(1, expit(eta)))


def counts(rng: Generator) -> pd.DataFrame:
    """a curve, 200 counts"""
    return _curve(rng, "poisson", 200, lambda eta, x: rng.poisson(np.exp(eta)))


def shares(design: Any, samples: int) -> list[float]:
    found = pd.concat(design(np.random.default_rng([11, k])) for k in range(samples))
    return [found["truth"].between(found[f"{k}_low"], found[f"{k}_high"]).mean() for k in KINDS]


if __name__ == "__main__":
    warnings.simplefilter("ignore", br.BayesRidgeWarning)
    designs = mean_slope, gaussian, unequal, binary, counts
    print_coverage("terms", __doc__, designs, KINDS, shares)
