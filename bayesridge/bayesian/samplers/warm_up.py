"""Starting a chain of ``hamiltonian_kernel.py``, and tuning it during its warm-up."""

from collections.abc import Callable, Iterator

import numpy as np

from bayesridge.bayesian.priors.base import ScaleMixture
from bayesridge.bayesian.samplers.hamiltonian_kernel import GLIDE, Chain, Model
from bayesridge.bayesian.samplers.landscape import Landscape
from bayesridge.bayesian.samplers.surrogate_kernel import Surrogate
from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import advance

# The draws in each stage, and the rate at which it tunes the moves' sizes.
_STAGES = (15, 1.0), (25, 0.7), (50, 0.4), (70, 0.2), (70, 0.05)
LENGTH = sum(count for count, _ in _STAGES)
_QUARTER_TURN = 1.9  # and a little more: the longest trajectory if the surrogate is exact
_WIDEST = 12.0  # the most that trajectories are lengthened
_ROUGH_GLIDES = 4  # trajectories for each draw, where the posterior is far from normal
_FEW_ROWS = 200

# Makes so many draws at a thinning and a rate of tuning, and yields them in numbered runs.
Proceed = Callable[[int, int, float], Iterator[tuple[slice, Array]]]


def start(
    landscape: Landscape, mixture: ScaleMixture, scales: Array, rng: np.random.Generator
) -> tuple[Chain, Surrogate]:
    """A chain at these [τ, dispersion], and a first quadratic."""
    (tau, dispersion), basis = scales, landscape.basis
    x, theta, peak, H = landscape.outset(tau, dispersion, rng)
    size, rank = len(x), basis.shape[1]
    chain = Chain(
        x=x,
        theta=theta,
        latent=mixture.latent.copy(),
        scales=scales,
        steps=np.array([0.7, 0.5, 0.1, 0.3]),
        longest=np.array([_QUARTER_TURN]),
        caution=np.array([0.05]),
        squares=np.zeros(size),
        by_row=np.empty((2, len(landscape.base))),
        by_column=np.empty((6, size)),
    )
    return chain, Surrogate(
        basis=basis,
        centre=peak,
        slope=landscape.at(peak, dispersion)[1],
        H=H,
        v=np.empty(len(theta)),
        factored=np.zeros(len(theta)),
        multiplied=np.zeros(len(theta)),
        root=np.zeros((rank, rank)),
        inverse=np.zeros((rank, rank)),
        L=np.zeros((size, size)),
        mean=np.empty(size),
    )


def run_stages(
    landscape: Landscape, model: Model, chain: Chain, surrogate: Surrogate, proceed: Proceed
) -> int:
    """Tune the chain in place. Returns the thinning: how many sweeps each draw should take.

    Far from normal, draws are correlated. A user asks for draws and not for sweeps, so such a
    posterior gets several sweeps for each.
    """
    glides, thinning = int(np.count_nonzero(model.moves == GLIDE)), 1
    wanted = np.r_[: len(chain.x), -1]  # x and the dispersion
    for stage, (count, tuning) in enumerate(_STAGES, 1):
        chain.squares[:] = 0
        visited = np.vstack([out[:, wanted] for _, out in proceed(count, thinning, tuning)])
        if stage < len(_STAGES):
            _refit(landscape, surrogate, visited[count // 4 :])
        if stage > 2:  # by now the chain has left its start
            # Short trajectories understate the width, so an earlier estimate keeps half its say.
            longest = _longest(chain.squares, count * thinning * glides)
            chain.longest[0] = max(longest, (longest + chain.longest[0]) / 2)
            if _is_rough(model, chain, visited):
                thinning, chain.caution[0] = -(-_ROUGH_GLIDES // glides), 0.3
    return thinning


def _is_rough(model: Model, chain: Chain, visited: Array) -> bool:
    """Whether the surrogate proved poor. With few rows a short run may miss that it is."""
    x = visited[:, : len(chain.x)]
    # Mean squared jumps are twice the variance for independent draws.
    is_sticky = (np.diff(x, axis=0) ** 2).mean(axis=0) < 0.7 * x.var(axis=0)
    is_small = len(model.base) < _FEW_ROWS and len(chain.theta) < 20
    is_strained = chain.steps[GLIDE] < 0.6 or chain.longest[0] > 1.5 * _QUARTER_TURN
    return bool(is_small or is_strained or is_sticky.any())


def _refit(landscape: Landscape, surrogate: Surrogate, visited: Array) -> None:
    """Give the quadratic the log-likelihood's average slope and curvature over these draws."""
    size, n = landscape.columns.shape
    # Many rows make the log-likelihood nearly quadratic, and then a few draws are enough.
    some = visited[:: -max(min(len(visited) * n // 50_000, len(visited) // 4), 1)]
    curvature, slope = np.zeros(n), np.zeros(size)
    for draw in some:
        curvature += landscape.curvature(draw[:size], draw[-1]) / len(some)
        slope += landscape.at(draw[:size], draw[-1])[1] / len(some)
        advance(0)
    surrogate.centre[:], surrogate.slope[:] = some[:, :size].mean(axis=0), slope
    surrogate.H[:], surrogate.factored[:] = landscape.products(curvature), 0


def _longest(squares: Array, trajectories: int) -> float:
    """Long enough to cross the posterior where it is wider than the surrogate.

    That happens beside a cliff, as with separated classes, whose curvature dominates the average.
    """
    by_chance = 1 + 3 * np.sqrt(2 / trajectories)
    width = np.sqrt(squares.max() / trajectories / by_chance)
    return float(_QUARTER_TURN + np.pi * (np.clip(width, 1, _WIDEST) - 1))
