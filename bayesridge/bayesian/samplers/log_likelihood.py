"""A ``Linked`` likelihood as a function of the x of ``surrogate_kernel.py``, for the warm-up."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from bayesridge.bayesian.likelihoods.base import Compiled, Coupled, Linked
from bayesridge.bayesian.likelihoods.terms_kernel import log_likelihood
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.limits import require_memory
from bayesridge.ground.parallel import advance
from bayesridge.linear.predictor import predictor
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingDesign


class InitialPoint(NamedTuple):
    """Where a chain starts, and the mode from which it was scattered."""

    x: Array
    theta: Array
    mode: Array
    H: Array  # at the mode


@dataclass(frozen=True)
class LogLikelihood:
    likelihood: Linked
    rows: Rows
    compiled: Compiled
    columns: Array  # Zᵀ
    base: Array  # with the offset
    free: int  # the length of φ
    basis: Array  # V; it has no rows if the data are tall

    def at(self, x: Array, dispersion: Any) -> tuple[float, Array]:
        """The log-likelihood, up to a constant, and its gradient. Several x may stand as rows."""
        value, slope = log_likelihood(self.compiled, self.base + x @ self.columns, dispersion)
        return value, slope @ self.columns.T

    def information(self, xs: Array, dispersions: Any) -> Array:
        """Minus the Hessian, averaged over these rows of x."""
        likelihood, etas = self.likelihood, self.base + xs @ self.columns
        if isinstance(likelihood, Coupled):
            return likelihood.information(self.rows, etas, self.columns)
        return self.products(likelihood.curvature(self.rows, etas, dispersions).mean(axis=0))

    def products(self, weights: Array) -> Array:
        """Zᵀ·diag(weights)·Z."""
        total = np.zeros((len(self.columns),) * 2)
        for part in slices(len(weights), max(1e5 / len(total), 256)):
            strip = self.columns[:, part] * np.sqrt(weights[part])
            total += strip @ strip.T
            advance(0)
        return total

    def _mode(self, precision: Array, dispersion: float) -> tuple[Array, Array]:
        """Roughly the mode under independent normal priors, and H there, by Newton's method."""
        eta = self.likelihood.start(self.rows)
        weights = self.likelihood.curvature(self.rows, eta, dispersion)
        # Allowing for the base could put an ordinal model's cutpoints out of order.
        target = self.columns @ (weights * (eta if self.rows.plain else eta - self.base))
        x = cho_solve((_root(self.products(weights), precision), True), target)
        for _ in range(100):
            value, gradient = self.at(x, dispersion)
            value, gradient = value - precision @ x**2 / 2, gradient - precision * x
            H = self.information(x[None], dispersion)
            step = cho_solve((_root(H, precision), True), gradient)
            if gradient @ step < 0.01:
                break
            x = self._no_lower(x, step, value, precision, dispersion)
        return x, H

    def _precision(self, tau: float) -> Array:
        return np.r_[np.zeros(self.free), np.full(len(self.columns) - self.free, tau**-2)]

    def root(self, H: Array, tau: float) -> Array:
        """The Cholesky factor of the posterior's precision under a N(0, τ²) prior."""
        return _root(H, self._precision(tau))

    def null_fit(self) -> Array:
        """The x that fits best with g = 0."""
        x = np.zeros(len(self.columns))
        if self.free:
            null = replace(self, columns=self.columns[: self.free])
            x[: self.free] = null._mode(x[: self.free], self.compiled.dispersion or 1.0)[0]
        return x

    def initial_point(
        self, tau: float, dispersion: float, rng: np.random.Generator
    ) -> InitialPoint:
        """About two sds each way from the mode under a N(0, τ²) prior, but not down a cliff."""
        precision = self._precision(tau)
        mode, H = self._mode(precision, dispersion)
        normal = 2 * rng.standard_normal(len(mode))
        step = solve_triangular(_root(H, precision), normal, lower=True, trans="T")
        floor = self.at(mode, dispersion)[0] - precision @ mode**2 / 2 - normal @ normal
        x = self._no_lower(mode, step, floor, precision, dispersion)
        theta = x[self.free :].copy()
        if len(self.basis):  # what the rows do not see comes from the prior
            unseen = tau * rng.standard_normal(len(self.basis))
            theta = unseen + self.basis @ (theta - unseen @ self.basis)
        return InitialPoint(x, theta, mode, H)

    def _no_lower(
        self, x: Array, step: Array, floor: float, precision: Array, dispersion: float
    ) -> Array:
        """x + step, with the step halved until the log-density reaches ``floor``."""
        for halvings in range(60):
            new = x + step / 2**halvings
            if self.at(new, dispersion)[0] - precision @ new**2 / 2 >= floor:
                return new
            advance(0)
        return x


def log_likelihood_of(likelihood: Linked, design: WorkingDesign, rows: Rows) -> LogLikelihood:
    is_wide = design.is_wide and design.spectrum.rank > 0
    basis = np.ascontiguousarray(design.spectrum.V) if is_wide else np.zeros((0, 0))
    size = len(design.R) + (basis.shape[1] if len(basis) else len(design.penalized))
    require_memory(len(rows) * (size + 8), "Sampling on all the rows", "Fit fewer rows.")
    columns, base = np.empty((size, len(rows))), np.empty(len(rows))
    for part in slices(len(rows), max(1e5 / len(design.sd), 64)):
        base[part], F, B = predictor(design, rows.X[part])
        columns[:, part] = np.hstack([F, B @ basis if len(basis) else B]).T
    if rows.offset is not None:
        base += rows.offset
    return LogLikelihood(
        likelihood, rows, likelihood.compiled(rows), columns, base, len(design.R), basis
    )


def _root(H: Array, precision: Array) -> Array:
    """The Cholesky factor of H + diag(precision), with enough added to outweigh rounding."""
    return np.linalg.cholesky(H + np.diag(precision + 1e-12 * np.diag(H) + 1e-100))
