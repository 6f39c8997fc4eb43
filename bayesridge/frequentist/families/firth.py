"""Firth's estimate, with limits and p-values from its profile (Heinze and Schemper 2002)."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesridge.frequentist.families.jeffreys import Height, Jeffreys
from bayesridge.frequentist.families.problem import FamilyProblem, Point, with_offset
from bayesridge.frequentist.families.unknowns import alternate
from bayesridge.frequentist.intervals.base import confidence_columns, quantile
from bayesridge.frequentist.intervals.least_squares import ols_variance
from bayesridge.frequentist.solution import stalls
from bayesridge.ground.arrays import Array, Columns
from bayesridge.ground.parallel import run
from bayesridge.linear.predictor import predictor
from bayesridge.linear.targets import Targets

MOST_WORK = (
    3e10  # rows × columns³, to which the time for every coefficient's profile is proportional
)

_PROFILE = 1e-6  # standard errors; the profile's height is then right to the square of that
_LEAP = 3.0  # standard errors by which a profile moves its target at a time


@dataclass(frozen=True)
class Firth:
    """x is φ, then the coordinates of θ in ``basis``. The standard error is Fisher's."""

    problem: FamilyProblem  # with the family's unknowns learned
    objective: Jeffreys
    basis: Array
    best: Height
    cause: str | None  # why maximum likelihood does not serve
    _stalled: set[bool] = field(default_factory=set, init=False)
    label = "Firth"
    approximate = False

    @property
    def point(self) -> Point:
        phi, coordinates = np.split(self.best.x, [len(self.problem.design.R)])
        return Point(phi, self.basis @ coordinates)

    def at(self, targets: Targets, level: float) -> Columns:
        weights = np.hstack([targets.free, targets.loading @ self.basis])
        se = np.sqrt(((weights @ self.best.covariance) * weights).sum(axis=1))
        se[np.isnan(ols_variance(self.problem.design, targets))] = np.nan
        estimate = np.where(np.isnan(se), np.nan, targets.fixed + weights @ self.best.x)
        columns, which = confidence_columns(estimate, se, level, np.inf), np.flatnonzero(se > 0)

        def profile(i: int) -> tuple[float, float, float]:
            z, walk = quantile(level, np.inf), partial(_Profile, self, weights[i], se[i])
            ratio = walk().root_at(-estimate[i])
            return estimate[i] + walk().reach(-z), estimate[i] + walk().reach(z), ratio

        if len(which):
            low, high, ratio = np.array(run(profile, which.tolist(), "Profiling")).T
            columns["confidence_low"][which], columns["confidence_high"][which] = low, high
            columns["p_value"][which] = 2 * special.ndtr(-ratio)
        return columns

    def promise(self, level: str) -> str:
        return (
            "from the profile of Firth's penalized likelihood, so it need not be symmetric. It "
            f"covers the true, fixed coefficient in about {level} of samples, whatever the prior. "
            "p is the likelihood ratio test that the coefficient is 0."
        )

    @property
    def warnings(self) -> list[str]:
        found = stalls(self.best.converged and not any(self._stalled))
        if self.cause:
            found.append(
                f"Maximum likelihood has no finite estimate, because {self.cause}. The penalized "
                "estimate and the posterior stand, and the confidence intervals are Firth's."
            )
        return found


def firth(problem: FamilyProblem, cause: str | None = None) -> Firth:
    """``cause`` is ``Maximum.cause`` if separation is why it is used; it becomes a warning."""
    design, remedy = problem.design, "Pass confidence=None"
    what = f"Firth's interval{f', which is needed because {cause},' if cause else ''}"
    rows, spectrum = problem.in_memory(what, remedy), design.balanced
    size = len(design.R) + spectrum.rank
    if design.n * size**3 > MOST_WORK:
        raise ValueError(
            f"{what} would take too long for {design.n:,} rows and {size:,} columns. {remedy}, or "
            "use fewer columns."
        )
    basis = spectrum.V / spectrum.s / design.lengths[:, None]
    base, F, B = predictor(design, rows.X)
    objective = Jeffreys(problem.family, rows, with_offset(rows, base), np.hstack([F, B @ basis]))

    def fit(given: FamilyProblem) -> Firth:
        settled = replace(objective, family=given.family)
        return Firth(given, settled, basis, settled.lowest(settled.start(), 1e-11), cause)

    _, found, agreed = alternate(problem, fit)
    return replace(found, best=found.best._replace(converged=found.best.converged and agreed))


class _Place(NamedTuple):
    distance: float  # of the target from its estimate
    root: float  # of twice the objective's rise
    height: Height


class _Profile:
    """The lowest objective as one target, weights·x, walks away from its estimate."""

    def __init__(self, fit: Firth, weights: Array, se: float) -> None:
        self.fit, self.weights, self.se = fit, weights, se
        self.place = _Place(0.0, 0.0, fit.best)

    def _move(self, distance: float) -> None:
        """Towards this distance, by no more than a leap that grows with the way already gone."""
        objective, (old, _, here) = self.fit.objective, self.place
        leap, along = _LEAP * self.se + abs(old) / 2, here.covariance @ self.weights
        step = float(np.clip(distance - old, -leap, leap))
        while not np.isfinite(
            (new := objective.at(here.x + step * along / (along @ self.weights))).value
        ):
            step /= 2
        new = objective.lowest(new, _PROFILE, self.weights)
        self.fit._stalled.add(not new.converged)
        root = np.sqrt(2 * max(new.value - self.fit.best.value, 0))
        self.place = _Place(distance if step == distance - old else old + step, root, new)

    def root_at(self, distance: float) -> float:
        """The root there, or as soon as it is so large that its p-value underflows."""
        for _ in range(100):
            if self.place.distance == distance or self.place.root > 39:
                return self.place.root
            self._move(distance)
        self.fit._stalled.add(True)
        return np.nan

    def reach(self, z: float) -> float:
        """The distance, of z's sign, at which the root is |z|: Newton's method within a bracket."""
        sign, inside, outside, aim = np.sign(z), 0.0, np.inf, abs(z) * self.se
        for _ in range(100):
            self._move(sign * aim)
            distance, root = abs(self.place.distance), self.place.root
            inside, outside = (distance, outside) if root < abs(z) else (inside, distance)
            rise = -sign * self.fit.objective.slope(self.place.height, self.weights)
            aim = distance + (abs(z) - root) * root / rise if rise > 0 else np.inf
            if abs(aim - distance) < 1e-5 * self.se or outside - inside < 1e-9 * self.se:
                return float(sign * min(aim, outside))
            if not inside < aim < outside:
                aim = min((inside + outside) / 2, 2 * distance)
        self.fit._stalled.add(True)
        return np.nan
