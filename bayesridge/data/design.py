"""The working problem that both wings solve: ½‖y − Aθ‖² plus a plain penalty on θ.

The penalized slopes are β = prior_mean + unit·θ. The *free* columns Z (the intercept and the
unpenalized ones) are rotated out, which splits the whitened data into

    top = Rγ + Cθ + noise        y = Aθ + noise

Any θ leaves γ able to fit ``top`` exactly, so the solvers and samplers see only A and y.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesridge.data.compact import Compact
from bayesridge.data.rotation import Rotation, factor
from bayesridge.data.spectrum import Spectrum, decompose
from bayesridge.data.terms import Terms
from bayesridge.ground.arrays import EPS, Array, column_squares
from bayesridge.ground.penalty import POWER

# A column this close to the span of others, relative to its length, counts as inside it.
DEPENDENT = 1e-11


@dataclass(frozen=True)
class Design:
    """The part of the problem that depends only on X and the weights."""

    terms: Terms
    n: int
    weight: float  # Σw
    shift: Array  # the columns' means, or zeros without an intercept
    sd: Array
    constant: Array  # positions of columns left out as constant,
    redundant: Array  # of unpenalized ones left out as combinations of others,
    free: Array  # of the other unpenalized ones,
    penalized: Array  # and of the penalized ones
    unit: Array
    A: Array
    norms: Array  # of its columns
    C: Array
    R: Array
    rotation: Rotation

    @property
    def dof(self) -> int:
        """The rows' degrees of freedom once the free columns are fitted."""
        return self.n - len(self.R)

    @property
    def is_wide(self) -> bool:
        return self.A.shape[1] > self.A.shape[0]

    @cached_property
    def fitted(self) -> Array:
        """Positions of the columns that have a coefficient."""
        return np.sort(np.r_[self.free, self.penalized])

    @cached_property
    def columns(self) -> Array:
        """Aᵀ, with each column of A contiguous for the compiled kernels."""
        return np.ascontiguousarray(self.A.T)

    @cached_property
    def spectrum(self) -> Spectrum:
        return decompose(self.A, self.norms)

    @cached_property
    def lengths(self) -> Array:
        """The norms, with 1 for an empty column, to divide by."""
        return np.where(self.norms > 0, self.norms, 1)

    @cached_property
    def balanced(self) -> Spectrum:
        """The spectrum with columns of length 1, whose rank does not depend on their units."""
        return decompose(self.A / self.lengths, self.norms / self.lengths, DEPENDENT)

    @property
    def rank(self) -> int:
        if self.is_wide and self.spectrum.right is None:
            return len(self.A)  # well conditioned as it stands, so a second factoring is needless
        return self.balanced.rank


@dataclass(frozen=True)
class Problem:
    """A design with a response."""

    design: Design
    y: Array
    top: Array
    y_shift: float
    y_squares: float  # Σw(y − ȳ)²
    log_weight: float  # Σ log w

    @property
    def sigma_scale(self) -> float:
        """The scale of σ's prior."""
        return float(np.sqrt(self.y_squares / self.design.n))

    @property
    def y_sd(self) -> float:
        return float(np.sqrt(self.y_squares / self.design.weight))

    def is_rounding(self, rss: float) -> bool:
        """Whether a residual sum of squares is no more than the rounding of y would leave."""
        size, offset = self.y_squares + self.y @ self.y, self.design.weight * self.y_shift**2
        return bool(rss <= EPS**2 * (1e5 * size + 16 * offset))

    @cached_property
    def rotated(self) -> tuple[Array, float]:
        """Uᵀy, and the sum of squares that no θ can fit."""
        return self.design.spectrum.split(self.y)


def make_problem(compact: Compact, terms: Terms) -> Problem:
    """Reduce a compact to the working problem."""
    return respond(make_design(compact, terms), compact)


def make_design(compact: Compact, terms: Terms) -> Design:
    """Scale the columns and rotate the free ones out. The compact's y is not used."""
    matrix, shift = _centred(compact, terms)
    ones, X, shift = matrix[:, :1], matrix[:, 1:-1], shift[:-1]
    squares = _squares(ones, X, terms)
    _require_squarable(squares, terms.names)
    sd = np.sqrt(squares / compact.weight)
    varies = sd > 4 * EPS * np.abs(shift)

    candidates = np.flatnonzero(varies & (terms.penalty_factor == 0))
    ones = ones[:, : int(terms.fit_intercept)]
    free = _independent(ones, X, candidates, terms)
    rotation, R = factor(np.column_stack([ones, X[:, free]]))

    penalized = np.flatnonzero(varies & (terms.penalty_factor > 0))
    scale = np.where(terms.indicator | (not terms.standardize), 1, sd)[penalized]
    unit = 1 / (scale * terms.penalty_factor[penalized] ** (1 / POWER[terms.penalty]))
    C, A, norms = _rotated(rotation, X if len(penalized) == len(sd) else X[:, penalized], unit)
    left_out = np.flatnonzero(~varies), np.setdiff1d(candidates, free)
    sizes = compact.n, compact.weight, shift, sd
    return Design(terms, *sizes, *left_out, free, penalized, unit, A, norms, C, R, rotation)


def _rotated(rotation: Rotation, X: Array, unit: Array) -> tuple[Array, Array, Array]:
    """C, A and the norms of A's columns."""
    both, q = rotation.forward(X, unit), len(rotation.signs)
    C, A = both[:q], both[q:]
    squares = column_squares(A)
    # What is left of a column that the free ones explain is rounding error.
    explained = np.flatnonzero(squares < DEPENDENT**2 * column_squares(C))
    A[:, explained] = squares[explained] = 0
    return C, A, np.sqrt(squares)


def respond(design: Design, compact: Compact) -> Problem:
    """The problem for the y of a compact whose X is the design's."""
    terms = design.terms
    matrix, shift = _centred(compact, terms)
    y = matrix[:, -1]
    squares = _squares(matrix[:, :1], matrix[:, -1:], terms)
    _require_squarable(squares, ["y"])
    if terms.prior_mean.any():
        y = y - matrix[:, 1 + design.penalized] @ terms.prior_mean[design.penalized]
    top, rest = np.split(design.rotation.forward(y[:, None])[:, 0], [len(design.R)])
    return Problem(design, rest, top, float(shift[-1]), float(squares[0]), compact.log_weight)


def _centred(compact: Compact, terms: Terms) -> tuple[Array, Array]:
    if terms.fit_intercept:
        return compact.matrix, compact.shift
    zeros = np.zeros_like(compact.shift)
    return compact.shifted(zeros), zeros


def _squares(ones: Array, columns: Array, terms: Terms) -> Array:
    """Weighted sums of squares, about the mean if there is an intercept."""
    with np.errstate(over="ignore", invalid="ignore"):
        along = (ones[:, 0] @ columns) ** 2 / column_squares(ones) if terms.fit_intercept else 0
        return np.maximum(column_squares(columns) - along, 0)


def _require_squarable(squares: Array, names: list[str]) -> None:
    if not (fine := squares < 1e200).all():
        raise ValueError(f"The values of {names[fine.argmin()]!r} are too large. Rescale them.")


def _independent(ones: Array, X: Array, candidates: Array, terms: Terms) -> Array:
    """The candidates that add a direction. A factor's first level is tried last of all."""
    firsts = {next((j for j in group if j in candidates), None) for group in terms.layout.factors}
    indicator = terms.indicator
    basis = np.zeros((len(candidates) + 1, len(X)))
    basis[: ones.shape[1]] = (ones / np.linalg.norm(ones, axis=0)).T
    kept: list[int] = []
    for j in sorted(candidates, key=lambda j: (not indicator[j], j in firsts)):
        known, rest = basis[: len(kept) + 1], X[:, j]
        for _ in range(2):
            rest = rest - (known @ rest) @ known
        if (length := np.linalg.norm(rest)) > DEPENDENT * np.linalg.norm(X[:, j]):
            kept.append(j)
            basis[len(kept)] = rest / length
    return np.array(sorted(kept), dtype=int)
