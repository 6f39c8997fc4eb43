"""Running the chains of ``hamiltonian_kernel.py``, for responses that are not Gaussian.

All tuning ends with the warm-up, so the draws that are kept come from one fixed Markov chain whose
stationary distribution is the posterior itself.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesridge.bayesian.draws import ChainSettings, Draws
from bayesridge.bayesian.likelihoods.base import Linked
from bayesridge.bayesian.priors.base import Prior
from bayesridge.bayesian.samplers import warm_up
from bayesridge.bayesian.samplers.algebra_kernel import syrk
from bayesridge.bayesian.samplers.hamiltonian_kernel import (
    CARRY,
    GLIDE,
    MOST_STEPS,
    STRETCH,
    WALK,
    Chain,
    Model,
    sweep,
)
from bayesridge.bayesian.samplers.landscape import landscape_of
from bayesridge.bayesian.samplers.starts import linked_scales
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.limits import require_memory
from bayesridge.ground.parallel import advance, run
from bayesridge.ground.seeds import stream
from bayesridge.linear.predictor import reference
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingDesign

_BREAKDOWN = (
    "The sampler broke down: to rounding error, nothing determines some coefficients. Lower tau, "
    "or drop columns that are collinear or that separate the responses."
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
    require_memory(len(rows) * min(free + p, len(rows)), "Sampling on all rows", "Fit fewer rows.")
    is_wide = design.is_wide and design.spectrum.rank > 0
    basis = np.ascontiguousarray(design.spectrum.V) if is_wide else np.zeros((0, 0))
    landscape = landscape_of(likelihood, design, rows, basis)
    compiled, size = landscape.compiled, len(landscape.columns)
    pivot = np.zeros(size)
    if free and not tau:
        null = replace(landscape, columns=landscape.columns[:free])
        pivot[:free] = null.peak(np.zeros(free), compiled.dispersion or 1.0)[0]
    model = Model(
        columns=landscape.columns,
        base=landscape.base,
        table=compiled.table,
        tally=compiled.tally,
        constants=mixture.constants,
        tau_scale=0.0 if tau else likelihood.tau_scale(problem),
        pivot=pivot,
        moves=_moves(is_wide, tau is None, compiled.dispersion == 0),
    )
    results = np.empty((free + p + 2, settings.total))

    def run_chain(number: int) -> None:
        rng = stream(settings.seed, "chain", number)
        scales = linked_scales(number, tau, model.tau_scale, compiled.dispersion)
        chain, surrogate = warm_up.start(landscape, mixture, basis, free, scales, rng)
        steps = compiled.terms, compiled.normalizer, mixture.redraw, mixture.variances, syrk()

        def proceed(count: int, thinning: int, tuning: float) -> Iterator[tuple[slice, Array]]:
            for part in slices(count, _sweeps_per_slice(model, chain, tuning) / thinning):
                out = np.empty((thinning * (part.stop - part.start), size + p + 2))
                if not sweep(model, chain, surrogate, *steps, tuning, out, rng):
                    raise ValueError(_BREAKDOWN)
                advance(part.stop - part.start)
                yield part, out[thinning - 1 :: thinning]

        thinning = warm_up.run_stages(landscape, model, chain, surrogate, proceed)
        kept = results[:, number * draws :]
        for part, out in proceed(draws, thinning, 0.0):
            kept[:free, part], kept[free:, part] = out[:, :free].T, out[:, size:].T

    total = settings.chains * (warm_up.LENGTH + draws)
    run(run_chain, range(settings.chains), "Sampling", steps=total)
    return Draws(
        problem,
        settings.chains,
        theta=results[free:-2],
        noise=results[:free],
        sigma=np.ones(settings.total),
        tau=results[-2],
        dispersion=None if compiled.dispersion else results[-1],
    )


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
    steps = min(chain.longest[0] / chain.steps[GLIDE] + 1, MOST_STEPS) * (4 if tuning else 1)
    move = steps * (2 * n * (size + 20) + 3 * size**2 + 1000) + size**2 * p / 4 + 100 * p
    return min(_SLICE / (len(model.moves) * move), 1e6 / (size + p))
