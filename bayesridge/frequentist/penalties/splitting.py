"""Rough solutions of many lassos on one wide design, advanced together as matrix products.

Douglas-Rachford splitting (Eckstein and Bertsekas 1992) alternates two easy steps on
½‖y − Aθ‖² + λ·Σ|θⱼ|, each held near a point by a spring of some *stiffness*:

    θ = the penalty's minimizer near z, which is a soft threshold;
    x = the squares' minimizer near v = 2θ − z, which is v + Wᵀ(Fy − Wv);
    z moves along x − θ.

Here FᵀF = (AAᵀ + stiffness·I)⁻¹ and W = FA. A few dozen rounds in single precision find nearly
the right active set. An exact solver finishes from there, so no result depends on their accuracy.
"""

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import advance

_ROUNDS = 24
_RELAXATION = 1.9  # how far z moves, in units of x − θ; it must stay below 2


class Splitting:
    """``columns`` is Aᵀ, with rows of length 1. ``typical`` solves a lasso like those to come."""

    def __init__(self, columns: Array, lam: float, typical: Array) -> None:
        # The rounds converge fastest with a threshold near the size of an active coefficient.
        self._threshold = float(np.abs(typical[typical != 0]).mean())
        stiffness = lam / self._threshold
        d, U = np.linalg.eigh(columns.T @ columns)
        self._whiten = U / np.sqrt(np.maximum(d, 0) + stiffness)  # Fᵀ
        self._white = (columns @ self._whiten).astype(np.float32)  # Wᵀ

    def guesses(self, ys: Array, skips: Array) -> Array:
        """A θ for each row of ``ys``, without its column in ``skips``."""
        white, targets = self._white, (ys @ self._whiten).astype(np.float32)
        z, skipped = np.zeros((len(ys), len(white)), np.float32), (np.arange(len(ys)), skips)
        cut = z.copy()  # z − θ
        for _ in range(_ROUNDS):
            v = z - 2 * cut
            z += _RELAXATION * ((targets - v @ white) @ white.T - cut)
            np.clip(z, -self._threshold, self._threshold, out=cut)
            cut[skipped] = z[skipped]
            advance(0)
        return z - cut
