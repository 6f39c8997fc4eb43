"""What running the chains of either sampler takes."""

from collections.abc import Callable
from itertools import permutations

import numpy as np

from bayesridge.bayesian.draws import ChainSettings
from bayesridge.bayesian.pooling.blocks_kernel import FIRST, TAU, Blocks, PooledState
from bayesridge.bayesian.priors.base import ScaleMixture
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.limits import require_memory
from bayesridge.ground.parallel import advance, run
from bayesridge.linear.cells import Factors
from bayesridge.linear.working import WorkingDesign

MOST_COLUMNS = 1000
_SLICE = 3e8  # operations between chances for Ctrl-C


def require_feasible(design: WorkingDesign, factors: Factors, settings: ChainSettings) -> None:
    if len(design.fitted) > MOST_COLUMNS:
        raise ValueError(
            f"With pooled, the sampler takes at most {MOST_COLUMNS:,} other columns, and there are "
            f'{len(design.fitted):,}. Pass sampler="nuts", or put the factor among the columns.'
        )
    settings.require_memory(len(design.sd) + factors.count)
    require_memory(4 * design.n * len(design.fitted), "Sampling with pooled", "Fit fewer rows.")


def blocks_of(factors: Factors, weights: Array, D: Array, within: Array | float = 0.0) -> Blocks:
    """``within`` holds the cross-products of any further rows, which have no level."""
    counts = factors.indicators @ weights
    means = factors.indicators @ (weights[:, None] * D) / counts[:, None]
    deviations = ((D - means[codes]) * np.sqrt(weights)[:, None] for codes in factors.codes)
    nests, parents = [], []
    for inner, outer in permutations(range(len(factors.sizes)), 2):
        if (found := factors.parents(inner, outer)) is not None:
            nests.append((inner, outer))
            parents.append(np.zeros(factors.count, dtype=np.int64))
            parents[-1][factors.owner == inner] = found
    return Blocks(
        codes=np.ascontiguousarray(factors.codes),
        bounds=factors.bounds,
        counts=counts,
        means=np.ascontiguousarray(means),
        within=np.array([rows.T @ rows + within for rows in deviations]),
        nests=np.array(nests, dtype=np.int64).reshape(-1, 2),
        parents=np.array(parents, dtype=np.int64).reshape(-1, factors.count),
    )


def new_chain(x: Array, u: Array, scales: Array, mixture: ScaleMixture, p: int) -> PooledState:
    steps = np.full(len(scales) + 1, 0.5)
    return PooledState(x.copy(), u.copy(), scales.copy(), mixture.latent.copy(), np.ones(p), steps)


def first_scales(number: int, prior_scale: float, factors: Factors) -> Array:
    """Each τ_f starts low in some chains and high in others."""
    return prior_scale * np.resize(np.roll([0.1, 1.0, 0.3, 0.6], -number), len(factors.sizes))


def proceed(
    sweep: Callable[[Array], bool], chain: PooledState, count: int, cost: float, thinning: int
) -> Array:
    """``count`` draws as rows. Each takes ``thinning`` sweeps of about ``cost`` operations."""
    out = np.empty((count, len(chain.x) + len(chain.u) + len(chain.scales) + len(chain.latent)))
    for part in slices(count, _SLICE / (cost * thinning)):
        swept = np.empty((thinning * len(out[part]), out.shape[1]))
        if not sweep(swept):
            raise ValueError(
                "The sampler broke down: to rounding error, nothing determines some coefficients. "
                "Lower tau, or drop columns that are collinear."
            )
        out[part] = swept[::thinning]
        advance(part.stop - part.start)
    return out


def gather(
    run_chain: Callable[[int], Array],
    design: WorkingDesign,
    factors: Factors,
    settings: ChainSettings,
    warm_up: int,
) -> dict[str, Array]:
    """Run the chains, and name the parts of their draws. Each has a column for each draw."""
    steps = settings.chains * (warm_up + settings.draws)
    results = np.vstack(run(run_chain, range(settings.chains), "Sampling", steps=steps)).T
    sizes = {"phi": len(design.R), "theta": len(design.penalized), "effects": factors.count}
    sizes |= {"own": TAU, "tau": FIRST - TAU, "level_scales": len(factors.sizes)}
    parts = np.split(np.ascontiguousarray(results), np.cumsum(list(sizes.values())))
    return dict(zip([*sizes, "latent"], parts, strict=True))
