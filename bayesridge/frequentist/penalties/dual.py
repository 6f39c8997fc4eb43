"""The elastic net with many more active columns than rows, solved in m dimensions.

The objective is ½‖y − Aθ‖² + bound·Σ|θⱼ| + ½·Σ ridgeⱼ·θⱼ². Its residual r determines θ:

    θⱼ(r) = soft(aⱼᵀr)/ridgeⱼ,   where soft moves a number toward 0 by ``bound``,

and r minimizes the dual objective ½‖r‖² − yᵀr + ½·Σ ridgeⱼ·θⱼ(r)², which is convex and piecewise
quadratic. Newton's method with a line search finds the right piece, and is then exact.
On a piece the Hessian is I + K/λ, with the K of ``RowProducts``.

The active-set method would factor a matrix as large as the number of active columns. This route is
3 times as fast on the benchmark's riboflavin path with ``l1_ratio=0.01``.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.ground.arrays import EPS, Array, slices
from bayesridge.ground.parallel import advance

_STEPS = 500
_REFINEMENTS = 8


class RowProducts:
    """K = Σ aⱼaⱼᵀ/squareⱼ over a changing set of columns, updated as they enter and leave."""

    def __init__(self, columns: Array, norms: Array, square: Array) -> None:
        self._columns, self._square, self._traces = columns, square, norms**2 / square
        self._active, self._K = np.zeros(len(columns), bool), np.zeros((columns.shape[1],) * 2)
        self._subtracted = 0.0

    def of(self, active: Array) -> Array:
        """K for the columns that this mask marks. The next call overwrites it."""
        self._subtracted += self._traces[self._active & ~active].sum()
        if self._subtracted > self._traces[active].sum():  # K would be mostly rounding error
            self._K[:], self._active, self._subtracted = 0, np.zeros_like(active), 0.0
        for sign, mask in (1, active & ~self._active), (-1, self._active & ~active):
            changed = np.flatnonzero(mask)
            for part in slices(len(changed), 5e9 / self._K.size):
                scaled = self._columns[changed[part]] / np.sqrt(self._square[changed[part], None])
                self._K += sign * (scaled.T @ scaled)
                advance(0)
        self._active = active
        return self._K


class Dual:
    """The solver for ridge = λ·square. ``columns`` is Aᵀ, and ``norms`` their lengths."""

    def __init__(self, columns: Array, norms: Array, shape: Shape) -> None:
        self._columns, self._norms, self._shape = columns, norms, shape
        self._products = RowProducts(columns, norms, shape.square)

    def solve(self, y: Array, lam: float, guess: Array) -> Array | None:
        """θ, or None if it fails, as it can where many columns tie and the ridge is slight."""
        columns, bound, ridge = self._columns, lam * self._shape.absolute, lam * self._shape.square
        residual = y - guess @ columns
        score, signs = columns @ residual, np.sign(guess)
        for count in range(_STEPS):
            active = signs != 0
            hessian = self._hessian(active, lam)
            theta = active * (score - bound * signs) / ridge
            step = cho_solve(hessian, y - residual - theta @ columns, check_finite=False)
            change = columns @ step
            # The first step trusts the guess's signs, since at a new λ or y its scores are far off.
            t = _line_search(step, residual - y, score, change, bound, ridge) if count else 1.0
            stuck = count and t * np.linalg.norm(step) <= 4 * EPS * np.linalg.norm(residual)
            if stuck or np.array_equal(np.sign(_soft(score + change, bound)), signs):
                return self._refined(y, bound, ridge, _soft(score + t * change, bound) / ridge, lam)
            residual, score = residual + t * step, score + t * change
            signs = np.sign(_soft(score, bound))
            advance(0)
        return None

    def _hessian(self, active: Array, lam: float) -> tuple[Array, bool]:
        """The Cholesky factor of I + K/λ, kept positive definite in spite of rounding."""
        hessian = self._products.of(active) / lam
        np.fill_diagonal(hessian, hessian.diagonal() * (1 + 8 * EPS * len(hessian)) + 1)
        return cho_factor(hessian, overwrite_a=True, check_finite=False)

    def _refined(
        self, y: Array, bound: float, ridge: Array, theta: Array, lam: float
    ) -> Array | None:
        """θ(r) loses digits where the ridge is small. Newton's steps on θ itself restore them."""
        columns = self._columns
        rounding = 4 * EPS * np.hypot(np.linalg.norm(y), np.linalg.norm(theta * self._norms))
        before = np.inf
        for _ in range(_REFINEMENTS):
            score = columns @ (y - theta @ columns)
            signs = np.where(theta != 0, np.sign(theta), np.sign(_soft(score, bound)))
            held, active = ridge * theta + bound * signs, signs != 0
            slope = active * (score - held)
            excess = (np.abs(slope) - 1e-12 * np.abs(held))[active] / self._norms[active]
            worst = excess.max(initial=0)
            # Rounding errors of many like columns add up. Slopes that stop falling show that.
            if worst <= rounding or before <= worst <= rounding * np.sqrt(active.sum()):
                return theta
            before = worst
            # Woodbury's identity solves with A_SᵀA_S + diag(ridge) through I + K/λ.
            through = cho_solve(self._hessian(active, lam), (slope / ridge) @ columns)
            theta = theta + active * (slope - columns @ through) / ridge
            theta[theta * signs <= 0] = 0
            advance(0)
        return None


def _soft(values: Array, bound: float) -> Array:
    return values - np.clip(values, -bound, bound)


def _line_search(
    step: Array, offset: Array, score: Array, change: Array, bound: float, ridge: Array
) -> float:
    """The t in [0, 1] that minimizes the dual objective at r + t·step. ``offset`` is r − y."""
    from scipy.optimize import brentq

    def derivative(t: float) -> float:
        return float(
            step @ (offset + t * step) + change @ (_soft(score + t * change, bound) / ridge)
        )

    if derivative(1) <= 0:
        return 1.0
    return float(brentq(derivative, 0, 1, xtol=1e-300, rtol=1e-6)) if derivative(0) < 0 else 0.0
