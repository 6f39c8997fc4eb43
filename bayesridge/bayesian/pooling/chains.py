"""What running the chains of either sampler takes."""

from collections.abc import Callable
from itertools import permutations, product
from threading import Lock
from typing import Any

import numpy as np

from bayesridge.bayesian.draws import ChainSettings
from bayesridge.bayesian.hyperpriors import NU
from bayesridge.bayesian.pooling.blocks_kernel import FIRST, TAU, Blocks, Hyperpriors, PooledState
from bayesridge.bayesian.pooling.priors import partial_shapes, sd_scales
from bayesridge.bayesian.priors.base import ScaleMixture
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.limits import require_memory
from bayesridge.ground.parallel import advance, run
from bayesridge.inputs.pooling import Pooling
from bayesridge.linear.random_terms import RandomDesign, RandomTerm
from bayesridge.linear.working import WorkingDesign

MOST_COLUMNS = 1000
_SLICE = 3e8  # operations between chances for Ctrl-C


def require_feasible(design: WorkingDesign, Z: RandomDesign, settings: ChainSettings) -> None:
    if (count := len(design.fitted) + Z.basis.shape[1]) > MOST_COLUMNS:
        remedy = "lower k" if Z.basis.size else "put the factor among the columns"
        raise ValueError(
            f"With pooled or a smooth, the sampler takes at most {MOST_COLUMNS:,} other columns, "
            f'and there are {count:,}. Pass sampler="nuts", or {remedy}.'
        )
    settings.require_memory(len(design.sd) + Z.count)
    require_memory(4 * design.n * count, "Sampling with pooled or a smooth", "Fit fewer rows.")


def blocks_of(Z: RandomDesign, weights: Array, D: Array) -> tuple[Blocks, Array]:
    """Also returns the factors' Q, as (column, row)."""
    empty = RandomTerm(np.zeros(Z.rows, np.int64), 0, np.empty((Z.rows, 0)))
    terms, w = Z.factors.terms or (empty,), weights[:, None]
    sizes, widths = np.array([(term.size, term.width) for term in terms]).T
    R, columns, fits, within = np.zeros((len(terms), *[widths.max()] * 2, sizes.max())), [], [], []
    for f, term in enumerate(terms):
        Q, R[f, : term.width, : term.width, : term.size] = term.orthonormal(weights)
        columns.append(Q.values.T)
        fits.append(Q.transposed @ (w * D))
        deviations = (D - Q.matrix @ fits[-1]) * np.sqrt(w)
        within.append(deviations.T @ deviations)
    blocks = Blocks(
        codes=np.array([term.codes for term in terms]),
        sizes=sizes.copy(),
        columns=np.r_[0, np.cumsum(widths)],
        bounds=np.r_[0, np.cumsum(sizes * widths)],
        values=np.ascontiguousarray(np.vstack([term.values.T for term in terms])),
        R=R,
        fits=np.ascontiguousarray(np.vstack(fits)),
        within=np.array(within),
        nests=np.empty((0, 4), np.int64),
        parents=np.empty((0, 0), np.int64),
    )
    return blocks, np.ascontiguousarray(np.vstack(columns))


def nests_of(Z: RandomDesign) -> dict[str, Array]:
    """Those fields of ``Blocks``, from the data's own rows."""
    nests, parents, most = [], [], max(Z.sizes)
    for (f, inner), (g, outer) in permutations(enumerate(Z.factors.terms), 2):
        if (found := inner.parents(outer)) is None:
            continue
        for a, c in product(range(inner.width), range(outer.width)):
            if np.array_equal(inner.values[:, a], outer.values[:, c]):
                nests.append((f, g, a, c))
                parents.append(np.pad(found, (0, most - len(found))))
    return {
        "nests": np.array(nests, dtype=np.int64).reshape(-1, 4),
        "parents": np.array(parents, dtype=np.int64).reshape(-1, most),
    }


def hyperpriors_of(
    pooling: Pooling, y_sd: float, own: float, tau: float, tau_df: float
) -> Hyperpriors:
    """``own`` and ``tau`` are the scales of those two priors, or 0."""
    Z, sds, shapes = pooling.Z, sd_scales(pooling, y_sd), partial_shapes(pooling.Z)
    firsts = {i: span.start for span in Z.sd_spans for i in range(span.start, span.stop)}
    partials = np.full((len(sds), len(sds)), -1)
    for k, (i, j) in enumerate(Z.pairs):
        partials[i, j - firsts[i]] = FIRST + len(sds) + k
    return Hyperpriors(
        scale=np.r_[own, tau, sds, 0 * shapes],
        shape=np.r_[NU, tau_df, np.full(len(sds), NU), shapes],
        partials=partials,
        smooths=FIRST + Z.owner[Z.factors.count :],
    )


def scales_of(Z: RandomDesign, f: int) -> list[int]:
    """The positions of a term's sds and correlations."""
    sds = range(Z.sd_spans[f].start, Z.sd_spans[f].stop)
    pairs = (len(Z.lengths) + k for k, (i, _) in enumerate(Z.pairs) if i in sds)
    return [FIRST + position for position in (*sds, *pairs)]


def schedule(
    Z: RandomDesign, own: Callable[[int], list[int]], shared: list[int], smooths: int
) -> Array:
    """Rows of (factor, scale): its ``own``, then the ``shared``.

    With the first factor, each smooth's sd moves so many times.
    """
    count = len(Z.factors.terms)
    rows = [(f, k) for f in range(count or 1) for k in (own(f) if count else []) + shared]
    rows += [(0, scales_of(Z, f)[0]) for f in range(count, len(Z.terms))] * smooths
    return np.array(rows, dtype=np.int64).reshape(-1, 2)


def new_chain(
    number: int,
    x: Array,
    scales: Array,
    priors: Hyperpriors,
    Z: RandomDesign,
    mixture: ScaleMixture,
    p: int,
) -> PooledState:
    """From φ, θ, σ and τ. Each sd starts low in some chains and high in others."""
    sds = priors.scale[FIRST:] * np.resize(
        np.roll([0.1, 1.0, 0.3, 0.6], -number), len(priors.scale) - FIRST
    )
    return PooledState(
        x=np.r_[x, np.zeros(len(priors.smooths))],
        u=np.zeros(Z.factors.count),
        scales=np.r_[scales, np.where(sds > 0, sds, 1)],
        latent=mixture.latent.copy(),
        v=np.ones(p + len(priors.smooths)),
        steps=np.full(len(priors.scale) + 1, 0.5),
    )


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
    warmed: Callable[[int], Callable[[int], Array]],
    design: WorkingDesign,
    Z: RandomDesign,
    settings: ChainSettings,
    warm_up: int,
) -> tuple[dict[str, Array], dict[str, Any]]:
    """Run the chains, and name the parts of their draws. Each has a column for each draw.

    ``warmed`` warms a chain up, and returns what gives any count of its further draws.
    The second mapping holds the fields that only ``PooledDraws`` has.
    """
    steps = settings.chains * (warm_up + settings.draws)
    results: list[Array] = []  # holds one array, once a chain has shown its height

    lock = Lock()

    def keep(number: int) -> None:
        further = warmed(number)
        for part in slices(settings.draws, 2e6 / Z.count):
            own = further(part.stop - part.start).T
            with lock:
                results[:] = results or [np.empty((len(own), settings.total))]
            results[0][:, number * settings.draws :][:, part] = own

    run(keep, range(settings.chains), "Sampling", steps=steps)
    sizes = {"phi": len(design.R), "theta": len(design.penalized), "curves": Z.basis.shape[1]}
    sizes |= {"levels": Z.factors.count, "own": TAU, "tau": FIRST - TAU}
    sizes |= {"sds": len(Z.lengths), "odds": len(Z.pairs)}
    split = np.split(results[0], np.cumsum(list(sizes.values())))
    parts = dict(zip([*sizes, "latent"], split, strict=True))
    effects = np.vstack([parts["levels"], parts["curves"]]) if Z.basis.size else parts["levels"]
    partials = (parts["odds"] - 1) / (parts["odds"] + 1)
    return parts, {"effects": effects, "level_scales": parts["sds"], "partials": partials}
