"""A ``Linked`` likelihood as a function of the x of ``surrogate_kernel.py``, for the warm-up."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from bayesridge.bayesian.likelihoods.base import Compiled, Linked
from bayesridge.bayesian.samplers.hamiltonian_kernel import evaluate
from bayesridge.ground.arrays import Array, slices
from bayesridge.ground.parallel import advance
from bayesridge.linear.predictor import predictor
from bayesridge.linear.rows import Rows
from bayesridge.linear.working import WorkingDesign


@dataclass(frozen=True)
class Landscape:
    likelihood: Linked
    rows: Rows
    compiled: Compiled
    columns: Array  # Zᵀ
    base: Array  # with the offset

    def at(self, x: Array, dispersion: float) -> tuple[float, Array]:
        """The log-likelihood, up to a constant, and its gradient."""
        terms, table, gradient = self.compiled.terms, self.compiled.table, np.empty(len(x))
        return evaluate(self.columns, self.base, table, terms, x, dispersion, gradient), gradient

    def curvature(self, x: Array, dispersion: float) -> Array:
        """Of each row's term."""
        return self.likelihood.curvature(self.rows, self.base + x @ self.columns, dispersion)

    def products(self, weights: Array) -> Array:
        """Zᵀ·diag(weights)·Z."""
        total = np.zeros((len(self.columns),) * 2)
        for part in slices(len(weights), max(1e5 / len(total), 256)):
            strip = self.columns[:, part] * np.sqrt(weights[part])
            total += strip @ strip.T
            advance(0)
        return total

    def peak(self, precision: Array, dispersion: float) -> tuple[Array, Array]:
        """Roughly the mode under independent normal priors, and H there, by Newton's method."""
        eta = self.likelihood.start(self.rows)
        weights = self.likelihood.curvature(self.rows, eta, dispersion)
        pull = self.columns @ (weights * (eta - self.base))
        x = cho_solve((_root(self.products(weights), precision), True), pull)
        for _ in range(100):
            value, gradient = self.at(x, dispersion)
            value, gradient = value - precision @ x**2 / 2, gradient - precision * x
            H = self.products(self.curvature(x, dispersion))
            step = cho_solve((_root(H, precision), True), gradient)
            if gradient @ step < 0.01:
                break
            x = self._no_lower(x, step, value, precision, dispersion)
        return x, H

    def scatter(
        self, peak: Array, H: Array, precision: Array, dispersion: float, rng: np.random.Generator
    ) -> Array:
        """A point about two posterior sds from the peak in each direction, but not up a cliff."""
        normal = 2 * rng.standard_normal(len(peak))
        step = solve_triangular(_root(H, precision), normal, lower=True, trans="T")
        floor = self.at(peak, dispersion)[0] - precision @ peak**2 / 2 - normal @ normal
        return self._no_lower(peak, step, floor, precision, dispersion)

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


def landscape_of(likelihood: Linked, design: WorkingDesign, rows: Rows, basis: Array) -> Landscape:
    """``basis`` is V, or has no rows."""
    size = len(design.R) + (basis.shape[1] if len(basis) else len(design.penalized))
    columns, base = np.empty((size, len(rows))), np.empty(len(rows))
    for part in slices(len(rows), max(1e5 / len(design.sd), 64)):
        base[part], F, B = predictor(design, rows.X[part])
        columns[:, part] = np.hstack([F, B @ basis if len(basis) else B]).T
    if rows.offset is not None:
        base += rows.offset
    return Landscape(likelihood, rows, likelihood.compiled(rows), columns, base)


def _root(H: Array, precision: Array) -> Array:
    """The Cholesky factor of H + diag(precision), with enough added to outweigh rounding."""
    return np.linalg.cholesky(H + np.diag(precision + 1e-12 * np.diag(H) + 1e-100))
