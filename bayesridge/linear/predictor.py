"""The linear predictor η of a response that is not Gaussian, in the symbols of ``working.py``.

The *reference* design comes from X and the user's weights alone, so the columns' scales never
follow a fit. In its coordinates

    η = offset + base + Fφ + Bθ

where φ = Rγ + Cθ stands for the free columns' coefficients, and ``base`` is what the prior means
contribute. The reference problem has no response, so φ takes the place of ``noise`` in ``Targets``.

Near any fit the log-likelihood is that of a weighted least-squares problem with σ = 1. That
*linearized* problem has the same θ, so all that is written for a Gaussian response applies to it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.parallel import run
from bayesridge.linear.reduced import ReducedRows
from bayesridge.linear.rotation import factor
from bayesridge.linear.targets import Targets, predictions
from bayesridge.linear.working import SparseDesign, WorkingDesign, WorkingProblem, rotated


class Predictor(NamedTuple):
    """One row for each row of X. With the user's weights, FᵀWF = I and FᵀWB = 0."""

    base: Array
    F: Array
    B: Array

    def at(self, phi: Array, theta: Array) -> Array:
        """η without the offset; matrices of φ and θ give one column for each."""
        return self.base.reshape(-1, *[1] * (theta.ndim - 1)) + self.F @ phi + self.B @ theta


def predictor(design: WorkingDesign, X: Array) -> Predictor:
    n = len(X)
    found = Predictor(np.empty(n), np.empty((n, len(design.R))), np.empty((n, len(design.unit))))

    def fill(part: slice) -> None:
        some = predictions(design, X[part])
        found.base[part], found.F[part], found.B[part] = some.fixed, some.free, some.loading

    run(fill, slices(n, max(2e5 / (X.shape[1] + 1), 32)))
    return found


class Line(NamedTuple):
    """One fit in the user's units, which needs no matrix but X: η = level + (X − shift)·slopes."""

    shift: Array
    level: float
    slopes: Array

    @property
    def vector(self) -> Array:
        return np.r_[self.level, self.slopes]

    def at(self, X: Array) -> Array:
        """η without the offset."""
        if sparse.issparse(X):
            return self.level - self.shift @ self.slopes + X @ self.slopes
        parts = slices(len(X), 1e5 / (X.shape[1] + 1))
        return self.level + np.concatenate(
            [np.zeros(0), *((X[part] - self.shift) @ self.slopes for part in parts)]
        )


def line(design: WorkingDesign, phi: Array, theta: Array) -> Line:
    gamma, lead = _solve(design.R, phi - design.C @ theta, "N"), int(design.terms.fit_intercept)
    slopes = np.zeros(len(design.sd))
    slopes[design.free] = gamma[lead:]
    slopes[design.penalized] = design.terms.prior_mean[design.penalized] + design.unit * theta
    return Line(design.shift, float(gamma[:lead].sum()), slopes)


def reference(design: WorkingDesign) -> WorkingProblem:
    """The design with no response. Its y has an sd of 1, which is the unit of the link's scale."""
    y, free_y = np.zeros(len(design.A)), np.zeros(len(design.R))
    return WorkingProblem(design, y, free_y, y_shift=0.0, y_squares=design.weight, log_weight=0.0)


def linearized(design: WorkingDesign, working: ReducedRows) -> WorkingProblem:
    """The problem of rows with working weights and a working response, less the offset."""
    if isinstance(design, SparseDesign) and (rows := working.sparse):
        local = design.weighted(working.ones)
        y = working.ones * (rows.y - Line(design.shift, 0, design.centres).at(rows.X))
        free_y, y = np.split(local.rotation.forward(y[:, None])[:, 0], [len(local.R)])
        return WorkingProblem(local, y, free_y, 0.0, design.weight, working.log_weight)
    matrix = working.shifted(np.r_[design.shift, 0])
    ones, X = matrix[:, : int(design.terms.fit_intercept)], matrix[:, 1:-1]
    rotation, R = factor(np.column_stack([ones, X[:, design.free]]))
    C, A, norms = rotated(rotation, X[:, design.penalized], design.unit)
    y = matrix[:, -1] - X[:, design.penalized] @ design.terms.prior_mean[design.penalized]
    free_y, y = np.split(rotation.forward(y[:, None])[:, 0], [len(R)])
    reweighted = replace(design, A=A, norms=norms, C=C, R=R, rotation=rotation)
    return WorkingProblem(reweighted, y, free_y, 0.0, design.weight, working.log_weight)


def phi_of(design: WorkingDesign, local: WorkingProblem, theta: Array) -> Array:
    """The reference design's φ that goes with θ in a linearized problem."""
    gamma = _solve(local.design.R, local.free_y - local.design.C @ theta, "N")
    return design.R @ gamma + design.C @ theta


def rebased(targets: Targets, design: WorkingDesign, local: WorkingDesign) -> Targets:
    """The reference design's targets, in a linearized problem's coordinates."""
    free = _solve(local.R, (targets.free @ design.R).T, "T").T
    both = np.hstack([targets.free, -free])
    both = sparse.csr_array(both) if sparse.issparse(targets.loading) else both
    moves = np.vstack([design.C, local.C])
    moves = sparse.csr_array(moves) if sparse.issparse(targets.loading) else moves
    return Targets(targets.lead, targets.fixed, targets.loading + both @ moves, free)


def _solve(R: Array, values: Array, trans: str) -> Array:
    return solve_triangular(R, values, trans=trans) if values.size else values
