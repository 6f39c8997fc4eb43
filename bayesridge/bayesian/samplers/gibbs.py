"""Running Gibbs chains for a Gaussian response, and choosing their moves.

They need only the reduced rows, and give 10 to 200 times nutpie's effective draws per second in
``benchmarks/posterior.py``. Every schedule has the same posterior. ``BLOCKS`` serves any data, and
each of the others is kept for what it gains over that:

    passes alone    lasso, 500 columns, τ learned      25 times the effective draws per second
    ALTERNATING     lasso, riboflavin, τ given          3 times
    SHARING         lasso, 100 × 2,000, τ learned     1.8 times
"""

from collections.abc import Iterator

import numpy as np

from bayesridge.bayesian.draws import ChainSettings, Draws
from bayesridge.bayesian.hyperpriors import require_proper, tau_scale
from bayesridge.bayesian.priors.base import Prior, ScaleMixture, scale_of_tau
from bayesridge.bayesian.samplers.gibbs_kernel import (
    NEW_BLOCK,
    NO_BLOCK,
    SHARED_BLOCK,
    SINGLE_RELAXATION,
    sweep,
)
from bayesridge.bayesian.samplers.marginal_kernel import (
    RESCALE,
    ROTATE,
    SIGMA,
    TAU,
    TRANSFER,
    GibbsInput,
    GibbsState,
)
from bayesridge.bayesian.samplers.starts import start
from bayesridge.ground.arrays import Array, row_squares, slices
from bayesridge.ground.parallel import advance, run
from bayesridge.ground.seeds import stream
from bayesridge.linear.ranges import require_samplable
from bayesridge.linear.working import WorkingDesign, WorkingProblem

WARM_UP = 200
_TRIAL = 60  # of those draws, from which a chain chooses its schedule
_SLICE = 2e8  # operations between chances for Ctrl-C
_FORGETTING = 3.6  # a draw keeps exp(−this), 3%, of the last in its slowest direction
_FEW_ROWS = 40  # with fewer, a block costs little more than a pass
_BREAKDOWN = (
    "The Gibbs sampler broke down: tau is so large that, to rounding error, nothing determines "
    "some collinear columns. Lower tau, or drop those columns."
)

# A cycle of draws, each of them some passes over single coefficients and then a kind of block.
Schedule = tuple[tuple[int, int], ...]
BLOCKS: Schedule = ((0, NEW_BLOCK),)
ALTERNATING: Schedule = ((0, NEW_BLOCK), (1, NO_BLOCK), (1, NO_BLOCK))
SHARING: Schedule = ((3, NEW_BLOCK), (0, SHARED_BLOCK), (0, SHARED_BLOCK))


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
    d = design.spectrum.d if design.is_wide else np.zeros(0)
    given = GibbsInput(
        columns=design.columns,
        squares=row_squares(design.columns),
        y=np.ascontiguousarray(problem.y),
        dof=float(design.dof),
        wide=design.is_wide,
        hyperpriors=np.array([0.0 if sigma else problem.sigma_scale, 0.0 if tau else scale]),
        constants=mixture.constants,
        proportional=mixture.proportional,
        tridiagonal=design.is_wide and mixture.proportional and tau is None,
        conjugate=sigma is None and design.dof >= 2 * p and not design.is_wide,
        typical=float(np.median(d) / d.sum()) if len(d) else 0.0,
    )
    gram = None if design.is_wide else design.A.T @ design.A
    starts = [start(problem, number, tau, sigma) for number in range(settings.chains)]
    results = np.empty((width, settings.total))
    steps = mixture.redraw, mixture.variances, _scale_moves(given, mixture)
    first, swaps = first_schedule(design, gram), mixture.needs_swap_moves and design.is_wide

    def run_chain(number: int) -> None:
        state, order = _new_state(given, mixture, gram, *starts[number]), np.arange(p)
        rng, kept = stream(settings.seed, "chain", number), results[:, number * draws :]

        def proceed(count: int, schedule: Schedule) -> Iterator[tuple[slice, Array]]:
            passes, block = schedule[0]
            cost = (8 * passes + size * (block == NEW_BLOCK)) * size * p + 200 * p
            most = 1 if swaps else int(np.clip(_SLICE / cost, 1, max(5e4 / width, 100)))
            for part in slices(count, most * len(schedule)):
                out = np.empty((part.stop - part.start, width))
                if not sweep(given, state, *steps, np.array(schedule), order, out, rng):
                    raise ValueError(_BREAKDOWN)
                if swaps:
                    _swap(given, state, rng)
                advance(len(out))
                yield part, out

        visited = np.vstack([out for _, out in proceed(_TRIAL, first)])
        schedule = first if swaps else final_schedule(design, given, first, visited[_TRIAL // 4 :])
        left = thinning * WARM_UP - _TRIAL
        for part, out in proceed(left + thinning * draws, schedule):
            numbers, rest = np.divmod(np.arange(part.start, part.stop) - left, thinning)
            if len(keep := np.flatnonzero((numbers >= 0) & (rest == 0))):
                kept[:, numbers[keep[0]] : numbers[-1] + 1] = out[keep[0] :: thinning].T

    sweeps = settings.chains * thinning * (WARM_UP + draws)
    run(run_chain, range(settings.chains), "Sampling", steps=sweeps)
    sigmas, taus = results[p : p + 2]
    noise = sigmas * stream(settings.seed, "free").standard_normal((len(design.R), settings.total))
    latent = results[p + 2 :] if mixture.kept else None
    return Draws(problem, settings.chains, results[:p], noise, sigmas, taus, latent=latent)


def first_schedule(design: WorkingDesign, gram: Array | None) -> Schedule:
    """Passes alone on tall data whose many columns are far from collinear, and otherwise blocks.

    A pass shrinks the slowest direction by about exp(−(1 + relaxation)·e), where e is the least
    eigenvalue of the columns' correlations.
    """
    p, norms = len(design.penalized), design.norms
    if gram is None or p < 100 or design.dof < 2 * p or not norms.all():
        return BLOCKS
    rate = (1 + SINGLE_RELAXATION) * np.linalg.eigvalsh(gram / np.outer(norms, norms))[0]
    return (
        ((int(np.ceil(_FORGETTING / rate)), NO_BLOCK),) if rate * p > 15 * _FORGETTING else BLOCKS
    )


def final_schedule(
    design: WorkingDesign, given: GibbsInput, first: Schedule, visited: Array
) -> Schedule:
    """Judged by the draws that the ``first`` gave.

    Without blocks τ is drawn given θ, which mixes poorly if the data say little about θ. On wide
    data a pass does as well as a block if no θⱼ stands out, and σ leaves each room to move alone.
    """
    p = len(design.penalized)
    if first != BLOCKS:
        log_tau = np.log(visited[:, p + TAU] / visited[0, p + TAU])
        is_sticky = np.mean(np.diff(log_tau) ** 2) < log_tau.var()  # an autocorrelation over ½
        return BLOCKS if is_sticky else first
    if not design.is_wide or len(design.A) < _FEW_ROWS:
        return BLOCKS
    fits = visited[:, :p] * design.norms
    spread, sigma = np.median(fits.std(axis=0)), np.median(visited[:, p + SIGMA])
    stands_out = np.abs(fits.mean(axis=0)).max() > 2.5 * spread
    if stands_out or spread >= sigma:
        return BLOCKS
    if not given.hyperpriors[TAU]:
        return ALTERNATING
    return SHARING if given.tridiagonal else BLOCKS


def _scale_moves(given: GibbsInput, mixture: ScaleMixture) -> Array | None:
    """Few rows fix the sum of the two variances better than either, so wide data move both."""
    of_sigma, of_tau = given.hyperpriors[SIGMA] and not given.conjugate, given.hyperpriors[TAU]
    if of_sigma and of_tau and given.tridiagonal:  # where moves cost next to nothing
        return np.array([RESCALE, ROTATE, *[TAU, SIGMA, TAU] * mixture.needs_swap_moves])
    if of_sigma and of_tau:  # the joint move alone mixes poorly when σ is small
        return np.array([SIGMA, TRANSFER, TAU] if given.wide else [SIGMA, TAU])
    return np.array([SIGMA if of_sigma else TAU]) if of_sigma or of_tau else None


def _new_state(
    given: GibbsInput, mixture: ScaleMixture, gram: Array | None, theta: Array, scales: Array
) -> GibbsState:
    (p, m), size = given.columns.shape, min(given.columns.shape)
    return GibbsState(
        theta=theta,
        scales=scales,
        latent=mixture.latent.copy(),
        v=np.empty(p),
        residual=np.empty(m),
        score=np.empty(p),
        gram=np.zeros((m, m)) if gram is None else gram,
        gram_tau=np.zeros(1),
        bands=np.empty((2, size)),
        normals=np.zeros(p),
        L=np.zeros((size, size)),
        x=np.empty(size),
    )


def _swap(given: GibbsInput, state: GibbsState, rng: np.random.Generator) -> None:
    from bayesridge.bayesian.samplers.swap_kernel import normal_terms, swap

    likelihood = given.y[None], normal_terms, state.scales[SIGMA]
    swap(given.columns, state.theta @ given.columns, *likelihood, state.theta, state.latent, rng)
