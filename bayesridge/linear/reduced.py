"""Rows reduced to a matrix with the same cross-products and at most p + 2 rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from operator import iadd

import numpy as np
from scipy.linalg import lapack

from bayesridge.ground.arrays import GRAM_CONDITION, Array, factoring, row_squares
from bayesridge.ground.blocks import weighted_sums
from bayesridge.ground.factors import cholesky, triangle_of
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import phase
from bayesridge.linear.ranges import LEAST_SQUARE
from bayesridge.linear.rows import Rows, RowSource

_GRAM_FROM = 200_000  # numbers in a block; below it, QR costs too little to matter
_MOST_PADDED = 1e7  # numbers


@dataclass(frozen=True)
class ReducedRows:
    """``matrix`` is √w·[1, X − shift, y − shift], or its triangular factor if that is smaller.

    w holds the rows' weights, and n counts the observations.
    ``shift`` is the weighted mean, so large offsets cost no digits. Keeping the column of ones
    makes the rounding of that mean harmless, and lets two reductions be merged.
    """

    held: Array | Rows  # the matrix; or wide rows themselves, which it would only copy
    shift: Array
    n: int
    weight: float  # Σw
    log_weight: float  # Σ log w, where the weights are precisions

    @property
    def matrix(self) -> Array:
        return self.held.whitened(self.shift) if isinstance(self.held, Rows) else self.held

    @property
    def sparse(self) -> Rows | None:
        """The rows themselves, if they are sparse."""
        return self.held if isinstance(self.held, Rows) and self.held.is_sparse else None

    @lazy
    def ones(self) -> Array:
        """The matrix's first column."""
        return np.sqrt(self.held.w) if isinstance(self.held, Rows) else self.held[:, 0]

    @lazy
    def y(self) -> Array:
        """Its last."""
        if isinstance(self.held, Rows):
            return self.ones * (self.held.y - self.shift[-1])
        return self.held[:, -1]

    def X(self, which: Array | None = None) -> Array:
        """A copy of the columns between those, or of some of them."""
        if not isinstance(rows := self.held, Rows):
            return rows[:, 1:-1].copy() if which is None else rows[:, 1 + which]
        if which is None:
            return rows.whiten_X(self.shift[:-1], np.empty(rows.X.shape))
        return (rows.X[:, which] - self.shift[which]) * self.ones[:, None]

    def times(self, slopes: Array) -> Array:
        """Those columns times a vector."""
        if rows := self.sparse:
            return self.ones * (rows.X @ slopes - self.shift[:-1] @ slopes)
        return self.X(used := np.flatnonzero(slopes)) @ slopes[used]

    def shifted(self, shift: Array) -> Array:
        """The matrix around another centre."""
        return self.matrix + np.outer(self.ones, np.r_[0, self.shift - shift])


def reduce_rows(rows: RowSource) -> ReducedRows:
    """One pass over the rows."""
    operations = 0.0
    if (
        isinstance(rows, Rows)
        and len(rows) > rows.X.shape[1]
        and len(rows.blocks()) == 1
        and not rows.is_sparse
    ):
        operations = 3 * factoring(*rows.X.shape)  # several blocks have a bar of their own
    return phase("Reducing the rows", partial(rows.reduce, reduce_block, merge), operations)


def reduce_block(rows: Rows) -> ReducedRows:
    """The reduction of one block."""
    w = rows.w
    log_weight = 0.0 if rows.precisions is None else float(np.log(w).sum())
    reduced = partial(ReducedRows, n=rows.n, weight=float(w.sum()), log_weight=log_weight)
    if rows.is_sparse:
        return reduced(rows, np.r_[w @ rows.X, w @ rows.y] / w.sum())
    with np.errstate(over="ignore", invalid="ignore"):  # overflow is named once columns have names
        if rows.X.size > _GRAM_FROM and len(rows) > 2 * rows.X.shape[1]:
            guess = centre(rows[0:256])
            triangle = _cholesky_factor(lambda: (part.whitened(guess) for part in rows.strips()))
            if triangle is not None:
                shift = guess + triangle[0, 1:] / triangle[0, 0]
                return reduced(reduced(triangle, guess).shifted(shift), shift)
        shift = centre(rows)
        ordered = rows if rows.weights is None else rows[np.argsort(-w, kind="stable")]
        if rows.n == len(rows) <= rows.X.shape[1]:
            return reduced(ordered, shift)
        return reduced(padded(shortened(ordered.whitened(shift)), rows.n), shift)


def padded(matrix: Array, n: int) -> Array:
    """With rows of zeros up to the height that n rows reduce to, which says whether data are wide.

    Only rows that hold several observations need any.
    """
    height, width = matrix.shape
    missing = min(n, width, int(_MOST_PADDED / width)) - height
    return np.pad(matrix, ((0, missing), (0, 0))) if missing > 0 else matrix


def merge(parts: list[ReducedRows]) -> ReducedRows:
    """The reduction of all the parts' rows together."""
    if len(parts) == 1:
        return parts[0]
    weights = np.array([part.weight for part in parts])
    anchor = parts[weights.argmax()].shift
    shift = anchor + (weights / weights.sum()) @ np.array([part.shift - anchor for part in parts])
    stack = np.vstack([part.shifted(shift) for part in parts])
    if (matrix := _quick_factor(stack)) is None:
        matrix = shortened(stack[np.argsort(-row_squares(stack), kind="stable")])
    n, log_weight = sum(part.n for part in parts), sum(part.log_weight for part in parts)
    return ReducedRows(matrix, shift, n=n, weight=float(weights.sum()), log_weight=log_weight)


def centre(rows: Rows) -> Array:
    """The weighted mean of [X, y]; a constant column's is its value to the last digit."""
    w = rows.w / rows.w.sum()
    mean = np.r_[weighted_sums(w, rows.X), w @ rows.y]
    first = np.r_[rows.X[0], rows.y[0]]
    suspects = np.flatnonzero(np.isclose(mean[:-1], first[:-1], rtol=1e-10, atol=0))
    constant = suspects[(rows.X[:, suspects] == first[suspects]).all(axis=0)]
    mean[constant] = first[constant]
    return mean


def shortened(matrix: Array) -> Array:
    """Householder QR keeps the digits of light rows as long as heavy rows come first."""
    if len(matrix) <= matrix.shape[1]:
        return matrix
    return triangle_of(matrix)


def quickly_shortened(matrix: Array) -> Array:
    """As ``shortened``, to 11 digits."""
    triangle = _quick_factor(matrix)
    return shortened(matrix) if triangle is None else triangle


def _quick_factor(matrix: Array) -> Array | None:
    if matrix.size <= _GRAM_FROM or len(matrix) < 2 * matrix.shape[1]:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        return _cholesky_factor(lambda: [matrix])


def _cholesky_factor(strips: Callable[[], Iterable[Array]]) -> Array | None:
    """The triangle from cross-products, several times faster than QR; None if it would be rough."""
    gram = reduce(iadd, (strip.T @ strip for strip in strips()))
    norms = np.sqrt(np.diag(gram))
    if not np.isfinite(norms).all():
        return None
    empty = np.flatnonzero(np.diag(gram) < LEAST_SQUARE)
    # A column that is not constant, yet has next to no length, lost its digits when squared.
    if len(empty) and any(strip[:, empty].any() for strip in strips()):
        return None
    units = np.where(norms > 0, norms, 1)
    gram /= np.outer(units, units)
    gram[empty, empty] = 1
    factor = cholesky(gram)
    # With unit columns, the size of the inverse is what multiplies the rounding errors.
    if factor is None or lapack.dpocon(factor, 1.0)[0] < 1 / GRAM_CONDITION:
        return None
    return factor * norms
