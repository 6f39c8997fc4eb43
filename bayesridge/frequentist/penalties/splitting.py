"""Near solutions for many responses on one design, advanced together as matrix products.

Douglas-Rachford splitting (Eckstein and Bertsekas 1992) alternates two easy steps on
½‖y − Aθ‖² + λ·penalty(θ), each held near a point by a spring of some *stiffness*:

    θ = the penalty's minimizer near z, which takes a *cut* from z, as a soft threshold does;
    x = the squares' minimizer near v = 2θ − z, which is v + Wᵀ(Fy − Wv);
    z moves along x − θ.

Here FᵀF = (AAᵀ + stiffness·I)⁻¹ and W = FA. An exact solver finishes from where the rounds end, so
no result depends on their accuracy.
"""

from collections.abc import Callable

import numpy as np

from bayesridge.ground.arrays import Array
from bayesridge.ground.parallel import advance


class Splitting:
    """``columns`` is Aᵀ, with rows of like length. z moves ``relaxation`` times x − θ, below 2."""

    def __init__(self, columns: Array, stiffness: float, relaxation: float, dtype: type) -> None:
        d, U = np.linalg.eigh(columns.T @ columns)
        self._whiten = U / np.sqrt(np.maximum(d, 0) + stiffness)  # Fᵀ
        self._white: Array = (columns @ self._whiten).astype(dtype)  # Wᵀ
        self._relaxation = relaxation

    def proceed(self, ys: Array, z: Array, cut: Callable[[Array], Array], rounds: int) -> Array:
        """Advance z in place, with a row for each of ``ys``. Returns the last x − θ, relaxed."""
        white, targets = self._white, (ys @ self._whiten).astype(z.dtype)
        v, move = np.empty_like(z), np.empty_like(z)
        for _ in range(rounds):
            taken = cut(z)
            np.subtract(z, taken, out=v)
            v -= taken
            np.matmul(targets - v @ white, white.T, out=move)
            move -= taken
            move *= self._relaxation
            z += move
            advance(0)
        return move
