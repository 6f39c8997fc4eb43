"""Running the chains of ``gaussian_kernel.py``."""

import numpy as np

from bayesridge.bayesian.draws import ChainSettings
from bayesridge.bayesian.hyperpriors import tau_scale
from bayesridge.bayesian.pooling import chains
from bayesridge.bayesian.pooling.blocks_kernel import FIRST, OWN, TAU
from bayesridge.bayesian.pooling.draws import PooledDraws
from bayesridge.bayesian.pooling.gaussian_kernel import GaussianInput, sweep
from bayesridge.bayesian.priors.base import Prior, scale_of_tau
from bayesridge.bayesian.samplers.starts import start
from bayesridge.ground.arrays import Array
from bayesridge.ground.seeds import stream
from bayesridge.linear.cells import Factors, reduce_cells
from bayesridge.linear.predictor import predictor
from bayesridge.linear.ranges import require_samplable
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingProblem

WARM_UP = 200


def sample(
    prior: Prior,
    problem: WorkingProblem,
    rows: Rows,
    factors: Factors,
    tau: float | None,
    sigma: float | None,
    settings: ChainSettings,
) -> PooledDraws:
    """A ``tau`` or ``sigma`` of None is unknown."""
    design, mixture = problem.design, prior.mixture(problem.design)
    chains.require_feasible(design, factors, settings)
    require_samplable(sigma or problem.sigma_scale, tau or tau_scale(problem))
    base, F, B = predictor(design, rows.X)
    cells = reduce_cells(factors, rows.w, np.column_stack([F, B, rows.y - problem.y_shift - base]))
    stack, within = np.vstack([cells.means, cells.within]), cells.within[:, :-1]
    blocks = chains.blocks_of(cells.factors, cells.weights, cells.means[:, :-1], within.T @ within)
    size, p = within.shape[1], len(design.penalized)

    # Where x nearly determines a scale, that scale needs moves with x integrated out.
    walks = [TAU, TAU] if tau is None else []
    if sigma is None and design.n - factors.count < 4 * size:
        walks += [OWN, OWN]
    if factors.sizes.min() < 4 * size:
        walks += [FIRST]
    hyperpriors = [
        0.0 if sigma else problem.sigma_scale,
        0.0 if tau else scale_of_tau(prior, tau_scale(problem)),
    ]
    counts = np.split(blocks.counts, factors.bounds[1:-1])
    given = GaussianInput(
        D=np.ascontiguousarray(stack[:, :-1]),
        y=np.ascontiguousarray(stack[:, -1]),
        weights=np.r_[cells.weights, np.ones(len(within))],
        n=float(design.n),
        kinds=np.concatenate([np.unique(each, return_inverse=True)[1] for each in counts]),
        constants=mixture.constants,
        hyperpriors=np.r_[hyperpriors, np.full(len(factors.sizes), problem.y_sd)],
        walks=np.array(walks, dtype=np.int64),
    )
    cost = 4 * stack.size + (1 + len(walks)) * (size**2 + 100) * (factors.count + size)

    def run_chain(number: int) -> Array:
        theta, scales = np.zeros(0), np.array([sigma or problem.sigma_scale, tau])
        if p:
            theta, scales = start(problem, number, tau, sigma)
        scales = np.r_[scales, chains.first_scales(number, problem.y_sd, factors)]
        x, u = np.r_[problem.free_y, theta], np.zeros(factors.count)
        chain, rng = (
            chains.new_chain(x, u, scales, mixture, p),
            stream(settings.seed, "chain", number),
        )

        def draws(count: int, tuning: float) -> Array:
            steps = mixture.redraw, mixture.variances
            return chains.proceed(
                lambda out: sweep(given, blocks, chain, *steps, tuning, out, rng),
                chain,
                count,
                cost,
                settings.thinning,
            )

        draws(WARM_UP, 0.2)
        return draws(settings.draws, 0.0)

    parts = chains.gather(run_chain, design, factors, settings, WARM_UP)
    return PooledDraws(
        problem,
        settings.chains,
        theta=parts["theta"],
        noise=parts["phi"] - problem.free_y[:, None],
        sigma=parts["own"][0],
        tau=parts["tau"][0],
        latent=parts["latent"] if mixture.kept else None,
        effects=parts["effects"],
        level_scales=parts["level_scales"],
    )
