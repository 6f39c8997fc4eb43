"""The criteria for choosing λ, and the default grid."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bayesridge.frequentist.intervals.base import LeastSquares, ols_exists
from bayesridge.frequentist.penalties import lasso, ridge
from bayesridge.frequentist.solution import Solutions, solve_path
from bayesridge.frequentist.tuning.crossval import cross_validate
from bayesridge.frequentist.tuning.leave_one_out import leave_one_out
from bayesridge.ground.arrays import Array
from bayesridge.ground.lazy import lazy
from bayesridge.inputs.folds import Fold
from bayesridge.linear.reduced import ReducedRows
from bayesridge.linear.rows import RowSource
from bayesridge.linear.working import WorkingProblem

CRITERIA = ("loo", "gcv", "cp", "aic", "bic", "log_evidence", "cv", "cv_1se")
GRID = 100


@dataclass(frozen=True)
class TuningData:
    """What the criteria are computed from."""

    problem: WorkingProblem
    reduced: ReducedRows
    rows: RowSource
    make_folds: Callable[[], list[Fold]]
    sigma: float | None

    @lazy
    def folds(self) -> list[Fold]:
        return self.make_folds()

    @property
    def is_ridge(self) -> bool:
        return self.problem.design.terms.penalty == "ridge"

    def undefined(self, name: str) -> str | None:
        """Why a criterion does not exist for these data."""
        if name in ("loo", "log_evidence") and not self.is_ridge:
            return f"{name} has a closed form only for ridge. Use 'cv' for the lasso."
        if name not in ("cp", "aic", "bic") or self.sigma:
            return None
        if ols_exists(self.problem.design) and not LeastSquares(self.problem, None).is_exact_fit:
            return None
        why = "needs σ from OLS" if name == "cp" else "with σ profiled out falls without bound"
        return f"{name} {why}, because the columns can fit y exactly. Pass sigma, or use 'cv'."


@dataclass(frozen=True)
class Curves:
    """The criteria on one grid of λ, each computed when first asked for."""

    evidence: TuningData
    lams: Array
    _known: dict[str, Array] = field(default_factory=dict)

    @lazy
    def fits(self) -> Solutions:
        return solve_path(self.evidence.problem, self.lams)

    @lazy
    def validation(self) -> tuple[Array, Array, list[str]]:
        return cross_validate(self.evidence.folds, self.lams, self.evidence.problem.design.weight)

    def __getitem__(self, name: str) -> Array:
        if name not in self._known:
            undefined = self.evidence.undefined(name)
            with np.errstate(divide="ignore", invalid="ignore"):
                values = np.full(len(self.lams), np.nan) if undefined else self._compute(name)
            self._known[name] = np.where(np.isfinite(values), values, np.nan)
        return self._known[name]

    def _compute(self, name: str) -> Array:
        e = self.evidence
        if name in ("cv", "cv_se"):
            return self.validation[1] if name == "cv_se" else self.validation[0]
        if name == "loo":
            return leave_one_out(e.problem, e.reduced, e.rows, self.lams)
        if name == "log_evidence":
            return _log_evidence(e.problem, self.lams, e.sigma)
        n, rss = e.problem.design.n, self.fits.rss
        k = self.fits.df + e.problem.design.terms.fit_intercept
        if name in ("df", "rss"):
            return rss if name == "rss" else self.fits.df
        if name == "gcv":
            return n * rss / self.fits.spare**2
        if name == "cp":
            return rss / LeastSquares(e.problem, e.sigma).sigma ** 2 + 2 * k
        variance = e.sigma**2 if e.sigma else rss / n
        deviance = n * np.log(2 * np.pi * variance) + rss / variance - e.problem.log_weight
        return deviance + k * (2 if name == "aic" else np.log(n))


def _log_evidence(problem: WorkingProblem, lams: Array, sigma: float | None) -> Array:
    """log p(y | λ, σ), with a flat prior of density 1 on each free coefficient."""
    design = problem.design
    inside, outside = problem.rotated
    shrink = ridge.shrinkage(design, lams)
    squares = outside + inside**2 @ shrink
    variance = sigma**2 if sigma else squares / design.dof
    volume = np.log(shrink).sum(axis=0) + problem.log_weight - 2 * np.log(np.diag(design.R)).sum()
    return (volume - design.dof * np.log(2 * np.pi * variance) - squares / variance) / 2


def default_lams(problem: WorkingProblem) -> Array:
    """A falling log grid, from a fit that is all prior to one that is nearly least squares."""
    design = problem.design
    if not design.norms.any():
        raise ValueError("The unpenalized columns explain all the others, so λ changes nothing.")
    if design.terms.penalty == "lasso":
        top = lasso.largest_lam(problem) or float(design.norms.max() * problem.sigma_scale)
        if design.is_wide:
            return np.geomspace(top, top / 1e3, GRID)
        # In mixed units, a short column enters only at a λ that is smaller in proportion.
        uneven = design.norms.max() / design.norms[design.norms > 0].min()
        low = top / max(1e4, 1e3 * uneven)
        if ols_exists(design):  # precise data want a λ well below the noise in any gradient
            noise = LeastSquares(problem, None).sigma * design.norms.max() / uneven
            low = max(min(low, noise / 30), low / 1e6)
        return np.geomspace(top, low, GRID)
    d = design.spectrum.d
    inside, outside = problem.rotated
    low = d[-1] / max(100, 2 * len(d))
    if ols_exists(design) and outside > 0:
        # A strong signal wants less than that: about σ²/τ², both estimated from least squares.
        wanted = outside / (design.dof - len(d)) / np.mean(inside**2 / d + 1e-300)
        low = max(min(low, wanted / 100), low / 1e6)
    return np.geomspace(d[0] * max(1e3, 10 * len(d)), low, GRID)
