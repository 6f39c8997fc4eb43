"""The elastic net's degrees of freedom (Tibshirani and Taylor 2012).

Let B hold the k active columns, each divided by √squareⱼ, and d the eigenvalues of the smaller of
BᵀB and K = BBᵀ. The fit has Σ d/(d + λ) degrees of freedom: one for each of these *directions*,
less the *shrinkage* Σ λ/(d + λ).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from bayesridge.ground.arrays import GRAM_CONDITION, Array, column_squares, slices
from bayesridge.ground.parallel import advance, run
from bayesridge.linear.working import WorkingDesign

_RUN = 10  # values of λ that share their cross-products


class Traces(NamedTuple):
    """One entry for each λ."""

    directions: Array
    shrinkage: Array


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
