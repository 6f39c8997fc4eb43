"""The elastic net: λ·(ρ‖β‖₁ + ½(1 − ρ)‖β‖²), with ρ = ``l1_ratio``."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from bayesridge.frequentist.intervals.sampling import Noise, Refits
from bayesridge.frequentist.penalties.base import GRID, Equivalent
from bayesridge.frequentist.penalties.dual import RowProducts
from bayesridge.frequentist.penalties.lasso import Lasso, solve_path, solve_refits
from bayesridge.frequentist.penalties.ridge import Ridge
from bayesridge.frequentist.penalties.shape import Shape
from bayesridge.frequentist.solution import Solution
from bayesridge.ground.arrays import GRAM_CONDITION, Array, column_squares, slices
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import advance, run
from bayesridge.linear.working import WorkingDesign, WorkingProblem

_RUN = 10  # values of λ that share their cross-products


@dataclass(frozen=True)
class ElasticNet:
    """penalty(θ) = ρ·Σ|θⱼ| + ½(1 − ρ)·Σθⱼ²/fⱼ.

    fⱼ is the column's penalty factor. θⱼ already carries it once, so θⱼ² carries it once too often.
    """

    l1_ratio: float
    name = "elastic net"
    degree = 1
    sparse = True

    @property
    def equivalent(self) -> Equivalent:
        call = f"ElasticNet(alpha={{}}, l1_ratio={self.l1_ratio!r})"
        return Equivalent(call, per_row=True, l1_ratio=self.l1_ratio)

    def shape(self, design: WorkingDesign) -> Shape:
        factors = design.terms.penalty_factor[design.penalized]
        return Shape(absolute=self.l1_ratio, square=(1 - self.l1_ratio) / factors)

    def path(self, problem: WorkingProblem, lams: Array) -> "ElasticNetPath":
        shape = self.shape(problem.design)
        return ElasticNetPath(problem.design, shape.square, lams, *solve_path(problem, shape, lams))

    def grid(self, problem: WorkingProblem) -> Array:
        """It ends where the absolute values and the squares are both slight."""
        design, lasso = problem.design, Lasso().grid(problem) / self.l1_ratio
        # A direction that the columns hardly see must not stretch the grid.
        shortest = design.norms[design.norms > 0].min()
        slight = max(Ridge().grid(problem)[-1], 1e-6 * shortest**2)
        return np.geomspace(
            lasso[0], min(lasso[-1], slight / self.shape(design).square.max()), GRID
        )

    def is_unique(self, problem: WorkingProblem, solution: Solution) -> bool:
        return True

    def sampling(self, problem: WorkingProblem, solution: Solution, noise: Noise) -> Refits:
        return solve_refits(problem, self.shape(problem.design), solution, noise)


@dataclass(frozen=True)
class ElasticNetPath:
    """df is the trace of the ridge smoother on the active columns, computed when first read."""

    design: WorkingDesign
    square: Array
    lams: Array
    thetas: Array
    rss: Array
    converged: bool

    @lazy
    def _traces(self) -> "Traces":
        return traces(self.design, self.square, self.lams, self.thetas.T != 0)

    @property
    def df(self) -> Array:
        return len(self.design.free) + self._traces.directions - self._traces.shrinkage

    @property
    def spare(self) -> Array:
        """Summed so that it keeps its digits near interpolation."""
        return self.design.dof - self._traces.directions + self._traces.shrinkage


class Traces(NamedTuple):
    """The degrees of freedom at each λ, in two parts (Tibshirani and Taylor 2012).

    Let B hold the active columns, each divided by √squareⱼ, and d the eigenvalues of the smaller of
    BᵀB and BBᵀ. The fit has Σ d/(d + λ) degrees of freedom: one for each of these *directions*,
    less the *shrinkage* Σ λ/(d + λ).
    """

    directions: Array
    shrinkage: Array


def traces(design: WorkingDesign, square: Array, lams: Array, actives: Array) -> Traces:
    """``actives`` has a mask of the active columns for each λ."""
    columns, m, counts = design.columns, len(design.A), actives.sum(axis=1)
    found = Traces(np.minimum(counts, m), np.zeros(len(lams)))

    def scaled(mask: Array) -> Array:
        return columns[mask] / np.sqrt(square[mask, None])

    def work(part: slice) -> None:
        ever = actives[part][counts[part] <= m].any(axis=0)
        B, rows = scaled(ever), RowProducts(columns, design.norms, square)
        products = B @ B.T
        for i in range(part.start, part.stop):
            active, lam = actives[i], lams[i]
            if counts[i] and lam:
                kept = np.flatnonzero(active[ever])
                small = rows.of(active).copy() if counts[i] > m else products[kept].take(kept, 1)
                shrinkage = _by_cholesky(small, lam)
                found.shrinkage[i] = (
                    _by_svd(scaled(active), lam) if shrinkage is None else shrinkage
                )
            advance(0)

    run(work, slices(len(lams), _RUN))
    return found


def _by_cholesky(products: Array, lam: float) -> float | None:
    """λ·trace((products + λI)⁻¹), or None if the cross-products have lost too many digits."""
    products.flat[:: len(products) + 1] += lam
    diagonal = products.diagonal().copy()
    factor, failed = lapack.dpotrf(products.T, lower=True, overwrite_a=True)
    if failed:
        return None
    variances = column_squares(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])
    return lam * variances.sum() if (variances * diagonal).max() < GRAM_CONDITION else None


def _by_svd(B: Array, lam: float) -> float:
    return float((lam / (np.linalg.svdvals(B) ** 2 + lam)).sum())
