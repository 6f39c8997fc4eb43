"""Running Gibbs chains."""

import numpy as np

from bayesridge.bayesian.draws import ChainSettings, Draws
from bayesridge.bayesian.hyperpriors import require_proper, tau_scale
from bayesridge.bayesian.priors.base import Prior
from bayesridge.bayesian.samplers.algebra_kernel import syrk
from bayesridge.bayesian.samplers.gibbs_kernel import Chain, Model, sweep
from bayesridge.bayesian.samplers.starts import start
from bayesridge.ground.arrays import slices
from bayesridge.ground.parallel import advance, run
from bayesridge.ground.seeds import stream
from bayesridge.linear.working import WorkingProblem

WARM_UP = 200
_SLICE = 2e8  # operations between chances for Ctrl-C


def sample(
    prior: Prior,
    problem: WorkingProblem,
    tau: float | None,
    sigma: float | None,
    settings: ChainSettings,
) -> Draws:
    """A ``tau`` or ``sigma`` of None is unknown."""
    design, draws = problem.design, settings.draws
    (m, p), size = design.A.shape, min(design.A.shape)
    if sigma is None:
        require_proper(problem)
    mixture = prior.mixture(design)
    hyperpriors = [0.0 if sigma else problem.sigma_scale, 0.0 if tau else tau_scale(problem)]
    model = Model(
        columns=design.columns,
        y=np.ascontiguousarray(problem.y),
        dof=float(design.dof),
        wide=design.is_wide,
        hyperpriors=np.array(hyperpriors),
        constants=mixture.constants,
        proportional=mixture.proportional,
    )
    gram = None if design.is_wide else design.A.T @ design.A
    starts = [start(problem, number, tau, sigma) for number in range(settings.chains)]
    results = np.empty((p + 2, settings.total))
    step = min(_SLICE / (size**2 * p + 200 * p), 2e6 / p)

    def run_chain(number: int) -> None:
        theta, scales = starts[number]
        chain = Chain(
            theta=theta,
            scales=scales,
            latent=mixture.latent.copy(),
            v=np.empty(p),
            core=np.zeros((m, m)) if gram is None else gram,
            core_tau=np.zeros(1),
            L=np.zeros((size, size)),
            x=np.empty(size),
            residual=np.empty(m),
            pull=np.empty(p),
        )
        rng, kept = stream(settings.seed, "chain", number), results[:, number * draws :]
        for part in slices(WARM_UP + draws, step):
            out = np.empty((part.stop - part.start, p + 2))
            if not sweep(model, chain, mixture.redraw, mixture.variances, syrk(), out, rng):
                raise ValueError(
                    "The Gibbs sampler broke down: tau is so large that, to rounding error, "
                    "nothing determines some collinear columns. Lower tau, or drop those columns."
                )
            first, last = max(part.start - WARM_UP, 0), max(part.stop - WARM_UP, 0)
            kept[:, first:last] = out[len(out) - (last - first) :].T
            advance(len(out))

    run(run_chain, range(settings.chains), "Sampling", steps=settings.chains * (WARM_UP + draws))
    sigmas, taus = results[p:]
    noise = sigmas * stream(settings.seed, "free").standard_normal((len(design.R), settings.total))
    return Draws(problem, settings.chains, results[:p], noise, sigmas, taus)
