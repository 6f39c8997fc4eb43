"""PyMC's own sampler on the PyMC model, with its draws brought into the working space."""

import logging
import multiprocessing
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from bayesridge.bayesian.compat import double_precision, library
from bayesridge.bayesian.draws import ChainSettings, Draws
from bayesridge.bayesian.hyperpriors import require_proper
from bayesridge.bayesian.pooling.draws import PooledDraws, pooled_fields
from bayesridge.bayesian.priors.base import Hierarchical, Prior
from bayesridge.bayesian.priors.truncated import inside
from bayesridge.bayesian.samplers.starts import Start, start
from bayesridge.ground.arrays import Array
from bayesridge.ground.seeds import stream
from bayesridge.linear.targets import coefficients
from bayesridge.linear.working import WorkingProblem


def sample(
    model: Any,
    prior: Prior,
    problem: WorkingProblem,
    tau: float | None,
    sigma: float | None,
    settings: ChainSettings,
    progressbar: bool,
    starts: list[Start] | None = None,
) -> Draws:
    """A ``tau`` or ``sigma`` of None is free in ``model``. The default starts suit a Gaussian y."""
    if sigma is None:
        require_proper(problem)
    if starts is None:
        points = (start(problem, chain, tau, sigma) for chain in range(settings.chains))
        starts = [Start(theta, None, *scales) for theta, scales in points]
    length, kept = settings.draws * settings.thinning, slice(None, None, settings.thinning)
    with double_precision(), _quiet():  # one thread at a time, since both change global settings
        idata = library("pymc").sample(
            length,
            tune=min(max(settings.draws, 500), 1000),
            chains=settings.chains,
            cores=_processes(settings.chains),
            model=model,
            nuts_sampler="pymc",
            init="adapt_diag",  # jitter of ±1 would ignore the data's units
            initvals=[_initial_values(model, problem, point) for point in starts],
            target_accept=0.9,
            random_seed=int(stream(settings.seed, "nuts").integers(2**31)),
            progressbar=progressbar,
            compute_convergence_checks=False,
        )
    if idata.posterior["beta"].shape[:2] != (settings.chains, length):
        raise KeyboardInterrupt  # pm.sample swallows it and returns what it has

    def values(name: str, otherwise: float | None = None) -> Array:
        """One column for each draw. A variable that the model holds fixed is ``otherwise``."""
        if name not in idata.posterior:
            return np.full((1, settings.total), otherwise)
        return idata.posterior[name].to_numpy()[:, kept].reshape(settings.total, -1).T

    design = problem.design
    beta = np.zeros((len(design.sd), settings.total))
    beta[design.fitted] = values("beta")
    theta = (beta - design.terms.prior_mean[:, None])[design.penalized] / design.unit[:, None]
    # The free columns' coefficients γ, and the noise Rγ + Cθ − free_y, as in ``working.py``.
    level = values("intercept", 0.0) + design.shift @ beta - problem.y_shift
    free = np.vstack([level[: int(design.terms.fit_intercept)], beta[design.free]])
    noise = design.R @ free + design.C @ theta - problem.free_y[:, None]
    stats = {name: array.to_numpy() for name, array in idata.sample_stats.data_vars.items()}
    stats = {
        name: array[:, kept]
        for name, array in stats.items()
        if array.dtype != object and array.ndim == 2
    }
    latent = None
    if isinstance(prior, Hierarchical):
        latent = prior.latent_of(values, values("tau", tau)[0])
    draws = Draws(
        problem=problem,
        chains=settings.chains,
        theta=theta,
        noise=noise,
        sigma=values("sigma", sigma)[0],
        tau=values("tau", tau)[0],
        stats=stats,
        dispersion=values("dispersion")[0] if "dispersion" in idata.posterior else None,
        latent=latent,
    )
    if "pooled" not in idata.posterior:
        return draws
    return PooledDraws(**vars(draws), **pooled_fields(values, idata.posterior))


def _processes(chains: int) -> int:
    """A worker of a multiprocessing pool or of Dask is a daemon, which may start no process."""
    return 1 if multiprocessing.current_process().daemon else min(chains, os.cpu_count() or 1)


def _initial_values(model: Any, problem: WorkingProblem, first: Start) -> dict[str, Any]:
    design = problem.design
    # A group's norm has no gradient at 0, and a chain that starts there never moves. So a slope of
    # 0 starts a little way off, by the measure of both the prior and the data.
    nudge = 1e-3 / (1 / first.tau + design.lengths / first.sigma)
    theta = inside(design, np.where(first.theta == 0, nudge, first.theta))
    intercept, *rest = coefficients(design).at(problem, theta, first.noise)
    beta = np.array(rest)
    point = {
        "beta": beta[design.fitted],
        "beta_penalized": beta[design.penalized],
        "beta_unpenalized": beta[design.free],
        "intercept": intercept,
        "sigma": first.sigma,
        "tau": first.tau,
        "dispersion": first.dispersion,
    }
    return {rv.name: point[rv.name] for rv in model.free_RVs if rv.name in point}


@contextmanager
def _quiet() -> Iterator[None]:
    """The report gives the diagnostics, and the rest of PyMC's chatter is not the user's doing."""
    logger = logging.getLogger("pymc")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "PyTensor could not link to a BLAS", UserWarning)
        warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
        warnings.filterwarnings("ignore", "(overflow|invalid value) encountered", RuntimeWarning)
        level = logger.level
        logger.setLevel(logging.WARNING)
        try:
            yield
        finally:
            logger.setLevel(level)
