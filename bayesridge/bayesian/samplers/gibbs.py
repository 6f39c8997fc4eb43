"""Running Gibbs chains."""

from typing import Any

import numpy as np
from scipy.linalg import eigvalsh

from bayesridge.bayesian.draws import ChainSettings, Draws
from bayesridge.bayesian.hyperpriors import require_proper, tau_scale
from bayesridge.bayesian.priors.base import Prior, scale_of_tau
from bayesridge.bayesian.samplers import coordinate_kernel
from bayesridge.bayesian.samplers.algebra_kernel import STRIP
from bayesridge.bayesian.samplers.gibbs_kernel import sweep
from bayesridge.bayesian.samplers.starts import start
from bayesridge.bayesian.samplers.state_kernel import SIGMA, TAU, TRADE, Chain, Model
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.parallel import advance, run
from bayesridge.ground.random_kernel import address
from bayesridge.ground.seeds import stream
from bayesridge.linear.ranges import require_samplable
from bayesridge.linear.working import WorkingDesign, WorkingProblem

WARM_UP = 200
_SLICE = 2e8  # operations between chances for Ctrl-C
_FORGETTING = 3.6  # a draw keeps exp(−this), 3%, of the last in its slowest direction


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
        conjugate=sigma is None and design.dof >= 2 * p,
        shares=_shares(design),
    )
    moves = [SIGMA] if sigma is None and not model.conjugate else []
    if tau is None:  # with few rows the data fix the sum of two variances better than either
        moves += [TRADE] if moves and design.is_wide else [TAU]
        if model.banded:  # where moves cost next to nothing
            moves = [*moves, TAU] * 2
    gram = None if design.is_wide else design.A.T @ design.A
    starts = [start(problem, number, tau, sigma) for number in range(settings.chains)]
    results = np.empty((width, settings.total))
    passes = _passes(prior, problem, gram, tau, sigma)
    step = min(_SLICE / ((8 * passes or size) * size * p + 200 * p), max(5e4 / width, 100))
    swaps = mixture.takes_turns and design.is_wide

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
            strip=np.empty((STRIP * design.is_wide, m)),
            residual=np.empty(m),
            pull=np.empty(p),
            bordered=np.empty((m + 1, m + 1) if model.banded else (0, 0)),
            bands=np.empty((35, m + 1) if model.banded else (0, 0)),
        )
        rng, kept = stream(settings.seed, "chain", number), results[:, number * draws :]
        kernel: Any = coordinate_kernel.sweep if passes else sweep
        further = (passes, np.arange(p)) if passes else (np.array(moves) if moves else None,)
        for part in slices(WARM_UP + draws, 1 if swaps else step):
            out = np.empty((part.stop - part.start, width))
            if not kernel(
                model, chain, mixture.redraw, mixture.variances, *further, out, address(rng)
            ):
                raise ValueError(
                    "The Gibbs sampler broke down: tau is so large that, to rounding error, "
                    "nothing determines some collinear columns. Lower tau, or drop those columns."
                )
            if swaps:
                _swap(model, chain, rng)
            first, last = max(part.start - WARM_UP, 0), max(part.stop - WARM_UP, 0)
            kept[:, first:last] = out[len(out) - (last - first) :].T
            advance(len(out))

    run(run_chain, range(settings.chains), "Sampling", steps=settings.chains * (WARM_UP + draws))
    sigmas, taus = results[p : p + 2]
    noise = sigmas * stream(settings.seed, "free").standard_normal((len(design.R), settings.total))
    latent = results[p + 2 :] if mixture.kept else None
    return Draws(problem, settings.chains, results[:p], noise, sigmas, taus, latent=latent)


def _swap(model: Model, chain: Chain, rng: np.random.Generator) -> None:
    from bayesridge.bayesian.samplers.swap_kernel import normal_terms, swap

    likelihood = model.y[None], normal_terms, chain.scales[SIGMA]
    swap(
        model.columns,
        chain.theta @ model.columns,
        *likelihood,
        chain.theta,
        chain.latent,
        address(rng),
    )


def _shares(design: WorkingDesign) -> Array:
    d = design.spectrum.d if design.is_wide else np.zeros(0)
    return design.norms**2 * (np.median(d) / d.sum() if len(d) else 0)


def _passes(
    prior: Prior,
    problem: WorkingProblem,
    gram: Array | None,
    tau: float | None,
    sigma: float | None,
) -> int:
    """How many passes of single coefficients make one draw; 0 if drawing all at once is cheaper.

    A pass shrinks the slowest direction by about exp(−(1 + overshoot)·e), where e is the least
    eigenvalue of the posterior's precision once that is scaled to a unit diagonal.
    """
    design, p = problem.design, len(problem.design.penalized)
    if gram is None or tau is None or p < 100 or design.dof < 2 * p:
        return 0
    noise = sigma**2 if sigma else problem.rotated.outside / (design.dof - design.spectrum.rank)
    if noise < 1e-10 * (problem.y @ problem.y):  # the running RSS would lose its digits
        return 0
    # Large coefficients are held less firmly than the prior's variance suggests.
    precision = gram + np.eye(p) * noise / (10 * prior.variance(design, tau))
    scale = np.sqrt(np.diag(precision))
    least = eigvalsh(precision / np.outer(scale, scale), subset_by_index=(0, 0))[0]
    rate = (1 + coordinate_kernel.OVERSHOOT) * least
    return int(np.ceil(_FORGETTING / rate)) if rate * p > 15 * _FORGETTING else 0
