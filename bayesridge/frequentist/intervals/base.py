"""Sampling intervals for both penalties, and the exact confidence intervals of least squares."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesridge.frequentist.penalties import lasso, ridge
from bayesridge.frequentist.solution import Solution
from bayesridge.ground.arrays import Array, row_squares, slices
from bayesridge.ground.lazy import lazy
from bayesridge.linear.targets import Targets
from bayesridge.linear.working import WorkingDesign, WorkingProblem

Columns = dict[str, Array]


def quantile(level: float, dof: float) -> float:
    """Student's two-sided quantile; the normal's if ``dof`` is infinite."""
    tail = (1 - level) / 2
    return float(-special.ndtri(tail) if np.isinf(dof) else -special.stdtrit(dof, tail))


def confidence_columns(estimate: Array, se: Array, level: float, dof: float) -> Columns:
    """The interval estimate ± q·se, and the two-sided test of zero that goes with it."""
    half = quantile(level, dof) * se
    with np.errstate(divide="ignore", invalid="ignore"):
        score = -np.abs(estimate / se)
    return {
        "confidence_estimate": estimate,
        "confidence_se": se,
        "confidence_low": estimate - half,
        "confidence_high": estimate + half,
        "p_value": 2 * (special.ndtr(score) if np.isinf(dof) else special.stdtr(dof, score)),
    }


@dataclass(frozen=True)
class RidgeSampling:
    """estimate ± q·se, with covariance σ²WXᵀXW."""

    problem: WorkingProblem
    solution: Solution
    sigma: float
    dof: float

    def at(self, targets: Targets, level: float) -> Columns:
        lams = np.array([self.solution.lam])
        se = self.sigma * np.sqrt(ridge.sampling_variance(self.problem.design, targets, lams)[:, 0])
        estimate, half = (
            targets.at(self.problem, self.solution.theta),
            quantile(level, self.dof) * se,
        )
        return {
            "sampling_se": se,
            "sampling_low": estimate - half,
            "sampling_high": estimate + half,
        }


@dataclass(frozen=True)
class LassoSampling:
    """Percentiles of refits, at fixed λ, to y + σε."""

    problem: WorkingProblem
    thetas: Any
    noise: Array
    converged: bool

    def at(self, targets: Targets, level: float) -> Columns:
        columns = np.empty((3, len(targets)))
        for part in slices(len(targets), 2e6 / self.noise.shape[1]):
            some = targets[part]
            values = some.loading @ self.thetas
            values = values if isinstance(values, np.ndarray) else values.toarray()
            values = np.ascontiguousarray(values) + some.free @ self.noise
            values.sort(axis=1)
            columns[0, part] = values.std(axis=1, ddof=1)
            tails = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=1)
            columns[1:, part] = tails + some.constant(self.problem)
        return dict(zip(("sampling_se", "sampling_low", "sampling_high"), columns, strict=True))


def sampling(
    problem: WorkingProblem, solution: Solution, sigma: float, known: bool, refits: int, seed: int
) -> RidgeSampling | LassoSampling:
    """How far the estimate moves from sample to sample."""
    if problem.design.terms.penalty == "ridge":
        return RidgeSampling(problem, solution, sigma, np.inf if known else max(solution.spare, 1))
    return LassoSampling(problem, *lasso.refits(problem, solution.lam, sigma, refits, seed))


def ols_exists(design: WorkingDesign) -> bool:
    """Whether n exceeds the rank of [1, X]."""
    return design.dof > design.rank


def ols_variance(design: WorkingDesign, targets: Targets) -> Array:
    """Per unit of σ²; NaN for a target that the data do not identify."""
    spectrum = design.balanced
    V = spectrum.V / design.lengths[:, None]
    variance = row_squares(targets.loading @ V / spectrum.s) + targets.free_variance
    # Only columns that take part in a dependency matter, so a huge loading elsewhere hides nothing.
    tangled = row_squares(spectrum.V) < 1 - 1e-13
    if spectrum.rank < len(V):
        total = targets.loading_squares(tangled / design.lengths**2)
        seen = row_squares(targets.loading @ (V * tangled[:, None]))
        variance[total - seen > 1e-12 * total + 1e-20 * variance] = np.nan
    return variance


@dataclass(frozen=True)
class LeastSquares:
    """OLS with its own residual sd and t, or with a known σ and the normal."""

    problem: WorkingProblem
    known_sigma: float | None

    @lazy
    def _fit(self) -> tuple[Array, float]:
        return ridge.least_squares(self.problem)

    @property
    def dof(self) -> float:
        design = self.problem.design
        return np.inf if self.known_sigma else design.dof - design.rank

    @property
    def sigma(self) -> float:
        return self.known_sigma or float(np.sqrt(self._fit[1] / self.dof))

    @property
    def is_exact_fit(self) -> bool:
        return self.problem.is_rounding(self._fit[1])

    def at(self, targets: Targets, level: float) -> Columns:
        se = self.sigma * np.sqrt(ols_variance(self.problem.design, targets))
        estimate = np.where(np.isnan(se), np.nan, targets.at(self.problem, self._fit[0]))
        return confidence_columns(estimate, se, level, self.dof)
