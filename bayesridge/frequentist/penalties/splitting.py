"""Starting points for many responses on one design, found together by matrix products.

Douglas-Rachford splitting (Eckstein and Bertsekas 1992) alternates two easy problems. With
d(θ, z) = ½·Σ (θⱼ − zⱼ)²/stepⱼ,

    θ minimizes λ·penalty(θ) + d(θ, z), which for the lasso is a soft threshold of z;
    x minimizes ½‖y − Ax‖² + d(x, 2θ − z), which is a ridge regression;
    z moves along x − θ.

An exact solver checks and finishes each θ, so no result depends on the accuracy of these. Starting
so halves the time of the benchmark's debiased intervals at 500 × 2,000, and makes the refits of its
lasso at 50,000 × 500 ten times as fast.
"""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import advance

# From z and the steps, to the θ above: the penalty's proximal operator.
Shrink = Callable[[Array, Array], Array]

# z moves by these multiples of x − θ in turn. 2 is the fastest for the bulk of A's singular
# directions, but never damps the longest ones, which 1 does at once.
_RELAXATIONS = 2, 2, 1
_RATE = 0.7  # if they leave more than this share of the error, the exact solver is faster
MANY = 50  # with fewer active columns, the exact solver is faster from the start


class Splitting:
    """``columns`` is Aᵀ."""

    def __init__(self, columns: Array, steps: Array) -> None:
        (p, m), weighted = columns.shape, columns.T * steps
        self._steps = steps
        self._to_slopes = np.linalg.solve(weighted @ columns + np.eye(m), weighted)
        self._smoother = [columns, self._to_slopes] if p > 2 * m else [columns @ self._to_slopes]

    def slopes(self, ys: Array) -> Array:
        """The part of x that comes from y, with a row for each."""
        return ys @ self._to_slopes

    def iterate(
        self, slopes: Array, z: Array, shrink: Shrink, relaxations: Sequence[float]
    ) -> Array:
        """Move z in place by each of these multiples of x − θ in turn, and return its last move."""
        for relaxation in relaxations:
            theta = shrink(z, self._steps)
            move = theta - z
            theta += move
            move += slopes
            move -= reduce(np.matmul, self._smoother, theta)
            move *= relaxation
            z += move
            advance(0)
        return move


def refit_starts(
    columns: Array, lengths: Array, y: Array, theta: Array, shrink: Shrink
) -> Callable[[Array], Array]:
    """From responses near y, whose solution is ``theta``, to a θ for each.

    ``lengths`` are those of the columns, averaged over any that ``shrink`` treats as one.
    """
    active, scores = theta != 0, columns @ (y - theta @ columns)
    if active.sum() < MANY:
        return lambda ys: np.tile(theta, (len(ys), 1))
    # 1/step should be near the curvature of the squares or of the penalty, whichever is larger.
    squares = np.median(np.linalg.svdvals(columns[active] / lengths[active, None])) ** 2
    penalty = np.abs(scores / lengths)[active].sum() / np.abs(theta * lengths).sum()
    steps = 1 / (min(max(squares, penalty), 1) * lengths**2)
    splitting, enough = Splitting(columns, steps), 1e-14 * np.abs(scores).max()

    def starts(ys: Array) -> Array:
        slopes, z, last = (
            splitting.slopes(ys),
            np.tile(theta + steps * scores, (len(ys), 1)),
            np.inf,
        )
        while True:
            move = splitting.iterate(slopes, z, shrink, _RELAXATIONS)
            error = np.quantile(np.abs(move / steps).max(axis=1), 0.9)
            if not enough < error < _RATE * last:
                return shrink(z, steps)
            last = error

    return starts
