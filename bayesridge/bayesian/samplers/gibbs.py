"""Running the lasso's Gibbs chains."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from bayesridge.bayesian.draws import ChainSettings, Draws
from bayesridge.bayesian.hyperpriors import require_proper, tau_scale
from bayesridge.bayesian.samplers import gibbs_kernel
from bayesridge.bayesian.samplers.starts import start
from bayesridge.ground.arrays import slices
from bayesridge.ground.parallel import advance, run
from bayesridge.ground.seeds import stream
from bayesridge.linear.working import WorkingProblem

WARM_UP = 200
_SLICE = 2e8  # operations between chances for Ctrl-C


@cache
def syrk() -> Any:
    """BLAS's symmetric product. Passing it as an argument keeps the kernel cacheable."""
    address = get_cython_function_address("scipy.linalg.cython_blas", "dsyrk")
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 10)(address)


def sample(
    problem: WorkingProblem, tau: float | None, sigma: float | None, sampling: ChainSettings
) -> Draws:
    """A ``tau`` or ``sigma`` of None is unknown."""
    design, draws = problem.design, sampling.draws
    m, p = design.A.shape
    if sigma is None:
        require_proper(problem)
    gram = np.zeros((0, 0)) if design.is_wide else design.A.T @ design.A
    data = design.columns, np.ascontiguousarray(problem.y), gram, float(design.dof)
    priors = np.array(
        [0 if sigma else problem.sigma_scale, 0 if tau else tau_scale(problem)], float
    )
    starts = [start(problem, chain, tau, sigma) for chain in range(sampling.chains)]
    results = np.empty((p + 2, sampling.total))
    step = min(_SLICE / (min(m, p) ** 2 * p + 200 * p), 2e6 / p)

    def chain(number: int) -> None:
        theta, scales = starts[number]
        rng, kept = stream(sampling.seed, "chain", number), results[:, number * draws :]
        for part in slices(WARM_UP + draws, step):
            out = np.empty((part.stop - part.start, p + 2))
            if not gibbs_kernel.sweep(data, theta, scales, priors, out, rng, syrk()):
                raise ValueError(
                    "The Gibbs sampler broke down: tau is so large that, to rounding error, "
                    "nothing determines some collinear columns. Lower tau, or drop those columns."
                )
            first, last = max(part.start - WARM_UP, 0), max(part.stop - WARM_UP, 0)
            kept[:, first:last] = out[len(out) - (last - first) :].T
            advance(len(out))

    run(chain, range(sampling.chains), "Sampling", steps=sampling.chains * (WARM_UP + draws))
    noise = results[p] * stream(sampling.seed, "free").standard_normal(
        (len(design.R), sampling.total)
    )
    return Draws(problem, sampling.chains, results[:p], noise, results[p], results[p + 1])
