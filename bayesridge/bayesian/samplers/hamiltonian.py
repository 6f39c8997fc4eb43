"""Running the chains of ``hamiltonian_kernel.py``, for responses that are not Gaussian.

They give 10 to 50 times nutpie's effective draws per second in ``benchmarks/posterior.py``.

All tuning ends with the warm-up, so the draws that are kept come from one fixed Markov chain whose
stationary distribution is the posterior itself.
"""

from collections.abc import Callable, Iterator

import numpy as np

from bayesridge.bayesian.draws import ChainSettings, Draws
from bayesridge.bayesian.likelihoods.base import Linked
from bayesridge.bayesian.priors.base import Prior, ScaleMixture, scale_of_tau
from bayesridge.bayesian.priors.mixture_kernel import HalfT
from bayesridge.bayesian.samplers import independence
from bayesridge.bayesian.samplers.hamiltonian_kernel import (
    DISPERSION,
    DISPERSION_WALK,
    MOST_STEPS,
    TAU_SCALED,
    TAU_WHITENED,
    TRAJECTORY,
    HamiltonianInput,
    HamiltonianState,
    sweep,
)
from bayesridge.bayesian.samplers.independence import Independence
from bayesridge.bayesian.samplers.log_likelihood import LogLikelihood, log_likelihood_of
from bayesridge.bayesian.samplers.starts import Start, linked_scales
from bayesridge.bayesian.samplers.surrogate_kernel import Surrogate
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.parallel import advance, run
from bayesridge.ground.seeds import stream
from bayesridge.linear.predictor import reference
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingDesign

_BREAKDOWN = (
    "The sampler broke down: to rounding error, nothing determines some coefficients. Lower tau, "
    "or give it as a number if it is learned, or drop columns that are collinear or that separate "
    "the responses."
)
_SLICE = 3e8  # operations between chances for Ctrl-C
# The draws in each stage, and the rate at which it tunes the moves' sizes.
_STAGES = (15, 1.0), (25, 0.7), (50, 0.4), (70, 0.2), (70, 0.05)
WARM_UP = sum(count for count, _ in _STAGES)
_QUARTER_TURN = 1.9  # and a little more: the longest trajectory if the surrogate is exact
_WIDEST = 12.0  # the most that trajectories are lengthened
_ROUGH_TRAJECTORIES = 4  # trajectories for each draw, where the posterior is far from normal
_FEW_ROWS = 200
_COSTLY = 5e5  # numbers in Z

# Makes so many draws at a thinning and a rate of tuning, and yields them in numbered runs.
Proceed = Callable[[int, int, float], Iterator[tuple[slice, Array]]]


def sample(
    likelihood: Linked,
    prior: Prior,
    design: WorkingDesign,
    rows: Rows,
    tau: float | None,
    settings: ChainSettings,
) -> Draws:
    """Draws on the reference problem, with φ as their ``noise``. A ``tau`` of None is unknown."""
    problem, mixture = reference(design), prior.mixture(design)
    free, p, draws = len(design.R), len(design.penalized), settings.draws
    log_lik = log_likelihood_of(likelihood, design, rows)
    compiled, size = log_lik.compiled, len(log_lik.columns)
    tau_scale = 0.0 if tau else scale_of_tau(prior, likelihood.tau_scale(problem))
    tau_prior, trial = HalfT(tau_scale, float(likelihood.tau_df)), stream(settings.seed, "trial")
    direct = _if_informative(log_lik, mixture, tau, tau_prior, trial)
    if direct and not mixture.kept and direct.serves(trial):
        return _independent_draws(direct, design, settings)
    moves_tau = tau is None and not direct
    given = HamiltonianInput(
        columns=log_lik.columns,
        base=log_lik.base,
        table=compiled.table,
        tally=compiled.tally,
        constants=mixture.constants,
        tau_prior=tau_prior,
        pivot=log_lik.null_fit() if moves_tau else np.zeros(size),
        moves=_moves(len(log_lik.basis) > 0, moves_tau, compiled.dispersion == 0),
    )
    width = p + len(mixture.latent) * mixture.kept + 2
    results = np.empty((free + width, settings.total))
    swaps = _swaps(log_lik) if mixture.needs_swap_moves and len(log_lik.basis) else None

    def run_chain(number: int) -> None:
        rng = stream(settings.seed, "chain", number)
        scales = linked_scales(number, tau, tau_scale, compiled.dispersion)
        chain, surrogate = _new_chain(log_lik, mixture, scales, rng)
        steps = compiled.terms, compiled.normalizer, mixture.redraw, mixture.variances

        def proceed(count: int, thinning: int, tuning: float) -> Iterator[tuple[slice, Array]]:
            most = 1 if swaps else _sweeps_per_slice(given, chain, tuning) / thinning
            for part in slices(count, most):
                out = np.empty((thinning * (part.stop - part.start), size + width))
                if not sweep(given, chain, surrogate, *steps, tuning, out, rng):
                    raise ValueError(_BREAKDOWN)
                if swaps:
                    swaps(chain, rng)
                advance(part.stop - part.start)
                yield part, out[thinning - 1 :: thinning]

        thinning = _warm_up(log_lik, given, chain, surrogate, proceed)
        kept = results[:, number * draws :]
        for part, out in proceed(draws, thinning * settings.thinning, 0.0):
            kept[:free, part], kept[-2:, part] = out[:, :free].T, out[:, -2:].T
            kept[free:-2, part] = out[:, size:-2].T

    total = settings.chains * (WARM_UP + draws)
    run(run_chain, range(settings.chains), "Sampling", total)
    return Draws(
        problem,
        settings.chains,
        theta=results[free : free + p],
        noise=results[:free],
        sigma=np.ones(settings.total),
        tau=results[-2],
        dispersion=None if compiled.dispersion else results[-1],
        latent=results[free + p : -2] if mixture.kept else None,
    )


def starts(
    likelihood: Linked,
    design: WorkingDesign,
    rows: Rows,
    tau: float | None,
    settings: ChainSettings,
) -> list[Start]:
    """Where these chains would start, for another sampler."""
    log_lik, points = log_likelihood_of(likelihood, design, rows), []
    tau_scale, known = likelihood.tau_scale(reference(design)), log_lik.compiled.dispersion
    for number in range(settings.chains):
        first_tau, dispersion = linked_scales(number, tau, tau_scale, known)
        initial_point = log_lik.initial_point(
            first_tau, dispersion, stream(settings.seed, "chain", number)
        )
        points.append(
            Start(initial_point.theta, initial_point.x[: log_lik.free], 1.0, first_tau, dispersion)
        )
    return points


def _swaps(log_lik: LogLikelihood) -> Callable[[HamiltonianState, np.random.Generator], None]:
    """One round of ``swap_kernel.py`` on wide data, where x holds Vᵀθ."""
    from bayesridge.bayesian.samplers.swap_kernel import swap

    compiled, free, basis = log_lik.compiled, log_lik.free, log_lik.basis
    columns = basis @ log_lik.columns[free:]

    def one_round(chain: HamiltonianState, rng: np.random.Generator) -> None:
        eta = log_lik.base + chain.x @ log_lik.columns
        likelihood = compiled.table, compiled.terms, chain.scales[DISPERSION]
        swap(columns, eta, *likelihood, chain.theta, chain.latent, rng)
        chain.x[free:] = chain.theta @ basis

    return one_round


def _if_informative(
    log_lik: LogLikelihood,
    mixture: ScaleMixture,
    tau: float | None,
    tau_prior: HalfT,
    rng: np.random.Generator,
) -> Independence | None:
    """Where many rows fix the slopes so well that drawing τ given them is move enough."""
    if log_lik.columns.size < _COSTLY or len(log_lik.basis) or not log_lik.compiled.dispersion:
        return None
    start, own = tau or tau_prior.scale, slice(log_lik.free, None)
    _, _, mode, H = log_lik.initial_point(start, log_lik.compiled.dispersion, rng)
    if not (tau or np.mean(mode[own] ** 2) > 10 * np.diag(np.linalg.pinv(H))[own].mean()):
        return None
    return Independence(log_lik, mixture, tau_prior, start, mode, log_lik.root(H, start))


def _independent_draws(
    direct: Independence, design: WorkingDesign, settings: ChainSettings
) -> Draws:
    def run_chain(number: int) -> tuple[Array, Array]:
        return direct.chain(
            settings.draws, settings.thinning, stream(settings.seed, "chain", number)
        )

    total = settings.chains * (independence.WARM_UP + settings.draws)
    xs, taus = zip(*run(run_chain, range(settings.chains), "Sampling", total), strict=True)
    noise, theta = np.split(np.vstack(xs).T.copy(), [len(design.R)])
    scales = np.ones(settings.total), np.concatenate(taus)
    return Draws(reference(design), settings.chains, theta, noise, *scales, by_independence=True)


def _moves(is_wide: bool, moves_tau: bool, learns_dispersion: bool) -> Array:
    """One sweep's moves. The last leaves τ alone, so that θ is drawn under the current v."""
    moves = [DISPERSION_WALK] * 3 if learns_dispersion else []
    if moves_tau:
        moves += [TAU_SCALED, TAU_WHITENED, TRAJECTORY] * (4 if is_wide else 2)
    else:  # on wide data a trajectory costs little beside the rest of the sweep
        moves += [TRAJECTORY] * (2 if is_wide else 1)
    return np.array(moves)


def _sweeps_per_slice(given: HamiltonianInput, chain: HamiltonianState, tuning: float) -> float:
    (size, n), p = given.columns.shape, len(chain.theta)
    steps = min(chain.longest[0] / chain.steps[TRAJECTORY] + 1, MOST_STEPS) * (4 if tuning else 2)
    move = steps * (2 * n * (size + 20) + 3 * size**2 + 1000) + size**2 * p / 4 + 100 * p
    return min(_SLICE / (len(given.moves) * move), 1e5 / (size + p))


def _new_chain(
    log_lik: LogLikelihood, mixture: ScaleMixture, scales: Array, rng: np.random.Generator
) -> tuple[HamiltonianState, Surrogate]:
    """A chain at these [τ, dispersion], and a first quadratic."""
    (tau, dispersion), basis = scales, log_lik.basis
    x, theta, mode, H = log_lik.initial_point(tau, dispersion, rng)
    size, rank = len(x), basis.shape[1]
    chain = HamiltonianState(
        x=x,
        theta=theta,
        latent=mixture.latent.copy(),
        scales=scales,
        steps=np.array([0.7, 0.5, 0.1, 0.3]),
        longest=np.array([_QUARTER_TURN]),
        caution=np.array([0.05]),
        squares=np.zeros(size),
        by_row=np.empty((2, len(log_lik.base))),
        by_column=np.empty((6, size)),
    )
    return chain, Surrogate(
        basis=basis,
        centre=mode,
        gradient=log_lik.at(mode, dispersion)[1],
        H=H,
        v=np.empty(len(theta)),
        factored=np.zeros(len(theta)),
        multiplied=np.zeros(len(theta)),
        root=np.zeros((rank, rank)),
        inverse=np.zeros((rank, rank)),
        L=np.zeros((size, size)),
        mean=np.empty(size),
    )


def _warm_up(
    log_lik: LogLikelihood,
    given: HamiltonianInput,
    chain: HamiltonianState,
    surrogate: Surrogate,
    proceed: Proceed,
) -> int:
    """Tune the chain in place. Returns the thinning: how many sweeps each draw should take.

    Far from normal, draws are correlated. A user asks for draws and not for sweeps, so such a
    posterior gets several sweeps for each.
    """
    trajectories, thinning = int(np.count_nonzero(given.moves == TRAJECTORY)), 1
    wanted = np.r_[: len(chain.x), -1]  # x and the dispersion
    for stage, (count, tuning) in enumerate(_STAGES, 1):
        chain.squares[:] = 0
        visited = np.vstack([out[:, wanted] for _, out in proceed(count, thinning, tuning)])
        if stage < len(_STAGES):
            _refit(log_lik, surrogate, visited[count // 4 :])
        if stage > 2:  # by now the chain has left its start
            # Short trajectories understate the width, so an earlier estimate keeps half its say.
            longest = _longest(chain.squares, count * thinning * trajectories)
            chain.longest[0] = max(longest, (longest + chain.longest[0]) / 2)
            if _is_rough(given, chain, visited):
                thinning, chain.caution[0] = -(-_ROUGH_TRAJECTORIES // trajectories), 0.3
    return thinning


def _is_rough(given: HamiltonianInput, chain: HamiltonianState, visited: Array) -> bool:
    """Whether the surrogate proved poor. With few rows a short run may miss that it is."""
    x = visited[:, : len(chain.x)]
    # Mean squared jumps are twice the variance for independent draws.
    is_sticky = (np.diff(x, axis=0) ** 2).mean(axis=0) < 0.7 * x.var(axis=0)
    is_small = len(given.base) < _FEW_ROWS and len(chain.theta) < 20
    is_strained = chain.steps[TRAJECTORY] < 0.6 or chain.longest[0] > 1.5 * _QUARTER_TURN
    return bool(is_small or is_strained or is_sticky.any())


def _refit(log_lik: LogLikelihood, surrogate: Surrogate, visited: Array) -> None:
    """Give the quadratic the log-likelihood's average slope and curvature over these draws."""
    size, n = log_lik.columns.shape
    # Many rows make the log-likelihood nearly quadratic, and then a few draws are enough.
    some = visited[:: -max(min(len(visited) * n // 50_000, len(visited) // 4), 1)]
    slope = log_lik.at(some[:, :size], some[:, -1])[1].mean(axis=0)
    surrogate.centre[:], surrogate.gradient[:] = some[:, :size].mean(axis=0), slope
    surrogate.H[:], surrogate.factored[:] = log_lik.information(some[:, :size], some[:, -1:]), 0


def _longest(squares: Array, trajectories: int) -> float:
    """Long enough to cross the posterior where it is wider than the surrogate.

    That happens beside a cliff, as with separated classes, whose curvature dominates the average.
    """
    by_chance = 1 + 3 * np.sqrt(2 / trajectories)
    width = np.sqrt(squares.max() / trajectories / by_chance)
    return float(_QUARTER_TURN + np.pi * (np.clip(width, 1, _WIDEST) - 1))
