"""Firth's estimate, which has no first-order bias, and is finite even where classes separate.

Its limits and p-values come from its profile. Where that would be slow, and with a sandwich, they
are Wald's around it.
"""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy import special

from bayesridge.frequentist.families.base import Family
from bayesridge.frequentist.families.intervals import Rebased, wald_around
from bayesridge.frequentist.families.jeffreys import Height, Jeffreys, adjusted, leverages, mapped
from bayesridge.frequentist.families.linearization import Linearization, linearize
from bayesridge.frequentist.families.maximum import Maximum
from bayesridge.frequentist.families.problem import FamilyProblem, Point, with_offset
from bayesridge.frequentist.families.profile import Profile
from bayesridge.frequentist.families.unknowns import alternate
from bayesridge.frequentist.intervals.base import confidence_columns, quantile
from bayesridge.frequentist.intervals.errors import Errors
from bayesridge.frequentist.intervals.joint import JointTest, beyond_others
from bayesridge.frequentist.intervals.least_squares import ols_variance, ols_weights
from bayesridge.frequentist.intervals.row_basis import row_basis
from bayesridge.frequentist.solution import stalls
from bayesridge.ground.arrays import Array, Columns, row_squares
from bayesridge.ground.lazy import lazy
from bayesridge.linear.predictor import Line, line, reference
from bayesridge.linear.rows import Rows, add_up
from bayesridge.linear.targets import Targets, coefficients
from bayesridge.linear.working import WorkingDesign

# The time for every coefficient's profile is proportional to rows × columns³. Separation makes
# the profile so skewed that it is worth a long wait. Otherwise it may take a second or two.
MOST_WORK, _QUICK_WORK = 3e10, 3e8
_PER_ROW = 400  # a row's exponentials cost as much as products with 20 columns

_EVENTS_PER_COLUMN = 10
_MOST_BIAS = 0.3  # standard errors, at which a 95% interval covers 94%


@dataclass(frozen=True)
class Firth:
    """x is φ, then θ's coordinates in the basis of ``row_basis.py``. The se is Fisher's."""

    problem: FamilyProblem  # with the family's unknowns learned
    profile: Profile
    cause: str | None  # why maximum likelihood has no estimate, if it has none
    _stalled: set[bool] = field(default_factory=set, init=False)
    label = "Firth"
    source = "Firth's penalized likelihood"
    approximate = False

    @property
    def point(self) -> Point:
        design = self.problem.design
        phi, coordinates = np.split(self.profile.best.x, [len(design.R)])
        return Point(phi, design.balanced.V @ (coordinates / design.balanced.s) / design.lengths)

    @property
    def is_profiled(self) -> bool:
        """Whether the profiles of all the terms are worth their time."""
        design, k = self.problem.design, len(self.profile.best.x)
        is_quick = design.n * k * (k * k + _PER_ROW) <= _QUICK_WORK
        return is_affordable(design) if self.cause else is_quick

    @lazy
    def linearization(self) -> Linearization:
        """With the response adjusted, so that least squares gives this estimate."""
        problem = self.problem
        adjust = partial(_adjust, problem.family, _Basis.of(problem.design), self.profile.best)
        return linearize(replace(problem, rows=mapped(problem.rows, adjust)), self.point)

    def leverages(self, rows: Rows) -> Array:
        """Per unit of each row's weight."""
        best, in_basis = self.profile.best, _Basis.of(self.problem.design)(rows)
        eta = with_offset(in_basis, in_basis.X @ best.x)
        return leverages(self.problem.family, eta[None], best.root[None], in_basis.X)[0]

    def wald(self, errors: Errors | None) -> Rebased:
        label = self.label if errors else f"{self.label}, Wald"
        return wald_around(self.linearization, errors, label, self.source, self.warnings)

    def at(self, targets: Targets, level: float) -> Columns:
        weights, known = _weights(self.problem.design, targets)
        which = np.flatnonzero(known & weights.any(axis=1))
        z = quantile(level, np.inf)
        profile, found = self.profile.of(weights[which], targets.fixed[which], z)
        se = np.where(known, np.sqrt(row_squares(weights @ profile.best.root)), np.nan)
        estimate = np.where(known, targets.fixed + weights @ profile.best.x, np.nan)
        columns = confidence_columns(estimate, se, level, np.inf)
        low, high, root, converged = np.reshape(found, (-1, 4)).T
        columns["confidence_low"][which] = estimate[which] + low
        columns["confidence_high"][which] = estimate[which] + high
        columns["p_value"][which] = 2 * special.ndtr(-root)
        self._stalled.add(not converged.all())
        return columns

    def test(self, columns: Array) -> JointTest:
        """The penalized likelihood ratio, which stays sound where Wald's test loses its power."""
        at_zero, held = beyond_others(reference(self.problem.design), columns)
        ratio, df = self.profile.ratio(held, at_zero), len(held)
        return JointTest(ratio / df, df, np.inf, float(special.chdtrc(df, ratio)))

    def promise(self, level: str) -> str:
        return (
            f"from the profile of {self.source}, so it need not be symmetric. It "
            f"covers the true, fixed coefficient in about {level} of samples, whatever the prior. "
            "p is the likelihood ratio test that the coefficient is 0."
        )

    @property
    def warnings(self) -> list[str]:
        found = stalls(self.profile.best.converged and not any(self._stalled))
        if self.cause:
            found.append(
                f"Maximum likelihood has no finite estimate, because {self.cause}. The penalized "
                f"estimate is finite, and the confidence intervals are from {self.source}."
            )
        return found


def is_affordable(design: WorkingDesign) -> bool:
    return design.n * (len(design.R) + design.rank) ** 3 <= MOST_WORK


def firth(problem: FamilyProblem, cause: str | None = None) -> Firth:
    """``cause`` is ``Maximum.cause`` under separation; it becomes a warning."""
    design, objective = problem.design, _objective(problem)
    starts, terms = [objective.start()], coefficients(design)
    weights, known = _weights(design, terms)
    which = known & weights.any(axis=1)

    def fit(given: FamilyProblem) -> Firth:
        settled = replace(objective, family=given.family)
        best = settled.minimum(starts[-1])
        starts.append(best.x)
        return Firth(given, Profile(settled, best), cause)

    _, found, agreed = alternate(problem, fit)
    if found.is_profiled:
        # The terms' profiles are also the search for a better minimum. They are kept for ``at``.
        profile = found.profile.of(weights[which], terms.fixed[which], quantile(0.95, np.inf))[0]
        if profile is not found.profile and problem.family.unknowns:
            starts.append(profile.best.x)
            _, found, agreed = alternate(problem, fit)
        else:
            found = replace(found, profile=profile)
    found._stalled.add(not agreed)
    return found


def has_few_events(maximum: Maximum) -> bool:
    """Whether a binomial fit has so few of its rarer outcome that maximum likelihood is biased.

    Ten for each column are the usual demand, but the bias in standard errors grows as
    columns/√events. So below columns² events, the bias itself is estimated.
    """
    problem, design = maximum.problem, maximum.problem.design
    if not np.isfinite(problem.family.largest):
        return False
    events = min(problem.rows.reduce(_outcomes, add_up))
    columns = max(len(design.free) + design.rank, 1)
    if events < _EVENTS_PER_COLUMN * columns or events >= columns**2:
        return bool(events < _EVENTS_PER_COLUMN * columns)
    phi, theta = maximum.fit.point
    x = np.r_[phi, design.A @ theta @ design.balanced.U]
    (here,) = _objective(problem).heights(x[None])
    weights, known = _weights(design, coefficients(design))
    spread = weights[known] @ here.root
    bias = spread @ (here.score @ here.root)  # Firth's first step
    return bool((bias**2 > _MOST_BIAS**2 * row_squares(spread)).any())


def _outcomes(block: Rows) -> tuple[Array, Array]:
    return block.w @ block.y, block.w @ (1 - block.y)


def _weights(design: WorkingDesign, targets: Targets) -> tuple[Array, Array]:
    """Each target's weights on x, and whether the data identify it."""
    return ols_weights(design, targets), ~np.isnan(ols_variance(design, targets))


@dataclass(frozen=True)
class _Basis:
    """Takes rows to those of ``Jeffreys``. It is small enough to send to each Dask partition."""

    base: Line  # what the prior means contribute
    mapping: Array

    @classmethod
    def of(cls, design: WorkingDesign) -> "_Basis":
        base = line(design, np.zeros(len(design.R)), np.zeros(len(design.unit)))
        return cls(base, row_basis(reference(design)).mapping[:-1, :-1])

    def __call__(self, block: Rows) -> Rows:
        Z = (block.X - self.base.shift) @ self.mapping[1:] + self.mapping[0]
        return replace(block, X=Z, offset=with_offset(block, self.base.at(block.X)))


def _objective(problem: FamilyProblem) -> Jeffreys:
    design = problem.design
    return Jeffreys(problem.family, mapped(problem.rows, _Basis.of(design)), design.weight)


def _adjust(family: Family, basis: _Basis, best: Height, block: Rows) -> Rows:
    return replace(block, y=adjusted(family, best.x, best.root, basis(block)))
