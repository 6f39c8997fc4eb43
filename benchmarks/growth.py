"""Time and extra memory of ``compare`` at ten times the rows, and at ten times the columns."""

import multiprocessing
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import bayesridge as br
from bayesridge.comparison.pairs import FAMILIES, PAIRS, PRIORS
from benchmarks.common import Array, Row, peak_memory, seconds, synthetic, timed

GAUSSIAN, LINKED, WIDE = (50_000, 30), (2_000, 20), (100, 2_000)


def response(noisy: Array, family: str) -> Array:
    if family in ("gaussian", "binomial"):
        return noisy if family == "gaussian" else noisy > 0
    return np.random.default_rng(0).poisson(np.exp(noisy / noisy.std() / 2))


def measure(options: dict[str, Any], shape: tuple[int, int]) -> tuple[float, float]:
    warnings.simplefilter("ignore")
    X, noisy = synthetic(*shape)
    y, family = response(noisy, options.get("family", "gaussian")), options.get("family")
    if options.get("penalty") == "group_lasso":
        options = options | {"column_groups": {g: [g, g + 1] for g in range(0, 20, 2)}}
    # Debiasing fits a lasso for each column, so it has a row of its own.
    call = partial(br.compare, tau=0.1, progressbar=False, **options)
    call = partial(call, confidence="auto" if shape[0] > shape[1] else None)
    call = call if family else partial(call, sigma=3)
    call(X[:1000, :150], y[:1000], draws=10)
    took, (before, peak) = timed(lambda: peak_memory(partial(call, X, y)))
    return took, (peak - before) / 1e6


def row(options: dict[str, Any], *shapes: tuple[int, int]) -> Row:
    # A process for each, because freed memory stays resident and would hide the next peak.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        (t0, m0), *others = (pool.apply(measure, (options, shape)) for shape in shapes)
    what = ["rows" if n > shapes[0][0] else "columns" for n, _ in shapes[1:]]
    ratios = [
        f"{more}: {t / t0:.1f} × time, {m:,.0f} MB"
        for more, (t, m) in zip(what, others, strict=True)
    ]
    work = "Tenfold growth from {:,} × {:,}, `{}`".format(*shapes[0], *options.values())
    return Row(work, f"{seconds(t0)}, {m0:,.0f} MB", "", "; ".join(ratios))


def rows() -> Iterator[Row]:
    cases = [{"penalty": name} for name in PAIRS] + [{"prior": name} for name in PRIORS if name]
    cases += [{"family": name} for name in FAMILIES if name != "gaussian"]
    for options in cases:
        n, p = LINKED if "family" in options else GAUSSIAN
        yield row(options, (n, p), (10 * n, p), (n, 10 * p))
    for name in ("ridge", "lasso"):
        yield row({"penalty": name}, WIDE, (WIDE[0], 10 * WIDE[1]))
