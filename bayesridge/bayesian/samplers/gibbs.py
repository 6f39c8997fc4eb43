"""Running Gibbs chains."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bayesridge.bayesian.draws import ChainSettings, Draws
from bayesridge.bayesian.hyperpriors import require_proper, tau_scale
from bayesridge.bayesian.priors.base import Prior, ScaleMixture, scale_of_tau
from bayesridge.bayesian.samplers import coordinate_kernel, gibbs_plan
from bayesridge.bayesian.samplers.algebra_kernel import STRIP
from bayesridge.bayesian.samplers.gibbs_kernel import REUSE, sweep
from bayesridge.bayesian.samplers.single_kernel import Single, new_single
from bayesridge.bayesian.samplers.starts import start
from bayesridge.bayesian.samplers.state_kernel import SIGMA, Chain, Model
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.parallel import advance, run
from bayesridge.ground.seeds import stream
from bayesridge.linear.ranges import require_samplable
from bayesridge.linear.working import WorkingProblem

WARM_UP = 200
_TRIAL = 60  # of those draws, from which a chain on wide data chooses its moves
_SLICE = 2e8  # operations between chances for Ctrl-C
_BREAKDOWN = (
    "The Gibbs sampler broke down: tau is so large that, to rounding error, nothing determines "
    "some collinear columns. Lower tau, or drop those columns."
)


def sample(
    prior: Prior,
    problem: WorkingProblem,
    tau: float | None,
    sigma: float | None,
    settings: ChainSettings,
) -> Draws:
    """A ``tau`` or ``sigma`` of None is unknown."""
    design, draws, thinning = problem.design, settings.draws, settings.thinning
    p, size = len(design.penalized), min(design.A.shape)
    if sigma is None:
        require_proper(problem)
    require_samplable(sigma or problem.sigma_scale, tau or tau_scale(problem))
    mixture, scale = prior.mixture(design), scale_of_tau(prior, tau_scale(problem))
    width = p + 2 + len(mixture.latent) * mixture.kept
    hyperpriors = [0.0 if sigma else problem.sigma_scale, 0.0 if tau else scale]
    model = Model(
        columns=design.columns,
        y=np.ascontiguousarray(problem.y),
        dof=float(design.dof),
        wide=design.is_wide,
        hyperpriors=np.array(hyperpriors),
        constants=mixture.constants,
        proportional=mixture.proportional,
        banded=design.is_wide and mixture.proportional and not (tau and sigma),
        conjugate=sigma is None and design.dof >= 2 * p and not design.is_wide,
        shares=gibbs_plan.shares(design),
    )
    gram = None if design.is_wide else design.A.T @ design.A
    starts = [start(problem, number, tau, sigma) for number in range(settings.chains)]
    results = np.empty((width, settings.total))
    moves = gibbs_plan.moves(model, mixture)
    passes = gibbs_plan.passes(prior, problem, gram, tau, sigma)
    steps = mixture.redraw, mixture.variances
    most = min(_SLICE / ((8 * passes or size) * size * p + 200 * p), max(5e4 / width, 100))
    swaps = mixture.takes_turns and design.is_wide

    def run_chain(number: int) -> None:
        chain = _new_chain(model, mixture, gram, *starts[number])
        rng, kept = stream(settings.seed, "chain", number), results[:, number * draws :]
        kernel: Any = coordinate_kernel.sweep if passes else sweep

        def proceed(count: int, single: Single | None) -> Iterator[tuple[slice, Array]]:
            further = (passes, np.arange(p)) if passes else (moves, single)
            together = REUSE if single and len(single.columns) else 1
            for part in slices(count, 1 if swaps else max(int(most), 1) * together):
                out = np.empty((part.stop - part.start, width))
                if not kernel(model, chain, *steps, *further, out, rng):
                    raise ValueError(_BREAKDOWN)
                if swaps:
                    _swap(model, chain, rng)
                advance(len(out))
                yield part, out

        single, left = None, thinning * WARM_UP
        if design.is_wide:
            single, left = new_single(model.columns[:0, :0]), left - _TRIAL
            visited = np.vstack([out for _, out in proceed(_TRIAL, single)])
            if gibbs_plan.reuses(design, model, mixture, visited[_TRIAL // 4 :]):
                single = new_single(model.columns)
        for part, out in proceed(left + thinning * draws, single):
            numbers, rest = np.divmod(np.arange(part.start, part.stop) - left, thinning)
            if len(keep := np.flatnonzero((numbers >= 0) & (rest == 0))):
                kept[:, numbers[keep[0]] : numbers[-1] + 1] = out[keep[0] :: thinning].T

    sweeps = settings.chains * thinning * (WARM_UP + draws)
    run(run_chain, range(settings.chains), "Sampling", steps=sweeps)
    sigmas, taus = results[p : p + 2]
    noise = sigmas * stream(settings.seed, "free").standard_normal((len(design.R), settings.total))
    latent = results[p + 2 :] if mixture.kept else None
    return Draws(problem, settings.chains, results[:p], noise, sigmas, taus, latent=latent)


def _new_chain(
    model: Model, mixture: ScaleMixture, gram: Array | None, theta: Array, scales: Array
) -> Chain:
    (p, m), size = model.columns.shape, min(model.columns.shape)
    return Chain(
        theta=theta,
        scales=scales,
        latent=mixture.latent.copy(),
        v=np.empty(p),
        core=np.zeros((m, m)) if gram is None else gram,
        core_tau=np.zeros(1),
        L=np.zeros((size, size)),
        normals=np.zeros(p),
        x=np.empty(size),
        strip=np.empty((STRIP * model.wide, m)),
        residual=np.empty(m),
        pull=np.empty(p),
        bordered=np.empty((m + 1, m + 1) if model.banded else (0, 0)),
        bands=np.empty((35, m + 1) if model.banded else (0, 0)),
    )


def _swap(model: Model, chain: Chain, rng: np.random.Generator) -> None:
    from bayesridge.bayesian.samplers.swap_kernel import normal_terms, swap

    likelihood = model.y[None], normal_terms, chain.scales[SIGMA]
    eta = chain.theta @ model.columns
    swap(model.columns, eta, *likelihood, chain.theta, chain.latent, rng)
