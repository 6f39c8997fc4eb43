"""Running the chains of ``gaussian_kernel.py``."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bayesridge.bayesian.draws import ChainSettings
from bayesridge.bayesian.hyperpriors import NU, tau_scale
from bayesridge.bayesian.pooling import chains
from bayesridge.bayesian.pooling.blocks_kernel import OWN, TAU, Blocks
from bayesridge.bayesian.pooling.draws import PooledDraws
from bayesridge.bayesian.pooling.gaussian_kernel import GaussianInput, sweep
from bayesridge.bayesian.priors.base import Prior, scale_of_tau
from bayesridge.bayesian.samplers.starts import start
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.seeds import stream
from bayesridge.inputs.pooling import Pooling
from bayesridge.linear.mixed_rows import MixedRows
from bayesridge.linear.predictor import predictor
from bayesridge.linear.ranges import require_samplable
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingProblem

WARM_UP = 200


def sample(
    prior: Prior,
    problem: WorkingProblem,
    rows: Rows,
    pooling: Pooling,
    tau: float | None,
    sigma: float | None,
    settings: ChainSettings,
) -> PooledDraws:
    """A ``tau`` or ``sigma`` of None is unknown."""
    design, mixture, Z = problem.design, prior.mixture(problem.design), pooling.Z
    chains.require_feasible(design, Z, settings)
    require_samplable(sigma or problem.sigma_scale, tau or tau_scale(problem))
    base, F, B = predictor(design, rows.X)
    matrix = np.column_stack([F, B, Z.basis, rows.y - problem.y_shift - base])
    short = MixedRows(Z.factors, rows.w, matrix).shortened()
    D, p = np.ascontiguousarray(short.matrix[:, :-1]), len(design.penalized)
    blocks, Q = chains.blocks_of(short.Z, short.weights, D)
    blocks, size = blocks._replace(**chains.nests_of(Z)), D.shape[1]
    of_sigma = 0.0 if sigma else problem.sigma_scale
    of_tau = 0.0 if tau else scale_of_tau(prior, tau_scale(problem))
    priors = chains.hyperpriors_of(pooling, problem.y_sd, of_sigma, of_tau, NU)

    # Where x nearly determines a scale, that scale needs moves with x integrated out.
    shared = [TAU, TAU] if tau is None else []
    if sigma is None and design.n - Z.factors.count < 4 * size:
        shared += [OWN, OWN]
    own = partial(chains.scales_of, Z)
    given = GaussianInput(
        D=D,
        y=np.ascontiguousarray(short.matrix[:, -1]),
        Q=Q,
        n=float(design.n),
        **_kinds(blocks),
        constants=mixture.constants,
        slices=chains.schedule(Z, own, [] if sigma else [OWN], 0),
        walks=chains.schedule(Z, lambda f: own(f) * (Z.sizes[f] < 4 * size), shared, 3),
    )
    cost = 4 * D.size + (1 + len(given.walks)) * (size**2 + 100) * (Z.factors.count + size)

    def warmed(number: int) -> Callable[[int], Array]:
        theta, scales = np.zeros(0), np.array([sigma or problem.sigma_scale, tau])
        if p:
            theta, scales = start(problem, number, tau, sigma)
        x, rng = np.r_[problem.free_y, theta], stream(settings.seed, "chain", number)
        chain = chains.new_chain(number, x, scales, priors, Z, mixture, p)

        def draws(count: int, tuning: float) -> Array:
            steps = mixture.redraw, mixture.variances
            return chains.proceed(
                lambda out: sweep(given, blocks, priors, chain, *steps, tuning, out, rng),
                chain,
                count,
                cost,
                settings.thinning,
            )

        for part in slices(WARM_UP, 2e6 / Z.count):
            draws(part.stop - part.start, 0.2)
        return lambda count: draws(count, 0.0)

    parts, pooled = chains.gather(warmed, design, Z, settings, WARM_UP)
    return PooledDraws(
        problem,
        settings.chains,
        theta=parts["theta"],
        noise=parts["phi"] - problem.free_y[:, None],
        sigma=parts["own"][0],
        tau=parts["tau"][0],
        latent=parts["latent"] if mixture.kept else None,
        **pooled,
    )


def _kinds(blocks: Blocks) -> dict[str, Array]:
    """Those fields of ``GaussianInput``. In a balanced design all levels are of one kind."""
    kinds, kind_R, counts = np.zeros(blocks.R.shape[::3], np.int64), np.zeros_like(blocks.R), []
    for f, size in enumerate(blocks.sizes[blocks.sizes > 0]):
        R = blocks.R[f, :, :, :size]
        units = np.abs(R).max(axis=(0, 2), keepdims=True)
        entries = np.round(R / np.where(units > 0, units, 1), 13).reshape(-1, size) + 0.0
        _, examples, which = np.unique(entries, axis=1, return_index=True, return_inverse=True)
        kinds[f, :size], kind_R[f, :, :, : len(examples)] = which.ravel(), R[:, :, examples]
        counts.append(len(examples))
    return {"kinds": kinds, "kind_counts": np.array(counts or [0]), "kind_R": kind_R}
