"""Running the chains of ``hamiltonian_kernel.py``, for responses that are not Gaussian.

All tuning ends with the warm-up, so the draws that are kept come from one fixed Markov chain whose
stationary distribution is the posterior itself.
"""

from collections.abc import Callable, Iterator

import numpy as np

from bayesridge.bayesian.draws import ChainSettings, Draws
from bayesridge.bayesian.likelihoods.base import Linked
from bayesridge.bayesian.priors.base import Prior, scale_of_tau
from bayesridge.bayesian.samplers import warm_up
from bayesridge.bayesian.samplers.hamiltonian_kernel import (
    CARRY,
    DISPERSION,
    GLIDE,
    MOST_STEPS,
    STRETCH,
    WALK,
    Chain,
    Model,
    sweep,
)
from bayesridge.bayesian.samplers.landscape import Landscape, landscape_of
from bayesridge.bayesian.samplers.starts import Start, linked_scales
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
    landscape = landscape_of(likelihood, design, rows)
    compiled, size = landscape.compiled, len(landscape.columns)
    model = Model(
        columns=landscape.columns,
        base=landscape.base,
        table=compiled.table,
        tally=compiled.tally,
        constants=mixture.constants,
        tau_scale=0.0 if tau else scale_of_tau(prior, likelihood.tau_scale(problem)),
        tau_df=likelihood.tau_df,
        pivot=np.zeros(size) if tau else landscape.null_fit(),
        moves=_moves(len(landscape.basis) > 0, tau is None, compiled.dispersion == 0),
    )
    width = p + len(mixture.latent) * mixture.kept + 2
    results = np.empty((free + width, settings.total))
    swaps = _swaps(landscape) if mixture.needs_swap_moves and len(landscape.basis) else None

    def run_chain(number: int) -> None:
        rng = stream(settings.seed, "chain", number)
        scales = linked_scales(number, tau, model.tau_scale, compiled.dispersion)
        chain, surrogate = warm_up.start(landscape, mixture, scales, rng)
        steps = compiled.terms, compiled.normalizer, mixture.redraw, mixture.variances

        def proceed(count: int, thinning: int, tuning: float) -> Iterator[tuple[slice, Array]]:
            most = 1 if swaps else _sweeps_per_slice(model, chain, tuning) / thinning
            for part in slices(count, most):
                out = np.empty((thinning * (part.stop - part.start), size + width))
                if not sweep(model, chain, surrogate, *steps, tuning, out, rng):
                    raise ValueError(_BREAKDOWN)
                if swaps:
                    swaps(chain, rng)
                advance(part.stop - part.start)
                yield part, out[thinning - 1 :: thinning]

        thinning = warm_up.run_stages(landscape, model, chain, surrogate, proceed)
        kept = results[:, number * draws :]
        for part, out in proceed(draws, thinning * settings.thinning, 0.0):
            kept[:free, part], kept[-2:, part] = out[:, :free].T, out[:, -2:].T
            kept[free:-2, part] = out[:, size:-2].T

    total = settings.chains * (warm_up.LENGTH + draws)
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
    landscape, points = landscape_of(likelihood, design, rows), []
    tau_scale, known = likelihood.tau_scale(reference(design)), landscape.compiled.dispersion
    for number in range(settings.chains):
        first_tau, dispersion = linked_scales(number, tau, tau_scale, known)
        outset = landscape.outset(first_tau, dispersion, stream(settings.seed, "chain", number))
        points.append(Start(outset.theta, outset.x[: landscape.free], 1.0, first_tau, dispersion))
    return points


def _swaps(landscape: Landscape) -> Callable[[Chain, np.random.Generator], None]:
    """One round of ``swap_kernel.py`` on wide data, where x holds Vᵀθ."""
    from bayesridge.bayesian.samplers.swap_kernel import swap

    compiled, free, basis = landscape.compiled, landscape.free, landscape.basis
    columns = basis @ landscape.columns[free:]

    def one_round(chain: Chain, rng: np.random.Generator) -> None:
        eta = landscape.base + chain.x @ landscape.columns
        likelihood = compiled.table, compiled.terms, chain.scales[DISPERSION]
        swap(columns, eta, *likelihood, chain.theta, chain.latent, rng)
        chain.x[free:] = chain.theta @ basis

    return one_round


def _moves(is_wide: bool, learns_tau: bool, learns_dispersion: bool) -> Array:
    """One sweep's moves. The last leaves τ alone, so that θ is drawn under the current v."""
    moves = [WALK] * 3 if learns_dispersion else []
    if learns_tau:
        moves += [STRETCH, CARRY, GLIDE] * (4 if is_wide else 2)
    else:  # on wide data a trajectory costs little beside the rest of the sweep
        moves += [GLIDE] * (2 if is_wide else 1)
    return np.array(moves)


def _sweeps_per_slice(model: Model, chain: Chain, tuning: float) -> float:
    (size, n), p = model.columns.shape, len(chain.theta)
    steps = min(chain.longest[0] / chain.steps[GLIDE] + 1, MOST_STEPS) * (4 if tuning else 2)
    move = steps * (2 * n * (size + 20) + 3 * size**2 + 1000) + size**2 * p / 4 + 100 * p
    return min(_SLICE / (len(model.moves) * move), 1e5 / (size + p))
