"""Linear functions of the coefficients: terms, contrasts and predictions are all such targets."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from bayesridge.ground.arrays import Array, row_squares, slices
from bayesridge.ground.limits import require_memory
from bayesridge.ground.parallel import run
from bayesridge.linear.working import WorkingDesign, WorkingProblem


@dataclass(frozen=True)
class Targets:
    """target = constant + loading·θ + free·noise, with one row for each target.

    ``noise`` is Rγ + Cθ − free_y, in the symbols of ``working.py``. It is 0 at the estimate. In
    the posterior, and from sample to sample, it is N(0, σ²I) and independent of θ.
    """

    lead: Array  # the intercept's weight
    fixed: Array  # what the prior means contribute
    loading: Any  # sparse for the terms themselves, where it is nearly the identity
    free: Array

    def __len__(self) -> int:
        return len(self.lead)

    def __getitem__(self, which: slice | Array) -> "Targets":
        return Targets(self.lead[which], self.fixed[which], self.loading[which], self.free[which])

    def constant(self, problem: WorkingProblem) -> Array:
        """The targets' values where θ and the noise are 0."""
        return self.lead * problem.y_shift + self.fixed + self.free @ problem.free_y

    def at(self, problem: WorkingProblem, theta: Array, noise: Array | None = None) -> Array:
        """The targets' values; a matrix of θs gives one column for each."""
        parts = slices(len(self), max(2.5e5 / np.prod(theta.shape[1:]), 32))
        if len(parts) < 2:
            return self._at(problem, theta, noise)
        values, theta = np.empty((len(self), *theta.shape[1:])), np.ascontiguousarray(theta)
        run(lambda part: np.copyto(values[part], self[part]._at(problem, theta, noise)), parts)
        return values

    def _at(self, problem: WorkingProblem, theta: Array, noise: Array | None) -> Array:
        values = self.loading @ theta
        constant = self.constant(problem).reshape(-1, *[1] * (theta.ndim - 1))
        # Most targets are slopes, which have neither a constant nor noise.
        some: Any = np.flatnonzero(self.free.any(axis=1) | (constant.ravel() != 0))
        some = some if 2 * len(some) < len(self) else slice(None)
        values[some] += constant[some] + (0 if noise is None else np.dot(self.free[some], noise))
        return values

    @property
    def free_variance(self) -> Array:
        """Per unit of σ²."""
        return row_squares(self.free)

    def loading_squares(self, weights: Array | None = None) -> Array:
        """Σⱼ loadingⱼ²·weightsⱼ for each target."""
        return self.loading**2 @ (np.ones(self.loading.shape[1]) if weights is None else weights)


def combinations(design: WorkingDesign, lead: Array, centred: Array) -> Targets:
    """The targets lead·α + (centred + lead·shift)·β, one per row."""
    on_free = np.column_stack(
        [lead[:, None][:, : int(design.terms.fit_intercept)], centred[:, design.free]]
    )
    free = _against_R(design, on_free)
    direct = centred.take(design.penalized, axis=1)
    fixed = direct @ design.terms.prior_mean[design.penalized]
    direct = direct * design.unit
    direct -= np.dot(free, design.C)
    return Targets(lead, fixed, direct, free)


def predictions(design: WorkingDesign, X: Array) -> Targets:
    """The mean response at each row of X."""
    if sparse.issparse(X):
        remedy = "Predict fewer rows at a time, or use fit(...).predict for the estimate alone."
        require_memory(6 * X.shape[0] * X.shape[1], f"Intervals for {X.shape[0]:,} rows", remedy)
    return combinations(design, np.ones(X.shape[0]), X - design.shift)


def fitted_values(problem: WorkingProblem, X: Array, theta: Array, noise: Array | None) -> Array:
    """Of those targets, without making a sparse X dense."""
    if not sparse.issparse(X):
        return predictions(problem.design, X).at(problem, theta, noise)
    values = coefficients(problem.design).at(problem, theta, noise)
    return values[0] + X @ values[1:]


def coefficients(design: WorkingDesign) -> Targets:
    """The intercept, then each column's slope. What is not in the fit is a target of 0."""
    p, count = len(design.sd), len(design.penalized)
    intercept = predictions(design, np.zeros((1, p)))
    on_free = np.zeros((p, len(design.R)))
    on_free[design.free, np.arange(len(design.R))[int(design.terms.fit_intercept) :]] = 1
    free = _against_R(design, on_free)
    loading = sparse.csr_array((design.unit, (design.penalized, np.arange(count))), (p, count))
    if len(design.free):
        loading = loading - sparse.csr_array(free) @ sparse.csr_array(design.C)
    fixed = np.zeros(p)
    fixed[design.penalized] = design.terms.prior_mean[design.penalized]
    return Targets(
        np.r_[1.0, np.zeros(p)],
        np.r_[intercept.fixed, fixed],
        sparse.vstack([sparse.csr_array(intercept.loading), loading], format="csr"),
        np.vstack([intercept.free, free]),
    )


def to_working(problem: WorkingProblem, values: Array) -> tuple[Array, Array]:
    """θ and the noise of ``Targets``. Each column holds an intercept, then the slopes."""
    design, beta = problem.design, values[1:]
    theta = (beta - design.terms.prior_mean[:, None])[design.penalized] / design.unit[:, None]
    level = values[:1] + design.shift @ beta - problem.y_shift
    gamma = np.vstack([level[: int(design.terms.fit_intercept)], beta[design.free]])
    return theta, design.R @ gamma + design.C @ theta - problem.free_y[:, None]


def transferred(targets: Targets, source: WorkingDesign, design: WorkingDesign) -> Targets:
    """The same functions of the coefficients, in another design of the same columns."""
    centred, first = np.zeros((len(targets), len(source.sd))), int(source.terms.fit_intercept)
    centred[:, source.free] = (targets.free @ source.R)[:, first:]
    centred[:, source.penalized] = (targets.loading + targets.free @ source.C) / source.unit
    known = targets.fixed - centred @ source.terms.prior_mean
    found = combinations(
        design, targets.lead, centred + np.outer(targets.lead, source.shift - design.shift)
    )
    return replace(found, fixed=found.fixed + known)


def _against_R(design: WorkingDesign, on_free: Array) -> Array:
    return solve_triangular(design.R, on_free.T, trans="T").T if on_free.size else on_free
