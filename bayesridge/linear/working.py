"""The working problem, which both wings solve. Its symbols are used throughout the package.

The user's model is y = α + Xβ + noise. Three steps turn it into a plain penalized regression.

1. Each row is multiplied by the root of its weight, and with an intercept each column is centred.
2. Each penalized slope is written β = prior_mean + unit·θ. The unit absorbs the column's sd and
   its penalty factor, so that the penalty treats all entries of θ alike and shrinks them to 0.
3. The *free* columns Z, which are the intercept and the unpenalized ones, are factored as Z = QR,
   and the data are multiplied by Qᵀ. That leaves the noise independent, and splits the rows:

       free_y = Rγ + Cθ + noise        one row for each free column
       y      =      Aθ + noise        all other rows

γ holds the free columns' coefficients. Whatever θ is, γ can fit ``free_y`` exactly, so solvers
and samplers see only A and y, and minimize ½‖y − Aθ‖² + λ·penalty(θ).

A has p columns, one for each penalized column of X. It has m rows: as many as the data have
beyond the free columns, or about p where ``reduced.py`` has shortened them.
"""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from bayesridge.ground.arrays import DEPENDENT, EPS, Array, column_squares
from bayesridge.ground.blocks import row_blocks
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import run
from bayesridge.linear.ranges import is_tiny, require_comparable, require_not_huge, require_not_tiny
from bayesridge.linear.reduced import ReducedRows
from bayesridge.linear.rotation import Rotation, factor
from bayesridge.linear.sparse import column_totals, partly_centred, projected
from bayesridge.linear.spectrum import LARGE, Projection, Spectrum, decompose
from bayesridge.linear.terms import Terms

NEEDS_DENSE = (
    "needs a dense design, and this one is so large that it is kept sparse. Pass X.toarray() if "
    "that fits in memory, or use pooled= for a factor with many levels."
)


@dataclass(frozen=True)
class Coordinates:
    """How θ and the free columns' noise give the coefficients in the user's units."""

    terms: Terms
    n: int  # the number of rows in the data
    weight: float  # Σw, the sum of the rows' weights
    shift: Array  # the columns' means, or zeros without an intercept
    sd: Array  # of each column, about ``shift``
    constant: Array  # positions of columns left out as constant,
    redundant: Array  # of unpenalized ones left out as combinations of others,
    free: Array  # of the other unpenalized ones,
    penalized: Array  # and of the penalized ones
    unit: Array  # of each penalized column
    C: Array
    R: Array

    @property
    def dof(self) -> int:
        """The rows' degrees of freedom once the free columns are fitted."""
        return self.n - len(self.R)

    @lazy
    def fitted(self) -> Array:
        """Positions of the columns that have a coefficient."""
        return np.sort(np.r_[self.free, self.penalized])

    @property
    def is_sparse(self) -> bool:
        return False

    @property
    def centres(self) -> Array:
        """Each column's slope where θ is 0."""
        return np.where(
            np.bincount(self.penalized, minlength=len(self.sd)), self.terms.prior_mean, 0
        )

    @lazy
    def bounds(self) -> Array | None:
        """The least and the greatest θ, a hair inside so that no slope rounds past its bound."""
        if not self.terms.bounds:
            return None
        given = [
            self.terms.bounds.get(name, (-np.inf, np.inf))
            for name in self.terms.named(self.penalized)
        ]
        limits, mean = np.reshape(given, (-1, 2)).T, self.terms.prior_mean[self.penalized]
        hair = (
            4
            * EPS
            * np.where(np.isinf(limits) | (limits == mean), 0, np.abs(limits) + np.abs(mean))
        )
        return (limits - mean + hair * [[1], [-1]]) / self.unit

    def theta_of(self, beta: Array) -> Array:
        """The θ of slopes in the user's units."""
        return (beta - self.terms.prior_mean)[self.penalized] / self.unit


@dataclass(frozen=True)
class WorkingDesign(Coordinates):
    """The part of the problem that depends only on X and the weights."""

    A: Array
    norms: Array  # the lengths of A's columns
    rotation: Rotation  # Q

    @property
    def unstacked(self) -> "WorkingDesign":
        """That of the user's own columns, which differs for the models of ``stacking.py``."""
        return self

    @property
    def is_wide(self) -> bool:
        return self.A.shape[1] > self.A.shape[0]

    @lazy
    def columns(self) -> Array:
        """Aᵀ, with each column of A contiguous for the compiled kernels."""
        return np.ascontiguousarray(self.A.T)

    @lazy
    def spectrum(self) -> Spectrum:
        return decompose(self.A, self.norms)

    @lazy
    def lengths(self) -> Array:
        """The norms, with 1 for an empty column, to divide by."""
        return np.where(self.norms > 0, self.norms, 1)

    @lazy
    def balanced(self) -> Spectrum:
        """The spectrum with columns of length 1, whose rank does not depend on their units."""
        length = self.lengths[0] if len(self.lengths) > LARGE else 0
        if length and np.ptp(self.lengths) < 1e-13 * length:  # standardized columns are so already
            s = (spectrum := self.spectrum).s
            if len(s) == min(self.A.shape) and s[-1] > 1e-6 * s[0]:
                return replace(spectrum, A=self.A / length, s=s / length)
        return decompose(self.A / self.lengths, self.norms / self.lengths, DEPENDENT)

    @property
    def rank(self) -> int:
        if self.is_wide and self.spectrum.right is None:
            return len(self.A)  # well conditioned as it stands, so a second factoring is needless
        return self.balanced.rank


@dataclass(frozen=True)
class SparseDesign(WorkingDesign):
    """Its A and its rotation are those of ``sparse.py``."""

    scaled: Any  # the penalized columns times their units,
    pending: Array  # and the shift that they still lack
    free_columns: Array  # centred, with the intercept's

    @property
    def is_sparse(self) -> bool:
        return True

    @property
    def spectrum(self) -> NoReturn:
        raise ValueError(f"This {NEEDS_DENSE}")

    @property
    def balanced(self) -> NoReturn:
        raise ValueError(f"This {NEEDS_DENSE}")

    @property
    def rank(self) -> int:
        """At most."""
        return min(self.dof, len(self.penalized))

    def weighted(self, roots: Array) -> "SparseDesign":
        """With other weights, whose square roots these are."""
        return replace(self, **_sparse_parts(self.scaled, self.pending, roots, self.free_columns))


@dataclass(frozen=True)
class WorkingProblem:
    """A design with a response."""

    design: WorkingDesign
    y: Array
    free_y: Array
    y_shift: float  # the response's mean, or 0 without an intercept
    y_squares: float  # Σw(y − ȳ)²
    log_weight: float  # Σ log w

    @property
    def sigma_scale(self) -> float:
        """The scale of σ's prior."""
        return float(np.sqrt(self.y_squares / self.design.n))

    @property
    def y_sd(self) -> float:
        """The weighted sd of y, about ``y_shift``."""
        return float(np.sqrt(self.y_squares / self.design.weight))

    def is_rounding(self, rss: float) -> bool:
        """Whether a residual sum of squares is no more than the rounding of y would leave."""
        size, offset = self.y_squares + self.y @ self.y, np.sqrt(self.design.weight) * self.y_shift
        return bool(np.sqrt(max(rss, 0)) <= EPS * np.hypot(np.sqrt(1e5 * size), 4 * offset))

    @lazy
    def rotated(self) -> Projection:
        """y in the basis of A's singular vectors."""
        return self.design.spectrum.split(self.y)


def make_problem(reduced: ReducedRows, terms: Terms) -> WorkingProblem:
    """The working problem of these rows."""
    return respond(make_design(reduced, terms), reduced)


def make_design(reduced: ReducedRows, terms: Terms) -> WorkingDesign:
    """Scale the columns and rotate the free ones out. The rows' y is not used."""
    reduced = _centred(reduced, terms)
    if rows := reduced.sparse:
        return _sparse_design(rows.X, reduced, terms)
    ones, X, shift = reduced.ones[:, None], reduced.X(), reduced.shift[:-1]
    squares = _squares(ones, X, terms)
    require_not_huge(squares, reduced.weight, terms.names)
    tiny = is_tiny(squares, reduced.weight)
    # A tiny column that is penalized in its own units, beside larger ones, hardly enters the fit.
    matters = (terms.penalty_factor == 0) | terms.standardize | tiny.all()
    require_not_tiny(X, shift, tiny & matters, reduced.weight, terms.names)
    sd = np.sqrt(squares / reduced.weight)
    varies = sd > 4 * EPS * np.abs(shift)

    candidates = np.flatnonzero(varies & (terms.penalty_factor == 0))
    ones = ones[:, : int(terms.fit_intercept)]
    free = _independent(ones, X[:, candidates], candidates, terms)
    rotation, R = factor(np.column_stack([ones, X[:, free]]))

    penalized = np.flatnonzero(varies & (terms.penalty_factor > 0))
    unit = _unit(terms, sd, penalized)
    C, A, norms = rotated(rotation, X if len(penalized) == len(sd) else X[:, penalized], unit)
    return WorkingDesign(
        terms=terms,
        n=reduced.n,
        weight=reduced.weight,
        shift=shift,
        sd=sd,
        constant=np.flatnonzero(~varies),
        redundant=np.setdiff1d(candidates, free),
        free=free,
        penalized=penalized,
        unit=unit,
        A=A,
        norms=norms,
        C=C,
        R=R,
        rotation=rotation,
    )


def _sparse_design(X: Any, reduced: ReducedRows, terms: Terms) -> SparseDesign:
    (X, pending), roots, shift = (
        partly_centred(X, reduced.shift[:-1]),
        reduced.ones,
        reduced.shift[:-1],
    )
    squares = column_totals(X, (X.data * roots[X.indices]) ** 2)
    require_not_huge(squares, reduced.weight, terms.names)
    sd = np.sqrt(np.maximum(squares / reduced.weight - pending**2, 0))
    varies = sd > 1e-12 * np.abs(shift)
    candidates = np.flatnonzero(varies & (terms.penalty_factor == 0))
    ones, dense = (
        np.ones((X.shape[0], int(terms.fit_intercept))),
        X[:, candidates].toarray() - pending[candidates],
    )
    free = _independent(roots[:, None] * ones, roots[:, None] * dense, candidates, terms)
    columns = np.hstack([ones, dense[:, np.isin(candidates, free)]])
    penalized = np.flatnonzero(varies & (terms.penalty_factor > 0))
    unit, scaled = _unit(terms, sd, penalized), X[:, penalized]
    scaled.data *= unit.repeat(np.diff(scaled.indptr))
    return SparseDesign(
        terms=terms,
        n=reduced.n,
        weight=reduced.weight,
        shift=shift,
        sd=sd,
        constant=np.flatnonzero(~varies),
        redundant=np.setdiff1d(candidates, free),
        free=free,
        penalized=penalized,
        unit=unit,
        scaled=scaled,
        pending=pending[penalized] * unit,
        free_columns=columns,
        **_sparse_parts(scaled, pending[penalized] * unit, roots, columns),
    )


def _sparse_parts(scaled: Any, pending: Array, roots: Array, free: Array) -> dict[str, Any]:
    A, C, R, rotation = projected(scaled, pending, roots, roots[:, None] * free)
    return {"A": A, "norms": np.sqrt(A.squares), "C": C, "R": R, "rotation": rotation}


def _unit(terms: Terms, sd: Array, penalized: Array) -> Array:
    return 1 / (terms.scales(sd)[penalized] * terms.penalty_factor[penalized] ** (1 / terms.degree))


def rotated(rotation: Rotation, X: Array, unit: Array) -> tuple[Array, Array, Array]:
    """C, A and the norms of A's columns. X is overwritten."""
    X = np.ascontiguousarray(X)
    squares = rotation.turn(X, None if (unit == 1).all() else unit)
    C, A = np.split(X, [len(rotation.signs)])
    # What is left of a column that the free ones explain is rounding error.
    explained = np.flatnonzero(squares < DEPENDENT**2 * column_squares(C))
    A[:, explained] = squares[explained] = 0
    return C, A, np.sqrt(squares)


def respond(design: WorkingDesign, reduced: ReducedRows) -> WorkingProblem:
    """The problem for the y of rows whose X is the design's."""
    terms = design.terms
    reduced = _centred(reduced, terms)
    y, shift = reduced.y, reduced.shift
    squares = _squares(reduced.ones[:, None], y[:, None], terms)
    require_not_huge(squares, reduced.weight, ["y"])
    tiny = is_tiny(squares, reduced.weight)
    require_not_tiny(y[:, None], shift[-1:], tiny, reduced.weight, ["y"])
    require_comparable(np.sqrt(squares[0]), design.norms.max(initial=0))
    if terms.prior_mean.any():
        y = y - reduced.times(design.centres)
    free_y, rest = np.split(design.rotation.forward(y[:, None])[:, 0], [len(design.R)])
    return WorkingProblem(
        design=design,
        y=rest,
        free_y=free_y,
        y_shift=float(shift[-1]),
        y_squares=float(squares[0]),
        log_weight=reduced.log_weight,
    )


def _centred(reduced: ReducedRows, terms: Terms) -> ReducedRows:
    """Around the means with an intercept, otherwise around 0."""
    if terms.fit_intercept:
        return reduced
    zeros = np.zeros_like(reduced.shift)
    return replace(reduced, held=reduced.sparse or reduced.shifted(zeros), shift=zeros)


def _squares(ones: Array, columns: Array, terms: Terms) -> Array:
    """Weighted sums of squares, about the mean if there is an intercept."""
    with np.errstate(over="ignore", invalid="ignore"):
        direction = ones[:, 0] / np.linalg.norm(ones)

        def sums(rows: slice) -> list[Array]:
            return [column_squares(columns[rows]), direction[rows] @ columns[rows]]

        squares, along = np.sum(run(sums, row_blocks(columns)), axis=0)
        return np.maximum(squares - along**2 if terms.fit_intercept else squares, 0)


def _independent(ones: Array, X: Array, candidates: Array, terms: Terms) -> Array:
    """The candidates that add a direction. A factor's first level is tried last of all.

    X holds just the candidates' columns.
    """
    firsts = {next((j for j in group if j in candidates), -1) for group in terms.layout.factors}
    indicator = terms.indicator
    basis = np.zeros((len(candidates) + 1, len(X)))
    basis[: ones.shape[1]] = (ones / np.linalg.norm(ones, axis=0)).T
    kept: list[int] = []
    lateness = dict.fromkeys(firsts, 1) | terms.layout.first_levels
    for j in sorted(candidates, key=lambda j: (not indicator[j], lateness.get(j, 0))):
        known, column = basis[: len(kept) + 1], X[:, np.searchsorted(candidates, j)]
        rest = column
        for _ in range(2):
            rest = rest - (known @ rest) @ known
        if (length := np.linalg.norm(rest)) > DEPENDENT * np.linalg.norm(column):
            kept.append(j)
            basis[len(kept)] = rest / length
    return np.array(sorted(kept), dtype=int)
