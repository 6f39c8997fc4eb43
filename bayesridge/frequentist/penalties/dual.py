"""The elastic net with many more active columns than rows, solved in m dimensions.

The objective is ½‖y − Aθ‖² + bound·Σ|θⱼ| + ½·Σ ridgeⱼ·θⱼ². Its residual r determines θ:

    θⱼ(r) = soft(aⱼᵀr)/ridgeⱼ,   where soft moves a number toward 0 by ``bound``,

and r minimizes the dual objective ½‖r‖² − yᵀr + ½·Σ ridgeⱼ·θⱼ(r)², which is convex and piecewise
quadratic. Newton's method with a line search finds the right piece, and is then exact.
On a piece the Hessian is I + K/λ, with the K of ``traces.py``.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from bayesridge.frequentist.penalties.active_kernel import KKT
from bayesridge.frequentist.penalties.traces import RowProducts
from bayesridge.ground.arrays import EPS, Array
from bayesridge.ground.parallel import advance

_STEPS = 500
_REFINEMENTS = 8


class Dual:
    """The solver for ridge = λ·square. ``columns`` is Aᵀ, and ``norms`` their lengths."""

    def __init__(self, columns: Array, norms: Array, square: Array) -> None:
        self._columns, self._norms, self._square = columns, norms, square
        self._products = RowProducts(columns, norms, square)

    def solve(self, y: Array, bound: float, lam: float, guess: Array) -> tuple[Array, bool]:
        """θ, and whether it converged."""
        columns, ridge = self._columns, lam * self._square
        residual = y - guess @ columns
        pull, signs = columns @ residual, np.sign(guess)
        for count in range(_STEPS):
            active = signs != 0
            hessian = self._hessian(active, lam)
            theta = active * (pull - bound * signs) / ridge
            step = cho_solve(hessian, y - residual - theta @ columns, check_finite=False)
            change = columns @ step
            # The first step trusts the guess's signs, since at a new λ or y its pulls are far off.
            t = _line_search(step, residual - y, pull, change, bound, ridge) if count else 1.0
            stuck = count and t * np.linalg.norm(step) <= 4 * EPS * np.linalg.norm(residual)
            if stuck or np.array_equal(np.sign(_soft(pull + change, bound)), signs):
                return self._refined(y, bound, ridge, _soft(pull + t * change, bound) / ridge, lam)
            residual, pull = residual + t * step, pull + t * change
            signs = np.sign(_soft(pull, bound))
            advance(0)
        return _soft(pull, bound) / ridge, False

    def _hessian(self, active: Array, lam: float) -> tuple[Array, bool]:
        """The Cholesky factor of I + K/λ, kept positive definite in spite of rounding."""
        hessian = self._products.of(active) / lam
        np.fill_diagonal(hessian, hessian.diagonal() * (1 + 8 * EPS * len(hessian)) + 1)
        return cho_factor(hessian, overwrite_a=True, check_finite=False)

    def _refined(
        self, y: Array, bound: float, ridge: Array, theta: Array, lam: float
    ) -> tuple[Array, bool]:
        """θ(r) loses digits where the ridge is small. Newton's steps on θ itself restore them."""
        columns = self._columns
        rounding = 4 * EPS * np.hypot(np.linalg.norm(y), np.linalg.norm(theta * self._norms))
        before = np.inf
        for _ in range(_REFINEMENTS):
            pull = columns @ (y - theta @ columns)
            signs = np.where(theta != 0, np.sign(theta), np.sign(_soft(pull, bound)))
            held, active = ridge * theta + bound * signs, signs != 0
            slope = active * (pull - held)
            excess = (np.abs(slope) - KKT * np.abs(held))[active] / self._norms[active]
            worst = excess.max(initial=0)
            # Rounding errors of many like columns add up. Slopes that stop falling show that.
            if worst <= rounding or before <= worst <= rounding * np.sqrt(active.sum()):
                return theta, True
            before = worst
            # Woodbury's identity solves with A_SᵀA_S + diag(ridge) through I + K/λ.
            through = cho_solve(self._hessian(active, lam), (slope / ridge) @ columns)
            theta = theta + active * (slope - columns @ through) / ridge
            theta[theta * signs <= 0] = 0
            advance(0)
        return theta, False


def _soft(values: Array, bound: float) -> Array:
    return values - np.clip(values, -bound, bound)


def _line_search(
    step: Array, offset: Array, pull: Array, change: Array, bound: float, ridge: Array
) -> float:
    """The t in [0, 1] that minimizes the dual objective at r + t·step. ``offset`` is r − y."""
    from scipy.optimize import brentq

    def derivative(t: float) -> float:
        return float(
            step @ (offset + t * step) + change @ (_soft(pull + t * change, bound) / ridge)
        )

    if derivative(1) <= 0:
        return 1.0
    return float(brentq(derivative, 0, 1, xtol=1e-300, rtol=1e-6)) if derivative(0) < 0 else 0.0
