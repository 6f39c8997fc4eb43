"""The working problem that both wings solve: ½‖y − Aθ‖² plus a plain penalty on θ.

The penalized slopes are β = prior_mean + unit·θ. The *free* columns Z (the intercept and the
unpenalized ones) are rotated out, which splits the whitened data into

    top = Rγ + Cθ + noise        y = Aθ + noise

Any θ leaves γ able to fit ``top`` exactly, so the solvers and samplers see only A and y.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, qr

from bayesridge.data.compact import Compact
from bayesridge.data.spectrum import Spectrum, decompose
from bayesridge.data.terms import Terms
from bayesridge.ground.arrays import EPS, Array, column_squares
from bayesridge.ground.messages import listed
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
    C: Array
    R: Array
    reflectors: tuple[Array, Array, Array]  # Z's QR as LAPACK holds it, and R's signs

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
    def norms(self) -> Array:
        return np.sqrt(column_squares(self.A))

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

    def rotate(self, matrix: Array, back: bool = False) -> Array:
        """Qᵀ·matrix, or Q·matrix, where Z = QR."""
        return _rotate(self.reflectors, matrix.copy(), back)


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
    X, shift = matrix[:, 1:-1], shift[:-1]
    sd = np.sqrt(_squares(matrix, compact.weight, terms)[:-1] / compact.weight)
    varies = sd > 4 * EPS * np.abs(shift)

    candidates = np.flatnonzero(varies & (terms.penalty_factor == 0))
    ones = matrix[:, : int(terms.fit_intercept)]
    free = _independent(ones, X, candidates, terms)
    R, reflectors = _factor(np.column_stack([ones, X[:, free]]))

    penalized = np.flatnonzero(varies & (terms.penalty_factor > 0))
    scale = np.where(terms.indicator | (not terms.standardize), 1, sd)[penalized]
    unit = 1 / (scale * terms.penalty_factor[penalized] ** (1 / POWER[terms.penalty]))
    chosen = X if len(penalized) == len(sd) else X[:, penalized]
    both = _rotate(reflectors, np.multiply(chosen, unit, order="C"))
    C, A = both[: len(R)], both[len(R) :]
    if len(free):
        # What is left of a column that the free ones explain is rounding error.
        A[:, column_squares(A) < DEPENDENT**2 * column_squares(C)] = 0
    constant, redundant = np.flatnonzero(~varies), np.setdiff1d(candidates, free)
    sizes = compact.n, compact.weight, shift, sd
    return Design(terms, *sizes, constant, redundant, free, penalized, unit, A, C, R, reflectors)


def respond(design: Design, compact: Compact) -> Problem:
    """The problem for the y of a compact whose X is the design's."""
    terms = design.terms
    matrix, shift = _centred(compact, terms)
    y = matrix[:, -1]
    squares = _squares(matrix[:, [0, -1]], compact.weight, terms, ["y"])[0]
    if terms.prior_mean.any():
        y = y - matrix[:, 1 + design.penalized] @ terms.prior_mean[design.penalized]
    top, rest = np.split(design.rotate(y[:, None])[:, 0], [len(design.R)])
    return Problem(design, rest, top, float(shift[-1]), float(squares), compact.log_weight)


def _centred(compact: Compact, terms: Terms) -> tuple[Array, Array]:
    if terms.fit_intercept:
        return compact.matrix, compact.shift
    zeros = np.zeros_like(compact.shift)
    return compact.shifted(zeros), zeros


def _squares(matrix: Array, weight: float, terms: Terms, names: list[str] | None = None) -> Array:
    """Weighted sums of squares of all but the column of ones, about the mean if there is one."""
    with np.errstate(over="ignore", invalid="ignore"):
        squares = column_squares(matrix[:, 1:])
    if not (fine := squares < 1e200).all():
        culprit = (names or [*terms.names, "y"])[fine.argmin()]
        raise ValueError(
            f"The values of {listed([culprit])} are too large to square. Rescale them."
        )
    if terms.fit_intercept:
        squares -= (matrix[:, 0] @ matrix[:, 1:]) ** 2 / weight
    return np.maximum(squares, 0)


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


def _factor(Z: Array) -> tuple[Array, tuple[Array, Array, Array]]:
    """R gets a positive diagonal, so that it is the same however the rows were split."""
    if not Z.shape[1]:
        return np.zeros((0, 0)), (Z, np.zeros(0), np.zeros(0))
    (packed, scales), R = qr(Z, mode="raw")
    signs = np.sign(np.diag(R))
    return R * signs[:, None], (packed, scales, signs)


def _rotate(reflectors: tuple[Array, Array, Array], matrix: Array, back: bool = False) -> Array:
    """Overwrites a C-ordered ``matrix``, which LAPACK sees as its transpose."""
    packed, scales, signs = reflectors
    if not (len(signs) and matrix.size):
        return matrix
    if back:
        matrix[: len(signs)] *= signs[:, None]
    room = 64 * matrix.shape[1] + 4160
    matrix = lapack.dormqr("R", "T" if back else "N", packed, scales, matrix.T, room, 1)[0].T
    if not back:
        matrix[: len(signs)] *= signs[:, None]
    return matrix
