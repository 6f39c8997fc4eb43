"""Sampling intervals: how far the estimate at a fixed λ moves from sample to sample."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from bayesridge.frequentist.intervals.base import quantile, quantiles
from bayesridge.frequentist.intervals.sandwich import Sandwich, SandwichRows
from bayesridge.frequentist.intervals.wild import wild_root
from bayesridge.frequentist.solution import Solution, stalls
from bayesridge.ground.arrays import Array, Columns, slices, sorted_quantiles
from bayesridge.ground.lazy import lazy
from bayesridge.ground.parallel import run
from bayesridge.ground.seeds import stream
from bayesridge.linear.targets import Targets, coefficients
from bayesridge.linear.working import WorkingProblem

COLUMNS = ("sampling_se", "sampling_low", "sampling_high")

# From responses as rows, to their θs as rows and whether all converged.
Solver = Callable[[Array], tuple[Array, bool]]


@dataclass(frozen=True)
class Noise:
    """How y varies from sample to sample, and how to simulate that where no formula serves."""

    sigma: float
    known: bool  # whether the user gave σ
    refits: int
    seed: int
    rows: SandwichRows | None = None  # with these, the residuals give the noise in place of σ


@dataclass(frozen=True)
class LinearSampling:
    """estimate ± q·se, for an estimate θ = V·diag(gain)·Uᵀy."""

    problem: WorkingProblem
    solution: Solution
    gain: Array
    noise: Noise

    def at(self, targets: Targets, level: float) -> Columns:
        seen = targets.loading @ self.problem.design.spectrum.V
        se = self.noise.sigma * np.sqrt(seen**2 @ self.gain**2 + targets.free_variance)
        half = quantile(level, np.inf if self.noise.known else max(self.solution.spare, 1)) * se
        estimate = targets.at(self.problem, self.solution.theta)
        return dict(zip(COLUMNS, (se, estimate - half, estimate + half), strict=True))

    @property
    def warnings(self) -> list[str]:
        return []


@dataclass(frozen=True)
class SandwichSampling:
    """As :class:`LinearSampling`, with a sandwich from the estimate's own residuals."""

    rows: SandwichRows
    solution: Solution
    gain: Array

    @lazy
    def sandwich(self) -> Sandwich:
        spectrum = self.rows.problem.design.spectrum
        return self.rows.around(self.solution.theta, spectrum.U, self.gain * spectrum.s)

    def _weights(self, targets: Targets) -> Array:
        spectrum = self.rows.problem.design.spectrum
        on_y = (targets.loading @ spectrum.V * self.gain) @ spectrum.U.T
        return self.rows.weights(targets.free, on_y)

    def at(self, targets: Targets, level: float) -> Columns:
        se, df = self.sandwich.spread(self._weights(targets))
        estimate = targets.at(self.rows.problem, self.solution.theta)
        half = quantiles(level, df) * se
        return dict(zip(COLUMNS, (se, estimate - half, estimate + half), strict=True))

    @property
    def warnings(self) -> list[str]:
        design = self.rows.problem.design
        return self.sandwich.gaps(design, self._weights(coefficients(design)), "sampling")


@dataclass(frozen=True)
class Refits:
    """Percentiles of refits. ``thetas`` is sparse; it and ``noise`` have a column per refit."""

    problem: WorkingProblem
    thetas: Any
    noise: Array  # of the free columns
    converged: bool

    def at(self, targets: Targets, level: float) -> Columns:
        def summarize(part: slice) -> Array:
            some = targets[part]
            values = some.loading @ self.thetas
            values = values if isinstance(values, np.ndarray) else values.toarray(order="C")
            values = np.ascontiguousarray(values) + np.dot(some.free, self.noise)
            values.sort(axis=1)
            tails = sorted_quantiles(values, [(1 - level) / 2, (1 + level) / 2])
            return np.vstack([values.std(axis=1, ddof=1), tails + some.constant(self.problem)])

        parts = run(summarize, slices(len(targets), 5e5 / self.noise.shape[1]))
        return dict(zip(COLUMNS, np.hstack([np.empty((3, 0)), *parts]), strict=True))

    @property
    def warnings(self) -> list[str]:
        return stalls(self.converged)


def refit(problem: WorkingProblem, solution: Solution, solver: Solver, noise: Noise) -> Refits:
    """Solve again for y + σε, with ε standard normal; or for y plus a wild bootstrap's noise."""
    design, sigma, seed = problem.design, noise.sigma, noise.seed
    m, p = design.A.shape
    # A triangle is fixed only up to rotation. Noise drawn through its polar factor gives the
    # same refits for a seed, however the rows were split.
    basis = None if design.is_wide or design.is_sparse else design.balanced.V @ design.balanced.U.T
    q, wild = len(design.R), None if noise.rows is None else wild_root(noise.rows, solution, sigma)
    free = stream(seed, "free refits").normal(0, sigma, (q, noise.refits))

    def work(part: slice) -> tuple[sparse.csr_array, bool]:
        size = part.stop - part.start, m if basis is None else len(basis)
        errors = stream(seed, "refits", part.start).normal(0, sigma, size)
        errors = errors if basis is None else errors @ basis
        if wild is not None:
            both = np.hstack([free[:, part].T, errors @ design.balanced.U]) / sigma @ wild
            free[:, part], errors = both[:, :q].T, both[:, q:] @ design.balanced.U.T
        thetas, converged = solver(problem.y + errors)
        return sparse.csr_array(thetas), converged

    parts = run(
        work,
        slices(noise.refits, 10 if design.is_sparse else min(500, 1.6e7 / (m * p))),
        "Refitting",
    )
    thetas, converged = zip(*parts, strict=True)
    return Refits(problem, sparse.vstack(thetas).T.tocsr(), free, all(converged))
